"""The toolbox in a provider's own format, for a program that has its own loop."""

import asyncio
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, Literal, TypeAlias, get_args

from toolsift.agent.actions import Action, read_call, result_text
from toolsift.agent.chat import ToolCall
from toolsift.agent.intent import shortened
from toolsift.agent.schemas import anthropic_tool, chat_tool, responses_tool
from toolsift.agent.wording import search_tool
from toolsift.base.caller import LOCAL, Caller
from toolsift.base.errors import InputError, Refusal
from toolsift.base.jsonvalue import JsonObject, as_object, compact
from toolsift.catalog import Tool
from toolsift.catalog.providers import RULES
from toolsift.protocol.result import Result
from toolsift.search.disclosure import listed_definition
from toolsift.toolbox import Toolbox
from toolsift.toolbox.instructions import SEARCH_TOKENS, quoted, with_instructions
from toolsift.toolbox.model_tools import (
    CALL,
    READ_RESULT,
    SEARCH,
    TOOLS,
    Handlers,
)

Api: TypeAlias = Literal["openai-chat", "openai-responses", "anthropic"]

_FORMATS = {
    "openai-chat": chat_tool,
    "openai-responses": responses_tool,
    "anthropic": anthropic_tool,
}
_CALL_TYPES = ("function", "function_call", "tool_search_call", "tool_use")


