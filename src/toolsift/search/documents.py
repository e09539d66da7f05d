"""What is indexed of a tool, and what is left out so that it cannot be gamed."""

from dataclasses import dataclass
from typing import TypeAlias

from toolsift.catalog import Server, Tool
from toolsift.search import lexicon
from toolsift.search.language import gloss, is_foreign
from toolsift.search.stuffing import honest, honest_card
from toolsift.search.words import spaced, terms

Passages: TypeAlias = tuple[tuple[float, str], ...]
"""Weighted texts whose vectors add up to one."""

_MAX_HINTS = 8
_GIST = 400
_MAX_PARAMETERS = 50


@dataclass(frozen=True, slots=True)
class Document:
    name: list[str]
    purpose: list[str]
    details: list[str]
    parameters: list[str]
    server: list[str]
    action: frozenset[str]


def document_of(tool: Tool) -> Document:
    card = honest_card(tool.card)
    name = terms(shown_name(tool))
    purpose = _terms(f"{card.purpose} {honest(tool.title[:200])}") + _terms(" ".join(_hints(tool)))
    details = " ".join((card.use_when, card.details, card.output, card.examples))
    return Document(
        name,
        purpose,
        _terms(details),
        _terms(f"{_parameter_text(tool)} {card.parameters}"),
        terms(tool.server),
        lexicon.first_action(name + purpose[:1]),
    )


def shown_name(tool: Tool) -> str:
    """Without its server's prefix."""
    return tool.name.removeprefix(f"{tool.server}__")[:200]


def passages_of(tool: Tool) -> Passages:
    card = honest_card(tool.card)
    name, hints = spaced(shown_name(tool)), _hints(tool)[:_MAX_HINTS]
    prose = " ".join(filter(None, (card.purpose, card.use_when, card.details)))
    return (
        (1.0, f"{name}: {prose[:_GIST]}"),
        (0.55, name),
        (0.4, card.purpose[:300] or name),
        *((0.7 / max(len(hints), 2), hint) for hint in hints),
    )


def server_passages(server: Server) -> Passages:
    about = honest(server.description or server.instructions)
    return ((1.0, f"{spaced(server.name)} {about[:300]}"),)


def _hints(tool: Tool) -> list[str]:
    return [hint[:_GIST] for hint in tool.hints if hint.strip()]


def _terms(text: str) -> list[str]:
    found = terms(text)
    if not text.isascii() and is_foreign(text):
        found += sorted(set(terms(gloss(text))) - set(found))
    return found


def _parameter_text(tool: Tool) -> str:
    pieces = []
    for name, schema in list(tool.parameters.items())[:_MAX_PARAMETERS]:
        note, choices = schema.get("description"), schema.get("enum")
        pieces += [name[:100], honest(note[:200]) if isinstance(note, str) else ""]
        if isinstance(choices, list):
            pieces += [choice[:50] for choice in choices[:20] if isinstance(choice, str)]
    return " ".join(pieces)
