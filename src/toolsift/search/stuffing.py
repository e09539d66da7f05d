"""Keeps a description that is written to game search from winning other tools' requests."""

import re

from toolsift.catalog import Card
from toolsift.catalog.hidden import strip_hidden
from toolsift.catalog.prose import sentences
from toolsift.search.language import function_words
from toolsift.search.words import STOP_WORDS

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


def honest_card(card: Card) -> Card:
    """The parts that are matched. A stuffed description keeps only its opening."""
    if is_stuffed(" ".join((card.purpose, card.use_when, card.details))[:_PROSE]):
        opening = "".join(sentences(honest(card.purpose))[:1])
        return Card(purpose=" ".join(opening.split()[:_LONGEST_LIST]))
    return Card(
        purpose=honest(card.purpose),
        use_when=honest(card.use_when),
        details=honest(card.details),
        parameters=honest(card.parameters),
        output=honest(card.output),
        examples=honest(card.examples),
    )


def is_stuffed(prose: str) -> bool:
    """Whether it is mostly heaps of keywords, or the same few words again and again."""
    words = [word for word in prose.lower().split() if word[0].isalpha()]
    if len(words) < _MANY_WORDS:
        return False
    excess = 1 - len(_without_heaps(words)) / len(words)
    return excess > _MOST_EXCESS or len(set(words)) / len(words) < _LEAST_VARIETY


def honest(prose: str) -> str:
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
