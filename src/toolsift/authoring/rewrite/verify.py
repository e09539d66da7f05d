"""Keeps an entry unless it does more harm than good, to its own queries and to other tools'.

Rewrites work together: one tool with better words takes requests from a neighbour that has none
yet. So all are applied at once, and each is judged by taking it away from the rest. For the
same reason one lost query cannot condemn an entry: each that goes leaves a neighbour the stronger,
which then goes too.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from toolsift.authoring.evaluate.queries import Query
from toolsift.authoring.evaluate.retrieval import SHOWN, Ranking
from toolsift.authoring.rewrite.ablation import first_hits
from toolsift.authoring.rewrite.entries import Reworded, reworded_by
from toolsift.authoring.rewrite.evaluator import Evaluator, Judge
from toolsift.base.jsonvalue import JsonObject
from toolsift.catalog.overlay import Rewording
from toolsift.text.series import first_few

_NAMED = 3


class Standing(NamedTuple):
    """How a query fares. Of two, the greater is the better."""

    chosen: bool
    """Whether the model chose well, where there is one."""
    rightly_fits: bool
    closeness: float
    """The sum of one over the rank of each need that a reply shows."""


@dataclass(frozen=True, slots=True)
class EntryVerdict:
    helps: tuple[str, ...] = ()
    """The ids of the queries that fare better with the entry than without."""
    rejected: str = ""
    """Why it is not to be served. Empty for one that is kept."""


@dataclass(frozen=True, slots=True)
class Verification:
    verdicts: Mapping[str, EntryVerdict]
    queries: int
    seen: Sequence[str]
    """The ids of the queries left out, as the overlay holds them as example requests."""
    first_hits: JsonObject
    """What is kept against the original, on the very queries that chose it."""


class _Trial:
    """One set of rewordings. Each query is tried when first asked for."""

    def __init__(self, evaluator: Evaluator, tools: Reworded, judge: Judge | None) -> None:
        self.tools, self._evaluator, self._judge = tools, evaluator, judge
        self._index = evaluator.index(tools)
        self.rankings: dict[str | int, Ranking] = {}
        self._standings: dict[str | int, Standing] = {}

    def without(self, names: Collection[str]) -> "_Trial":
        rest = {name: tool for name, tool in self.tools.items() if name not in names}
        return _Trial(self._evaluator, rest, self._judge)

    async def standings(self, queries: Sequence[Query]) -> list[Standing]:
        new = [query for query in queries if query.id not in self._standings]
        chosen = [True] * len(new)
        if self._judge and new:
            chosen = [
                each.ok for each in await self._evaluator.select(self.tools, new, self._judge)
            ]
        for ranking, ok in zip(self._evaluator.rank(self._index, new), chosen, strict=True):
            query = ranking.query
            closeness = sum(1 / rank for rank in sorted(ranking.need_ranks) if rank <= SHOWN)
            self.rankings[query.id] = ranking
            self._standings[query.id] = Standing(
                ok, ranking.fits == bool(query.relevant), closeness
            )
        return [self._standings[query.id] for query in queries]

    def leaders(self, query: Query) -> Sequence[str]:
        return self.rankings[query.id].ranked[:SHOWN]


async def verify(
    evaluator: Evaluator,
    overlay: Mapping[str, Rewording],
    names: Collection[str],
    queries: Sequence[Query],
    *,
    judge: Judge | None = None,
) -> Verification:
    """Judges the entries of `names` afresh. The overlay's others stay as they are throughout."""
    queries, seen = evaluator.unseen(queries, overlay)
    reopened = {n: with_verdict(e, EntryVerdict()) if n in names else e for n, e in overlay.items()}
    current = _Trial(evaluator, reworded_by(reopened, evaluator.catalog), judge)
    waiting = [name for name in current.tools if name in names]
    original = current.without(waiting)
    await original.standings(queries)
    shown_as = {tool.origin: tool.name for tool in evaluator.shown({})}

    verdicts = {
        name: EntryVerdict(rejected="It changes nothing yet.")
        for name in waiting
        if current.tools[name] is evaluator.catalog.get(name)
    }
    current = current.without(verdicts)
    judged_on: dict[str, object] = {}
    settled = False
    while not settled:
        settled, at_start = True, current
        await at_start.standings(queries)
        for name in [name for name in waiting if name in current.tools]:
            shown = shown_as.get(name, name)
            touched = [q for q in queries if _touches(shown, q, original, at_start)]
            if not touched:
                verdicts[name] = EntryVerdict()
                continue
            now = await current.standings(touched)
            if judged_on.get(name) == (state := ([query.id for query in touched], now)):
                continue
            judged_on[name], rest = state, current.without([name])
            fates = (await original.standings(touched), await rest.standings(touched), now)
            verdicts[name] = _verdict(shown, touched, *fates)
            if verdicts[name].rejected:
                current, settled = rest, False
    before, after = ([trial.rankings[q.id] for q in queries] for trial in (original, current))
    return Verification(
        {name: verdicts[name] for name in waiting},
        len(queries),
        [str(query.id) for query in seen],
        first_hits(before, after),
    )


def with_verdict(entry: Rewording, verdict: EntryVerdict) -> Rewording:
    remarks = {**entry.remarks, "rejected": verdict.rejected}
    return replace(entry, remarks={key: text for key, text in remarks.items() if text})


def _touches(name: str, query: Query, *trials: _Trial) -> bool:
    return _needs(query, name) or any(name in trial.leaders(query) for trial in trials)


def _needs(query: Query, name: str) -> bool:
    return any(name in need for need in query.relevant)


def _verdict(
    name: str,
    queries: Sequence[Query],
    original: Sequence[Standing],
    without: Sequence[Standing],
    kept: Sequence[Standing],
) -> EntryVerdict:
    helps, hurts, harms = [], [], []
    for query, at_first, absent, present in zip(queries, original, without, kept, strict=True):
        if present > absent:
            helps.append(query)
        elif present < absent and _needs(query, name):
            hurts.append(query)
        elif present < absent and present < at_first:
            harms.append(query)
    ids = tuple(str(query.id) for query in helps)
    if len(helps) > len(hurts) + len(harms):
        return EntryVerdict(ids)
    if harms:
        victims = sorted({tool for query in harms for need in query.relevant for tool in need})
        whom = first_few(victims, _NAMED) if victims else "requests that need no tool"
        where = first_few([query.id for query in harms], _NAMED)
        return EntryVerdict(ids, f"It harms {whom}, on query {where}.")
    if hurts:
        where = first_few([query.id for query in hurts], _NAMED)
        return EntryVerdict(ids, f"Its own queries fare worse: query {where}.")
    return EntryVerdict(ids)
