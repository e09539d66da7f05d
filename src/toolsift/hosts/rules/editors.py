"""The editors and desktop apps. Their rules are not carried: a server that one names stays."""

import re

from toolsift.base.jsonvalue import as_object, compact
from toolsift.config.document import dig
from toolsift.hosts.locations import Location, user_files
from toolsift.hosts.rules import files
from toolsift.hosts.rules.model import HostRules, Naming, Reach, Rule, whole

_NAMINGS = [Naming(form) for form in ('"{}:', "Mcp({}:", "mcp:{}:", "mcp__{}__", "'{}/", '"{}/')]
_VSCODE = (".vscode/settings.json", ".github/agents/*.md", ".github/hooks/*.json")
# The files beside the user's list of servers, and those in a project.
_FILES = {
    "cursor": (
        ("cli-config.json", "permissions.json", "hooks.json"),
        (".cursor/cli.json", ".cursor/permissions.json", ".cursor/hooks.json"),
    ),
    "vscode": (("settings.json", "prompts/*.md"), _VSCODE),
    "copilot": (("agents/*.md", "hooks/*.json"), _VSCODE),
    "windsurf": (("hooks.json", "config.json"), (".windsurf/hooks.json", ".devin/config*.json")),
    "zed": (("settings.json",), (".zed/settings.json",)),
}


def read(location: Location) -> HostRules:
    name = location.dialect.name
    host = HostRules(reads_unasked=name in ("vscode", "copilot"))
    beside, in_project = _FILES.get(name, ((), ()))
    paths = [path for user in user_files()[name] for path in files.files_in(user.parent, *beside)]
    for project in files.projects_of(location, ()):
        paths += files.files_in(project, *in_project)
    for path in dict.fromkeys(paths):
        if path.suffix == ".md":
            host.rules.append(Rule("other", _named(files.front_matter(path)), path))
            continue
        for layer in files.layers(host, _NAMINGS[0], [path]):
            _add_settings(host, layer)
    return host


def _add_settings(host: HostRules, layer: files.Layer) -> None:
    guards = re.compile(r"permissions|mcpAllowlist|hooks|agent|chat\..*")
    text = compact({key: value for key, value in layer.data.items() if guards.fullmatch(key)})
    host.rules.append(Rule("other", _named(text), layer.path))
    for event, hooks in as_object(layer.data.get("hooks")).items():
        if re.search("mcp|tool", event, re.IGNORECASE) and isinstance(hooks, list):
            scripts = files.scripts_in(hooks, layer)
            for reach in (_named(scripts), files.quoted_in(scripts)):
                host.rules.append(Rule("other", reach, layer.path, f"A {event} hook"))
            host.general_hooks.append(layer.path)
    for profile in as_object(dig(layer.data, "agent", "profiles")).values():
        for server in as_object(dig(profile, "context_servers")):
            host.rules.append(Rule("other", whole(server), layer.path, "An agent profile"))


def _named(text: str) -> Reach:
    return lambda server: [tool for one in _NAMINGS for tool in one.mentions(text)(server)]
