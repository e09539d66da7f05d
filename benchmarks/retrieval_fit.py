"""Fits the ranker's weights on the `dev` queries, and checks them by leaving each set out.

scripts/run --bench python benchmarks/retrieval_fit.py DATA [--write]
"""

import json
import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from statistics import fmean

import numpy as np
from retrieval_sets import LabelledSet, arguments, print_header, print_row, read_sets, store_at
from scipy.optimize import minimize

from toolsift.authoring.evaluate.queries import Query
from toolsift.config.sections.toolbox import SearchSettings
from toolsift.search import ranking
from toolsift.search.models.files import BUILT_IN, ENGLISH
from toolsift.search.offline import Index, build_index
from toolsift.search.ranking import Evidence, Weights
from toolsift.search.request import read_request
from toolsift.store.interface import Store

# A family of sets counts about as much as any other, however many queries it has.
IMPORTANCE = {"real": 1.5, "livemcpbench": 0.5, "metatool": 1.3, "metatool-multi": 0.7}
AGAINST = {"other_action", "small_talk", "no_tool"}
EITHER_WAY = {"bias", "catalog_size", "request_size", "whole", "whole_of_many", "parts"}
FIT_EVIDENCE = (
    *("meaning", "server_meaning", "words", "related_words", "name_share"),
    *("parameters", "known_words", "small_talk", "no_tool"),
    *("request_size", "catalog_size", "bias"),
)
MODELS = {BUILT_IN: BUILT_IN, "other models": ENGLISH, "words alone": "none"}
WRONG_REFUSALS = 0.021
"""The mean over the sets. Refusing wrongly is the worse error, and a hard set has far more."""
WRONG_REFUSALS_AMONG_FEW = 0.04
SMALL_CATALOGS = (3, 3, 3, 3, 3, 3, 8, 8, 8, 8, 25, 25, 80)


@dataclass(frozen=True)
class Case:
    source: str
    evidence: Evidence
    needs: list[np.ndarray]
    """For each need, which candidates meet it."""
    whole_catalog: bool = True


def case_of(source: str, index: Index, query: Query, *, split: bool = True) -> Case:
    evidence = index.evidence(read_request(query.query, split=split))
    names = [index.catalog.tools[row].name for row in evidence.rows]
    return Case(source, evidence, [np.isin(names, list(need)) for need in query.relevant])


def small_cases(labelled: LabelledSet, settings: SearchSettings, store: Store) -> Iterator[Case]:
    """Catalogs of a few tools, which keep "nothing fits" true at every size."""
    chance = random.Random(0)
    queries = labelled.queries
    served = [query for query in queries if query.relevant]
    for size in SMALL_CATALOGS:
        asked = chance.sample(served, min(size, 12))
        names = {min(query.relevant[0]) for query in asked}
        names |= {tool.name for tool in chance.sample(labelled.catalog.tools, size - len(names))}
        catalog = labelled.catalog.only(tool for tool in labelled.catalog if tool.name in names)
        index = build_index(catalog, settings, store)
        for query in dict.fromkeys(map(queries.index, asked + chance.sample(queries, 6))):
            needs = tuple(need for need in queries[query].relevant if need & names)
            # Among many tools, an unlabelled one may well serve.
            if needs or size < 10 or not queries[query].relevant:
                case = case_of(labelled.name, index, replace(queries[query], relevant=needs))
                yield replace(case, whole_catalog=False)


def _bounds(names: Sequence[str]) -> list[tuple[float | None, float | None]]:
    """Evidence for a tool may not count against it, whatever a set's quirks."""
    return [
        (None, None) if name in EITHER_WAY else (None, 0) if name in AGAINST else (0, None)
        for name in names
    ]


def _named(names: Sequence[str], values: np.ndarray) -> dict[str, float]:
    return {name: round(float(value), 2) for name, value in zip(names, values, strict=True)}


