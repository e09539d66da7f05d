"""Bytes in, lines out; and what can still be learned from a line that cannot be used."""

import json
import re
from dataclasses import dataclass
from typing import Any

from toolsift.base.jsonvalue import decode
from toolsift.protocol.messages import RequestId

LARGE_BYTES = 2**20

_KEPT = 256
_ID = rb'"id"\s*:\s*(-?\d{1,18}|"[^"\\\x00-\x1f\x80-\xff]*")\s*'
_VERSION = rb'"jsonrpc"\s*:\s*"2\.0"\s*'
_ID_FIRST = re.compile(rb"\s*\{\s*(?:" + _VERSION + rb",\s*)?" + _ID + rb",")
_ID_LAST = re.compile(rb",\s*" + _ID + rb"(?:,\s*" + _VERSION + rb")?\}\s*\Z")
_MESSAGE_START = re.compile(rb'\{\s*"(?:jsonrpc|result|method|id)"\s*:')
_IS_RESULT = re.compile(rb"\s*\{\s*(?:(?:" + _VERSION + b"|" + _ID + rb'),\s*)*"result"\s*:')
_HAS_METHOD = re.compile(rb'\s*\{[^{]*"method"\s*:')


@dataclass(frozen=True, slots=True)
class Overlong:
    """The two ends of a line past the limit."""

    ends: bytes


class Large(Exception):
    """A line too long to join and parse on the event loop, in the parts in which it came.

    It is an exception so that it can settle a request, whose task then reads it.
    """

    def __init__(self, parts: list[bytes]) -> None:
        self.parts = parts

    @property
    def reply_to(self) -> RequestId | None:
        """The id, if this is plainly a result."""
        head, tail = _ends(self.parts)
        return id_of(head + tail) if _IS_RESULT.match(head) else None


class LineSplitter:
    """Holds at most `limit` bytes, and looks at each byte once."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._parts: list[bytes] = []
        self._size = 0

    def feed(self, data: bytes) -> list[bytes | Large | Overlong]:
        *ended, rest = data.split(b"\n")
        lines = [self._finish(end) for end in ended]
        if rest:
            self._hold(rest)
        return lines

    def _hold(self, part: bytes) -> None:
        self._parts.append(part)
        self._size += len(part)
        if self._size > self._limit:
            self._parts = list(_ends(self._parts))

    def _finish(self, end: bytes) -> bytes | Large | Overlong:
        if not self._parts and len(end) <= self._limit:
            return end
        self._hold(end)
        parts, size = self._parts, self._size
        self._parts, self._size = [], 0
        if size > self._limit:
            return Overlong(b"".join(parts))
        return Large(parts) if size > LARGE_BYTES else b"".join(parts)


def _ends(parts: list[bytes]) -> tuple[bytes, bytes]:
    head = b"".join(part[:_KEPT] for part in parts[:_KEPT])[:_KEPT]
    tail = b"".join(part[-_KEPT:] for part in parts[-_KEPT:])[-_KEPT:]
    rest = sum(map(len, parts)) - len(head)
    return head, tail[max(0, len(tail) - rest) :]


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
