"""An overlay's entries: how a new draft joins the author's edits, and where each one stands.

An entry holds a checksum of each field as it was drafted. A field that differs from it, or that
has been deleted, is the author's.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

from toolsift.authoring.rewrite.draft import RULES
from toolsift.base.jsonvalue import digest
from toolsift.catalog import Catalog, Tool
from toolsift.catalog.overlay import MARKER, UNVERIFIED, Rewording, says, settled
from toolsift.search.disclosure import listing_tokens

Slot = tuple[str, str]
_NAME_DIGITS = 4


def signed(draft: Rewording) -> Rewording:
    checksums = " ".join(_checksum(slot, text) for slot, text in _slots(draft).items())
    return replace(draft, remarks={**draft.remarks, "checksums": checksums})


def edited(entry: Rewording) -> dict[Slot, str]:
    """The fields that are the author's own."""
    drafted = entry.remarks.get("checksums", "").split()
    return {s: text for s, text in _slots(entry).items() if _checksum(s, text) not in drafted}


def merged(old: Rewording | None, draft: Rewording, tool: Tool) -> Rewording:
    """Words written for an earlier definition are kept, and held back until they are checked."""
    draft = signed(draft)
    if old is None:
        return draft
    own = edited(old)
    present = {_checksum(slot, "")[:_NAME_DIGITS] for slot in _slots(old)}
    deleted = [
        c for c in old.remarks.get("checksums", "").split() if c[:_NAME_DIGITS] not in present
    ]
    remarks = dict(draft.remarks)
    changed = not old.is_for(tool)
    if changed:
        own = {slot: text for slot, text in own.items() if not _is_said(slot, text, tool)}
        # What the server says now has not been seen by whoever deleted the old text.
        own, deleted = {slot: _doubted(text) for slot, text in own.items()}, []
    elif "rejected" in old.remarks:
        remarks["rejected"] = old.remarks["rejected"]
    gone = {checksum[:_NAME_DIGITS] for checksum in deleted}
    fresh = {
        slot: text
        for slot, text in _slots(draft).items()
        if _checksum(slot, text)[:_NAME_DIGITS] not in gone
        # A whole description stands in place of every section.
        and not (slot[0] == "texts" and ("texts", "description") in own)
    }
    if changed:
        own = {slot: _after(fresh.get(slot, ""), text) for slot, text in own.items()}
    remarks["checksums"] = " ".join(dict.fromkeys([*remarks["checksums"].split(), *deleted]))
    return _entry(fresh | own, replace(draft, enabled=old.enabled, remarks=remarks))


def _is_said(slot: Slot, text: str, tool: Tool) -> bool:
    kind, key = slot
    in_source = kind in ("texts", "parameters") and not MARKER.search(text)
    return in_source and says(tool, text, key if kind == "parameters" else None)


def _doubted(text: str) -> str:
    return text if not text or MARKER.match(text) else f"{UNVERIFIED} {text}"


def _after(drafted: str, doubted: str) -> str:
    """The server's new words come first, so that they are served meanwhile."""
    return "\n".join(filter(None, [settled(drafted), doubted]))


def _slots(entry: Rewording) -> dict[Slot, str]:
    return {
        **{("texts", key): text for key, text in entry.texts.items()},
        **{("parameters", name): note for name, note in entry.parameters.items()},
        **{("tags", tag): tag for tag in entry.tags},
        **{("requests", request): request for request in entry.requests},
    }


def _entry(slots: Mapping[Slot, str], rest: Rewording) -> Rewording:
    def of(kind: str) -> dict[str, str]:
        return {key: text for (each, key), text in slots.items() if each == kind}

    return replace(
        rest,
        texts=of("texts"),
        parameters=of("parameters"),
        tags=tuple(of("tags").values()),
        requests=tuple(of("requests").values()),
    )


def _checksum(slot: Slot, text: str) -> str:
    """Blind to how lines are wrapped, which an editor may change."""
    return digest(slot)[:_NAME_DIGITS] + digest(text.split())[:8]


Reworded = Mapping[str, Tool]
"""The tools that have other words, by their full names."""

State = Literal["served", "rejected", "disabled", "retired", "stale", "absent"]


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
        state_of(entry, tool),
        gaps,
        len(markers) - gaps,
        bool(edited(entry)),
        "left_out" in entry.remarks,
        listing_tokens(before),
        listing_tokens(after),
        entry.remarks.get("rejected", ""),
    )


def state_of(entry: Rewording, tool: Tool | None) -> State:
    """Of several reasons not to serve an entry, the first that its author would have to undo."""
    if tool is None:
        return "absent"
    if not entry.enabled:
        return "disabled"
    if not entry.is_for(tool):
        return "retired" if adds_words(entry) and entry.is_said_by(tool) else "stale"
    return "served" if entry.served else "rejected"


def adds_words(entry: Rewording) -> bool:
    """Rules only sort the server's own sentences, so it says those from the start."""
    return entry.remarks.get("drafted_by") != RULES or bool(edited(entry))


def reworded_by(overlay: Mapping[str, Rewording], catalog: Catalog) -> dict[str, Tool]:
    """Each tool whose entry the gateway would serve."""
    return {
        tool.name: entry.applied_to(tool)
        for tool in catalog
        if (entry := overlay.get(tool.origin))
        and entry.served
        and state_of(entry, tool) in ("served", "retired")
    }


def with_reworded(catalog: Catalog, reworded: Reworded) -> Catalog:
    return catalog.only(reworded.get(tool.name, tool) for tool in catalog)
