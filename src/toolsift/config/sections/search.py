from typing import Any, Self

from pydantic import Field, field_validator, model_validator

from toolsift.config.sections.base import Section


class SearchSettings(Section):
    model: str | None = None
    """A hub name, a folder, or the model at `base_url`; `none` searches by words alone."""
    multilingual: str | None = None
    """The model for requests that are not in English; `none` never fetches one."""
    reranker: str | None = None
    """A cross-encoder's hub name or folder."""
    base_url: str | None = Field(default=None, repr=False)
    """An OpenAI-compatible API that serves `model`."""
    api_key: str | None = Field(default=None, repr=False)
    query_prefix: str | None = None
    tool_prefix: str | None = None
    learn: bool = True
    max_tools_in_memory: int = Field(default=50_000, ge=0)
    """Past this, vectors stay in PostgreSQL, if the store is one with pgvector."""

    @field_validator("model", "multilingual", "reranker", mode="before")
    @classmethod
    def _off_is_none(cls, value: Any) -> Any:
        off = value is False or (
            isinstance(value, str) and value.strip().lower() in ("none", "off")
        )
        return "none" if off else value

    @model_validator(mode="after")
    def _endpoint_is_whole(self) -> Self:
        if self.base_url and not self.base_url.lower().startswith(("http://", "https://")):
            raise ValueError("base_url must start with http:// or https://")
        if self.base_url and not self.model:
            raise ValueError("base_url needs the name of a model")
        return self
