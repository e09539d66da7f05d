"""What an overlay changes: each tool's words, scores and cost, before and after."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from toolsift.authoring.lint import Report, ToolReport
from toolsift.authoring.report.page.inventory import Inventory, ToolRow
from toolsift.catalog import Catalog, Tool
from toolsift.catalog.overlay import MARKER, Rewording

State = Literal["served", "unchanged", "rejected", "disabled", "stale"]


@dataclass(frozen=True, slots=True)
class Change:
    before: ToolRow
    tool: Tool
    report: ToolReport
    state: State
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


def reworded(catalog: Catalog, overlay: Mapping[str, Rewording]) -> Catalog:
    def served(tool: Tool) -> Tool:
        entry = overlay.get(tool.origin)
        return entry.applied_to(tool) if entry and entry.is_for(tool) else tool

    return catalog.only(map(served, catalog))


def rewrites_of(
    before: Inventory, overlay: Mapping[str, Rewording], catalog: Catalog, after: Report
) -> Rewrites:
    """`catalog` is the reworded one, and `after` its report."""
    changes = []
    for tool, report in zip(catalog, after.tools, strict=True):
        if entry := overlay.get(tool.origin):
            old = before.tools[tool.name]
            changes.append(Change(old, tool, report, _state(entry, old.tool, tool), entry))
    changes.sort(key=lambda c: (c.state != "served", (c.gain or 0) >= 0, -abs(c.gain or 0)))
    known = {tool.origin for tool in catalog}
    return Rewrites(after, changes, [name for name in overlay if name not in known])


def _state(entry: Rewording, old: Tool, new: Tool) -> State:
    if not entry.is_for(old):
        return "stale"
    if not entry.served:
        return "rejected" if "rejected" in entry.remarks else "disabled"
    return "unchanged" if (old.definition, old.hints) == (new.definition, new.hints) else "served"
