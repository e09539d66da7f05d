"""A copy in memory of something that is slow to fetch, so that no request has to fetch it."""

import asyncio
import contextvars
import logging
import math
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Generic, TypeVar

from toolsift.base.errors import ToolsiftError
from toolsift.server.access import Unverifiable

T = TypeVar("T")

RETRY_SECONDS = 2.0
_PATIENCE_SECONDS = 10.0

logger = logging.getLogger(__name__)


class RefreshingCache(Generic[T]):
    """Holds the last copy fetched, and until when it may be used.

    A task fetches in a thread `every` so many seconds. Through an outage a copy `lasts` that long.
    The events let a request ask for a fetch, and wait for the first or the next.
    """

    def __init__(self, what: str, fetch: Callable[[], T], *, every: float, lasts: float) -> None:
        self._what, self._fetch, self._every, self._lasts = what, fetch, every, lasts
        self._copy: T | None = None
        self._good_until = -math.inf
        self.failing = False
        self._wanted = asyncio.Event()
        self._running: asyncio.Event | None = None
        self._next = self._first = asyncio.Event()
        self._task = asyncio.create_task(self._follow(), context=contextvars.Context())

    @property
    def usable(self) -> bool:
        return time.monotonic() <= self._good_until

    async def get(self) -> T:
        if not self._first.is_set():
            await self._wait_for(self._first)
        if self._copy is None or not self.usable:
            raise self._unverifiable()
        return self._copy

    async def fetched_anew(self) -> T:
        """A copy from a fetch that begins after this call. Callers share one fetch."""
        if not self.failing:
            self._wanted.set()
            await self._wait_for(self._next)
        return await self.latest()

    async def latest(self) -> T:
        """The copy, once any fetch under way has ended. It must not be known to be behind."""
        if not self.failing and (ending := self._next if self._wanted.is_set() else self._running):
            await self._wait_for(ending)
        if self.failing:
            raise self._unverifiable()
        return await self.get()

    def close(self) -> None:
        self._task.cancel()

    async def _wait_for(self, fetch: asyncio.Event) -> None:
        try:
            await asyncio.wait_for(fetch.wait(), _PATIENCE_SECONDS)
        except TimeoutError:
            raise self._unverifiable() from None

    def _unverifiable(self) -> Unverifiable:
        return Unverifiable(f"The gateway cannot read {self._what} just now")

    async def _follow(self) -> None:
        try:
            while True:
                self._wanted.clear()
                self._running, self._next = self._next, asyncio.Event()
                await self._fetch_once()
                self._running.set()
                self._running = None
                await asyncio.sleep(0.1)  # However many ask, fetches keep this far apart.
                with suppress(TimeoutError):
                    pause = RETRY_SECONDS if self.failing else self._every
                    await asyncio.wait_for(self._wanted.wait(), pause)
        finally:
            for fetch in filter(None, (self._running, self._next)):
                fetch.set()

    async def _fetch_once(self) -> None:
        try:
            self._copy = await asyncio.to_thread(self._fetch)
        except Exception as error:
            if not self.failing:
                unforeseen = not isinstance(error, ToolsiftError)
                logger.warning("Cannot read %s: %s", self._what, error, exc_info=unforeseen)
            self.failing = True
        else:
            if self.failing:
                logger.info("Can read %s again", self._what)
            self.failing, self._good_until = False, time.monotonic() + self._lasts
