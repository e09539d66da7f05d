"""A time limit that does not run while this process is stopped, or its machine sleeps."""

import asyncio
from types import TracebackType
from typing import Self

_LONGEST_STEP = 1.0
_ABSENCE = 0.25
"""A timer that is this late shows that the process was away."""
_LAST_LOOK = 0.02


class Deadline:
    """As `asyncio.timeout`. It counts its time down in steps, and repeats a step that came late.

    On waking, timers fire before pipes are read, so a plain one would drop the reply that waits.
    """

    __slots__ = ("_left", "_loop", "_seconds", "_timeout", "_timer")

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._loop = asyncio.get_running_loop()
        self._timeout = asyncio.timeout(None)
        self._timer: asyncio.TimerHandle | None = None
        self._left = seconds

    async def __aenter__(self) -> Self:
        await self._timeout.__aenter__()
        self.restart()
        return self

    async def __aexit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self.pause()
        await self._timeout.__aexit__(kind, error, traceback)

    def pause(self) -> None:
        if self._timer is not None:
            self._timer.cancel()

    def restart(self) -> None:
        """Give it its whole time again, unless that has run out."""
        self.pause()
        self._left = self._seconds
        if self._timeout.when() is None:
            self._step()

    def _step(self) -> None:
        step = min(self._left, self._seconds / 4, _LONGEST_STEP)
        self._timer = self._loop.call_later(step, self._count, step, self._loop.time() + step)

    def _count(self, step: float, due: float) -> None:
        if (late := self._loop.time() - due) < _ABSENCE:
            self._left -= step + max(late, 0)
        if self._left > 0:
            self._step()
        else:
            self._timer = self._loop.call_later(_LAST_LOOK, self._timeout.reschedule, 0)
