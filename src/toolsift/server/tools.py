"""`tools/list` and `tools/call`, on the toolbox's four verbs."""

from contextlib import suppress
from typing import Any
from weakref import WeakKeyDictionary

from toolsift.caller import Caller
from toolsift.catalog import Catalog, Tool
from toolsift.catalog.names import SEPARATOR
from toolsift.disclosure import listed_definition
from toolsift.errors import InputError, Refusal, ToolsiftError
from toolsift.jsonvalue import JsonObject, decode
from toolsift.policy.patterns import matches, matches_tool
from toolsift.result import Result
from toolsift.server import definitions
from toolsift.server.definitions import CALL_READ, CALL_WRITE, DESCRIBE, READ_RESULT, SEARCH
from toolsift.toolbox import Toolbox
from toolsift.validation import coerce_arguments, unwrap_call


class Tools:
    def __init__(self, toolbox: Toolbox) -> None:
        self._toolbox = toolbox
        self.direct = toolbox.config.mode == "direct"
        self._pins = toolbox.config.pin
        self._listed: WeakKeyDictionary[Catalog, list[JsonObject]] = WeakKeyDictionary()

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

    def listing(self, caller: Caller) -> list[JsonObject]:
        if self.direct:
            return [*self._upstream_listing(caller), definitions.read_result_tool()]
        five = definitions.five_tools(self._servers(caller))
        return [*five, *self._upstream_listing(caller)] if self._pins else five

    def listed_tool(self, name: str, caller: Caller) -> Tool | None:
        """The upstream tool that is listed under this name."""
        tool = self._toolbox.tools(caller).get(name) if self.direct or self._pins else None
        return tool if tool is not None and (self.direct or self._is_pinned(tool)) else None

    async def call(self, name: str, arguments: Any, caller: Caller) -> tuple[str, Result]:
        """The name of the tool that was meant, and its result."""
        try:
            if name in (CALL_READ, CALL_WRITE) and not self.direct:
                read_only = name == CALL_READ
                name, arguments = unwrap_call(arguments)
                call = self._toolbox.call(name, arguments, read_only=read_only, caller=caller)
                return name, await call
            return name, await self._call_listed(name, arguments, caller)
        except Refusal as refusal:
            return name, Result.of_error(str(refusal), refusal.failure)
        except ToolsiftError as error:
            return name, Result.of_error(str(error))

    async def _call_listed(self, name: str, arguments: Any, caller: Caller) -> Result:
        toolbox = self._toolbox
        if name == READ_RESULT:
            return await self._read(coerce_arguments(arguments), caller)
        if name == SEARCH and not self.direct:
            return await self._search(coerce_arguments(arguments), caller)
        if name == DESCRIBE and not self.direct:
            if not (names := _strings(coerce_arguments(arguments), "names")):
                raise InputError(f'{DESCRIBE} needs `names`: {{"names": ["server__tool"]}}')
            return await toolbox.describe(names, caller=caller)
        if self.direct or matches(name, self._pins) or self.listed_tool(name, caller):
            return await toolbox.call(name, arguments, caller=caller)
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

    def _upstream_listing(self, caller: Caller) -> list[JsonObject]:
        catalog = self._toolbox.tools(caller)
        if (listed := self._listed.get(catalog)) is None:
            own = {READ_RESULT} if self.direct else definitions.NAMES
            tools = [tool for tool in catalog if tool.alias not in own]
            listed = self._listed[catalog] = [
                definitions.always_loaded(listed_definition(tool))
                if self._is_pinned(tool)
                else listed_definition(tool)
                for tool in tools
                if self.direct or self._is_pinned(tool)
            ]
        return listed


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
