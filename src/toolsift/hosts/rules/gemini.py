"""Gemini CLI: its policy files, the lists in its settings, hooks, agents and extensions."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from toolsift.base.jsonvalue import JsonObject, as_object, compact
from toolsift.config.dialects import GEMINI, texts_in, user_folder
from toolsift.config.document import dig
from toolsift.hosts.locations import Location
from toolsift.hosts.record import Grant
from toolsift.hosts.rules import files
from toolsift.hosts.rules.files import Layer
from toolsift.hosts.rules.model import (
    Allower,
    Effect,
    HostRules,
    Naming,
    Reach,
    Rule,
    unless_general,
    whole,
)

NAMING = Naming("mcp_{}_", r"[^A-Za-z0-9_.:-]")
_EXTENSION, _PROJECT, _USER, _ADMIN = 2, 3, 4, 5
_DECISIONS: dict[str, Effect] = {"allow": "allow", "ask_user": "ask", "deny": "deny"}
_LISTS: dict[str, tuple[Effect, float]] = {
    "exclude": ("deny", 9),  # It also takes the tool out of the registry, whatever allows it.
    "confirmationRequired": ("ask", _USER + 0.35),
    "allowed": ("allow", _USER + 0.3),
    "core": ("other", _USER + 0.25),
}
_OLD_KEYS = {"exclude": "excludeTools", "allowed": "allowedTools", "core": "coreTools"}


def read(location: Location) -> HostRules:
    user = user_folder(GEMINI)
    host = HostRules(allow=_policy_like({"decision": "allow", "priority": 10}, user / "policies"))
    system = files.system_folder("/etc/gemini-cli", "GeminiCli", "gemini-cli")
    known = [*as_object(files.data_of(user / "projects.json").get("projects"))]
    projects = files.projects_of(location, [*known, *files.data_of(user / "trustedFolders.json")])
    layers = settings_layers(host, NAMING, user, system, "GEMINI_CLI", projects)
    policies: list[tuple[Path, int, Path | None]] = [(system / "policies", _ADMIN, None)]
    policies.append((user / "policies", _USER, None))
    policies += [(project / ".gemini/policies", _PROJECT, project) for project in projects]
    for extension in sorted(user.glob("extensions/*/")):
        policies.append((extension / "policies", _EXTENSION, None))
        layers += files.layers(host, NAMING, [extension / "gemini-extension.json"])
    for layer in layers:
        is_writable = layer.path in (location.path, user / "settings.json")
        host.rules += _listed_rules(layer, is_writable)
        host.rules += trusted_servers(layer, location, _USER + 0.2)
        agents = files.named_in(compact(dig(layer.data, "agents")), NAMING)
        host.rules.append(Rule("other", agents, layer.path, "An agent's list of tools"))
        for key, tier in (("policyPaths", _USER), ("adminPolicyPaths", _ADMIN)):
            policies += [(Path(one).expanduser(), tier, layer.project) for one in layer.texts(key)]
    for place, tier, project in policies:
        paths = [place, *files.files_in(place, "*.toml")]
        for layer in files.layers(host, NAMING, paths, project):
            host.rules += _policy_rules(host, layer, tier, user / "policies")
    return host


def settings_layers(
    host: HostRules, naming: Naming, user: Path, system: Path, product: str, projects: list[Path]
) -> list[Layer]:
    """The settings, with their hooks, agents and servers noted. Qwen Code's are laid out alike."""
    moved = (os.environ.get(f"{product}_SYSTEM_{kind}_PATH") for kind in ("SETTINGS", "DEFAULTS"))
    paths = [system / "settings.json", system / "system-defaults.json", user / "settings.json"]
    layers = files.layers(host, naming, [*paths, *(Path(path) for path in moved if path)])
    for project in projects:
        folder = project / f".{product.partition('_')[0].lower()}"
        layers += files.layers(host, naming, [folder / "settings.json"], project)
        host.rules += files.agents_in(folder, naming, project)
    for folder in (user, *sorted(user.glob("extensions/*/"))):
        host.rules += files.agents_in(folder, naming)
        layers += files.layers(host, naming, [folder / "hooks/hooks.json"])
    for layer in layers:
        files.add_hooks(host, naming, layer)
        host.namesakes.append((layer.path, as_object(layer.data.get("mcpServers"))))
        if layer.path != user / "settings.json":
            host.rules += _server_lists(layer)
    return layers


