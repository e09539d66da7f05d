"""toolsift gives a model the smallest context that still carries the meaning.

The names in `__all__` are the library's public surface. Every submodule is internal unless the
manual documents it.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from toolsift.agent.bridge import Bridge
    from toolsift.agent.conversation import Conversation
    from toolsift.agent.events import Answer
    from toolsift.agent.loop import Agent
    from toolsift.agent.models import chat_model
    from toolsift.agent.sync import SyncToolbox
    from toolsift.base.caller import Caller, Confirmation
    from toolsift.base.errors import ConfigError, InputError, ModelError, ToolsiftError
    from toolsift.catalog import Tool
    from toolsift.protocol.result import Result
    from toolsift.search.hits import Hit, Hits
    from toolsift.sources.functions import tool
    from toolsift.toolbox import Toolbox

__version__ = "0.1.0"

__all__ = [
    "Agent",
    "Answer",
    "Bridge",
    "Caller",
    "ConfigError",
    "Confirmation",
    "Conversation",
    "Hit",
    "Hits",
    "InputError",
    "ModelError",
    "Result",
    "SyncToolbox",
    "Tool",
    "Toolbox",
    "ToolsiftError",
    "chat_model",
    "tool",
]

# Exports load on first use: every host pays for this import at every launch.
_HOMES = {
    "Agent": "agent.loop",
    "Answer": "agent.events",
    "Bridge": "agent.bridge",
    "Caller": "base.caller",
    "ConfigError": "base.errors",
    "Confirmation": "base.caller",
    "Conversation": "agent.conversation",
    "Hit": "search.hits",
    "Hits": "search.hits",
    "InputError": "base.errors",
    "ModelError": "base.errors",
    "Result": "protocol.result",
    "SyncToolbox": "agent.sync",
    "Tool": "catalog",
    "Toolbox": "toolbox",
    "ToolsiftError": "base.errors",
    "chat_model": "agent.models",
    "tool": "sources.functions",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'toolsift' has no attribute {name!r}")
    return getattr(import_module(f"toolsift.{_HOMES[name]}"), name)
