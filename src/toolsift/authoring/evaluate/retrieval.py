"""Retrieval metrics: rankings and labels in, figures with intervals out."""

import math
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

from toolsift.authoring.evaluate.queries import Query
from toolsift.authoring.evaluate.stats import (
    Comparison,
    Estimate,
    bootstrap_mean,
    paired_test,
    wilson,
)
from toolsift.search.hits import Hits

DEPTH = 10
"""How many tools are ranked for each query. MRR counts a later hit as none."""

METRICS = (
    *("hit@1", "hit@3", "hit@5", "hit@10"),
    *("recall@1", "recall@3", "recall@5", "recall@10"),
    *("all-needed@5", "all-needed@10", "mrr", "ndcg@5", "ndcg@10"),
)


@dataclass(frozen=True, slots=True)
class Ranking:
    query: Query
    ranked: Sequence[str]
    fits: bool = True
    milliseconds: float = 0.0
    tokens: int = 0
    """The size of the reply that a model would get."""

    @property
    def need_ranks(self) -> list[float]:
        """The rank, from 1, at which each need is first met; infinite if it is not."""
        return [
            next((rank for rank, name in enumerate(self.ranked, 1) if name in need), math.inf)
            for need in self.query.relevant
        ]

    def score(self, metric: str) -> float:
        """One metric, such as `recall@5`, for a query that has relevant tools."""
        kind, _, cut = metric.partition("@")
        depth = int(cut or DEPTH)
        met = [rank for rank in self.need_ranks if rank <= depth]
        needs = len(self.query.relevant)
        if kind == "ndcg":
            ideal = sum(1 / math.log2(rank + 1) for rank in range(1, min(needs, depth) + 1))
            return sum(1 / math.log2(rank + 1) for rank in set(met)) / ideal
        return {
            "hit": float(bool(met)),
            "recall": len(met) / needs,
            "all-needed": float(len(met) == needs),
            "mrr": 1 / min(met, default=math.inf),
        }[kind]


def rank_all(
    queries: Iterable[Query],
    search: Callable[[str], Hits],
    reply_tokens: Callable[[Hits], int] = lambda hits: 0,
) -> list[Ranking]:
    rankings = []
    for query in queries:
        started = time.perf_counter()
        hits = search(query.query)
        elapsed = (time.perf_counter() - started) * 1000
        names = [hit.name for hit in hits[:DEPTH]]
        rankings.append(Ranking(query, names, hits.fits, elapsed, reply_tokens(hits)))
    return rankings


def scores(rankings: Iterable[Ranking], metric: str) -> list[float]:
    return [ranking.score(metric) for ranking in rankings if ranking.query.relevant]


def mean_score(rankings: Iterable[Ranking], metric: str) -> float:
    return fmean(scores(rankings, metric) or [0.0])


def estimate(rankings: Iterable[Ranking], metric: str) -> Estimate:
    values = scores(rankings, metric)
    # A bootstrap of all-or-nothing scores claims certainty when every query passes.
    binary = set(values) <= {0.0, 1.0}
    return wilson(int(sum(values)), len(values)) if binary else bootstrap_mean(values)


def refusal_rate(rankings: Iterable[Ranking], *, with_tool: bool) -> Estimate | None:
    """How often "nothing fits" was said of the queries that have a tool, or that have none."""
    fits = [ranking.fits for ranking in rankings if bool(ranking.query.relevant) == with_tool]
    return wilson(fits.count(False), len(fits)) if fits else None


def compare(before: Sequence[Ranking], after: Sequence[Ranking], metric: str) -> Comparison:
    """A paired test. Both runs hold the same queries in the same order."""
    return paired_test(scores(before, metric), scores(after, metric))
