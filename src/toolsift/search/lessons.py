"""Tells search, in the background, which searches led to which calls.

Replicas keep each user's last searches in the store, in format version 1, because the call may
reach another replica than its search did.
"""

import asyncio
import logging
import time
from collections import defaultdict, deque
from collections.abc import Coroutine, Sequence
from typing import Any, NamedTuple

from toolsift.base.errors import StoreError
from toolsift.base.masking import Masker
from toolsift.search import recent
from toolsift.search.hits import Hits
from toolsift.search.recent import RecentSearches, Search
from toolsift.search.searcher import Searcher
from toolsift.store.interface import Store

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1
_KIND = "searches"
_BATCH_SECONDS = 0.2
_MAX_WAITING = 10_000
_LONGEST_QUERY = 2000
"""No more than the audit log keeps."""


class _Called(NamedTuple):
    tool: str
    listed: bool
    time: float


class Lessons:
    def __init__(self, searcher: Searcher, store: Store, masker: Masker) -> None:
        self._searcher = searcher
        self._store = store
        self._masker = masker
        self._recent = RecentSearches()
        self._waiting: deque[tuple[str, Search | _Called]] = deque(maxlen=_MAX_WAITING)
        self._sharing: asyncio.Task[None] | None = None
        self._tasks: set[asyncio.Task[None]] = set()

    def searched(self, user: str, queries: Sequence[str], hits: Hits) -> None:
        if self._store.shared:
            kept = [self._masker.text(q) if len(q) <= _LONGEST_QUERY else "" for q in queries]
            self._share(user, recent.search_of(kept, hits))
        else:
            self._recent.remember(user, queries, hits)

    def called(self, user: str, tool: str, *, listed: bool) -> None:
        if self._store.shared:
            self._share(user, _Called(tool, listed, time.time()))
        elif query := self._recent.query_behind(user, tool, listed=listed):
            self._start(self._searcher.learn(self._masker.text(query), tool, user))

    async def aclose(self) -> None:
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _start(self, work: Coroutine[Any, Any, None]) -> "asyncio.Task[None]":
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    def _share(self, user: str, event: Search | _Called) -> None:
        self._waiting.append((user, event))
        if self._sharing is None or self._sharing.done():
            self._sharing = self._start(self._share_all())

    async def _share_all(self) -> None:
        """In batches, so that a burst of calls costs each user one read."""
        while self._waiting:
            await asyncio.sleep(_BATCH_SECONDS)
            by_user: defaultdict[str, list[Search | _Called]] = defaultdict(list)
            while self._waiting:
                user, event = self._waiting.popleft()
                by_user[user].append(event)
            try:
                for user, events in by_user.items():
                    for query, tool in await asyncio.to_thread(self._apply, user, events):
                        await self._searcher.learn(query, tool, user)
            except StoreError as error:
                logger.debug("Some searches were not learned from: %s", error)

    def _apply(self, user: str, events: list[Search | _Called]) -> list[tuple[str, str]]:
        """When two replicas write at once, a lesson is lost or counts twice. Neither harms."""
        saved = self._store.get(_KIND, user) or {"version": FORMAT_VERSION, "searches": []}
        if saved.get("version") != FORMAT_VERSION:
            return []
        searches, lessons = saved["searches"], []
        for event in events:
            if not isinstance(event, _Called):
                searches = recent.with_search(searches, event)
            elif query := recent.serve_query(searches, *event):
                lessons.append((query, event.tool))
        if lessons or searches is not saved["searches"]:
            expires = time.time() + recent.REMEMBERED_SECONDS
            self._store.put(_KIND, user, {**saved, "searches": searches}, expires)
        return lessons
