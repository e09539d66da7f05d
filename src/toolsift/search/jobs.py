"""Work in the background that a search may wait for, but only while it promises to be short."""

import atexit
import threading
import time
import weakref
from collections.abc import Callable
from contextvars import copy_context
from typing import Any, Generic, TypeVar

T = TypeVar("T")

_GRACE_SECONDS = 2.5
_STOP_SECONDS = 3.0
_running: "weakref.WeakSet[Job[Any]]" = weakref.WeakSet()


class CancelledError(Exception):
    pass


class Job(Generic[T]):
    """Runs in a daemon thread, so that a stalled download never holds up an exit."""

    def __init__(self, work: Callable[["Job[T]"], T | None]) -> None:
        self.value: T | None = None
        self.started = time.monotonic()
        self.done = threading.Event()
        self._not_soon = threading.Event()
        self._cancelled = self._downloading = False
        self._thread = threading.Thread(
            target=copy_context().run, args=[self._run, work], name="toolsift-index"
        )
        self._thread.daemon = True
        _running.add(self)
        self._thread.start()

    def _run(self, work: Callable[["Job[T]"], T | None]) -> None:
        try:
            self.value = work(self)
        except CancelledError:
            pass
        finally:
            self.done.set()
            self._not_soon.set()

    def checkpoint(self, *, long: bool = False, downloading: bool = False) -> None:
        """For the work to call between steps, with what lies ahead."""
        self._downloading = downloading
        if long or downloading:
            self._not_soon.set()
        if self._cancelled:
            raise CancelledError

    def result(self, *, patient: bool) -> T | None:
        if patient:
            self.done.wait()
        else:
            self._not_soon.wait(self.started + _GRACE_SECONDS - time.monotonic())
        return self.value

    def cancel(self) -> None:
        self._cancelled = True
        self.done.set()
        self._not_soon.set()

    def stop(self) -> None:
        self.cancel()
        if not self._downloading:
            self._thread.join(_STOP_SECONDS)


@atexit.register
def _stop_all() -> None:
    """A thread that is inside ONNX Runtime when the interpreter ends would abort the process."""
    for job in list(_running):
        job.stop()
