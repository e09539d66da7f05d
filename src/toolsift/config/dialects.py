"""How each host's file differs, which host a file belongs to, and what the host switches off."""

from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, TypeAlias

from toolsift.base.files import fold_key
from toolsift.base.jsonvalue import JsonObject, as_object
from toolsift.base.window import environ, working_folder
from toolsift.config import variables
from toolsift.config.document import Document, Fault, dig, key_in, read_document


@dataclass(frozen=True, slots=True)
class Dialect:
    name: str
    title: str
    variables: Callable[[str], str] = variables.as_is
    """Rewrites a text's variables as toolsift's."""
    timeout_unit: float = 1
    """The seconds in one unit of an entry's `timeout`."""
    general: bool = False
    """The file holds all the host's settings, whose `tools` or `search` are not toolsift's."""
    call_seconds: int | None = None
    start_seconds: int | None = None
    """The host's own time limits for an entry that states none, where they are above toolsift's."""


OWN = Dialect("toolsift", "toolsift")
CLAUDE_DESKTOP = Dialect("claude-desktop", "Claude Desktop", variables.from_plain)
CLAUDE_CODE = Dialect("claude-code", "Claude Code", timeout_unit=0.001, call_seconds=1800)
CURSOR = Dialect("cursor", "Cursor", variables.from_editor)
VSCODE = Dialect("vscode", "VS Code", variables.from_editor)
COPILOT = Dialect("copilot", "VS Code and Copilot CLI", timeout_unit=0.001)
ZED = Dialect("zed", "Zed", variables.from_plain, general=True)
WINDSURF = Dialect("windsurf", "Windsurf", variables.from_editor)
CODEX = Dialect("codex", "Codex", variables.from_plain, general=True, call_seconds=300)
GEMINI = Dialect("gemini", "Gemini CLI", variables.from_gemini, 0.001, True, 600, 120)
QWEN = Dialect("qwen", "Qwen Code", variables.from_gemini, 0.001, True, 600)
OPENCODE = Dialect("opencode", "opencode", variables.from_opencode, 0.001, general=True)

_BY_FILE = {
    "claude_desktop_config.json": CLAUDE_DESKTOP,
    ".claude.json": CLAUDE_CODE,
    ".mcp.json": CLAUDE_CODE,
    "mcp-config.json": COPILOT,
    "mcp_config.json": WINDSURF,
    "mcp_config.local.json": WINDSURF,
    "opencode.json": OPENCODE,
    "opencode.jsonc": OPENCODE,
}
_BY_FOLDER = {".cursor": CURSOR, ".vscode": VSCODE, "User": VSCODE, ".zed": ZED, ".gemini": GEMINI}
_BY_FOLDER[".qwen"] = QWEN
_PROJECT_FOLDERS = (*_BY_FOLDER.keys() - {"User"}, ".devin", ".codex", ".opencode")
_USER_FOLDERS = {
    "claude-code": ("CLAUDE_CONFIG_DIR", ".claude"),
    "codex": ("CODEX_HOME", ".codex"),
    "copilot": ("COPILOT_HOME", ".copilot"),
    "gemini": ("GEMINI_CLI_HOME", ".gemini"),
    "qwen": ("QWEN_HOME", ".qwen"),
}
_GEMINI_KEYS = ("mcp", "general", "ui", "security", "selectedAuthType", "coreTools")
_SERVER_KEYS = ("mcpServers", "servers", "context_servers")


def dialect_of(document: Document) -> Dialect:
    """By the file's place, else by its shape. toolsift's own takes most of every host's too."""
    path, data = document.path.absolute(), document.data
    if document.syntax != "json":
        return CODEX if document.syntax == "toml" and path.stem != "toolsift" else OWN
    if known := _BY_FILE.get(path.name.lower()):
        return known
    if path.name.lower() in ("mcp.json", "settings.json") and path.parent.name in _BY_FOLDER:
        return _BY_FOLDER[path.parent.name]
    if path.match("User/profiles/*/mcp.json"):
        return VSCODE
    if path == user_folder(QWEN) / "settings.json":
        return QWEN
    if key_in(data, "context_servers"):
        return ZED
    if key_in(data, "mcpServers"):
        return GEMINI if _looks_like_gemini(path, data) else OWN
    if key_in(data, "mcp"):
        kinds = [dig(entry, "type") for entry in as_object(dig(data, "mcp", "servers")).values()]
        return VSCODE if kinds and not any(k in ("local", "remote") for k in kinds) else OPENCODE
    return OWN


