"""Every host's rules in one form."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, TypeAlias

from toolsift.base.jsonvalue import JsonObject
from toolsift.hosts.record import Grant

Effect: TypeAlias = Literal["allow", "ask", "deny", "other"]
"""`other` is whatever only the host can apply: a hook, an agent's rule, a test on arguments."""
Reach: TypeAlias = Callable[[str], list[str]]
"""For a server's name, globs over those of its tools that a rule is about."""
Allower: TypeAlias = Callable[[str, str], Grant]
"""For the gateway's name and one of its listed tools, or `*`: how the host is told to allow it."""

ANY_SERVER = "zq0"
"""A name that no rule has. A rule that reaches all of its tools is about every server."""


@dataclass(frozen=True, slots=True)
class Rule:
    effect: Effect
    reach: Reach
    path: Path
    what: str = "A rule"
    project: Path | None = None
    """The one project in which it holds."""
    priority: float = 0
    """The highest decides."""
    twin: Allower | None = None
    """Writes this allow rule again for the gateway, with the same scope and conditions."""
    is_conditional: bool = False
    """It allows only in some of the host's modes, or for one agent."""

    @property
    def is_general(self) -> bool:
        """It goes on to hold for the gateway, as for any server."""
        return self.effect != "other" and "*" in self.reach(ANY_SERVER)


@dataclass
class HostRules:
    rules: list[Rule] = field(default_factory=list)
    namesakes: list[tuple[Path, JsonObject]] = field(default_factory=list)
    """The servers of the host's other scopes, which hide or amend one of the same name."""
    general_hooks: list[Path] = field(default_factory=list)
    """The files with a hook that sees every tool's calls."""
    can_ask: bool = False
    """The host puts a server's question to the person."""
    runs_unasked: bool = False
    """A tool that no rule is about runs without a question."""
    reads_unasked: bool = False
    """The host takes any server's word that a tool only reads."""
    defers_pins: bool = False
    """It defers pins and takes globs in allow rules, so a whole server may be pinned."""
    allow: Allower | None = None
    """For the gateway's tools that reach no server. None where the host does not ask for those."""
    settings: Callable[[JsonObject], JsonObject] = lambda entry: {}
    """For a server's entry in the host, what else its entry in toolsift's config needs."""


@dataclass(frozen=True, slots=True)
class Naming:
    """How a host makes one name of a server's and a tool's."""

    form: str
    unsafe: str = r"[^A-Za-z0-9_-]"
    """The characters of a server's name that become `_`."""
    exact_lists: bool = False
    """A hook's matcher that is only names and `|` is compared exactly, not as a regex."""

    def prefixes(self, server: str) -> set[str]:
        return {self.form.format(name) for name in (server, re.sub(self.unsafe, "_", server))}

    def glob(self, pattern: str) -> Reach:
        """`mcp__shop` stands for `mcp__shop__*`."""

        def reach(server: str) -> list[str]:
            prefixes = self.prefixes(server)
            if any(prefix.endswith("__") and pattern == prefix[:-2] for prefix in prefixes):
                return ["*"]
            tools = {rest for prefix in prefixes for rest in _remainders(pattern, prefix)}
            return ["*"] if "*" in tools else sorted(tools)

        return reach

    def mentions(self, text: str) -> Reach:
        def reach(server: str) -> list[str]:
            for prefix in self.prefixes(server):
                start = re.escape(prefix)
                if prefix.endswith("__"):
                    start = rf"{re.escape(prefix[:-2])}(?:__|(?![\w-]))"
                if re.search(rf"(?<![\w-]){start}", text):
                    return ["*"]
            return []

        return reach


def _remainders(pattern: str, prefix: str) -> set[str]:
    """The globs that the rest of a name must match, for it to match `pattern` after `prefix`."""
    rests = {pattern}
    for letter in prefix:
        rests |= {rest.lstrip("*") for rest in rests}
        rests = {
            rest if rest[0] == "*" else rest[1:] for rest in rests if rest[:1] in ("*", "?", letter)
        }
    return rests - {""}


def whole(name: str) -> Reach:
    """All the tools of one server."""
    return lambda server: ["*"] if server == name else []


def one_tool(name: str, tool: str) -> Reach:
    return lambda server: [tool] if server == name else []


def unless_general(reach: Reach) -> Reach:
    """For what only the host can apply: if it is about every server, it holds for the gateway."""
    return (lambda server: []) if "*" in reach(ANY_SERVER) else reach
