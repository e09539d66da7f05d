"""Works out what `init` would change. Nothing here writes."""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

from toolsift.base.errors import InputError
from toolsift.base.files import read_text
from toolsift.base.jsonvalue import JsonObject, as_object
from toolsift.config import variables
from toolsift.config.chain import written_configs_folder
from toolsift.config.dialects import (
    OPENCODE,
    Switches,
    entries_in,
    projects_without,
    server_sections,
    switched,
    switches_of,
    workspace_of,
)
from toolsift.config.document import Fault, dig
from toolsift.config.entries import TEXT_FIELDS, is_off, translate
from toolsift.config.keys import absolute, validate
from toolsift.config.sections.server import ServerSettings
from toolsift.config.servers import GATEWAY_FOLDER
from toolsift.config.variables import Unusable
from toolsift.hosts import gateway
from toolsift.hosts.carry import Carrier
from toolsift.hosts.hostfile import Addition, HostFile
from toolsift.hosts.locations import HOSTS, Location, Scope
from toolsift.hosts.record import Grant, Step, read_steps
from toolsift.hosts.rules import rules_of

Keys: TypeAlias = tuple[str, ...]

# A project's entry hides the user's of the same name, so a host's second gateway needs another.
# Each is as long as `toolsift`, because hosts put it before tool names that have a length limit.
_OTHER_NAMES = {"user": "sift-usr", "project": "sift-prj", "local": "sift-loc"}


@dataclass
class Plan:
    location: Location
    config: Path
    moves: dict[tuple[str, ...], JsonObject] = field(default_factory=dict)
    """Each server as toolsift's config will hold it, by its keys in the host's file."""
    stays: dict[str, str] = field(default_factory=dict)
    """Why each other server stays."""
    gateway: Addition | None = None
    has_gateway: bool = False
    """Whether the host's file has the gateway's entry already."""
    grants: list[Grant] = field(default_factory=list)
    """The allow rules for the gateway that are added to the host's lists."""
    rule_files: dict[Path, bytes] = field(default_factory=dict)
    """The new content of each other file that holds some."""
    before: bytes = b""
    after: bytes = b""
    config_text: str = ""
    advice: list[str] = field(default_factory=list)
    error: str = ""

    @property
    def changes(self) -> bool:
        """Whether it moves a server, or upgrades the gateway's entry."""
        return self.gateway is not None


def plan_all(locations: Iterable[Location], steps: Sequence[Step]) -> list[Plan]:
    """A plan for each location that has servers, or that cannot be read."""
    names = {(step.host, step.gateway[-1]): step.scope for step in steps}
    configs = {step.config.path: (step.file.path, step.scope) for step in steps}
    plans: list[Plan] = []
    for location in locations:
        host = location.dialect.name
        is_free = names.get((host, "toolsift"), location.scope) == location.scope
        config = _config_for(location, configs)
        plan = plan_one(location, config, "toolsift" if is_free else _OTHER_NAMES[location.scope])
        if plan.gateway:
            names[host, plan.gateway.keys[-1]] = location.scope
            configs[config] = (location.path, location.scope)
        is_repeat = location.scope == "local" and any(plan.error == other.error for other in plans)
        if plan.moves or plan.stays or plan.has_gateway or (plan.error and not is_repeat):
            plans.append(plan)
    return plans


def _config_for(location: Location, taken: dict[Path, tuple[Path, Scope]]) -> Path:
    plain = written_configs_folder() / f"{location.dialect.name}.yaml"
    if location.project is None and taken.get(plain, (location.path, "user")) == (
        location.path,
        "user",
    ):
        return plain
    mark = hashlib.sha256(os.fsencode(f"{location.path}{location.project}")).hexdigest()[:6]
    label = re.sub(r"[^\w-]", "_", location.project.name) if location.project else "user"
    return plain.with_name(f"{location.dialect.name}.{label}-{mark}.yaml")


def plan_one(location: Location, config: Path, gateway_name: str) -> Plan:
    try:
        file = HostFile(location.path)
        try:
            return _Planner(location, file, config).plan(gateway_name)
        except Fault as fault:
            return Plan(location, config, error=file.document.explain(fault))
    except InputError as error:
        return Plan(location, config, error=str(error))


