"""Multi round-trip requests: a modern client gets a question as `input_required`, and retries.

A confirmation that comes before anything has run ends the request, and the retry starts afresh on
any replica. Any other question parks the running call, which its retry resumes: never a second
write. A retry that lands on another replica reaches the call through the store.
"""

import asyncio
import secrets
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from toolsift.base.caller import Caller, Confirmation
from toolsift.base.errors import CannotAsk, ServerError, StoreError
from toolsift.base.jsonvalue import JsonObject, as_object, digest
from toolsift.base.tasks import BackgroundTasks
from toolsift.protocol import messages
from toolsift.protocol.messages import INTERNAL_ERROR, INVALID_PARAMS
from toolsift.server.host import ANSWER_SECONDS, HostLink, Request, is_yes, question_of
from toolsift.server.sealing import Sealer

Work: TypeAlias = Callable[[Caller], Awaitable[JsonObject]]

MAX_PARKED_PER_USER = 256
HANDOVER_SECONDS = 5.0
_CONFIRM_KEY = "toolsift_confirm"
STOPPED = (
    "The gateway that was running this call has stopped, so its outcome is unknown. "
    "Check whether it took effect before you call again."
)


@dataclass(slots=True)
class _Question:
    request: JsonObject
    answer: "asyncio.Future[JsonObject]"
    restart: str | None
    """What a restartable confirmation is about, as a digest."""


class _ClosedChannel:
    """The channel of a call between two requests."""

    def notify(self, method: str, params: Mapping[str, Any] | None = None) -> None:
        pass

    async def request(self, method: str, params: Mapping[str, Any] | None = None) -> JsonObject:
        raise messages.ConnectionClosed(written=False)


class _ResumableCall(HostLink):
    """A call in a task of its own, so that it can outlive the request that started it."""

    def __init__(self, request: Request, work: Work, verdicts: dict[str, bool]) -> None:
        super().__init__(request)
        self.verdicts = verdicts
        self.questions: dict[str, _Question] = {}
        self._unused_verdicts = dict(verdicts)
        self._early = _answers(request) if request.params.get("requestState") is None else {}
        self._asked = 0
        self._roots: JsonObject | None = None
        self._asking_for_roots = asyncio.Lock()
        self._changed = asyncio.Event()
        self.task = asyncio.ensure_future(work(self.caller()))
        self.task.add_done_callback(self._finished)

    def _finished(self, task: "asyncio.Future[JsonObject]") -> None:
        if not task.cancelled():
            task.exception()  # Nobody may come back for it.
        self._changed.set()

    async def until_done_or_asking(self) -> None:
        while not self.task.done() and not self.questions:
            self._changed.clear()
            await self._changed.wait()

    def resume(self, request: Request) -> None:
        self.request = request
        for key, answer in _answers(request).items():
            if (question := self.questions.pop(key, None)) and not question.answer.done():
                question.answer.set_result(answer)

    async def _put(self, method: str, params: JsonObject, key: str | None) -> JsonObject:
        if key in self._early:
            return self._early.pop(key)
        if method != "roots/list" or key is not None:
            return await self._wait_for(method, params, key, None)
        # Each step of a script brings the roots, and a client allows only so many rounds.
        async with self._asking_for_roots:
            self._roots = self._roots or await self._wait_for(method, params, key, None)
        return self._roots

    async def confirm(self, confirmation: Confirmation) -> bool:
        """Only an answer that comes with the state sealed for this very question counts."""
        about = digest([confirmation.tool, confirmation.arguments])
        if about in self._unused_verdicts:
            return self._unused_verdicts.pop(about)
        restart = about if confirmation.restartable and not self._asked else None
        question = question_of(confirmation)
        return is_yes(await self._wait_for("elicitation/create", question, _CONFIRM_KEY, restart))

    async def _wait_for(
        self, method: str, params: JsonObject, key: str | None, restart: str | None
    ) -> JsonObject:
        self._asked += 1
        while key is None or key in self.questions:
            key = f"input_{secrets.token_hex(4)}"
        answer = asyncio.get_running_loop().create_future()
        question = _Question({"method": method, "params": params}, answer, restart)
        self.questions[key] = question
        self._changed.set()
        try:
            return await question.answer
        finally:
            if self.questions.get(key) is question:
                del self.questions[key]


