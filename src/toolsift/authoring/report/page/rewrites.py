"""What an overlay changes: each tool's words, findings, cost and place in search."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from toolsift.authoring.lint import Finding, Report
from toolsift.authoring.report.page.effects import Effect, effects_of
from toolsift.authoring.report.page.evals import Ablation
from toolsift.authoring.report.page.inventory import Inventory, ToolRow, by_tool
from toolsift.authoring.rewrite.entries import State, state_of
from toolsift.catalog.overlay import MARKER, Rewording, says

_QUOTE = re.compile(r'"([^"]{12,})"')
_OF_A_SENTENCE = ("X", "D108", "D110", "D111", "D112", "P305")
"""The rules whose fault is the sentence that they quote. The others find what is missing."""
_BY_URGENCY = ("worse", "mixed", "better", "same", "untested")


@dataclass(frozen=True, slots=True)
class Change:
    before: ToolRow
    after: ToolRow
    state: State | Literal["unchanged"]
    rewording: Rewording
    effect: Effect | None
    found: Sequence[Finding]
    """All that lint finds in the new words, shown or not."""

    @property
    def gain(self) -> float | None:
        old, new = self.before.report.score, self.after.report.score
        return new - old if old and new else None

    @property
    def notes(self) -> list[tuple[str, object, object]]:
        """Each parameter whose description changed, with the old and the new."""
        old = self.before.tool.parameters
        return [
            (name, was, now)
            for name, schema in self.after.tool.parameters.items()
            if (was := old.get(name, {}).get("description")) != (now := schema.get("description"))
        ]

    @property
    def gaps(self) -> list[tuple[str, str]]:
        """What is marked for the author, and so not served."""
        written = (*self.rewording.texts.items(), *self.rewording.parameters.items())
        return [(key, text[at.start() :]) for key, text in written if (at := MARKER.search(text))]

    @property
    def kept(self) -> list[Finding]:
        """The findings whose sentence is served again."""
        served = self.before.findings if self.state == "served" else ()
        return [finding for finding in served if self.fate(finding) == "kept"]

    def fate(self, finding: Finding) -> Literal["kept", "remains", "gone"]:
        """What the new words make of a finding on the old."""
        if not any(_is_same_fault(finding, each) for each in self.found):
            return "gone"
        if not finding.code.startswith(_OF_A_SENTENCE):
            return "remains"
        tool = self.after.tool
        quotes, places = _QUOTE.findall(finding.evidence), (None, *tool.parameters)
        kept = any(says(tool, quote, place) for quote in quotes for place in places)
        return "kept" if kept else "remains"


def _is_same_fault(old: Finding, new: Finding) -> bool:
    """`old` may be several findings shown as one, and a group of tools may have lost a member."""
    if old.code != new.code or not (old.cause or old.about == new.about):
        return False
    return len({*old.tools} & {*new.tools}) >= min(2, len(old.tools), len(new.tools))


@dataclass(frozen=True)
class Rewrites:
    after: Inventory
    changes: Mapping[str, Change]
    """Those that are served come first, and of them the ones that do harm."""
    unknown: Sequence[str]
    """Entries for tools that the catalog does not have."""
    runs: Sequence[Ablation]
    """The ablations that measured these very words on these very tools."""
    effects: Mapping[str, Effect]
    """For every tool, as a rewrite also moves its neighbours. Empty without a run."""

    def in_state(self, state: str) -> list[Change]:
        return [change for change in self.changes.values() if change.state == state]

    @cached_property
    def served(self) -> set[str]:
        """The tools whose words the overlay changes."""
        return {change.before.tool.name for change in self.in_state("served")}


def rewrites_of(
    before: Inventory,
    after: Inventory,
    overlay: Mapping[str, Rewording],
    found: Report,
    runs: Sequence[Ablation],
) -> Rewrites:
    """`found` holds all of lint's findings on the reworded tools."""
    effects = effects_of(runs, before.names) if runs else {}
    findings = by_tool(found.findings)
    changes = []
    for name, old in before.tools.items():
        if entry := overlay.get(old.tool.origin):
            new, state = after.tools[name], state_of(entry, old.tool)
            same = (old.tool.definition, old.tool.hints) == (new.tool.definition, new.tool.hints)
            shown: State | Literal["unchanged"] = (
                "unchanged" if same and state == "served" else state
            )
            changes.append(Change(old, new, shown, entry, effects.get(name), findings[name]))
    known = {row.tool.origin for row in before.tools.values()}
    return Rewrites(
        after,
        {change.before.tool.name: change for change in sorted(changes, key=_urgency)},
        [name for name in overlay if name not in known],
        runs,
        effects,
    )


def _urgency(change: Change) -> tuple[bool, bool, int, float]:
    grave = any(finding.severity == "error" for finding in change.kept)
    verdict = _BY_URGENCY.index(change.effect.verdict) if change.effect else 0
    return change.state != "served", not grave, verdict, change.gain or 0
