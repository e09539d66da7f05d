"""A transformer on ONNX Runtime, with its tokenizer."""

import re

import numpy as np
import onnxruntime
from tokenizers import Tokenizer, Truncation

from toolsift.errors import ModelError
from toolsift.retrieval.models.embedder import Floats
from toolsift.retrieval.models.files import ModelFiles

MAX_TOKENS = 128
_SURROGATES = re.compile("[\ud800-\udfff]")


class Network:
    """Safe to run from several threads at once."""

    def __init__(self, files: ModelFiles) -> None:
        try:
            tokenizer = Tokenizer.from_file(str(files.folder / "tokenizer.json"))
            tokenizer.padding = None
            tokenizer.truncation = Truncation(MAX_TOKENS)
            self._tokenizer = tokenizer.compile()
            self._session = _open_session(files)
        except ModelError:
            raise
        except Exception as error:  # Both libraries raise plain `Exception`.
            raise ModelError(f"{files.name} could not be loaded ({error})") from error
        self._name = files.name
        self._inputs = [entry.name for entry in self._session.get_inputs()]
        self._output = self._session.get_outputs()[0].name

    def run(self, *texts: str) -> Floats:
        """The output for one text or one pair.

        Never a batch: on a CPU it is no faster, it takes more memory, and with eight-bit weights
        a text's vector would depend on its neighbours.
        """
        clean = [_SURROGATES.sub(" ", text) for text in texts]
        encoding = self._tokenizer.encode(clean[0] if len(clean) == 1 else clean)
        given = {
            "input_ids": encoding.ids,
            "attention_mask": encoding.attention_mask,
            "token_type_ids": encoding.type_ids,
        }
        try:
            feed = {name: np.array([given[name]], np.int64) for name in self._inputs}
            return np.asarray(self._session.run([self._output], feed)[0][0], np.float32)
        except Exception as error:
            raise ModelError(f"{self._name} failed ({error})") from error


def _open_session(files: ModelFiles) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    # With one thread a run there is no pool to spin; an index is built by parallel runs instead.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_cpu_mem_arena = options.enable_mem_pattern = False
    options.log_severity_level = 4
    onnxruntime.disable_telemetry_events()
    return onnxruntime.InferenceSession(str(files.weights), options, ["CPUExecutionProvider"])
