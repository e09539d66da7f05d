"""Finding the data in a text: JSON, JSON lines, a Python repr, CSV and Markdown tables."""

import csv
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

from toolsift.results.codec import parse_piece, scan_json
from toolsift.results.python_repr import repr_as_json
from toolsift.results.tables import distinct, record
from toolsift.results.values import BATCH_CHARACTERS, LazyList, yield_gil, yielding_gil

# Servers put a sentence or a code fence around their data. More than this, and it is a document.
_MAX_AROUND = 2000
_SAMPLE_ROWS = 30
_JSON_START = re.compile(
    r'(?:^\ufeff?|:)[ \t]*([\[{])(?=\s*(?:[\[\]{}"\d-]|null|true|false))', re.MULTILINE
)
_RULE = re.compile(r"^[ |:]*+-[ |:-]*+\r?\n", re.MULTILINE)
_CELL_GAP = re.compile(r"(?<!\\)\|")
_COLUMN_NAME = re.compile(r"[^\W\d][\w./%#$()-]*(?: [\w./%#$()-]+){0,3}")
_EXPRESSION = re.compile(r"^\??([^\W\d][\w.]*)(?:\(.*\)|\?)$")
"""What a database calls a column that has no name: `count(*)`, `?column?`."""


@dataclass(frozen=True, slots=True)
class Data:
    value: Any
    around: str = ""
    """The words before and after it."""


def find_data(text: str, *, tables: bool = True, table: bool = False) -> Data | None:
    """`tables` is off for a result that was stored without them, whose cursors must hold.

    `table` says that the text is known to be one, however short or odd.
    """
    is_table = (lambda sample: True) if table else partial(_is_table, any_names=tables)
    separated = partial(_separated_values, is_table, table)
    readers: list[Callable[[str], Data | None]] = [_json, _json_lines, *[_python] * tables]
    readers += [_markdown_table, separated]
    for reader in readers:
        try:
            if data := reader(text):
                return data
        except (ValueError, csv.Error):
            continue
    return None


def _within(text: str, value: Any, start: int, end: int) -> Data | None:
    if len(text) - (end - start) > _MAX_AROUND:
        return None
    words = (text[:start].strip("\ufeff \t\r\n"), text[end:].strip())
    around = "\n".join(filter(None, words))
    return Data(value, around) if len(around) * 4 <= end - start else None


def _json(text: str) -> Data | None:
    for opening in islice(_JSON_START.finditer(text, 0, _MAX_AROUND), 2):
        try:
            value, end = scan_json(text, opening.start(1))
        except ValueError:
            continue
        return _within(text, value, opening.start(1), end)
    return None


def _python(text: str) -> Data | None:
    if (written := repr_as_json(text)) is None:
        return None
    value, end = scan_json(written, len(written) - len(written.lstrip()))
    return None if written[end:].strip() else Data(value)


def _by_lines(text: str, start: int, end: int, parse: Callable[[str], Any]) -> Any:
    def lines(first: int, last: int) -> list[str]:
        return [line for line in text[first:last].split("\n") if line.strip()]

    def load(first: int, last: int) -> list[Any]:
        return [parse(line) for line in yielding_gil(lines(first, last))]

    items = LazyList(text)
    while start < end:
        yield_gil()
        stop = text.find("\n", start + BATCH_CHARACTERS, end) + 1 or end
        items.add(len(lines(start, stop)), start, stop, partial(load, start, stop))
        start = stop
    return items.settled()


def _json_lines(text: str) -> Data | None:
    start = int(text.startswith("\ufeff"))
    lines = (line for line, _ in islice(_lines(text, start), _SAMPLE_ROWS))
    sample = [line.startswith("{") and _object(line) is not None for line in lines if line.strip()]
    if sum(sample) < max(2, 0.8 * len(sample)):
        return None
    return Data(_by_lines(text, start, len(text), _record_or_text))


