"""Embedding and reranking models that run on this machine.

They run on ONNX Runtime, or in numpy if they have no ONNX build.
"""

import re
from collections.abc import Callable, Sequence

import numpy as np
from tokenizers import Tokenizer, Truncation

from toolsift.base.errors import ModelError
from toolsift.base.jsonvalue import as_object, digest
from toolsift.search.models.embedder import Floats, unit
from toolsift.search.models.files import ModelFiles
from toolsift.search.models.transformer import Ids, Transformer
from toolsift.search.models.tuning import tuning_version, with_tuning
from toolsift.text.language import function_words
from toolsift.text.words import STOP_WORDS, unaccented

MAX_TOKENS = 128
_SURROGATES = re.compile("[\ud800-\udfff]")


class Network:
    """Safe to run from several threads at once."""

    def __init__(self, files: ModelFiles) -> None:
        self._name = files.name
        reading = files.folder / "tokenizer.json"
        try:
            tokenizer = Tokenizer.from_file(str(reading))
            tokenizer.padding = None
            tokenizer.truncation = Truncation(MAX_TOKENS)
            self._tokenizer = tokenizer.compile()
            reading = files.weights
            if files.weights.suffix == ".onnx":
                self._forward = _onnx(files)
            else:
                self._forward = Transformer(files.weights, files.settings("config.json")).run
        except Exception as error:  # These libraries raise plain `Exception`.
            raise ModelError(
                f"{reading} could not be loaded ({error}). Replace it; "
                "in the hub's cache, delete the model's folder and it is fetched again"
            ) from error

    def run(self, *texts: str) -> tuple[list[int], Floats]:
        """The token ids of one text or one pair, and the output for them.

        Never a batch: on a CPU it is no faster, it takes more memory, and with eight-bit weights
        a text's vector would depend on its neighbours.
        """
        clean = [_SURROGATES.sub(" ", text) for text in texts]
        try:
            encoding = self._tokenizer.encode(clean[0] if len(clean) == 1 else clean)
            ids = list(encoding.ids)
            return ids, self._forward(
                np.array(ids, np.int64), np.array(encoding.type_ids, np.int64)
            )
        except Exception as error:
            raise ModelError(f"{self._name} failed: {error!r}") from error

    def token(self, id_: int) -> str:
        return self._tokenizer.id_to_token(id_) or ""


def _onnx(files: ModelFiles) -> Callable[[Ids, Ids], Floats]:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    # With one thread a run there is no pool to spin; an index is built by parallel runs instead.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_cpu_mem_arena = options.enable_mem_pattern = False
    options.log_severity_level = 4
    onnxruntime.disable_telemetry_events()
    model = with_tuning(files.weights, files.tuning) if files.tuning else str(files.weights)
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    # The session has its own copy, and would keep the bytes only to retry on another provider.
    session.disable_fallback()
    session._model_bytes = None
    inputs = [entry.name for entry in session.get_inputs()]
    outputs = [entry.name for entry in session.get_outputs()]
    # A whole sentence-transformers export also holds its pooling and any layers after it.
    output = "sentence_embedding" if "sentence_embedding" in outputs else outputs[0]

    def forward(ids: Ids, type_ids: Ids) -> Floats:
        given = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": type_ids,
            "position_ids": np.arange(len(ids), dtype=np.int64),
        }
        feed = {name: given[name][None] for name in inputs}
        return np.asarray(session.run([output], feed)[0][0], np.float32)

    return forward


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
        # A model that was trained on requests, or has a prompt for them, needs no such help.
        self._focused = not (files.tuning or self._query_prefix)
        usage = digest([self._pooling, self._query_prefix, self._tool_prefix])[:8]
        version = tuning_version(files.tuning) if files.tuning else files.version
        self.name = f"{files.name}@{version}#{usage}"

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
            pooled = self._focus(ids) @ output if query and self._focused else output.mean(axis=0)
        return pooled

    def _focus(self, ids: list[int]) -> Floats:
        """A request says what it wants in its first content words, and then gives the values."""
        words = (unaccented(self._network.token(id_)).lstrip("▁Ġ#").lower() for id_ in ids)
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
