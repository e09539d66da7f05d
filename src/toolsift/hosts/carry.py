"""Decides what becomes of a host's rules when servers move behind the gateway. It is pure.

Nothing may end up allowed that was not, and nothing that ran unasked may come to need the
approval of `call_write_tool`. A server for which both cannot hold stays in the host.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from toolsift.base.jsonvalue import JsonObject
from toolsift.catalog.names import SEPARATOR, alias_of, full_name
from toolsift.config.dialects import texts_in
from toolsift.config.variables import Unusable
from toolsift.hosts.record import Grant
from toolsift.hosts.rules.model import HostRules, Rule

_WRITE_TOOL = "call_write_tool"
_HARMLESS_TOOLS = ("search_tools", "describe_tools", "read_result")
"""They reach no server, and stand for steps that the host never asked about."""


@dataclass
class Carried:
    server: JsonObject
    """Its entry in the gateway's config."""
    grants: list[Grant] = field(default_factory=list)

    def add(self, key: str, tools: Sequence[str]) -> None:
        self.server[key] = list(dict.fromkeys([*texts_in(self.server.get(key)), *tools]))


@dataclass(frozen=True)
class Carrier:
    host: HostRules
    gateway: str
    project: Path | None
    """The one project in which the gateway runs."""

    def guarded(self, name: str, entry: JsonObject, server: JsonObject) -> JsonObject:
        """The server with the host's denials and questions on it. Raises `Unusable`."""
        for path, others in self.host.namesakes:
            if others.get(name, entry) != entry:
                raise Unusable(
                    f"{path} has an entry of the same name, and the host picks between the two "
                    "or merges them. Rename one, or remove it."
                )
        carried = Carried(server | self.host.settings(entry))
        for rule, tools in self._about(name):
            if rule.effect != "allow":
                self._add_guard(carried, name, rule, tools)
        return carried.server

    def _add_guard(self, carried: Carried, name: str, rule: Rule, tools: list[str]) -> None:
        if rule.effect == "other":
            raise _stays(rule, "only the host can apply that")
        own_tools = [*_HARMLESS_TOOLS, "call_read_tool", _WRITE_TOOL]
        if _overlap(rule.reach(self.gateway), own_tools):
            raise _stays(rule, "it would stop one of the gateway's own tools too")
        if not self._holds_everywhere(rule):
            raise _stays(rule, "it holds in that project only, which one gateway cannot follow")
        if rule.effect == "ask" and not self.host.can_ask:
            raise _stays(rule, "this host would not show the gateway's question")
        exceptions = [
            (other, some)
            for other in self.host.rules
            if other.effect == "allow" and other.priority > rule.priority
            if _overlap(tools, some := other.reach(name))
        ]
        if not exceptions and tools == ["*"] and rule.effect == "deny":
            carried.server["disabled"] = True
        elif not exceptions:
            carried.add("exclude_tools" if rule.effect == "deny" else "confirm_tools", tools)
        else:
            excepted = sorted({tool for _, some in exceptions for tool in some})
            is_plain = self.host.runs_unasked and all(
                self._holds_everywhere(r) for r, _ in exceptions
            )
            included = sorted(texts_in(carried.server.setdefault("include_tools", excepted)))
            if not is_plain or tools != ["*"] or included != excepted:
                raise _stays(rule, f"a rule in {exceptions[0][0].path} overrides part of it")

    def allowed(
        self, servers: Mapping[str, JsonObject], *, are_alone: bool
    ) -> Iterator[tuple[str, Carried | Unusable]]:
        """Each server with the host's allow rules carried, or why they cannot be.

        With `are_alone` the gateway has no other server, so a rule that allows each may allow it.
        """
        live = [name for name, server in servers.items() if not server.get("disabled")]
        twins = [
            [rule.twin(self.gateway, "*") for rule in self._wholly(name) if rule.twin]
            for name in (live if are_alone else ())
        ]
        common = (
            [grant for grant in twins[0] if all(grant in one for one in twins)] if twins else []
        )
        if self.project:  # Outside the project, a rule would allow other gateways of this name.
            common = [one for one in common if not one.path or self.project in one.path.parents[:2]]
        for name, server in servers.items():
            try:
                yield name, self._allowed(name, server, common) if name in live else Carried(server)
            except Unusable as reason:
                yield name, reason

    def _allowed(self, name: str, server: JsonObject, common: list[Grant]) -> Carried:
        carried, wholly = Carried(dict(server)), self._wholly(name)
        is_free = self.host.runs_unasked and not any(
            rule.is_general and rule.effect != "allow" for rule in self.host.rules
        )
        opening = [] if is_free else self._allowing(_WRITE_TOOL)
        for rule in opening:
            if not any(self._covers(own, rule) for own in wholly):
                raise Unusable(
                    f"The host asks before its calls, and would stop: {rule.path} lets the gateway "
                    "run any tool unasked. Allow this server there too, or take that rule out."
                )
        for rule, tools in () if is_free else self._about(name):
            if rule.effect != "allow" or any(self._covers(one, rule) for one in opening):
                continue
            if tools == ["*"] and rule.twin and rule.twin(self.gateway, "*") in common:
                carried.grants.append(rule.twin(self.gateway, "*"))
            else:
                self._pin(carried, name, rule, tools)
        is_believed = is_free or self.host.reads_unasked or any(map(self._holds_everywhere, wholly))
        if "url" in server and is_believed:
            carried.server.setdefault("trust", True)
        return carried

    def _pin(self, carried: Carried, name: str, rule: Rule, tools: list[str]) -> None:
        if rule.twin is None:
            raise _stays(rule, "the same cannot be allowed there for the gateway")
        for tool in tools:
            listed = full_name(name, tool)
            if not _is_glob(tool):
                listed = alias_of(listed)
            elif not self.host.defers_pins or SEPARATOR in name or alias_of(name) != name:
                raise _stays(rule, "allowing the gateway as much would allow its other servers too")
            carried.grants.append(rule.twin(self.gateway, listed))
        carried.add("pin_tools", tools)

    def opens_gateway(self, grant: Grant) -> bool:
        """Whether it allows all of the gateway's tools, wherever the gateway runs."""
        rules = (rule for rule in self.host.rules if self._holds_everywhere(rule))
        return any(rule.twin and rule.twin(self.gateway, "*") == grant for rule in rules)

    def harmless_grants(self) -> list[Grant]:
        allow = self.host.allow
        tools = [
            tool
            for tool in _HARMLESS_TOOLS
            if not any(map(self._holds_everywhere, self._allowing(tool)))
        ]
        return [allow(self.gateway, tool) for tool in tools] if allow else []

    def lapsed(self, name: str, server: JsonObject) -> Iterator[str]:
        """The host's guards that name a server behind the gateway, and that its entry lacks."""
        for rule, tools in () if server.get("disabled") else self._about(name):
            kept = texts_in(server.get("exclude_tools"))
            kept += texts_in(server.get("confirm_tools")) if rule.effect == "ask" else []
            is_kept = rule.effect != "other" and (
                set(tools) <= set(kept) or (tools == ["*"] and server.get("include_tools"))
            )
            if rule.effect != "allow" and not is_kept:
                yield (
                    f"{rule.what} in {rule.path} is about {name}, and the host cannot apply it "
                    "behind the gateway. Write it as policy, or run `toolsift init --undo` and "
                    "then `toolsift init`."
                )

    def _about(self, name: str) -> list[tuple[Rule, list[str]]]:
        own = (rule for rule in self.host.rules if not rule.is_general)
        return [(rule, tools) for rule in own if (tools := rule.reach(name))]

    def _wholly(self, name: str) -> list[Rule]:
        return [r for r, tools in self._about(name) if r.effect == "allow" and tools == ["*"]]

    def _allowing(self, tool: str) -> list[Rule]:
        """The rules that let one of the gateway's own tools run unasked."""
        about = self._about(self.gateway)
        return [r for r, tools in about if r.effect == "allow" and _overlap(tools, [tool])]

    def _holds_everywhere(self, rule: Rule) -> bool:
        """A project's gateway is given only the rules of its folder and of those above."""
        return rule.project is None or self.project is not None

    def _covers(self, wide: Rule, narrow: Rule) -> bool:
        twins = [rule.twin and rule.twin(self.gateway, "*") for rule in (wide, narrow)]
        if wide.is_conditional and twins[0] != twins[1]:
            return False
        return wide.project in (None, narrow.project)


def _stays(rule: Rule, why: str) -> Unusable:
    return Unusable(f"{rule.what} in {rule.path} is about it, and {why}.")


def _is_glob(name: str) -> bool:
    return any(sign in name for sign in "*?[")


def _overlap(some: Sequence[str], others: Sequence[str]) -> bool:
    """Whether a name could match a glob of each. Two true globs are taken to."""
    return any(
        fnmatchcase(one, other) or fnmatchcase(other, one) or (_is_glob(one) and _is_glob(other))
        for one in some
        for other in others
    )
