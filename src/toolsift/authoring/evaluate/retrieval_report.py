"""A retrieval run as JSON, format version 1, and its comparison with a saved one."""

import math
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from statistics import fmean

from toolsift.authoring.evaluate.retrieval import METRICS, Ranking, compare, estimate, refusal_rate
from toolsift.base.errors import InputError
from toolsift.base.files import is_version, parse_json, read_text
from toolsift.base.jsonvalue import JsonObject, as_object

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
        "misses": [miss for ranking in rankings for miss in _misses(ranking)],
        "queries": [
            {"id": r.query.id, "query": r.query.query, "ranked": list(r.ranked), "fits": r.fits}
            for r in rankings
        ],
    }


def _misses(ranking: Ranking) -> list[JsonObject]:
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
        if rank > SHOWN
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
    return {str(row.get("id")): row for row in rows}


def comparison(earlier: dict[str, JsonObject], rankings: Sequence[Ranking]) -> JsonObject:
    """Scores the earlier rankings by today's labels, on the queries that both runs hold."""
    pairs = [
        (Ranking(now.query, list(map(str, row["ranked"]))), now)
        for now in rankings
        if now.query.relevant
        and (row := earlier.get(str(now.query.id)))
        and row.get("query", now.query.query) == now.query.query
    ]
    if not pairs:
        raise InputError("The two runs share no labelled query. Compare runs of the same file.")
    before, after = zip(*pairs, strict=True)
    headline = f"recall@{SHOWN}"
    return {
        "queries": len(pairs),
        "metrics": {metric: asdict(compare(before, after, metric)) for metric in METRICS},
        "regressions": [
            now.query.id for then, now in pairs if now.score(headline) < then.score(headline)
        ],
    }
