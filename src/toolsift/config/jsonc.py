"""Where things stand in JSON text with comments. The text is known to parse."""

import contextlib
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass

from toolsift.base.files import parse_json

_PLAIN = json.JSONDecoder(object_pairs_hook=len)  # Only the end matters, so it builds no objects.
_TOKEN = re.compile(
    r"""(?P<comment>//[^\r\n]*|/\*.*?\*/)
    |"[^"\\]*(?:\\.[^"\\]*)*"|'[^'\\]*(?:\\.[^'\\]*)*'
    |[{}\[\]:,]|[^\s\ufeff{}\[\]:,/"']+""",
    re.DOTALL | re.VERBOSE,
)


@dataclass(frozen=True, slots=True)
class Member:
    """A member of an object, or an item of an array, as offsets into the text."""

    key: str | int
    start: int
    value: int
    end: int
    comma: int | None


@dataclass(frozen=True, slots=True)
class Container:
    opening: int
    closing: int
    members: tuple[Member, ...]


def root_of(text: str) -> int:
    """The offset of the top value."""
    return next((token.start() for token in _tokens(text, 0)), len(text))


def container_at(text: str, opening: int) -> Container:
    """The object or array that opens at this offset, one level deep."""
    members: list[Member] = []
    pending: list[re.Match[str]] = []
    depth = 0
    for token in _tokens(text, opening + 1):
        sign = token[0]
        if depth == 0 and sign in (",", "}", "]"):
            if pending:
                position = len(members) if text[opening] == "[" else None
                members.append(_member(pending, position, token.start() if sign == "," else None))
                pending = []
            if sign != ",":
                return Container(opening, token.start(), tuple(members))
            continue
        depth += (sign in ("{", "[")) - (sign in ("}", "]"))
        pending[3:] = [token]  # Only the key, the colon and the value's two ends matter.
    raise ValueError("the JSON ends too early")


def _member(tokens: list[re.Match[str]], position: int | None, comma: int | None) -> Member:
    first, end = tokens[0], tokens[-1].end()
    if position is not None:
        return Member(position, first.start(), first.start(), end, comma)
    key = parse_json(first[0], "a key") if first[0][0] in "\"'" else first[0]
    return Member(key, first.start(), tokens[2].start(), end, comma)


def _tokens(text: str, position: int) -> Iterator[re.Match[str]]:
    """Of a nested value that is plain JSON, only its two brackets: it may run to megabytes."""
    while token := _TOKEN.search(text, position):
        position = token.end()
        if token["comment"] is None:
            yield token
        if token[0] in ("{", "["):
            with contextlib.suppress(ValueError):
                position = _PLAIN.raw_decode(text, token.start())[1] - 1
