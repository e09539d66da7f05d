from pydantic import Field, field_validator

from toolsift.config.sections.base import Section


class ToolResultSettings(Section):
    """How one tool's large results are shown. What is left unset is worked out from the data."""

    items: str | None = None
    """The path of the list, such as `data.orders`."""
    id: str | None = None
    fields: tuple[str, ...] | None = None
    max_items: int | None = Field(default=None, ge=1)

    @field_validator("fields", mode="before")
    @classmethod
    def _one_or_many(cls, value: object) -> object:
        return [name.strip() for name in value.split(",")] if isinstance(value, str) else value


class ResultSettings(Section):
    max_tokens: int = Field(default=4000, ge=200)
    max_bytes: int | None = Field(default=None, ge=1000)
    """For hosts that count bytes: the most that a reply takes as JSON, images and audio aside."""
    max_media_mb: float = Field(default=1, ge=0, allow_inf_nan=False)
    """A larger image or sound becomes a resource link."""
    max_result_mb: float = Field(default=128, gt=0, allow_inf_nan=False)
    """A larger result is not kept."""
    max_stored_mb: float = Field(default=512, gt=0, allow_inf_nan=False)
    keep_hours: float = Field(default=24, gt=0, allow_inf_nan=False)
    tools: dict[str, ToolResultSettings] = Field(default={})
    """By tool name or pattern."""
