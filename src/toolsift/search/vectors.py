"""Embeds each text once: vectors are kept in the store under their model and content."""

import logging
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from toolsift.base.errors import StoreError
from toolsift.base.jsonvalue import digest
from toolsift.search.documents import Passages
from toolsift.search.jobs import CancelledError
from toolsift.search.models.embedder import Embedder, Floats, unit
from toolsift.store.interface import Store

log = logging.getLogger("toolsift")

_READ_AT_ONCE = 1000
_EMBEDDED_AT_ONCE = 16
_MAX_THREADS = 4


def key_of(passages: Passages, *, query: bool = False) -> str:
    return digest([query, passages])[:32]


class Vectors:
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
        keys = list(missing)

        def make(start: int) -> dict[str, bytes]:
            self._before_work(len(keys) - start)
            chunk = keys[start : start + _EMBEDDED_AT_ONCE]
            texts = list(dict.fromkeys(text for key in chunk for _, text in missing[key]))
            vector = dict(zip(texts, self.embedder.embed(texts, query=query), strict=True))
            sums = np.stack([sum(w * vector[text] for w, text in missing[key]) for key in chunk])
            rows = unit(sums).astype("<f4")
            return {key: row.tobytes() for key, row in zip(chunk, rows, strict=True)}

        made: dict[str, bytes] = {}
        threads = min(_MAX_THREADS, os.cpu_count() or 1)
        starts = range(0, len(keys), _EMBEDDED_AT_ONCE)
        with ThreadPoolExecutor(threads, "toolsift-embed") as pool:
            # In waves: an exit waits for all that a pool has queued.
            for wave in range(0, len(starts), 2 * threads):
                try:
                    results = pool.map(make, starts[wave : wave + 2 * threads])
                except RuntimeError:
                    raise CancelledError from None  # The interpreter is ending.
                fresh = {key: vector for result in results for key, vector in result.items()}
                # Saved as they come, so an interrupted build resumes where it stopped.
                self._write(fresh)
                made |= fresh
        return made

    def _read(self, keys: list[str]) -> dict[str, bytes]:
        try:
            return self.store.get_vectors(self.embedder.name, keys) if self.store else {}
        except StoreError as error:
            self._go_on_without_store(error)
            return {}

    def _write(self, vectors: dict[str, bytes]) -> None:
        try:
            if self.store:
                self.store.put_vectors(self.embedder.name, vectors)
        except StoreError as error:
            self._go_on_without_store(error)

    def _go_on_without_store(self, error: StoreError) -> None:
        log.warning("Embeddings are not being cached: %s", error)
        self.store = None
