"""Takes what a server sends of its own accord to the caller that it is meant for.

Only Streamable HTTP says which call a question or a log message belongs to. Elsewhere it is
inferred, and never across users.
"""

import asyncio
import itertools
import logging
import time
from collections import OrderedDict, deque
from collections.abc import Callable

from toolsift.base.caller import Caller, Host
from toolsift.base.deadline import Deadline
from toolsift.base.errors import CannotAsk, ServerError
from toolsift.base.jsonvalue import JsonObject, as_object
from toolsift.base.masking import Masker
from toolsift.base.window import window_id
from toolsift.catalog import Tool
from toolsift.protocol.messages import INVALID_REQUEST, METHOD_NOT_FOUND, id_key, is_id
from toolsift.protocol.revisions import LOG_LEVELS, QUESTIONS, RELATED_TASK_KEY
from toolsift.sources.mcp.roots import Roots

_MAX_WAITING_NOTICES = 1000
_FLUSH_SECONDS = 5
_LONGEST_CALL_SECONDS = 3600

logger = logging.getLogger(__name__)


def severity(level: object) -> int:
    return LOG_LEVELS.index(level) if level in LOG_LEVELS else 0


class PendingCall:
    """One request in flight: its deadline, and the notices on their way to its host."""

    __slots__ = (
        "_notices",
        "_progress",
        "_started",
        "asked",
        "caller",
        "deadline",
        "delivery",
        "party",
        "questions",
        "timeout",
        "tool",
    )

    def __init__(self, caller: Caller, timeout: float, tool: Tool | None = None) -> None:
        self.caller = caller
        self.party = caller.user or window_id()
        """Its user, or on the shared gateway its window."""
        self.timeout = timeout
        self.tool = tool
        self.deadline: Deadline | None = None
        """Set while a request is with the server."""
        self.asked = 0
        """How many questions are open with its own host."""
        self.questions = 0
        """How many open questions it may be waiting for. Its clock stands still meanwhile."""
        self._progress: JsonObject = {}
        self._started = time.monotonic()
        self._notices: deque[tuple[str, JsonObject]] | None = None
        self.delivery: asyncio.Task[None] | None = None

    def restart_clock(self) -> None:
        if self.deadline is not None:
            (self.deadline.pause if self.questions else self.deadline.restart)()

    def progress(self, params: JsonObject) -> None:
        # A server that reports progress for ever must still lose its turn.
        if time.monotonic() - self._started < max(_LONGEST_CALL_SECONDS, self.timeout):
            self.restart_clock()
        self._progress = params
        self.tell("notifications/progress", params)

    def still_working(self, message: object) -> None:
        """Progress must rise, and yet leave room for the server's own next figure."""
        last = self._progress.get("progress")
        nudged = round(last + 0.001, 6) if isinstance(last, int | float) else 0
        said = {"message": message} if isinstance(message, str) else {}
        self.progress(self._progress | {"progress": nudged} | said)

    def log(self, params: JsonObject) -> None:
        host = self.caller.host
        if host is not None and severity(params.get("level")) >= severity(host.log_level):
            self.tell("notifications/message", params)

    def tell(self, method: str, params: JsonObject) -> None:
        """Queue a notice for the host. One that reads too slowly loses the oldest."""
        if (host := self.caller.host) is None:
            return
        if self._notices is None:
            self._notices = deque(maxlen=_MAX_WAITING_NOTICES)
        self._notices.append((method, params))
        if self.delivery is None:
            self.delivery = asyncio.create_task(self._deliver(host))

    async def _deliver(self, host: Host) -> None:
        while self._notices:
            try:
                await host.notify(*self._notices.popleft())
            except Exception:
                logger.debug("A host did not take a notice", exc_info=True)
        self.delivery = None

    async def flush(self) -> None:
        """Let what came before a result or a question reach the host before it."""
        if self.delivery is not None:
            await asyncio.wait([self.delivery], timeout=_FLUSH_SECONDS)

    def end(self) -> None:
        if self.delivery is not None:
            self.delivery.cancel()


