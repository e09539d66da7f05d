"""Where things stand in TOML text. The text is known to parse."""

import re
import tomllib
from collections.abc import Iterator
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
