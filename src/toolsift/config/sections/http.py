from urllib.parse import urlsplit

from pydantic import Field, field_validator

from toolsift.config.sections.base import Section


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
