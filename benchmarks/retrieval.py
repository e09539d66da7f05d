"""toolsift beside its peers on every labelled set, with its replies, refusals and calibration.

scripts/run --bench python benchmarks/retrieval.py DATA [--split dev]
scripts/run --bench python benchmarks/retrieval.py DATA --fresh CATALOG
"""

from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from statistics import fmean

from retrieval_peers import peers, run, toolsift
from retrieval_sets import (
    LabelledSet,
    arguments,
    fresh_set,
    print_header,
    print_row,
    read_sets,
    store_at,
)

from toolsift.authoring.evaluate.retrieval import (
    Ranking,
    compare,
    estimate,
    mean_score,
    refusal_rate,
)
from toolsift.base.tokens import estimate_tokens
from toolsift.config import Config
from toolsift.search.disclosure import search_reply
from toolsift.search.hits import Hits
from toolsift.search.offline import Index, build_index
from toolsift.toolbox.policy import Policy

BANDS = (0, 0.1, 0.3, 0.5, 0.7, 0.9, 1)
WORDINGS = {
    '"Please, "': lambda text: f"Please, {text}",
    '"I\'d be grateful for this: "': lambda text: f"I'd be grateful for this: {text}",
    "lower case": str.lower,
    "upper case": str.upper,
    '"?" added or removed': lambda text: text[:-1] if text[-1] == "?" else f"{text.rstrip('.')}?",
}


@dataclass(frozen=True)
class Run:
    labelled: LabelledSet
    index: Index
    hits: list[Hits]
    ours: list[Ranking]
    others: dict[str, list[Ranking]]


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--split", default="test")
    parser.add_argument("--fresh", type=Path, help="a snapshot of retrieval_fresh/servers.json")
    given = parser.parse_args()
    store = store_at(given.cache)
    sets = [fresh_set(given.fresh)] if given.fresh else read_sets(given.data, given.split)
    runs = {}
    for labelled in sets:
        searches = peers(labelled.catalog, store)
        searches["toolsift, no model"] = toolsift(labelled.catalog, None, model="none")
        index = build_index(labelled.catalog, None, store)
        hits = [index.search([query.query], limit=5) for query in labelled.queries]
        ours = [
            Ranking(query, [hit.name for hit in (*found, *found.further[:5])], found.fits)
            for query, found in zip(labelled.queries, hits, strict=True)
        ]
        others = {name: run(search, labelled.queries) for name, search in searches.items()}
        runs[labelled.name] = Run(labelled, index, hits, ours, others)
    for report in (report_ranks, report_replies, report_kinds, report_wordings, report_confidence):
        report(runs)


def report_ranks(runs: dict[str, Run]) -> None:
    for metric in ("recall@5", "hit@1"):
        others = next(iter(runs.values())).others
        print_header(metric, *others, "toolsift", "95% interval", "p against the best peer")
        for name, one in runs.items():
            rivals = (ranked for search, ranked in one.others.items() if "toolsift" not in search)
            best = max(rivals, key=lambda ranked: mean_score(ranked, metric))
            interval = estimate(one.ours, metric)
            print_row(
                name,
                *(mean_score(ranked, metric) for ranked in (*one.others.values(), one.ours)),
                f"{interval.low:.3f} to {interval.high:.3f}",
                compare(best, one.ours, metric).p_value,
            )


def report_replies(runs: dict[str, Run]) -> None:
    refusals = "refused, has a tool", "refused, has none"
    print_header("the reply", "needs named", "mean tokens", *refusals)
    config = Config()
    for name, one in runs.items():
        catalog = one.labelled.catalog
        risk, servers = Policy(config.policy, catalog.servers, catalog).risk, list(catalog.servers)
        named, tokens = [], []
        for query, hits in zip(one.labelled.queries, one.hits, strict=True):
            reply = search_reply(hits, risk, config.disclosure, servers=servers)
            tokens.append(estimate_tokens(reply))
            said = f"{reply.replace(',', ' ')} ".replace("\n", " ")
            if query.relevant:
                named.append(fmean(any(f" {t} " in said for t in need) for need in query.relevant))
        rates = (refusal_rate(one.ours, with_tool=has) for has in (True, False))
        print_row(name, fmean(named), round(fmean(tokens)), *(r.value if r else "" for r in rates))


def report_kinds(runs: dict[str, Run]) -> None:
    print_header("kind of request", "queries", "recall@5", "hit@1")
    for name, one in runs.items():
        served = [r for r in one.ours if r.query.relevant and "kind" in r.query.extra]
        for kind in sorted({r.query.extra["kind"] for r in served}):
            some = [ranking for ranking in served if ranking.query.extra["kind"] == kind]
            scores = mean_score(some, "recall@5"), mean_score(some, "hit@1")
            print_row(f"{name}, {kind}", len(some), *scores)


def report_wordings(runs: dict[str, Run]) -> None:
    print_header("no-tool requests refused", "queries", "as written", *WORDINGS)
    for name, one in runs.items():
        if asked := [query.query for query in one.labelled.queries if not query.relevant]:
            rates = (
                fmean(not one.index.search([wording(text)], limit=1).fits for text in asked)
                for wording in (str, *WORDINGS.values())
            )
            print_row(name, len(asked), *rates)


def report_confidence(runs: dict[str, Run]) -> None:
    shown = [
        (hit.confidence, any(hit.name in need for need in query.relevant))
        for one in runs.values()
        for query, hits in zip(one.labelled.queries, one.hits, strict=True)
        for hit in hits[:5]
    ]
    print_header("confidence", "hits", "mean confidence", "share that were needed")
    for low, high in pairwise(BANDS):
        band = [hit for hit in shown if low <= hit[0] < high]
        print_row(f"{low} to {high}", len(band), *map(fmean, zip(*band, strict=True)))


if __name__ == "__main__":
    main()
