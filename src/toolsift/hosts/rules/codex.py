"""Codex: approval modes on an entry, hooks, and the other layers of its config."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from toolsift.base.jsonvalue import JsonObject, as_object
from toolsift.config.dialects import CODEX, texts_in, user_folder
from toolsift.config.document import dig
from toolsift.hosts.locations import Location
from toolsift.hosts.record import Grant
from toolsift.hosts.rules import files
from toolsift.hosts.rules.model import HostRules, Naming, Rule, one_tool, whole

NAMING = Naming("mcp__{}__", r"[^A-Za-z0-9_]", exact_lists=True)
_DEFAULT_MODE = "default_tools_approval_mode"


def read(location: Location) -> HostRules:
    host = HostRules(can_ask=True, reads_unasked=True, settings=_settings)
    user = user_folder(CODEX)
    system = files.system_folder("/etc/codex", "/etc/codex", "OpenAI/Codex")
    layers = files.layers(host, NAMING, [*_files_of(system), *_files_of(user)])
    known = as_object(files.data_of(user / "config.toml").get("projects"))
    for project in files.projects_of(location, known):
        layers += files.layers(host, NAMING, _files_of(project / ".codex"), project)
    roles = [
        layer.path.parent / Path(file).expanduser()
        for layer in layers
        for role in as_object(layer.data.get("agents")).values()
        for file in texts_in(dig(role, "config_file"))
    ]
    for layer in (*layers, *files.layers(host, NAMING, roles)):
        files.add_hooks(host, NAMING, layer)
        servers = as_object(layer.data.get("mcp_servers"))
        if layer.path.name == "requirements.toml" and "mcp_servers" in layer.data:
            host.rules.append(Rule("other", lambda _: ["*"], layer.path, "The list of servers"))
        elif layer.path == location.path:
            for name, entry in servers.items():
                host.rules += _approvals(name, entry, layer.path)
        else:
            host.namesakes.append((layer.path, servers))
        for profile in as_object(layer.data.get("profiles")).values():
            host.namesakes.append((layer.path, as_object(dig(profile, "mcp_servers"))))
    return host


def _files_of(folder: Path) -> list[Path]:
    return files.files_in(
        folder, "*config.toml", "requirements.toml", "hooks.json", "agents/*.toml"
    )


def _approve(gateway: str, tool: str) -> Grant:
    keys = (_DEFAULT_MODE,) if tool == "*" else ("tools", tool, "approval_mode")
    return Grant(path=None, keys=keys, value="approve")


def _approvals(name: str, entry: Any, path: Path) -> Iterator[Rule]:
    default = dig(entry, _DEFAULT_MODE) or "auto"
    what = f'`{_DEFAULT_MODE} = "{default}"`'
    if default == "approve":
        yield Rule("allow", whole(name), path, what, twin=_approve)
    elif default not in ("auto", "writes"):
        yield Rule("other", whole(name), path, what)
    for tool, settings in as_object(dig(entry, "tools")).items():
        mode, reach = dig(settings, "approval_mode") or default, one_tool(name, tool)
        what = f'`approval_mode = "{mode}"` for {tool}'
        if mode == "prompt":
            yield Rule("ask", reach, path, what, priority=1)
        elif mode != default:
            yield Rule("allow" if mode == "approve" else "other", reach, path, what, twin=_approve)


def _settings(entry: JsonObject) -> JsonObject:
    """The `writes` mode asks for all but reads, as the gateway's two call tools do."""
    settings = {"codex_hints": entry.get(_DEFAULT_MODE, "auto") == "auto"}
    settings["required"] = entry.get("required") is True
    return {key: True for key, is_set in settings.items() if is_set}
