"""The names nearest to a mistaken one."""

import re
from collections.abc import Iterable

from toolsift.catalog.names import SEPARATOR

_LONGEST_COMPARED = 200


def nearest_names(
    wanted: str, names: Iterable[str], limit: int = 3, *, least: float = 50
) -> list[str]:
    """Compares with the whole name and with the part after the server, which models drop."""
    from rapidfuzz import fuzz

    whole = _words(wanted[:_LONGEST_COMPARED])
    tail = _words(wanted[:_LONGEST_COMPARED].rpartition(SEPARATOR)[2])

    def likeness(name: str) -> float:
        local = _words(name.partition(SEPARATOR)[2] or name)
        by_tail = max(fuzz.ratio(tail, local), fuzz.token_sort_ratio(tail, local))
        by_whole = fuzz.ratio(whole, _words(name))
        return 0.8 * max(by_tail, by_whole) + 0.2 * min(by_tail, by_whole)

    scored = sorted(((likeness(name), name) for name in names), key=lambda pair: -pair[0])
    return [name for score, name in scored[:limit] if score >= least]


def _words(name: str) -> str:
    return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", name).lower().strip()
