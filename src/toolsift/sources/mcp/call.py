"""One request in flight: its deadline, and the notices on their way to its host."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Callable

from toolsift.base.caller import Caller, Host
from toolsift.base.jsonvalue import JsonObject
from toolsift.catalog import Tool
from toolsift.protocol.revisions import LOG_LEVELS

_MAX_WAITING_NOTICES = 1000
_FLUSH_SECONDS = 5
_LONGEST_CALL_SECONDS = 3600

logger = logging.getLogger(__name__)


def severity(level: object) -> int:
    return LOG_LEVELS.index(level) if level in LOG_LEVELS else 0


class Call:
    __slots__ = (
        "_courier",
        "_notices",
        "_started",
        "asked",
        "caller",
        "deadline",
        "on_abandon",
        "questions",
        "timeout",
        "tool",
    )

    def __init__(self, caller: Caller, timeout: float, tool: Tool | None = None) -> None:
        self.caller = caller
        self.timeout = timeout
        self.tool = tool
        self.deadline: asyncio.Timeout | None = None
        """Set while a request is with the server."""
        self.asked = 0
        """How many questions are open with its own host."""
        self.questions = 0
        """How many open questions it may be waiting for. Its clock stands still meanwhile."""
        self.on_abandon: Callable[[], None] | None = None
        self._started = time.monotonic()
        self._notices: deque[tuple[str, JsonObject]] | None = None
        self._courier: asyncio.Task[None] | None = None

    def restart_clock(self) -> None:
        if self.deadline is not None and not self.deadline.expired():
            now = asyncio.get_running_loop().time()
            self.deadline.reschedule(None if self.questions else now + self.timeout)

    def progress(self, params: JsonObject) -> None:
        # A server that reports progress for ever must still lose its turn.
        if time.monotonic() - self._started < max(_LONGEST_CALL_SECONDS, self.timeout):
            self.restart_clock()
        self.tell("notifications/progress", params)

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
        if self._courier is None:
            self._courier = asyncio.create_task(self._deliver(host))

    async def _deliver(self, host: Host) -> None:
        while self._notices:
            try:
                await host.notify(*self._notices.popleft())
            except Exception:
                logger.debug("A host did not take a notice", exc_info=True)
        self._courier = None

    async def flush(self) -> None:
        """Let what came before a result or a question reach the host before it."""
        if self._courier is not None:
            await asyncio.wait([self._courier], timeout=_FLUSH_SECONDS)

    def end(self) -> None:
        if self._courier is not None:
            self._courier.cancel()
