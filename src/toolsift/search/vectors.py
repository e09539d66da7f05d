"""Builds a catalog's dense space.

Each text is embedded once: its vector is kept in the store under its model and content. The
vectors of a catalog too large for every replica's memory stay in PostgreSQL.
"""

import logging
import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import numpy as np

from toolsift.base.errors import StoreError
from toolsift.base.jsonvalue import digest
from toolsift.catalog import Catalog, Tool
from toolsift.search.dense import (
    Mask,
    Matrix,
    SketchedMatrix,
    Space,
    ToolVectors,
    best_rows,
    in_memory,
)
from toolsift.search.documents import Change, Passages, passages_of, server_passages
from toolsift.search.jobs import CancelledError
from toolsift.search.models.embedder import Embedder, Floats, Rows, unit
from toolsift.store.interface import Store, VectorSearch
from toolsift.text import lexicon

log = logging.getLogger("toolsift")

_READ_AT_ONCE = 1000
_EMBEDDED_AT_ONCE = 16
_MAX_THREADS = 4
_LEASE_SECONDS = 10
"""How long a process that died in its turn holds up the others."""
_LEASE_POLL_SECONDS = 0.1


def key_of(passages: Passages, *, query: bool = False) -> str:
    return digest([query, passages])[:32]


class Vectors:
    """One model and the store that caches its vectors."""

    def __init__(
        self,
        embedder: Embedder,
        store: Store | None,
        before_work: Callable[[int], None] = lambda waiting: None,
    ) -> None:
        """`before_work` hears how many vectors remain to be made, and may raise to stop that."""
        self.embedder, self.store = embedder, store
        self._before_work = before_work

    def matrix(self, documents: Sequence[Passages], *, query: bool = False) -> Floats:
        matrix = np.empty((0, 0), np.float32)
        for start, block in self.blocks(documents, query=query):
            if not start:
                matrix = np.empty((len(documents), block.shape[1]), np.float32)
            matrix[start : start + len(block)] = block
        return matrix

    def blocks(
        self, documents: Sequence[Passages], *, query: bool = False
    ) -> Iterator[tuple[int, Floats]]:
        """Runs of rows, each with its position, so that a huge catalog is never held twice."""
        for start in range(0, len(documents), _READ_AT_ONCE):
            block = documents[start : start + _READ_AT_ONCE]
            keys = [key_of(passages, query=query) for passages in block]
            known = self._read(keys)
            missing = {key: text for key, text in zip(keys, block, strict=True) if key not in known}
            if missing:
                known |= self._make(missing, query)
            joined = b"".join(known[key] for key in keys)
            yield start, np.frombuffer(joined, "<f4").reshape(len(keys), -1)

    def _make(self, missing: dict[str, Passages], query: bool) -> dict[str, bytes]:
        def make(chunk: list[str]) -> dict[str, bytes]:
            self._before_work(len(missing) - len(made))
            texts = list(dict.fromkeys(text for key in chunk for _, text in missing[key]))
            vector = dict(zip(texts, self.embedder.embed(texts, query=query), strict=True))
            sums = np.stack([sum(w * vector[text] for w, text in missing[key]) for key in chunk])
            rows = unit(sums).astype("<f4")
            return {key: row.tobytes() for key, row in zip(chunk, rows, strict=True)}

        made: dict[str, bytes] = {}
        threads = min(_MAX_THREADS, os.cpu_count() or 1)
        with ThreadPoolExecutor(threads, "toolsift-embed") as pool:
            # In waves: an exit waits for all that a pool has queued.
            while keys := [key for key in missing if key not in made]:
                with self._turn(len(keys)):
                    made |= self._read(keys)
                    wave = [key for key in keys if key not in made]
                    starts = range(0, len(wave), _EMBEDDED_AT_ONCE)[: 2 * threads]
                    try:
                        results = pool.map(make, [wave[s : s + _EMBEDDED_AT_ONCE] for s in starts])
                    except RuntimeError:
                        raise CancelledError from None  # The interpreter is ending.
                    fresh = {key: vector for result in results for key, vector in result.items()}
                    # Saved as they come, so an interrupted build resumes where it stopped.
                    self._write(fresh)
                    made |= fresh
        return made

    @contextmanager
    def _turn(self, waiting: int) -> Iterator[None]:
        """Those who share a store embed one at a time, so that none repeats another's work."""
        store, lease = self.store, ("lease", f"embedding/{self.embedder.name}")
        with suppress(StoreError):
            while store and not store.add(*lease, {}, time.time() + _LEASE_SECONDS):
                self._before_work(waiting)
                time.sleep(_LEASE_POLL_SECONDS)
        try:
            yield
        finally:
            with suppress(StoreError):
                if store:
                    store.delete(*lease)

    def _read(self, keys: list[str]) -> dict[str, bytes]:
        try:
            return self.store.get_vectors(self.embedder.name, keys) if self.store else {}
        except StoreError as error:
            self._go_on_without_store(error)
            return {}

    def _write(self, vectors: dict[str, bytes]) -> None:
        try:
            if self.store and vectors:
                self.store.put_vectors(self.embedder.name, vectors)
        except StoreError as error:
            self._go_on_without_store(error)

    def _go_on_without_store(self, error: StoreError) -> None:
        log.warning("Embeddings are not being cached: %s", error)
        self.store = None


