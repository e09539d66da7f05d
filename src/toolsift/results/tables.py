"""Tables whose rows are arrays, as records: the names come beside the rows, or in the first."""

import re
from collections.abc import Sequence
from functools import partial
from typing import Any

from toolsift.results.values import LISTS, LazyList, estimate_size

_NAMES_KEY = re.compile(r"col(umn)?s|col(umn)?_?(names|headers)|headers?|fields|keys", re.I)
_SAMPLE_ROWS = 40
_BATCH_ROWS = 500


def named_rows(rows: Any, holder: Any = None) -> Sequence[Any] | None:
    """The rows as records, if they are a table. `holder` is the object that they stand in."""
    if not isinstance(rows, LISTS):
        return None
    sample = rows[:_SAMPLE_ROWS]
    if not all(isinstance(row, list) for row in sample):
        return None
    names, first = _names_in(holder, max(map(len, sample), default=0)), 0
    if names is None:
        if len(sample) < 2 or not _is_header(sample[0], sample[1:]):
            return None
        names, first = sample[0], 1
    names = distinct(names)

    def load(start: int) -> list[Any]:
        return [record(names, row) for row in rows[start : start + _BATCH_ROWS]]

    records, row_size = LazyList(None), int(estimate_size(sample) / max(1, len(sample)))
    for start in range(first, len(rows), _BATCH_ROWS):
        count = min(_BATCH_ROWS, len(rows) - start)
        records.add(count, 0, count * row_size, partial(load, start))
    return records.settled()


def record(names: list[str], cells: Any) -> Any:
    if not isinstance(cells, list):
        return cells
    named: dict[str, Any] = dict(zip(names, cells, strict=False))
    if len(cells) > len(names):
        named["(extra cells)"] = cells[len(names) :]
    return named


def distinct(names: list[str]) -> list[str]:
    """A join gives two columns one name, and each must keep its cells."""
    taken: dict[str, None] = {}
    for position, name in enumerate(names, 1):
        while name in taken:
            name = f"{name}_{position}"
        taken[name] = None
    return list(taken)


def _names_in(holder: Any, width: int) -> list[str] | None:
    for key, columns in holder.items() if isinstance(holder, dict) else ():
        if _NAMES_KEY.fullmatch(key) and isinstance(columns, list) and len(columns) >= width:
            names = [one.get("name") if isinstance(one, dict) else one for one in columns]
            if names and all(isinstance(name, str) for name in names):
                return [str(name) for name in names]
    return None


def _is_header(first: list[Any], rows: list[list[Any]]) -> bool:
    """A row of data taken for names would be lost, so a column must be unlike its first cell."""
    if not all(isinstance(name, str) and 0 < len(name) <= 80 for name in first):
        return False
    columns = [[row[n] for row in rows if row[n:] and row[n]] for n in range(len(first))]
    pairs = list(zip(first, columns, strict=True))
    if any(name in cells or not re.search(r"[^\W\d]", name) for name, cells in pairs):
        return False
    return any(cells and _is_unlike(name, cells) for name, cells in pairs)


def _is_unlike(name: str, cells: list[Any]) -> bool:
    if not any(isinstance(cell, str) for cell in cells):
        return True
    texts = [str(cell) for cell in cells]
    has_digit = re.compile(r"\d").search
    if not has_digit(name) and all(map(has_digit, texts)):
        return True
    return len(set(texts)) * 5 <= len(texts)
