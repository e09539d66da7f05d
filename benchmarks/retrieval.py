"""toolsift beside its peers on every labelled set, with its refusals and its calibration.

scripts/run --bench python benchmarks/retrieval.py DATA [--split dev]
"""

from statistics import fmean

from retrieval_peers import peers, run, toolsift
from retrieval_sets import arguments, print_header, print_row, read_sets, store_at

from toolsift.authoring.evaluate.retrieval import (
    DEPTH,
    Ranking,
    compare,
    estimate,
    mean_score,
    refusal_rate,
)
from toolsift.search.offline import build_index

BANDS = (0, 0.1, 0.3, 0.5, 0.7, 0.9, 1)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--split", default="test")
    options = parser.parse_args()
    store = store_at(options.cache)
    runs: dict[str, dict[str, list[Ranking]]] = {}
    shown: list[tuple[float, bool]] = []
    for labelled in read_sets(options.data, options.split):
        searches = peers(labelled.catalog, store)
        searches["toolsift, no model"] = toolsift(labelled.catalog, None, model="none")
        runs[labelled.name] = {name: run(s, labelled.queries) for name, s in searches.items()}
        index = build_index(labelled.catalog, None, store)
        ours = runs[labelled.name]["toolsift"] = []
        for query in labelled.queries:
            hits = index.search([query.query], limit=DEPTH)
            ours.append(Ranking(query, [hit.name for hit in hits], hits.fits))
            needed = set().union(*query.relevant)
            shown += [(hit.confidence, hit.name in needed) for hit in hits[:5]]
    report_sets(runs)
    report_kinds(runs["real"]["toolsift"])
    print_header("confidence", "hits", "mean confidence", "share that were needed")
    for low, high in zip(BANDS, BANDS[1:], strict=False):  # noqa: RUF007
        band = [hit for hit in shown if low <= hit[0] < high]
        print_row(f"{low} to {high}", len(band), *map(fmean, zip(*band, strict=True)))


def report_sets(runs: dict[str, dict[str, list[Ranking]]]) -> None:
    for metric in ("recall@5", "hit@1"):
        print_header(metric, *runs["real"], "95% interval", "p against the best peer")
        for name, searches in runs.items():
            ours = searches["toolsift"]
            rivals = (ranked for search, ranked in searches.items() if "toolsift" not in search)
            best = max(rivals, key=lambda ranked: mean_score(ranked, metric))
            interval = estimate(ours, metric)
            print_row(
                name,
                *(mean_score(ranked, metric) for ranked in searches.values()),
                f"{interval.low:.3f} to {interval.high:.3f}",
                compare(best, ours, metric).p_value,
            )
    print_header('"nothing fits"', "has a tool", "has none")
    for name, searches in runs.items():
        rates = (refusal_rate(searches["toolsift"], with_tool=has) for has in (True, False))
        print_row(name, *(rate.value if rate else "" for rate in rates))


def report_kinds(rankings: list[Ranking]) -> None:
    print_header("kind of request in real", "queries", "recall@5", "hit@1")
    for kind in sorted({r.query.extra["kind"] for r in rankings if r.query.relevant}):
        some = [ranking for ranking in rankings if ranking.query.extra["kind"] == kind]
        print_row(kind, len(some), mean_score(some, "recall@5"), mean_score(some, "hit@1"))


if __name__ == "__main__":
    main()
