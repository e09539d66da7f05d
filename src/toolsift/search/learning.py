"""Learning from use: ties a successful call to the search that led to it, in the background.

Replicas keep each user's last searches in the store, in format version 1, because the call may
reach another replica than its search did.
"""

import asyncio
import logging
import time
from collections import OrderedDict, defaultdict, deque
from collections.abc import Sequence
from typing import NamedTuple, TypedDict

from toolsift.base.errors import StoreError
from toolsift.base.masking import Masker
from toolsift.base.tasks import BackgroundTasks
from toolsift.search.hits import Hits
from toolsift.search.searcher import Searcher
from toolsift.store.interface import Store

REMEMBERED_SECONDS = 300
_SEARCHES_PER_USER = 4
_USERS = 10_000


class Search(TypedDict):
    queries: list[str]
    needs: dict[str, int]
    """For each hit, which of the queries it answers."""
    time: float
    served: list[int]


def search_of(queries: Sequence[str], hits: Hits) -> Search:
    needs = {hit.name: hit.need for hit in (*hits, *hits.further)}
    return Search(queries=list(queries), needs=needs, time=time.time(), served=[])


def with_search(searches: Sequence[Search], search: Search) -> list[Search]:
    """One user's searches, newest first."""
    return [search, *searches][:_SEARCHES_PER_USER]


def serve_query(searches: Sequence[Search], tool: str, listed: bool, now: float) -> str | None:
    """The query that this call answers. Each query is answered once.

    A tool that the search missed counts too, if it is the very next thing called and the
    model did not have it `listed` anyway: those are the misses worth learning.
    """
    searches = [search for search in searches if 0 <= now - search["time"] < REMEMBERED_SECONDS]
    if not searches:
        return None
    search = next((search for search in searches if tool in search["needs"]), searches[0])
    need = search["needs"].get(tool, 0)
    missed = tool not in search["needs"]
    if need in search["served"] or (missed and (listed or len(search["queries"]) > 1)):
        return None
    search["served"].append(need)
    return search["queries"][need]


class RecentSearches:
    def __init__(self) -> None:
        self._by_user: OrderedDict[str, list[Search]] = OrderedDict()

    def remember(self, user: str, queries: Sequence[str], hits: Hits) -> None:
        self._by_user[user] = with_search(self._by_user.pop(user, ()), search_of(queries, hits))
        if len(self._by_user) > _USERS:
            self._by_user.popitem(last=False)

    def query_behind(self, user: str, tool: str, *, listed: bool) -> str | None:
        return serve_query(self._by_user.get(user, ()), tool, listed, time.time())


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


class Learner:
    """Holds each user's last searches until a call answers one.

    With a shared store it holds only the events that wait to be written there in a batch, so that
    no search or call waits for the database.
    """

    def __init__(self, searcher: Searcher, store: Store, masker: Masker) -> None:
        self._searcher = searcher
        self._store = store
        self._masker = masker
        self._recent = RecentSearches()
        self._waiting: deque[tuple[str, Search | _Called]] = deque(maxlen=_MAX_WAITING)
        self._sharing: asyncio.Task[None] | None = None
        self._tasks = BackgroundTasks()

    def searched(self, user: str, queries: Sequence[str], hits: Hits) -> None:
        if self._store.shared:
            kept = [self._masker.text(q) if len(q) <= _LONGEST_QUERY else "" for q in queries]
            self._share(user, search_of(kept, hits))
        else:
            self._recent.remember(user, queries, hits)

    def called(self, user: str, tool: str, *, listed: bool) -> None:
        if self._store.shared:
            self._share(user, _Called(tool, listed, time.time()))
        elif query := self._recent.query_behind(user, tool, listed=listed):
            self._tasks.start(self._searcher.learn(self._masker.text(query), tool, user))

    async def aclose(self) -> None:
        await self._tasks.wait()

    def _share(self, user: str, event: Search | _Called) -> None:
        self._waiting.append((user, event))
        if self._sharing is None or self._sharing.done():
            self._sharing = self._tasks.start(self._share_all())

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
        """When two replicas write at once, a use is lost or counts twice. Neither harms."""
        saved = self._store.get(_KIND, user) or {"version": FORMAT_VERSION, "searches": []}
        if saved.get("version") != FORMAT_VERSION:
            return []
        searches, uses = saved["searches"], []
        for event in events:
            if not isinstance(event, _Called):
                searches = with_search(searches, event)
            elif query := serve_query(searches, *event):
                uses.append((query, event.tool))
        if uses or searches is not saved["searches"]:
            expires = time.time() + REMEMBERED_SECONDS
            self._store.put(_KIND, user, {**saved, "searches": searches}, expires)
        return uses
