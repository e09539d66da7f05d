"""Ties a successful call to the search that led to it."""

import time
from collections import OrderedDict
from collections.abc import Sequence
from typing import TypedDict

from toolsift.search.hits import Hits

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
    needs = {hit.name: hit.need for hit in hits}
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
