"""How large a value is, found without going through all of a large one."""

from typing import Any

MAX_DEPTH = 200
MEGABYTE = 1_000_000


def is_light(value: Any, limit: int) -> bool:
    """Whether it is plain JSON of at most `MAX_DEPTH` levels and roughly `limit` characters.

    It never counts more than the compact JSON takes, and stops as soon as it knows.
    """
    level = [value]
    for _ in range(MAX_DEPTH + 1):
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
            elif hasattr(node, "__len__"):
                return False
        if limit < 0 or not below:
            return limit >= 0
        level = below
    return False
