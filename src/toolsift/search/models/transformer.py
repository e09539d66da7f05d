"""BERT and its kin in plain numpy, for models that ship only safetensors.

The weights are mapped, not read, so a large vocabulary costs only the rows that are used.
"""

import json
import math
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from toolsift.base.errors import ModelError
from toolsift.search.models.embedder import Floats

Ids = NDArray[np.int64]

_TYPES = {"F32": "<f4", "F16": "<f2", "BF16": "<u2"}
_MAX_HEADER = 100_000_000
_BERT = {
    "query": "encoder.layer.{}.attention.self.query",
    "key": "encoder.layer.{}.attention.self.key",
    "value": "encoder.layer.{}.attention.self.value",
    "mixed": "encoder.layer.{}.attention.output.dense",
    "mixed_norm": "encoder.layer.{}.attention.output.LayerNorm",
    "up": "encoder.layer.{}.intermediate.dense",
    "down": "encoder.layer.{}.output.dense",
    "down_norm": "encoder.layer.{}.output.LayerNorm",
}
_MPNET = _BERT | {
    "query": "encoder.layer.{}.attention.attn.q",
    "key": "encoder.layer.{}.attention.attn.k",
    "value": "encoder.layer.{}.attention.attn.v",
    "mixed": "encoder.layer.{}.attention.attn.o",
    "mixed_norm": "encoder.layer.{}.attention.LayerNorm",
}
_DISTILBERT = {
    "query": "transformer.layer.{}.attention.q_lin",
    "key": "transformer.layer.{}.attention.k_lin",
    "value": "transformer.layer.{}.attention.v_lin",
    "mixed": "transformer.layer.{}.attention.out_lin",
    "mixed_norm": "transformer.layer.{}.sa_layer_norm",
    "up": "transformer.layer.{}.ffn.lin1",
    "down": "transformer.layer.{}.ffn.lin2",
    "down_norm": "transformer.layer.{}.output_layer_norm",
}
# Each kind's names for its layers, and its first position.
_KINDS = {
    "bert": (_BERT, 0),
    "roberta": (_BERT, 2),
    "xlm-roberta": (_BERT, 2),
    "mpnet": (_MPNET, 2),
    "distilbert": (_DISTILBERT, 0),
}


