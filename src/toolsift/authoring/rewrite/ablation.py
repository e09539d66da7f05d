"""The original, each mix of components and the full rewrite, on the same queries. Format 1."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from statistics import fmean
from typing import TypeAlias, get_args

from toolsift.agent.chat import Usage
from toolsift.authoring.evaluate.queries import Query
from toolsift.authoring.evaluate.retrieval import Ranking, mean_score
from toolsift.authoring.evaluate.runs import Outcome, compare, summarize
from toolsift.authoring.evaluate.selection import expected_arguments
from toolsift.authoring.rewrite.entries import Reworded, reworded_by
from toolsift.authoring.rewrite.evaluator import Evaluator, Judge
from toolsift.base.errors import InputError
from toolsift.base.jsonvalue import JsonObject, digest
from toolsift.catalog import Tool
from toolsift.catalog.overlay import Rewording
from toolsift.config.sections.toolbox import Component, DisclosureSettings
from toolsift.search.disclosure import UNCUT, card_lines, listing_tokens

Mix: TypeAlias = tuple[Component, ...]

COMPONENTS: Mix = get_args(Component)
_VARIED: Mix = ("guidelines", "limitations", "parameters", "examples")
_CHOOSING: Mix = ("guidelines", "limitations")


def parse_mix(text: str) -> Mix:
    """Every mix has the purpose."""
    names = set(re.findall(r"[^\s,+;]+", text.lower()))
    if not names or names.difference(COMPONENTS):
        raise InputError(f"{text!r} is not a mix. Join some of {', '.join(COMPONENTS)} with +.")
    return _ordered({"purpose", *names})


def mixes_of(tools: Collection[Tool]) -> list[Mix]:
    """The purpose with each subset of the rubric's other components, where some tool has them."""
    present = [c for c in COMPONENTS[1:] if any(_has(tool, c) for tool in tools)]
    varied = [component for component in _VARIED if component in present]
    subsets = [each for size in range(len(varied) + 1) for each in combinations(varied, size)]
    if any(tool.hints for tool in tools):
        subsets.append(tuple(present))  # Beside `full`, it shows what the example requests add.
    return list(dict.fromkeys(_ordered({"purpose", *subset}) for subset in subsets))


def cut_to(tool: Tool, mix: Mix) -> Tool:
    """Without `parameters`, the schema is the server's own. No mix has the example requests."""
    definition = {**tool.definition, "description": "\n".join(card_lines(tool, mix, UNCUT))}
    if "parameters" not in mix and "inputSchema" in tool.original:
        definition["inputSchema"] = tool.original["inputSchema"]
    return replace(tool, definition=definition, hints=())


def stages_for(mix: Mix, base: DisclosureSettings, *, keep_rest: bool) -> DisclosureSettings:
    """With `keep_rest`, what the mix lacks is still there for a tool that has been chosen."""
    selection = _ordered(set(mix).intersection(_CHOOSING))
    invocation = _ordered(set(COMPONENTS if keep_rest else mix) - {"purpose", *selection})
    stages = {"discovery": ("purpose",), "selection": selection, "invocation": invocation}
    return base.model_copy(update=stages)


def _has(tool: Tool, component: Component) -> bool:
    noted = tool.definition.get("inputSchema") != tool.original.get("inputSchema")
    return bool(card_lines(tool, [component], UNCUT)) or (component == "parameters" and noted)


def _ordered(components: Iterable[str]) -> Mix:
    wanted = set(components)
    return tuple(component for component in COMPONENTS if component in wanted)


FORMAT_VERSION = 1
METRICS = ("hit@1", "hit@3", "hit@5", "recall@5", "mrr")


@dataclass(frozen=True)
class _Variant:
    name: str
    components: Sequence[str]
    tools: Reworded
    mix: Mix = ()
    tokens: int = 0
    rankings: Sequence[Ranking] = ()
    outcomes: Sequence[Outcome] = ()


async def ablate(
    evaluator: Evaluator,
    overlay: Mapping[str, Rewording],
    queries: Sequence[Query],
    *,
    mixes: Sequence[Mix] | None = None,
    judge: Judge | None = None,
) -> JsonObject:
    """Without `mixes`, all that the rewrite allows are tried."""
    full = reworded_by(overlay, evaluator.catalog)
    if not full:
        raise InputError(
            "No entry of the overlay is served for these tools. See `toolsift rewrite --check`."
        )
    queries, seen = evaluator.unseen(queries, overlay)
    planned = _variants(full, mixes_of(full.values()) if mixes is None else mixes)
    variants = [await _measured(variant, evaluator, queries, judge) for variant in planned]
    original = variants[0]
    return {
        "version": FORMAT_VERSION,
        "kind": "ablation",
        "catalog": evaluator.catalog.fingerprint,
        "tools": len(evaluator.catalog),
        "rewritten": len(full),
        "overlay": overlay_fingerprint(full),
        "stale": [
            t.name for t in evaluator.catalog if (e := overlay.get(t.name)) and e.is_stale_for(t)
        ],
        "queries": len(queries),
        "tested": Counter(name for query in queries for name in _needed(query)),
        "seen": [query.id for query in seen],
        "model": judge.model.name if judge else None,
        "variants": [_row(variant, original) for variant in variants],
        "changes": _changes(original.rankings, variants[-1].rankings),
        "stages": await _stages(variants, evaluator, queries, judge) if judge else None,
    }


