"""BM25F, scored when the index is built, so that a query only adds slices of arrays."""

from array import array
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from toolsift.retrieval.models.embedder import Floats

K1 = 1.2
B = 0.6


class Lexical:
    def __init__(self, documents: Iterable[Mapping[str, float]]) -> None:
        self._ids: dict[str, int] = {}
        ids, counts, sizes = array("i"), array("f"), []
        for document in documents:
            ids.extend(self._ids.setdefault(term, len(self._ids)) for term in document)
            counts.extend(document.values())
            sizes.append(len(document))
        self.size = len(sizes)
        term, count = np.asarray(ids), np.asarray(counts)
        row = np.repeat(np.arange(self.size, dtype=np.int32), sizes)
        length = np.bincount(row, count, self.size)
        frequency = np.bincount(term, minlength=len(self._ids))
        idf = np.log1p((self.size - frequency + 0.5) / (frequency + 0.5))
        norm = 1 - B + B * length / max(length.sum() / max(self.size, 1), 1e-9)
        order = np.argsort(term, kind="stable")
        self._rows = row[order]
        self._scores = (idf[term] * count / (count + K1 * norm[row]))[order].astype(np.float32)
        self._starts = np.concatenate([[0], np.cumsum(frequency)])

    def scores(self, terms: Sequence[str]) -> Floats:
        scores = np.zeros(self.size, np.float32)
        for term in Counter(terms):
            if (id_ := self._ids.get(term)) is not None:
                span = slice(self._starts[id_], self._starts[id_ + 1])
                scores[self._rows[span]] += self._scores[span]
        return scores
