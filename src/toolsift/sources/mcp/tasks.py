"""Follows a task to its result, so that the caller sees an ordinary call that reports progress.

In 2025-11-25 the client asks for a task, and fetches its outcome with `tasks/result`. In the
extension to 2026-07-28 the server decides, and `tasks/get` carries its questions and its outcome.
"""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeAlias

from toolsift.base.errors import ServerError, SourceError
from toolsift.base.jsonvalue import JsonObject, as_object
from toolsift.base.masking import Masker
from toolsift.catalog import Tool
from toolsift.protocol import UnreadableReply
from toolsift.protocol.messages import outcome_of
from toolsift.protocol.revisions import MISSING_CAPABILITY, TASKS_EXTENSION
from toolsift.sources.mcp.routing import PendingCall

Send: TypeAlias = Callable[[str, JsonObject], Awaitable[JsonObject]]
Ask: TypeAlias = Callable[[JsonObject], Awaitable[JsonObject]]

_UNFINISHED = ("working", "input_required")
_POLL_SECONDS = 1.0
_SHORTEST_POLL_SECONDS = 0.05
_LONGEST_POLL_SECONDS = 20.0
"""A host's own time limit is kept at bay by progress, so that must not be rare."""


def requires_task(tool: Tool | None) -> bool:
    return tool is not None and (
        as_object(tool.original.get("execution")).get("taskSupport") == "required"
    )


def offers_tasks(capabilities: JsonObject) -> bool:
    """Whether a legacy server runs tools as tasks."""
    requests = as_object(as_object(capabilities.get("tasks")).get("requests"))
    return "call" in as_object(requests.get("tools"))


def demands_tasks(error: ServerError) -> bool:
    """Whether a modern server turned a call away for want of the extension."""
    required = as_object(as_object(error.data).get("requiredCapabilities"))
    named = TASKS_EXTENSION in as_object(required.get("extensions"))
    return error.code == MISSING_CAPABILITY and named


def task_in(result: JsonObject) -> JsonObject | None:
    """The task that stands in place of a tool's result, in either era's form."""
    task = result if result.get("resultType") == "task" else as_object(result.get("task"))
    return task if isinstance(task.get("taskId"), str) and "status" in task else None


class Follower:
    """Holds one task's latest state. Each answer to a poll counts as progress of the call."""

    def __init__(self, task: JsonObject, call: PendingCall, send: Send, masker: Masker) -> None:
        self._masker = masker
        self._task = task
        self._call = call
        self._send = send
        self.reference = {"taskId": task["taskId"]}

    @property
    def unfinished(self) -> bool:
        return self._task.get("status") in _UNFINISHED

    async def legacy_result(self) -> JsonObject:
        while self._task.get("status") == "working":
            await asyncio.sleep(self._report())
            await self._poll()
        # Its questions come while `tasks/result` is open.
        outcome = asyncio.ensure_future(self._send("tasks/result", self.reference))
        try:
            while (
                self.unfinished and not (await asyncio.wait([outcome], timeout=self._report()))[0]
            ):
                await self._poll()
            result = await outcome
        except ServerError as error:
            if reason := self._task.get("statusMessage"):
                raise ServerError(error.code, f"{error} ({reason})", error.data) from None
            raise
        finally:
            outcome.cancel()
        self._task = {}
        return result

    async def modern_result(self, ask: Ask) -> JsonObject:
        answered: set[str] = set()
        if self._task.get("status") != "working":
            await self._poll()  # The first state holds neither questions nor an outcome.
        while self.unfinished:
            open_questions = as_object(self._task.get("inputRequests")).items()
            if questions := {key: q for key, q in open_questions if key not in answered}:
                answered.update(questions)
                await self._about("tasks/update", {"inputResponses": await ask(questions)})
            else:
                await asyncio.sleep(self._report())
            await self._poll()
        if self._task.keys().isdisjoint({"result", "error"}):
            ending = f"{self._task.get('status')}: {self._task.get('statusMessage', 'no reason')}"
            raise UnreadableReply(f"its task ended without a result ({ending:.300})")
        if isinstance(outcome := outcome_of(self._task), SourceError):
            raise outcome
        return outcome

    async def _poll(self) -> None:
        self._task = await self._about("tasks/get", {})

    async def _about(self, method: str, params: JsonObject) -> JsonObject:
        try:
            return await self._send(method, self.reference | params)
        except ServerError as error:  # Not the tool's own failure: its work may well go on.
            raise UnreadableReply(f"it lost track of the call's task ({error!s:.300})") from None

    def _report(self) -> float:
        """Tell the caller how the task stands. Returns the seconds until the next poll."""
        self._call.still_working(self._masker.known_in(self._task.get("statusMessage")))
        asked = self._task.get("pollIntervalMs", self._task.get("pollInterval"))
        seconds = asked / 1000 if isinstance(asked, int | float) else _POLL_SECONDS
        longest = min(self._call.timeout / 2, _LONGEST_POLL_SECONDS)
        return max(min(seconds, longest), _SHORTEST_POLL_SECONDS)
