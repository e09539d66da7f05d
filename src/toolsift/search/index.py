"""A catalog, made searchable."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice
from typing import Protocol

import numpy as np

from toolsift.base.errors import ModelError, StoreError
from toolsift.catalog import Catalog, Tool
from toolsift.search import ranking
from toolsift.search.dense import Mask, Space
from toolsift.search.documents import Change, passages_of, shown_name
from toolsift.search.history import History
from toolsift.search.hits import Hit, Hits
from toolsift.search.lexical import Lexical
from toolsift.search.models.embedder import Floats
from toolsift.search.names import Names
from toolsift.search.ranking import CANDIDATES, Evidence, Shares, gather
from toolsift.search.request import Request, read_request
from toolsift.text.verbs import READING_ACTIONS, VERBS_BY_RISK
from toolsift.text.words import words

_NAMED_CONFIDENCE = 0.99
_FURTHER = 30
_STRONG = 0.7
"""With less confidence than this, a tool that destroys never leads a request to read."""
_RERANKED = 10
_RERANKER_WEIGHT = 0.2
_IMPLIED_PLACE = 2
"""A need that nobody stated is a guess, so its one tool follows the leaders."""
_FAMILIAR = 0.6
"""A request this like one that a tool has served fits that tool."""


class Reranker(Protocol):
    def scores(self, query: str, texts: Sequence[str]) -> Floats: ...


class Models(Protocol):
    """What an index may use just now. Each answer is None while that model is not to be had."""

    def space(self) -> Space | None: ...
    def multilingual_space(self, request: Request) -> Space | None: ...
    def reranker(self) -> Reranker | None: ...
    def pause(self, error: Exception) -> None: ...


@dataclass(frozen=True, slots=True)
class _Answer:
    named: list[Hit]
    """One tool for each name in the query."""
    others: list[Hit]
    fits: bool


class Index:
    """Immutable, and safe to search from several threads."""

    def __init__(self, catalog: Catalog, earlier: "Index | None" = None) -> None:
        """Only the tools that differ from the `earlier` index's are read."""
        self.catalog: Catalog = catalog
        change = Change.between(earlier.catalog.tools if earlier else (), catalog.tools)
        self.lexical: Lexical = Lexical(change, earlier.lexical if earlier else None)
        self._names: Names = Names(change, earlier._names if earlier else None)
        self._row_of = {tool.name: row for row, tool in enumerate(catalog)}
        self._models: Models | None = None
        self._served: dict[tuple[str, bool], Hit | None] = {}
        self._mask = lru_cache(maxsize=32)(lambda server, names: _mask(catalog, server, names))

    def using(self, models: Models | None) -> "Index":
        """The same index with other models, or by words alone."""
        other = copy.copy(self)
        other._models, other._served = models, {}
        return other

    def tool_vectors(self) -> Floats | None:
        """Unit rows in the catalog's order, or None without a model."""
        space = self._models.space() if self._models else None
        return space.tools.of(np.arange(len(self.catalog))) if space else None

    def search(
        self,
        queries: Sequence[str],
        *,
        limit: int,
        server: str | None = None,
        allowed: frozenset[str] | None = None,
        history: History | None = None,
    ) -> Hits:
        """Tools named outright come first, even past `limit`. Then the queries take turns."""
        among = self._mask(server, allowed)
        if not len(self.catalog) or (among is not None and not among.any()):
            return Hits(unmet=tuple(range(len(queries))))
        try:
            answers = [self._answer(query, limit, among, history) for query in queries]
        except (ModelError, StoreError) as error:
            if self._models:
                self._models.pause(error)
            by_words = self.using(None)
            answers = [by_words._answer(query, limit, among, history) for query in queries]
        unmet = tuple(need for need, answer in enumerate(answers) if not answer.fits)
        hits, further = _merge(answers, limit)
        return Hits(hits, len(unmet) < len(queries), unmet, further)

    def evidence(self, request: Request) -> Evidence:
        """What a search would weigh, for fitting the weights."""
        return gather(request, self.lexical, self._embed(request))

    def _embed(self, request: Request) -> tuple[Space, Floats] | None:
        if self._models is None:
            return None
        space = self._models.multilingual_space(request) if request.foreign else None
        space = space or self._models.space()
        return (space, space.vectors_of(request)) if space else None

    def _answer(
        self, query: str, limit: int, among: Mask | None, history: History | None
    ) -> _Answer:
        request = read_request(query)
        dense = self._embed(request)
        mentions = [_open(rows, among) for rows in self._names.mentioned(query)]
        mentions = [rows for rows in mentions if rows]
        recalled = self._rows(history.likeness(request, dense) if history else {}, among)
        also = [*recalled, *(row for rows in mentions for row in rows)]
        evidence = gather(
            request, self.lexical, dense, among=among, count=max(CANDIDATES, limit), also=also
        )
        weights = ranking.fitted_weights(dense and dense[0])
        likeness = np.array([recalled.get(row, 0.0) for row in evidence.rows.tolist()])
        shares = ranking.shares_of(evidence, weights, History.WEIGHT * likeness)
        shares = self._reranked(request, evidence, shares)

        fit = ranking.fit_of(evidence, shares, weights)
        if not request.parts[0].terms or not (dense or _any_word_met(evidence)):
            fit = 0.0
        if mentions or likeness.max() > _FAMILIAR:
            fit = max(fit, 0.9)
        facts = ranking.confidence_evidence(evidence, shares, fit)
        confidence = ranking.sigmoid(ranking.weigh(weights.confidence, facts))
        fits = fit >= ranking.least_fit(evidence, weights)
        order = np.argsort(-shares, kind="stable")
        ranked = dict(zip(evidence.rows[order].tolist(), confidence[order].tolist(), strict=True))
        for place, need in enumerate(request.implied, _IMPLIED_PLACE):
            if best := self._serving(need, among, dense is not None):
                ranked = _promoted(ranked, self._row_of[best.name], place, best.confidence)
        if request.parts[0].action <= READING_ACTIONS:
            ranked = self._led_safely(ranked)
        return self._named_first(ranked, mentions, limit + _FURTHER, fits)

    def _led_safely(self, ranked: dict[int, float]) -> dict[int, float]:
        for row, chance in ranked.items():
            if chance >= _STRONG or not _destroys(self.catalog.tools[row]):
                return {row: chance} | ranked
        return ranked

    def _serving(self, need: str, among: Mask | None, by_meaning: bool) -> Hit | None:
        """Implied needs are few, so those asked of the whole catalog are answered once."""
        if among is None and (need, by_meaning) in self._served:
            return self._served[need, by_meaning]
        answer = self._answer(need, 1, among, None)
        best = [*answer.named, *answer.others][0] if answer.fits else None
        if among is None:
            self._served[need, by_meaning] = best
        return best

    def _rows(self, by_name: Mapping[str, float], among: Mask | None) -> dict[int, float]:
        rows = {
            self._row_of[name]: value for name, value in by_name.items() if name in self._row_of
        }
        return {row: rows[row] for row in _open(list(rows), among)}

    def _reranked(self, request: Request, evidence: Evidence, shares: Shares) -> Shares:
        reranker = self._models.reranker() if self._models and not request.foreign else None
        if reranker is None:
            return shares
        leaders = np.argsort(-shares, kind="stable")[:_RERANKED]
        texts = [passages_of(self.catalog.tools[row])[0][1] for row in evidence.rows[leaders]]
        scores = reranker.scores(request.parts[0].text, texts)
        # A small cross-encoder alone ranks tools worse than the first stage, so it only adjusts.
        adjusted = ranking.softmax(np.log(shares[leaders] + 1e-12) + _RERANKER_WEIGHT * scores)
        reranked = shares * min(1, adjusted.min() * shares[leaders].sum() / shares[leaders].min())
        reranked[leaders] = adjusted * shares[leaders].sum()
        return reranked

    def _named_first(
        self, ranked: dict[int, float], mentions: list[list[int]], limit: int, fits: bool
    ) -> _Answer:
        """`ranked` maps rows, best first, to their confidence."""
        place = {row: position for position, row in enumerate(ranked)}
        named = {min(rows, key=place.__getitem__): _NAMED_CONFIDENCE for rows in mentions}
        twins = {row for rows in mentions for row in rows}
        rest = sorted(ranked.keys() - named.keys(), key=lambda row: (row not in twins, place[row]))
        ceiling = _NAMED_CONFIDENCE
        others = []
        for row in rest[:limit]:
            ceiling = min(ceiling, max(ranked[row], 0.5 * (row in twins)))
            others.append(Hit(self.catalog.tools[row], ceiling))
        return _Answer([Hit(self.catalog.tools[row], named[row]) for row in named], others, fits)


