"""The stored form of a result: a line with the version, then its JSON, deflated."""

import zlib
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from toolsift.base.jsonvalue import JsonObject, encode
from toolsift.results.lazy import LISTS
from toolsift.results.pace import breathe
from toolsift.results.scan import scan_json
from toolsift.results.size import MAX_DEPTH, is_light, size_text

_HEADER = b"toolsift-result 1\n"
_PIECE = 64_000


class PastLimit(ValueError):
    """Says which limit, as the end of a sentence that starts "The result is"."""


def pack(raw: JsonObject, max_bytes: int) -> tuple[bytes, int]:
    """The body to store, and the size of the result as JSON."""
    too_large = PastLimit(f"over the limit of {size_text(max_bytes)} (results.max_result_mb)")
    if _text_length(raw) > max_bytes:
        raise too_large
    deflater = zlib.compressobj(1)
    body, size = [_HEADER], 0
    for piece in _pieces(raw, MAX_DEPTH):
        size += len(piece)
        if size > max_bytes:
            raise too_large
        body.append(deflater.compress(piece))
    return b"".join([*body, deflater.flush()]), size


def unpack(body: bytes) -> JsonObject:
    """Raises `ValueError`, worded like `PastLimit`."""
    if not body.startswith(_HEADER):
        raise ValueError("in the format of a newer toolsift; upgrade this one")
    try:
        raw: JsonObject = scan_json(zlib.decompress(memoryview(body)[len(_HEADER) :]).decode())[0]
    except (zlib.error, ValueError):
        raise ValueError("damaged in the store") from None
    return raw


def json_text(value: Any) -> str:
    """Compact JSON of any size. Raises `PastLimit`."""
    return "".join([piece.decode() for piece in _pieces(value, MAX_DEPTH)])


def _text_length(value: Any, depth: int = 4) -> int:
    """The strings near the top, where nearly all of a huge result is: known without encoding."""
    if isinstance(value, str):
        return len(value)
    if not depth or not isinstance(value, dict | list):
        return 0
    children = islice(value.values() if isinstance(value, dict) else value, 12)
    return sum(_text_length(child, depth - 1) for child in children)


def _pieces(value: Any, depth: int) -> Iterator[bytes]:
    breathe()
    if is_light(value, _PIECE, depth):
        yield encode(value)
    elif isinstance(value, str):
        yield b'"'
        for start in range(0, len(value), _PIECE):
            breathe()
            yield encode(value[start : start + _PIECE])[1:-1]
        yield b'"'
    elif not depth:
        raise PastLimit(f"nested more than {MAX_DEPTH} levels deep")
    elif isinstance(value, LISTS):
        yield b"["
        yield from _members(value, list, depth)
        yield b"]"
    else:
        yield b"{"
        yield from _members(value.items(), dict, depth)
        yield b"}"


def _members(members: Iterable[Any], kind: Any, depth: int) -> Iterator[bytes]:
    """In batches that grow while they stay small, and shrink when they do not."""
    source = iter(members)
    waiting: list[Any] = []
    size, comma = 8, b""
    while True:
        waiting += islice(source, max(0, size - len(waiting)))
        if not waiting:
            return
        breathe()
        if is_light(batch := kind(waiting[:size]), _PIECE, depth):
            yield comma + (piece := encode(batch)[1:-1])
            del waiting[:size]
            size *= 2 if len(piece) < _PIECE // 3 else 1
        elif size > 1:
            size = max(1, min(size, len(waiting)) // 4)
            continue
        else:
            member = waiting.pop(0)
            yield comma + (encode(member[0]) + b":" if kind is dict else b"")
            yield from _pieces(member[1] if kind is dict else member, depth - 1)
        comma = b","
