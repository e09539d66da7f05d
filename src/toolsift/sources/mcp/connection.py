"""Requests to one running server, the same whichever era it speaks."""

import asyncio
import time
from contextlib import suppress

from toolsift.base.caller import Host
from toolsift.base.deadline import Deadline
from toolsift.base.errors import CannotAsk, ServerError, SignInRequired, SourceError
from toolsift.base.jsonvalue import JsonObject, as_object
from toolsift.base.tasks import BackgroundTasks, within
from toolsift.protocol import ConnectionClosed, RequestTimeout, UnreadableReply
from toolsift.protocol.revisions import (
    LOG_LEVEL_KEY,
    LOG_LEVELS,
    MODERN_VERSIONS,
    QUESTIONS,
    RELATED_TASK_KEY,
    SERVER_INFO_KEY,
    SUBSCRIPTION_KEY,
    TASKS_EXTENSION,
)
from toolsift.sources.mcp import tasks
from toolsift.sources.mcp.handshake import Greeting, envelope
from toolsift.sources.mcp.routing import (
    MAX_OPEN_QUESTIONS,
    PendingCall,
    Router,
    hold_clocks,
    severity,
)
from toolsift.sources.mcp.transport import HttpFailure, Transport, Unreachable

MAX_QUESTION_ROUNDS = 32
_BUSY_PAUSE_SECONDS = 0.1
_SET_LEVEL_SECONDS = 2
_CANCEL_SECONDS = 5
_TRACE_KEYS = {"traceparent", "tracestate", "baggage"}


class Unanswerable(SourceError):
    """The server stopped a call to ask something, and got no answer."""


def capabilities_of(host: Host | None) -> JsonObject:
    """Those of a host's capabilities that pass through the gateway."""
    if host is None:
        return {}
    declared = host.capabilities
    return {name: declared[name] for name in QUESTIONS.values() if name in declared}


def without_era(result: JsonObject) -> JsonObject:
    """Remove, in place, the fields that belong to this hop alone."""
    for field in ("resultType", "ttlMs", "cacheScope"):
        result.pop(field, None)
    if isinstance(meta := result.get("_meta"), dict):
        for key in (SERVER_INFO_KEY, SUBSCRIPTION_KEY, RELATED_TASK_KEY):
            meta.pop(key, None)
        if not meta:
            del result["_meta"]
    return result


