"""Servers and tools that a host has switched off outside their entries."""

import os
from collections.abc import Callable
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, TypeAlias

from toolsift.base.jsonvalue import JsonObject, as_object
from toolsift.config.dialects import CLAUDE_CODE, GEMINI, OPENCODE, Dialect, project_key
from toolsift.config.document import Document, dig, read_document

Switches: TypeAlias = Callable[[str], JsonObject]
"""For a server's name: its `disabled`, `include_tools` and `exclude_tools`, where they apply."""


def claude_state_file() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home()) / ".claude.json"


def switches_of(document: Document, dialect: Dialect, project: Path | None) -> Switches:
    """`project` is the folder whose own switches count too."""
    if dialect is CLAUDE_CODE or "projects" in document.data:
        return _claude_code(document, project)
    if dialect is GEMINI:
        return _gemini(document)
    if dialect is OPENCODE:
        return lambda name: _opencode(document.data, name)
    return lambda name: {}


def switched(entry: JsonObject, switches: JsonObject) -> JsonObject:
    """The entry with its switches laid over it."""
    excluded = [*_texts(entry.get("exclude_tools")), *switches.get("exclude_tools", ())]
    return entry | switches | ({"exclude_tools": excluded} if "exclude_tools" in switches else {})


def projects_without(document: Document, name: str) -> list[str]:
    """The projects in which Claude Code keeps one of the user's servers off."""
    projects = as_object(document.data.get("projects")).items()
    return [path for path, record in projects if name in _texts(dig(record, "disabledMcpServers"))]


def _texts(value: Any) -> list[str]:
    values = value if isinstance(value, list) else [value]
    return [text for text in values if isinstance(text, str)]


def _beside(path: Path) -> JsonObject:
    """A damaged file is an error: to pass over it could start a server that is off."""
    return read_document(path).data if path.is_file() else {}


def _claude_code(document: Document, project: Path | None) -> Switches:
    is_shared = document.path.name == ".mcp.json"
    state = _beside(claude_state_file()) if is_shared else document.data
    user_folder = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")
    places = [_beside(user_folder / "settings.json")]
    if project:
        places += [_beside(project / ".claude" / f"settings{end}.json") for end in ("", ".local")]
        places += [state["projects"][key]] if (key := project_key(state, project)) else []
    lists = ("disabledMcpServers", "disabledMcpjsonServers")[: 1 + is_shared]
    off = {name for place in places for key in lists for name in _texts(dig(place, key))}
    denied = [rule for place in places for rule in _texts(dig(place, "permissions", "deny"))]

    def switches(name: str) -> JsonObject:
        prefix = f"mcp__{name}__"
        tools = [rule.removeprefix(prefix) for rule in denied if rule.startswith(prefix)]
        if name in off or f"mcp__{name}" in denied or "*" in tools:
            return {"disabled": True}
        return {"exclude_tools": tools} if tools else {}

    return switches


def _gemini(document: Document) -> Switches:
    user_folder = Path.home() / ".gemini"
    enablement: JsonObject = {}
    for folder in (document.path.parent, user_folder):
        enablement |= _beside(folder / "mcp-server-enablement.json")
    places = [document.data]
    if document.path.absolute().parent.name == ".gemini":
        places.append(_beside(user_folder / "settings.json"))
    excluded = [dig(one, "mcp", "excluded") or dig(one, "excludeMCPServers") for one in places]
    allowed = [dig(one, "mcp", "allowed") or dig(one, "allowMCPServers") for one in places]

    def switches(name: str) -> JsonObject:
        is_off = (
            dig(enablement.get(name.lower()), "enabled") is False
            or any(name in _texts(names) for names in excluded)
            or any(name not in _texts(names) for names in allowed if names)
        )
        return {"disabled": True} if is_off else {}

    return switches


def _opencode(data: JsonObject, name: str) -> JsonObject:
    """Its patterns are over `<server>_<tool>`, and the last that matches wins."""
    denied = {
        key: False for key, rule in as_object(data.get("permission")).items() if rule == "deny"
    }
    is_on = True
    exceptions: list[str] = []
    for pattern, wanted in (as_object(data.get("tools")) | denied).items():
        if pattern.endswith("*") and fnmatchcase(f"{name}_", pattern):
            is_on, exceptions = wanted is not False, []
        elif pattern.startswith((f"{name}_", "*")):
            tools = pattern.removeprefix(f"{name}_")
            if (wanted is not False) != is_on:
                exceptions += [tools, tools[2:]] if tools.startswith("*_") else [tools]
    if exceptions:
        return {"exclude_tools" if is_on else "include_tools": exceptions}
    return {} if is_on else {"disabled": True}
