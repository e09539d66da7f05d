"""Settings of the toolbox: how tools are found and shown, and what is kept of calls."""

from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from toolsift.config.sections import Section


class SearchSettings(Section):
    model: str | None = None
    """`built-in`, a hub name, a folder, or the model at `base_url`; `none` uses words alone."""
    multilingual: str | None = None
    """The model for requests that are not in English. None is fetched unless it is named here."""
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


Component = Literal[
    "purpose", "details", "guidelines", "limitations", "parameters", "output", "examples"
]


class DisclosureSettings(Section):
    max_tokens: int = Field(default=700, ge=100)
    """The budget of a search reply with one query."""
    discovery: tuple[Component, ...] = ("purpose",)
    selection: tuple[Component, ...] = ("guidelines", "limitations")
    invocation: tuple[Component, ...] = ("details", "parameters", "output", "examples")
    """What each stage adds to the one before."""


class ToolOverride(Section):
    """How one upstream tool is shown."""

    guards = ("hidden",)

    name: str | None = Field(default=None, min_length=1)
    description: str | None = None
    arguments: dict[str, Any] = Field(default={}, repr=False)
    """Fixed for every call, and hidden from the model."""
    tags: tuple[str, ...] = ()
    requests: tuple[str, ...] = ()
    hidden: bool = False


class ToolResultSettings(Section):
    """How one tool's large results are shown. What is left unset is worked out from the data."""

    items: str | None = None
    """The path of the list, such as `data.orders`."""
    id: str | None = None
    fields: tuple[str, ...] | None = None
    max_items: int | None = Field(default=None, ge=1)
    max_tokens: int | None = Field(default=None, ge=200)
    """In place of `results.max_tokens`, higher or lower."""

    @field_validator("fields", mode="before")
    @classmethod
    def _one_or_many(cls, value: object) -> object:
        return [name.strip() for name in value.split(",")] if isinstance(value, str) else value


class ResultSettings(Section):
    max_tokens: int = Field(default=4000, ge=200)
    """A hard cap if it is written. The default gives way to a reader who wants a whole text."""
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


class AuditSettings(Section):
    enabled: bool = True
    keep_days: float = Field(default=90, gt=0)
