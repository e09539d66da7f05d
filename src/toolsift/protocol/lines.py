"""Bytes in, lines out; and what can still be learned from a line that cannot be used."""

import json
import re
from dataclasses import dataclass
from typing import Any

from toolsift.base.jsonvalue import decode
from toolsift.protocol.messages import RequestId

_KEPT = 256
_ID = rb'"id"\s*:\s*(-?\d{1,18}|"[^"\\\x00-\x1f\x80-\xff]*")\s*'
_VERSION = rb'"jsonrpc"\s*:\s*"2\.0"\s*'
_ID_FIRST = re.compile(rb"\s*\{\s*(?:" + _VERSION + rb",\s*)?" + _ID + rb",")
_ID_LAST = re.compile(rb",\s*" + _ID + rb"(?:,\s*" + _VERSION + rb")?\}\s*\Z")
_MESSAGE_START = re.compile(rb'\{\s*"(?:jsonrpc|result|method|id)"\s*:')
_HAS_METHOD = re.compile(rb'\s*\{[^{]*"method"\s*:')


@dataclass(frozen=True, slots=True)
class Overlong:
    """The two ends of a line past the limit."""

    ends: bytes


class LineSplitter:
    """Holds at most `limit` bytes, and looks at each byte once."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._parts: list[bytes] = []
        self._size = 0

    def feed(self, data: bytes) -> list[bytes | Overlong]:
        *ended, rest = data.split(b"\n")
        lines = [self._finish(end) for end in ended]
        if rest:
            self._hold(rest)
        return lines

    def _hold(self, part: bytes) -> None:
        self._parts.append(part)
        self._size += len(part)
        if self._size > self._limit:
            held = b"".join(self._parts)
            self._parts = [held[:_KEPT], held[_KEPT:][-_KEPT:]]

    def _finish(self, end: bytes) -> bytes | Overlong:
        if not self._parts and len(end) <= self._limit:
            return end
        self._hold(end)
        line, size = b"".join(self._parts), self._size
        self._parts, self._size = [], 0
        return Overlong(line) if size > self._limit else line


def salvage(line: bytes, *, allow_nan: bool) -> tuple[bytes, Any] | None:
    """The junk and the message in a line with bad UTF-8, or with text printed just before it.

    With `allow_nan`, the NaN and Infinity that Python's `json` writes are read as null.
    """
    start = _MESSAGE_START.search(line)
    if start is None:
        return None
    text = line[start.start() :].decode(errors="replace")
    try:
        message = json.loads(text, parse_constant=lambda _: None) if allow_nan else decode(text)
    except (ValueError, RecursionError):
        return None
    return line[: start.start()], message


def id_of(line: bytes) -> RequestId | None:
    """The id of a message that cannot be parsed: SDKs write it first or last."""
    found = _ID_FIRST.match(line) or _ID_LAST.search(line[-_KEPT:])
    if found is None:
        return None
    return found[1][1:-1].decode() if found[1].startswith(b'"') else int(found[1])


def looks_like_request(line: bytes) -> bool:
    return _HAS_METHOD.match(line[:_KEPT]) is not None
