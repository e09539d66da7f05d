"""The evidence of meaning: how near a request lies to each tool and to its server."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from toolsift.catalog import Catalog
from toolsift.search.models.embedder import Embedder, Floats, Rows, unit
from toolsift.search.request import Request
from toolsift.text.language import gloss

Mask = NDArray[np.bool_]
_MOST_SCANNED = 5000
_SKETCH_SIZE = 128
_SKETCH_SAMPLE = 10_000
_RESCORED = 3


class ToolVectors(Protocol):
    """Where the tools' vectors are: in memory, or in a database."""

    def nearest(self, queries: Floats, count: int, among: Mask | None, bonus: Floats) -> Rows:
        """About the `count` best rows for each query, by likeness plus its row of `bonus`."""

    def of(self, rows: Rows) -> Floats: ...


def best_rows(scores: Floats, count: int, among: Mask | None) -> Rows:
    """The `count` best columns of each row of scores, together."""
    open_rows = np.arange(scores.shape[1]) if among is None else np.flatnonzero(among)
    if len(open_rows) <= count:
        return open_rows
    open_scores = scores if among is None else scores[:, open_rows]
    cuts = np.partition(open_scores, -count, axis=1)[:, -count]
    # Ties go to the earlier tool, so that a ranking never depends on how numpy partitions.
    picked = [
        np.concatenate([np.flatnonzero(row > cut), np.flatnonzero(row == cut)])[:count]
        for row, cut in zip(open_scores, cuts, strict=True)
    ]
    best: Rows = open_rows[np.unique(np.concatenate(picked))]
    return best


@dataclass(frozen=True, slots=True)
class Matrix:
    vectors: Floats

    def nearest(self, queries: Floats, count: int, among: Mask | None, bonus: Floats) -> Rows:
        return best_rows((self.vectors @ queries.T).T + bonus, count, among)

    def of(self, rows: Rows) -> Floats:
        return self.vectors[rows]


class SketchedMatrix:
    """A scan is as slow as its bytes are many, so it reads only the main directions.

    What it finds is then scored in full.
    """

    def __init__(self, vectors: Floats) -> None:
        sample = vectors[:: 1 + len(vectors) // _SKETCH_SAMPLE]
        self.vectors = vectors
        self._basis = np.linalg.eigh(sample.T @ sample)[1][:, -_SKETCH_SIZE:].copy()
        self._sketch = vectors @ self._basis

    def nearest(self, queries: Floats, count: int, among: Mask | None, bonus: Floats) -> Rows:
        rough = (queries @ self._basis) @ self._sketch.T + bonus
        rows = best_rows(rough, _RESCORED * count, among)
        return rows[best_rows(queries @ self.vectors[rows].T + bonus[:, rows], count, None)]

    def of(self, rows: Rows) -> Floats:
        return self.vectors[rows]


def in_memory(vectors: Floats) -> ToolVectors:
    return SketchedMatrix(vectors) if len(vectors) > _MOST_SCANNED else Matrix(vectors)


@dataclass(frozen=True, slots=True)
class Space:
    """A catalog as one model sees it."""

    catalog: Catalog
    embedder: Embedder
    query_centre: Floats
    """What all of this model's queries share, and so says nothing."""
    tools: ToolVectors
    servers: Floats
    server_of: Rows
    no_tool: Floats
    """Requests that need no tool: small talk and general knowledge."""
    multilingual: bool = False
    """Whether it reads other languages as they are. Otherwise it is given their gloss."""

    def embed(self, texts: Sequence[str]) -> Floats:
        return unit(self.embedder.embed(texts, query=True) - self.query_centre)

    def vectors_of(self, request: Request) -> Floats:
        """A row for each part. The whole is the sum of its clauses: no word is embedded twice."""
        parts = request.parts[1:] or request.parts
        glossed = request.foreign and not self.multilingual
        vectors = self.embed([gloss(part.text) if glossed else part.text for part in parts])
        if len(parts) == 1:
            return vectors
        sizes = np.sqrt([len(part.terms) for part in parts], dtype=np.float32)
        return np.vstack([unit(sizes @ vectors), vectors])

    def match(self, queries: Floats, rows: Rows) -> dict[str, Floats]:
        """Each kind of evidence, as parts by rows."""
        return {
            "meaning": queries @ self.tools.of(rows).T,
            "server_meaning": queries @ self.servers[self.server_of[rows]].T,
        }
