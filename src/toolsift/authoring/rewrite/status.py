"""Where each entry of an overlay stands, and what is left for its author."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from toolsift.authoring.rewrite.merge import edited
from toolsift.catalog import Catalog, Tool
from toolsift.catalog.overlay import MARKER, Rewording
from toolsift.search.disclosure import listing_tokens

State = Literal["served", "rejected", "disabled", "stale", "absent"]


@dataclass(frozen=True, slots=True)
class Status:
    name: str
    state: State
    gaps: int
    unverified: int
    edited: bool
    shortened: bool
    """Whether some of the server's own text is left out."""
    tokens_before: int
    tokens_after: int
    reason: str


def statuses(overlay: Mapping[str, Rewording], catalog: Catalog) -> list[Status]:
    tools = {tool.name: tool for tool in catalog}
    return [_status(name, entry, tools.get(name)) for name, entry in overlay.items()]


def _status(name: str, entry: Rewording, tool: Tool | None) -> Status:
    texts = [*entry.texts.values(), *entry.parameters.values(), *entry.tags, *entry.requests]
    markers = [marker.lower() for text in texts for marker in MARKER.findall(text)]
    gaps = sum("todo" in marker for marker in markers)
    before = [tool] if tool else []
    after = [entry.applied_to(tool) if entry.is_for(tool) else tool for tool in before]
    return Status(
        name,
        _state(entry, tool),
        gaps,
        len(markers) - gaps,
        bool(edited(entry)),
        "left_out" in entry.remarks,
        listing_tokens(before),
        listing_tokens(after),
        entry.remarks.get("rejected", ""),
    )


def _state(entry: Rewording, tool: Tool | None) -> State:
    if tool is None:
        return "absent"
    if not entry.enabled:
        return "disabled"
    if not entry.is_for(tool):
        return "stale"
    return "served" if entry.served else "rejected"