_CROWDED = 0.6
"""The length of the mean of unrelated texts' vectors, above which a model is re-centred."""


def build_space(
    catalog: Catalog, vectors: Vectors, *, max_in_memory: int, earlier: Space | None = None
) -> Space:
    """`earlier` is of the same model. The vectors of its unchanged tools are taken over."""
    no_tool = _single(lexicon.lines("needs no tool"))
    anchors = vectors.matrix(no_tool, query=True)
    query_centre = centre = np.zeros_like(anchors[0])
    # The weights assume that unrelated texts score near 0. With E5, for one, they score 0.8.
    if np.linalg.norm(anchors.mean(axis=0)) > _CROWDED:
        query_centre = anchors.mean(axis=0)
        centre = vectors.matrix(no_tool).mean(axis=0)
    anchors = unit(anchors - query_centre)

    tools: ToolVectors | None = None
    if len(catalog) > max_in_memory:
        tools = tools_in_database(catalog, vectors, centre)
    if tools is None:
        before: Sequence[Tool] = ()
        old = np.empty(0, np.float32)
        if earlier and isinstance(earlier.tools, Matrix | SketchedMatrix):
            before, old = earlier.catalog.tools, earlier.tools.vectors
        change = Change.between(before, catalog.tools)
        new = vectors.matrix([passages_of(catalog.tools[row]) for row in change.fresh])
        tools = in_memory(change.carried(old, _centred(new, centre)))

    position = {name: place for place, name in enumerate(catalog.servers)}
    servers = vectors.matrix([server_passages(server) for server in catalog.servers.values()])
    return Space(
        catalog,
        vectors.embedder,
        query_centre,
        tools,
        _centred(servers, centre),
        np.array([position[tool.server] for tool in catalog], np.intp),
        anchors,
    )


def _single(texts: Iterable[str]) -> list[Passages]:
    return [((1.0, text),) for text in texts]


def _centred(matrix: Floats, centre: Floats) -> Floats:
    return unit(matrix - centre) if centre.any() and matrix.size else matrix


_MAX_EXACT = 5000
"""A filter that leaves at most this many tools is searched exactly."""

_MAX_APPROXIMATE = 1000


def tools_in_database(catalog: Catalog, vectors: Vectors, centre: Floats) -> ToolVectors | None:
    """None where the store cannot search vectors."""
    store = vectors.store
    search = store.vector_search() if store else None
    if store is None or search is None:
        return None
    passages = [passages_of(tool) for tool in catalog]
    for _ in vectors.blocks(passages):
        pass  # Each block is in the store once it is yielded.
    keys = [key_of(texts) for texts in passages]
    # The same servers keep the same set, so a changed list costs only its difference.
    name = digest(sorted(catalog.servers))[:16]
    search.index(vectors.embedder.name, name, list(dict.fromkeys(keys)))
    return _StoredVectors(store, search, (vectors.embedder.name, name), keys, centre)


class _StoredVectors:
    def __init__(
        self,
        store: Store,
        search: VectorSearch,
        model_and_set: tuple[str, str],
        keys: list[str],
        centre: Floats,
    ) -> None:
        self._store, self._search, self._keys, self._centre = store, search, keys, centre
        self._model, self._set = model_and_set
        self._rows = defaultdict(list)
        for row, key in enumerate(keys):
            self._rows[key].append(row)

    def nearest(self, queries: Floats, count: int, among: Mask | None, bonus: Floats) -> Rows:
        keys, wanted = None, count
        if among is not None and among.sum() <= _MAX_EXACT:
            keys = list({self._keys[row] for row in np.flatnonzero(among)})
        elif among is not None:
            wanted = min(_MAX_APPROXIMATE, int(count / among.mean()))
        rows = set(best_rows(bonus, count, among))
        for query in queries.astype("<f4"):
            for key, _ in self._search.nearest(
                self._model, self._set, query.tobytes(), wanted, keys
            ):
                rows.update(row for row in self._rows.get(key, ()) if among is None or among[row])
        return np.array(sorted(rows), np.intp)

    def of(self, rows: Rows) -> Floats:
        keys = [self._keys[row] for row in rows]
        found = self._store.get_vectors(self._model, keys)
        if not found.keys() >= set(keys):
            raise StoreError("Some tools' vectors have gone from the database. Restart toolsift.")
        return unit(np.stack([np.frombuffer(found[key], "<f4") for key in keys]) - self._centre)