def overlay_fingerprint(reworded: Reworded) -> str:
    """Tells whether a saved run measured the words that an overlay serves today."""
    return digest({name: [tool.definition, tool.hints] for name, tool in reworded.items()})[:16]


def _needed(query: Query) -> list[str]:
    return sorted(frozenset[str]().union(*query.relevant))


def first_hits(before: Sequence[Ranking], after: Sequence[Ranking]) -> JsonObject:
    """McNemar's test on whether a needed tool comes first."""

    def outcomes(rankings: Sequence[Ranking]) -> list[Outcome]:
        return [
            Outcome(str(r.query.id), None if r.score("hit@1") else "discovery", "", 0, Usage())
            for r in rankings
            if r.query.relevant
        ]

    return compare(outcomes(before), outcomes(after))


def _variants(full: Reworded, mixes: Sequence[Mix]) -> list[_Variant]:
    requests = ["requests"] * any(tool.hints for tool in full.values())
    cut = [
        _Variant("+".join(mix), mix, {name: cut_to(tool, mix) for name, tool in full.items()}, mix)
        for mix in dict.fromkeys(mixes)
    ]
    return [_Variant("original", (), {}), *cut, _Variant("full", [*COMPONENTS, *requests], full)]


async def _measured(
    variant: _Variant, evaluator: Evaluator, queries: Sequence[Query], judge: Judge | None
) -> _Variant:
    index = evaluator.index(variant.tools)
    rankings = evaluator.rank(index, queries, costed=True)
    variant = replace(variant, tokens=listing_tokens(index.catalog), rankings=rankings)
    if judge is None:
        return variant
    # The config may hide a component that this mix is there to try.
    stages = (
        stages_for(variant.mix, evaluator.config.disclosure, keep_rest=True)
        if variant.mix
        else None
    )
    return replace(variant, outcomes=await evaluator.select(variant.tools, queries, judge, stages))


def _row(variant: _Variant, original: _Variant) -> JsonObject:
    rankings, changed = variant.rankings, variant is not original
    return {
        "name": variant.name,
        "components": list(variant.components),
        "tokens": variant.tokens,
        "retrieval": {
            "metrics": {metric: mean_score(rankings, metric) for metric in METRICS},
            "reply_tokens": round(fmean(ranking.tokens for ranking in rankings), 1),
            "comparison": first_hits(original.rankings, rankings) if changed else None,
        },
        "selection": _selection(variant.outcomes, original.outcomes if changed else ()),
    }


def _selection(outcomes: Sequence[Outcome], before: Sequence[Outcome]) -> JsonObject | None:
    if not outcomes:
        return None
    return {**summarize(outcomes), "comparison": compare(before, outcomes) if before else None}


def _changes(before: Sequence[Ranking], after: Sequence[Ranking]) -> list[JsonObject]:
    """The queries whose first needed tool moved, the worst first."""
    moves = [
        (min(old.need_ranks), min(new.need_ranks), new)
        for old, new in zip(before, after, strict=True)
        if old.query.relevant and min(old.need_ranks) != min(new.need_ranks)
    ]
    return [
        {
            "id": new.query.id,
            "query": new.query.query,
            "needed": _needed(new.query),
            "before": None if math.isinf(was) else was,
            "after": None if math.isinf(now) else now,
            "won": next(iter(new.ranked), None),
        }
        for was, now, new in sorted(moves, key=lambda move: 1 / move[1] - 1 / move[0])
    ]


async def _stages(
    variants: Sequence[_Variant], evaluator: Evaluator, queries: Sequence[Query], judge: Judge
) -> JsonObject | None:
    """The cheapest of the most successful mixes as `disclosure`, tried on the full rewrite."""
    original, *mixes, full = variants
    if not mixes or judge.settings.get("strategy", "staged") != "staged":
        return None
    best = min(
        mixes,
        key=lambda variant: (
            sum(not outcome.ok for outcome in variant.outcomes),
            sum(outcome.usage.prompt_tokens for outcome in variant.outcomes),
            len(variant.mix),
        ),
    )
    calls_judged = any(expected_arguments(query) is not None for query in queries)
    stages = stages_for(best.mix, evaluator.config.disclosure, keep_rest=not calls_judged)
    outcomes = await evaluator.select(full.tools, queries, judge, stages)
    return {
        "from": best.name,
        "disclosure": stages.model_dump(mode="json", exclude={"max_tokens"}),
        "selection": _selection(outcomes, original.outcomes),
    }
