"""Carries out what the model asked for, through the toolbox's verbs."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from toolsift.agent import calls
from toolsift.agent.calls import Action
from toolsift.agent.disclosed import DisclosedTools
from toolsift.agent.events import Calling, Returned
from toolsift.agent.repeats import Repeats
from toolsift.base.jsonvalue import JsonObject, digest
from toolsift.protocol.result import Result
from toolsift.toolbox.model_tools import (
    SEARCH,
    TOOLS,
    Handlers,
)

MAX_PARALLEL_CALLS = 16

_DOUBLE_WRITE = "Not run again: you have just made this very call. Use its result."


@dataclass
class Actor:
    """Holds the calls of one run so far, so that it can refuse to make a write twice."""

    disclosed: DisclosedTools
    repeats: Repeats = field(default_factory=Repeats)
    _slots: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(MAX_PARALLEL_CALLS))

    async def perform(self, actions: Sequence[Action]) -> list[Returned]:
        """Run one turn's actions side by side. The results keep their order."""
        screened = self._screened(actions)
        for action in screened:
            if not (action.problem or action.chooses or action.name in TOOLS):
                self.disclosed.emit(Calling(action.id, action.name, action.arguments))
        tasks = [asyncio.create_task(self._perform(action)) for action in screened]
        try:
            return await asyncio.gather(*tasks)
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    def _screened(self, actions: Sequence[Action]) -> list[Action]:
        if any(action.cut for action in actions):
            self.repeats.note_cut(self.disclosed.settings.reply_room)
        screened, seen = [], set()
        for action in actions:
            call = digest([action.name, action.arguments])
            if self.disclosed.is_stub(action.name) and not action.problem:
                action = replace(action, chooses=True)
            elif not action.cut:
                self.repeats.admit(action.name, action.arguments)
                twin = call in seen and self._writes(action)
                if twin or self.repeats.is_double_write(action.name, action.arguments):
                    action = replace(action, problem=_DOUBLE_WRITE)
            seen.add(call)
            screened.append(action)
        return screened

    async def _perform(self, action: Action) -> Returned:
        async with self._slots:
            result = await self._result(action)
        text = calls.result_text(result)
        if not action.chooses:
            took_effect = not result.is_error or result.failure == "outcome_unknown"
            wrote = took_effect and self._writes(action)
            self.repeats.note(action.name, action.arguments, calls.gist(result), wrote=wrote)
        returned = Returned(
            action.id, action.name, text, result.is_error, result.failure, result.handle
        )
        self.disclosed.emit(returned)
        return returned

    def _writes(self, action: Action) -> bool:
        tool = self.disclosed.catalog.get(action.name)
        return tool is not None and self.disclosed.toolbox.risk(tool) != "read"

    async def _result(self, action: Action) -> Result:
        disclosed = self.disclosed
        if action.problem:
            return Result.of_error(action.problem, "invalid_arguments")
        if action.chooses and (tool := disclosed.catalog.get(action.name)):
            disclosed.open(tool)
            return Result.of_text(f"Not run yet. {tool.alias} now has its parameters: call it.")
        if action.name in TOOLS and not (
            action.name == SEARCH and disclosed.settings.strategy == "all"
        ):
            return await _Handlers(disclosed).run(action.name, action.arguments)
        result = await disclosed.toolbox.call(
            action.name, action.arguments, caller=disclosed.caller
        )
        tool = disclosed.catalog.get(action.name)
        unseen = tool is not None and tool.name not in disclosed.conversation.opened
        if tool and unseen and result.failure == "invalid_arguments":
            return Result.of_error(f"{result.text}\n{disclosed.open(tool)}", result.failure)
        return result


class _Handlers(Handlers):
    """Found and described tools join the conversation, in the form that its strategy wants."""

    def __init__(self, disclosed: DisclosedTools) -> None:
        super().__init__(disclosed.toolbox, disclosed.caller)
        self._disclosed = disclosed

    async def search(self, arguments: JsonObject) -> Result:
        disclosed = self._disclosed
        known = set(disclosed.conversation.shown)
        text = await disclosed.search([arguments["query"], *arguments["also"]], arguments["server"])
        added = ", ".join(tool.alias for tool in disclosed.tools if tool.name not in known)
        plain = f"You can now call: {added}." if added else "No further tool was found."
        return Result.of_text(text or plain)

    async def describe(self, arguments: JsonObject) -> Result:
        disclosed = self._disclosed
        tools = [
            disclosed.catalog.get(name) for name in arguments["names"][: disclosed.settings.k * 2]
        ]
        if not all(tools):
            return await super().describe(arguments)
        return Result.of_text("\n".join(disclosed.open(tool) for tool in tools if tool))

    async def read(self, arguments: JsonObject) -> Result:
        text = self._disclosed.conversation.set_aside.get(str(arguments["result"]))
        return Result.of_text(text) if text else await super().read(arguments)
