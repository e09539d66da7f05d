"""Embedding and reranking models that run on this machine."""

import re
from collections.abc import Sequence

import numpy as np

from toolsift.base.errors import ModelError
from toolsift.base.jsonvalue import as_object, digest
from toolsift.search.language import function_words
from toolsift.search.models.embedder import Floats, unit
from toolsift.search.models.files import ModelFiles
from toolsift.search.models.network import Network
from toolsift.search.words import STOP_WORDS, fold

_POOLINGS = {"cls_token": "cls", "lasttoken": "lasttoken", "max_tokens": "max"}
_MINOR_TOKEN = 0.15
_FOCUS_SPAN = 6


class LocalEmbedder:
    def __init__(
        self, files: ModelFiles, query_prefix: str | None = None, tool_prefix: str | None = None
    ) -> None:
        if (
            "models.Dense" in str(files.settings("modules.json"))
            and files.weights.suffix != ".onnx"
        ):
            raise ModelError(f"{files.name} has layers after its pooling, so it needs an ONNX file")
        self._network = Network(files)
        self._pooling = _pooling(files)
        stated = _prefixes(files)
        self._query_prefix = stated[0] if query_prefix is None else query_prefix
        self._tool_prefix = stated[1] if tool_prefix is None else tool_prefix
        usage = digest([self._pooling, self._query_prefix, self._tool_prefix])[:8]
        self.name = f"{files.name}@{files.version}#{usage}"

    def embed(self, texts: Sequence[str], *, query: bool) -> Floats:
        return unit(np.stack([self._vector(text, query) for text in texts]))

    def _vector(self, text: str, query: bool) -> Floats:
        prefix = self._query_prefix if query else self._tool_prefix
        ids, output = self._network.run(prefix + text)
        pooled: Floats
        if output.ndim == 1:
            pooled = output
        elif self._pooling in ("cls", "lasttoken"):
            pooled = output[0 if self._pooling == "cls" else -1]
        elif self._pooling == "max":
            pooled = output.max(axis=0)
        else:
            pooled = self._focus(ids) @ output if query and not prefix else output.mean(axis=0)
        return pooled

    def _focus(self, ids: list[int]) -> Floats:
        """A request says what it wants in its first content words, and then gives the values."""
        words = (fold(self._network.token(id_)).lstrip("▁Ġ#").lower() for id_ in ids)
        telling = [w.isalpha() and w not in STOP_WORDS and w not in function_words() for w in words]
        weights = np.where(telling, 1, _MINOR_TOKEN)
        focus: Floats = (weights / (1 + np.cumsum(weights) / _FOCUS_SPAN)).astype(np.float32)
        return focus


class LocalReranker:
    def __init__(self, files: ModelFiles) -> None:
        self._network = Network(files)
        if self._network.run("a", "b")[1].ndim != 1:
            raise ModelError(f"{files.name} is not a cross-encoder")

    def scores(self, query: str, texts: Sequence[str]) -> Floats:
        return np.array([self._network.run(query, text)[1][-1] for text in texts], np.float32)


def _pooling(files: ModelFiles) -> str:
    stated = as_object(files.settings("1_Pooling/config.json"))
    flagged = (mode for flag, mode in _POOLINGS.items() if stated.get(f"pooling_mode_{flag}"))
    # ONNX copies of a model often lack its pooling file.
    usual = "cls" if not stated and re.search("bge-|arctic-embed", files.name) else "mean"
    return str(stated.get("pooling_mode") or next(flagged, usual))


def _prefixes(files: ModelFiles) -> tuple[str, str]:
    settings = as_object(files.settings("config_sentence_transformers.json"))
    prompts = as_object(settings.get("prompts"))
    if any(prompts.values()):
        return prompts.get("query") or "", prompts.get("document") or prompts.get("passage") or ""
    # E5 asks for these in its model card alone.
    return ("query: ", "passage: ") if re.search(r"\be5-", files.name.lower()) else ("", "")
