"""What `init` writes for a host: the entry that starts the gateway, and the gateway's config."""

import copy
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
from toolsift.base.files import home
from toolsift.base.jsonvalue import JsonObject, as_object
from toolsift.config import chain, variables
from toolsift.config.dialects import (
    CLAUDE_CODE,
    CODEX,
    COPILOT,
    GEMINI,
    OPENCODE,
    QWEN,
    Dialect,
    user_folder,
)
from toolsift.config.document import dig, parse_document, read_document
from toolsift.config.yamltext import UnaliasedDumper
from toolsift.hosts.locations import Location
from toolsift.hosts.record import Grant

CODEX_MAX_BYTES = 9_500
"""On a model that it does not know, Codex cuts the middle out of a result over 10,000 bytes."""
_CODEX_MODELS = re.compile(r"gpt-(5\.[5-9]|[6-9]|daybreak)")
"""These take 10,000 tokens, which is more than toolsift's own budget."""
FEW_TOOLS = 30
"""Up to here, listing the tools costs less than searching for them."""
_FEW_PINS = 5

_FIXED_FIELDS: dict[str, JsonObject] = {
    "claude-code": {"type": "stdio", "alwaysLoad": True},
    "vscode": {"type": "stdio"},
    "copilot": {"type": "stdio", "tools": ["*"], "deferTools": "never"},
    "opencode": {"type": "local"},
    "qwen": {"alwaysLoadTools": True},
    "codex": {
        # Codex waits only for a server that is required, and would hide its tools in a script.
        "required": True,
        "startup_timeout_sec": 60,
        "omit_tools_from": ["deferred", "code_mode"],
        "env_vars": list(variables.GATEWAY_NEEDS),
    },
}
# These hosts give a server only part of their environment, so each variable is passed by name.
_PASSING = {
    **dict.fromkeys(("cursor", "vscode", "windsurf"), "${{env:{}}}"),
    "copilot": "${{{}:-}}",
    "gemini": "${{{}}}",
}
_CALL_TIMEOUT = dict.fromkeys(("zed", "gemini", "qwen", "opencode", "claude-code"), "timeout")
_CALL_TIMEOUT |= {"codex": "tool_timeout_sec", "copilot": "timeout"}
_CLAUDE_LONGEST_CALL = 100_000
"""Its entry's `timeout` caps even a call that reports progress, so it must not go below this."""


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
    command, *args = [*launcher(), "serve", "--shared", "--config", str(config)]
    entry: JsonObject = {"command": command, "args": args, **_FIXED_FIELDS.get(dialect.name, {})}
    if dialect is OPENCODE:
        entry["command"] = [command, *entry.pop("args")]
        entry |= {"codemode": False} if is_opencode_2 else {}
    if os.environ.get("TOOLSIFT_HOME") or os.environ.get("XDG_DATA_HOME"):
        key = "environment" if dialect is OPENCODE else "env"
        entry[key] = {"TOOLSIFT_HOME": str(home().absolute())}
    return entry


def upgraded(entry: JsonObject) -> JsonObject:
    """An entry that an earlier `init` wrote, made to use this installation's shared gateway.

    The program that it named may be too old for that. One behind a wrapper is left as it is.
    """
    command = entry.get("command")
    words = command if isinstance(command, list) else [command, *(entry.get("args") or ())]
    if "serve" not in words or "--shared" in words:
        return entry
    at = words.index("serve")
    is_script = at == 1 and Path(str(words[0])).stem == "toolsift"
    if not is_script and words[1:at] not in (["-m", "toolsift"], ["-P", "-m", "toolsift"]):
        return entry
    words = [*launcher(), "serve", "--shared", *words[at + 1 :]]
    if isinstance(command, list):
        return {**entry, "command": words}
    return {**entry, "command": words[0], "args": words[1:]}


def inherited_share(dialect: Dialect) -> str:
    """A server's `inherit_env`. What the host gives the gateway is what it gave the server, but
    for the variables that the gateway's entry passes on for others."""
    return "minimal" if dialect is CODEX else "no_secrets" if dialect.name in _PASSING else "all"