def _softmax_runs(scores: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    starts = np.cumsum(sizes) - sizes
    raised = np.exp(scores - np.repeat(np.maximum.reduceat(scores, starts), sizes))
    return raised / np.repeat(np.add.reduceat(raised, starts), sizes), starts


def fit_ranking(cases: Sequence[Case], without: Sequence[str] = ()) -> Weights:
    """Maximises the share of votes that the needed tools get. Nobody says which clause is whose."""
    cases = [case for case in cases if case.needs and case.whole_catalog]
    tools = sorted(set(cases[0].evidence.tools) - set(without))
    parts = sorted(set(cases[0].evidence.parts) - {f"best_{name}" for name in without})
    of_tools = np.array(
        [np.concatenate([c.evidence.tools[n].ravel() for c in cases]) for n in tools]
    )
    of_parts = np.array([np.concatenate([c.evidence.parts[n] for c in cases]) for n in parts])
    part_counts = np.array([len(case.evidence.parts["whole"]) for case in cases])
    candidates = np.repeat([len(case.evidence.rows) for case in cases], part_counts)
    cells, need_of, worth = _needed_cells(cases)
    scale = 5  # Keeps both kinds of weight near 1, for one penalty and one step size.

    def loss(theta: np.ndarray) -> tuple[float, np.ndarray]:
        scores = (scale * theta[: len(tools)]).astype(np.float32) @ of_tools
        votes, vote_starts = _softmax_runs(scores, candidates)
        voice, voice_starts = _softmax_runs(theta[len(tools) :] @ of_parts, part_counts)
        joint = (votes * np.repeat(voice, candidates))[cells]
        met = np.bincount(need_of, joint) + 2e-3  # A wrong label costs only so much.
        credit = np.bincount(cells, joint * (worth / met)[need_of], len(votes))
        part_credit = np.add.reduceat(credit, vote_starts)
        case_credit = np.repeat(np.add.reduceat(part_credit, voice_starts), part_counts)
        by_tools = of_tools @ (credit - votes * np.repeat(part_credit, candidates)).astype("f4")
        gradient = np.concatenate(
            [scale * by_tools, of_parts @ (part_credit - voice * case_credit)]
        )
        return 1.5e-3 * theta @ theta - worth @ np.log(met), 3e-3 * theta - gradient

    start = np.zeros(len(tools) + len(parts))
    theta = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=_bounds(tools + parts)).x
    by_tool, by_part = scale * theta[: len(tools)], theta[len(tools) :]
    return Weights(_named(tools, by_tool), _named(parts, by_part), {}, [], {})


