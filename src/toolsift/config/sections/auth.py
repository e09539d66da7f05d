import ipaddress
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, StringConstraints

from toolsift.config.sections.base import Section

# No HMAC: whoever can check such a signature can also make one.
Algorithm = Literal[
    "RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"
]
Scope = Annotated[str, StringConstraints(pattern=r"^[!#-\[\]-~]+$")]


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def secure_url(url: str) -> str:
    parts = urlsplit(url)
    local = parts.scheme == "http" and is_loopback(parts.hostname or "")
    if not (parts.hostname and (parts.scheme == "https" or local)):
        raise ValueError("should be an https:// URL, or an http:// one on loopback")
    return url


SecureUrl = Annotated[str, AfterValidator(secure_url)]


class OidcSettings(Section):
    issuer: SecureUrl
    """Exactly as in a token's `iss`."""
    audience: tuple[str, ...] = ()
    """A token's `aud` must hold one of these. By default, the gateway's own URL."""
    scopes: tuple[Scope, ...] = ()
    """A token must have them all."""
    user_claim: str = Field(default="sub", min_length=1)
    groups_claim: str = "groups"
    algorithms: tuple[Algorithm, ...] = Field(
        default=("RS256", "PS256", "ES256", "EdDSA"), min_length=1
    )
    jwks_url: SecureUrl | None = None
    """For an issuer without discovery."""


class AuthSettings(Section):
    keys: bool = False
    """Accept the keys that `toolsift key create` makes."""
    oidc: OidcSettings | None = None
    metrics_groups: tuple[str, ...] = ("metrics",)
    """Who may read /metrics."""

    @property
    def enabled(self) -> bool:
        return self.keys or self.oidc is not None
