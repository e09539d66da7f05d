"""Ties a successful call to the search that led to it."""

import time
from collections import OrderedDict, deque
from collections.abc import Sequence
from dataclasses import dataclass

from toolsift.retrieval.hits import Hits

_REMEMBERED_SECONDS = 300
_SEARCHES_PER_USER = 4
_USERS = 10_000


@dataclass(slots=True)
class _Search:
    queries: Sequence[str]
    needs: dict[str, int]
    time: float
    served: set[int]


class RecentSearches:
    def __init__(self) -> None:
        self._by_user: OrderedDict[str, deque[_Search]] = OrderedDict()

    def remember(self, user: str, queries: Sequence[str], hits: Hits) -> None:
        searches = self._by_user.setdefault(user, deque(maxlen=_SEARCHES_PER_USER))
        needs = {hit.name: hit.need for hit in hits}
        searches.appendleft(_Search(queries, needs, time.monotonic(), set()))
        self._by_user.move_to_end(user)
        if len(self._by_user) > _USERS:
            self._by_user.popitem(last=False)

    def query_behind(self, user: str, tool: str, *, listed: bool) -> str | None:
        """The query that this call answers. Each query is answered once.

        A tool that the search missed counts too, if it is the very next thing called and the
        model did not have it `listed` anyway: those are the misses worth learning.
        """
        oldest = time.monotonic() - _REMEMBERED_SECONDS
        searches = [search for search in self._by_user.get(user, ()) if search.time > oldest]
        if not searches:
            return None
        search = next((search for search in searches if tool in search.needs), searches[0])
        need = search.needs.get(tool, 0)
        missed = tool not in search.needs
        if need in search.served or (missed and (listed or len(search.queries) > 1)):
            return None
        search.served.add(need)
        return search.queries[need]
