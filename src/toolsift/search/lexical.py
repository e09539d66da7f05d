"""The evidence of words: BM25 over each field of each tool.

Scores are computed when the index is built, so a query only adds slices of arrays.
"""

import math
from array import array
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import OSA

from toolsift.catalog import Tool
from toolsift.search.documents import document_of
from toolsift.search.models.embedder import Floats, Rows
from toolsift.search.request import Part
from toolsift.text import lexicon
from toolsift.text.verbs import READING_ACTIONS, actions_by_stem


class FieldBuilder:
    """Gathers a field's term counts, one document after another."""

    def __init__(self) -> None:
        self.terms, self.counts, self.sizes = array("i"), array("f"), array("i")

    def add(self, term_ids: Iterable[int]) -> None:
        counted = Counter(term_ids)
        self.terms.extend(counted)
        self.counts.extend(counted.values())
        self.sizes.append(len(counted))


class Field:
    """For each term, the rows that hold it and its saturated frequency there, from 0 to 1."""

    def __init__(self, built: FieldBuilder, vocabulary: int, *, k1: float = 1.2, b: float = 0.6):
        self.size = len(built.sizes)
        term, count = np.asarray(built.terms), np.asarray(built.counts)
        row = np.repeat(np.arange(self.size, dtype=np.int32), np.asarray(built.sizes))
        length = np.bincount(row, count, self.size)
        damping = k1 * (1 - b + b * length / max(length.sum() / max(self.size, 1), 1))
        order = np.argsort(term, kind="stable")
        self._rows = row[order]
        self._values = (count / (count + damping[row]))[order].astype(np.float32)
        self._starts = np.concatenate([[0], np.cumsum(np.bincount(term, minlength=vocabulary))])

    def scores(self, weights: Iterable[tuple[int, float]]) -> Floats:
        """Each row's sum over these weighted terms."""
        scores = np.zeros(self.size, np.float32)
        for term, weight in weights:
            span = slice(self._starts[term], self._starts[term + 1])
            scores[self._rows[span]] += weight * self._values[span]
        return scores

    def best(self, weights: Iterable[tuple[int, float]]) -> Floats:
        """Each row's best among these weighted terms, which stand for one another."""
        scores = np.zeros(self.size, np.float32)
        for term, weight in weights:
            span = slice(self._starts[term], self._starts[term + 1])
            rows = self._rows[span]
            scores[rows] = np.maximum(scores[rows], weight * self._values[span])
        return scores

    def totals(self, term_weights: Floats) -> Floats:
        """Each row's sum over all of its terms."""
        weights = np.repeat(term_weights, np.diff(self._starts)) * self._values
        return np.bincount(self._rows, weights, self.size).astype(np.float32)


_FULL_LENGTH = 40
_SHORTEST_CORRECTED = 5


class Lexical:
    """Holds an id for each term and the scores of each field, so a query only looks them up."""

    def __init__(self, tools: Sequence[Tool]) -> None:
        self._ids: dict[str, int] = {}
        fields = {name: FieldBuilder() for name in ("all", "name", "parameters", "server")}
        holders: Counter[int] = Counter()
        actions: dict[frozenset[str], int] = {}
        action_of, lengths = [], []
        for document in map(document_of, tools):
            name, purpose, details, parameters, server = (
                [self._ids.setdefault(term, len(self._ids)) for term in field]
                for field in (
                    document.name,
                    document.purpose,
                    document.details,
                    document.parameters,
                    document.server,
                )
            )
            weighted = name * 3 + purpose * 2 + details + server
            for builder, ids in zip(
                fields.values(), (weighted, name, parameters, server), strict=True
            ):
                builder.add(ids)
            holders.update({*weighted, *parameters})
            action_of.append(actions.setdefault(document.action, len(actions)))
            lengths.append(min(len(purpose) + len(details), _FULL_LENGTH))
        size = len(self._ids)
        self._rarity = _rarity(np.array([holders[term] for term in range(size)]), len(tools))
        self._all = Field(fields["all"], size, k1=2)
        self._name = Field(fields["name"], size, k1=0)
        self._parameters = Field(fields["parameters"], size)
        self._server = Field(fields["server"], size)
        self._name_mass = np.maximum(self._name.totals(self._rarity), 1e-3)
        terms = list(self._ids)
        self._name_terms = [terms[id_] for id_ in sorted(set(fields["name"].terms))]
        self._actions, self._action_of = list(actions), np.array(action_of, np.intp)
        self._length = (np.log1p(lengths) / math.log1p(_FULL_LENGTH)).astype(np.float32)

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
            near = process.extract(term, self._name_terms, scorer=OSA.distance, score_cutoff=1)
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
