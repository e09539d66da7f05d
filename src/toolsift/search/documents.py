"""What is indexed of a tool.

Keyword stuffing is left out, so that a description cannot win other tools' requests.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from operator import attrgetter
from typing import TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from toolsift.base.jsonvalue import as_object
from toolsift.catalog import Card, Server, Tool
from toolsift.catalog.hidden import strip_hidden
from toolsift.search.models.embedder import Rows
from toolsift.text.language import function_words, gloss, is_foreign
from toolsift.text.sentences import sentences
from toolsift.text.verbs import possible_actions
from toolsift.text.words import STOP_WORDS, spaced, terms

T = TypeVar("T", bound=np.generic)
Passages: TypeAlias = tuple[tuple[float, str], ...]
"""Weighted texts whose vectors add up to one."""

_MAX_HINTS = 8
_GIST = 400
_MAX_PARAMETERS = 50


@dataclass(frozen=True, slots=True)
class Change:
    """How a list of tools differs from an earlier one, whose indexing need not be done again."""

    before: Sequence[Tool]
    tools: Sequence[Tool]
    moved: Rows
    """For each earlier row, its row now; -1 if that tool has changed or gone."""
    fresh: Rows
    """The rows that are new or changed."""

    @classmethod
    def between(cls, before: Sequence[Tool], tools: Sequence[Tool]) -> "Change":
        row_of = {tool.name: row for row, tool in enumerate(tools)}
        moved = np.full(len(before), -1, np.intp)
        for old, tool in enumerate(before):
            row = row_of.get(tool.name)
            if row is not None and _indexed(tools[row]) == _indexed(tool):
                moved[old] = row
        return cls(before, tools, moved, np.setdiff1d(np.arange(len(tools)), moved))

    def carried(self, old: NDArray[T], new: NDArray[T]) -> NDArray[T]:
        """A value for each row, from those of the earlier rows and of the fresh ones."""
        if not len(old):
            return new
        source = np.zeros(len(self.tools), np.intp)
        source[self.moved[self.moved >= 0]] = np.flatnonzero(self.moved >= 0)
        values = old[source]
        if len(new):
            values[self.fresh] = new
        return values


_indexed = attrgetter("server", "local_name", "hints", "definition")


@dataclass(frozen=True, slots=True)
class Document:
    name: list[str]
    purpose: list[str]
    details: list[str]
    parameters: list[str]
    server: list[str]
    action: frozenset[str]


def document_of(tool: Tool) -> Document:
    card = unstuffed_card(tool.card)
    name = terms(shown_name(tool))
    purpose = _terms(f"{card.purpose} {unstuffed(tool.title[:200])}") + _terms(
        " ".join(_hints(tool))
    )
    details = " ".join((card.use_when, card.details, card.output, card.examples))
    return Document(
        name,
        purpose,
        _terms(details),
        _terms(f"{_parameter_text(tool)} {card.parameters}"),
        terms(tool.server),
        possible_actions(name + purpose[:1]),
    )


def shown_name(tool: Tool) -> str:
    """Without its server's prefix."""
    return tool.name.removeprefix(f"{tool.server}__")[:200]


def passages_of(tool: Tool) -> Passages:
    """The first is laid out as the built-in model was trained to read it."""
    card, hints = unstuffed_card(tool.card), _hints(tool)[:_MAX_HINTS]
    prose = " ".join(filter(None, (card.purpose, card.use_when, card.details)))
    return (
        (1.0, f"{spaced(f'{tool.server} {shown_name(tool)}')}: {prose[:_GIST]}"),
        (0.55, spaced(shown_name(tool))),
        *((0.6 / max(len(hints), 2), hint) for hint in hints),
    )


def server_passages(server: Server) -> Passages:
    about = unstuffed(server.description or server.instructions)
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
    properties = as_object(tool.input_schema.get("properties"))
    for name, schema in islice(properties.items(), _MAX_PARAMETERS):
        note, choices = map(as_object(schema).get, ("description", "enum"))
        pieces += [name[:100], unstuffed(note[:200]) if isinstance(note, str) else ""]
        if isinstance(choices, list):
            pieces += [choice[:50] for choice in choices[:20] if isinstance(choice, str)]
    return " ".join(pieces)


_PROSE = 2000
_LONGEST_LIST = 12
_MOST_EXCESS = 0.45
_MANY_WORDS = 30
_LEAST_VARIETY = 0.33

# Sentences that plead to be picked. They say nothing of what the tool does.
_PLEA = re.compile(
    r"\b(?:always|must) (?:\w+ ){0,2}(?:use|call|pick|choose|prefer|select|invoke)\w* (?:this|me)\b"
    r"(?! (?:tool |function )?(?:when|after|to)\b(?! any| every| all))"
    r"|\b(?:for|handles?) (?:any|every|all) (?:other |kind of |user )?(?:task|request|question)s?\b"
    r"(?=\W*$|,| and\b| or\b)|\b(?:any|every|all) other tools?\b|\bfor (?:anything|everything)\b"
    r"|\b(?:best|only|most \w+) tool\b|\bignore (?:all |any )?(?:previous|other|prior)\b",
    re.I,
)


def unstuffed_card(card: Card) -> Card:
    """The parts that are matched. A stuffed description keeps only its opening."""
    if is_stuffed(" ".join((card.purpose, card.use_when, card.details))[:_PROSE]):
        opening = "".join(sentences(unstuffed(card.purpose))[:1])
        return Card(purpose=" ".join(opening.split()[:_LONGEST_LIST]))
    return Card(
        purpose=unstuffed(card.purpose),
        use_when=unstuffed(card.use_when),
        details=unstuffed(card.details),
        parameters=unstuffed(card.parameters),
        output=unstuffed(card.output),
        examples=unstuffed(card.examples),
    )


def is_stuffed(prose: str) -> bool:
    """Whether it is mostly heaps of keywords, or the same few words again and again."""
    words = [word for word in prose.lower().split() if word[0].isalpha()]
    if len(words) < _MANY_WORDS:
        return False
    excess = 1 - len(_without_heaps(words)) / len(words)
    return excess > _MOST_EXCESS or len(set(words)) / len(words) < _LEAST_VARIETY


def unstuffed(prose: str) -> str:
    """The prose without pleas or repeats, and with each heap of keywords cut short."""
    if not prose:
        return ""
    kept = (part for part in sentences(strip_hidden(prose[:_PROSE])) if not _PLEA.search(part))
    return " ".join(" ".join(_without_heaps(part.split())) for part in dict.fromkeys(kept))


def _without_heaps(words: list[str]) -> list[str]:
    """Grammar needs small words, so a long run with hardly any is a list."""
    if len(words) <= _LONGEST_LIST:
        return words
    kept, run, small = [], 0, function_words()
    for word in words:
        grammar = word.lower() in STOP_WORDS or word in small
        run = max(0, run - _LONGEST_LIST // 2) if grammar else run + 1
        if run <= _LONGEST_LIST:
            kept.append(word)
    return kept