def _needed_cells(cases: Sequence[Case]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    sources = [case.source for case in cases]
    each = {name: IMPORTANCE.get(name, 1) / sources.count(name) for name in set(sources)}
    cells, need_of, worth, offset = [], [], [], 0
    for case in cases:
        parts = len(case.evidence.parts["whole"])
        for need in filter(np.any, case.needs):
            found = offset + np.flatnonzero(np.tile(need, parts))
            cells += list(found)
            need_of += [len(worth)] * len(found)
            worth.append(each[case.source] / len(case.needs))
        offset += parts * len(case.evidence.rows)
    return np.array(cells), np.array(need_of), np.array(worth) / sum(worth)


def logistic(
    columns: Mapping[str, Sequence[float]], truth: Sequence[bool], worth: np.ndarray
) -> dict[str, float]:
    names, values = list(columns), np.array(list(columns.values()), float)
    true, worth = np.array(truth, float), worth / worth.sum()

    def loss(theta: np.ndarray) -> tuple[float, np.ndarray]:
        score = theta @ values
        error = worth @ (np.logaddexp(0, score) - true * score)
        gradient = values @ (worth * (ranking.sigmoid(score) - true))
        return error + 5e-5 * theta @ theta, gradient + 1e-4 * theta

    start = np.zeros(len(names))
    return _named(
        names, minimize(loss, start, jac=True, method="L-BFGS-B", bounds=_bounds(names)).x
    )


def chance_of_fit(case: Case, weights: Weights) -> float:
    return ranking.fit_of(case.evidence, ranking.shares_of(case.evidence, weights), weights)


def _groups(cases: Sequence[Case]) -> list[tuple[str, bool, bool]]:
    return [(case.source, case.whole_catalog, bool(case.needs)) for case in cases]


def _group_worth(cases: Sequence[Case]) -> np.ndarray:
    groups = _groups(cases)
    sizes = {group: groups.count(group) for group in set(groups)}
    return np.array([sizes[group] ** -0.5 for group in groups])


def fit_refusal(cases: Sequence[Case], weights: Weights) -> Weights:
    if "meaning" not in weights.tools:
        # Many of these share no word with their tool, so words alone are right to refuse them.
        cases = [case for case in cases if case.source != "set aside"]
    facts = [
        ranking.fit_evidence(c.evidence, ranking.shares_of(c.evidence, weights)) for c in cases
    ]
    names = [name for name in FIT_EVIDENCE if name in facts[0]]
    tables = [np.array(np.broadcast_arrays(*(fact[name] for name in names))) for fact in facts]
    deciding = [0] * len(cases)
    for _ in range(4):  # Which part decides depends on the weights, so the two take turns.
        values = np.array([table[:, part] for table, part in zip(tables, deciding, strict=True)])
        columns = dict(zip(names, values.T, strict=True))
        fitted = logistic(columns, [bool(c.needs) for c in cases], _group_worth(cases))
        deciding = [np.argmax(list(fitted.values()) @ table) for table in tables]
    weights = replace(weights, fit=fitted)
    served: dict[str, list[float]] = {}
    for case in cases:
        if case.needs:
            group = case.source if case.whole_catalog else "small catalogs"
            served.setdefault(group, []).append(chance_of_fit(case, weights))
    few = float(np.quantile(served.pop("small catalogs"), WRONG_REFUSALS_AMONG_FEW))
    chances = np.concatenate(list(served.values()))
    worth = np.concatenate([np.full(len(each), 1 / len(each)) for each in served.values()])
    many = float(np.quantile(chances, WRONG_REFUSALS, weights=worth, method="inverted_cdf"))
    return replace(weights, least_fit=[round(few, 3), round(many, 3)])


def fit_confidence(cases: Sequence[Case], weights: Weights) -> Weights:
    columns: dict[str, list[float]] = {}
    truth: list[bool] = []
    worth: list[float] = []
    for case, case_worth in zip(cases, _group_worth(cases), strict=True):
        shares = ranking.shares_of(case.evidence, weights)
        shown = np.argsort(-shares)[:5]
        facts = ranking.confidence_evidence(case.evidence, shares, chance_of_fit(case, weights))
        for name, values in facts.items():
            columns.setdefault(name, []).extend(np.broadcast_to(values, shares.shape)[shown])
        truth += [any(need[place] for need in case.needs) for place in shown]
        worth += [case_worth] * len(shown)
    return replace(weights, confidence=logistic(columns, truth, np.array(worth)))


def _need_ranks(cases: Sequence[Case], source: str, weights: Weights) -> Iterator[np.ndarray]:
    for case in cases:
        if case.source == source and case.needs and case.whole_catalog:
            order = np.argsort(-ranking.shares_of(case.evidence, weights), kind="stable")
            yield np.array([n[order].argmax() + 1 if n.any() else np.inf for n in case.needs])


def recall(cases: Sequence[Case], source: str, weights: Weights) -> float:
    return fmean((ranks <= 5).mean() for ranks in _need_ranks(cases, source, weights))


def reciprocal_rank(cases: Sequence[Case], source: str, weights: Weights) -> float:
    return fmean(1 / ranks.min() for ranks in _need_ranks(cases, source, weights))


def fit(sets: Sequence[LabelledSet], settings: SearchSettings, store: Store) -> Weights:
    cases: list[Case] = []
    for labelled in sets:
        index = build_index(labelled.catalog, settings, store)
        cases += [case_of(labelled.name, index, query) for query in labelled.queries]
        cases += small_cases(labelled, settings, store)
    weights = fit_confidence(cases, fit_refusal(cases, fit_ranking(cases)))

    print_header(f"dev, model {settings.model or 'default'}", *(s.name for s in sets))
    print_row("recall@5, fitted on all", *(recall(cases, s.name, weights) for s in sets))
    blind = {
        family: fit_ranking([case for case in cases if not case.source.startswith(family)])
        for family in {labelled.family for labelled in sets}
    }
    print_row("recall@5, set left out", *(recall(cases, s.name, blind[s.family]) for s in sets))
    refused: dict[tuple[str, bool, bool], list[bool]] = {}
    for group, case in zip(_groups(cases), cases, strict=True):
        line = ranking.least_fit(case.evidence, weights)
        refused.setdefault(group, []).append(chance_of_fit(case, weights) < line)
    for whole in (True, False):
        for served in (True, False):
            rates = (refused.get((labelled.name, whole, served)) for labelled in sets)
            label = (
                f"refused, {'a' if served else 'no'} tool, {'whole' if whole else 'small'} catalog"
            )
            print_row(label, *(fmean(rate) if rate else "" for rate in rates))
    return weights


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--write", action="store_true", help="replace the shipped weights")
    options = parser.parse_args()
    sets, store = read_sets(options.data, "dev"), store_at(options.cache)
    fitted = {
        kind: asdict(fit(sets, SearchSettings(model=model, multilingual="none"), store))
        for kind, model in MODELS.items()
    }
    if options.write:
        ranking.WEIGHTS_FILE.write_text(json.dumps(fitted, indent=2) + "\n")
    print(json.dumps(fitted))


if __name__ == "__main__":
    main()
