"""Retrieval metrics with intervals, and a run as JSON (format version 1) beside a saved one."""

import math
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from statistics import fmean

from toolsift.authoring.evaluate.queries import Query, stand_in_counts, with_replaced
from toolsift.authoring.evaluate.stats import (
    Comparison,
    Estimate,
    bootstrap_mean,
    paired_test,
    wilson,
)
from toolsift.base.errors import InputError
from toolsift.base.files import is_version, parse_json, read_text
from toolsift.base.jsonvalue import JsonObject, as_object
from toolsift.base.tokens import estimate_tokens
from toolsift.catalog import Catalog
from toolsift.catalog.references import resolve
from toolsift.config import Config
from toolsift.search.disclosure import search_reply
from toolsift.search.hits import Hits
from toolsift.toolbox.policy import Policy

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


FORMAT_VERSION = 1
SHOWN = 5
"""The hits of a search reply: a need that is not among them is a miss."""


def report(rankings: Sequence[Ranking], *, tools: int, listing_tokens: int) -> JsonObject:
    estimates = {metric: estimate(rankings, metric) for metric in METRICS}
    times = sorted(ranking.milliseconds for ranking in rankings)
    right, wrong = (refusal_rate(rankings, with_tool=has_tool) for has_tool in (False, True))
    return {
        "version": FORMAT_VERSION,
        "tools": tools,
        "labelled": sum(bool(ranking.query.relevant) for ranking in rankings),
        "metrics": {metric: found.value for metric, found in estimates.items()},
        "intervals": {metric: [found.low, found.high] for metric, found in estimates.items()},
        "refusals": {
            "no_tool": right and asdict(right),
            "with_tool": wrong and asdict(wrong),
        },
        "tokens": {
            "reply": round(fmean(ranking.tokens for ranking in rankings), 1),
            "listing": listing_tokens,
        },
        "latency_ms": {
            f"p{share}": round(times[math.ceil(len(times) * share / 100) - 1], 2)
            for share in (50, 95)
        },
        **stand_in_counts(ranking.query.stand_ins for ranking in rankings),
        "misses": [miss for ranking in rankings for miss in misses_of(ranking)],
        "queries": [
            {"id": r.query.id, "query": r.query.query, "ranked": list(r.ranked), "fits": r.fits}
            for r in rankings
        ],
    }


def misses_of(ranking: Ranking, top: int = SHOWN) -> list[JsonObject]:
    wanted = frozenset[str]().union(*ranking.query.relevant)
    return [
        {
            "id": ranking.query.id,
            "query": ranking.query.query,
            "needed": sorted(need),
            "rank": None if rank == math.inf else rank,
            "won": next((name for name in ranking.ranked if name not in wanted), None),
        }
        for need, rank in zip(ranking.query.relevant, ranking.need_ranks, strict=True)
        if rank > top
    ]


def read_run(path: Path) -> dict[str, JsonObject]:
    """A saved run's queries, by id."""
    run = as_object(parse_json(read_text(path), str(path)))
    if not is_version(run.get("version", FORMAT_VERSION), FORMAT_VERSION):
        raise InputError(f"{path} comes from a newer release. Upgrade toolsift.")
    rows = run.get("queries")
    if not isinstance(rows, list) or not all(
        isinstance(as_object(row).get("ranked"), list) for row in rows
    ):
        raise InputError(f"{path} is not a saved run. Make one with `eval retrieval --output`.")
    by_id = {str(row.get("id")): {**row, "missed": []} for row in rows}
    for miss in map(as_object, run["misses"] if isinstance(run.get("misses"), list) else ()):
        if (row := by_id.get(str(miss.get("id")))) and isinstance(miss.get("needed"), list):
            row["missed"] += miss["needed"]
    return by_id


def comparison(
    earlier: dict[str, JsonObject], rankings: Sequence[Ranking], tools: Catalog
) -> JsonObject:
    """Scores the earlier rankings by today's labels, on the queries that both runs hold."""
    named = {str(name) for row in earlier.values() for name in (*row["ranked"], *row["missed"])}
    tools = with_replaced(tools)
    today = {name: tool.name for name, tool in resolve(sorted(named), tools).items()}
    pairs = [
        (Ranking(now.query, [today.get(name, name) for name in map(str, row["ranked"])]), now)
        for now in rankings
        if now.query.relevant
        and (row := earlier.get(str(now.query.id)))
        and row.get("query", now.query.query) == now.query.query
    ]
    if not pairs:
        raise InputError("The two runs share no labelled query. Compare runs of the same file.")
    before, after = zip(*pairs, strict=True)
    _refuse_other_tools(before, gone=named - today.keys(), known=set(today.values()))
    headline = f"recall@{SHOWN}"
    return {
        "queries": len(pairs),
        "metrics": {metric: asdict(compare(before, after, metric)) for metric in METRICS},
        "regressions": [
            now.query.id for then, now in pairs if now.score(headline) < then.score(headline)
        ],
    }


def _refuse_other_tools(before: Sequence[Ranking], *, gone: set[str], known: set[str]) -> None:
    """Where a tool was renamed or replaced, each earlier hit would be scored as a miss."""
    for then in before:
        new = [need for need in then.query.relevant if known.isdisjoint(need)]
        if new and (lost := [name for name in then.ranked if name in gone]):
            raise InputError(
                f"The two runs do not match. Query {then.query.id} needs {min(new[0])}, which the "
                f"earlier run never names, and that run ranked {lost[0]}, which is gone. Compare "
                "runs on the same tools, or leave out the queries of those that were replaced."
            )


def reply_tokens(tools: Catalog, config: Config) -> Callable[[Hits], int]:
    """What a search reply would cost a model."""
    risk, servers = Policy(config.policy, tools.servers, tools).risk, list(tools.servers)

    def tokens(hits: Hits) -> int:
        shown = replace(hits, hits=hits.hits[:SHOWN], further=hits.hits[SHOWN:] + hits.further)
        return estimate_tokens(search_reply(shown, risk, config.disclosure, servers=servers))

    return tokens
