"""What a run reports as it goes. The terminal, traces and evaluations all read these."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import ClassVar, Literal, TypeAlias

from toolsift.agent.chat import Usage
from toolsift.base.errors import Failure
from toolsift.base.jsonvalue import JsonObject

Reason: TypeAlias = Literal[
    "answered",
    "max_steps",
    "max_tokens",
    "max_seconds",
    "context_full",
    "repeated_call",
    "truncated",
    "refused",
    "empty",
]


@dataclass(frozen=True, slots=True)
class Event:
    kind: ClassVar[str]

    def as_json(self) -> JsonObject:
        return {"kind": self.kind, **asdict(self)}


@dataclass(frozen=True, slots=True)
class Shown(Event):
    """Tools were put before the model. `queries` is empty where nothing was searched."""

    kind = "shown"
    queries: tuple[str, ...]
    tools: tuple[str, ...]
    left_out: int = 0
    """Tools that the strategy `all` had no room for."""


@dataclass(frozen=True, slots=True)
class Replied(Event):
    kind = "replied"
    text: str
    calls: tuple[JsonObject, ...]
    usage: Usage


@dataclass(frozen=True, slots=True)
class Text(Event):
    """A piece of what the model says to the user."""

    kind = "text"
    text: str


@dataclass(frozen=True, slots=True)
class Selected(Event):
    kind = "selected"
    tool: str


@dataclass(frozen=True, slots=True)
class Calling(Event):
    """The call has yet to be sent: an exception from the listener keeps it from running."""

    kind = "calling"
    id: str
    tool: str
    arguments: JsonObject


@dataclass(frozen=True, slots=True)
class Returned(Event):
    kind = "returned"
    id: str
    tool: str
    text: str
    is_error: bool
    failure: Failure | None = None
    handle: str | None = None


@dataclass(frozen=True, slots=True)
class Collapsed(Event):
    kind = "collapsed"
    results: int


@dataclass(frozen=True, slots=True)
class Answer(Event):
    """How a run ended. It is also the last event."""

    kind = "answer"
    text: str
    reason: Reason
    detail: str
    """For any reason but `answered`: the cause and the cure."""
    steps: int
    usage: Usage

    @property
    def ok(self) -> bool:
        return self.reason == "answered"


OnEvent: TypeAlias = Callable[[Event], None]


class Stop(Exception):
    """Ends a run before the model has answered."""

    def __init__(self, reason: Reason, detail: str, text: str = "") -> None:
        super().__init__(detail)
        self.reason: Reason = reason
        self.detail = detail
        self.text = text
