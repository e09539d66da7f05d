"""A document in, one reply within the budget out: the first look, or the answer to a query."""

import re
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

from toolsift.base.errors import InputError
from toolsift.base.jsonvalue import JsonObject
from toolsift.config.sections.toolbox import ToolResultSettings
from toolsift.results.blobs import blob_in, link_to
from toolsift.results.budget import Budget, text_in
from toolsift.results.document import Document, Focus
from toolsift.results.filters import Finder
from toolsift.results.list_pages import count_page, large_item_page, list_page
from toolsift.results.page import Aside, Page, upstream_asides
from toolsift.results.paths import RAW, Steps, parse_path, path_text
from toolsift.results.records import Records
from toolsift.results.text_pages import matches_page, text_page
from toolsift.results.values import LISTS, estimate_size, is_small, plain, size_text
from toolsift.text.clip import truncate

_AUTOMATIC = ToolResultSettings.model_construct()


class Reader:
    def __init__(self, document: Document, settings: ToolResultSettings, page: Page) -> None:
        self._document = document
        self._settings = settings
        self._page = page
        self._query = page.query

    def answer(self) -> JsonObject:
        """Raises `InputError` for a question that has no answer."""
        steps = parse_path(self._query.path) if self._query.path else ()
        if self._query.id is not None:
            return self._item(self._query.id, steps)
        if steps:
            node, steps = self._at(steps)
            return self._part(node, steps, {"path": self._query.path})
        focus = self._main()
        if self._wants_text and not isinstance(focus.value, str):
            return self._text(self._document.text or self._document.root, [])
        return self._view(focus, self._settings)

    @property
    def _wants_text(self) -> bool:
        return bool(self._query.line or self._query.column)

    def _main(self) -> Focus:
        focus = self._configured() or self._document.focus(self._document.root)
        return replace(focus, beside=focus.beside + self._document.beside)

    def _configured(self) -> Focus | None:
        """The list that config names. If it is not there, as in an error, the data decides."""
        if self._settings.items is None:
            return None
        document = self._document
        top = document.data_in(document.root)
        wrappers = [(key,) for key in top] if isinstance(top, dict) and len(top) == 1 else []
        for wrapper in ((), *wrappers):
            with suppress(InputError):
                steps = (*wrapper, *parse_path(self._settings.items))
                if isinstance(document.follow(top, steps), (dict, *LISTS)):
                    return document.focus(document.root, wanted=steps)
        return None

    def _at(self, steps: Steps) -> tuple[Any, Steps]:
        """A path starts at the top of the data, or else at the list that the envelope showed."""
        document = self._document
        if steps[0] == RAW:
            return document.follow(document.original, steps[1:]), steps
        try:
            return document.follow(document.root, steps), steps
        except InputError:
            focus = self._main()
            rest = steps[1:] if steps[0] in ("items", "text") else steps
            with suppress(InputError):
                return document.follow(focus.rows or focus.value, rest), (*focus.steps, *rest)
            raise

    def _item(self, wanted: str, steps: Steps) -> JsonObject:
        """With an id, a path names the list to look in, or else a part of the item."""
        records, positions = None, []
        if steps:
            with suppress(InputError):
                records = self._records_at(steps)
                positions = records.positions_of(wanted)
        if records is not None and positions:
            steps = ()
        else:
            records = self._records(self._main(), self._settings)
            positions = records.positions_of(wanted)
        if not positions:
            field = records.id_field or "position"
            raise InputError(
                f"No item has the {field} {truncate(wanted, 80)}. Look for it with find or filter, "
                f"or give a position from #0 to #{len(records.items) - 1}."
            )
        item = records.items[positions[0]]
        named: JsonObject = {"id": wanted}
        if len(positions) > 1:
            named["same_id"] = [f"#{position}" for position in positions[1:4]]
            named["same_id"] += [f"… {len(positions) - 4:,} more"] * (len(positions) > 4)
        if steps:
            named["path"] = self._query.path
        return self._part(self._document.follow(item, steps), steps, named)

    def _records_at(self, steps: Steps) -> Records:
        node, steps = self._at(steps)
        focus = self._focus_at(node, steps)
        return self._records(focus, self._settings_at(focus))

    def _focus_at(self, node: Any, steps: Steps) -> Focus:
        holder = None
        if steps and self._query.id is None:
            with suppress(InputError):
                holder = self._document.data_in(
                    self._document.follow(self._document.root, steps[:-1])
                )
        return self._document.focus(node, steps, self._opening(node), holder)

    def _opening(self, node: Any) -> Steps | None:
        return () if isinstance(node, LISTS) else None

    def _settings_at(self, focus: Focus) -> ToolResultSettings:
        is_main = self._query.id is None and focus.steps == self._main().steps
        return self._settings if is_main else _AUTOMATIC

    def _records(self, focus: Focus, settings: ToolResultSettings) -> Records:
        if not isinstance(focus.value, (dict, *LISTS)):
            raise InputError("That is text, not a list of items. Use find, line or cursor.")
        return Records(focus.value if self._wants_arrays(focus) else focus.rows, settings)

    def _wants_arrays(self, focus: Focus) -> bool:
        """`value` names a whole row of a table, unless a column has that name."""
        if not focus.rows:
            return True
        query = self._query
        asked = " ".join(filter(None, (query.filter, query.sort, query.count, query.fields)))
        words = set(re.findall(r"(?:^|,|\band |\bor |-)\s*(\w+)", asked))
        return words == {"value"} and "value" not in focus.rows[0]

    def _part(self, node: Any, steps: Steps, named: JsonObject) -> JsonObject:
        page, query = self._page, self._query
        bare = (
            not (query.find or query.needs_list or self._wants_text or query.limit)
            and query.offset is None
        )
        whole = {**named, "value" if "path" in named else "item": node}
        if bare and steps != (RAW,) and page.fits(whole):
            return page.reply(whole)
        if query.fields and "path" not in named and isinstance(node, dict):
            return list_page(page, Records([node], _AUTOMATIC), [])
        as_text = self._wants_text or steps == (RAW,) or not isinstance(node, (dict, *LISTS))
        if as_text and not query.needs_list:
            return self._text(node, [Aside(key, value) for key, value in named.items()])
        if bare and "path" not in named and isinstance(node, dict):
            return large_item_page(page, named, node, size_text(estimate_size(node)))
        if query.find and query.id and not query.needs_list and isinstance(node, dict):
            return self._matches_in(node, steps, named)
        focus = self._focus_at(node, steps)
        return self._view(focus, self._settings_at(focus))

    def _matches_in(self, node: Any, steps: Steps, named: JsonObject) -> JsonObject:
        finder, offset = Finder(self._query.find or ""), self._query.offset or 0
        total = sum(1 for _ in finder.matches(node))
        found = finder.shown(islice(finder.matches(node, steps), offset, offset + 20), 20)

        def body(rows: list[Any], count: int) -> JsonObject:
            cursor = self._page.cursor(offset + count, total)
            return {
                **named,
                "total": total,
                "showing": count,
                "items": rows[:count],
                "cursor": cursor,
            }

        forms = (found, [{"path": truncate(row["path"], 100)} for row in found])
        return self._page.fill([partial(body, form) for form in forms], enough=1, most=len(found))

    def _text(self, node: Any, asides: list[Aside]) -> JsonObject:
        text = node if isinstance(node, str) else self._document.as_json(node)
        return (matches_page if self._query.find else text_page)(self._page, text, asides)

    def _view(self, focus: Focus, settings: ToolResultSettings) -> JsonObject:
        query = self._query
        is_list = isinstance(focus.value, (dict, *LISTS))
        asides = [Aside("path", path_text(focus.steps))] if focus.steps else []
        later = bool(query.offset or query.find or query.needs_list or self._wants_text)
        held = len(focus.rows or focus.value) if is_list else None
        asides += upstream_asides(focus.beside, held, paging_only=later)
        if query.find and not query.offset:
            asides += self._found_beside(focus, Finder(query.find))
        if not (is_list or query.needs_list):
            return self._text(focus.value, asides)
        records = self._records(focus, settings)
        records.by_position = query.id is not None and not records.is_map
        return (count_page if query.count else list_page)(self._page, records, asides)

    def _found_beside(self, focus: Focus, finder: Finder) -> list[Aside]:
        found = (match for steps, value in focus.beside for match in finder.matches(value, steps))
        shown = finder.shown(found, 8)
        return [Aside("elsewhere", shown[:most]) for most in (9, 3, 1) if shown]


