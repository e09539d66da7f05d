"""What the agent frameworks' faces share: a call of the model's tools that can wait for a person.

A framework asks a person by ending its run, and calls the tool again in a later one. If nothing has
run when the question comes, the call is dropped and a note in the store lets it start again, in any
process. A script or a composite that is under way is parked in memory and goes on from there: to
start it again would send its earlier writes twice.
"""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from toolsift.base.caller import LOCAL, Caller, Confirmation
from toolsift.base.errors import InputError, missing_extra
from toolsift.base.jsonvalue import JsonObject, digest
from toolsift.protocol.result import Result
from toolsift.server.host import ANSWER_SECONDS
from toolsift.toolbox import Toolbox
from toolsift.toolbox.model_tools import Handlers, five_tools

Who: TypeAlias = Caller | Callable[[Any], Caller]
"""The caller, or a function from the framework's context to the caller."""

NOT_AGAIN = Result.of_error(
    "Not run again: this call was resumed before, or it waited too long, or the process that ran "
    "it has ended. Its writes may have taken effect. Check before you repeat it.",
    "outcome_unknown",
)

_NOTES = "resume-1"
_NOTE_SECONDS = 30 * 86_400


@contextmanager
def needs(extra: str) -> Iterator[None]:
    """Around the imports of a framework."""
    try:
        yield
    except ImportError as error:
        raise ImportError(missing_extra("This integration", extra), name=error.name) from error


@dataclass(frozen=True, slots=True)
class Question:
    id: str
    """The same each time that the same call gets this far."""
    confirmation: Confirmation


class Call:
    """A running call, in a task of its own, and the one question that it now waits on."""

    def __init__(
        self, toolbox: Toolbox, name: str, arguments: Any, caller: Caller, context: Any
    ) -> None:
        self.context = context
        """The framework's context, which a resumed run replaces with its own."""
        self.question: Question | None = None
        self._asked = 0
        self._turn = asyncio.Lock()
        self._changed = asyncio.Event()
        self._verdicts: asyncio.Queue[bool] = asyncio.Queue()
        confirm = caller.confirm or self._confirm
        caller = replace(caller, confirm=confirm, run_context=lambda: self.context)
        self._task = asyncio.create_task(Handlers(toolbox, caller).run(name, arguments))
        self._task.add_done_callback(lambda _: self._changed.set())

    async def outcome(self) -> Result | Question:
        try:
            while not self._task.done():
                if self.question:
                    return self.question
                self._changed.clear()
                await self._changed.wait()
        except asyncio.CancelledError:
            self.cancel()
            raise
        return self._task.result()

    def answer(self, agreed: bool) -> None:
        if self.question:
            self.question = None
            self._verdicts.put_nowait(agreed)

    async def agree_to_start(self) -> None:
        """Give a yes that came before the call did. It covers no question from inside it."""
        first = await self.outcome()
        if isinstance(first, Question) and first.confirmation.restartable:
            self.answer(True)

    def cancel(self) -> None:
        self._task.cancel()

    async def _confirm(self, confirmation: Confirmation) -> bool:
        async with self._turn:
            self._asked += 1
            id = digest([self._asked, confirmation.tool, confirmation.arguments])[:16]
            self.question, self._verdicts = Question(id, confirmation), asyncio.Queue()
            self._changed.set()
            try:
                return await self._verdicts.get()
            finally:
                self.question = None


class Calls:
    """Holds the parked calls of one face, each with the timer that ends its wait."""

    def __init__(self, toolbox: Toolbox, caller: Who) -> None:
        if not isinstance(toolbox, Toolbox):
            raise InputError("Give a Toolbox, and run the agent inside `async with toolbox:`.")
        self.toolbox = toolbox
        self.parked: dict[str, tuple[Call, asyncio.TimerHandle]] = {}
        self._caller = caller

    def caller(self, context: Any) -> Caller:
        return self._caller(context) if callable(self._caller) else self._caller

    def definitions(self) -> list[JsonObject]:
        toolbox, settings = self.toolbox, self.toolbox.config.servers
        caller = LOCAL if callable(self._caller) else self._caller
        servers = [
            (name, settings[name].description if name in settings else "")
            for name in toolbox.sources
            if not toolbox.policy.denies_server(name, caller)
        ]
        return five_tools(servers, scripts=toolbox.config.scripts.enabled)

    def begin(self, name: str, arguments: Any, context: Any) -> Call:
        return Call(self.toolbox, name, arguments, self.caller(context), context)

    def key(self, context: Any, *parts: Any) -> str:
        """No user can resume another's call."""
        return digest([self.caller(context).user, *parts])

    def park(self, key: str, call: Call) -> None:
        self.drop(key)
        timer = asyncio.get_running_loop().call_later(ANSWER_SECONDS, self.drop, key)
        self.parked[key] = call, timer

    def unpark(self, key: str, context: Any) -> Call | None:
        if key not in self.parked:
            return None
        call, timer = self.parked.pop(key)
        timer.cancel()
        call.context = context
        return call

    def drop(self, key: str) -> None:
        if call := self.unpark(key, None):
            call.cancel()

    async def note(self, key: str, value: JsonObject) -> None:
        store, expires = self.toolbox.store, time.time() + _NOTE_SECONDS
        await asyncio.to_thread(store.put, _NOTES, key, value, expires)

    async def claim(self, key: str) -> bool:
        """Leave an empty note, and say whether this was the first in any process."""
        store, expires = self.toolbox.store, time.time() + _NOTE_SECONDS
        return await asyncio.to_thread(store.add, _NOTES, key, {}, expires)

    async def read(self, key: str) -> JsonObject | None:
        return await asyncio.to_thread(self.toolbox.store.get, _NOTES, key)

    async def take(self, key: str) -> JsonObject | None:
        """Remove a note. Of several who try at once, one gets it."""
        value = await self.read(key)
        taken = await asyncio.to_thread(self.toolbox.store.delete, _NOTES, key)
        return value if taken else None
