"""What stands in for a result that is over the budget."""

from typing import Any

from toolsift.base.jsonvalue import JsonObject
from toolsift.config.sections.toolbox import ToolResultSettings
from toolsift.results.blobs import blob_in, link_to
from toolsift.results.budget import Budget, text_in
from toolsift.results.document import Document
from toolsift.results.page import Page
from toolsift.results.reader import Reader
from toolsift.results.size import is_light
from toolsift.results.text import text_page

_MAX_BLOCKS = 40


def said_once(raw: JsonObject, budget: Budget) -> JsonObject | None:
    """The result without structured content that repeats its blocks, if that makes it fit."""
    if raw.get("structuredContent") is None:
        return None
    once = {key: value for key, value in raw.items() if key != "structuredContent"}
    return once if budget.admits(once) and Document(raw, None).repeats_itself else None


def shape(document: Document, settings: ToolResultSettings, page: Page) -> JsonObject:
    """The result with links for its large blobs if that is enough, else an envelope."""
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
    reply = {**document.raw, "content": blocks}
    if document.repeats_itself:
        del reply["structuredContent"]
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
    if meta and is_light(meta, page.budget.tokens // 4):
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
