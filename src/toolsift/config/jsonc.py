"""JSON with comments: where things stand, and edits that leave all other text as it is.

The text is known to parse.
"""

import contextlib
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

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


def source_of(text: str, keys: Sequence[str]) -> str:
    """A value as it was typed, with the comments inside it."""
    member = _last(_object_at(text, keys[:-1]), keys[-1])
    return text[member.value : member.end] if member else ""


def span_of(text: str, keys: Sequence[str]) -> tuple[int, int]:
    if (member := _last(_object_at(text, keys[:-1]), keys[-1])) is None:
        raise KeyError(keys[-1])
    return member.value, member.end


def remove(text: str, keys: Sequence[str]) -> str:
    holder = _object_at(text, keys[:-1])
    # A repeated key hides an earlier value, which must not come to light.
    while holder and (member := _last(holder, keys[-1])):
        text = _without(text, holder, member)
        holder = container_at(text, holder.opening)
    return text


def remove_item(text: str, keys: Sequence[str], position: int) -> str:
    items = _list_at(text, keys)
    return _without(text, items, items.members[position]) if items else text


def _without(text: str, holder: Container, member: Member) -> str:
    comma = member.comma
    if comma is not None:
        text = _cut(text, comma, comma + 1)
    text = _cut(text, member.start, member.end)
    if comma is None and len(holder.members) > 1:
        before = holder.members[-2].comma or 0
        text = _cut(text, before, before + 1)
    return text


def add(text: str, keys: Sequence[str], value: Any, source: str = "") -> str:
    """Append a member, laid out like its neighbours. `source` is the value's own text, if any."""
    holder = _object_at(text, keys[:-1])
    if holder is None:
        return add(add(text, keys[:-1], {}), keys, value, source)
    return _with(text, holder, f"{json.dumps(keys[-1])}: ", value, source)


def add_item(text: str, keys: Sequence[str], value: Any) -> str:
    items = _list_at(text, keys)
    return _with(text, items, "", value, "") if items else add(text, keys, [value])


def _with(text: str, holder: Container, label: str, value: Any, source: str) -> str:
    newline = "\r\n" if "\r\n" in text else "\r" if "\r" in text and "\n" not in text else "\n"
    first_indent = re.search(r"[\r\n]([ \t]+)\"", text)
    step = first_indent[1] if first_indent else "  "
    last = holder.members[-1] if holder.members else None
    place = len(text[: holder.closing].rstrip(" \t\r\n"))
    if last and not re.search(r"[\r\n]", text[place : holder.closing]):
        addition = f" {label}{source or json.dumps(value)}"
        closing = ""
    else:
        outer = _indent_at(text, holder.opening)
        indent = _indent_at(text, last.start) if last else outer + step
        laid_out = json.dumps(value, indent=step).replace("\n", newline + indent)
        addition = f"{newline}{indent}{label}{source or laid_out}"
        closing = "" if re.search(r"[\r\n]", text[place : holder.closing]) else newline + outer
    if last and last.comma is None:
        return f"{text[: last.end]},{text[last.end : place]}{addition}{text[place:]}"
    return f"{text[:place]}{addition}{',' if last else ''}{closing}{text[place:]}"


def _object_at(text: str, keys: Sequence[str]) -> Container | None:
    holder = container_at(text, root_of(text))
    for key in keys:
        member = _last(holder, key)
        if member is None or text[member.value] != "{":
            return None
        holder = container_at(text, member.value)
    return holder


def _list_at(text: str, keys: Sequence[str]) -> Container | None:
    member = _last(_object_at(text, keys[:-1]), keys[-1])
    return container_at(text, member.value) if member and text[member.value] == "[" else None


def _last(holder: Container | None, key: str) -> Member | None:
    members = reversed(holder.members) if holder else ()
    return next((member for member in members if member.key == key), None)


def _line_start(text: str, offset: int) -> int:
    return max(text.rfind("\n", 0, offset), text.rfind("\r", 0, offset)) + 1


def _indent_at(text: str, offset: int) -> str:
    line = text[_line_start(text, offset) : offset]
    return line[: len(line) - len(line.lstrip(" \t"))]


def _cut(text: str, start: int, end: int) -> str:
    """Cut a stretch, and its line if nothing else is on it."""
    line = _line_start(text, start)
    rest = re.compile(r"[ \t]*(?:\r\n|\r|\n)").match(text, end)
    if rest and not text[line:start].strip():
        start, end = line, rest.end()
    return text[:start] + text[end:]