class Connection:
    """A transport after its handshake. Holds the era, and the log level of a legacy server."""

    def __init__(
        self, transport: Transport, router: Router, greeting: Greeting, extensions: JsonObject
    ) -> None:
        self.transport = transport
        self.router = router
        self.greeting = greeting
        self.extensions = extensions
        self._cancellations = BackgroundTasks()
        self.modern = greeting.revision in MODERN_VERSIONS
        self._log_severity = len(LOG_LEVELS) if "logging" in greeting.capabilities else 0

    async def send(self, method: str, params: JsonObject | None = None) -> JsonObject:
        """A request of the gateway's own, with no deadline."""
        if self.modern:
            declared = {"extensions": self.extensions} if self.extensions else {}
            params = {**(params or {}), "_meta": envelope(declared)}
        return await self.transport.request(method, params or {})

    async def run(self, method: str, params: JsonObject, call: PendingCall) -> JsonObject:
        """A caller's request, through to its final result."""
        level = call.caller.host.log_level if call.caller.host else None
        if not self.modern and level is not None and severity(level) < self._log_severity:
            await self._set_log_level(level)
        # A task costs polls and time, so there is one only where the tool cannot do without.
        as_task = tasks.requires_task(call.tool)
        if as_task and not self.modern and tasks.offers_tasks(self.greeting.capabilities):
            params = {**params, "task": {}}
        try:
            try:
                meta = self._meta(call, as_task)
                result = await self._round(method, params, meta, call)
            except ServerError as error:
                if as_task or not (self.modern and call.tool and tasks.demands_tasks(error)):
                    raise
                meta = self._meta(call, True)
                result = await self._round(method, params, meta, call)
            if self.modern and result.get("resultType") == "input_required":
                result = await self._continue(method, params, meta, call, result)
        finally:
            call.end()
        if (kind := result.get("resultType")) not in (None, "complete"):
            raise UnreadableReply(f"it answered with an unknown kind of result, {kind!r:.60}")
        return without_era(result)

    def _meta(self, call: PendingCall, as_task: bool) -> JsonObject:
        caller, host = call.caller, call.caller.host
        meta = dict(caller.meta or {})
        if caller.trace:  # The gateway's own trace context takes the place of the client's.
            meta = {key: meta[key] for key in meta.keys() - _TRACE_KEYS} | dict(caller.trace)
        if not self.modern:
            return meta
        offered = host.capabilities if host else {}
        declared = capabilities_of(host) if offered else {}
        extensions = self.extensions if "extensions" in offered else {}
        if extensions or as_task:
            declared["extensions"] = extensions | ({TASKS_EXTENSION: {}} if as_task else {})
        if host is not None and host.log_level is not None:
            meta[LOG_LEVEL_KEY] = host.log_level
        return meta | envelope(declared)

    async def _set_log_level(self, level: str) -> None:
        """A legacy server has one level for everyone, so it gets the lowest that anyone wants."""
        self._log_severity = severity(level)
        with suppress(SourceError, TimeoutError):
            async with asyncio.timeout(_SET_LEVEL_SECONDS):
                await self.send("logging/setLevel", {"level": level})

    async def _round(
        self, method: str, params: JsonObject, meta: JsonObject, call: PendingCall
    ) -> JsonObject:
        token = self.router.enter(call)
        params = {**params, "_meta": {**meta, "progressToken": token}}
        answered = False
        try:
            with Deadline(call.timeout) as call.deadline:
                result = await self.transport.request(method, params, call)
                if call.tool and not result.get("content") and (task := tasks.task_in(result)):
                    result = await self._follow(task, meta, call)
            answered = True
            return result
        except TimeoutError:
            raise RequestTimeout(f"it gave no reply or progress for {call.timeout:g} s") from None
        except (ServerError, UnreadableReply):
            answered = True
            raise
        finally:
            call.deadline = None
            self.router.leave(token, answered=answered)
            if answered and call.delivery:
                await call.flush()

    async def _follow(self, task: JsonObject, meta: JsonObject, call: PendingCall) -> JsonObject:
        masker = self.router.masker

        async def send(method: str, params: JsonObject) -> JsonObject:
            # Whatever becomes of this request, the call itself ran.
            try:
                return await self.transport.request(method, {**params, "_meta": meta}, call)
            except (ConnectionClosed, Unreachable, SignInRequired):
                raise ConnectionClosed(written=True) from None
            except HttpFailure as error:
                raise UnreadableReply(str(error)) from None

        async def ask(questions: JsonObject) -> JsonObject:
            hold_clocks([call], +1)
            try:
                return await _ask_all(call.caller.host, masker.known_in(questions))
            finally:
                hold_clocks([call], -1)

        async def cancel() -> None:
            with suppress(SourceError):
                await within(_CANCEL_SECONDS, send("tasks/cancel", follower.reference))

        follower = tasks.Follower(task, call, send, masker)
        try:
            return await (follower.modern_result(ask) if self.modern else follower.legacy_result())
        finally:
            if follower.unfinished:
                self._cancellations.start(cancel())

    async def _continue(
        self,
        method: str,
        params: JsonObject,
        meta: JsonObject,
        call: PendingCall,
        result: JsonObject,
    ) -> JsonObject:
        """Answer a modern server's questions. A retry is the same call, continued."""
        rounds = 0
        give_up = time.monotonic() + call.timeout
        while result.get("resultType") == "input_required":
            reply: JsonObject = {}
            if result.get("requestState") is not None:
                reply["requestState"] = result["requestState"]
            if questions := as_object(result.get("inputRequests")):
                if (rounds := rounds + 1) > MAX_QUESTION_ROUNDS:
                    raise Unanswerable(f"it asked for input more than {MAX_QUESTION_ROUNDS} times")
                questions = self.router.masker.known_in(questions)
                reply["inputResponses"] = await _ask_all(call.caller.host, questions)
                give_up = time.monotonic() + call.timeout
            elif not reply:
                raise UnreadableReply("it asked for input without saying what input")
            elif time.monotonic() > give_up:
                raise RequestTimeout(f"it was still not ready after {call.timeout:g} s")
            else:
                await asyncio.sleep(_BUSY_PAUSE_SECONDS)
            try:
                result = await self._round(method, {**params, **reply}, meta, call)
            except (ConnectionClosed, Unreachable, SignInRequired):
                # Whatever became of this round, the first one ran.
                raise ConnectionClosed(written=True) from None
        return result


async def _ask_all(host: Host | None, questions: JsonObject) -> JsonObject:
    """Ask together, so that a modern host gets them in one round too."""
    if len(questions) > MAX_OPEN_QUESTIONS:
        raise Unanswerable(f"it asked more than {MAX_OPEN_QUESTIONS} questions at once")
    asking = [asyncio.create_task(_ask(host, key, as_object(q))) for key, q in questions.items()]
    try:
        return dict(zip(questions, await asyncio.gather(*asking), strict=True))
    finally:
        for task in asking:
            task.cancel()


async def _ask(host: Host | None, key: str, question: JsonObject) -> JsonObject:
    method = question.get("method")
    if not isinstance(method, str) or method not in QUESTIONS:
        raise Unanswerable(f"it asked for input of an unknown kind, {method!r:.60}")
    try:
        if host is None:
            raise CannotAsk
        return await host.ask(method, as_object(question.get("params")), key=key)
    except CannotAsk:
        if method == "roots/list":
            return {"roots": []}
        raise Unanswerable(
            f"it needs {QUESTIONS[method]}, which this client does not offer. "
            "Call it from a client that does"
        ) from None