MAX_OPEN_QUESTIONS = 256
_MAX_PAGES_REMEMBERED = 1000
# How long a server may go on talking about a call that it has answered, or that we gave up.
_AFTER_REPLY_SECONDS = 60
_AFTER_ABANDONING_SECONDS = 600


class Router:
    """Holds one connection's calls in flight, by progress token, and its open questions.

    It also remembers which users called lately, since a server may talk of a call that has ended.
    """

    def __init__(
        self,
        default_host: Callable[[], Host | None],
        on_notice: Callable[[str, JsonObject], None],
        masker: Masker,
        roots: Roots,
    ) -> None:
        self._roots = roots
        self.masker = masker
        self._default_host = default_host
        self._on_notice = on_notice
        self._tokens = itertools.count(1)
        self._calls: dict[int | str, PendingCall] = {}
        self._answered = _RecentUsers(_AFTER_REPLY_SECONDS)
        self._abandoned = _RecentUsers(_AFTER_ABANDONING_SECONDS)
        self._window = window_id()
        self._shared = False
        self._open_questions = 0
        self._asked_for: dict[asyncio.Task[JsonObject], list[PendingCall]] = {}
        self._page_owners: OrderedDict[str, str] = OrderedDict()
        self.idle = asyncio.Event()
        self.idle.set()
        self.called = False
        self.heard = 0
        """Counts signs of life."""

    def enter(self, call: PendingCall) -> int:
        """Note a request as in flight, and return its progress token."""
        token = next(self._tokens)
        self._calls[token] = call
        self.called = True
        self.idle.clear()
        if call.party != self._window:
            self._shared = True
        return token

    def leave(self, token: int, *, answered: bool) -> None:
        call = self._calls.pop(token)
        (self._answered if answered else self._abandoned).add(call.party)
        self.heard += answered
        if not answered:
            for asking, calls in self._asked_for.items():
                if call in calls and not any(other.deadline for other in calls):
                    asking.cancel()
        if not self._calls:
            self.idle.set()

    def notice(self, method: str, params: JsonObject, related: PendingCall | None = None) -> None:
        params = self.masker.known_in(params)
        if method == "notifications/progress":
            token = params.get("progressToken")
            if is_id(token) and (call := self._calls.get(id_key(token))):
                self.heard += 1
                call.progress({k: v for k, v in params.items() if k != "progressToken"})
        elif method == "notifications/message":
            self._log(params, related)
        elif method == "notifications/elicitation/complete":
            self._page_done(method, params)
        else:
            self._on_notice(method, params)

    def _log(self, params: JsonObject, related: PendingCall | None) -> None:
        if related is not None:
            if related.deadline is not None:
                related.log(params)
        elif calls := list(self._calls.values()):
            if self._one_users(calls) and not self._answered.other_than(calls[0].party):
                hosted = [call for call in calls if call.caller.host is not None]
                keen = [call for call in hosted if call.caller.host and call.caller.host.log_level]
                (keen or hosted or calls)[-1].log(params)
        elif not self._shared:
            self._on_notice("notifications/message", params)

    def _page_done(self, method: str, params: JsonObject) -> None:
        """A URL elicitation has been completed, which concerns only the user who was asked."""
        owner = self._page_owners.pop(str(params.get("elicitationId")), None)
        for call in self._calls.values():
            if call.party == owner:
                call.tell(method, params)
                return
        if not self._shared:
            self._on_notice(method, params)

    def _one_users(self, calls: list[PendingCall]) -> bool:
        user = calls[0].party
        alone = all(call.party == user for call in calls)
        return alone and not self._abandoned.other_than(user)

    async def answer(
        self, method: str, params: JsonObject, related: PendingCall | None = None
    ) -> JsonObject:
        """Answer a request from a legacy server. Raises `ServerError` to refuse it."""
        if method == "ping":
            return {}
        if method not in QUESTIONS:
            raise ServerError(METHOD_NOT_FOUND, "Method not found")
        if self._open_questions >= MAX_OPEN_QUESTIONS:
            raise ServerError(INVALID_REQUEST, "Too many requests are waiting for an answer.")
        self._open_questions += 1
        try:
            answer = await self._ask(method, self.masker.known_in(params), related)
        except CannotAsk as error:
            if method == "roots/list":
                return {"roots": []}
            raise ServerError(INVALID_REQUEST, str(error)) from None
        finally:
            self._open_questions -= 1
        # The answer must name the task too, of which the client was told nothing.
        if task := as_object(params.get("_meta")).get(RELATED_TASK_KEY):
            return answer | {"_meta": as_object(answer.get("_meta")) | {RELATED_TASK_KEY: task}}
        return answer

    async def _ask(
        self, method: str, params: JsonObject, related: PendingCall | None
    ) -> JsonObject:
        calls = [related] if related else list(self._calls.values())
        sole_host = None if self._shared else self._default_host()
        if method == "roots/list" and (not calls or self._roots.expected):
            return await self._roots.answer(sole_host)
        if not calls:
            if (host := sole_host) is None:
                raise CannotAsk("No client is there to ask outside a call.")
            return await host.ask(method, params)
        if related is None and not self._one_users(calls):
            raise CannotAsk(
                "Several users are calling this server, and its request does not say which call "
                "it belongs to. Try the call again."
            )
        call = _likeliest(calls, QUESTIONS[method])
        if call is None or (host := call.caller.host) is None:
            raise CannotAsk(f"The client does not support {QUESTIONS[method]}.")
        self._note_page(params, call)
        # Each of them may be the one that waits, so all of their clocks stop.
        hold_clocks(calls, +1)
        call.asked += 1
        asking = asyncio.create_task(_put(call, host, method, params))
        self._asked_for[asking] = calls
        try:
            await asyncio.wait([asking])
            if asking.cancelled():
                raise CannotAsk("The call was cancelled.")
            return asking.result()
        finally:
            asking.cancel()
            del self._asked_for[asking]
            call.asked -= 1
            hold_clocks(calls, -1)

    def _note_page(self, params: JsonObject, call: PendingCall) -> None:
        if isinstance(page := params.get("elicitationId"), str):
            self._page_owners[page] = call.party
            if len(self._page_owners) > _MAX_PAGES_REMEMBERED:
                self._page_owners.popitem(last=False)


async def _put(call: PendingCall, host: Host, method: str, params: JsonObject) -> JsonObject:
    await call.flush()
    return await host.ask(method, params)


def hold_clocks(calls: list[PendingCall], step: int) -> None:
    for call in calls:
        call.questions += step
        call.restart_clock()


def _likeliest(calls: list[PendingCall], capability: str) -> PendingCall | None:
    """Which of one user's calls a question is about.

    Tools tend to ask as they start, so it is the tool called last; and its calls ask in order.
    """
    able = [
        call
        for call in calls
        if call.deadline and call.caller.host and capability in call.caller.host.capabilities
    ]
    free = [call for call in able if not call.asked] or able
    return next((call for call in free if call.tool is free[-1].tool), None)


class _RecentUsers:
    """Whether anyone but a given user was noted lately. The last two users are enough to tell."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._last: tuple[str, float] | None = None
        self._before: tuple[str, float] | None = None

    def add(self, user: str) -> None:
        if self._last is not None and self._last[0] != user:
            self._before = self._last
        self._last = user, time.monotonic()

    def other_than(self, user: str) -> bool:
        since = time.monotonic() - self._seconds
        return any(
            seen and seen[0] != user and seen[1] > since for seen in (self._last, self._before)
        )
