"""Labelled queries, from JSON lines, a JSON list or a spreadsheet's CSV."""

import csv
import io
import random
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from toolsift.base.errors import InputError
from toolsift.base.files import parse_json, read_text, unfenced
from toolsift.base.jsonvalue import JsonObject
from toolsift.catalog import Catalog, Tool
from toolsift.catalog.names import COMPOSITES, SEPARATOR, nearest_names
from toolsift.catalog.patterns import matches_tool
from toolsift.catalog.references import resolve
from toolsift.text.series import first_few

_SYNONYMS = {
    **dict.fromkeys(("request", "question", "prompt"), "query"),
    **dict.fromkeys(("tool", "tools", "expected", "relevant_tools"), "relevant"),
}
_CORE = ("id", "query", "relevant", "split")


@dataclass(frozen=True, slots=True)
class Query:
    id: str | int
    query: str
    relevant: tuple[frozenset[str], ...]
    """One set for each need: any of its tools meets it. Empty means that no tool fits."""
    split: str = ""
    extra: JsonObject = field(default_factory=dict)
    """The row's other fields, such as `kind` or `arguments`."""
    stand_ins: frozenset[str] = frozenset()
    """Composites that are in `relevant` for the tools that they call, and not by a label."""


def read_queries(path: str | Path, split: str | None = None) -> list[Query]:
    path = Path(path)
    text = unfenced(read_text(path))
    queries = [_query(row, place, n) for n, (place, row) in enumerate(_rows(text, path), 1)]
    if not queries:
        raise InputError(f"{path} holds no queries. Give one JSON object a line, or a CSV table.")
    seen: set[str] = set()
    for query in queries:
        if str(query.id) in seen:
            raise InputError(f"{path}: the id {query.id!r} is used twice. Give each query its own.")
        seen.add(str(query.id))
    if split is None:
        return queries
    if chosen := [query for query in queries if query.split == _plain(split)]:
        return chosen
    splits = ", ".join(sorted({query.split for query in queries} - {""})) or "none"
    raise InputError(f"{path} has no query in the split {split!r}. Its splits: {splits}.")


def sampled(queries: list[Query], size: int | None) -> list[Query]:
    """Seeded, so that two runs can be compared."""
    return random.Random(0).sample(queries, size) if size and size < len(queries) else queries


def with_catalog_names(queries: Sequence[Query], catalog: Catalog) -> list[Query]:
    """Resolve each label to a full name. A label that names no tool would be a silent miss.

    A composite that stands in for a labelled tool meets that need too.
    """
    catalog = with_replaced(catalog)
    loose: dict[str, set[str]] = {}
    for tool in catalog:
        for name in (tool.name, tool.local_name):
            loose.setdefault(name.lower(), set()).add(tool.name)

    labels = (label for query in queries for need in query.relevant for label in sorted(need))
    tools = resolve(labels, catalog)

    def full(label: str, query: Query) -> str:
        if tool := tools.get(label):
            return tool.name
        found = sorted(loose.get(label.lower(), ()))
        if len(found) == 1:
            return found[0]
        near = found or nearest_names(label, (tool.name for tool in catalog))
        raise InputError(
            f"Query {query.id} is labelled {label!r}, which is not one tool of the catalog. "
            + (f"Use a full name, such as {', '.join(near[:3])}." if near else "Fix the label.")
        )

    composites = [tool for tool in catalog if tool.steps and not tool.hidden]
    named = (
        replace(q, relevant=tuple(frozenset(full(n, q) for n in need) for need in q.relevant))
        for q in queries
    )
    return [_with_stand_ins(query, composites, catalog) for query in named]


def with_replaced(catalog: Catalog) -> Catalog:
    """The shown tools and, marked hidden, those that only their composites can call."""
    hidden: dict[str, Tool] = {}
    only_server = next(iter(catalog.servers.keys() - {COMPOSITES}), COMPOSITES)
    for composite in (tool for tool in catalog if tool.steps):
        for name in (step for step in composite.steps if catalog.get(step) is None):
            server, _, short = name.partition(SEPARATOR) if SEPARATOR in name else ("", "", name)
            server = server or (only_server if composite.server == COMPOSITES else composite.server)
            tool = replace(Tool.of(server, {"name": short}), hidden=True)
            hidden[tool.name] = tool
    return catalog.only([*catalog, *hidden.values()]) if hidden else catalog


def _with_stand_ins(query: Query, composites: Sequence[Tool], catalog: Catalog) -> Query:
    calls = {
        each: [tool.name for step in each.steps if (tool := catalog.get(step))]
        for each in composites
    }

    def heirs(tool: Tool) -> list[str]:
        callers = [each for each in composites if tool.hidden and tool.name in calls[each]]
        replacing = [each for each in callers if matches_tool(tool, each.replaces)]
        return [each.name for each in replacing or callers]

    # It must start where the request does: many composites call `get_user` on their way.
    whole = [
        each.name
        for each, called in calls.items()
        if len(query.relevant) > 1 and all(need.intersection(called) for need in query.relevant)
        if any(called[0] in need for need in query.relevant)
    ]
    needs = tuple(
        need.union(whole, *(heirs(catalog[name]) for name in need)) for need in query.relevant
    )
    added = (wide - need for wide, need in zip(needs, query.relevant, strict=True))
    return replace(query, relevant=needs, stand_ins=frozenset().union(*added))


def stand_in_counts(cases: Iterable[Collection[str]]) -> JsonObject:
    """For a run's report, from each case's stand-ins. Empty if there are none."""
    cases = [sorted(each) for each in cases if each]
    counts = Counter(name for each in cases for name in each)
    return {"stand_ins": {"cases": len(cases), "composites": dict(counts)}} if cases else {}


