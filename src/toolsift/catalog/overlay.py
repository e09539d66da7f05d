"""The overlay file, format version 1: better words for tools that someone else owns."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from toolsift.catalog.tool import Tool
from toolsift.errors import InputError
from toolsift.files import parse_yaml, read_text

FORMAT_VERSION = 1


@dataclass(frozen=True, slots=True)
class Rewording:
    fingerprint: str
    """The definition that this was written for. It does not apply to any other."""
    description: str | None = None
    parameters: Mapping[str, str] = field(default_factory=dict)
    tags: tuple[str, ...] = ()
    requests: tuple[str, ...] = ()

    def applied_to(self, tool: Tool) -> Tool:
        definition = dict(tool.definition)
        if self.description is not None:
            definition["description"] = self.description
        if noted := self.parameters.keys() & tool.parameters.keys():
            notes = {
                name: {**tool.parameters[name], "description": self.parameters[name]}
                for name in noted
            }
            properties = {**tool.input_schema["properties"], **notes}
            definition["inputSchema"] = {**tool.input_schema, "properties": properties}
        return replace(tool, definition=definition, hints=tool.hints + self.tags + self.requests)


def read_overlay(path: Path) -> dict[str, Rewording]:
    """Each tool's rewording, by its full name."""
    document = _fields(parse_yaml(read_text(path), str(path)), f"{path}")
    if str(document.get("version")) != str(FORMAT_VERSION):
        raise InputError(
            f"{path} needs `version: {FORMAT_VERSION}`. If a newer release wrote it, upgrade."
        )
    tools = document.get("tools") or {}
    if not isinstance(tools, dict):
        raise InputError(f"{path}: `tools` must map each tool's full name to its entry.")
    return {str(name): _rewording(entry, f"{path}, {name}") for name, entry in tools.items()}


def _rewording(value: Any, where: str) -> Rewording:
    entry = _fields(value, where)
    if "fingerprint" not in entry:
        raise InputError(f"{where}: `fingerprint` is missing. `toolsift rewrite` writes it.")
    try:
        return Rewording(
            str(entry["fingerprint"]),
            entry["description"].strip() if entry.get("description") else None,
            {name: note.strip() for name, note in (entry.get("parameters") or {}).items()},
            _texts(entry.get("tags")),
            _texts(entry.get("requests")),
        )
    except (AttributeError, TypeError):
        raise InputError(
            f"{where}: `description` is text, `parameters` maps names to text, and `tags` and "
            "`requests` are lists of text."
        ) from None


def _texts(value: Any) -> tuple[str, ...]:
    return (value,) if isinstance(value, str) else tuple(str(item) for item in value or ())


def _fields(value: Any, where: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise InputError(f"{where}: expected keys and values, as `toolsift rewrite` writes them.")
    return {str(key).lower(): item for key, item in value.items()}
