"""Reading and writing JSON of any size in pieces, so that no step holds the GIL for long.

The stored form of a result is a line with the version, then its JSON, deflated.
"""

import json
import re
import zlib
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice
from json.decoder import scanstring  # type: ignore[attr-defined]
from typing import Any

from toolsift.base.jsonvalue import JsonObject, decode, encode
from toolsift.results.values import (
    BATCH_CHARACTERS,
    LISTS,
    MAX_DEPTH,
    LazyList,
    is_small,
    size_text,
    yield_gil,
)

# Python servers write NaN and Infinity, which are not JSON. They are shown as strings.
_DECODER = json.JSONDecoder(parse_constant=str)
_SPACE = re.compile(r"[ \t\r\n]*")
_OPENING = re.compile(r'\{\s{0,200}"[^"]{0,40}"|["\[]|')
_LONGEST_ESCAPE = 12
# Each level above a large value costs one failed window. This bounds the sum.
_MAX_WASTE = 8


def parse_piece(text: str) -> Any:
    try:
        return decode(text)
    except ValueError:
        try:
            return _DECODER.decode(text)
        except RecursionError:
            raise ValueError("nested too deeply") from None


def scan_json(text: str, start: int = 0) -> tuple[Any, int]:
    """The value at `start` and where it ends. Long arrays come as `LazyList`s.

    Raises `ValueError`.
    """
    try:
        return _Scanner(text).value(start, 0)
    except RecursionError:
        raise ValueError("nested too deeply") from None


def _load_run(text: str, start: int, end: int) -> list[Any]:
    items: list[Any] = parse_piece(f"[{text[start:end]}]")
    return items


class _Scanner:
    """Holds a window of the text: a value that ends inside it is parsed whole, others by member."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._base = -1
        self._window = ""
        self._misses_left = MAX_DEPTH + _MAX_WASTE * len(text) // BATCH_CHARACTERS

    def value(self, at: int, depth: int) -> tuple[Any, int]:
        return self._small(at) or self._large(at, depth)

    def _skip(self, at: int) -> int:
        return _SPACE.match(self._text, at).end()  # type: ignore[union-attr]

    def _small(self, at: int) -> tuple[Any, int] | None:
        """The value, if it ends within a window's length."""
        while True:
            try:
                value, end = _DECODER.raw_decode(self._window, at - self._base)
                last = self._base + len(self._window) == len(self._text)
                # A number at the window's edge may go on beyond it.
                if last or end + 2 < len(self._window):
                    return value, self._base + end
            except ValueError:
                pass
            if self._base == at:
                return None
            yield_gil()
            self._base, self._window = at, self._text[at : at + BATCH_CHARACTERS]

    def _large(self, at: int, depth: int) -> tuple[Any, int]:
        self._misses_left -= 1
        if depth >= MAX_DEPTH or self._misses_left < 0:
            raise ValueError("nested too deeply")
        match self._text[at : at + 1]:
            case '"':
                return self._string(at + 1)
            case "[":
                return self._array(self._skip(at + 1), depth + 1)
            case "{":
                return self._object(self._skip(at + 1), depth + 1)
        raise ValueError("not JSON")

    def _next(self, at: int, closing: str) -> tuple[int, bool]:
        """Where to go on after a member, and whether it was the last."""
        at = self._skip(at)
        if self._text.startswith(closing, at):
            return at + 1, True
        if not self._text.startswith(",", at):
            raise ValueError("not JSON")
        return self._skip(at + 1), False

    def _object(self, at: int, depth: int) -> tuple[dict[str, Any], int]:
        members: dict[str, Any] = {}
        closed = False
        while not closed:
            key, at = self.value(at, depth)
            at = self._skip(at)
            if not (isinstance(key, str) and self._text.startswith(":", at)):
                raise ValueError("not JSON")
            members[key], at = self.value(self._skip(at + 1), depth)
            at, closed = self._next(at, "}")
        return members, at

    def _array(self, at: int, depth: int) -> tuple[LazyList, int]:
        items, seam, closed = LazyList(self._text), "", False
        while not closed:
            count, end = self._guess_run(at, seam) or self._read_run(at, 1 if not seam else None)
            if count:
                items.add(count, at, end, partial(_load_run, self._text, at, end))
            else:
                value, end = self._large(at, depth)
                items.add(1, at, end, [value].copy)
            at, closed = self._next(end, "]")
            if not seam and not closed:
                last = self._text[end - 1]
                opened = _OPENING.match(self._text, at).end()  # type: ignore[union-attr]
                seam = (last if last in '}]"' else "") + self._text[end:opened]
        return items, at

    def _guess_run(self, at: int, seam: str) -> tuple[int, int] | None:
        """Many items at once: up to the last place that looks like the gap after the first."""
        end = self._text.rfind(seam, at, at + BATCH_CHARACTERS) if seam else -1
        if end <= at:
            return None
        end += seam[0] in '}]"'
        yield_gil()
        try:
            return len(_load_run(self._text, at, end)), end
        except ValueError:
            return None

    def _read_run(self, start: int, most: int | None) -> tuple[int, int]:
        """Small items one by one: how many there are, and where the last ends."""
        count, at, end, closed = 0, start, start, False
        while not closed and count != most and at - start < BATCH_CHARACTERS:
            if (found := self._small(at)) is None:
                break
            count, end = count + 1, found[1]
            at, closed = self._next(end, "]")
        return count, end

    def _string(self, at: int) -> tuple[str, int]:
        pieces = []
        while True:
            yield_gil()
            piece, end, closed = self._string_piece(at)
            pieces.append(piece)
            at += end
            if closed:
                return "".join(pieces), at

    def _string_piece(self, at: int) -> tuple[str, int, bool]:
        window = self._text[at : at + 4 * BATCH_CHARACTERS]
        for length in range(len(window), max(0, len(window) - _LONGEST_ESCAPE), -1):
            try:
                piece, end = scanstring(window[:length] + '"', 0)
            except ValueError:
                continue  # The window ends inside an escape.
            if end <= length:
                return piece, end, True
            if not "\ud800" <= piece[-1] <= "\udbff":
                return piece, length, False
        piece, end = scanstring(self._text, at)
        return piece, end - at, True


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
    yield_gil()
    if is_small(value, _PIECE, depth):
        yield encode(value)
    elif isinstance(value, str):
        yield b'"'
        for start in range(0, len(value), _PIECE):
            yield_gil()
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
        yield_gil()
        if is_small(batch := kind(waiting[:size]), _PIECE, depth):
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
