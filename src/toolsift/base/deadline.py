"""A time limit that does not run while this process is stopped, or its machine sleeps."""

import asyncio
from typing import Self

_LONGEST_STEP = 1.0
_ABSENCE = 0.25
"""A timer that is this late shows that the process was away."""
_LAST_LOOK = 0.02


class Deadline:
    """As `asyncio.timeout`. It counts its time down in steps, and repeats a step that came late.

    On waking, timers fire before pipes are read, so a plain one would drop the reply that waits.
    """

    __slots__ = ("_cancelling", "_expired", "_left", "_loop", "_seconds", "_task", "_timer")

    def __init__(self, seconds: float) -> None:
        self._seconds = self._left = seconds
        self._expired = False

    def __enter__(self) -> Self:
        self._loop = asyncio.get_running_loop()
        task = asyncio.current_task(self._loop)
        assert task is not None
        self._task, self._cancelling = task, task.cancelling()
        self._step()
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._timer.cancel()
        # Where somebody else has cancelled the task too, that stands.
        ours_alone = self._expired and self._task.uncancel() <= self._cancelling
        if ours_alone and kind is asyncio.CancelledError:
            raise TimeoutError from error

    def pause(self) -> None:
        self._timer.cancel()

    def restart(self) -> None:
        """Give it its whole time again, unless that has run out."""
        self.pause()
        self._left = self._seconds
        if not self._expired:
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
            self._timer = self._loop.call_later(_LAST_LOOK, self._expire)

    def _expire(self) -> None:
        self._expired = True
        self._task.cancel()
