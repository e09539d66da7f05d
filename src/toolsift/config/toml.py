"""TOML: where things stand, and edits that leave all other text as it is.

The text is known to parse.
"""

import re
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, slots=True)
class Statement:
    """A table header or a key with its value, as whole lines."""

    path: tuple[str, ...]
    start: int
    end: int
    is_header: bool


def statements(text: str) -> Iterator[Statement]:
    table: tuple[str, ...] = ()
    start = int(text.startswith("\ufeff"))
    for line in re.compile(r"[^\n]*\n|[^\n]+").finditer(text, start):
        lines = text[start : line.end()]
        try:
            parsed = tomllib.loads(lines)
        except tomllib.TOMLDecodeError:
            continue  # The value goes on in the next line.
        if lines.lstrip().startswith("["):
            table = _only_path(parsed)
            yield Statement(table, start, line.end(), True)
        elif parsed:
            yield Statement(table + _only_path(parsed), start, line.end(), False)
        start = line.end()


def _only_path(value: Any) -> tuple[str, ...]:
    if not isinstance(value, dict) or len(value) != 1:
        return ()
    [(key, inner)] = value.items()
    return (key, *_only_path(inner))


def source_of(text: str, keys: Sequence[str]) -> str:
    """A table's own lines, if it has a header and so can stand anywhere."""
    own = _under(text, keys)
    if not own or not own[0].is_header:
        return ""
    return "".join(text[statement.start : statement.end] for statement in own)


def span_of(text: str, keys: Sequence[str]) -> tuple[int, int]:
    """Where a one-word value stands."""
    own = _under(text, keys)[0]
    if (found := re.compile(r"=\s*([^\s#]+)").search(text, own.start, own.end)) is None:
        raise KeyError(keys[-1])
    return found.span(1)


def remove(text: str, keys: Sequence[str]) -> str:
    """Comments on lines of their own stay."""
    for statement in reversed(_under(text, keys)):
        before = text[: statement.start]
        if statement.is_header:
            before = re.sub(r"(?<=\n)\r?\n\Z", "", before)
        text = before + text[statement.end :]
    return text


def add(text: str, keys: Sequence[str], value: Any, source: str = "") -> str:
    import tomlkit

    for key in reversed(keys):
        value = {key: value}
    newline = "\r\n" if "\r\n" in text else "\n"
    table = re.sub(r"\r?\n", newline, (source or tomlkit.dumps(value)).strip())
    gap = "" if not text else newline if text.endswith("\n") else newline * 2
    return f"{text}{gap}{table}{newline}"


def add_item(text: str, keys: Sequence[str], value: Any) -> str:
    """One more table of an array of tables."""
    return add(text, keys, [value])


def remove_item(text: str, keys: Sequence[str], position: int) -> str:
    own = _under(text, keys)
    headers = [one.start for one in own if one.is_header and one.path == tuple(keys)]
    if position >= len(headers):
        return text
    start, stop = [*headers, len(text)][position : position + 2]
    return text[:start] + text[max(one.end for one in own if one.start < stop) :]


def _under(text: str, keys: Sequence[str]) -> list[Statement]:
    return [found for found in statements(text) if found.path[: len(keys)] == tuple(keys)]
