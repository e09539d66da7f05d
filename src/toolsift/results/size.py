"""How large a value is, found without going through all of a large one."""

from itertools import islice
from typing import Any

from toolsift.results.lazy import LazyList
from toolsift.results.pace import breathe

MAX_DEPTH = 200
MEGABYTE = 1_000_000


def is_light(value: Any, limit: int, depth: int = MAX_DEPTH) -> bool:
    """Whether it is plain JSON of at most `depth` levels and roughly `limit` characters.

    It never counts more than the compact JSON takes, and stops as soon as it knows.
    """
    level = [value]
    for _ in range(depth + 1):
        below: list[Any] = []
        for node in level:
            kind = type(node)
            if kind is str:
                limit -= len(node)
            elif kind is dict or kind is list:
                limit -= len(node) * (4 if kind is dict else 2)
                if limit < 0:
                    return False
                below += node
                if kind is dict:
                    below += node.values()
            elif kind is LazyList:
                return False
        if limit < 0 or not below:
            return limit >= 0
        level = below
    return False


def weight(value: Any, depth: int = 24) -> float:
    """About how many characters it takes, judged from a sample where there are many members."""
    if isinstance(value, str):
        return len(value) + 2
    if isinstance(value, LazyList):
        return value.characters
    if not isinstance(value, dict | list) or not value or not depth:
        return 5
    breathe()
    if isinstance(value, dict):
        weights = [len(key) + weight(child, depth - 1) for key, child in islice(value.items(), 60)]
    else:
        weights = [weight(child, depth - 1) for child in value[:: len(value) // 8 + 1]]
    return (sum(weights) / len(weights) + 2) * len(value)


def size_text(size: float) -> str:
    if size >= MEGABYTE:
        return f"{round(size / MEGABYTE, 1):g} MB"
    return f"{size / 1000:.0f} KB" if size >= 1000 else f"{size:.0f} bytes"
