"""The word lists under data/, read into the shapes that their readers use."""

import tomllib
from collections import defaultdict
from functools import cache
from pathlib import Path

from toolsift.text.words import terms

_DATA = Path(__file__).parent / "data"


@cache
def _sections(file: str) -> dict[str, list[str]]:
    sections: dict[str, list[str]] = {}
    lines: list[str] = []
    for line in (_DATA / file).read_text(encoding="utf-8").splitlines():
        if line.startswith("["):
            lines = sections[line.strip("[]")] = []
        elif line and not line.startswith("#"):
            lines.append(line)
    return sections


def lines(section: str, file: str = "english.txt") -> list[str]:
    return _sections(file)[section]


def entries(section: str, file: str = "english.txt") -> list[tuple[str, str]]:
    """Each `head: rest` line of a section."""
    split = (line.partition(":") for line in lines(section, file))
    return [(head, rest.strip()) for head, _, rest in split]


@cache
def synonyms() -> dict[str, tuple[str, ...]]:
    related: dict[str, set[str]] = defaultdict(set)
    for line in lines("synonyms"):
        group = set(terms(line))
        for term in group:
            related[term] |= group - {term}
    return {term: tuple(sorted(others)) for term, others in related.items()}


@cache
def word_kinds() -> dict[str, dict[str, list[str]]]:
    """Each language's words by kind: function words, generic words, praise and so on."""
    table = tomllib.loads((_DATA / "lexicon.toml").read_text("utf-8"))
    return {
        language: {kind: words.split() for kind, words in kinds.items()}
        for language, kinds in table.items()
    }
