"""What a user's searches led to: a request like one that a tool has served lifts that tool."""

import math
import threading
from collections.abc import Iterable

import numpy as np

from toolsift.search.dense import Space
from toolsift.search.models.embedder import Floats
from toolsift.search.request import Request, read_request

MAX_USES = 1000
_EMBEDDED_PER_SEARCH = 8
_ALIKE_IN_MEANING = 0.45
_ALIKE_IN_WORDS = 0.3


class History:
    """One user's newest uses. Their vectors are never stored, so forgetting leaves nothing."""

    WEIGHT = 6.0

    def __init__(self, uses: Iterable[tuple[str, str]] = ()) -> None:
        self._tools: dict[str, dict[str, None]] = {}
        self._terms: dict[str, frozenset[str]] = {}
        self._vectors: dict[str, dict[str, Floats]] = {}
        self._lock = threading.Lock()
        self.replace(uses)

    def __len__(self) -> int:
        return len(self._tools)

    def replace(self, uses: Iterable[tuple[str, str]]) -> None:
        """Hold just these queries and tools, oldest first."""
        tools: dict[str, dict[str, None]] = {}
        for query, tool in uses:
            tools[query] = tools.pop(query, {}) | {tool: None}
        terms = {query: self._terms.get(query) or _terms(query) for query in tools}
        with self._lock:
            self._tools, self._terms = tools, terms
            for model, vectors in self._vectors.items():
                self._vectors[model] = {query: vectors[query] for query in vectors.keys() & tools}

    def add(self, query: str, tool: str) -> None:
        uses = [(past, name) for past, names in self._tools.items() for name in names]
        self.replace([*uses, (query, tool)][-MAX_USES:])

    def likeness(self, request: Request, dense: tuple[Space, Floats] | None) -> dict[str, float]:
        """For each tool, from 0 to 1, how like the request is to the nearest that it served."""
        asked = frozenset(request.parts[0].terms)
        with self._lock:
            tools = self._tools
            overlap = {query: _overlap(asked, terms) for query, terms in self._terms.items()}
        alike = {query: _above(value, _ALIKE_IN_WORDS) for query, value in overlap.items()}
        if dense:
            alike |= self._by_meaning(overlap, *dense)
        best: dict[str, float] = {}
        for query, value in alike.items():
            for tool in tools[query] if value else ():
                best[tool] = max(best.get(tool, 0), value)
        return best

    def _by_meaning(
        self, overlap: dict[str, float], space: Space, asked: Floats
    ) -> dict[str, float]:
        with self._lock:
            known = dict(self._vectors.get(space.embedder.name, {}))
        # After a restart they are embedded a few at a time, the likeliest and newest first.
        waiting = sorted(
            (q for q in reversed(overlap) if q not in known), key=lambda q: -overlap[q]
        )
        for query in waiting[:_EMBEDDED_PER_SEARCH]:
            known[query] = space.vectors_of(read_request(query))[0]
        with self._lock:
            self._vectors[space.embedder.name] = {q: known[q] for q in known if q in self._tools}
        queries = [query for query in overlap if query in known]
        if not queries:
            return {}
        cosines = (np.stack([known[query] for query in queries]) @ asked[0]).tolist()
        return {
            q: _above(value, _ALIKE_IN_MEANING) for q, value in zip(queries, cosines, strict=True)
        }


def _terms(query: str) -> frozenset[str]:
    return frozenset(read_request(query, split=False).parts[0].terms)


def _overlap(one: frozenset[str], other: frozenset[str]) -> float:
    return len(one & other) / math.sqrt(max(1, len(one) * len(other)))


def _above(value: float, floor: float) -> float:
    return max(0.0, (value - floor) / (1 - floor))
