"""How the loop shows tools, and where it stops."""

from dataclasses import dataclass
from typing import Literal, TypeAlias, TypedDict, get_args

from toolsift.base.errors import InputError

Strategy: TypeAlias = Literal["all", "retrieve", "staged"]
Placement: TypeAlias = Literal["tools", "system", "message"]

MAX_K = 50


class AgentOptions(TypedDict, total=False):
    """The keywords of `Agent`. `AgentSettings` says what they mean, and holds the defaults."""

    strategy: Strategy
    placement: Placement
    constrained: bool
    k: int
    intent: bool | None
    instructions: str
    max_steps: int
    max_tokens: int
    max_seconds: float
    context_tokens: int
    reply_tokens: int


@dataclass(frozen=True, slots=True, kw_only=True)
class AgentSettings:
    strategy: Strategy = "staged"
    placement: Placement = "message"
    constrained: bool = False
    """Choose and call through JSON schemas instead of the provider's tool calls."""
    k: int = 5
    intent: bool | None = None
    """Have the model write the search queries. By default it does, unless `constrained`."""
    instructions: str = ""
    max_steps: int = 20
    """Requests to the model in one run."""
    max_tokens: int = 500_000
    """Read and written, over one run."""
    max_seconds: float = 600
    context_tokens: int = 128_000
    reply_tokens: int = 4096

    def __post_init__(self) -> None:
        for name, choices in (("strategy", Strategy), ("placement", Placement)):
            if getattr(self, name) not in get_args(choices):
                raise InputError(f"{name} must be one of {', '.join(get_args(choices))}.")
        for name in ("max_steps", "max_tokens", "max_seconds", "context_tokens", "reply_tokens"):
            if not getattr(self, name) > 0:
                raise InputError(f"{name} must be above 0.")
        if not 1 <= self.k <= MAX_K:
            raise InputError(f"k must be from 1 to {MAX_K}.")
        if self.constrained and self.placement == "tools":
            raise InputError("A constrained run has no tools field. Use system or message.")

    @property
    def writes_intent(self) -> bool:
        return not self.constrained if self.intent is None else self.intent

    @property
    def reply_room(self) -> int:
        """A small context is not handed over to the reply."""
        return max(1, min(self.reply_tokens, self.context_tokens // 8))

    @property
    def prompt_room(self) -> int:
        return self.context_tokens - self.reply_room
