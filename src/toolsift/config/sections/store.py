from pydantic import Field, field_validator

from toolsift.config.sections.base import Section


class StoreSettings(Section):
    url: str | None = Field(default=None, repr=False)
    """A `postgresql://` URL. Without one, the store is a SQLite file in toolsift's home."""
    timeout: float = Field(default=10, gt=0, le=3600)
    """Seconds to wait for a connection, a lock or a reply."""
    connections: int = Field(default=8, ge=1)
    """The most connections that one gateway holds to PostgreSQL."""

    @field_validator("url")
    @classmethod
    def _is_postgres(cls, url: str | None) -> str | None:
        if url is None:
            return None
        scheme, separator, rest = url.strip().partition("://")
        if not separator or scheme.lower() not in ("postgresql", "postgres"):
            raise ValueError("must start with postgresql://, or be left out to use SQLite")
        return f"postgresql://{rest}"
