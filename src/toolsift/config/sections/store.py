from pydantic import Field

from toolsift.config.sections.base import Section


class StoreSettings(Section):
    url: str | None = Field(default=None, repr=False)
    """A `postgresql://` URL. Without one, the store is a SQLite file in toolsift's home."""
