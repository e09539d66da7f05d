"""The options of every command that uses a chat model."""

import os
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Annotated, Any

import typer

from toolsift.agent.settings import AgentSettings, Placement, Strategy
from toolsift.base.errors import InputError
from toolsift.base.jsonvalue import JsonObject

if TYPE_CHECKING:
    from toolsift.agent.chat import ChatModel

_EFFORT = "TOOLSIFT_CHAT_EFFORT"

ModelOption = Annotated[
    str | None,
    typer.Option(
        "--model", "-m", envvar="TOOLSIFT_CHAT_MODEL", help="openai:NAME or anthropic:NAME."
    ),
]
BaseUrlOption = Annotated[
    str | None,
    typer.Option("--base-url", help="The model's server, such as http://localhost:11434/v1."),
]


def open_model(
    model: str | None,
    base_url: str | None = None,
    temperature: float | None = None,
    effort: str | None = None,
) -> "ChatModel":
    """Close it with `contextlib.aclosing`. Its key comes from the provider's usual variable."""
    from toolsift.agent.models import chat_model

    if not model:
        raise InputError(
            "Name a model with --model or TOOLSIFT_CHAT_MODEL, such as "
            "--model llama3.2 --base-url http://localhost:11434/v1."
        )
    effort = effort or os.environ.get(_EFFORT, "").strip()
    options: JsonObject = {} if temperature is None else {"temperature": temperature}
    return chat_model(model, base_url=base_url, effort=effort.lower() or None, **options)


def _option(help: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, help=help, case_sensitive=False, **more)


_DEFAULT = AgentSettings()


@dataclass(frozen=True, kw_only=True)
class LoopOptions:
    """The flags of a command that runs the agent loop."""

    model: ModelOption = None
    base_url: BaseUrlOption = None
    temperature: Annotated[float | None, _option("Left to the model unless given.", min=0)] = None
    effort: Annotated[
        str | None, _option("How hard the model thinks, such as low or high.", envvar=_EFFORT)
    ] = None
    strategy: Annotated[
        Strategy, _option("Show every tool, the top k in full, or the top k in stages.")
    ] = _DEFAULT.strategy
    placement: Annotated[Placement, _option("Where tool text goes.")] = _DEFAULT.placement
    constrained: Annotated[
        bool, _option("Call through JSON schemas: for small local models.", "--constrained")
    ] = False
    k: Annotated[int, _option("Tools shown by each search.", "-k")] = _DEFAULT.k
    intent: Annotated[
        bool | None, _option("Have the model write the search queries. On unless --constrained.")
    ] = None
    instructions: Annotated[str, _option("Added to the system prompt.")] = ""
    max_steps: Annotated[int, _option("Model requests in one run.")] = _DEFAULT.max_steps
    max_tokens: Annotated[int, _option("Tokens in one run.")] = _DEFAULT.max_tokens
    max_seconds: Annotated[float, _option("Time for one run.")] = _DEFAULT.max_seconds
    context_tokens: Annotated[int, _option("The model's context.")] = _DEFAULT.context_tokens
    reply_tokens: Annotated[int, _option("Tokens in one reply.")] = _DEFAULT.reply_tokens

    @property
    def settings(self) -> JsonObject:
        """The keywords for `Agent`, checked."""
        return asdict(AgentSettings(**{name: getattr(self, name) for name in asdict(_DEFAULT)}))

    @property
    def setup(self) -> JsonObject:
        """What a trace or a run records. The URL is left out, as it may hold a key."""
        effort = {"effort": self.effort} if self.effort else {}
        return {"model": self.model, "temperature": self.temperature, **effort, **self.settings}

    def open_model(self) -> "ChatModel":
        return open_model(self.model, self.base_url, self.temperature, self.effort)
