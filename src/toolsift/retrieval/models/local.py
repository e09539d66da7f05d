"""An embedding model that runs on this machine."""

from collections.abc import Sequence

import numpy as np

from toolsift.retrieval.models.embedder import Floats, unit
from toolsift.retrieval.models.files import ModelFiles
from toolsift.retrieval.models.network import Network


class LocalEmbedder:
    def __init__(self, files: ModelFiles) -> None:
        self._network = Network(files)
        self.name = f"{files.name}@{files.version}"

    def embed(self, texts: Sequence[str], *, query: bool) -> Floats:
        return unit(np.stack([self._network.run(text).mean(axis=0) for text in texts]))
