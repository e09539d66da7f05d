"""Embeds texts once: each vector is kept in the store under its model and content."""

import hashlib
import logging
from collections.abc import Callable, Sequence

import numpy as np

from toolsift.errors import StoreError
from toolsift.retrieval.models.embedder import Embedder, Floats
from toolsift.store.interface import Store

log = logging.getLogger("toolsift")
_CHUNK = 16


def embed_cached(
    embedder: Embedder, texts: Sequence[str], store: Store | None, check: Callable[[], None]
) -> Floats:
    keys = [hashlib.sha256(text.encode(errors="replace")).hexdigest()[:32] for text in texts]
    try:
        known = store.get_vectors(embedder.name, keys) if store else {}
    except StoreError:
        known, store = {}, None
    missing = list(
        {key: text for key, text in zip(keys, texts, strict=True) if key not in known}.items()
    )
    for start in range(0, len(missing), _CHUNK):
        check()
        chunk = dict(missing[start : start + _CHUNK])
        vectors = embedder.embed(list(chunk.values()), query=False)
        fresh = {key: row.astype("<f4").tobytes() for key, row in zip(chunk, vectors, strict=True)}
        known |= fresh
        if store:
            store.put_vectors(embedder.name, fresh)
    return np.stack([np.frombuffer(known[key], "<f4") for key in keys])