def _mask(catalog: Catalog, server: str | None, allowed: frozenset[str] | None) -> Mask | None:
    if server is None and allowed is None:
        return None
    mask = np.array(
        [server in (None, t.server) and (allowed is None or t.name in allowed) for t in catalog],
        bool,
    )
    return None if mask.all() else mask


def _open(rows: list[int], among: Mask | None) -> list[int]:
    return rows if among is None else [row for row in rows if among[row]]


def _promoted(ranked: dict[int, float], row: int, place: int, chance: float) -> dict[int, float]:
    leaders = dict(islice(ranked.items(), place))
    return leaders | {row: chance} | ranked


def _destroys(tool: Tool) -> bool:
    """By its own word or its name. Policy also distrusts any tool that says nothing."""
    if tool.annotations.get("readOnlyHint") is True:
        return False
    named = set(words(shown_name(tool))).intersection(VERBS_BY_RISK["destructive"].split())
    return bool(named) or tool.annotations.get("destructiveHint") is True


def _any_word_met(evidence: Evidence) -> bool:
    return any(evidence.tools[name].any() for name in ("words", "related_words", "parameters"))


def _merge(answers: Sequence[_Answer], limit: int) -> tuple[tuple[Hit, ...], tuple[Hit, ...]]:
    """The hits, and the further ones. Each query that a tool fits gets a place before any gets a
    second.
    """
    hits: dict[str, Hit] = {}
    for need, answer in enumerate(answers):
        for hit in answer.named:
            hits.setdefault(hit.name, replace(hit, need=need))
    unplaced = sum(answer.fits and not answer.named for answer in answers)
    room = max(limit, len(hits) + min(unplaced, limit)) if hits else limit
    turns = sorted(
        (not answer.fits, turn, -hit.confidence * bool(turn), need, hit.name, hit)
        for need, answer in enumerate(answers)
        for turn, hit in enumerate(answer.others, bool(answer.named))
    )
    for *_, need, name, hit in turns:
        if len(hits) < room + _FURTHER and name not in hits:
            hits[name] = Hit(hit.tool, hit.confidence, need)
    ordered = tuple(hits.values())
    return ordered[:room], ordered[room:]
