"""The options of every command that uses a chat model."""

from typing import TYPE_CHECKING, Annotated, Literal

import typer

from toolsift.errors import InputError

if TYPE_CHECKING:
    from toolsift.agent.chat import ChatModel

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
TemperatureOption = Annotated[
    float | None, typer.Option("--temperature", min=0, help="Left to the model unless given.")
]
StrategyOption = Annotated[
    Literal["all", "retrieve", "staged"],
    typer.Option(
        "--strategy",
        case_sensitive=False,
        help="Show every tool, the top k in full, or the top k in stages.",
    ),
]
PlacementOption = Annotated[
    Literal["tools", "system", "message"],
    typer.Option("--placement", case_sensitive=False, help="Where tool text goes."),
]
ConstrainedOption = Annotated[
    bool, typer.Option("--constrained", help="Call through JSON schemas: for small local models.")
]
TopKOption = Annotated[int, typer.Option("-k", help="Tools shown by each search.")]
IntentOption = Annotated[
    bool | None,
    typer.Option(
        "--intent/--no-intent",
        help="Have the model write the search queries. On unless --constrained.",
        show_default=False,
    ),
]
MaxStepsOption = Annotated[int, typer.Option("--max-steps", help="Model requests in one run.")]
MaxTokensOption = Annotated[int, typer.Option("--max-tokens", help="Tokens in one run.")]
MaxSecondsOption = Annotated[float, typer.Option("--max-seconds", help="Time for one run.")]
ContextOption = Annotated[int, typer.Option("--context-tokens", help="The model's context.")]
ReplyOption = Annotated[int, typer.Option("--reply-tokens", help="Tokens in one reply.")]


def open_model(
    model: str | None, base_url: str | None = None, temperature: float | None = None
) -> "ChatModel":
    """Close it with `contextlib.aclosing`. Its key comes from the provider's usual variable."""
    from toolsift.agent.models import chat_model

    if not model:
        raise InputError(
            "Name a model with --model or TOOLSIFT_CHAT_MODEL, such as "
            "--model llama3.2 --base-url http://localhost:11434/v1."
        )
    if temperature is None:
        return chat_model(model, base_url=base_url)
    return chat_model(model, base_url=base_url, temperature=temperature)
