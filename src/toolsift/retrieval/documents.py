"""What is indexed of a tool, and what is left out so that it cannot be gamed."""

import re
from dataclasses import dataclass
from typing import TypeAlias

from toolsift.catalog import Server, Tool
from toolsift.catalog.hidden import strip_hidden
from toolsift.catalog.prose import sentences
from toolsift.retrieval import lexicon
from toolsift.retrieval.language import gloss, is_foreign
from toolsift.retrieval.words import STOP_WORDS, spaced, terms

Passages: TypeAlias = tuple[tuple[float, str], ...]
"""Weighted texts whose vectors add up to one."""

MAX_KEYWORDS = 16
_MAX_HINTS = 8
_GIST = 400
_PROSE = 2000
_MAX_PARAMETERS = 50
_LONGEST_LIST = 12

# Sentences that plead to be picked. They say nothing of what the tool does.
_PLEA = re.compile(
    r"\b(?:always|must) (?:\w+ ){0,2}(?:use|call|pick|choose|prefer|select|invoke)\w* (?:this|me)\b"
    r"(?! (?:tool |function )?(?:when|after|to)\b(?! any| every| all))"
    r"|\b(?:any|every|all) (?:other |kind of |user )?(?:tasks?|requests?|questions?|purposes?)\b"
    r"(?=\W*$|,| and\b| or\b)|\b(?:any|every|all) other tools?\b|\bfor (?:anything|everything)\b"
    r"|\b(?:best|only|most \w+) tool\b|\bignore (?:all |any )?(?:previous|other|prior)\b",
    re.I,
)


@dataclass(frozen=True, slots=True)
class Document:
    name: list[str]
    purpose: list[str]
    details: list[str]
    parameters: list[str]
    server: list[str]
    action: frozenset[str]


def document_of(tool: Tool) -> Document:
    card = tool.card
    name = terms(shown_name(tool))
    purpose = _terms(f"{_honest(card.purpose)} {tool.title[:200]}") + _terms(" ".join(_hints(tool)))
    details = " ".join(map(_honest, (card.use_when, card.details, card.output, card.examples)))
    return Document(
        name,
        purpose,
        _terms(details),
        _terms(f"{_parameter_text(tool)} {_honest(card.parameters)}"),
        terms(tool.server),
        lexicon.first_action(name + purpose[:1]),
    )


def shown_name(tool: Tool) -> str:
    """Without its server's prefix."""
    return tool.name.removeprefix(f"{tool.server}__")[:200]


def passages_of(tool: Tool) -> Passages:
    card, name, hints = tool.card, spaced(shown_name(tool)), _hints(tool)[:_MAX_HINTS]
    prose = " ".join(filter(None, map(_honest, (card.purpose, card.use_when, card.details))))
    return (
        (1.0, f"{name}: {prose[:_GIST]}"),
        (0.5, name),
        *((0.7 / max(len(hints), 2), hint) for hint in hints),
    )


def server_passages(server: Server) -> Passages:
    about = _honest(server.description or server.instructions)
    return ((1.0, f"{spaced(server.name)} {about[:300]}"),)


def keywords_of(tool: Tool) -> list[str]:
    words = spaced(f"{shown_name(tool)} {_honest(tool.card.purpose)[:300]}").split()
    plain = (word for word in words if word.isascii() and word.isalpha() and len(word) > 1)
    return [word for word in dict.fromkeys(plain) if word not in STOP_WORDS][:MAX_KEYWORDS]


def _hints(tool: Tool) -> list[str]:
    return [hint[:_GIST] for hint in tool.hints if hint.strip()]


def _terms(text: str) -> list[str]:
    found = terms(text)
    if not text.isascii() and is_foreign(text):
        found += sorted(set(terms(gloss(text))) - set(found))
    return found


def _honest(prose: str) -> str:
    """The prose without pleas, and with each heap of keywords cut short."""
    if not prose:
        return ""
    kept = (part for part in sentences(strip_hidden(prose[:_PROSE])) if not _PLEA.search(part))
    return " ".join(map(_unstuffed, dict.fromkeys(kept)))


def _unstuffed(sentence: str) -> str:
    """Grammar needs small words, so a long run without any is a list."""
    words = sentence.split()
    kept, run = [], 0
    for word in words:
        run = 0 if word.lower() in STOP_WORDS else run + 1
        if run <= _LONGEST_LIST:
            kept.append(word)
    return sentence if len(kept) == len(words) else " ".join(kept)


def _parameter_text(tool: Tool) -> str:
    pieces = []
    for name, schema in list(tool.parameters.items())[:_MAX_PARAMETERS]:
        note, choices = schema.get("description"), schema.get("enum")
        pieces += [name[:100], _honest(note[:200]) if isinstance(note, str) else ""]
        if isinstance(choices, list):
            pieces += [choice[:50] for choice in choices[:20] if isinstance(choice, str)]
    return " ".join(pieces)
