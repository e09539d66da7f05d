"""Carries out what the model asked for, through the toolbox's verbs."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from toolsift.agent import verbs
from toolsift.agent.events import Calling, Returned
from toolsift.agent.repeats import Repeats
from toolsift.agent.shelf import Shelf
from toolsift.agent.verbs import Action
from toolsift.base.errors import InputError
from toolsift.base.jsonvalue import JsonObject, digest
from toolsift.protocol.result import Result

MAX_PARALLEL_CALLS = 16

_DOUBLE_WRITE = "Not run again: you have just made this very call. Use its result."


@dataclass
class Actor:
    shelf: Shelf
    repeats: Repeats = field(default_factory=Repeats)
    _slots: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(MAX_PARALLEL_CALLS))

    async def perform(self, actions: Sequence[Action]) -> list[Returned]:
        """Run one turn's actions side by side. The results keep their order."""
        screened = self._screened(actions)
        for action in screened:
            if not (action.problem or action.chooses or action.name in verbs.VERBS):
                self.shelf.emit(Calling(action.id, action.name, action.arguments))
        tasks = [asyncio.create_task(self._perform(action)) for action in screened]
        try:
            return await asyncio.gather(*tasks)
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    def _screened(self, actions: Sequence[Action]) -> list[Action]:
        if any(action.cut for action in actions):
            self.repeats.note_cut(self.shelf.settings.reply_room)
        screened, seen = [], set()
        for action in actions:
            call = digest([action.name, action.arguments])
            if self.shelf.is_stub(action.name) and not action.problem:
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
        try:
            async with self._slots:
                result = await self._result(action)
        except InputError as error:
            result = Result.of_error(str(error), "invalid_arguments")
        text = verbs.result_text(result)
        if not action.chooses:
            took_effect = not result.is_error or result.failure == "outcome_unknown"
            wrote = took_effect and self._writes(action)
            self.repeats.note(action.name, action.arguments, verbs.gist(result), wrote=wrote)
        returned = Returned(
            action.id, action.name, text, result.is_error, result.failure, result.handle
        )
        self.shelf.emit(returned)
        return returned

    def _writes(self, action: Action) -> bool:
        tool = self.shelf.catalog.get(action.name)
        return tool is not None and self.shelf.toolbox.risk(tool) != "read"

    async def _result(self, action: Action) -> Result:
        shelf = self.shelf
        if action.problem:
            return Result.of_error(action.problem, "invalid_arguments")
        if action.chooses and (tool := shelf.catalog.get(action.name)):
            shelf.open(tool)
            return Result.of_text(f"Not run yet. {tool.alias} now has its parameters: call it.")
        if action.name == verbs.SEARCH and shelf.settings.strategy != "all":
            return await self._search(verbs.queries_of(action.arguments))
        if action.name == verbs.DESCRIBE:
            return await self._describe(verbs.texts_of(action.arguments, "names"))
        if action.name == verbs.READ:
            return await self._read(action.arguments)
        result = await shelf.toolbox.call(action.name, action.arguments, caller=shelf.caller)
        tool = shelf.catalog.get(action.name)
        unseen = tool is not None and tool.name not in shelf.conversation.opened
        if tool and unseen and result.failure == "invalid_arguments":
            return Result.of_error(f"{result.text}\n{shelf.open(tool)}", result.failure)
        return result

    async def _search(self, queries: list[str]) -> Result:
        known = set(self.shelf.conversation.shown)
        text = await self.shelf.search(queries)
        added = ", ".join(tool.alias for tool in self.shelf.tools if tool.name not in known)
        plain = f"You can now call: {added}." if added else "No further tool was found."
        return Result.of_text(text or plain)

    async def _describe(self, names: list[str]) -> Result:
        shelf = self.shelf
        tools = [shelf.catalog.get(name) for name in names[: shelf.settings.k * 2]]
        if not tools or not all(tools):
            return await shelf.toolbox.describe(names, caller=shelf.caller)
        return Result.of_text("\n".join(shelf.open(tool) for tool in tools if tool))

    async def _read(self, arguments: JsonObject) -> Result:
        shelf = self.shelf
        if text := shelf.conversation.set_aside.get(str(arguments.get("result"))):
            return Result.of_text(text)
        return await verbs.read(shelf.toolbox, arguments, shelf.caller)
