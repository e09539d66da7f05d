"""What each part of the ranker earns on `dev`. Without it, the other weights are fitted anew.

scripts/run --bench python benchmarks/retrieval_ablation.py DATA
"""

from collections.abc import Sequence
from statistics import fmean

from retrieval_fit import Case, case_of, fit_ranking, recall, reciprocal_rank
from retrieval_sets import arguments, print_header, print_row, read_sets, store_at

from toolsift.search.offline import build_index

PARTS = {
    "meaning": ("meaning", "server_meaning"),
    "words": ("words", "parameters", "related_words", "name_share"),
    "parameters": ("parameters",),
    "synonyms and typos": ("related_words",),
    "server evidence": ("server_meaning", "server_named"),
    "the action": ("other_action",),
    "share of the name": ("name_share",),
    "length": ("length",),
}


def main() -> None:
    options = arguments(__doc__).parse_args()
    sets = read_sets(options.data, "dev")
    cases: list[Case] = []
    unsplit: list[Case] = []
    for labelled in sets:
        index = build_index(labelled.catalog, None, store_at(options.cache))
        served = [query for query in labelled.queries if query.relevant]
        cases += [case_of(labelled.name, index, query) for query in served]
        unsplit += [case_of(labelled.name, index, query, split=False) for query in served]

    def report(label: str, cases: Sequence[Case], without: Sequence[str] = ()) -> None:
        weights = fit_ranking(cases, without)
        recalls = [recall(cases, labelled.name, weights) for labelled in sets]
        ranks = [reciprocal_rank(cases, labelled.name, weights) for labelled in sets]
        print_row(label, *recalls, fmean(recalls), fmean(ranks))

    print_header("recall@5", *(labelled.name for labelled in sets), "mean", "mean MRR")
    report("everything", cases)
    report("without clauses", unsplit)
    for part, evidence in PARTS.items():
        report(f"without {part}", cases, evidence)


if __name__ == "__main__":
    main()
