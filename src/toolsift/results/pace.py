"""Sharing the interpreter with the event loop.

A busy thread gives up the GIL only after another has waited 5 ms for it, and the loop needs it
again after every system call. So long work goes in small pieces, and pauses between them.
"""

import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

_WORK_SECONDS = 0.001
_PAUSE_SECONDS = 0.00002

_next_pause = 0.0

T = TypeVar("T")


def breathe() -> None:
    global _next_pause
    if time.perf_counter() > _next_pause:
        time.sleep(_PAUSE_SECONDS)
        _next_pause = time.perf_counter() + _WORK_SECONDS


def paced(items: Iterable[T]) -> Iterator[T]:
    for number, item in enumerate(items):
        if not number & 63:
            breathe()
        yield item
