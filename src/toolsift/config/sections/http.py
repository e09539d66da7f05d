from pydantic import Field

from toolsift.config.sections.base import Section


class HttpSettings(Section):
    allowed_hosts: tuple[str, ...] = ()
    """`Host` headers to accept beside loopback's. `name:*` means any port."""
    allowed_origins: tuple[str, ...] = ()
    max_body_bytes: int = Field(default=4 * 2**20, ge=1024)
