"""Each tool's neighbours, as a rewrite is shown them and as the report lists them."""

from collections import defaultdict
from collections.abc import Iterable
from typing import TYPE_CHECKING

from toolsift.authoring.lint.findings import Pair
from toolsift.authoring.lint.reading.subject import Subject

if TYPE_CHECKING:
    from toolsift.search.offline import Index


def nearest_tools(index: "Index", pairs: Iterable[Pair], count: int) -> dict[str, list[str]]:
    """By name: the tools that it is paired with, then the nearest others."""
    rivals: dict[str, list[str]] = defaultdict(list)
    for one, other in (pair.tools for pair in pairs):
        rivals[one].append(other)
        rivals[other].append(one)
    return {
        name: [other for other in dict.fromkeys([*rivals[name], *near]) if other != name][:count]
        for name, near in _nearest(index, count + 1).items()
    }


def _nearest(index: "Index", count: int) -> dict[str, list[str]]:
    tools = index.catalog.tools
    if (vectors := index.tool_vectors()) is None:
        asked = {t.name: f"{' '.join(Subject(t).name_words)} {t.card.purpose[:200]}" for t in tools}
        return {
            name: [hit.name for hit in index.search([words], limit=count)]
            for name, words in asked.items()
        }
    orders = ((-(vectors @ vector)).argsort(kind="stable")[:count] for vector in vectors)
    return {
        t.name: [tools[row].name for row in rows] for t, rows in zip(tools, orders, strict=True)
    }
