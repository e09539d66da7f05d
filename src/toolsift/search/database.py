"""Tool vectors that stay in PostgreSQL, for catalogs too large to hold in every replica."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from toolsift.base.errors import StoreError
from toolsift.base.jsonvalue import digest
from toolsift.catalog import Catalog
from toolsift.search.dense import Mask, ToolVectors, best_rows
from toolsift.search.documents import Passages
from toolsift.search.models.embedder import Floats, Rows, unit
from toolsift.search.vectors import Vectors, key_of
from toolsift.store.interface import Store, VectorSearch

_MAX_EXACT = 5000
"""A filter that leaves at most this many tools is searched exactly."""

_MAX_APPROXIMATE = 1000


def tools_in_database(
    catalog: Catalog, passages: Sequence[Passages], vectors: Vectors, centre: Floats
) -> ToolVectors | None:
    """None where the store cannot search vectors."""
    store = vectors.store
    search = store.vector_search() if store else None
    if store is None or search is None:
        return None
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
