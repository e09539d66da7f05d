"""Search for programs that may block: lint, evaluation and rewriting."""

import logging
import os
from collections.abc import Callable
from functools import cache

from toolsift.catalog import Catalog
from toolsift.config.sections.search import SearchSettings
from toolsift.errors import ModelError
from toolsift.retrieval.index import Index, gist
from toolsift.retrieval.models.embedder import Embedder
from toolsift.retrieval.vectors import embed_cached
from toolsift.store.interface import Store

__all__ = ["Index", "build_index"]
log = logging.getLogger("toolsift")


def build_index(
    catalog: Catalog,
    settings: SearchSettings | None = None,
    store: Store | None = None,
    check: Callable[[], None] = lambda: None,
) -> Index:
    """Returns once every tool is embedded. Without a usable model it searches by words alone."""
    name = os.environ.get("TOOLSIFT_MODEL") or (settings.model if settings else None)
    embedder = _load(name or "Xenova/all-MiniLM-L6-v2") if len(catalog) else None
    if embedder is None:
        return Index(catalog)
    vectors = embed_cached(embedder, [gist(tool) for tool in catalog], store, check)
    return Index(catalog, (embedder, vectors))


@cache
def _load(name: str) -> Embedder | None:
    if name.lower() == "none":
        return None
    from toolsift.retrieval.models.files import find_model
    from toolsift.retrieval.models.local import LocalEmbedder

    try:
        return LocalEmbedder(find_model(name, lambda _: log.warning("Fetching %s.", name)))
    except ModelError as error:
        log.warning("Searching by words alone: %s.", error)
        return None
