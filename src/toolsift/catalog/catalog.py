"""An immutable snapshot of every server's tools."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from toolsift.base.jsonvalue import digest, nested_deeper_than
from toolsift.catalog.names import full_name
from toolsift.catalog.tool import Tool

MAX_DEFINITION_NESTING = 100


@dataclass(frozen=True, eq=False)
class Server:
    name: str
    tools: tuple[Tool, ...] = ()
    description: str = ""
    instructions: str = ""
    revision: str = ""
    """The protocol revision that it spoke, if it was ever reached."""
    listed_at: str = ""
    """When its tools were listed, in ISO 8601 UTC."""
    skipped: tuple[str, ...] = ()
    """Why each unusable entry of its list was left out."""
    former_name: str = ""
    """Its tools answer to this prefix too."""

    def with_definitions(self, definitions: Iterable[Any]) -> "Server":
        """This server with the tools of a `tools/list` reply. A bad entry costs only itself."""
        tools: dict[str, Tool] = {}
        skipped = []
        for position, entry in enumerate(definitions, 1):
            name = entry.get("name") if isinstance(entry, dict) else None
            if not isinstance(name, str) or not name.strip():
                skipped.append(f"entry {position} has no name")
            elif name in tools:
                skipped.append(f"{name} is listed twice; the first is kept")
            elif nested_deeper_than(entry, MAX_DEFINITION_NESTING):
                skipped.append(f"{name} is nested more than {MAX_DEFINITION_NESTING} levels deep")
            else:
                tools[name] = Tool.of(self.name, entry)
        return replace(self, tools=tuple(tools.values()), skipped=tuple(skipped))


class Catalog:
    """Iterates over tools, in the order of their servers."""

    def __init__(
        self, servers: Iterable[Server] = (), composites: Iterable[Tool] | None = None
    ) -> None:
        self.composites = None if composites is None else tuple(composites)
        """Those that were declared beside these servers, or None if that is not known. They are
        not among its tools until a toolbox arranges them."""
        self.servers = {server.name: server for server in servers}
        self._by_name: dict[str, Tool] = {}
        for server in self.servers.values():
            for tool in server.tools:
                self._by_name.setdefault(tool.name, tool)
        self.tools = tuple(self._by_name.values())

    def __iter__(self) -> Iterator[Tool]:
        return iter(self.tools)

    def __len__(self) -> int:
        return len(self.tools)

    def __getitem__(self, key: int | str) -> Tool:
        """By position, or by name."""
        tool = self.get(key) if isinstance(key, str) else self.tools[key]
        if tool is None:
            raise KeyError(key)
        return tool

    def get(self, name: str) -> Tool | None:
        """The tool with this full name or alias, or with this name before it was renamed.

        A short name is found only where a composite's step uses it.
        """
        return self._by_name.get(name) or self._by_other_name.get(name)

    def current_name(self, server: str) -> str:
        renamed = (s.name for s in self.servers.values() if server and s.former_name == server)
        return next(renamed, server)

    def servers_of(self, tools: Iterable[Tool]) -> list[Server]:
        """Once each, in the order of the tools."""
        names = dict.fromkeys(tool.server for tool in tools)
        return [self.servers[name] for name in names if name in self.servers]

    @cached_property
    def _by_other_name(self) -> dict[str, Tool]:
        steps = {step for tool in self.tools for step in tool.steps} - self._by_name.keys()
        names = {step: tool for step in steps if (tool := self.by_short_name(step))}
        for server in self.servers.values():
            if former := server.former_name:
                names |= {full_name(former, tool.local_name): tool for tool in server.tools}
        return names | {n: tool for tool in reversed(self.tools) for n in (tool.origin, tool.alias)}

    def by_short_name(self, name: str) -> Tool | None:
        """The tool that its own server calls so, if there is just one."""
        return self._by_short_name.get(name)

    @cached_property
    def _by_short_name(self) -> dict[str, Tool | None]:
        found: dict[str, Tool | None] = {}
        for tool in self.tools:
            found[tool.local_name] = None if tool.local_name in found else tool
        return found

    @cached_property
    def fingerprint(self) -> str:
        return digest(sorted((tool.origin, tool.fingerprint) for tool in self.tools))[:16]

    def only(self, tools: Iterable[Tool]) -> "Catalog":
        """The same servers with just these tools, which may be changed copies."""
        by_server: dict[str, list[Tool]] = {name: [] for name in self.servers}
        for tool in tools:
            by_server.setdefault(tool.server, []).append(tool)
        return Catalog(
            replace(self.servers.get(name) or Server(name), tools=tuple(kept))
            for name, kept in by_server.items()
        )
