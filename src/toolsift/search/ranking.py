"""Gathers the evidence for each likely tool, and weighs it.

Each part of a request votes for tools, as strongly as it looks like a need.
"""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from toolsift.search.dense import Mask, Space, best_rows
from toolsift.search.lexical import Lexical
from toolsift.search.models.embedder import Floats, Rows
from toolsift.search.models.files import BUILT_IN
from toolsift.search.request import Request

CANDIDATES = 40
"""How many tools each part of a request puts forward."""

_WORDS_TO_MEANING = 0.5


@dataclass(frozen=True, slots=True)
class Evidence:
    rows: Rows
    """The candidates, in the catalog's order."""
    tools: dict[str, Floats]
    """What speaks for a tool, as parts by candidates."""
    parts: dict[str, Floats]
    """What speaks for a part being a need."""
    needs: dict[str, Floats]
    """What speaks for a part needing a tool at all."""
    catalog_size: float
    """A power of ten."""


def gather(
    request: Request,
    lexical: Lexical,
    dense: tuple[Space, Floats] | None,
    *,
    among: Mask | None = None,
    count: int = CANDIDATES,
    also: Sequence[int] = (),
) -> Evidence:
    """`dense` is a space with the request's vectors; `also` are rows to weigh in any case."""
    matches = [lexical.match(part) for part in request.parts]
    by_words = np.stack([m["words"] + (m["related_words"] + m["parameters"]) / 2 for m in matches])
    if dense:
        space, vectors = dense
        found = space.tools.nearest(vectors, count, among, _WORDS_TO_MEANING * by_words)
    else:
        found = best_rows(by_words, count, among)
    rows = np.union1d(found, np.array(also, np.intp))
    each = [
        {name: values[rows] for name, values in match.items()} | lexical.traits(part, rows)
        for part, match in zip(request.parts, matches, strict=True)
    ]
    tools = {name: np.stack([part[name] for part in each]) for name in each[0]}
    facts = {
        "known_words": np.array([lexical.known_share(part) for part in request.parts]),
        "request_size": np.log1p([len(part.terms) for part in request.parts]),
    }
    if dense:
        tools |= space.match(vectors, rows)
        likeness = vectors @ space.no_tool.T
        facts["no_tool"] = likeness[:, 0]
        facts["small_talk"] = np.sort(likeness)[:, -2:].mean(axis=1)
    size = math.log10(by_words.shape[1] if among is None else among.sum())
    return Evidence(rows, tools, _of_parts(request, tools), facts, size)


def _of_parts(request: Request, tools: dict[str, Floats]) -> dict[str, Floats]:
    whole = (np.arange(len(request.parts)) == 0).astype(np.float32)
    strongest = {"words", "meaning", "name_share"} & tools.keys()
    return {
        "whole": whole,
        "whole_of_many": whole * np.float32(np.log(len(whole))),
        "size": np.log1p([len(part.terms) for part in request.parts], dtype=np.float32),
        **{f"best_{name}": tools[name].max(axis=1) for name in strongest},
    }


WEIGHTS_FILE = Path(__file__).with_name("weights.json")
_FEW_AND_MANY = (math.log10(10), math.log10(200))
Shares = NDArray[np.float64]


@dataclass(frozen=True, slots=True)
class Weights:
    """Each maps the names of evidence to weights. benchmarks/retrieval_fit.py fits them."""

    tools: Mapping[str, float]
    parts: Mapping[str, float]
    fit: Mapping[str, float]
    least_fit: Sequence[float]
    """Below this chance nothing fits: in a catalog of a few tools, and in one of hundreds."""
    confidence: Mapping[str, float]


def fitted_weights(space: Space | None) -> Weights:
    """The built-in model earns more trust than a model that was not trained on tools."""
    if space is None:
        return _weights("words alone")
    return _weights(BUILT_IN if space.embedder.name.startswith(f"{BUILT_IN}@") else "other models")


@cache
def _weights(kind: str) -> Weights:
    return Weights(**json.loads(WEIGHTS_FILE.read_bytes())[kind])


def weigh(weights: Mapping[str, float], evidence: Mapping[str, Any]) -> Any:
    return sum(weight * evidence[name] for name, weight in weights.items())


def softmax(scores: Shares) -> Shares:
    raised = np.exp(scores.astype(np.float64) - scores.max(axis=-1, keepdims=True))
    shares: Shares = raised / raised.sum(axis=-1, keepdims=True)
    return shares


def sigmoid(score: Any) -> Any:
    return (1 + np.tanh(score / 2)) / 2


def shares_of(evidence: Evidence, weights: Weights, boost: Any = 0.0) -> Shares:
    """Each candidate's share of the request's votes."""
    votes = softmax(weigh(weights.tools, evidence.tools) + boost)
    shares: Shares = softmax(weigh(weights.parts, evidence.parts)) @ votes
    return shares


def fit_evidence(evidence: Evidence, shares: Shares) -> dict[str, Any]:
    """For each part, how well the leading tools match in themselves, whatever their rivals."""
    leaders = np.argsort(-shares, kind="stable")[:3]
    best = {name: values[:, leaders].max(axis=1) for name, values in evidence.tools.items()}
    return {**best, **evidence.needs, "catalog_size": evidence.catalog_size, "bias": 1.0}


def fit_of(evidence: Evidence, shares: Shares, weights: Weights) -> float:
    """The chance that a tool fits. The best part decides, so that chatter around it does not."""
    return float(sigmoid(np.max(weigh(weights.fit, fit_evidence(evidence, shares)))))


def least_fit(evidence: Evidence, weights: Weights) -> float:
    return float(np.interp(evidence.catalog_size, _FEW_AND_MANY, weights.least_fit))


def confidence_evidence(evidence: Evidence, shares: Shares, fit: float) -> dict[str, Any]:
    return {
        "share": np.log(np.maximum(shares, 1e-12)),
        "lead": -np.log(np.maximum(1 - shares, 0.02)),
        "fit": math.log(max(fit, 1e-6)),
        "parts": math.log(len(evidence.parts["whole"])),
        "bias": 1.0,
    }
