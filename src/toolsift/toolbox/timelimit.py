"""Keeps the checks on a call's arguments from stalling other calls.

Nearly all take microseconds, so each starts on the event loop. One that proves slow, or knows that
it will be, is run again in a thread. A check changes nothing, so it can run twice.
"""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import TYPE_CHECKING, TypeVar

from toolsift.base.errors import Refusal

if TYPE_CHECKING:
    import regex

LOOP_SECONDS = 0.002
THREAD_SECONDS = 1.0
"""What all the backtracking patterns of one call may take together."""

T = TypeVar("T")


@dataclass(slots=True)
class _Allowance:
    seconds: float
    on_loop: bool
    exceeded: bool = False


class _NeedsThread(BaseException):
    """No `Exception`, so that a check's own handlers let it through."""


_allowance: ContextVar[_Allowance | None] = ContextVar("allowance", default=None)


async def without_stalling(check: Callable[[], T]) -> T:
    allowance = _Allowance(LOOP_SECONDS, on_loop=True)
    token = _allowance.set(allowance)
    try:
        verdict = check()
        if not allowance.exceeded:
            return verdict
    except _NeedsThread:
        pass
    except Refusal:
        if not allowance.exceeded:
            raise
    finally:
        _allowance.reset(token)
    context = copy_context()
    context.run(_allowance.set, _Allowance(THREAD_SECONDS, on_loop=False))
    return await asyncio.get_running_loop().run_in_executor(_threads(), context.run, check)


def leave_the_loop() -> None:
    """Called before slow work: if the check is on the event loop, it starts again in a thread."""
    if (allowance := _allowance.get()) and allowance.on_loop:
        raise _NeedsThread


def backtracking_search(pattern: str, text: str) -> bool | None:
    """Whether it matches; None if that is not known in time. Raises `ValueError` for its syntax."""
    compiled = _compiled(pattern)
    allowance = _allowance.get() or _Allowance(THREAD_SECONDS, on_loop=False)
    started = time.thread_time()
    try:
        if allowance.seconds > 0:
            found = compiled.search(
                text, timeout=allowance.seconds, concurrent=not allowance.on_loop
            )
            return found is not None
    except (TimeoutError, MemoryError):
        allowance.seconds = 0
    finally:
        allowance.seconds -= time.thread_time() - started
    allowance.exceeded = True
    return None


@lru_cache(maxsize=1024)
def _compiled(pattern: str) -> "regex.Pattern[str]":
    import regex

    try:
        return regex.compile(pattern, regex.VERSION0)
    except (regex.error, OverflowError, RecursionError) as error:
        raise ValueError(str(error)) from None


@cache
def _threads() -> ThreadPoolExecutor:
    """Their own, so that a burst of slow checks does not keep the store waiting."""
    return ThreadPoolExecutor(4, "toolsift-checks")
