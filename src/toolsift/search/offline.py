"""Search for programs that may block: lint, evaluation and rewriting."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from toolsift.catalog import Catalog
from toolsift.config.sections.toolbox import SearchSettings
from toolsift.search.dense import Space
from toolsift.search.engine import CatalogModels
from toolsift.search.index import Index
from toolsift.search.models.embedder import Embedder, Floats
from toolsift.store.interface import Store

__all__ = ["Index", "QueryVectors", "build_index"]

QueryVectors: TypeAlias = dict[tuple[str, bool, str], Floats]
"""Shared by indexes that get the same queries, so that each is embedded once."""


def build_index(
    catalog: Catalog,
    settings: SearchSettings | None = None,
    store: Store | None = None,
    *,
    query_vectors: QueryVectors | None = None,
) -> Index:
    """Returns once every tool is embedded. Without a usable model it searches by words alone."""
    index = Index(catalog)
    models = _OfflineModels(catalog, settings or SearchSettings(), store)
    models.known = query_vectors
    models.patient = True
    try:
        for job in models.start():
            job.done.wait()
    except KeyboardInterrupt:
        models.close()
        raise
    return index.using(models)


class _OfflineModels(CatalogModels):
    known: QueryVectors | None = None

    def space(self) -> Space | None:
        space = super().space()
        if space is None or self.known is None:
            return space
        return replace(space, embedder=_Remembering(space.embedder, self.known))


@dataclass(frozen=True, slots=True)
class _Remembering:
    embedder: Embedder
    known: QueryVectors

    @property
    def name(self) -> str:
        return self.embedder.name

    def embed(self, texts: Sequence[str], *, query: bool) -> Floats:
        keys = [(self.name, query, text) for text in texts]
        if new := [key for key in keys if key not in self.known]:
            made = self.embedder.embed([text for *_, text in new], query=query)
            self.known.update(zip(new, made, strict=True))
        return np.stack([self.known[key] for key in keys])