class _Planner:
    """Fills in one location's plan from its entries, held by their keys in the host's file."""

    def __init__(self, location: Location, file: HostFile, config: Path) -> None:
        self._location = location
        self._file = file
        self._plan = Plan(location, config, before=file.content)
        self._switches: Switches = switches_of(file.document, location.dialect, location.project)
        self._entries = {
            (*section, name): entry
            for section in server_sections(file.document, location.dialect)
            if (section[:1] == ("projects",)) == (location.scope == "local")
            for name, entry in entries_in(file.document, section).items()
        }

    def plan(self, gateway_name: str) -> Plan:
        plan, entries = self._plan, self._entries
        own = next((k for k in entries if gateway.served_by(entries[k]) == plan.config), None)
        plan.has_gateway = own is not None
        if not entries:
            return plan
        taken = {keys[-1] for keys in entries}
        names = (gateway_name, *(f"sift-{number}" for number in range(2, len(taken) + 3)))
        name = own[-1] if own else next(name for name in names if name not in taken)
        carrier = Carrier(rules_of(self._location), name, self._location.project)
        text = gateway.new_config(self._location, self._file.document.data)
        text = read_text(plan.config) if plan.config.exists() else text
        present = gateway.servers_in(plan.config, text)
        for behind in present.keys() - taken if own else ():
            plan.advice += carrier.lapsed(behind, as_object(present[behind]))
        guarded = self._guard(carrier, own)
        if guarded and own is None and self._switches(name).get("disabled"):
            raise InputError(
                f"The settings of {self._location.dialect.title} would keep a server named {name} "
                "off. Allow that name there, then run `toolsift init` again."
            )
        grants = self._allow(carrier, guarded, present)
        if plan.moves or (own and gateway.upgraded(entries[own]) != entries[own]):
            new = {keys[-1]: one for keys, one in plan.moves.items() if keys[-1] not in present}
            plan.config_text = gateway.with_servers(plan.config, text, new) if new else text
            keys = own or (*list(plan.moves)[-1][:-1], name)
            self._place_gateway(keys, grants if plan.moves else [])
            plan.advice += self._advice(carrier)
        return plan

    def _guard(self, carrier: Carrier, own: Keys | None) -> dict[Keys, JsonObject]:
        """The servers whose guards can move with them. The others stay."""
        guarded = {}
        for keys, entry in self._entries.items():
            try:
                if keys != own and own and is_off(self._entries[own]):
                    raise Unusable("The gateway's entry is switched off. Switch it on first.")
                if keys != own:
                    guarded[keys] = carrier.guarded(keys[-1], entry, self._movable(keys, entry))
            except (Unusable, Fault) as reason:
                self._plan.stays[keys[-1]] = str(reason)
        return guarded

    def _allow(
        self, carrier: Carrier, guarded: dict[Keys, JsonObject], present: JsonObject
    ) -> list[Grant]:
        """Move those whose allow rules can move too. Returns the gateway's new allow rules."""
        plan, grants, known = self._plan, [], dict(present)
        servers = {keys[-1]: server for keys, server in guarded.items()}
        outcomes = dict(carrier.allowed(servers, are_alone=present.keys() <= servers.keys()))
        for keys, server in guarded.items():
            name, outcome = keys[-1], outcomes[keys[-1]]
            if isinstance(outcome, Unusable):
                plan.stays[name] = str(outcome)
            elif (
                server != servers[name] or known.setdefault(name, outcome.server) != outcome.server
            ):
                plan.stays[name] = f"{plan.config} has another server of this name. Rename one."
            else:
                plan.moves[keys] = outcome.server
                grants += outcome.grants
        if not any(carrier.opens_gateway(grant) for grant in grants):
            grants += (one for one in carrier.harmless_grants() if not _is_read_only(one.path))
        return [grant for at, grant in enumerate(grants) if grant not in grants[:at]]

    def _movable(self, keys: tuple[str, ...], entry: Any) -> JsonObject:
        location, document, name = self._location, self._file.document, keys[-1]
        if gateway.served_by(entry) is not None:
            raise Unusable("It is a toolsift gateway already.")
        if not name.strip():
            raise Unusable("It has no name.")
        if location.scope == "user" and (projects := projects_without(document, name)):
            raise Unusable(f"It is off in {projects[0]} only, which one gateway cannot follow.")
        server = switched(translate(entry, location.dialect, document, keys), self._switches(name))
        validate(
            ServerSettings, {k: v for k, v in server.items() if k != "env_file"}, document, keys
        )
        for key in server.keys() & TEXT_FIELDS:
            server[key] = variables.map_text(server[key], self._anchored)
        if "command" in server:
            server["cwd"] = self._from_workspace(server.get("cwd", "."))
            server.setdefault("inherit_env", gateway.inherited_share(location.dialect))
        if isinstance(server.get("env_file"), str):
            server["env_file"] = self._from_workspace(server["env_file"])
        return server

    def _anchored(self, text: str) -> str:
        return variables.anchor(text, self._location.path.parent, self._location.project)

    def _from_workspace(self, path: str) -> str:
        """A relative path, written so that it does not start from the config's own folder."""
        if re.match(r"[$~/\\]|[A-Za-z]:", path):
            return path
        if self._location.project:
            return str(absolute(path, self._location.project))
        return GATEWAY_FOLDER if path == "." else f"{GATEWAY_FOLDER}/{path}"

    def _place_gateway(self, keys: Keys, grants: list[Grant]) -> None:
        plan, dialect = self._plan, self._location.dialect
        is_opencode_2 = dialect is OPENCODE and len(keys) == 3
        entry = self._entries.get(keys) or gateway.new_entry(dialect, plan.config, is_opencode_2)
        entry = gateway.upgraded(entry)
        fields = [grant for grant in grants if grant.path is None]
        plan.gateway = Addition(
            keys, gateway.fitted_to(entry, dialect, plan.moves.values(), fields)
        )
        is_unchanged = plan.gateway.value == self._entries.get(keys)
        plan.after = self._file.edited([] if is_unchanged else [plan.gateway], list(plan.moves))
        for path in dict.fromkeys(grant.path for grant in grants if grant.path):
            is_own = path == self._location.path
            file = HostFile(path, plan.after if is_own else None if path.exists() else b"")
            new = [grant for grant in grants if grant.path == path and not file.has(grant)]
            plan.grants += new
            if is_own:
                plan.after = file.edited(granted=new)
            elif new:
                plan.rule_files[path] = file.edited(granted=new)
        plan.advice.append(gateway.mode_advice(dialect, is_opencode_2))

    def _advice(self, carrier: Carrier) -> Iterator[str]:
        for path in dict.fromkeys(carrier.host.general_hooks):
            yield (
                f"A hook in {path} sees every call. It will see `call_read_tool` and "
                "`call_write_tool`, with the tool's name among the arguments."
            )
        remote = {
            keys[-1]: server
            for keys, server in self._plan.moves.items()
            if "url" in server and not server.get("disabled")
        }
        if doubted := [name for name, server in remote.items() if not server.get("trust")]:
            yield (
                f"Reads of {' and '.join(doubted)} go through `call_write_tool`. To take a remote "
                "server's word on what only reads, add `trust: true` to it in the config."
            )
        if unsigned := [
            name
            for name, server in remote.items()
            if server.get("oauth") is not False and not dig(server, "headers", "authorization")
        ]:
            yield (
                f"The host's sign-ins do not move. If {' or '.join(unsigned)} needs one, run "
                f"`toolsift login NAME --config {self._plan.config}`."
            )


def _is_read_only(path: Path | None) -> bool:
    return path is not None and path.exists() and not os.access(path, os.W_OK)


def lapsed_guards(config: Path) -> list[str]:
    """For a config that `init` wrote: the host's guards that no longer reach its servers."""
    for step in read_steps():
        if step.config.path.resolve() == config and step.host in HOSTS:
            projects = {"user": None, "project": workspace_of(step.file.path)}
            project = Path(step.gateway[1]) if step.scope == "local" else projects[step.scope]
            location = Location(HOSTS[step.host], step.file.path, step.scope, project)
            carrier = Carrier(rules_of(location), step.gateway[-1], project)
            servers = gateway.servers_in(config, read_text(config)).items()
            return [line for name, one in servers for line in carrier.lapsed(name, as_object(one))]
    return []
