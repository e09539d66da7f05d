"""MiniLM in PyTorch, and its way into the eight-bit ONNX file that users download."""

from collections.abc import Mapping, Sequence

import numpy as np
import onnx
import torch
from onnx.numpy_helper import to_array
from torch.nn import functional

LAYERS, HEADS = 6, 12
_LARGEST = 64
"""The published file uses seven of its eight bits, so that AVX2's sums cannot overflow."""

Weights = Mapping[str, torch.Tensor]


def trained(name: str) -> bool:
    return name.startswith("encoder.")


def encode(weights: Weights, texts: Sequence[Sequence[int]]) -> torch.Tensor:
    """A unit vector for each list of token ids. Only attention is padded: a third of the time."""
    lengths = torch.tensor([len(ids) for ids in texts])
    real = torch.arange(int(lengths.max())) < lengths[:, None]
    text, position = real.nonzero(as_tuple=True)

    def linear(name: str, x: torch.Tensor) -> torch.Tensor:
        return functional.linear(x, weights[f"{name}.weight"], weights[f"{name}.bias"])

    def norm(name: str, x: torch.Tensor) -> torch.Tensor:
        scale, shift = weights[f"{name}.LayerNorm.weight"], weights[f"{name}.LayerNorm.bias"]
        return functional.layer_norm(x, x.shape[-1:], scale, shift, 1e-12)

    def padded(x: torch.Tensor) -> torch.Tensor:
        return x.new_zeros(*real.shape, x.shape[-1]).index_put_((text, position), x)

    ids = torch.tensor([id_ for ids in texts for id_ in ids])
    x = weights["embeddings.word_embeddings.weight"][ids]
    x = x + weights["embeddings.position_embeddings.weight"][position]
    x = norm("embeddings", x + weights["embeddings.token_type_embeddings.weight"][0])
    for layer in (f"encoder.layer.{number}" for number in range(LAYERS)):
        heads = (
            padded(linear(f"{layer}.attention.self.{part}", x))
            .unflatten(-1, (HEADS, -1))
            .transpose(1, 2)
            for part in ("query", "key", "value")
        )
        mixed = functional.scaled_dot_product_attention(*heads, real[:, None, None])
        mixed = mixed.transpose(1, 2)[text, position].flatten(1)
        x = norm(f"{layer}.attention.output", x + linear(f"{layer}.attention.output.dense", mixed))
        widened = functional.gelu(linear(f"{layer}.intermediate.dense", x))
        x = norm(f"{layer}.output", x + linear(f"{layer}.output.dense", widened))
    return functional.normalize(x.new_zeros(len(texts), x.shape[-1]).index_add(0, text, x))


def exported(before: bytes, weights: Weights) -> bytes:
    """The published ONNX file with these weights in it.

    Only numbers change, so each stays in its place, and most move by a step or not at all.
    """
    graph = onnx.load_from_string(before).graph
    stored = {tensor.name: to_array(tensor) for tensor in graph.initializer}
    tuned = {name: tensor.detach().numpy() for name, tensor in weights.items() if trained(name)}
    new = {name: tuned[name] for name in tuned.keys() & stored.keys()}
    for node in graph.node:
        if node.op_type == "MatMulInteger":
            matrix = tuned[".".join([*node.name.split("/")[1:-1], "weight"])].T
            scale = np.abs(matrix).max(axis=0) / _LARGEST
            new[node.input[1]] = np.rint(matrix / scale).astype(np.int8)
            new[node.input[1].replace("_quantized", "_scale")] = scale
    after = bytearray(before)
    for name, values in new.items():
        old = stored[name].tobytes()
        start = before.index(old)
        assert len(old) == values.nbytes and before.find(old, start + 1) < 0, name
        after[start : start + len(old)] = values.tobytes()
    return bytes(after)
