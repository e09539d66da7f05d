"""Images and sounds that a server put inside JSON, as base64 or as a data URL."""

import re
from typing import Any

from toolsift.base.jsonvalue import JsonObject, as_object, compact, decode
from toolsift.results.codec import json_text
from toolsift.results.values import LISTS, MEGABYTE, estimate_size, size_text

_MAX_CHARACTERS = 8 * MEGABYTE
_MAX_MEDIA, _MAX_BLOCKS = 8, 40
_KINDS = {
    "iVBORw0KGg": "image/png",
    "/9j/": "image/jpeg",
    "R0lGOD": "image/gif",
    r"UklGR.{6}XRUJQ": "image/webp",
    r"UklGR.{6}XQVZF": "audio/wav",
    "SUQz": "audio/mpeg",
    "T2dnUw": "audio/ogg",
}
"""By how a file of that kind starts in base64."""
_STARTS = "|".join(start.replace("/", r"\\?/") for start in _KINDS)
_ENCODED = re.compile(
    rf"""(?:"data:[\w\\/.+-]{{1,60}};base64,|")(?={_STARTS})(?=[^"]{{1000}})"""
    r"""((?:[A-Za-z0-9+/=]++|\\/|\\[nr])++)\""""
)


def with_media_lifted(raw: JsonObject, handle: str | None) -> JsonObject:
    """The result with a block for each, and a word in its place. Itself, if it has none."""
    content, structured = raw.get("content"), raw.get("structuredContent")
    if not isinstance(content, LISTS) or len(content) > _MAX_BLOCKS:
        return raw
    content = list(content)
    if estimate_size(content) + estimate_size(structured) > _MAX_CHARACTERS:
        return raw
    found: dict[str, JsonObject] = {}

    def lift(match: re.Match[str]) -> str:
        data = re.sub(r"\\[nr]|\\", "", match[1])
        kind = next((kind for start, kind in _KINDS.items() if re.match(start, data)), None)
        if kind is None or len(data) % 4 or (data not in found and len(found) == _MAX_MEDIA):
            return match[0]
        found.setdefault(data, {"type": kind.partition("/")[0], "data": data, "mimeType": kind})
        number, size = list(found).index(data) + 1, size_text(len(data) * 3 // 4)
        kept = f"; its base64 is in result {handle}" if handle else ""
        return compact(f"<{kind}, {size}: attachment {number}{kept}>")

    def lifted(block: Any) -> Any:
        text = as_object(block).get("text")
        if not isinstance(text, str) or not text[:100].lstrip().startswith(("{", "[")):
            return block
        return {**block, "text": _replaced(text, lift)}

    changed = {"content": [lifted(block) for block in content]}
    if structured is not None:
        changed["structuredContent"] = _in_structure(structured, content, changed["content"], lift)
    if not found:
        return raw
    sent = {
        block.get("data") for block in map(as_object, content) if isinstance(block.get("data"), str)
    }
    changed["content"] += [block for data, block in found.items() if data not in sent]
    return {**raw, **changed}


def _in_structure(structured: Any, before: list[Any], after: list[Any], lift: Any) -> Any:
    if isinstance(structured, dict) and len(structured) == len(before) == 1:
        ((key, inner),) = structured.items()
        if isinstance(inner, str) and inner == as_object(before[0]).get("text"):
            return {key: after[0]["text"]}
    text = json_text(structured)
    return structured if (changed := _replaced(text, lift)) == text else decode(changed)


def _replaced(text: str, lift: Any) -> str:
    """The pattern holds the GIL for long, so it runs only on a text that may match."""
    marks = (start.partition(".")[0].removesuffix("/") for start in _KINDS)
    return _ENCODED.sub(lift, text) if any(mark in text for mark in marks) else text
