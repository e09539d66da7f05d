"""BM25 over one field, scored when the index is built: a query only adds slices of arrays."""

from array import array
from collections import Counter
from collections.abc import Iterable

import numpy as np

from toolsift.search.models.embedder import Floats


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
