"""Confidence intervals and paired tests. Seeded, so the same runs give the same figures."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

_Z_95 = 1.959964
_RESAMPLES = 2000
_PERMUTATIONS = 10_000


@dataclass(frozen=True, slots=True)
class Estimate:
    """A value with its 95% interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True, slots=True)
class Comparison:
    difference: Estimate
    """The mean of after minus before."""
    better: int
    worse: int
    p_value: float


def wilson(successes: int, trials: int) -> Estimate:
    if not trials:
        return Estimate(0.0, 0.0, 1.0)
    share, spread = successes / trials, _Z_95**2 / trials
    centre = (share + spread / 2) / (1 + spread)
    margin = math.sqrt(spread * share * (1 - share) + spread**2 / 4) / (1 + spread)
    return Estimate(
        share, max(0.0, min(share, centre - margin)), min(1.0, max(share, centre + margin))
    )


def bootstrap_mean(values: Sequence[float]) -> Estimate:
    """The mean, with a percentile bootstrap interval."""
    import numpy as np

    if not values:
        return Estimate(0.0, 0.0, 0.0)
    # Metrics take few distinct values, so resampling their counts is exact and far cheaper.
    distinct, counts = np.unique(values, return_counts=True)
    drawn = np.random.default_rng(0).multinomial(len(values), counts / len(values), _RESAMPLES)
    low, high = np.percentile(drawn @ distinct / len(values), [2.5, 97.5])
    return Estimate(math.fsum(values) / len(values), float(low), float(high))


def paired_test(before: Sequence[float], after: Sequence[float]) -> Comparison:
    """A two-sided sign-flip permutation test on the differences."""
    import numpy as np

    differences = [new - old for old, new in zip(before, after, strict=True)]
    sizes, counts = np.unique([abs(d) for d in differences if d], return_counts=True)
    positive = np.random.default_rng(0).binomial(counts, 0.5, (_PERMUTATIONS, len(counts)))
    totals = np.abs((2 * positive - counts) @ sizes)
    as_extreme = int(np.sum(totals >= abs(math.fsum(differences)) - 1e-9))
    return _comparison(differences, (as_extreme + 1) / (_PERMUTATIONS + 1))


def mcnemar(before: Sequence[bool], after: Sequence[bool]) -> Comparison:
    """McNemar's exact two-sided test."""
    differences = [float(new) - float(old) for old, new in zip(before, after, strict=True)]
    better, worse = differences.count(1.0), differences.count(-1.0)
    tail = sum(math.comb(better + worse, k) for k in range(min(better, worse) + 1))
    return _comparison(differences, min(1.0, 2 * tail / 2 ** (better + worse)))


def _comparison(differences: list[float], p_value: float) -> Comparison:
    better, worse = sum(d > 0 for d in differences), sum(d < 0 for d in differences)
    return Comparison(bootstrap_mean(differences), better, worse, p_value)
