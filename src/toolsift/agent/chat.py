"""A conversation with a chat model, in no provider's format."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Protocol, TypeAlias

from toolsift.base.errors import ModelError
from toolsift.base.jsonvalue import JsonObject, compact, decode
from toolsift.base.tokens import estimate_tokens
from toolsift.catalog.providers import ProviderRules

OnText: TypeAlias = Callable[[str], None]
Ending: TypeAlias = Literal["complete", "length", "refusal"]

THINKING_TOKENS = 24_000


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
    images: tuple[str, ...] = field(default=(), repr=False)
    """Of a tool's result, as `data:` URLs."""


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
    """The JSON object that is the whole text, fenced or not, after any thinking."""
    text = re.sub(r"(?s)\A\s*<think>.*?</think>", "", text)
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


def _was_thinking(message: Message, max_tokens: int) -> bool:
    """Whether much of the limit went on something other than the answer."""
    text = message.text.lstrip()
    return text.startswith("<think>") or estimate_tokens(text) < max_tokens * 3 // 4


async def complete_json(
    model: ChatModel, system: str, text: str, schema: JsonObject, *, max_tokens: int = 1024
) -> JsonObject:
    """One completion that fits `schema`. Raises `UnusableReply` if it does not."""
    from toolsift.toolbox.validation import Validator

    # Some servers ignore the constraint, and none of the local ones shows it to the model.
    system = f"{system}\n\nReply with JSON of this schema: {compact(schema)}"
    prompt = Prompt(system, (Message("user", text),), schema=schema, max_tokens=max_tokens)
    reply = await model.complete(prompt)
    # Thinking counts toward the limit. Room for it is not asked for at once: a server with a small
    # context refuses a large limit, and a small model that repeats itself would fill it.
    if reply.ending == "length" and _was_thinking(reply.message, max_tokens):
        prompt = replace(prompt, max_tokens=max_tokens + THINKING_TOKENS)
        reply = await model.complete(prompt)
    value = parse_object(reply.message.text)
    if value is None and reply.ending == "length":
        raise UnusableReply(
            f"The reply of {model.name} was cut at {prompt.max_tokens:,} tokens. Lower its effort "
            "with TOOLSIFT_CHAT_EFFORT, or try a more capable model."
        )
    if value is None:
        raise UnusableReply(f"The reply of {model.name} is not JSON. Try a more capable model.")
    if problems := Validator(schema).problems(value):
        raise UnusableReply(
            f"The reply of {model.name} has the wrong shape ({problems[0]}). "
            "Try a more capable model."
        )
    return value