class MultiRoundTrips:
    """Holds the calls that wait for a retry, by the id in their sealed `requestState`.

    Each has a watcher task, which expires it or resumes it for another replica. They are counted
    by user, so that no user can fill the memory.
    """

    def __init__(self, sealer: Sealer, *, replicated: bool) -> None:
        self._sealer = sealer
        self._replicated = replicated
        self._parked: dict[str, tuple[_ResumableCall, asyncio.Task[None]]] = {}
        self._parked_by: Counter[str] = Counter()
        self._watchers = BackgroundTasks()

    async def run(self, request: Request, work: Work) -> JsonObject:
        state = request.params.get("requestState")
        if state is None:
            if not request.client.capabilities:
                return await work(HostLink(request).caller())
            return await self._advance(_ResumableCall(request, work, {}))
        ticket = await self._redeem(state, request)
        if "confirming" in ticket:
            verdicts = ticket["verdicts"]
            if (answer := _answers(request).get(_CONFIRM_KEY)) is not None:
                verdicts[ticket["confirming"]] = is_yes(answer)
            return await self._advance(_ResumableCall(request, work, verdicts))
        if ticket["id"] not in self._parked:
            return await self._hand_over(ticket["id"], request)
        run, watcher = self._unpark(ticket["id"])
        watcher.cancel()
        run.resume(request)
        return await self._advance(run)

    async def until_none_parked(self) -> None:
        await self._watchers.wait()

    def close(self) -> None:
        for run, _ in self._parked.values():
            run.task.cancel()
        self._watchers.cancel()

    async def _advance(self, run: _ResumableCall) -> JsonObject:
        """Let the call go on until it has a result, or a question for the client."""
        try:
            await run.until_done_or_asking()
            return run.task.result() if run.task.done() else await self._suspend(run)
        except BaseException:
            run.task.cancel()
            raise

    async def _suspend(self, run: _ResumableCall) -> JsonObject:
        request, questions = run.request, dict(run.questions)
        ticket: JsonObject = {"id": secrets.token_hex(16), "for": _binding(request)}
        first, *others = questions.values()
        if first.restart is not None and not others:
            run.task.cancel()
            ticket |= {"confirming": first.restart, "verdicts": run.verdicts}
        elif self._parked_by[request.identity.user] >= MAX_PARKED_PER_USER:
            raise CannotAsk(f"{MAX_PARKED_PER_USER} calls wait for answers. Answer those first.")
        state = await self._sealer.seal("request", ticket, ANSWER_SECONDS)
        if "confirming" not in ticket:
            self._park(ticket["id"], run)
        asked = {key: question.request for key, question in questions.items()}
        return {"resultType": "input_required", "inputRequests": asked, "requestState": state}

    async def _redeem(self, state: object, request: Request) -> JsonObject:
        ticket = await self._sealer.unseal("request", state) if isinstance(state, str) else None
        if (
            ticket is None
            or ticket["for"] != _binding(request)
            or not await self._sealer.spend(ticket["id"], ANSWER_SECONDS)
        ):
            why = {"reason": "invalid_request_state"}
            raise ServerError(INVALID_PARAMS, "Invalid or expired requestState", why)
        return ticket

    def _park(self, name: str, run: _ResumableCall) -> None:
        run.request = replace(run.request, channel=_ClosedChannel())
        watcher = self._watchers.start(self._watch(name, run))
        self._parked[name] = run, watcher
        self._parked_by[run.request.identity.user] += 1

    def _unpark(self, name: str) -> "tuple[_ResumableCall, asyncio.Task[None]]":
        run, watcher = self._parked.pop(name)
        self._parked_by -= Counter([run.request.identity.user])
        return run, watcher

    async def _watch(self, name: str, run: _ResumableCall) -> None:
        """Watch a parked call: end it when its state expires, or resume it for another replica."""
        retry = None
        with suppress(TimeoutError):
            async with asyncio.timeout(ANSWER_SECONDS):
                if not self._replicated:
                    await asyncio.Event().wait()
                retry = await self._sealer.collect(f"retry:{name}")
        self._unpark(name)
        if retry is None:
            run.task.cancel()
            return
        run.resume(replace(run.request, params={**run.request.params, **retry}))
        try:
            reply = messages.success(name, await self._advance(run))
        except Exception as error:
            reply = messages.failure(name, error)
        with suppress(StoreError):
            await self._sealer.post(f"reply:{name}", reply, ANSWER_SECONDS)

    async def _hand_over(self, name: str, request: Request) -> JsonObject:
        if not self._replicated:
            raise ServerError(INTERNAL_ERROR, STOPPED)
        retry = {"inputResponses": _answers(request)}
        await self._sealer.post(f"retry:{name}", retry, ANSWER_SECONDS)
        coming = asyncio.create_task(self._sealer.collect(f"reply:{name}"))
        try:
            await asyncio.wait([coming], timeout=HANDOVER_SECONDS)
            if not coming.done() and not await self._sealer.withdraw(f"retry:{name}"):
                await asyncio.wait([coming], timeout=ANSWER_SECONDS)
            if not coming.done():
                raise ServerError(INTERNAL_ERROR, STOPPED)
        finally:
            coming.cancel()
        outcome = messages.outcome_of(coming.result())
        if isinstance(outcome, Exception):
            raise outcome
        return outcome


def _answers(request: Request) -> dict[str, JsonObject]:
    """Anything else in `inputResponses` is no answer, so its question is put again."""
    responses = as_object(request.params.get("inputResponses"))
    return {key: answer for key, answer in responses.items() if isinstance(answer, dict)}


def _binding(request: Request) -> str:
    target = [request.params.get(key) or None for key in ("name", "uri", "arguments")]
    return digest([request.identity.user, request.method, *target])
