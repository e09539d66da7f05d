"""Masks in results: puts them in, says so, and keeps a write from carrying one back.

A result's mask is `SIGNED_MASK`, the same on every replica and after every restart. So no record
is needed to tell a mask of ours from the word `[masked]` in somebody's file.
"""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Any

from toolsift.base.errors import Refusal
from toolsift.base.jsonvalue import JsonObject, as_object, compact
from toolsift.base.masking import SIGNED_MASK, Masker
from toolsift.protocol.result import MASKED_KEY
from toolsift.results.values import LazyList, is_small, yield_gil

NOTICE = "toolsift masked secrets in this result. A write that holds such a mask is refused."

_PIECE = 100_000
_OUR_MASKS = Masker([SIGNED_MASK, SIGNED_MASK.upper()])
"""A mask can come back in as many spellings as a secret."""


def is_quick_to_mask(value: Any) -> bool:
    return is_small(value, _PIECE)


def masked(value: Any, masker: Masker) -> Any:
    """JSON of any size without its secrets, in short steps. Without any, the same object."""
    yield_gil()
    if isinstance(value, str):
        return masker.known(value, SIGNED_MASK)
    if is_quick_to_mask(value):
        return masker.known_in(value, SIGNED_MASK)
    again = partial(masked, masker=masker)
    if isinstance(value, LazyList):
        return value.changed(again, masker.may_be_in)
    if isinstance(value, dict):
        return _by_halves(value, list(value.items()), dict, again)
    return _by_halves(value, value, list, again)


def _by_halves(whole: Any, members: list[Any], kind: Any, change: Callable[[Any], Any]) -> Any:
    if len(members) > 1:
        parts = [kind(members[: len(members) // 2]), kind(members[len(members) // 2 :])]
    else:
        parts = list(members[0]) if kind is dict else members
    changed = list(map(change, parts))
    if all(new is old for new, old in zip(changed, parts, strict=True)):
        return whole
    if len(members) > 1:
        return changed[0] | changed[1] if kind is dict else changed[0] + changed[1]
    return {changed[0]: changed[1]} if kind is dict else changed


def with_notice_in_meta(raw: JsonObject) -> JsonObject:
    """Where programs find it, and where a shaped page shows it beside the data."""
    return {**raw, "_meta": {**as_object(raw.get("_meta")), MASKED_KEY: NOTICE}}


def with_notice_in_text(raw: JsonObject) -> JsonObject:
    """Hosts do not show `_meta` to the model. The sentence moves, so the size stays the same."""
    meta, blocks = as_object(raw.get("_meta")), raw.get("content")
    if MASKED_KEY not in meta or not isinstance(blocks, list):
        return raw
    notice = {"type": "text", "text": NOTICE}
    return {**raw, "content": [*blocks, notice], "_meta": {**meta, MASKED_KEY: True}}


async def refuse_masks(tool: str, arguments: JsonObject) -> None:
    """Raises `Refusal` if sending the arguments would store a mask in place of a secret."""
    if len(text := compact(arguments)) <= _PIECE and not _OUR_MASKS.may_be_in(text):
        return
    if await asyncio.to_thread(masked, arguments, _OUR_MASKS) is not arguments:
        raise Refusal(
            "invalid_arguments",
            f"The arguments of {tool} hold {SIGNED_MASK}, which stands for a secret that toolsift "
            "hid from you. Writing it would destroy the real value, so nothing was sent. Change "
            "only the parts that hold no mask, or ask the user. Do not reword or drop the mask.",
        )
