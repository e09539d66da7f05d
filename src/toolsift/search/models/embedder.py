"""The seam between ranking and any embedding model."""

from collections.abc import Sequence
from typing import Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float32]
Rows: TypeAlias = NDArray[np.intp]


class Embedder(Protocol):
    @property
    def name(self) -> str:
        """Changes whenever the vectors would, since cached ones are filed under it."""

    def embed(self, texts: Sequence[str], *, query: bool) -> Floats:
        """One unit row for each text. Raises `ModelError`."""


def unit(vectors: Floats) -> Floats:
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    scaled: Floats = (vectors / np.maximum(lengths, 1e-9)).astype(np.float32, copy=False)
    return scaled
