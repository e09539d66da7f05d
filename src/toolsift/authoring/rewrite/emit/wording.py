"""What an overlay would change in each tool, and the same as plain text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from toolsift.authoring.rewrite.entries import adds_words, state_of
from toolsift.catalog import Catalog, Tool
from toolsift.catalog.overlay import Rewording


@dataclass(frozen=True, slots=True)
class Wording:
    tool: Tool
    """As its server lists it now."""
    description: str
    """Empty where the server's own stands."""
    notes: Mapping[str, str]
    """By parameter, only those that differ."""


@dataclass(frozen=True, slots=True)
class Emitted:
    """A tool is placed whole or not at all, so its entry either retires or is still served."""

    content: bytes
    unplaced: Mapping[str, str] = field(default_factory=dict)
    """Why, by tool."""
    next_step: str = ""


class Unplaceable(Exception):
    """Says why a tool's words have no place in its source."""


def wordings(overlay: Mapping[str, Rewording], catalog: Catalog) -> list[Wording]:
    """Of each entry that is served, and that does more than sort the server's own sentences."""
    found = []
    for tool in catalog:
        entry = overlay.get(tool.name)
        if entry and adds_words(entry) and state_of(entry, tool) == "served":
            new = entry.applied_to(tool)
            notes = {
                name: note_on(new, name)
                for name in tool.parameters
                if not same_text(note_on(new, name), note_on(tool, name))
            }
            description = "" if same_text(new.description, tool.description) else new.description
            found += [Wording(tool, description, notes)] * bool(description or notes)
    return found


def note_on(tool: Tool, parameter: str) -> str:
    note = tool.parameters.get(parameter, {}).get("description")
    return note if isinstance(note, str) else ""


def same_text(one: str, other: str) -> bool:
    return one.split() == other.split()


def plain_texts(all_wordings: Sequence[Wording]) -> Emitted:
    blocks = []
    for each in all_wordings:
        blocks += [f"# {each.tool.name}\n{each.description}\n"] * bool(each.description)
        blocks += [f"# {each.tool.name}: {name}\n{note}\n" for name, note in each.notes.items()]
    return Emitted("\n".join(blocks).encode(errors="backslashreplace"))
