"""`tools/list` and `tools/call`, on the toolbox's four verbs."""

import asyncio
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

from toolsift.base.caller import Caller
from toolsift.base.errors import InputError, Refusal, ToolsiftError
from toolsift.base.jsonvalue import JsonObject, decode
from toolsift.catalog import Catalog, Tool
from toolsift.catalog.names import SEPARATOR, alias_of, full_name
from toolsift.catalog.patterns import matches, matches_tool
from toolsift.protocol.result import Result
from toolsift.search.disclosure import listed_definition
from toolsift.server import definitions
from toolsift.server.definitions import (
    CALL_READ,
    CALL_WRITE,
    DESCRIBE,
    READ_RESULT,
    SEARCH,
    always_loaded,
)
from toolsift.toolbox import Toolbox
from toolsift.toolbox.validation import coerce_arguments, unwrap_call


@dataclass
class _Shelf:
    """The upstream tools that are listed to one caller."""

    tools: dict[str, Tool]
    define: Callable[[str, Tool], JsonObject]

    @cached_property
    def definitions(self) -> list[JsonObject]:
        return [self.define(name, tool) for name, tool in self.tools.items()]


class Tools:
    def __init__(self, toolbox: Toolbox) -> None:
        self._toolbox = toolbox
        self.direct = toolbox.config.mode == "direct"
        self._pins = toolbox.config.pin
        self._shelves: WeakKeyDictionary[Catalog, _Shelf] = WeakKeyDictionary()

    @property
    def instructions(self) -> str:
        return definitions.DIRECT_INSTRUCTIONS if self.direct else definitions.SEARCH_INSTRUCTIONS

    def servers_needed(self) -> list[str]:
        """The servers without whose first listing the list would be short."""
        sources = list(self._toolbox.sources)
        prefixes = {pin.partition(SEPARATOR)[0] for pin in self._pins}
        if self.direct or not prefixes.issubset(sources):
            return sources
        return [name for name in sources if name in prefixes]

    async def prepare_listing(self, caller: Caller) -> None:
        """Work out a long list off the event loop, so that `listing` finds it ready."""
        if self.direct:
            shelf = self._shelf(caller)
            await asyncio.to_thread(lambda: shelf.definitions)

    def listing(self, caller: Caller) -> list[JsonObject]:
        if self.direct:
            return [*self._shelf(caller).definitions, definitions.read_result_tool()]
        five = definitions.five_tools(self._servers(caller))
        return [*five, *self._shelf(caller).definitions] if self._pins else five

    def listed_tool(self, name: str, caller: Caller) -> Tool | None:
        """The upstream tool that is listed under this name."""
        return self._shelf(caller).tools.get(name) if self.direct or self._pins else None

    def may_be_listed_later(self, name: str, caller: Caller) -> bool:
        """A client may know a name from an earlier list, while its server is still starting."""
        if name in definitions.NAMES or not (self.direct or self._pins):
            return False
        return SEPARATOR not in name and self.listed_tool(name, caller) is None

    async def call(self, name: str, arguments: Any, caller: Caller) -> tuple[str, Result]:
        """The name of the tool that was meant, and its result."""
        try:
            if name in (CALL_READ, CALL_WRITE) and not self.direct:
                read_only = name == CALL_READ
                name, arguments = unwrap_call(arguments)
                call = self._toolbox.call(name, arguments, read_only=read_only, caller=caller)
                return name, await call
            if name in definitions.NAMES and (name == READ_RESULT or not self.direct):
                return name, await self._call_own(name, coerce_arguments(arguments), caller)
            name = self._full_name(name, caller)
            return name, await self._toolbox.call(name, arguments, caller=caller)
        except Refusal as refusal:
            return name, Result.of_error(str(refusal), refusal.failure)
        except ToolsiftError as error:
            return name, Result.of_error(str(error))

    async def _call_own(self, name: str, arguments: JsonObject, caller: Caller) -> Result:
        if name == READ_RESULT:
            return await self._read(arguments, caller)
        if name == SEARCH:
            return await self._search(arguments, caller)
        if not (names := _strings(arguments, "names")):
            raise InputError(f'{DESCRIBE} needs `names`: {{"names": ["server__tool"]}}')
        return await self._toolbox.describe(names, caller=caller)

    def _full_name(self, name: str, caller: Caller) -> str:
        if (tool := self.listed_tool(name, caller)) is not None:
            return tool.name
        tool = self._toolbox.tools(caller).get(name)
        if self.direct or (self._is_pinned(tool) if tool else matches(name, self._pins)):
            return name  # Its full name; or else the toolbox says what is wrong with it.
        raise Refusal(
            "unknown_tool",
            f"{name[:200]} is not a listed tool. Find tools with {SEARCH}, then run one with "
            f'{CALL_READ} or {CALL_WRITE}: {{"name": "server__tool", "arguments": {{...}}}}',
        )

    async def _search(self, arguments: JsonObject, caller: Caller) -> Result:
        queries = [*_strings(arguments, "query"), *_strings(arguments, "also")]
        if not queries:
            raise InputError(f'{SEARCH} needs `query`, a few words: {{"query": "create issue"}}')
        server = arguments.get("server") or None
        if not isinstance(server, str | None):
            raise InputError("`server` must be the name of one server")
        hits = await self._toolbox.search(
            queries[0], also=queries[1:], server=server, caller=caller
        )
        return Result.of_text(self._toolbox.present(hits, caller=caller))

    async def _read(self, arguments: JsonObject, caller: Caller) -> Result:
        query = dict(arguments)
        if reserved := query.keys() & {"caller", "self"}:
            raise InputError(f"{READ_RESULT} takes no `{min(reserved)}`")
        return await self._toolbox.read(query.pop("result", ""), caller=caller, **query)

    def _servers(self, caller: Caller) -> list[tuple[str, str]]:
        """From config alone, so that the list is the same while upstreams come and go."""
        settings, policy = self._toolbox.config.servers, self._toolbox.policy
        return [
            (name, settings[name].description if name in settings else "")
            for name in self._toolbox.sources
            if not policy.denies_server(name, caller)
        ]

    def _is_pinned(self, tool: Tool) -> bool:
        return bool(self._pins) and matches_tool(tool, self._pins)

    def _shelf(self, caller: Caller) -> _Shelf:
        catalog = self._toolbox.tools(caller)
        if (shelf := self._shelves.get(catalog)) is None:
            tools = (tool for tool in catalog if self.direct or self._is_pinned(tool))
            shelf = self._shelves[catalog] = _Shelf(self._named(tools), self._define)
        return shelf

    def _define(self, name: str, tool: Tool) -> JsonObject:
        """Hosts skip their prompt for a read-only tool, so the hints must be policy's verdict."""
        definition = {**listed_definition(tool), "name": name}
        hints, risk = definition.get("annotations", {}), self._toolbox.risk(tool)
        if (hints.get("readOnlyHint") is True) != (risk == "read"):
            hints = definition["annotations"] = {**hints, "readOnlyHint": risk == "read"}
        if risk == "destructive" and hints.get("destructiveHint") is False:
            definition["annotations"] = {**hints, "destructiveHint": True}
        return always_loaded(definition) if self._is_pinned(tool) else definition

    def _named(self, tools: Iterable[Tool]) -> dict[str, Tool]:
        """By listed name. A bare name goes to the first server that asks for it."""
        named: dict[str, Tool] = {}
        for tool in tools:
            settings = self._toolbox.config.servers.get(tool.server)
            bare = tool.name.removeprefix(full_name(tool.server, ""))
            # With a separator of its own, it could pass for another server's tool.
            free = bare not in named and bare not in definitions.NAMES and SEPARATOR not in bare
            wanted = settings is not None and not settings.prefix and alias_of(bare) == bare
            named[bare if free and wanted else tool.alias] = tool
        return {name: tool for name, tool in named.items() if name not in definitions.NAMES}


def _strings(arguments: JsonObject, key: str) -> list[str]:
    """A list of strings, which a model may also give as one string or as JSON text."""
    value = arguments.get(key)
    if isinstance(value, str) and value.lstrip().startswith("["):
        with suppress(ValueError):
            parsed = decode(value)
            value = parsed if all(isinstance(item, str) for item in parsed) else value
    items = [] if value is None else value if isinstance(value, list) else [value]
    if not all(isinstance(item, str) for item in items):
        raise InputError(f"`{key}` takes only text")
    return [item for item in items if item.strip()]
