from pydantic import Field

from toolsift.config.sections.base import Section


class ToolResultSettings(Section):
    items: str | None = None
    id: str | None = None
    fields: tuple[str, ...] | None = None
    max_items: int = Field(default=5, ge=1)


class ResultSettings(Section):
    max_tokens: int = Field(default=4000, ge=200)
    max_bytes: int | None = None
    tools: dict[str, ToolResultSettings] = Field(default={})