class Bridge:
    """Remembers the tools that it has declared as deferred: a search may refer only to those."""

    def __init__(
        self,
        toolbox: Toolbox,
        api: Api,
        *,
        k: int = 5,
        caller: Caller = LOCAL,
        scripts: bool = False,
    ) -> None:
        """`scripts` adds `call_tool`, which takes a script, to the tools that are offered."""
        if api not in _FORMATS:
            raise InputError(f"api must be one of {', '.join(get_args(Api))}.")
        scripts = scripts and toolbox.config.scripts.enabled
        caller = replace(caller, scripts=scripts)
        self._own = [TOOLS[name].definition() for name in (READ_RESULT, *[CALL] * scripts)]
        self._toolbox, self._api, self._k, self._caller = toolbox, api, k, caller
        self._format = _FORMATS[api]
        self._rules = RULES[api.partition("-")[0]]
        self._handlers = Handlers(toolbox, caller)
        self._declared: set[str] = set()

    async def tools(self, request: str, *, also: Sequence[str] = ()) -> list[JsonObject]:
        """The best few tools for a request, and `read_result`: the value for `tools=`."""
        hits = await self._toolbox.search(
            shortened(request), also=also, limit=self._k, caller=self._caller
        )
        definitions = [*self._defined([hit.tool for hit in hits]), *self._own]
        return [self._format(definition) for definition in definitions[: self._rules.max_tools]]

    async def tool_search(self) -> list[JsonObject]:
        """The value for `tools=` that puts toolsift behind the provider's native tool search."""
        if self._api == "openai-chat":
            raise InputError("Chat Completions has no tool search. Use openai-responses.")
        await self._toolbox.ready(index=False)
        catalog = self._toolbox.tools(self._caller)
        search, *own = map(self._format, (search_tool(catalog), *self._own))
        if self._api == "openai-responses":
            stated = {key: search[key] for key in ("description", "parameters")}
            return [{"type": "tool_search", "execution": "client", **stated}, *own]
        if len(catalog) > self._rules.max_tools:
            raise InputError(
                f"Anthropic defers at most {self._rules.max_tools:,} tools. Use tools(request)."
            )
        self._declared.update(tool.name for tool in catalog)
        return [
            search,
            *own,
            *await asyncio.to_thread(self._deferred, map(listed_definition, catalog)),
        ]

    async def results(self, reply: Any) -> list[JsonObject]:
        """Run the calls in a model's reply, side by side. Append what returns to the history.

        `reply` is the SDK's whole response, or the same as a dict. No calls give an empty list.
        """
        items, cut = _read_reply(reply)
        asked = [
            item
            for item in items
            if item.get("type", "function") in _CALL_TYPES and item.get("execution") != "server"
        ]
        answers = await asyncio.gather(*(self._answer(c, cut and c is items[-1]) for c in asked))
        if self._api == "anthropic" and answers:
            return [{"role": "user", "content": [*answers, *self._notes_on(answers)]}]
        return answers

    def _notes_on(self, answers: list[JsonObject]) -> list[JsonObject]:
        """The instructions for referenced tools. Anthropic takes text only after all results."""
        catalog = self._toolbox.tools(self._caller)
        blocks = (b for a in answers if isinstance(a["content"], list) for b in a["content"])
        tools = [tool for block in blocks if (tool := catalog.get(block.get("tool_name", "")))]
        servers = catalog.servers_of(tools)
        notes = (quoted(server, self._toolbox.masker, SEARCH_TOKENS) for server in servers)
        return [{"type": "text", "text": text} for text in notes if text]

    async def _answer(self, item: JsonObject, cut: bool) -> JsonObject:
        catalog = self._toolbox.tools(self._caller)
        action = read_call(_as_call(item), catalog, self._rules, cut=cut)
        if item.get("type") == "tool_search_call":
            found = self._deferred(self._defined(await self._found(action)))
            output = {"type": "tool_search_output", "execution": "client", "status": "completed"}
            return {**output, "call_id": action.id, "tools": found}
        if action.name == SEARCH and self._api == "anthropic":
            # A reference must name a declared tool, and text beside one fails the request.
            references = [
                {"type": "tool_reference", "tool_name": tool.alias}
                for tool in await self._found(action)
                if tool.name in self._declared
            ]
            content = references or "No tool was found. Try other words."
            return {"type": "tool_result", "tool_use_id": action.id, "content": content}
        result = await self._run(action)
        text = result_text(result)
        if self._api == "anthropic":
            block = {"type": "tool_result", "tool_use_id": action.id, "content": text}
            return {**block, "is_error": result.is_error}
        if self._api == "openai-responses":
            return {"type": "function_call_output", "call_id": action.id, "output": text}
        return {"role": "tool", "tool_call_id": action.id, "content": text}

    async def _run(self, action: Action) -> Result:
        if action.problem:
            return Result.of_error(action.problem, "invalid_arguments")
        if action.name in TOOLS:
            return await self._handlers.run(action.name, action.arguments)
        return await self._toolbox.call(action.name, action.arguments, caller=self._caller)

    async def _found(self, action: Action) -> list[Tool]:
        try:
            hits = await self._handlers.hits(TOOLS[SEARCH].repair(action.arguments), self._k)
        except (InputError, Refusal):
            return []
        return [hit.tool for hit in hits]

    def _defined(self, tools: Sequence[Tool]) -> list[JsonObject]:
        """The first tool of each server carries that server's instructions."""
        servers = {server.name: server for server in self._toolbox.catalog.servers_of(tools)}
        masker = self._toolbox.masker
        return [
            with_instructions(listed_definition(tool), servers.pop(tool.server, None), masker)
            for tool in tools
        ]

    def _deferred(self, definitions: Iterable[JsonObject]) -> list[JsonObject]:
        return [{**self._format(definition), "defer_loading": True} for definition in definitions]


def _read_reply(reply: Any) -> tuple[list[JsonObject], bool]:
    """The items that may be calls, and whether the output limit cut the last one."""
    whole = reply.model_dump(warnings=False) if hasattr(reply, "model_dump") else reply
    if not isinstance(whole, dict) or not whole.keys() & {"choices", "output", "role"}:
        raise InputError("results() takes the model's whole response, as the SDK returns it.")
    choice = as_object((whole.get("choices") or [{}])[0])
    message = as_object(choice.get("message")) or whole
    items = message.get("tool_calls") or whole.get("output") or message.get("content")
    endings = {choice.get("finish_reason"), whole.get("stop_reason"), whole.get("status")}
    cut = bool(endings & {"length", "max_tokens", "model_context_window_exceeded", "incomplete"})
    return [as_object(item) for item in items] if isinstance(items, list) else [], cut


def _as_call(item: JsonObject) -> ToolCall:
    function = as_object(item.get("function")) or item
    arguments = function.get("arguments", function.get("input")) or ""
    return ToolCall(
        item.get("call_id") or item.get("id") or "",
        function.get("name") or SEARCH,
        arguments if isinstance(arguments, str) else compact(arguments),
    )
