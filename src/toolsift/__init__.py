"""toolsift gives a model the smallest context that still carries the meaning.

The names in `__all__` are the library's public surface. Every submodule is internal unless the
manual documents it.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from toolsift.caller import Caller
    from toolsift.catalog import Tool
    from toolsift.errors import ConfigError, InputError, ToolsiftError
    from toolsift.result import Result
    from toolsift.retrieval.hits import Hit, Hits
    from toolsift.toolbox import Toolbox

__version__ = "0.1.0"

__all__ = [
    "Caller",
    "ConfigError",
    "Hit",
    "Hits",
    "InputError",
    "Result",
    "Tool",
    "Toolbox",
    "ToolsiftError",
]

# Exports load on first use: every host pays for this import at every launch.
_HOMES = {
    "Caller": "caller",
    "ConfigError": "errors",
    "Hit": "retrieval.hits",
    "Hits": "retrieval.hits",
    "InputError": "errors",
    "Result": "result",
    "Tool": "catalog",
    "Toolbox": "toolbox",
    "ToolsiftError": "errors",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'toolsift' has no attribute {name!r}")
    return getattr(import_module(f"toolsift.{_HOMES[name]}"), name)
