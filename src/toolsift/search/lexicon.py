"""The word lists under data/, read into the shapes that search uses."""

from collections import defaultdict
from functools import cache
from pathlib import Path

from toolsift.search.words import terms

DATA = Path(__file__).parent / "data"
READING_ACTIONS = frozenset({"get", "list", "search", "compute"})


@cache
def _sections(file: str) -> dict[str, list[str]]:
    sections: dict[str, list[str]] = {}
    lines: list[str] = []
    for line in (DATA / file).read_text(encoding="utf-8").splitlines():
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
def actions() -> dict[str, frozenset[str]]:
    """The actions that each verb's stem may mean."""
    meant = defaultdict(set)
    for action, verbs in entries("actions"):
        for term in terms(verbs):
            meant[term].add(action)
    return {term: frozenset(found) for term, found in meant.items()}


def first_action(stems: list[str]) -> frozenset[str]:
    known = actions()
    return next((known[term] for term in stems if term in known), frozenset())


@cache
def synonyms() -> dict[str, tuple[str, ...]]:
    related: dict[str, set[str]] = defaultdict(set)
    for line in lines("synonyms"):
        group = set(terms(line))
        for term in group:
            related[term] |= group - {term}
    return {term: tuple(sorted(others)) for term, others in related.items()}


@cache
def verbs() -> frozenset[str]:
    listed = [words for _, words in entries("actions")] + lines("verbs")
    return frozenset(" ".join(listed).split())
