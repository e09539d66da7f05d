"""Pages of a list, counts over it, and one item of it."""

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

from toolsift.base.jsonvalue import JsonObject
from toolsift.results.filters import Finder, parse_filter
from toolsift.results.page import Aside, Page
from toolsift.results.paths import brief
from toolsift.results.records import Records, first_sorted, parse_sort, tally
from toolsift.results.values import LISTS, yielding_gil
from toolsift.text.clip import truncate

_FIRST_ITEMS = 5
# Whoever asks for a next page wants to get through the list, and each turn costs.
_PAGE_ITEMS, _PAGE_VALUES = 20, 100
_MAX_FIELDS = 30
_MAX_NAMES = 40


def list_page(page: Page, records: Records, asides: list[Aside]) -> JsonObject:
    query, offset = page.query, page.query.offset or 0
    size = _page_size(page, records)
    finder = Finder(query.find) if query.find else None
    total, chosen = _choose(records, page, finder, offset, size)
    if query.find and not total:
        finder = Finder(query.find, in_keys=True)
        total, chosen = _choose(records, page, finder, offset, size)
    fields = _fields(page, records)
    matches = [_matches(finder, item, total) for _, item in chosen]

    def framed(rows: list[Any], count: int) -> JsonObject:
        cursor = page.cursor(offset + count, total)
        return {"total": total, "showing": count, "items": rows[:count], "cursor": cursor}

    def rows(limit: int, most_matches: int) -> list[Any]:
        made = [records.row(position, item, fields, limit) for position, item in chosen]
        return [
            {**row, "matches": found[:most_matches]} if found and isinstance(row, dict) else row
            for row, found in zip(made, matches, strict=True)
        ]

    bare = [[records.label(*one, by_position=flag) for one in chosen] for flag in (False, True)]
    forms = [rows(500 if query.fields else 120, 99), rows(60, 2), rows(20, 1), *bare]
    means = "cursor, id (whole item), find, filter, sort, count"
    asides = [
        *page.notice(means, "{}" if records.is_map else "rows({})"),
        *_about_fields(page, records, fields, chosen),
        *asides,
    ]
    bodies = [partial(framed, form) for form in forms]
    return page.fill(bodies, enough=_FIRST_ITEMS, most=len(chosen), asides=asides)


def _page_size(page: Page, records: Records) -> int:
    if records.settings.max_items or page.first:
        return records.settings.max_items or _FIRST_ITEMS
    return _PAGE_ITEMS if any(isinstance(item, dict) for item in records.sample) else _PAGE_VALUES


def _choose(
    records: Records, page: Page, finder: Finder | None, offset: int, size: int
) -> tuple[int, list[tuple[int, Any]]]:
    """How many items are selected, and those of this page with their positions."""
    query, total = page.query, 0

    def counted() -> Iterator[tuple[int, Any]]:
        nonlocal total
        for pair in records.select(query.filter, finder):
            total += 1
            yield pair

    positions: Sequence[int]
    if query.sort:
        records.require(parse_sort(query.sort)[0])
        positions = first_sorted(counted(), query.sort, offset + size)[offset:]
    elif query.filter or finder:
        positions = [position for position, _ in counted() if offset < total <= offset + size]
    else:
        total = len(records.items)
        positions = range(total)[offset : offset + size]
    return total, [(position, records.items[position]) for position in yielding_gil(positions)]


def _fields(page: Page, records: Records) -> Sequence[str]:
    query = page.query
    if query.fields:
        names = [name.strip() for name in query.fields.split(",") if name.strip()][:_MAX_FIELDS]
        for name in names:
            records.require(name)
        return names
    # What was sorted or filtered by is what the reader wants to see.
    asked = [parse_sort(query.sort)[0]] if query.sort else []
    if query.filter:
        asked += [one.field for group in parse_filter(query.filter) for one in group]
    return list(dict.fromkeys([*records.fields, *asked]))


def _matches(finder: Finder | None, item: Any, total: int) -> list[Any]:
    if finder is None or not isinstance(item, (dict, *LISTS)):
        return []
    return finder.shown(finder.matches(item), 10 if total <= 3 else 2)


def _about_fields(
    page: Page, records: Records, fields: Sequence[str], chosen: list[tuple[int, Any]]
) -> Iterator[Aside]:
    if records.id_field not in (None, "id"):
        yield Aside("id_field", records.id_field, essential=True)
    if records.by_position:
        yield Aside("note", "For one of these whole, add its position to the path: [0]")
    names = records.fields_left_out(fields, [item for _, item in chosen])
    for most in (_MAX_NAMES, 8, 2) if names or page.first else ():
        more = [f"… {len(names) - most:,} more"] * (len(names) > most)
        yield Aside("more_fields", [truncate(name, 60) for name in names[:most]] + more)
    if page.first:
        yield Aside("more_fields", [f"… {len(names):,}"])


def count_page(page: Page, records: Records, asides: list[Aside]) -> JsonObject:
    query, offset = page.query, page.query.offset or 0
    name = (query.count or "").strip()
    records.require(name)
    counts = tally(records.select(query.filter, Finder(query.find) if query.find else None), name)
    top = heapq.nlargest(
        offset + _PAGE_VALUES, yielding_gil(counts.items()), key=lambda pair: pair[1]
    )

    def body(limit: int, count: int) -> JsonObject:
        shown = top[offset : offset + count]
        rows = [{"value": brief(value, limit), "count": times} for (_, value), times in shown]
        cursor = page.cursor(offset + count, len(counts))
        return {"total": len(counts), "showing": count, "items": rows, "cursor": cursor}

    bodies = [partial(body, limit) for limit in (200, 40)]
    return page.fill(bodies, enough=_FIRST_ITEMS, most=len(top[offset:]), asides=asides)


def large_item_page(page: Page, named: JsonObject, item: JsonObject, size: str) -> JsonObject:
    """An item that does not fit: its fields in short, and a cursor to all of it as JSON text."""
    members = list(islice(item.items(), 200))
    cursor = page.cursor(0, 1, replace(page.query, line=1))

    def body(limit: int, count: int) -> JsonObject:
        shown = {truncate(key, limit + 40): brief(value, limit) for key, value in members[:count]}
        return {**named, "item": shown, "cursor": cursor}

    cut = [key for key, value in members if brief(value, 400) is not value]
    asides = [
        Aside("note", wording, essential=True)
        for wording in (
            f"toolsift cut this item of about {size}. Add path for one field, or find; "
            "cursor pages through all of it as JSON.",
            "toolsift cut this item: use path or cursor.",
        )
    ]
    asides.append(Aside("more_fields", [truncate(key, 60) for key in cut[:_MAX_NAMES]]))
    bodies = [partial(body, limit) for limit in (400, 60, 0)]
    return page.fill(bodies, enough=len(members), most=len(members), asides=asides)
