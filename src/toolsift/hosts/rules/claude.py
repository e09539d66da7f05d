"""Claude Code: permissions and hooks in its settings, agents, skills, plugins and managed lists."""

import os
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from toolsift.base.jsonvalue import JsonObject, as_object
from toolsift.config.dialects import CLAUDE_CODE, claude_state_file, texts_in, user_folder
from toolsift.config.document import dig
from toolsift.hosts.locations import Location
from toolsift.hosts.record import Grant
from toolsift.hosts.rules import files
from toolsift.hosts.rules.files import Layer
from toolsift.hosts.rules.model import Allower, Effect, HostRules, Naming, Rule, whole

NAMING = Naming("mcp__{}__", exact_lists=True)
_PRIORITY: dict[Effect, int] = {"allow": 1, "ask": 2, "deny": 3}
_LIMITS = {"timeout": "CLAUDE_CODE_MCP_TOOL_IDLE_TIMEOUT", "startup_timeout": "MCP_TIMEOUT"}


def read(location: Location) -> HostRules:
    user, state = user_folder(CLAUDE_CODE), files.data_of(claude_state_file())
    own = _own_settings(location.project)
    host = HostRules(can_ask=True, defers_pins=True, allow=allow_in(own))
    system = files.system_folder("/etc/claude-code", "ClaudeCode", "ClaudeCode", "ProgramFiles")
    managed = files.files_in(system, "managed-settings.json", "managed-settings.d/*.json")
    managed.append(user / "remote-settings.json")
    layers = files.layers(host, NAMING, [*managed, user / "settings.json"])
    variables = dict(os.environ)
    for layer in layers:
        variables |= as_object(dig(layer.data, "env"))
    host.settings = lambda entry: _limits(entry, variables)
    if location.scope != "user":
        host.namesakes.append((claude_state_file(), as_object(state.get("mcpServers"))))
    records = as_object(state.get("projects"))
    for project in files.projects_of(location, records):
        folder = project / ".claude"
        paths = [folder / "settings.json", folder / "settings.local.json"]
        layers += files.layers(host, NAMING, paths, project)
        host.rules += files.agents_in(folder, NAMING, project)
        record = as_object(records.get(str(project)))
        allowed = {"permissions": {"allow": record.get("allowedTools")}}
        layers.append(Layer(claude_state_file(), allowed, project))
        host.namesakes.append((claude_state_file(), as_object(record.get("mcpServers"))))
        for shared in files.layers(host, NAMING, [project / ".mcp.json"]):
            host.namesakes.append((shared.path, as_object(shared.data.get("mcpServers"))))
    for folder in (user, system / ".claude", *_plugins(user)):
        host.rules += files.agents_in(folder, NAMING)
        layers += files.layers(host, NAMING, [folder / "hooks/hooks.json"])
    for layer in layers:
        allow = (
            None
            if layer.path in managed
            else allow_in(_own_settings(location.project or layer.project))
        )
        host.rules += permission_rules(layer, allow)
        host.rules += _server_lists(layer, location)
        files.add_hooks(host, NAMING, layer)
    if os.path.exists(exclusive := system / "managed-mcp.json"):  # noqa: PTH110
        host.rules.append(Rule("other", lambda _: ["*"], exclusive, "The administrator's list"))
    return host


def _own_settings(project: Path | None) -> Path:
    """The file in this scope that is the user's alone."""
    if project:
        return project / ".claude/settings.local.json"
    return user_folder(CLAUDE_CODE) / "settings.json"


def allow_in(path: Path) -> Allower:
    def allow(gateway: str, tool: str) -> Grant:
        rule = f"mcp__{gateway}" if tool == "*" else f"mcp__{gateway}__{tool}"
        return Grant(path=path, keys=("permissions", "allow"), value=rule)

    return allow


def permission_rules(layer: Layer, allow: Allower | None) -> Iterator[Rule]:
    """Qwen Code's have the same form."""
    for effect, priority in _PRIORITY.items():
        for text in layer.texts("permissions", effect):
            pattern, has_arguments, _ = text.strip().partition("(")
            if effect == "allow" and not re.match(r"mcp__[^*]+?(__|$)", pattern):
                continue  # An allow rule counts only if it spells out the server's name.
            kind: Effect = "other" if has_arguments else effect
            what = f"The {effect} rule {pattern}{'(…)' if has_arguments else ''}"
            yield Rule(kind, NAMING.glob(pattern), layer.path, what, layer.project, priority, allow)


def _plugins(user: Path) -> list[Path]:
    plugins = as_object(files.data_of(user / "plugins/installed_plugins.json").get("plugins"))
    installs = [
        one for some in plugins.values() for one in (some if isinstance(some, list) else [some])
    ]
    return [Path(path) for install in installs for path in texts_in(dig(install, "installPath"))]


def _server_lists(layer: Layer, location: Location) -> Iterator[Rule]:
    """These lists judge an entry by its name, command or address, and cannot see behind one."""
    if dig(layer.data, "allowedMcpServers") is not None:
        yield Rule("other", lambda _: ["*"], layer.path, "`allowedMcpServers`")
    if not isinstance(denied := dig(layer.data, "deniedMcpServers"), list):
        return
    data = files.data_of(location.path)
    record = dig(data, "projects", str(location.project)) if location.scope == "local" else data
    for name, entry in as_object(dig(record, "mcpServers")).items():
        command = [*texts_in(dig(entry, "command")), *texts_in(dig(entry, "args"))]
        url = str(dig(entry, "url")).lower()
        if any(
            dig(one, "serverName") == name
            or dig(one, "serverCommand") == command
            or any(fnmatchcase(url, f"{glob.lower()}*") for glob in texts_in(dig(one, "serverUrl")))
            for one in denied
        ):
            yield Rule("other", whole(name), layer.path, "`deniedMcpServers`")


def _limits(entry: JsonObject, variables: JsonObject) -> JsonObject:
    stated = {key: str(variables.get(name)) for key, name in _LIMITS.items() if key not in entry}
    # 0 turns a limit off.
    return {key: int(ms) / 1000 or 100_000 for key, ms in stated.items() if ms.isdecimal()}