def _object(line: str) -> dict[str, Any] | None:
    try:
        if len(line) < BATCH_CHARACTERS:
            value = parse_piece(line)
        else:
            value, end = scan_json(line)
            value = None if line[end:].strip() else value
    except ValueError:
        return None
    return value if isinstance(value, dict) else None


def _record_or_text(line: str) -> dict[str, Any]:
    return {"text": line} if (found := _object(line)) is None else found


def _lines(text: str, start: int) -> Iterator[tuple[str, int]]:
    """Each line, and where it ends."""
    while start < len(text):
        end = text.find("\n", start) + 1 or len(text)
        yield text[start:end], end
        start = end


def _markdown_table(text: str) -> Data | None:
    rules = _RULE.finditer(text, 0, _MAX_AROUND)
    rule = next((rule for rule in rules if "|" in rule[0] and rule.start()), None)
    if rule is None:
        return None
    start = text.rfind("\n", 0, rule.start() - 1) + 1
    names = _cells(text[start : rule.start()].lstrip("\ufeff"))
    end = rule.end()
    for line, line_end in yielding_gil(_lines(text, end)):
        if "|" not in line:
            break
        end = line_end
    if len(set(names)) < len(names) or end == rule.end():
        return None
    rows = _by_lines(text, rule.end(), end, lambda line: record(names, _cells(line)))
    return _within(text, rows, start, end)


def _cells(line: str) -> list[str]:
    cells = _CELL_GAP.split(line.strip().removeprefix("|"))
    return [cell.strip().replace("\\|", "|") for cell in (cells if cells[-1] else cells[:-1])]


class _Rows:
    """CSV rows from a place in the text, and where the last one ended."""

    def __init__(self, text: str, start: int, delimiter: str) -> None:
        self.end = start
        self.rows = filter(None, csv.reader(self._feed(text), delimiter=delimiter, strict=True))

    def _feed(self, text: str) -> Iterator[str]:
        for line, end in yielding_gil(_lines(text, self.end)):
            self.end = end
            yield line


def _separated_values(
    is_table: Callable[[list[list[str]]], bool], one_column: bool, text: str
) -> Data | None:
    start = int(text.startswith("\ufeff"))
    first = text[start : start + BATCH_CHARACTERS].partition("\n")[0]
    delimiter = max(",\t;", key=first.count)
    if (
        not first.strip()
        or (delimiter not in first and not one_column)
        or len(first) == BATCH_CHARACTERS
    ):
        return None
    sample = list(islice(_Rows(text, start, delimiter).rows, _SAMPLE_ROWS))
    if not is_table(sample):
        return None
    reader = _Rows(text, start, delimiter)
    names = distinct(next(reader.rows))

    def load(at: int, count: int) -> list[Any]:
        return [record(names, row) for row in islice(_Rows(text, at, delimiter).rows, count)]

    items, start, count = LazyList(text), reader.end, 0
    for _ in reader.rows:
        count += 1
        if reader.end - start >= BATCH_CHARACTERS:
            items.add(count, start, reader.end, partial(load, start, count))
            start, count = reader.end, 0
    items.add(count, start, len(text), partial(load, start, count))
    return Data(items.settled())


def _is_table(sample: list[list[str]], *, any_names: bool) -> bool:
    """Logs and prose have commas too. A table has even rows, under names that are unlike them."""
    names, *rows = sample
    named = names[1:] if not names[0] else names  # A data frame's index column has no name.
    if len(rows) < 2 or len(set(names)) < len(names):
        return False
    plain = [_EXPRESSION.sub(r"\1", name) for name in named] if any_names else named
    if not all(len(name) <= 64 and _COLUMN_NAME.fullmatch(name) for name in plain):
        return False
    if sum(len(row) == len(names) for row in rows) < 0.9 * len(rows):
        return False
    return not any(all(map(_alike, names, row)) for row in rows)


def _alike(name: str, cell: str) -> bool:
    return re.sub(r"\d+", "", name) == re.sub(r"\d+", "", cell)
