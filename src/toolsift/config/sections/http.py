"""Settings of the gateway over HTTP: its address, who may sign in, and their limits."""

import ipaddress
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, StringConstraints, field_validator

from toolsift.config.sections import Section


class HttpSettings(Section):
    public_url: str | None = None
    """Where clients reach `/mcp`, if not at the address that the gateway listens on."""
    allowed_hosts: tuple[str, ...] = ()
    """`Host` headers to accept beside loopback's. `name:*` means any port."""
    allowed_origins: tuple[str, ...] = ()
    max_body_bytes: int = Field(default=4 * 2**20, ge=1024)
    drain_delay: float = Field(default=0, ge=0, le=3600)
    """Seconds to go on taking connections after a signal, while `/readyz` says to send none."""
    drain_timeout: float = Field(default=25, ge=0, le=3600)
    """Seconds that calls in flight then have to finish."""

    @field_validator("public_url")
    @classmethod
    def _is_plain_url(cls, url: str | None) -> str | None:
        if url is None:
            return None
        parts = urlsplit(url.strip())
        extras = parts.query or parts.fragment or "@" in parts.netloc
        if parts.scheme not in ("http", "https") or not parts.hostname or extras:
            raise ValueError("should be a plain URL, such as https://tools.example.com/mcp")
        path = parts.path.rstrip("/") or "/mcp"
        return f"{parts.scheme}://{parts.netloc.lower()}{path}"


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
    guards = ("scopes",)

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
    guards = ("keys", "oidc")

    keys: bool = False
    """Accept the keys that `toolsift key create` makes."""
    oidc: OidcSettings | None = None
    metrics_groups: tuple[str, ...] = ("metrics",)
    """Who may read /metrics."""
    credentials_key: tuple[Annotated[str, StringConstraints(min_length=32)], ...] = Field(
        default=(), repr=False
    )
    """Encrypts users' own credentials in the store. Of several, the first seals and any opens."""

    @property
    def enabled(self) -> bool:
        return self.keys or self.oidc is not None


class Allowance(Section):
    """What one replica takes. None is no limit."""

    requests_per_minute: int | None = Field(default=None, ge=1)
    calls: int | None = Field(default=2048, ge=1)
    """Requests in flight."""
    streams: int | None = Field(default=10_000, ge=1)
    """Open streams of notices."""


class UserAllowance(Allowance):
    """Without sign-in all clients are one user, who is held only to what the config sets."""

    requests_per_minute: int | None = Field(default=1200, ge=1)
    calls: int | None = Field(default=64, ge=1)
    streams: int | None = Field(default=64, ge=1)


class LimitSettings(Section):
    user: UserAllowance = Field(default_factory=UserAllowance)
    total: Allowance = Field(default_factory=Allowance)
