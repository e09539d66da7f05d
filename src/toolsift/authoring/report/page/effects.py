"""What an overlay does to search, tool by tool, from the ablations that measured it."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from toolsift.authoring.report.page.evals import Ablation, Move


@dataclass(slots=True)
class Effect:
    """One tool's requests that moved, each once, however many runs hold it."""

    better: list[Move] = field(default_factory=list)
    worse: list[Move] = field(default_factory=list)
    taken: list[Move] = field(default_factory=list)
    """Other tools' requests that found their own tool first, and now find this one."""
    tested: int | None = None
    """How many requests need it. A run of release 0.1 does not say."""
    run: Ablation | None = None
    """The first run in which any of them moved."""

    @property
    def harms(self) -> list[Move]:
        return self.worse + self.taken

    @property
    def verdict(self) -> Literal["worse", "mixed", "better", "same", "untested"]:
        if self.harms:
            return "mixed" if self.better else "worse"
        return "better" if self.better else "untested" if self.tested == 0 else "same"


def effects_of(runs: Sequence[Ablation], names: Mapping[str, str]) -> dict[str, Effect]:
    """`names` gives the page's name for each that a run may use."""
    effects: dict[str, Effect] = defaultdict(Effect)
    for run in runs:
        for move in run.changes:
            for name in (names[each] for each in move.concerns if each in names):
                effect = effects[name]
                own = any(names.get(each) == name for each in move.needed)
                moves = effect.taken if not own else effect.worse if move.worse else effect.better
                if move not in moves:
                    moves.append(move)
                effect.run = effect.run or run
    if all(run.tested is not None for run in runs):
        tested: Counter[str] = Counter()
        for run in runs:
            tested |= Counter({names[n]: k for n, k in (run.tested or {}).items() if n in names})
        for name in names.values():
            effects[name].tested = tested[name]
    return {name: effects[name] for name in names.values()}
