"""The gateway's own tools and instructions. Every word here is paid for in each conversation."""

import re
from collections.abc import Sequence

from toolsift.base.jsonvalue import JsonObject
from toolsift.catalog.hidden import strip_hidden
from toolsift.results.schema import READ_RESULT_TOOL

SEARCH = "search_tools"
DESCRIBE = "describe_tools"
CALL_READ = "call_read_tool"
CALL_WRITE = "call_write_tool"
READ_RESULT = "read_result"
NAMES = frozenset({SEARCH, DESCRIBE, CALL_READ, CALL_WRITE, READ_RESULT})

_ROSTER_BYTES = 400
_NAME_CHARACTERS = 40
_ABOUT_CHARACTERS = 80

SEARCH_INSTRUCTIONS = (
    f"Many more tools sit behind {SEARCH}, which names their servers. Search before you use a "
    "shell or say that you cannot do something. Then run a hit with the call tool that it names."
)
DIRECT_INSTRUCTIONS = (
    "Each tool is named <server>__<tool>. A large result comes back shortened, with a `result` "
    f"handle: {READ_RESULT} reaches the rest."
)

_STRINGS = {"type": "array", "items": {"type": "string"}}
_CALL_SCHEMA = {
    "type": "object",
    "properties": {
        "name": {"type": "string", "description": f"Full name from {SEARCH}"},
        "arguments": {"type": "object", "additionalProperties": True},
    },
    "required": ["name"],
}


def always_loaded(definition: JsonObject) -> JsonObject:
    """Unmarked, Claude Code would put its own search in front of this tool."""
    meta = definition.get("_meta")
    kept = meta if isinstance(meta, dict) else {}
    return {**definition, "_meta": {**kept, "anthropic/alwaysLoad": True}}


def read_result_tool() -> JsonObject:
    return always_loaded(READ_RESULT_TOOL)


def five_tools(servers: Sequence[tuple[str, str]]) -> list[JsonObject]:
    """The fixed tools, for servers given as name and description."""
    scope = f" of {roster(servers)}" if servers else ""
    search = {
        "name": SEARCH,
        "description": (
            f"Find tools{scope}. Query with a few English words, action and object: "
            '"create issue". One query for each need; put further ones in `also`.'
        ),
        "inputSchema": {
            "type": "object",
            "properties": {
                "query": {"type": "string"},
                "also": _STRINGS,
                "server": {"type": "string", "description": "Search only this server"},
            },
            "required": ["query"],
        },
        "annotations": {"readOnlyHint": True},
    }
    describe = {
        "name": DESCRIBE,
        "description": "Get the full schema and notes of found tools, by full name.",
        "inputSchema": {"type": "object", "properties": {"names": _STRINGS}, "required": ["names"]},
        "annotations": {"readOnlyHint": True},
    }
    call_read = {
        "name": CALL_READ,
        "description": "Run a found tool that only reads.",
        "inputSchema": _CALL_SCHEMA,
        "annotations": {"readOnlyHint": True},
    }
    call_write = {
        "name": CALL_WRITE,
        "description": "Run a found tool that may change or delete something.",
        "inputSchema": _CALL_SCHEMA,
        "annotations": {"destructiveHint": True},
    }
    return [*map(always_loaded, (search, describe, call_read, call_write)), read_result_tool()]


def roster(servers: Sequence[tuple[str, str]]) -> str:
    """The servers in a bounded line: with their descriptions if all fit, else by name alone."""
    names = [_plain(name, _NAME_CHARACTERS) for name, _ in servers]
    notes = [_plain(about, _ABOUT_CHARACTERS).rstrip(".") for _, about in servers]
    entries = (
        f"{name} ({note})" if note else name for name, note in zip(names, notes, strict=True)
    )
    if _size(described := ", ".join(entries)) <= _ROSTER_BYTES:
        return described
    shown: list[str] = []
    for name in names:
        if _size(", ".join([*shown, name])) > _ROSTER_BYTES:
            return f"{', '.join(shown)} and {len(names) - len(shown)} more servers"
        shown.append(name)
    return ", ".join(shown)


def _size(text: str) -> int:
    """Bytes, with digits and signs weighed up: each of those tends to be a token of its own."""
    return len(text.encode(errors="replace")) + 3 * len(re.findall(r"\d|[^\w\s,]|_", text))


def _plain(text: str, limit: int) -> str:
    line = " ".join(strip_hidden(text).split())
    return line if len(line) <= limit else f"{line[: limit - 1]}…"
