"""toolsift gives a model the smallest context that still carries the meaning.

The names in `__all__` are the library's public surface. Every submodule is internal unless the
manual documents it.
"""

TYPE_CHECKING = False  # Importing `typing` would double what a relay's start costs.
if TYPE_CHECKING:
    from typing import Any

    from toolsift.agent.bridge import Bridge
    from toolsift.agent.chat import ChatModel, Message, Prompt, Reply, ToolCall, Usage
    from toolsift.agent.conversation import Conversation
    from toolsift.agent.events import (
        Answer,
        Calling,
        Collapsed,
        Event,
        Replied,
        Returned,
        Selected,
        Shown,
        Text,
    )
    from toolsift.agent.loop import Agent
    from toolsift.agent.models import chat_model
    from toolsift.agent.settings import AgentOptions
    from toolsift.agent.sync import SyncAgent, SyncBridge, SyncToolbox
    from toolsift.base.caller import Caller, Confirmation, Host
    from toolsift.base.errors import (
        ConfigError,
        InputError,
        ModelError,
        ServerError,
        SourceError,
        ToolsiftError,
    )
    from toolsift.base.masking import Masker
    from toolsift.base.tokens import estimate_tokens
    from toolsift.catalog import Card, Catalog, Server, Tool
    from toolsift.catalog.providers import ProviderRules
    from toolsift.config import Config, load_config
    from toolsift.protocol.result import Result
    from toolsift.search.hits import Hit, Hits
    from toolsift.sources.functions import tool
    from toolsift.sources.source import CallBack, CallContext, Source, Status
    from toolsift.store.interface import Store
    from toolsift.toolbox import Toolbox
    from toolsift.toolbox.approvals import Held
    from toolsift.toolbox.policy import Policy
    from toolsift.toolbox.pool import SourcePool
    from toolsift.toolbox.toolbox import ReadQuery

__version__ = "0.1.0"

__all__ = [
    "Agent",
    "AgentOptions",
    "Answer",
    "Bridge",
    "CallBack",
    "CallContext",
    "Caller",
    "Calling",
    "Card",
    "Catalog",
    "ChatModel",
    "Collapsed",
    "Config",
    "ConfigError",
    "Confirmation",
    "Conversation",
    "Event",
    "Held",
    "Hit",
    "Hits",
    "Host",
    "InputError",
    "Masker",
    "Message",
    "ModelError",
    "Policy",
    "Prompt",
    "ProviderRules",
    "ReadQuery",
    "Replied",
    "Reply",
    "Result",
    "Returned",
    "Selected",
    "Server",
    "ServerError",
    "Shown",
    "Source",
    "SourceError",
    "SourcePool",
    "Status",
    "Store",
    "SyncAgent",
    "SyncBridge",
    "SyncToolbox",
    "Text",
    "Tool",
    "ToolCall",
    "Toolbox",
    "ToolsiftError",
    "Usage",
    "chat_model",
    "estimate_tokens",
    "load_config",
    "tool",
]

# Exports load on first use: every host pays for this import at every launch.
_HOMES = {
    "agent.bridge": "Bridge",
    "agent.chat": "ChatModel Message Prompt Reply ToolCall Usage",
    "agent.conversation": "Conversation",
    "agent.events": "Answer Calling Collapsed Event Replied Returned Selected Shown Text",
    "agent.loop": "Agent",
    "agent.models": "chat_model",
    "agent.settings": "AgentOptions",
    "agent.sync": "SyncAgent SyncBridge SyncToolbox",
    "base.caller": "Caller Confirmation Host",
    "base.errors": "ConfigError InputError ModelError ServerError SourceError ToolsiftError",
    "base.masking": "Masker",
    "base.tokens": "estimate_tokens",
    "catalog": "Card Catalog Server Tool",
    "catalog.providers": "ProviderRules",
    "config": "Config load_config",
    "protocol.result": "Result",
    "search.hits": "Hit Hits",
    "sources.functions": "tool",
    "sources.source": "CallBack CallContext Source Status",
    "store.interface": "Store",
    "toolbox": "Toolbox",
    "toolbox.approvals": "Held",
    "toolbox.policy": "Policy",
    "toolbox.pool": "SourcePool",
    "toolbox.toolbox": "ReadQuery",
}


def __getattr__(name: str) -> "Any":
    from importlib import import_module

    for module, names in _HOMES.items():
        if name in names.split():
            return getattr(import_module(f"toolsift.{module}"), name)
    raise AttributeError(f"module 'toolsift' has no attribute {name!r}")
