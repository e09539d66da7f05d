"""opencode: ordered permissions in its configs and agents, of which the last match decides."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from toolsift.base.errors import InputError
from toolsift.base.files import parse_json, parse_yaml
from toolsift.base.jsonvalue import JsonObject, as_object
from toolsift.config.document import dig
from toolsift.hosts.locations import Location, user_files
from toolsift.hosts.rules import files
from toolsift.hosts.rules.files import Layer
from toolsift.hosts.rules.model import Effect, HostRules, Naming, Rule, unless_general

NAMING = Naming("{}_")
_EFFECTS: dict[str, Effect] = {"allow": "allow", "ask": "ask", "deny": "deny"}
_CONFIGS = ("config.json", "opencode.json", "opencode.jsonc")


def read(location: Location) -> HostRules:
    host = HostRules(runs_unasked=True)
    paths = user_files()["opencode"]
    folders: dict[Path, Path | None] = {path.parent: None for path in paths}
    folders[Path.home() / ".opencode"] = None
    paths = [folder / name for folder in folders for name in _CONFIGS] + paths
    layers = files.layers(host, NAMING, dict.fromkeys(paths))
    for project in reversed(files.projects_of(location, _known_projects())):
        folders[project / ".opencode"] = project
        paths = [one / name for one in (project, project / ".opencode") for name in _CONFIGS[1:]]
        layers += files.layers(host, NAMING, paths, project)
    system = files.system_folder("/etc/opencode", "opencode", "opencode")
    layers += [*_from_environment(), *files.layers(host, NAMING, (system / n for n in _CONFIGS))]
    for layer in layers:
        _add_config(host, layer)
    for folder, owner in folders.items():
        for path in files.files_in(folder, "agent*/**/*.md", "mode*/*.md"):
            host.rules += _agent_file(path, owner)
        for path in files.files_in(folder, "plugin*/*.[jt]s"):
            if "tool.execute" in (text := files.text_of(path)) or "permission" in text:
                host.rules.append(Rule("other", NAMING.mentions(text), path, "A plugin"))
                host.general_hooks += [path] * ("tool.execute.before" in text)
    return host


def _add_config(host: HostRules, layer: Layer) -> None:
    for pattern, effect in _permissions(layer.data):
        what, priority = f"The permission {pattern}", len(host.rules)
        reach = NAMING.glob(pattern)
        reach = unless_general(reach) if effect == "other" else reach
        host.rules.append(Rule(effect, reach, layer.path, what, layer.project, priority))
    for key in ("agent", "agents", "mode"):
        for name, agent in as_object(layer.data.get(key)).items():
            host.rules += _agent_rules(name, Layer(layer.path, as_object(agent), layer.project))
    servers = as_object(layer.data.get("mcp"))
    host.namesakes.append((layer.path, servers | as_object(servers.get("servers"))))
    if isinstance(ms := dig(layer.data, "experimental", "mcp_timeout"), int) and ms > 60_000:
        host.settings = lambda entry: {} if "timeout" in entry else {"timeout": ms / 1000}


def _permissions(data: JsonObject) -> Iterator[tuple[str, Effect]]:
    for pattern, is_on in as_object(data.get("tools")).items():
        yield str(pattern), "deny" if is_on is False else "allow"
    stated = data.get("permission")
    for pattern, action in (
        {"*": stated} if isinstance(stated, str) else as_object(stated)
    ).items():
        # A server's tool is checked with `*` as its input, so only that line of a table counts.
        yield from _rule(pattern, action.get("*") if isinstance(action, dict) else action)
    ordered = data.get("permissions")
    for rule in map(as_object, ordered if isinstance(ordered, list) else ()):
        effect = rule.get("effect") if rule.get("resource", "*") == "*" else "other"
        yield from _rule(rule.get("action"), effect)


def _rule(pattern: Any, action: Any) -> Iterator[tuple[str, Effect]]:
    if action is not None:
        yield str(pattern), _EFFECTS.get(str(action), "other")


def _agent_rules(name: str, agent: Layer) -> Iterator[Rule]:
    for pattern, _ in _permissions(agent.data):
        what = f"The permission {pattern} of the agent {name}"
        yield Rule("other", unless_general(NAMING.glob(pattern)), agent.path, what, agent.project)


def _agent_file(path: Path, project: Path | None) -> list[Rule]:
    head = files.front_matter(path)
    try:
        data = as_object(parse_yaml(head, str(path)))
    except InputError:
        return [Rule("other", NAMING.mentions(head), path, "An agent's rule", project)]
    return list(_agent_rules(path.stem, Layer(path, data, project)))


def _from_environment() -> Iterator[Layer]:
    for name in ("OPENCODE_CONFIG_CONTENT", "OPENCODE_PERMISSION"):
        if text := os.environ.get(name):
            value = as_object(parse_json(text, name))
            yield Layer(Path(f"${name}"), value if "CONFIG" in name else {"permission": value})


def _known_projects() -> list[str]:
    data = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share", "opencode")
    folders: list[str] = []
    for path in files.files_in(data.absolute(), "opencode*.db"):
        # Opened without a writer's log, a database would get one, so it is then read as fixed.
        mode = "mode=ro" if Path(f"{path}-wal").exists() else "immutable=1"
        with (
            suppress(sqlite3.Error),
            closing(sqlite3.connect(f"{path.as_uri()}?{mode}", uri=True)) as db,
        ):
            rows = db.execute("select worktree from project union select directory from session")
            folders += [str(folder) for (folder,) in rows]
    return folders