def fitted_to(
    entry: JsonObject, dialect: Dialect, servers: Iterable[JsonObject], grants: Iterable[Grant]
) -> JsonObject:
    """The gateway's entry with the variables, time limits and approvals that these servers need."""
    servers = list(servers)
    entry = copy.deepcopy(entry)
    for grant in grants:
        holder = entry
        for key in grant.keys[:-1]:
            holder = holder.setdefault(key, {})
        holder.setdefault(grant.keys[-1], grant.value)
    pins = [tool for server in servers for tool in server.get("pin_tools", ())]
    if len(pins) > _FEW_PINS or any("*" in tool for tool in pins):
        entry.pop("alwaysLoad", None)  # It would load each pin. The five have marks of their own.
    names = sorted({name for server in servers for name in variables_of(server)})
    if dialect is GEMINI:  # The `$word` in a password is no variable, and is not to be spread.
        names = [name for name in names if name.isupper() or name in os.environ]
    if names and dialect is CODEX:
        passed = entry.get("env_vars", [])
        entry["env_vars"] = [*passed, *(name for name in names if name not in passed)]
    elif names and (form := _PASSING.get(dialect.name)):
        entry["env"] = {name: form.format(name) for name in names} | as_object(entry.get("env"))
    longest = max((float(server.get("timeout", 0)) for server in servers), default=0)
    if (limit := _CALL_TIMEOUT.get(dialect.name)) and longest > (dialect.call_seconds or 60):
        longest = max(longest, _CLAUDE_LONGEST_CALL if dialect.name == "claude-code" else 0)
        stated = entry.get(limit)
        if not isinstance(stated, dict):
            entry[limit] = max(round(longest / dialect.timeout_unit), stated or 0)
    if starts := [one.get("startup_timeout", 30) for one in servers if one.get("required")]:
        entry["startup_timeout_sec"] = max(entry.get("startup_timeout_sec", 0), sum(starts) + 30)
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
    marks = {CLAUDE_CODE: "alwaysLoad", COPILOT: "deferTools", QWEN: "alwaysLoadTools"}
    marks[CODEX] = "omit_tools_from"
    if mark := "codemode" if is_opencode_2 else marks.get(dialect):
        return (
            f"{dialect.title} defers tool lists itself, so the gain here is bounded results, "
            f"scripts and one policy. For its own search in place of toolsift's, {direct} and "
            f"take `{mark}` off the gateway's entry."
        )
    return f"If `toolsift doctor` counts {FEW_TOOLS} tools or fewer, {direct}."


def is_short_lived() -> bool:
    """Whether this installation lies in a cache that `uvx` or `pipx run` may clear."""
    return any(part.startswith("archive-v") or part == ".cache" for part in Path(sys.prefix).parts)


class _Dumper(UnaliasedDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        # PyYAML leaves `1e3` bare, which YAML 1.2 reads as a number.
        style = '"' if re.match(r"-?[0-9]", data) or not data.isprintable() else None
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)


_Dumper.add_representer(str, _Dumper.represent_str)


def new_config(location: Location, settings: JsonObject) -> str:
    """`settings` are those of the host's file."""
    lines = [
        f"# The servers that {location.dialect.title} reaches through toolsift. Edit freely.",
        "# `toolsift doctor` checks them, and `toolsift init --undo` gives them back to the host.",
        "mode: search  # `direct` lists the tools themselves",
    ]
    if location.dialect is CODEX and (most := _codex_bytes(settings)):
        lines += ["results:", f"  max_bytes: {most}  # Codex cuts longer results"]
    return "\n".join([*lines, "mcpServers:", ""])


def _codex_bytes(settings: JsonObject) -> int | None:
    users = user_folder(CODEX) / "config.toml"
    settings = (read_document(users).data if users.is_file() else {}) | settings
    if isinstance(tokens := settings.get("tool_output_token_limit"), int):
        return max(1000, int(tokens * 3.8))  # Codex counts four bytes as a token.
    model = settings.get("model")
    return None if model is None or _CODEX_MODELS.match(str(model)) else CODEX_MAX_BYTES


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
