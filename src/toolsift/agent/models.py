"""Opens a chat model by name."""

from typing import Any
from urllib.parse import urlsplit

from toolsift.agent.anthropic_chat import AnthropicChat
from toolsift.agent.chat import ChatModel
from toolsift.agent.endpoint import Endpoint, from_environment
from toolsift.agent.openai_chat import OpenAIChat
from toolsift.base.errors import InputError

_PROVIDERS = ("openai", "anthropic")


def chat_model(
    name: str,
    *,
    base_url: str | None = None,
    api_key: str | None = None,
    retries: int = 4,
    timeout: float = 600,
    **options: Any,
) -> ChatModel:
    """The model `openai:NAME` or `anthropic:NAME`. `options` join the body of each request.

    The prefix names the format, not the company. Without one it is `anthropic` for a name that
    starts with `claude`, and `openai` for any other.
    """
    provider, _, model = name.strip().partition(":")
    if (provider := provider.lower()) not in _PROVIDERS:
        model = name.strip()
        provider = "anthropic" if model.startswith("claude") else "openai"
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
    endpoint = Endpoint(provider, model, base_url, api_key, options, retries, timeout)
    return AnthropicChat(endpoint) if provider == "anthropic" else OpenAIChat(endpoint)


def _check_url(base_url: str) -> None:
    try:
        parts = urlsplit(base_url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise InputError("The base URL must be a whole one, such as http://localhost:11434/v1.")
