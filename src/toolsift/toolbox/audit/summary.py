"""Totals over audit records."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from statistics import median

from toolsift.base.jsonvalue import JsonObject

_LISTED = 10


def summarize(records: Iterable[JsonObject]) -> JsonObject:
    events: Counter[str] = Counter()
    saved: Counter[str] = Counter()
    decisions: Counter[str] = Counter()
    unmet: Counter[str] = Counter()
    outcomes: defaultdict[str, Counter[str]] = defaultdict(Counter)
    times: defaultdict[str, list[float]] = defaultdict(list)
    for record in records:
        event = record.get("event", "")
        events[event] += 1
        # Reading on in a stored result spends some of what shaping saved.
        gain = record.get("tokens_whole", 0) - record.get("tokens_shown", 0)
        saved["search" if event == "search" else "results"] += gain
        if event == "search" and not record.get("fits"):
            queries = record["queries"]
            unmet[" | ".join(queries) if isinstance(queries, list) else queries] += 1
        if event == "call":
            tool = str(record["tool"])
            outcomes[tool][record["outcome"]] += 1
            decisions.update([record["decision"]] if "decision" in record else [])
            times[tool] += [record["ms"]] if "ms" in record else []
    by_use = sorted(outcomes, key=lambda tool: -outcomes[tool].total())
    return {
        "searches": events["search"],
        "calls": events["call"],
        "reads": events["read"],
        "outcomes": dict(sum(outcomes.values(), Counter()).most_common()),
        "decisions": dict(decisions.most_common()),
        "tokens_saved": {"search": saved["search"], "results": saved["results"]},
        "tools": [
            {
                "name": tool,
                "calls": outcomes[tool].total(),
                "failed": outcomes[tool].total() - outcomes[tool]["ok"],
                "median_ms": round(median(times[tool]), 1) if times[tool] else None,
            }
            for tool in by_use
        ],
        "unmet_searches": [{"query": q, "count": n} for q, n in unmet.most_common(_LISTED)],
    }
