"""A transformer with its tokenizer: on ONNX Runtime, or in numpy if it has no ONNX file."""

import re
from collections.abc import Callable
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer, Truncation

from toolsift.base.errors import ModelError
from toolsift.search.models.embedder import Floats
from toolsift.search.models.files import ModelFiles
from toolsift.search.models.transformer import Ids, Transformer

MAX_TOKENS = 128
_SURROGATES = re.compile("[\ud800-\udfff]")


class Network:
    """Safe to run from several threads at once."""

    def __init__(self, files: ModelFiles) -> None:
        self._name = files.name
        try:
            tokenizer = Tokenizer.from_file(str(files.folder / "tokenizer.json"))
            tokenizer.padding = None
            tokenizer.truncation = Truncation(MAX_TOKENS)
            self._tokenizer = tokenizer.compile()
            if files.weights.suffix == ".onnx":
                self._forward = _onnx(files.weights)
            else:
                self._forward = Transformer(files.weights, files.settings("config.json")).run
        except Exception as error:  # These libraries raise plain `Exception`.
            raise ModelError(f"{files.name} could not be loaded: {error}") from error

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


def _onnx(path: Path) -> Callable[[Ids, Ids], Floats]:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    # With one thread a run there is no pool to spin; an index is built by parallel runs instead.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_cpu_mem_arena = options.enable_mem_pattern = False
    options.log_severity_level = 4
    onnxruntime.disable_telemetry_events()
    session = onnxruntime.InferenceSession(str(path), options, ["CPUExecutionProvider"])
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
