"""Reads a huge reply from the wire in a worker thread, in short steps and little memory."""

import codecs
import re
from json.encoder import encode_basestring_ascii
from typing import Any

from toolsift.base.jsonvalue import JsonObject, as_object, decode
from toolsift.results.codec import scan_json
from toolsift.results.values import LazyList, plain, yield_gil

_STEP = 250_000
_MANY_BLOCKS = 10_000
_NOT_ASCII = re.compile(r"[^\x00-\x7f]+")
_PAIR_OR_HALF = re.compile(
    r"\\\\|\\u[dD][89abAB]..\\u[dD][c-fC-F]..|(\\u[dD][89a-fA-F][0-9a-fA-F]{2})"
)
_HALF = re.compile(r"\\u[dD](?:[89abAB]..(?!\\u[dD][c-fC-F])|[c-fC-F](?<!\\u[dD][89abAB]..\\u..))")


def read_large_reply(parts: list[bytes]) -> Any:
    """The message that `parts` spell; the list is emptied. Raises `ValueError`.

    Long lists in its result stay as text, in `LazyList`s: as objects they would take nine times
    the room. So the result goes on through `for_shaping`, or through `plain` for a program.
    """
    text = _as_ascii(parts)
    if _has_half_a_character(text):
        text = _PAIR_OR_HALF.sub(lambda found: r"\ufffd" if found[1] else found[0], text)
    try:
        message, end = scan_json(text, text.index("{"))
    except ValueError:
        return decode(text)  # Perhaps it is only nested deeply.
    if text[end:].strip():
        raise ValueError("text follows the message")
    result = as_object(message.get("result"))
    lazy = {key: result.pop(key) for key in ("content", "structuredContent") if key in result}
    message = plain(message)
    if lazy:
        content = [] if lazy.get("content") is None else lazy["content"]
        is_many = isinstance(content, LazyList) and len(content) > _MANY_BLOCKS
        message["result"] |= lazy | {"content": content if is_many else plain(content)}
    return message


def for_shaping(raw: JsonObject) -> JsonObject:
    """With its blocks as a list. A flood of lines, each a block of its own, becomes one text."""
    if not isinstance(blocks := raw.get("content"), LazyList):
        return raw
    text = ""
    lines: list[str] = []
    for block in blocks:
        line = as_object(block).get("text")
        if not isinstance(line, str) or block != {"type": "text", "text": line} or line[:1] == "{":
            return {**raw, "content": plain(blocks)}
        if len(lines) == _MANY_BLOCKS:
            text += "\n".join([*lines, ""])
            lines = []
        lines.append(line)
    text += "\n".join(lines)
    return {**raw, "content": [{"type": "text", "text": text}]}


def _as_ascii(parts: list[bytes]) -> str:
    """One emoji would make Python keep four bytes for each character, so it becomes an escape."""
    decoder, text = codecs.getincrementaldecoder("utf-8")("replace"), ""
    parts.reverse()
    for _ in range(len(parts)):
        part = memoryview(parts.pop())
        for start in range(0, len(part), _STEP):
            yield_gil()
            piece = decoder.decode(part[start : start + _STEP])
            if not piece.isascii():
                piece = _NOT_ASCII.sub(lambda found: encode_basestring_ascii(found[0])[1:-1], piece)
            text += piece  # It grows in place, where a join would need the room twice.
    return text


def _has_half_a_character(text: str) -> bool:
    """JavaScript leaves one where it cuts a string, and a strict host refuses it."""
    for start in range(0, len(text), _STEP):
        yield_gil()
        found = _HALF.search(text, start, start + _STEP + 20)
        if found and found.start() < start + _STEP:
            return True
    return False