def _looks_like_gemini(path: Path, data: JsonObject) -> bool:
    return (
        path.name == "settings.json"
        or "gemini" in path.name.lower()
        or any(key in data for key in _GEMINI_KEYS)
        or any(dig(entry, "httpUrl") for entry in as_object(dig(data, "mcpServers")).values())
    )


def user_folder(dialect: Dialect) -> Path:
    """Where a terminal host keeps its user's settings."""
    variable, name = _USER_FOLDERS[dialect.name]
    if not (moved := environ().get(variable)):
        return Path.home() / name
    folder = working_folder() / Path(moved).expanduser()
    return folder / name if dialect is GEMINI else folder


def workspace_of(path: Path) -> Path | None:
    """The project that a host's file belongs to. A user's own file has none."""
    folder = path.absolute().parent
    if folder.name in _PROJECT_FOLDERS:
        is_users = folder.parent.resolve() == Path.home().resolve() or folder == user_folder(GEMINI)
        return None if is_users else folder.parent
    is_in_root = path.name == ".mcp.json" or (path.stem == "opencode" and folder.name != "opencode")
    return folder if is_in_root else None


def server_sections(document: Document, dialect: Dialect) -> list[tuple[str, ...]]:
    """The keys of each mapping of servers in the file. Of equal names, the last wins."""
    data = document.data
    names = {fold_key(name) for name in _SERVER_KEYS}
    sections: list[tuple[str, ...]] = [(key,) for key in data if fold_key(key) in names]
    if (mcp := key_in(data, "mcp")) and dialect in (OPENCODE, VSCODE):
        sections += [(mcp,)] if dialect is OPENCODE else []
        if (nested := key_in(data[mcp], "servers")) and not is_entry(data[mcp][nested]):
            sections.append((mcp, nested))
    project = project_key(data, working_folder())
    if project and (local := key_in(data["projects"][project], "mcpServers")):
        sections.append(("projects", project, local))
    if not sections and data and document.syntax == "json" and all(map(is_entry, data.values())):
        return [()]  # A Claude Code plugin's file has its servers at the top.
    return sections


def entries_in(document: Document, section: tuple[str, ...]) -> JsonObject:
    value: Any = document.data
    for key in section:
        value = as_object(value).get(key)
    if value and not isinstance(value, dict):
        catalog = " A catalog goes with --catalog." if "version" in document.data else ""
        raise Fault(
            section, f"`{section[-1]}` should map each server's name to its entry.{catalog}"
        )
    entries = {str(name): entry for name, entry in as_object(value).items()}
    if len(section) == 1 and fold_key(section[0]) == "mcp":  # opencode 2 keeps settings here too.
        return {name: entry for name, entry in entries.items() if is_entry(entry)}
    return entries


def is_entry(value: Any) -> bool:
    places = (dig(value, key) for key in ("command", "url", "serverUrl", "httpUrl", "type"))
    return any(isinstance(place, str | list) for place in places)


def project_key(claude_state: Any, folder: Path) -> str | None:
    """The key of a folder's record in `.claude.json`. A repository's root stands for all of it."""
    projects = as_object(as_object(claude_state).get("projects"))
    if not projects:
        return None
    root = next((parent for parent in folder.parents if (parent / ".git").exists()), folder)
    spellings = (str(folder), folder.as_posix(), str(root), root.as_posix())
    return next((key for key in spellings if key in projects), None)


Switches: TypeAlias = Callable[[str], JsonObject]
"""For a server's name: its `disabled`, `include_tools` and `exclude_tools`, where they apply."""


def claude_state_file() -> Path:
    return Path(environ().get("CLAUDE_CONFIG_DIR") or Path.home()) / ".claude.json"


