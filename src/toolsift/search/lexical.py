"""The evidence of words: BM25 over each field of each tool.

Scores are computed when the index is built, so a query only adds slices of arrays.
"""

import math
from array import array
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import compress

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import OSA

from toolsift.search.documents import Change, Document, document_of
from toolsift.search.models.embedder import Floats, Rows
from toolsift.search.request import Part
from toolsift.text import lexicon
from toolsift.text.verbs import READING_ACTIONS, actions_by_stem


class FieldBuilder:
    """Gathers a field's postings: a term, a row that holds it, and how often."""

    def __init__(self) -> None:
        self.terms, self.rows, self.counts = array("i"), array("i"), array("i")

    def add(self, row: int, term_ids: Iterable[int]) -> None:
        counted = Counter(term_ids)
        self.terms.extend(counted)
        self.rows.extend([row] * len(counted))
        self.counts.extend(counted.values())

    def take_over(self, field: "Field", moved: Rows) -> None:
        """An earlier field's postings, in the rows that they have `moved` to."""
        rows = moved[field.rows]
        terms = np.repeat(np.arange(len(field.holders)), field.holders)
        for own, values in ((self.terms, terms), (self.rows, rows), (self.counts, field.counts)):
            own.frombytes(values[rows >= 0].astype(np.intc).tobytes())


class Field:
    """For each term, the rows that hold it and its saturated frequency there, from 0 to 1."""

    def __init__(
        self, built: FieldBuilder, size: int, vocabulary: int, *, k1: float = 1.2, b: float = 0.6
    ) -> None:
        self.size = size
        order = np.argsort(np.asarray(built.terms), kind="stable")
        self.rows = np.asarray(built.rows)[order]
        self.counts = np.minimum(np.asarray(built.counts)[order], 255).astype(np.uint8)
        length = np.bincount(self.rows, self.counts, size)
        damping = k1 * (1 - b + b * length / max(length.sum() / max(size, 1), 1))
        self._values = (self.counts / (self.counts + damping[self.rows])).astype(np.float32)
        holders = np.bincount(np.asarray(built.terms), minlength=vocabulary)
        self._starts = np.concatenate([[0], np.cumsum(holders)])

    @property
    def holders(self) -> Rows:
        """How many rows hold each term."""
        return np.diff(self._starts)

    def scores(self, weights: Iterable[tuple[int, float]]) -> Floats:
        """Each row's sum over these weighted terms."""
        scores = np.zeros(self.size, np.float32)
        for term, weight in weights:
            span = slice(self._starts[term], self._starts[term + 1])
            scores[self.rows[span]] += weight * self._values[span]
        return scores

    def best(self, weights: Iterable[tuple[int, float]]) -> Floats:
        """Each row's best among these weighted terms, which stand for one another."""
        scores = np.zeros(self.size, np.float32)
        for term, weight in weights:
            span = slice(self._starts[term], self._starts[term + 1])
            rows = self.rows[span]
            scores[rows] = np.maximum(scores[rows], weight * self._values[span])
        return scores

    def totals(self, term_weights: Floats) -> Floats:
        """Each row's sum over all of its terms."""
        weights = np.repeat(term_weights, self.holders) * self._values
        return np.bincount(self.rows, weights, self.size).astype(np.float32)


_FULL_LENGTH = 40
_SHORTEST_CORRECTED = 5


