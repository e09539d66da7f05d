"""Works out what `init` would change. Nothing here writes."""

import hashlib
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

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
)
from toolsift.config.document import Fault, dig
from toolsift.config.entries import TEXT_FIELDS, is_off, translate
from toolsift.config.keys import absolute, validate
from toolsift.config.sections.server import ServerSettings
from toolsift.config.servers import GATEWAY_FOLDER
from toolsift.config.variables import Unusable
from toolsift.hosts import gateway
from toolsift.hosts.hostfile import Addition, HostFile
from toolsift.hosts.locations import Location
from toolsift.hosts.record import Step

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
    before: bytes = b""
    after: bytes = b""
    config_text: str = ""
    advice: list[str] = field(default_factory=list)
    error: str = ""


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


def _config_for(location: Location, taken: dict[Path, tuple[Path, str]]) -> Path:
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
        text = (
            read_text(plan.config) if plan.config.exists() else gateway.new_config(self._location)
        )
        present = gateway.servers_in(plan.config, text)
        is_gateway_off = own is not None and is_off(entries[own])
        servers = dict(present)
        for keys in (keys for keys in entries if keys != own):
            try:
                if is_gateway_off:
                    raise Unusable("The gateway's entry is switched off. Switch it on first.")
                server = self._movable(keys, entries[keys])
                if servers.setdefault(keys[-1], server) != server:
                    raise Unusable(f"{plan.config} has another server of this name. Rename one.")
                plan.moves[keys] = server
            except (Unusable, Fault) as reason:
                plan.stays[keys[-1]] = str(reason)
        if plan.moves:
            new = {name: server for name, server in servers.items() if name not in present}
            plan.config_text = gateway.with_servers(plan.config, text, new)
            self._place_gateway(own, gateway_name)
        return plan

    def _movable(self, keys: tuple[str, ...], entry: Any) -> JsonObject:
        location, document, name = self._location, self._file.document, keys[-1]
        if gateway.served_by(entry) is not None:
            raise Unusable("It is a toolsift gateway already.")
        if not name.strip():
            raise Unusable("It has no name.")
        if location.scope == "user" and (projects := projects_without(document, name)):
            raise Unusable(f"It is off in {projects[0]} only, which one gateway cannot follow.")
        if dig(entry, "default_tools_approval_mode") == "prompt":
            raise Unusable("The host asks before each of its calls, and would stop asking.")
        server = switched(translate(entry, location.dialect, document, keys), self._switches(name))
        validate(
            ServerSettings, {k: v for k, v in server.items() if k != "env_file"}, document, keys
        )
        for key in server.keys() & TEXT_FIELDS:
            server[key] = variables.map_text(server[key], self._anchored)
        if "command" in server:
            server["cwd"] = self._from_workspace(server.get("cwd", "."))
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

    def _place_gateway(self, own: tuple[str, ...] | None, name: str) -> None:
        plan, dialect = self._plan, self._location.dialect
        section = (own or list(plan.moves)[-1])[:-1]
        is_opencode_2 = dialect is OPENCODE and len(section) == 2
        taken = {keys[-1] for keys in self._entries}
        names = (name, *(f"sift-{number}" for number in range(2, len(taken) + 3)))
        keys = own or (*section, next(name for name in names if name not in taken))
        entry = self._entries.get(keys) or gateway.new_entry(dialect, plan.config, is_opencode_2)
        plan.gateway = Addition(keys, gateway.fitted_to(entry, dialect, plan.moves.values()))
        if own is None and self._switches(keys[-1]).get("disabled"):
            raise InputError(
                f"The settings of {dialect.title} would keep a server named {keys[-1]} off. "
                "Allow that name there, then run `toolsift init` again."
            )
        is_unchanged = plan.gateway.value == self._entries.get(keys)
        plan.after = self._file.edited([] if is_unchanged else [plan.gateway], list(plan.moves))
        plan.advice = [gateway.mode_advice(dialect, is_opencode_2), *self._sign_in_advice()]

    def _sign_in_advice(self) -> list[str]:
        remote = [
            keys[-1]
            for keys, server in self._plan.moves.items()
            if "url" in server and not server.get("disabled") and server.get("oauth") is not False
            if not dig(as_object(server.get("headers")), "authorization")
        ]
        advice = f"The host's sign-ins do not move. If {' or '.join(remote)} needs one, run "
        return [f"{advice}`toolsift login NAME --config {self._plan.config}`."] if remote else []
