"""A conversation with a chat model, in no provider's format."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol, TypeAlias

from toolsift.base.errors import ModelError
from toolsift.base.jsonvalue import JsonObject, compact, decode
from toolsift.catalog.providers import ProviderRules

OnText: TypeAlias = Callable[[str], None]
Ending: TypeAlias = Literal["complete", "length", "refusal"]


@dataclass(frozen=True, slots=True)
class Usage:
    prompt_tokens: int = 0
    """All that the model read, cached or not."""
    output_tokens: int = 0
    cached_tokens: int = 0

    @property
    def total(self) -> int:
        return self.prompt_tokens + self.output_tokens

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.prompt_tokens + other.prompt_tokens,
            self.output_tokens + other.output_tokens,
            self.cached_tokens + other.cached_tokens,
        )


@dataclass(frozen=True, slots=True)
class ToolCall:
    id: str
    name: str
    arguments: str
    """As the model wrote them, so perhaps not JSON."""

    @property
    def replayable_arguments(self) -> JsonObject:
        """For the history only: providers refuse one that holds a malformed call."""
        return parse_object(self.arguments) or {}


@dataclass(frozen=True, slots=True)
class Message:
    role: Literal["user", "assistant", "tool"]
    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    call_id: str = ""
    is_error: bool = False
    native: JsonObject = field(default_factory=dict, repr=False)
    """What its adapter must send back with an assistant's message, such as signed reasoning."""


@dataclass(frozen=True, slots=True)
class Prompt:
    system: str
    messages: tuple[Message, ...]
    tools: tuple[JsonObject, ...] = ()
    """MCP definitions, under names that every provider takes."""
    schema: JsonObject | None = None
    """Constrains the reply to JSON of this shape."""
    max_tokens: int = 1024


@dataclass(frozen=True, slots=True)
class Reply:
    message: Message
    ending: Ending = "complete"
    usage: Usage = Usage()


class ChatModel(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def rules(self) -> ProviderRules: ...

    async def complete(self, prompt: Prompt, on_text: OnText | None = None) -> Reply:
        """Ask once, passing text to `on_text` as it arrives. Raises `ModelError`."""

    async def aclose(self) -> None: ...


class UnusableReply(ModelError):
    """The model answered, but not with what was asked for."""


def parse_object(text: str) -> JsonObject | None:
    """The JSON object that is the whole text, fenced or not."""
    try:
        value: Any = decode(re.sub(r"\A```(?:json)?|```\Z", "", text.strip()))
    except ValueError:
        return None
    return value if isinstance(value, dict) else None


def closed_object(**properties: JsonObject) -> JsonObject:
    """The schema of an object with exactly these properties."""
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


async def complete_json(
    model: ChatModel, system: str, text: str, schema: JsonObject, *, max_tokens: int = 1024
) -> JsonObject:
    """One completion that fits `schema`. Raises `UnusableReply` if it does not."""
    from toolsift.toolbox.validation import Validator

    # Some servers ignore the constraint, and none of the local ones shows it to the model.
    system = f"{system}\n\nReply with JSON of this schema: {compact(schema)}"
    prompt = Prompt(system, (Message("user", text),), schema=schema, max_tokens=max_tokens)
    reply = await model.complete(prompt)
    value = parse_object(reply.message.text)
    if value is None:
        cause = f"was cut at {max_tokens} tokens" if reply.ending == "length" else "is not JSON"
        raise UnusableReply(f"The reply of {model.name} {cause}. Try a more capable model.")
    if problems := Validator(schema).problems(value):
        raise UnusableReply(
            f"The reply of {model.name} has the wrong shape ({problems[0]}). "
            "Try a more capable model."
        )
    return value
