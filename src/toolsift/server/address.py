"""The address that `--http` names, and who could reach the gateway there."""

import socket
from dataclasses import dataclass

from toolsift.base.errors import ConfigError, InputError
from toolsift.config import Config
from toolsift.config.sections.http import is_loopback


@dataclass(frozen=True, slots=True)
class Address:
    host: str
    """As in a URL: an IPv6 address is in brackets."""
    port: int

    @classmethod
    def parse(cls, text: str) -> "Address":
        host, _, port = text.strip().rpartition(":")
        bare_ipv6 = ":" in host and not host.startswith("[")
        if bare_ipv6 or not port.isdecimal() or len(port) > 5 or int(port) > 65535:
            raise InputError(f"--http takes HOST:PORT, such as 127.0.0.1:8000, not {text!r}")
        return cls(host.lower() or "127.0.0.1", int(port))

    @property
    def is_loopback(self) -> bool:
        return is_loopback(self._bare_host)

    def listen(self) -> socket.socket:
        family = socket.AF_INET6 if self.host.startswith("[") else socket.AF_INET
        try:
            return socket.create_server((self._bare_host, self.port), family=family, backlog=2048)
        except OSError as error:
            cause = (error.strerror or str(error)).partition(" (")[0]
            where = f"{self.host}:{self.port}"
            raise InputError(
                f"Cannot listen on {where}: {cause}. Choose another address."
            ) from None

    @property
    def _bare_host(self) -> str:
        return self.host.removeprefix("[").removesuffix("]")


def check_exposure(config: Config, address: Address) -> None:
    auth = config.auth
    if not address.is_loopback and not auth.enabled:
        raise ConfigError(
            f"{address.host} is not a loopback address, and the gateway has no sign-in. "
            f"Set auth.keys or auth.oidc in the config, or use --http 127.0.0.1:{address.port}."
        )
    if not address.is_loopback and auth.oidc and not config.http.public_url:
        raise ConfigError(
            "auth.oidc needs http.public_url, the URL at which clients reach the gateway: "
            "they ask the issuer for a token for that URL."
        )
    if auth.enabled and (problems := config.policy.bare_users()):
        raise ConfigError(problems[0])
