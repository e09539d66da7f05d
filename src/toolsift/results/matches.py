"""Finding plain text inside JSON values."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import orjson

from toolsift.base.jsonvalue import JsonObject, compact
from toolsift.results.fields import brief
from toolsift.results.filters import fold, scalar_text
from toolsift.results.lazy import LISTS, LazyList
from toolsift.results.pace import paced
from toolsift.results.paths import Steps, clip, path_text
from toolsift.results.size import is_light

_REACH = 100
# What JSON, CSV and Markdown all write as it is, \u escapes aside.
_PLAIN = re.compile(r"[\w .,:@#-]+")


@dataclass(frozen=True, slots=True)
class Match:
    steps: Steps
    value: Any
    parents: tuple[Any, ...]


class Finder:
    def __init__(self, needle: str, *, in_keys: bool = False) -> None:
        self._needle = fold(needle)
        self._escaped = compact(self._needle)[1:-1]
        self._in_keys = in_keys

    def candidates(self, items: Sequence[Any]) -> Iterator[tuple[int, Any]]:
        """The positions and items that may match. Text that cannot is not even parsed."""
        if isinstance(items, LazyList) and not self._in_keys and _PLAIN.fullmatch(self._needle):
            return items.numbered(lambda text: "\\u" in text or self._needle in fold(text))
        return enumerate(paced(items))

    def is_in(self, value: Any, *, small: bool) -> bool:
        """`small` allows a first look at its JSON, far quicker than at each of its leaves."""
        try:
            if small and self._escaped not in fold(orjson.dumps(value).decode()):
                return False
        except orjson.JSONEncodeError:
            pass
        return next(self.matches(value), None) is not None

    def matches(self, value: Any, steps: Steps = (), parents: Any = ()) -> Iterator[Match]:
        if not isinstance(value, (dict, *LISTS)):
            if self._needle in fold(scalar_text(value)):
                yield Match(steps, value, parents)
            return
        members: Any = value.items() if isinstance(value, dict) else enumerate(value)
        for key, member in paced(members):
            if self._in_keys and isinstance(key, str) and self._needle in fold(key):
                yield Match((*steps, key), member, (*parents, value))
            else:
                yield from self.matches(member, (*steps, key), (*parents, value))

    def shown(self, found: Iterator[Match], most: int) -> list[Any]:
        matches = list(islice(found, most + 1))
        more = ["… more: find again with id or path"] * (len(matches) > most)
        return [*map(self._shown, matches[:most]), *more]

    def _shown(self, match: Match) -> JsonObject:
        shown: JsonObject = {"path": clip(path_text(match.steps), 400)}
        if isinstance(text := match.value, str) and len(text) > 3 * _REACH:
            at = max(0, fold(text).find(self._needle))
            first, last = max(0, at - _REACH), at + len(self._needle) + _REACH
            shown["text"] = "…" * (first > 0) + text[first:last] + "…" * (last < len(text))
        else:
            shown["text"] = brief(match.value, 3 * _REACH)
        records = [parent for parent in match.parents if isinstance(parent, dict)]
        if len(match.steps) > 2 and records and is_light(records[-1], 3 * _REACH, 8):
            shown["in"] = records[-1]
        # In a tree, the names on the way down say where it is.
        names = [record["name"] for record in records if isinstance(record.get("name"), str)]
        if len(names) > 2:
            shown["under"] = clip("/".join(clip(name, 60) for name in names[:-1]), 400)
        return shown
