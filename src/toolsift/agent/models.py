"""Opens a chat model by name."""

from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

from toolsift.agent.anthropic_chat import AnthropicChat
from toolsift.agent.chat import ChatModel
from toolsift.agent.endpoint import Endpoint, from_environment
from toolsift.agent.openai_chat import OpenAIChat
from toolsift.agent.openai_responses import OpenAIResponses
from toolsift.base.errors import InputError

_ADAPTERS: dict[str, Callable[[Endpoint], ChatModel]] = {
    "openai-chat": OpenAIChat,
    "openai-responses": OpenAIResponses,
    "anthropic": AnthropicChat,
}
_CHAT_ONLY = {
    *(
        "audio",
        "frequency_penalty",
        "logit_bias",
        "logprobs",
        "max_completion_tokens",
        "max_tokens",
    ),
    *("modalities", "n", "prediction", "presence_penalty", "response_format", "seed", "stop"),
    *("verbosity", "web_search_options"),
}


def chat_model(
    name: str,
    *,
    base_url: str | None = None,
    api_key: str | None = None,
    retries: int = 4,
    timeout: float = 600,
    effort: str | None = None,
    **options: Any,
) -> ChatModel:
    """The model `openai:NAME` or `anthropic:NAME`. `options` join the body of each request.

    The prefix names the format, not the company. Without one it is `anthropic` for a name that
    starts with `claude`, and `openai` for any other. `openai` is Responses for OpenAI itself and
    Chat Completions elsewhere; `openai-responses` and `openai-chat` choose.
    """
    api, _, model = name.strip().partition(":")
    if (api := api.lower()) not in ("openai", *_ADAPTERS):
        model = name.strip()
        api = "anthropic" if model.startswith("claude") else "openai"
    provider = api.partition("-")[0]
    if not model:
        raise InputError("Name a model, such as openai:NAME or anthropic:NAME.")
    base_url = base_url or from_environment(provider, "BASE_URL")
    api_key = api_key or from_environment(provider, "API_KEY")
    if base_url:
        _check_url(base_url)
    elif not api_key:
        raise InputError(
            f"{model} needs a key: set {provider.upper()}_API_KEY. For a local server, give its "
            "base URL instead."
        )
    if base_url and provider == "anthropic":
        base_url = base_url.rstrip("/").removesuffix("/v1")  # Its SDK adds that.
    stated = options.pop("reasoning_effort", None) if provider == "openai" else None
    endpoint = Endpoint(
        provider, model, base_url, api_key, options, retries, timeout, effort or stated
    )
    if api == "openai":
        responds = endpoint.host.endswith(".openai.com") and not options.keys() & _CHAT_ONLY
        api = "openai-responses" if responds else "openai-chat"
    return _ADAPTERS[api](endpoint)


def _check_url(base_url: str) -> None:
    try:
        parts = urlsplit(base_url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise InputError("The base URL must be a whole one, such as http://localhost:11434/v1.")