class Transformer:
    def __init__(self, path: Path, config: dict[str, Any]) -> None:
        kind = config.get("model_type")
        activation = config.get("hidden_act") or config.get("activation")
        absolute = config.get("position_embedding_type", "absolute") == "absolute"
        if kind not in _KINDS or activation != "gelu" or not absolute:
            raise ModelError(
                f"this {kind} model needs an ONNX file; safetensors serve for {', '.join(_KINDS)}"
            )
        self._names, self._first_position = _KINDS[kind]
        self._layers = config.get("num_hidden_layers") or config["n_layers"]
        self._heads = config.get("num_attention_heads") or config["n_heads"]
        self._epsilon = config.get("layer_norm_eps", 1e-12)
        self._tensors = _map_tensors(path)

    def run(self, ids: Ids, type_ids: Ids) -> Floats:
        """Each token's vector; or, for a model with BERT's classifier, its scores."""
        positions = np.arange(len(ids)) + self._first_position
        x = self._rows("word", ids) + self._rows("position", positions)
        if (types := self._tensors.get("embeddings.token_type_embeddings.weight")) is not None:
            x += self._rows("token_type", np.minimum(type_ids, len(types) - 1))
        x = self._norm("embeddings.LayerNorm", x)
        bias = self._position_bias(len(ids))
        for layer in range(self._layers):
            name = {part: pattern.format(layer) for part, pattern in self._names.items()}
            x = self._norm(name["mixed_norm"], x + self._attend(name, x, bias))
            widened = _gelu(self._linear(name["up"], x))
            x = self._norm(name["down_norm"], x + self._linear(name["down"], widened))
        if "classifier.weight" in self._tensors:
            return self._linear("classifier", np.tanh(self._linear("pooler.dense", x[:1]))).ravel()
        if "classifier.out_proj.weight" in self._tensors:
            pooled = np.tanh(self._linear("classifier.dense", x[:1]))
            return self._linear("classifier.out_proj", pooled).ravel()
        return x

    def _attend(self, name: dict[str, str], x: Floats, bias: Any) -> Floats:
        query, key, value = (
            self._linear(name[part], x).reshape(len(x), self._heads, -1).transpose(1, 0, 2)
            for part in ("query", "key", "value")
        )
        scores = query @ key.transpose(0, 2, 1) / math.sqrt(query.shape[-1]) + bias
        attention = np.exp(scores - scores.max(axis=-1, keepdims=True))
        attention /= attention.sum(axis=-1, keepdims=True)
        return self._linear(name["mixed"], (attention @ value).transpose(1, 0, 2).reshape(x.shape))

    def _position_bias(self, length: int) -> Any:
        """MPNet's: 16 buckets each way, exact up to 8 tokens and logarithmic up to 128."""
        table = self._tensors.get("encoder.relative_attention_bias.weight")
        if table is None:
            return 0.0
        ahead = np.arange(length)[None, :] - np.arange(length)[:, None]
        distance = np.abs(ahead)
        far = 8 + (np.log2(np.maximum(distance, 8) / 8) * 2).astype(np.int64)
        buckets = 16 * (ahead > 0) + np.where(distance < 8, distance, np.minimum(far, 15))
        return _floats(table[buckets]).transpose(2, 0, 1)

    def _rows(self, table: str, ids: Ids) -> Floats:
        return _floats(self._tensors[f"embeddings.{table}_embeddings.weight"][ids])

    def _linear(self, name: str, x: Floats) -> Floats:
        weight, bias = self._pair(name)
        result: Floats = (weight @ x.T).T + bias
        return result

    def _norm(self, name: str, x: Floats) -> Floats:
        weight, bias = self._pair(name)
        x = x - x.mean(axis=-1, keepdims=True)
        result: Floats = x / np.sqrt((x * x).mean(axis=-1, keepdims=True) + self._epsilon)
        return result * weight + bias

    def _pair(self, name: str) -> tuple[Floats, Floats]:
        return _floats(self._tensors[f"{name}.weight"]), _floats(self._tensors[f"{name}.bias"])


def _gelu(x: Floats) -> Floats:
    """numpy has no erf. This fit of it through tanh is within 0.0001."""
    squared = np.minimum(x * x, 36)
    result: Floats = (
        0.5 * x * (1 + np.tanh(x * (0.797508 + squared * (0.0370056 - 0.000351517 * squared))))
    )
    return result


def _floats(tensor: NDArray[Any]) -> Floats:
    if tensor.dtype == np.uint16:  # bfloat16 is the upper half of a float32.
        return (tensor.astype(np.uint32) << 16).view(np.float32)
    return np.asarray(tensor, np.float32)


def _map_tensors(path: Path) -> dict[str, NDArray[Any]]:
    """A safetensors file is a header's length, the header in JSON, and the tensors' bytes."""
    data = np.asarray(np.memmap(path, np.uint8, "r"))
    size = int.from_bytes(data[:8].tobytes(), "little")
    if size > min(_MAX_HEADER, len(data)):
        raise ModelError(f"{path} is not a safetensors file")
    tensors = {}
    for name, entry in json.loads(data[8 : 8 + size].tobytes()).items():
        if name != "__metadata__" and entry["dtype"] in _TYPES:
            start, end = (8 + size + offset for offset in entry["data_offsets"])
            tensor = data[start:end].view(_TYPES[entry["dtype"]]).reshape(entry["shape"])
            prefix, _, rest = name.partition(".")
            name = rest if prefix in _KINDS else name
            name = name.replace("LayerNorm.gamma", "LayerNorm.weight")
            name = name.replace("LayerNorm.beta", "LayerNorm.bias")
            # Matrices that are not ready to multiply are converted once, not at every run.
            ready = "embeddings." in name or (tensor.flags.aligned and entry["dtype"] == "F32")
            tensors[name] = tensor if ready else _floats(tensor).copy()
    return tensors