def stand_in_note(counts: JsonObject) -> str:
    named = first_few([f"{name} ({count})" for name, count in counts["composites"].items()], 8)
    return (
        f"In {counts['cases']} case(s) a composite also counts as right, because it replaces a "
        f"labelled tool, or calls each of several: {named}."
    )


def _rows(text: str, path: Path) -> Iterator[tuple[str, Any]]:
    numbered = [(n, line.strip().lstrip("\ufeff")) for n, line in enumerate(text.split("\n"), 1)]
    lines = [(n, line) for n, line in numbered if line and not line.startswith(("#", "//"))]
    opening = lines[0][1] if lines else ""
    if not opening.startswith(("{", "[", "/*")):
        yield from _table_rows(text, path) if lines else ()
    elif re.match(r"\{.*\}\s*,?\s*(//.*)?$", opening):
        for number, line in lines:
            place = f"{path}, line {number}"
            for row in parse_json(f"[{line}\r]", place):
                yield place, row
    else:
        # A list, or objects that an editor has spread over several lines.
        listed = re.sub(r"(?m)^\}\s*(?=^\{)", "},\n", text)
        rows = parse_json(listed if opening.startswith("[") else f"[{listed}\n]", str(path))
        rows = rows[0] if len(rows) == 1 and isinstance(rows[0], list) else rows
        yield from ((f"{path}, entry {n}", row) for n, row in enumerate(rows, 1))


def _table_rows(text: str, path: Path) -> Iterator[tuple[str, JsonObject]]:
    lines = text.split("\n")
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        try:
            # Titles and notes may stand above the header.
            header = next((r for r in reader if {"query", "relevant"} <= set(map(_key, r))), None)
            if header is None:
                continue
            first = reader.line_num + 1
            for cells in reader:
                _check_quotes(
                    lines[first - 1 : reader.line_num], delimiter, f"{path}, line {first}"
                )
                place, first = f"{path}, line {reader.line_num}", reader.line_num + 1
                if any(cell.strip() for cell in cells[len(header) :]):
                    raise InputError(
                        f"{place} has more cells than the header. Quote a cell that holds the "
                        "separator, and put `;` between the tools of one query."
                    )
                filled = [cell for cell in cells if cell.strip()]
                if filled and cells != header and not (len(filled) == 1 and cells[0][:1] == "#"):
                    yield place, _row(header, cells, place)
            return
        except csv.Error as error:
            raise InputError(
                f"{path}, line {reader.line_num}: {error}. Check its quotes."
            ) from None
    raise InputError(f"{path} needs a header row with the columns `query` and `relevant`.")


def _check_quotes(lines: list[str], delimiter: str, place: str) -> None:
    """A quote that is left open takes the rows after it into one cell."""
    try:
        list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error as error:
        # Within one line, text after a closing quote loses nothing.
        if len(lines) > 1 or "end of data" in str(error):
            raise InputError(
                f"{place}: a quote opens here and is not closed, so it would swallow the rows "
                'after it. Close it, and write a quote inside a cell as "".'
            ) from None


def _row(header: list[str], cells: list[str], place: str) -> JsonObject:
    """Several columns of one name for the tools are several needs."""
    row: JsonObject = {}
    for name, cell in zip(header, [*cells, *[""] * len(header)], strict=False):
        name = next((known for known in row if _plain(known) == _plain(name)), name)
        filled = [text for text in (row.get(name, ""), cell) if text.strip()]
        if len(set(filled)) > 1 and _key(name) in _CORE and _key(name) != "relevant":
            raise InputError(f"{place}: two columns are named {name!r}. Rename or remove one.")
        row[name] = ";".join(dict.fromkeys(filled))
    return row


def _plain(word: str) -> str:
    return unicodedata.normalize("NFKC", word).strip().rstrip(".").lower()


def _key(name: str) -> str:
    key = re.sub(r"[\s-]+", "_", _plain(name))
    return _SYNONYMS.get(key, key)


def _query(raw: Any, place: str, position: int) -> Query:
    if not isinstance(raw, dict):
        raise InputError(f'{place}: expected an object with "query" and "relevant".')
    # A field under its own name wins over a synonym.
    row = {_key(k): raw[k] for k in sorted(raw, key=lambda k: k.strip().lower() in _CORE)}
    if not isinstance(row.get("query"), str) or not row["query"].strip():
        raise InputError(f'{place}: "query" is missing or empty. Fill it in or drop the row.')
    if "relevant" not in row:
        raise InputError(f'{place}: "relevant" is missing. Use [] where no tool fits.')
    given = row.get("id")
    identity = given if isinstance(given, int) else str(given or "").strip() or str(position)
    return Query(
        identity,
        " ".join(row["query"].split()),
        _needs(row["relevant"], place),
        _plain(str(row.get("split") or "")),
        {key: value for key, value in row.items() if key and key not in _CORE},
    )


def _needs(value: Any, place: str) -> tuple[frozenset[str], ...]:
    """In a cell, `a; b|c` needs a, and one of b and c."""
    if isinstance(value, str) and value.strip().startswith("["):
        value = parse_json(value.replace("\n", " "), place)
    elif isinstance(value, str):
        nothing = value.strip().lower() in ("", "none", "null", "-", "n/a", "na")
        parts = [] if nothing else re.split(r"[;,\n]", value)
        value = [part.split("|") for part in parts if part.strip()]
    needs = (
        [[need] if isinstance(need, str) else need for need in value]
        if isinstance(value, list)
        else []
        if value is None
        else [value]
    )
    for need in needs:
        if not isinstance(need, list) or not need or not all(isinstance(n, str) for n in need):
            raise InputError(f'{place}: "relevant" must list tool names, or lists of alternatives.')
    return tuple(dict.fromkeys(frozenset(name.strip() for name in need) for need in needs))