def switches_of(document: Document, dialect: Dialect, project: Path | None) -> Switches:
    """`project` is the folder whose own switches count too."""
    if dialect is CLAUDE_CODE or "projects" in document.data:
        return _claude_code(document, project)
    if dialect in (GEMINI, QWEN):
        return _gemini(document, user_folder(dialect))
    if dialect is OPENCODE:
        return lambda name: _opencode(document.data, name)
    return lambda name: {}


def switched(entry: JsonObject, switches: JsonObject) -> JsonObject:
    """The entry with its switches laid over it."""
    excluded = [*texts_in(entry.get("exclude_tools")), *switches.get("exclude_tools", ())]
    return entry | switches | ({"exclude_tools": excluded} if "exclude_tools" in switches else {})


def projects_without(document: Document, name: str) -> list[str]:
    """The projects in which Claude Code keeps one of the user's servers off."""
    projects = as_object(document.data.get("projects")).items()
    return [
        path for path, record in projects if name in texts_in(dig(record, "disabledMcpServers"))
    ]


def texts_in(value: Any) -> list[str]:
    values = value if isinstance(value, list) else [value]
    return [text for text in values if isinstance(text, str)]


def _beside(path: Path) -> JsonObject:
    """A damaged file is an error: to pass over it could start a server that is off."""
    return read_document(path).data if path.is_file() else {}


def _claude_code(document: Document, project: Path | None) -> Switches:
    is_shared = document.path.name == ".mcp.json"
    state = _beside(claude_state_file()) if is_shared else document.data
    places = [_beside(user_folder(CLAUDE_CODE) / "settings.json")]
    if project:
        places += [_beside(project / ".claude" / f"settings{end}.json") for end in ("", ".local")]
        places += [state["projects"][key]] if (key := project_key(state, project)) else []
    lists = ("disabledMcpServers", "disabledMcpjsonServers")[: 1 + is_shared]
    off = {name for place in places for key in lists for name in texts_in(dig(place, key))}
    denied = [rule for place in places for rule in texts_in(dig(place, "permissions", "deny"))]

    def switches(name: str) -> JsonObject:
        prefix = f"mcp__{name}__"
        tools = [rule.removeprefix(prefix) for rule in denied if rule.startswith(prefix)]
        if name in off or f"mcp__{name}" in denied or "*" in tools:
            return {"disabled": True}
        return {"exclude_tools": tools} if tools else {}

    return switches


def _gemini(document: Document, users: Path) -> Switches:
    """Qwen Code has the same lists, and takes globs in them."""
    enablement: JsonObject = {}
    for folder in (document.path.parent, users):
        enablement |= _beside(folder / "mcp-server-enablement.json")
    places = [document.data]
    if document.path.absolute().parent.name in (".gemini", ".qwen"):
        places.append(_beside(users / "settings.json"))
    excluded = [dig(one, "mcp", "excluded") or dig(one, "excludeMCPServers") for one in places]
    allowed = [dig(one, "mcp", "allowed") or dig(one, "allowMCPServers") for one in places]

    def is_among(name: str, patterns: Any) -> bool:
        return any(name == one or fnmatchcase(name, one) for one in texts_in(patterns))

    def switches(name: str) -> JsonObject:
        is_off = (
            dig(enablement.get(name.lower()), "enabled") is False
            or any(is_among(name, names) for names in excluded)
            or any(not is_among(name, names) for names in allowed if names)
        )
        return {"disabled": True} if is_off else {}

    return switches


def _opencode(data: JsonObject, name: str) -> JsonObject:
    """Its patterns are over `<server>_<tool>`, and the last that matches wins."""
    permitted = {
        key: rule != "deny"
        for key, rule in as_object(data.get("permission")).items()
        if isinstance(rule, str)
    }
    is_on = True
    exceptions: list[str] = []
    for pattern, wanted in (as_object(data.get("tools")) | permitted).items():
        if pattern.endswith("*") and fnmatchcase(f"{name}_", pattern):
            is_on, exceptions = wanted is not False, []
        elif pattern.startswith((f"{name}_", "*")):
            tools = pattern.removeprefix(f"{name}_")
            if (wanted is not False) != is_on:
                exceptions += [tools, tools[2:]] if tools.startswith("*_") else [tools]
    if exceptions:
        return {"exclude_tools" if is_on else "include_tools": exceptions}
    return {} if is_on else {"disabled": True}
