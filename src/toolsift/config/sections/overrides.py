from typing import Any

from pydantic import Field

from toolsift.config.sections.base import Section


class ToolOverride(Section):
    """How one upstream tool is shown."""

    name: str | None = Field(default=None, min_length=1)
    description: str | None = None
    arguments: dict[str, Any] = Field(default={}, repr=False)
    """Fixed for every call, and hidden from the model."""
    tags: tuple[str, ...] = ()
    requests: tuple[str, ...] = ()
    hidden: bool = False
