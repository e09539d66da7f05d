"""Weighs evidence: each part of a request votes for tools, as strongly as it looks like a need."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from toolsift.search.evidence import Evidence
from toolsift.search.lexicon import DATA

WEIGHTS_FILE = DATA / "weights.json"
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


@cache
def fitted_weights(*, dense: bool) -> Weights:
    return Weights(**json.loads(WEIGHTS_FILE.read_bytes())["hybrid" if dense else "lexical"])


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


def fit_evidence(evidence: Evidence, shares: Shares) -> dict[str, float]:
    """How well the leading tools match in themselves, whatever their rivals."""
    leaders = np.argsort(-shares, kind="stable")[:3]
    best = {name: float(values[:, leaders].max()) for name, values in evidence.tools.items()}
    return {**best, **evidence.request, "bias": 1.0}


def least_fit(evidence: Evidence, weights: Weights) -> float:
    return float(np.interp(evidence.request["catalog_size"], _FEW_AND_MANY, weights.least_fit))


def confidence_evidence(evidence: Evidence, shares: Shares, fit: float) -> dict[str, Any]:
    return {
        "share": np.log(np.maximum(shares, 1e-12)),
        "lead": -np.log(np.maximum(1 - shares, 0.02)),
        "fit": math.log(max(fit, 1e-6)),
        "parts": math.log(len(evidence.parts["whole"])),
        "bias": 1.0,
    }
