"""The toolbox in a provider's own format, for a program that has its own loop."""

import asyncio
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, Literal, TypeAlias, get_args

from toolsift.agent.actions import Action, read_call, result_images, result_text
from toolsift.agent.anthropic_chat import tool_result
from toolsift.agent.chat import Message, ToolCall
from toolsift.agent.intent import shortened
from toolsift.agent.openai_chat import chat_messages
from toolsift.agent.openai_responses import call_output
from toolsift.agent.schemas import anthropic_tool, chat_tool, responses_tool
from toolsift.agent.wording import search_tool
from toolsift.base.caller import LOCAL, Caller, Ended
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
    FIVE,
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
    """Remembers the tools that its model has been offered or has found: no other write is run.

    It also remembers those that it has declared as deferred: a search may refer only to those.
    """

    def __init__(
        self,
        toolbox: Toolbox,
        api: Api,
        *,
        k: int = 5,
        caller: Caller = LOCAL,
        scripts: bool = False,
        images: bool | None = None,
    ) -> None:
        """`scripts` lets the model send scripts. `images` passes on those in results; by default it
        is off for Chat Completions, where many servers refuse them.
        """
        if api not in _FORMATS:
            raise InputError(f"api must be one of {', '.join(get_args(Api))}.")
        scripts = scripts and toolbox.config.scripts.enabled
        caller = replace(caller, scripts=scripts)
        self._own = [TOOLS[name].definition() for name in (READ_RESULT, *[CALL] * scripts)]
        self._toolbox, self._api, self._k, self._caller = toolbox, api, k, caller
        self._format = _FORMATS[api]
        self._rules = RULES[api.partition("-")[0]]
        self._images = api != "openai-chat" if images is None else images
        self._handlers = Handlers(toolbox, replace(caller, admit=self._admit))
        self._known: set[str] | None = None
        self._declared: set[str] = set()

    async def tools(self, request: str, *, also: Sequence[str] = ()) -> list[JsonObject]:
        """The best few tools for a request, and the five that reach the rest: for `tools=`."""
        hits = await self._toolbox.search(
            shortened(request), also=also, limit=self._k, caller=self._caller
        )
        catalog, scripts = self._toolbox.tools(self._caller), self._caller.scripts
        own = [
            search_tool(catalog),
            *(TOOLS[name].definition(scripts=scripts) for name in FIVE[1:]),
        ]
        offered = [hit.tool for hit in hits][: self._rules.max_tools - len(own)]
        self._known = {*(self._known or ()), *(tool.name for tool in offered)}
        return [self._format(definition) for definition in (*self._defined(offered), *own)]

    async def tool_search(self) -> list[JsonObject]:
        """The value for `tools=` that puts toolsift behind the provider's native tool search."""
        if self._api == "openai-chat":
            raise InputError("Chat Completions has no tool search. Use openai-responses.")
        await self._toolbox.ready(index=False)
        catalog = self._toolbox.tools(self._caller)
        self._known = self._known or set()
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
        if self._api == "openai-chat":
            return chat_messages([answer for answer in answers if isinstance(answer, Message)])
        written = [self._written(one) if isinstance(one, Message) else one for one in answers]
        if self._api == "anthropic" and written:
            return [{"role": "user", "content": [*written, *self._notes_on(written)]}]
        return written

    def _notes_on(self, answers: list[JsonObject]) -> list[JsonObject]:
        """The instructions for referenced tools. Anthropic takes text only after all results."""
        catalog = self._toolbox.tools(self._caller)
        blocks = (b for a in answers if isinstance(a["content"], list) for b in a["content"])
        tools = [tool for block in blocks if (tool := catalog.get(block.get("tool_name", "")))]
        servers = catalog.servers_of(tools)
        notes = (quoted(server, self._toolbox.masker, SEARCH_TOKENS) for server in servers)
        return [{"type": "text", "text": text} for text in notes if text]

    def _written(self, answer: Message) -> JsonObject:
        if self._api == "anthropic":
            return tool_result(answer)
        return call_output(answer.call_id, answer.text, answer.images)

    async def _answer(self, item: JsonObject, cut: bool) -> Message | JsonObject:
        """A native search has its answer in the provider's own format at once."""
        catalog = self._toolbox.tools(self._caller)
        action = read_call(_as_call(item), catalog, self._rules, cut=cut)
        if item.get("type") == "tool_search_call":
            found = self._deferred(self._defined(await self._found(action)))
            output = {"type": "tool_search_output", "execution": "client", "status": "completed"}
            return {**output, "call_id": action.id, "tools": found}
        if action.name == SEARCH and self._declared:
            # A reference must name a declared tool, and text beside one fails the request.
            references = [
                {"type": "tool_reference", "tool_name": tool.alias}
                for tool in await self._found(action)
                if tool.name in self._declared
            ]
            content = references or "No tool was found. Try other words."
            return {"type": "tool_result", "tool_use_id": action.id, "content": content}
        result = await self._run(action)
        text = result_text(result, with_images=self._images)
        images = result_images(result) if self._images else ()
        return Message("tool", text, (), action.id, result.is_error, images=images)

    async def _run(self, action: Action) -> Result:
        if action.problem:
            return Result.of_error(action.problem, "invalid_arguments")
        if action.name not in TOOLS:
            if refusal := self._refusal(action.name):
                return Result.of_error(str(refusal), refusal.failure)
            return await self._toolbox.call(
                action.name, action.arguments, read_only=action.read_only, caller=self._caller
            )
        result = await self._handlers.run(action.name, action.arguments)
        if action.name == SEARCH and self._known is not None:
            # A reply names further candidates beside its hits.
            names = (tool.name for tool in self._toolbox.tools(self._caller))
            self._known.update(name for name in names if _is_named(name, result.text))
        return result

    def _refusal(self, name: str) -> Refusal | None:
        tool = self._toolbox.catalog.get(name)
        if tool is None or self._known is None or tool.name in self._known:
            return None
        if self._toolbox.risk(tool) == "read" or not self._toolbox.tools(self._caller).get(name):
            return None  # The toolbox has its own words for one that is denied.
        return Refusal(
            "denied",
            f"{tool.name} is not a read, and it was neither offered nor found. Nothing was sent. "
            f"If the request needs it, find it with {SEARCH} first.",
        )

    async def _admit(self, name: str, arguments: JsonObject) -> Ended | JsonObject:
        """A script's calls are held to the same rule. A known composite vouches for its steps."""
        known = filter(None, map(self._toolbox.catalog.get, self._known or ()))
        steps = {step.name for tool in known for step in self._toolbox.policy.steps_of(tool)}
        if name not in steps and (refusal := self._refusal(name)):
            raise refusal
        admit = self._caller.admit
        return await admit(name, arguments) if admit else lambda *_: None

    async def _found(self, action: Action) -> list[Tool]:
        try:
            hits = await self._handlers.hits(TOOLS[SEARCH].repair(action.arguments), self._k)
        except (InputError, Refusal):
            return []
        if self._known is not None:
            self._known.update(hit.name for hit in hits)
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


def _is_named(name: str, text: str) -> bool:
    return name in text and re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", text) is not None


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
