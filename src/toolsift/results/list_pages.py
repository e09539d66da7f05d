"""Pages of a list, counts over it, and one item of it."""

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate, islice, takewhile
from typing import Any

from toolsift.base.errors import InputError
from toolsift.base.jsonvalue import JsonObject, compact
from toolsift.results.filters import Finder, parse_filter
from toolsift.results.page import Aside, Page
from toolsift.results.paths import brief
from toolsift.results.records import Group, Records, first_sorted, parse_sort, tally
from toolsift.results.values import LISTS, yielding_gil
from toolsift.text.clip import truncate

_FIRST_ITEMS = 5
_LEAST_TOKENS_AN_ITEM = 4
_MAX_PAGE_ITEMS = 5000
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
    # No row is made that could not fit.
    lengths = accumulate(len(compact(records.row(*one, fields, 20))) for one in chosen)
    chosen = chosen[
        : _FIRST_ITEMS + sum(1 for _ in takewhile(page.budget.characters.__gt__, lengths))
    ]
    matches = [_matches(finder, item, total) for _, item in yielding_gil(chosen)]

    def framed(rows: list[Any], count: int) -> JsonObject:
        cursor = page.cursor(offset + count, total)
        return {"total": total, "showing": count, "items": rows[:count], "cursor": cursor}

    def rows(limit: int, most_matches: int) -> list[Any]:
        made = [
            records.row(position, item, fields, limit) for position, item in yielding_gil(chosen)
        ]
        return [
            {**row, "matches": found[:most_matches]} if found and isinstance(row, dict) else row
            for row, found in zip(made, matches, strict=True)
        ]

    bare = [[records.label(*one, by_position=flag) for one in chosen] for flag in (False, True)]
    forms = [rows(500 if query.fields else 120, 99), rows(60, 2), rows(20, 1), *bare]
    means = "cursor, id (whole item), find, filter, sort, count, fields"
    asides = [
        *page.notice(means, "{}" if records.is_map else "rows({})"),
        *_about_fields(page, records, fields, chosen),
        *asides,
    ]
    bodies = [partial(framed, form) for form in forms]
    return page.fill(bodies, enough=_FIRST_ITEMS, most=len(chosen), asides=asides)


def _page_size(page: Page, records: Records) -> int:
    """Whoever asks for a page wants to get through the list, so only the budget ends it."""
    stated = [size for size in (page.query.limit, records.settings.max_items) if size]
    if page.first:
        return min(stated, default=_FIRST_ITEMS)
    return min([*stated, _most_items(page)])


def _most_items(page: Page) -> int:
    return min(_MAX_PAGE_ITEMS, page.budget.tokens // _LEAST_TOKENS_AN_ITEM)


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
        return records.named(query.fields)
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
    """Groups by the fields in `count`, largest first, with the sums of those in `fields`."""
    query, offset = page.query, page.query.offset or 0
    names, summed = records.named(query.count or ""), records.named(query.fields or "")
    selected = records.select(query.filter, Finder(query.find) if query.find else None)
    if not names:
        raise InputError("`count` takes the name of a field.")
    counts, sums = tally(selected, names, summed)
    size = min(query.limit or _MAX_PAGE_ITEMS, _most_items(page))
    top = heapq.nlargest(offset + size, yielding_gil(counts.items()), key=lambda pair: pair[1])

    def row(limit: int, group: Group, times: int) -> JsonObject:
        values = [brief(value, limit) for _, value in group]
        totals = {name: _rounded(total) for name, total in sums.get(group, {}).items()}
        made = {"value": values if len(values) > 1 else values[0], "count": times}
        return {**made, "sum": totals} if totals else made

    def body(rows: list[JsonObject], count: int) -> JsonObject:
        cursor = page.cursor(offset + count, len(counts))
        return {"total": len(counts), "showing": count, "items": rows[:count], "cursor": cursor}

    forms = ([row(limit, *one) for one in yielding_gil(top[offset:])] for limit in (200, 40))
    bodies = [partial(body, form) for form in forms]
    return page.fill(bodies, enough=_FIRST_ITEMS, most=len(top[offset:]), asides=asides)


def _rounded(total: float) -> float:
    """Without the dust that adding binary fractions leaves."""
    return float(f"{total:.13g}") if isinstance(total, float) else total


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
