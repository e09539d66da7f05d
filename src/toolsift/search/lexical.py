"""The evidence of words: which of a request's terms each field of each tool holds."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import OSA

from toolsift.catalog import Tool
from toolsift.search import lexicon
from toolsift.search.bm25 import Field, FieldBuilder
from toolsift.search.documents import document_of
from toolsift.search.models.embedder import Floats, Rows
from toolsift.search.request import Part

_FULL_LENGTH = 40
_SHORTEST_CORRECTED = 5


class Lexical:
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
        telling = [term for term in part.terms if term.isalpha() and term not in lexicon.actions()]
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
    both_read = asked & lexicon.READING_ACTIONS and done & lexicon.READING_ACTIONS
    return bool(asked and done and not asked & done and not both_read)
