"""What an overlay changes: each tool's words, scores and cost, before and after."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from toolsift.authoring.lint import Report, ToolReport
from toolsift.authoring.report.page.inventory import Inventory, ToolRow
from toolsift.authoring.rewrite.entries import State, state_of
from toolsift.catalog import Catalog, Tool
from toolsift.catalog.overlay import MARKER, Rewording


@dataclass(frozen=True, slots=True)
class Change:
    before: ToolRow
    tool: Tool
    report: ToolReport
    state: State | Literal["unchanged"]
    rewording: Rewording

    @property
    def gain(self) -> float | None:
        old, new = self.before.report.score, self.report.score
        return new - old if old and new else None

    @property
    def notes(self) -> list[tuple[str, object, object]]:
        """Each parameter whose description changed, with the old and the new."""
        old = self.before.tool.parameters
        return [
            (name, was, now)
            for name, schema in self.tool.parameters.items()
            if (was := old.get(name, {}).get("description")) != (now := schema.get("description"))
        ]

    @property
    def gaps(self) -> list[tuple[str, str]]:
        """What is marked for the author, and so not served."""
        written = (*self.rewording.texts.items(), *self.rewording.parameters.items())
        return [(key, text[at.start() :]) for key, text in written if (at := MARKER.search(text))]


@dataclass(frozen=True, slots=True)
class Rewrites:
    after: Report
    changes: Sequence[Change]
    """Those that are served come first, and of them the ones that got worse."""
    unknown: Sequence[str]
    """Entries for tools that the catalog does not have."""

    @property
    def tokens(self) -> int:
        return sum(tool.tokens for tool in self.after.tools)


def rewrites_of(
    before: Inventory, overlay: Mapping[str, Rewording], catalog: Catalog, after: Report
) -> Rewrites:
    """`catalog` is the reworded one, and `after` its report."""
    changes = []
    for tool, report in zip(catalog, after.tools, strict=True):
        if entry := overlay.get(tool.origin):
            old = before.tools[tool.name]
            state = state_of(entry, old.tool)
            same = (old.tool.definition, old.tool.hints) == (tool.definition, tool.hints)
            idle = same and state == "served"
            changes.append(Change(old, tool, report, "unchanged" if idle else state, entry))
    changes.sort(key=lambda c: (c.state != "served", (c.gain or 0) >= 0, -abs(c.gain or 0)))
    known = {tool.origin for tool in catalog}
    return Rewrites(after, changes, [name for name in overlay if name not in known])