_MAX_BLOCKS = 40


def nearly_fitting(raw: JsonObject, budget: Budget) -> JsonObject | None:
    """What passes of a result that is over the budget, if nothing of it need be stored.

    Structured content that repeats the blocks is left out, and a text may be a little over.
    """
    once = {key: value for key, value in raw.items() if key != "structuredContent"}
    if not budget.stretched().admits(once):
        return None
    document = Document(raw, None)
    if raw.get("structuredContent") is not None and not document.repeats_itself:
        return None
    is_text = isinstance(document.data_in(document.root), str)
    return once if is_text or budget.admits(once) else None


def shape(document: Document, settings: ToolResultSettings, page: Page) -> JsonObject:
    """The result with links for its large blobs if that is enough, else an envelope."""
    if document.has_media:
        once: JsonObject = plain(document.without_repeat())
        if page.budget.admits(once):
            return once
    if page.handle and (linked := _with_links(document, page.handle, page.budget)):
        return linked
    try:
        reply = Reader(document, settings, page).answer()
    except RecursionError:
        reply = text_page(page, document.text or document.as_json(document.raw), [])
    return _with_other_blocks(reply, document, page)


def _with_links(document: Document, handle: str, budget: Budget) -> JsonObject | None:
    if len(document.blocks) > _MAX_BLOCKS:
        return None
    blocks = list(document.blocks)
    reply = {**document.without_repeat(), "content": blocks}
    blobs = [(number, blob) for number, block in enumerate(blocks) if (blob := blob_in(block))]
    # The largest first, and of equals the last.
    for number, blob in sorted(blobs, key=lambda pair: (pair[1].size, pair[0]), reverse=True):
        blocks[number] = link_to(blob, handle, number)
        if budget.admits(reply):
            return reply
    return None


def _with_other_blocks(reply: JsonObject, document: Document, page: Page) -> JsonObject:
    """Images, links and `_meta` go along with the envelope while there is room."""
    meta = document.raw.get("_meta")
    if meta and is_small(meta, page.budget.tokens // 4):
        reply = _first_that_fits([{**reply, "_meta": meta}], page.budget) or reply
    for number in document.blocks_beside:
        block: Any = document.blocks[number]
        if text_in(block) is None and isinstance(block, dict):
            forms = [block]
            if page.handle and (blob := blob_in(block)):
                forms.append(link_to(blob, page.handle, number))
            trials = [{**reply, "content": [*reply["content"], form]} for form in forms]
            reply = _first_that_fits(trials, page.budget) or reply
    return reply


def _first_that_fits(replies: list[JsonObject], budget: Budget) -> JsonObject | None:
    return next(filter(budget.holds, replies), None)
