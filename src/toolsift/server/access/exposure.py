"""Refuses a config that would let in more people than its author meant to."""

from toolsift.base.errors import ConfigError
from toolsift.config import Config
from toolsift.server.address import Address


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
