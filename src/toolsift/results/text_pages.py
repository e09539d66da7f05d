"""Pages of a text, and finding in one. Pages are exact slices, so they add up to the original."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from math import ceil

from toolsift.base.errors import InputError
from toolsift.base.jsonvalue import JsonObject, compact
from toolsift.base.tokens import estimate_tokens
from toolsift.results.page import Aside, Page
from toolsift.results.values import yield_gil, yielding_gil
from toolsift.text.clip import truncate
from toolsift.text.words import lowered

_CHUNK = 256_000
_FEW_PAGES, _FULL, _SLACK = 4, 0.985, 300
_TOKENS_A_MATCH = 6
_FEW_MATCHES, _SOME_MATCHES = 5, 20
_REACH = 200
_TAIL = 300

Span = tuple[int, int]
Shown = dict[tuple[int, int], str]
"""Lines of a reply, by line number and then by place in the line."""


def text_page(page: Page, text: str, asides: list[Aside]) -> JsonObject:
    total = _breaks(text, 0, len(text)) + (bool(text) and not text.endswith("\n"))
    query = page.query
    start = _start(text, total, query.line, query.column) if query.offset is None else query.offset
    start = min(start, len(text))
    place = {"line": _breaks(text, 0, start) + 1}
    if column := start - text.rfind("\n", 0, start) - 1:
        place["column"] = column + 1
    length = page.budget.characters
    if not page.first and page.budget.ceiling:
        page, length = _grown(page, text, start, total)
    # Inside JSON a line break is not one, so a page that has grown may hold more.
    most = length if page.budget.tokens == page.budget.ceiling and not query.plain else None
    most = min(most or page.budget.lines - bool(query.plain), query.limit or length)
    lines = text[start : start + length].split("\n", most)
    window = "\n".join(lines[:most]) + "\n" * (len(lines) > most)

    def body(length: int) -> JsonObject:
        shown = window[:length]
        # End with a whole line, unless that would waste most of the page.
        if start + length < len(text) and (whole := shown.rfind("\n") + 1) > length // 2:
            shown = shown[:whole]
        showing = shown.count("\n") + (bool(shown) and not shown.endswith("\n"))
        cursor = page.cursor(start + len(shown), len(text))
        where = place if start else {}
        return {"total": total, "showing": showing, **where, "text": shown, "cursor": cursor}

    if page.first:
        page = replace(page, budget=page.budget.for_preview())
        asides = [*page.notice("cursor (with plain=true to read on), find, line, limit"), *asides]
        if len(text) > 2 * page.budget.tokens:
            # A log or a traceback says how it went at its end.
            tail = text[-_TAIL:]
            asides.append(Aside("ends_with", tail[tail.find("\n", 0, -40) + 1 :]))
    return page.fill([body], enough=page.budget.tokens // 2, most=len(window), asides=asides)


def _grown(page: Page, text: str, start: int, total: int) -> tuple[Page, int]:
    """The page and its length for a reader who keeps going, or who names how many lines.

    What a few pages can hold is split evenly among the fewest. Otherwise each page is larger.
    """
    query, largest = page.query, replace(page, budget=page.budget.grown())
    most, rest = largest.budget.characters, len(text) - start
    if query.limit:
        return largest, most
    if query.offset is None and not query.plain:
        return page, page.budget.characters
    sample = text[start : start + most]
    escaped = compact(sample if query.plain else compact(sample))  # As `Budget.holds` counts.
    shares = (
        estimate_tokens(escaped) * page.budget.margin / largest.budget.tokens,
        len(escaped.encode(errors="replace")) / most,
    )
    pages = ceil(max(shares) * rest / max(1, len(sample)) / _FULL)
    if pages <= _FEW_PAGES or query.plain:
        return largest, min(most, rest // max(1, pages) + _SLACK)
    read = start - _start(text, total, query.line, query.column)
    return (largest, min(most, 2 * read)) if read > page.budget.tokens * 2 else (page, most)


def _breaks(text: str, start: int, end: int) -> int:
    count = 0
    for at in range(start, end, _CHUNK):
        yield_gil()
        count += text.count("\n", at, min(end, at + _CHUNK))
    return count


def _start(text: str, total: int, line: int | None, column: int | None) -> int:
    """A negative line counts from the end."""
    line = line or 1
    if line > max(total, 1):
        raise InputError(f"There is no line {line:,}: the text has {total:,}.")
    skip, at = (line - 1 if line > 0 else max(0, total + line)), 0
    while skip > (breaks := _breaks(text, at, at + _CHUNK)):
        skip, at = skip - breaks, at + _CHUNK
    for _ in yielding_gil(range(skip)):
        at = text.find("\n", at) + 1
    end = text.find("\n", at)
    return min(at + max(0, (column or 1) - 1), len(text) if end < 0 else end)


def matches_page(page: Page, text: str, asides: list[Aside]) -> JsonObject:
    needle, offset = lowered(page.query.find or ""), page.query.offset or 0
    hits: list[tuple[int, int]] = []
    total, line, counted = 0, 1, 0
    most = min(page.query.limit or page.budget.tokens, page.budget.tokens // _TOKENS_A_MATCH)
    for at in yielding_gil(_places(text, needle)):
        if offset <= total < offset + most:
            line, counted = line + _breaks(text, counted, at), at
            hits.append((line, at))
        total += 1

    # Finding the ends of a huge line takes a while, and the body is made many times over.
    around = cache(partial(_line_around, text))

    def body(context: int, reach: int, count: int) -> JsonObject:
        shown: Shown = {}
        for number, at in hits[:count]:
            shown |= _context(text, around, number, at, context)
        for number, at in hits[:count]:
            shown.pop((number, -1), None)
            shown |= _match(text, around(at), number, (at, at + len(needle)), reach)
        lines = "\n".join(shown[key] for key in sorted(shown))
        cursor = page.cursor(offset + count, total)
        return {"total": total, "showing": count, "text": lines, "cursor": cursor}

    note = "Matches are line:text or line:column:text; line-text is context. Read on with line."
    note = note if total else "No match. find takes plain text in any case, not a pattern."
    if (asked := page.query.context) is None:
        contexts = [5 if total <= _FEW_MATCHES else int(total <= _SOME_MATCHES), 1, 0]
    else:
        contexts = [asked, asked, *(asked >> halvings for halvings in range(1, 10))]
    forms = [*((min(lines, contexts[0]), _REACH) for lines in contexts), (0, 30), (0, 0)]
    bodies = [partial(body, *form) for form in forms]
    return page.fill(bodies, enough=5, most=len(hits), asides=[*asides, Aside("note", note)])


def _places(text: str, needle: str) -> Iterator[int]:
    """The first match of each line, and of each further stretch of a long one."""
    resume = 0
    for start in range(0, len(text), _CHUNK):
        yield_gil()
        chunk = lowered(text[start : start + _CHUNK + len(needle) - 1])
        while 0 <= (found := chunk.find(needle, max(0, resume - start))) < _CHUNK:
            yield (at := start + found)
            resume = text.find("\n", at, at + _REACH) + 1 or at + _REACH


def _line_around(text: str, at: int) -> Span:
    yield_gil()
    end = text.find("\n", at)
    return text.rfind("\n", 0, at) + 1, len(text) if end < 0 else end


def _match(text: str, line: Span, number: int, found: Span, reach: int) -> Shown:
    (start, end), (at, after) = line, found
    if end - start <= 3 * reach:
        return {(number, 0): f"{number}:{text[start:end]}"}
    first, last = max(start, at - reach), min(end, after + reach)
    piece = "…" * (first > start) + text[first:last] + "…" * (last < end)
    return {(number, first): f"{number}:{first - start + 1}:{piece}"}


def _context(text: str, around: Callable[[int], Span], number: int, at: int, lines: int) -> Shown:
    shown = {}
    for step in (-1, 1):
        start, end = around(at)
        for distance in range(1, lines + 1):
            if not 0 <= (near := start - 1 if step < 0 else end + 1) < len(text):
                break
            start, end = around(near)
            line = truncate(text[start : min(end, start + _REACH + 1)], _REACH)
            shown[number + step * distance, -1] = f"{number + step * distance}-{line}"
    return shown
