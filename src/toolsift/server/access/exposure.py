"""Refuses a config that would let in more people than its author meant to."""

from toolsift.config import Config
from toolsift.errors import ConfigError
from toolsift.server.access.identity import KEY_PREFIX, OIDC_PREFIX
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
    if auth.enabled:
        _check_user_patterns(config)


def _check_user_patterns(config: Config) -> None:
    """A `deny` for plain `alice` would match nobody, and so let her through."""
    for number, rule in enumerate(config.policy.rules, 1):
        for pattern in rule.users or ():
            if not pattern.lower().startswith((KEY_PREFIX, OIDC_PREFIX, "*")):
                raise ConfigError(
                    f"Policy rule {number} names the user {pattern!r}, which matches nobody. Write "
                    f"'{KEY_PREFIX}{pattern}' for an API key, '{OIDC_PREFIX}{pattern}' for a JWT, "
                    f"or '*:{pattern}' for both."
                )
