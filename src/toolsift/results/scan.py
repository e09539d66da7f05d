"""Reading JSON of any size in pieces, so that no step holds the GIL for long."""

import json
import re
from functools import partial
from json.decoder import scanstring  # type: ignore[attr-defined]
from typing import Any

from toolsift.base.jsonvalue import decode
from toolsift.results.lazy import BATCH_CHARACTERS, LazyList
from toolsift.results.pace import breathe
from toolsift.results.size import MAX_DEPTH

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
            breathe()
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
        breathe()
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
            breathe()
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