def _server_lists(layer: Layer) -> Iterator[Rule]:
    """The user's own lists are switches, and are read with the entries."""
    for name in layer.texts("mcp", "excluded"):
        reach = Naming("{}/").glob(f"{name}/*")
        yield Rule("deny", reach, layer.path, "`mcp.excluded`", layer.project, 9)
    if layer.texts("mcp", "allowed"):
        yield Rule("other", lambda _: ["*"], layer.path, "`mcp.allowed`", layer.project)


def trusted_servers(layer: Layer, location: Location, priority: float) -> Iterator[Rule]:
    def trust(gateway: str, tool: str) -> Grant:
        return Grant(path=None, keys=("trust",), value=True)

    servers = as_object(layer.data.get("mcpServers")) if layer.path == location.path else {}
    for name in (name for name, entry in servers.items() if dig(entry, "trust") is True):
        yield Rule("allow", whole(name), layer.path, "`trust`", None, priority, trust)


def _listed_rules(layer: Layer, is_writable: bool) -> Iterator[Rule]:
    def allow(gateway: str, tool: str) -> Grant:
        return Grant(path=layer.path, keys=("tools", "allowed"), value=f"mcp_{gateway}_{tool}")

    for key, (effect, priority) in _LISTS.items():
        for text in (*layer.texts("tools", key), *layer.texts(_OLD_KEYS.get(key, ""))):
            name = text.partition("(")[0]
            reach = NAMING.glob(name)
            if effect == "deny" and re.fullmatch(r"(?!mcp_|run_shell_command)[a-z][\w.-]*", name):
                reach = _bare(name)
            what, twin = f"{name} under `tools.{key}`", allow if is_writable else None
            reach = unless_general(reach) if effect == "other" else reach
            yield Rule(effect, reach, layer.path, what, layer.project, priority, twin)
    for name in layer.texts("mcp", "allowed"):
        reach = NAMING.glob(f"mcp_{name}_*") if name != "*" else NAMING.glob("*")
        yield Rule("allow", reach, layer.path, "`mcp.allowed`", layer.project, _USER + 0.1)


def _bare(name: str) -> Reach:
    """A name with no prefix hides that tool of any server; `shop__pay` is the older full name."""
    return lambda server: [name.removeprefix(f"{server}__")]


def _policy_rules(host: HostRules, layer: Layer, tier: int, users: Path) -> Iterator[Rule]:
    rules = layer.data.get("rule")
    for rule in map(as_object, rules if isinstance(rules, list) else ()):
        effect = _DECISIONS.get(str(rule.get("decision")), "other")
        level = rule.get("priority")
        priority = tier + (level / 1000 if isinstance(level, int) else 0)
        twin = _policy_like(rule, users) if layer.path.parent == users else None
        hints, tests = rule.get("toolAnnotations"), rule.get("argsPattern")
        is_conditional = bool(rule.keys() & {"modes", "subagent", "interactive"})
        if rule.keys() & {"commandPrefix", "commandRegex"}:
            continue
        for name in texts_in(rule.get("toolName", "*")):
            server, kind = rule.get("mcpName"), effect
            is_full = server is None or name.startswith(("mcp_*", f"mcp_{server}_"))
            reach = NAMING.glob(name if is_full else f"mcp_{server}_{name}")
            if effect == "allow" and hints == {"readOnlyHint": True} and name == "*":
                host.reads_unasked |= server in (None, "*")
            if hints or tests:  # Of the gateway's call tools, the host sees neither.
                is_twinned = effect == "allow" and not hints and "*" not in name
                reach = unless_general(reach) if effect == "allow" else reach
                kind = effect if is_twinned else "other"
            elif effect != "allow" and is_conditional:
                kind, reach = "other", unless_general(reach)
            what = f"The {rule.get('decision')} rule for {name}"
            yield Rule(kind, reach, layer.path, what, layer.project, priority, twin, is_conditional)


def _policy_like(rule: JsonObject, folder: Path) -> Allower:
    def allow(gateway: str, tool: str) -> Grant:
        twin = rule | {"mcpName": gateway, "toolName": tool}
        return Grant(path=folder / "toolsift.toml", keys=("rule",), value=twin)

    return allow
