"""What `init` writes for a host: the entry that starts the gateway, and the gateway's config."""

import os
import re
import shutil
import sys
import textwrap
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import yaml

from toolsift.base.errors import InputError
from toolsift.base.jsonvalue import JsonObject, as_object
from toolsift.config import chain, variables
from toolsift.config.dialects import CLAUDE_CODE, CODEX, COPILOT, GEMINI, OPENCODE, Dialect
from toolsift.config.document import dig, parse_document
from toolsift.hosts.locations import Location

CODEX_MAX_BYTES = 9_500
"""Codex cuts the middle out of a result of more than 10,000 bytes."""
FEW_TOOLS = 30
"""Up to here, listing the tools costs less than searching for them."""

_FIXED_FIELDS: dict[str, JsonObject] = {
    "claude-code": {"type": "stdio", "alwaysLoad": True},
    "vscode": {"type": "stdio"},
    "copilot": {"type": "stdio", "tools": ["*"], "deferTools": "never"},
    "opencode": {"type": "local"},
}
# These hosts give a server only part of their environment, so each variable is passed by name.
_PASSING = {
    **dict.fromkeys(("cursor", "vscode", "windsurf"), "${{env:{}}}"),
    "copilot": "${{{}:-}}",
    "gemini": "${{{}}}",
}
_CALL_TIMEOUT = {"codex": "tool_timeout_sec", "zed": "timeout", "gemini": "timeout"}


def launcher() -> list[str]:
    """This installation by its full path: a desktop app does not have the shell's PATH."""
    script = shutil.which("toolsift", path=Path(sys.executable).parent)
    return [script] if script else [sys.executable, "-P", "-m", "toolsift"]


def served_by(entry: Any) -> Path | None:
    """The config of an entry that starts a gateway; an empty path if it names none."""
    command = dig(entry, "command")
    parts = [dig(command, "path") or command, dig(command, "args"), dig(entry, "args")]
    words = [word for part in parts for word in (part if isinstance(part, list) else [part])]
    arguments = chain.serve_arguments([word for word in words if isinstance(word, str)])
    return None if arguments is None else Path(chain.option(arguments, "--config", "-c") or "")


def new_entry(dialect: Dialect, config: Path, is_opencode_2: bool) -> JsonObject:
    command, *args = [*launcher(), "serve", "--config", str(config)]
    entry: JsonObject = {"command": command, "args": args, **_FIXED_FIELDS.get(dialect.name, {})}
    if dialect is OPENCODE:
        entry["command"] = [command, *entry.pop("args")]
        entry |= {"codemode": False} if is_opencode_2 else {}
    if home := os.environ.get("TOOLSIFT_HOME"):
        key = "environment" if dialect is OPENCODE else "env"
        entry[key] = {"TOOLSIFT_HOME": str(Path(home).expanduser().absolute())}
    return entry


def fitted_to(entry: JsonObject, dialect: Dialect, servers: Iterable[JsonObject]) -> JsonObject:
    """The gateway's entry with the variables and the timeout that these servers need."""
    servers = list(servers)
    entry = dict(entry)
    names = sorted({name for server in servers for name in variables_of(server)})
    if names and dialect is CODEX:
        passed = entry.get("env_vars", [])
        entry["env_vars"] = [*passed, *(name for name in names if name not in passed)]
    elif names and (form := _PASSING.get(dialect.name)):
        entry["env"] = {name: form.format(name) for name in names} | as_object(entry.get("env"))
    longest = max((float(server.get("timeout", 0)) for server in servers), default=0)
    if (key := _CALL_TIMEOUT.get(dialect.name)) and longest > (600 if dialect is GEMINI else 60):
        entry[key] = max(round(longest / dialect.timeout_unit), entry.get(key, 0))
    return entry


def variables_of(server: JsonObject) -> list[str]:
    names: list[str] = []

    def note(text: str) -> str:
        names.extend(variables.names_in(text))
        return text

    variables.map_text(server, note)
    return names


def mode_advice(dialect: Dialect, is_opencode_2: bool = False) -> str:
    direct = "set `mode: direct` in the config"
    if dialect is CODEX:
        return f"Codex always searches tools itself. To save a step, {direct}."
    marks = {CLAUDE_CODE: "alwaysLoad", COPILOT: "deferTools"}
    if mark := "codemode" if is_opencode_2 else marks.get(dialect):
        return (
            f"This host has a tool search of its own. To use it instead of toolsift's, {direct} "
            f"and take `{mark}` off the gateway's entry."
        )
    return f"If `toolsift doctor` counts {FEW_TOOLS} tools or fewer, {direct}."


def is_short_lived() -> bool:
    """Whether this installation lies in a cache that `uvx` or `pipx run` may clear."""
    return any(part.startswith("archive-v") or part == ".cache" for part in Path(sys.prefix).parts)


class _Dumper(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        # PyYAML leaves `1e3` bare, which YAML 1.2 reads as a number.
        style = '"' if re.match(r"-?[0-9]", data) or not data.isprintable() else None
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)

    def ignore_aliases(self, data: object) -> bool:
        return True


_Dumper.add_representer(str, _Dumper.represent_str)


def new_config(location: Location) -> str:
    lines = [
        f"# The servers that {location.dialect.title} reaches through toolsift. Edit freely.",
        "# `toolsift doctor` checks them, and `toolsift init --undo` gives them back to the host.",
        "mode: search  # `direct` lists the tools themselves",
    ]
    if location.dialect is CODEX:
        lines += ["results:", f"  max_bytes: {CODEX_MAX_BYTES}  # Codex cuts longer results"]
    return "\n".join([*lines, "mcpServers:", ""])


def servers_in(path: Path, text: str) -> JsonObject:
    return as_object(dig(parse_document(path, text).data, "mcpServers"))


def with_servers(path: Path, text: str, servers: JsonObject) -> str:
    """The text with more servers at the head of its list, and its comments where they were."""
    if not servers:
        return text
    meant = servers_in(path, text) | servers
    block = yaml.dump(
        servers, Dumper=_Dumper, sort_keys=False, default_flow_style=False, allow_unicode=True
    )
    head = re.search(r"^mcp[-_]?servers: *(?:#.*)?\n", text, re.MULTILINE | re.IGNORECASE)
    if head:
        before, after = text[: head.end()], text[head.end() :]
        child = re.match(r"(?: *(?:#.*)?\n)*( +)\S", after)
        text = before + textwrap.indent(block, child[1] if child else "  ") + after
    if servers_in(path, text) != meant:
        raise InputError(f"Cannot add servers to {path}. Put `mcpServers:` on a line of its own.")
    return text
