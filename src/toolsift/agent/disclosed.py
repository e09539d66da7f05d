"""The tools that a conversation can see, under its strategy and placement."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from toolsift.agent import wording
from toolsift.agent.conversation import Conversation
from toolsift.agent.events import OnEvent, Shown
from toolsift.agent.schemas import chat_tool
from toolsift.agent.settings import AgentSettings
from toolsift.base.caller import Caller
from toolsift.base.jsonvalue import JsonObject, compact
from toolsift.base.tokens import estimate_tokens
from toolsift.catalog import Catalog, Tool
from toolsift.catalog.providers import ProviderRules
from toolsift.search.disclosure import listed_definition
from toolsift.toolbox import Toolbox
from toolsift.toolbox.instructions import TOOL_TOKENS, instructions_for
from toolsift.toolbox.model_tools import (
    CALL,
    DESCRIBE,
    READ_RESULT,
    SEARCH,
    TOOLS,
)

_TALKING_SHARE = 8
"""The strategy `all` leaves one part in this many of the prompt for the conversation."""


@dataclass(frozen=True)
class DisclosedTools:
    """One run's parts. What has been shown is kept in the conversation, which outlives the run."""

    toolbox: Toolbox
    settings: AgentSettings
    rules: ProviderRules
    conversation: Conversation
    caller: Caller
    emit: OnEvent

    @property
    def catalog(self) -> Catalog:
        return self.toolbox.tools(self.caller)

    @property
    def tools(self) -> list[Tool]:
        """Those shown so far that the caller may still use, as they are defined now."""
        catalog = self.catalog
        return [tool for name in self.conversation.shown if (tool := catalog.get(name))]

    async def show_all(self) -> str:
        if self.conversation.shown:
            return ""
        await self.toolbox.ready(index=False)
        every = self.catalog.tools
        room = self.settings.prompt_room - self.settings.prompt_room // _TALKING_SHARE
        room -= estimate_tokens(wording.system_prompt(self.settings) + compact(self.definitions()))
        most = self._most_tools if self._in_tools_field else None
        tools = await asyncio.to_thread(wording.as_many_as_fit, every, self._cost, room, most)
        self.emit(Shown((), tuple(tool.name for tool in tools), len(every) - len(tools)))
        return self._show(tools)

    async def search(self, queries: Sequence[str], server: str | None = None) -> str:
        """Show the best tools. Returns what to tell the model, if anything."""
        limit = max(self.settings.k, len(queries))
        hits = await self.toolbox.search(
            queries[0], also=queries[1:], server=server, limit=limit, caller=self.caller
        )
        tools = [hit.tool for hit in hits if hits.fits and hit.need not in hits.unmet]
        self.emit(Shown(tuple(queries), tuple(tool.name for tool in tools)))
        if tools:
            return self._show(tools)
        return "" if self.settings.constrained else wording.nothing_fits([h.tool for h in hits])

    def _show(self, tools: Sequence[Tool]) -> str:
        shown, full = self.conversation.shown, self.settings.strategy != "staged"
        fresh = [tool for tool in tools if tool.name not in shown]
        for tool in tools:
            shown[tool.name] = tool
            if full or not wording.takes_arguments(tool):
                self.conversation.opened.add(tool.name)
        if not fresh or self._in_tools_field:
            return self.instructions(fresh)
        listing = wording.listing(fresh, full=full, settings=self.toolbox.config.disclosure)
        return "\n".join(filter(None, [listing, self.instructions(fresh)]))

    def instructions(self, tools: Sequence[Tool]) -> str:
        """Those of their servers that the conversation lacks. They fit the room kept for talk."""
        shown = self.conversation.instructions
        servers = (server for server in self.catalog.servers_of(tools) if server.name not in shown)
        tokens = min(TOOL_TOKENS, self.settings.prompt_room // _TALKING_SHARE // 2)
        return instructions_for(servers, self.toolbox.masker, tokens, shown)

    def open(self, tool: Tool) -> str:
        """Show a tool's parameters."""
        self.conversation.shown[tool.name] = tool
        self.conversation.opened.add(tool.name)
        return wording.full_text(tool, self.toolbox.config.disclosure)

    def is_stub(self, name: str) -> bool:
        conversation = self.conversation
        return self._in_tools_field and name in conversation.shown.keys() - conversation.opened

    def definitions(self) -> tuple[JsonObject, ...]:
        """The provider's tools field. Only the placement `tools` ever changes it."""
        if self.settings.constrained:
            return ()
        fixed = [] if self.settings.strategy == "all" else [wording.search_tool(self.catalog)]
        if not self._in_tools_field:
            scripts = self.toolbox.config.scripts.enabled
            names = (DESCRIBE, CALL, READ_RESULT)
            return (*fixed, *(TOOLS[name].definition(scripts=scripts) for name in names))
        own = map(self._definition, self.tools[-self._most_tools :])
        return (*fixed, TOOLS[READ_RESULT].definition(), *own)

    def _definition(self, tool: Tool) -> JsonObject:
        if tool.name in self.conversation.opened:
            return listed_definition(tool)
        return wording.stub(tool, self.toolbox.config.disclosure)

    def _cost(self, tool: Tool) -> int:
        if self._in_tools_field:
            return estimate_tokens(compact(chat_tool(listed_definition(tool))))
        return estimate_tokens(wording.full_text(tool)) + 1

    @property
    def _in_tools_field(self) -> bool:
        return self.settings.placement == "tools"

    @property
    def _most_tools(self) -> int:
        return self.rules.max_tools - len((SEARCH, READ_RESULT))
