"""`tools/list` and `tools/call`: the model's tools, and the servers' own where they are listed."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

from toolsift.base.caller import Caller
from toolsift.base.errors import ServerError, SourceError
from toolsift.base.jsonvalue import JsonObject, as_object
from toolsift.catalog import Catalog, Tool
from toolsift.catalog.names import SEPARATOR, alias_of, full_name
from toolsift.catalog.patterns import matches, matches_tool
from toolsift.protocol.messages import INTERNAL_ERROR
from toolsift.protocol.result import Result
from toolsift.search.disclosure import listed_definition
from toolsift.server import apps
from toolsift.text.clip import clip
from toolsift.toolbox import Toolbox, model_tools
from toolsift.toolbox.instructions import ShownInstructions, quoted, with_instructions
from toolsift.toolbox.model_tools import (
    CALL_READ,
    CALL_WRITE,
    DESCRIBE,
    FIVE,
    READ_RESULT,
    SEARCH,
    Handlers,
)

GREETING_CHARACTERS = 3600
"""For servers' instructions in the gateway's own. Claude Code cuts those at 4,096."""


@dataclass
class _Listed:
    """The upstream tools that are listed to one caller."""

    tools: dict[str, Tool]
    catalog: Catalog
    """Every tool, those that are only for views too."""
    define: Callable[["_Listed"], list[JsonObject]]

    @cached_property
    def definitions(self) -> list[JsonObject]:
        return self.define(self)

    @cached_property
    def with_views(self) -> set[str]:
        return {tool.server for tool in self.tools.values() if tool.view}

    @cached_property
    def view_owners(self) -> dict[str, str]:
        return apps.view_owners(self.catalog)

    @cached_property
    def for_views(self) -> dict[str, Tool]:
        return apps.callable_by_views(self.catalog, self.with_views, {*FIVE, *self.tools})


class Tools:
    """Keeps the listed tools of each catalog that a caller sees, for as long as that catalog."""

    def __init__(self, toolbox: Toolbox, greeted: frozenset[str] | None = None) -> None:
        self._toolbox = toolbox
        self.greeted = greeted
        """The servers whose instructions are in the gateway's own. A client reads those once, so
        this is settled once. Any other server's go with the first of its listed tools."""
        self.direct = toolbox.config.mode == "direct"
        self._pins = toolbox.config.pin
        self._pinning = {
            name: server
            for name, server in toolbox.config.servers.items()
            if server.pin_tools or server.codex_hints
        }
        self._has_pins = bool(self._pins or self._pinning)
        self._by_catalog: WeakKeyDictionary[Catalog, _Listed] = WeakKeyDictionary()

    def instructions(self, caller: Caller) -> str:
        if not self.direct:
            return model_tools.SEARCH_INSTRUCTIONS
        greeted, masker = self._settle_greeted(), self._toolbox.masker
        catalog = self._toolbox.tools(caller)
        servers = [server for server in catalog.servers_of(catalog) if server.instructions.strip()]
        parts = [quoted(server, masker) for server in servers if server.name in greeted]
        if others := ", ".join(server.name for server in servers if server.name not in greeted):
            parts.append(f"The first tool of each has its instructions: {clip(others, 200)}")
        return "\n\n".join([model_tools.DIRECT_INSTRUCTIONS, *parts])

    def _settle_greeted(self) -> frozenset[str]:
        if self.greeted is None:
            room, names = GREETING_CHARACTERS, []
            for server in self._toolbox.catalog.servers.values() if self.direct else ():
                if 0 < (size := len(quoted(server, self._toolbox.masker))) <= room:
                    room -= size + 2
                    names.append(server.name)
            self.greeted = frozenset(names)
        return self.greeted

    def servers_needed(self) -> list[str]:
        """The servers without whose first listing the list would be short."""
        sources = list(self._toolbox.sources)
        prefixes = {pin.partition(SEPARATOR)[0] for pin in self._pins}
        if self.direct or not prefixes.issubset(sources):
            return sources
        return [name for name in sources if name in prefixes or name in self._pinning]

    async def start_required(self, caller: Caller) -> None:
        """Raises `ServerError` unless each required server starts, which fails the listing."""
        servers = self._toolbox.config.servers
        for name, source in self._toolbox.sources.items():
            try:
                if name in servers and servers[name].required:
                    await source.prepare(caller)
            except SourceError as error:
                raise ServerError(INTERNAL_ERROR, f"A required server failed: {error}") from None

    async def prepare_listing(self, caller: Caller) -> None:
        """Work out a long list off the event loop, so that `listing` finds it ready."""
        if self.direct:
            listed = self._listed(caller)
            await asyncio.to_thread(lambda: listed.definitions)

    def listing(self, caller: Caller, *, shows_apps: bool = False) -> list[JsonObject]:
        definitions = self._for_the_model(caller)
        if not (shows_apps and (self.direct or self._has_pins)):
            return definitions
        listed, policy = self._listed(caller), self._toolbox.policy
        if not listed.with_views:
            return definitions

        def marked(definition: JsonObject) -> JsonObject:
            tool = listed.tools.get(definition["name"])
            theirs = tool is not None and tool.server in listed.with_views
            return definition if theirs else apps.with_ui(definition, visibility=["model"])

        return [
            *map(marked, definitions),
            *(
                apps.with_ui(self._define(name, tool, listed), visibility=["app"])
                for name, tool in listed.for_views.items()
                if policy.decide(tool, caller).action != "deny"
                and tool.origin not in self._toolbox.held
            ),
        ]

    def _for_the_model(self, caller: Caller) -> list[JsonObject]:
        if self.direct:
            read_result = always_loaded(model_tools.TOOLS[READ_RESULT].definition())
            return [*self._listed(caller).definitions, read_result]
        scripts = self._toolbox.config.scripts.enabled
        own = model_tools.five_tools(self._servers(caller), scripts=scripts)
        five = [always_loaded(tool) for tool in own]
        return [*five, *self._listed(caller).definitions] if self._has_pins else five

    def listed_tool(self, name: str, caller: Caller) -> Tool | None:
        """The upstream tool that is listed under this name."""
        return self._listed(caller).tools.get(name) if self.direct or self._has_pins else None

    def may_be_listed_later(self, name: str, caller: Caller) -> bool:
        """A client may know a name from an earlier list, while its server is still starting."""
        if name in FIVE or not (self.direct or self._has_pins):
            return False
        return SEPARATOR not in name and self.listed_tool(name, caller) is None

    def call(
        self,
        name: str,
        arguments: Any,
        caller: Caller,
        *,
        shows_apps: bool = False,
        shown: ShownInstructions | None = None,
    ) -> Awaitable[Result]:
        if name != READ_RESULT and (self.direct or name not in FIVE):
            return self._call_listed(name, arguments, caller, shows_apps)
        caller = replace(caller, scripts=False) if self.direct else caller
        handlers = Handlers(self._toolbox, caller, shown)
        if name in (SEARCH, DESCRIBE) and self._pinning and not self.direct:
            return self._point_at_pins(name, arguments, handlers)
        return handlers.run(name, arguments)

    async def _point_at_pins(self, name: str, arguments: Any, handlers: Handlers) -> Result:
        """The host runs these unasked only under their own names, so the model must use those."""
        reply, caller = await handlers.run(name, arguments), handlers.caller
        shown = set(re.findall(r"[\w./-]*\w", reply.text))
        pins = [pin for pin, tool in self._listed(caller).tools.items() if tool.name in shown]
        if reply.is_error or not pins:
            return reply
        advice = f"Listed beside {SEARCH}, so call directly, not through a call tool"
        return Result.of_text(f"{reply.text}\n{advice}: {', '.join(pins)}.")

    async def _call_listed(
        self, name: str, arguments: Any, caller: Caller, shows_apps: bool
    ) -> Result:
        listed = self.listed_tool(name, caller)
        tool = listed or self._toolbox.tools(caller).get(name)
        with_views = self._listed(caller).with_views if shows_apps else ()
        if with_views and tool is None:
            wanted = self._listed(caller).for_views.get(name) or self._toolbox.catalog.get(name)
            if wanted is not None and wanted.server in with_views:
                # Only a view knows this name, and no model reads the result.
                return await self._toolbox.call_listed(
                    wanted.name, arguments, caller, for_app=True, whole=True
                )
        # Its full name works too. The toolbox says what is wrong with one that it does not know.
        may_be_pinned = matches(name, self._pins) or name.partition(SEPARATOR)[0] in self._pinning
        if self.direct or (self._is_pinned(tool) if tool else may_be_pinned):
            for_app = tool is not None and tool.server in with_views
            return await self._toolbox.call_listed(
                listed.name if listed else name, arguments, caller, for_app=for_app, whole=False
            )
        return Result.of_error(
            f"{name[:200]} is not a listed tool. Find tools with {SEARCH}, then run one with "
            f'{CALL_READ} or {CALL_WRITE}: {{"name": "server__tool", "arguments": {{...}}}}',
            "unknown_tool",
        )

    def _servers(self, caller: Caller) -> list[tuple[str, str]]:
        """From config alone, so that the list is the same while upstreams come and go."""
        settings, policy = self._toolbox.config.servers, self._toolbox.policy
        return [
            (name, settings[name].description if name in settings else "")
            for name in self._toolbox.sources
            if not policy.denies_server(name, caller)
        ]

    def _is_pinned(self, tool: Tool) -> bool:
        if tool.server in self._pinning and self._pinning[tool.server].pins(tool):
            return True
        return bool(self._pins) and matches_tool(tool, self._pins)

    def _listed(self, caller: Caller) -> _Listed:
        catalog = self._toolbox.tools(caller)
        if (listed := self._by_catalog.get(catalog)) is None:
            tools = (tool for tool in catalog if self.direct or self._is_pinned(tool))
            every = self._toolbox.catalog
            listed = self._by_catalog[catalog] = _Listed(
                self._named(tools), every, self._define_all
            )
        return listed

    def _define_all(self, listed: _Listed) -> list[JsonObject]:
        greeted, masker = self._settle_greeted(), self._toolbox.masker
        untold = {n: server for n, server in listed.catalog.servers.items() if n not in greeted}
        return [
            with_instructions(
                self._define(name, tool, listed), untold.pop(tool.server, None), masker
            )
            for name, tool in listed.tools.items()
        ]

    def _define(self, name: str, tool: Tool, listed: _Listed) -> JsonObject:
        """Hosts skip their prompt for a read-only tool, so the hints must be policy's verdict."""
        definition = {**listed_definition(tool), "name": name}
        definition = apps.with_own_view(definition, tool, listed.view_owners)
        hints, risk = definition.get("annotations", {}), self._toolbox.risk(tool)
        if (hints.get("readOnlyHint") is True) != (risk == "read"):
            hints = definition["annotations"] = {**hints, "readOnlyHint": risk == "read"}
        if risk == "destructive" and hints.get("destructiveHint") is False:
            definition["annotations"] = {**hints, "destructiveHint": True}
        if not self._is_pinned(tool):
            return definition
        return always_loaded(definition, matches_tool(tool, self._pins))

    def _named(self, tools: Iterable[Tool]) -> dict[str, Tool]:
        """By listed name. A bare name goes to the first server that asks for it."""
        named: dict[str, Tool] = {}
        for tool in tools:
            settings = self._toolbox.config.servers.get(tool.server)
            bare = tool.name.removeprefix(full_name(tool.server, ""))
            # With a separator of its own, it could pass for another server's tool.
            free = bare not in named and bare not in FIVE and SEPARATOR not in bare
            wanted = settings is not None and not settings.prefix and alias_of(bare) == bare
            named[bare if free and wanted else tool.alias] = tool
        return {name: tool for name, tool in named.items() if name not in FIVE}


def always_loaded(definition: JsonObject, is_loaded: bool = True) -> JsonObject:
    """Unmarked, Claude Code would put its own search in front of this tool."""
    meta = as_object(definition.get("_meta"))
    return {**definition, "_meta": {**meta, "anthropic/alwaysLoad": is_loaded}}