class Lexical:
    """Holds an id for each term and the scores of each field, so a query only looks them up."""

    def __init__(self, change: Change, earlier: "Lexical | None") -> None:
        self._ids: dict[str, int] = dict(earlier._ids) if earlier else {}
        self._actions: list[frozenset[str]] = list(earlier._actions) if earlier else []
        holders = Counter(dict(enumerate(earlier._holders.tolist())) if earlier else {})
        fields = [FieldBuilder() for _ in range(4)]
        if earlier:
            kept = (earlier._all, earlier._name, earlier._parameters, earlier._server)
            for builder, field in zip(fields, kept, strict=True):
                builder.take_over(field, change.moved)
            for row in np.flatnonzero(change.moved < 0).tolist():
                holders.subtract(set().union(*self._fields_of(document_of(change.before[row]))))
        actions, lengths = [], []
        for row in change.fresh.tolist():
            document = document_of(change.tools[row])
            found = self._fields_of(document)
            for builder, ids in zip(fields, found, strict=True):
                builder.add(row, ids)
            holders.update(set().union(*found))
            if document.action not in self._actions:
                self._actions.append(document.action)
            actions.append(self._actions.index(document.action))
            lengths.append(min(len(document.purpose) + len(document.details), _FULL_LENGTH))

        # Terms that no tool holds any more are forgotten, and the rest close ranks.
        counts = np.array([holders[id_] for id_ in range(len(self._ids))], np.intp)
        terms = list(compress(self._ids, counts.tolist()))
        self._ids = {term: id_ for id_, term in enumerate(terms)}
        new_id = (np.cumsum(counts > 0) - 1).astype(np.intc)
        for builder in fields:
            builder.terms = array("i", new_id[np.asarray(builder.terms)].tobytes())
        self._holders: Rows = counts[counts > 0]

        shape = len(change.tools), len(terms)
        self._rarity = _rarity(self._holders, len(change.tools))
        self._all: Field = Field(fields[0], *shape, k1=2)
        self._name: Field = Field(fields[1], *shape, k1=0)
        self._parameters: Field = Field(fields[2], *shape)
        self._server: Field = Field(fields[3], *shape)
        self._name_mass = np.maximum(self._name.totals(self._rarity), 1e-3)
        self._name_terms = list(compress(terms, self._name.holders.tolist()))
        self._action_of: Rows = np.array(actions, np.intp)
        self._length: Floats = (np.log1p(lengths) / math.log1p(_FULL_LENGTH)).astype(np.float32)
        if earlier:
            self._action_of = change.carried(earlier._action_of, self._action_of)
            self._length = change.carried(earlier._length, self._length)

    def _fields_of(self, document: Document) -> list[list[int]]:
        """Term ids: of the whole tool, its name, its parameters and its server."""
        whole = document.name * 3 + document.purpose * 2 + document.details + document.server
        return [
            [self._ids.setdefault(term, len(self._ids)) for term in field]
            for field in (whole, document.name, document.parameters, document.server)
        ]

    def match(self, part: Part) -> dict[str, Floats]:
        """Each kind of evidence, for every tool."""
        known = [self._ids[term] for term in part.terms if term in self._ids]
        weights = [(id_, float(self._rarity[id_])) for id_ in known]
        # A long request meets more terms by chance.
        scale = 1 / math.sqrt(1 + sum(weight for _, weight in weights))
        related = np.zeros(self._all.size, np.float32)
        named = dict(weights)
        for term in part.terms:
            if stand_ins := self._stand_ins(term, part.terms):
                named |= {id_: float(self._rarity[id_]) for id_, _ in stand_ins}
                own = [(id_, named[id_])] if (id_ := self._ids.get(term)) is not None else []
                related += np.maximum(self._all.best(stand_ins) - self._all.scores(own), 0)
        return {
            "words": scale * self._all.scores(weights),
            "parameters": scale * self._parameters.scores(weights),
            "server_named": scale * self._server.scores(weights),
            "related_words": scale * related,
            "name_share": self._name.scores(named.items()) / self._name_mass,
        }

    def traits(self, part: Part, rows: Rows) -> dict[str, Floats]:
        """The evidence that cannot find a tool, but can order those that were found."""
        clashes = np.array([_clash(part.action, action) for action in self._actions], np.float32)
        return {"other_action": clashes[self._action_of[rows]], "length": self._length[rows]}

    def known_share(self, part: Part) -> float:
        """How much of the request some tool mentions, leaving out verbs that any might."""
        telling = [term for term in part.terms if term.isalpha() and term not in actions_by_stem()]
        return (sum(term in self._ids for term in telling) + 0.25) / (len(telling) + 0.5)

    def _stand_ins(self, term: str, given: Sequence[str]) -> list[tuple[int, float]]:
        """Its synonyms, or its correction. None counts for more than the term itself would."""
        others = lexicon.synonyms().get(term, ())
        id_ = self._ids.get(term)
        if id_ is None and not others and len(term) >= _SHORTEST_CORRECTED and term.isalpha():
            near = process.extract(
                term, self._name_terms, scorer=OSA.distance, score_cutoff=1, limit=None
            )
            others = tuple(other for other, _, _ in near if other[0] == term[0])
        most = 1.0 if id_ is None else float(self._rarity[id_])
        ids = (self._ids[other] for other in others if other in self._ids and other not in given)
        return [(other, min(most, float(self._rarity[other]))) for other in ids]


def _rarity(holders: Rows, tools: int) -> Floats:
    """BM25's inverse document frequency, scaled so that a term of one tool has 1 at any size."""
    inverse = np.log1p((tools - holders + 0.5) / (holders + 0.5))
    scaled: Floats = (inverse / math.log1p((max(tools, 1) - 0.5) / 1.5)).astype(np.float32)
    return scaled


def _clash(asked: frozenset[str], done: frozenset[str]) -> bool:
    both_read = asked & READING_ACTIONS and done & READING_ACTIONS
    return bool(asked and done and not asked & done and not both_read)
