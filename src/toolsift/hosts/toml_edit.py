"""Adds and removes tables in TOML, and leaves all other text as it is."""

import re
from collections.abc import Sequence
from typing import Any

from toolsift.config.toml import Statement, statements


def source_of(text: str, keys: Sequence[str]) -> str:
    """A table's own lines, if it has a header and so can stand anywhere."""
    own = _under(text, keys)
    if not own or not own[0].is_header:
        return ""
    return "".join(text[statement.start : statement.end] for statement in own)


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


def _under(text: str, keys: Sequence[str]) -> list[Statement]:
    return [found for found in statements(text) if found.path[: len(keys)] == tuple(keys)]
