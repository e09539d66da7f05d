"""Finding plain text in JSON values, and filters such as `status=paid and amount>100`.

The language has no patterns and no nesting, so a filter's cost is linear in the list.
"""

import math
import operator
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import orjson

from toolsift.base.errors import InputError
from toolsift.base.jsonvalue import JsonObject, compact
from toolsift.results.paths import Steps, brief, field_value, members_of, path_text
from toolsift.results.values import LISTS, LazyList, is_small, yielding_gil
from toolsift.text.clip import truncate
from toolsift.text.words import lowered

_MAX_CONDITIONS = 12
_QUOTED = r"""(?:"[^"]*+"|'[^']*+'|`[^`]*+`)"""
_JOINT = r"(?:\s++(?:and|or)\s++|\s*+(?:&&|\|\|)\s*+)"
_CONDITION = re.compile(
    rf"\s*+(?P<field>{_QUOTED}|[^=!<>~()]+?(?:\([^()]*+\))?)\s*+(?P<test>==|!=|>=|<=|!~|[=<>~]|\bcontains\b)\s*+"
    rf"(?P<value>{_QUOTED}|[^=<>\s].*?)(?P<joint>{_JOINT}|\s*+$)",
    re.IGNORECASE | re.DOTALL,
)
_ORDERS: dict[str, Callable[[Any, Any], bool]] = {
    ">": operator.gt,
    ">=": operator.ge,
    "<": operator.lt,
    "<=": operator.le,
}
_EQUALS: Callable[[Any, Any], bool] = operator.eq
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,40})(\.[0-9]{1,40})?([eE][-+]?[0-9]{1,2})?")


@dataclass(frozen=True, slots=True)
class Condition:
    field: str
    test: str
    text: str
    number: float | None

    def holds(self, record: Any) -> bool:
        """For a list, whether it holds for any member. A field that is absent equals null."""
        values = members_of(field_value(record, self.field)) or (None,)
        return any(map(self._accepts, values)) != self.test.startswith("!")

    def _accepts(self, value: Any) -> bool:
        if self.test in ("~", "!~"):
            return value is not None and self.text in lowered(scalar_text(value))
        compare = _ORDERS.get(self.test) or _EQUALS
        if self.number is not None and (number := as_number(value)) is not None:
            return compare(number, self.number)
        if self.test in _ORDERS and (value is None or value == ""):
            return False
        return compare(lowered(scalar_text(value)), self.text)


def parse_filter(text: str) -> list[list[Condition]]:
    """Alternatives, each a list of conditions that must all hold."""
    source = text.strip()
    if source.startswith("[?") and source.endswith("]"):
        source = source[2:-1]
    alternatives: list[list[Condition]] = [[]]
    at = 0
    while at < len(source) or not alternatives[-1]:
        if not (found := _CONDITION.match(source, at)):
            raise InputError(
                f"Cannot read the filter at `{truncate(source[at:], 60)}`. Write field=value, with "
                "= != > >= < <= or ~ (contains), joined by and / or, without brackets."
            )
        test = {"==": "=", "contains": "~"}.get(found["test"].lower(), found["test"])
        value = _unquoted(found["value"])
        condition = Condition(_unquoted(found["field"]), test, lowered(value), as_number(value))
        alternatives[-1].append(condition)
        if found["joint"].strip().lower() in ("or", "||"):
            alternatives.append([])
        at = found.end()
    if sum(map(len, alternatives)) > _MAX_CONDITIONS:
        raise InputError(f"A filter takes at most {_MAX_CONDITIONS} conditions.")
    return alternatives


def _unquoted(text: str) -> str:
    return text[1:-1] if re.fullmatch(_QUOTED, text) else text


def scalar_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    return str(value) if isinstance(value, int | float) else ""


def as_number(value: Any) -> float | None:
    """Tables hold their numbers as text."""
    if type(value) is int or (type(value) is float and math.isfinite(value)):
        return value
    if isinstance(value, str) and (number := _NUMBER.fullmatch(value)):
        return float(value) if any(number.groups()) else int(value)
    return None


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
        self._needle = lowered(needle)
        self._escaped = compact(self._needle)[1:-1]
        self._in_keys = in_keys

    def candidates(self, items: Sequence[Any]) -> Iterator[tuple[int, Any]]:
        """The positions and items that may match. Text that cannot is not even parsed."""
        if isinstance(items, LazyList) and not self._in_keys and _PLAIN.fullmatch(self._needle):
            return items.numbered(lambda text: "\\u" in text or self._needle in lowered(text))
        return enumerate(yielding_gil(items))

    def is_in(self, value: Any, *, small: bool) -> bool:
        """`small` allows a first look at its JSON, far quicker than at each of its leaves."""
        try:
            if small and self._escaped not in lowered(orjson.dumps(value).decode()):
                return False
        except orjson.JSONEncodeError:
            pass
        return next(self.matches(value), None) is not None

    def matches(self, value: Any, steps: Steps = (), parents: Any = ()) -> Iterator[Match]:
        if not isinstance(value, (dict, *LISTS)):
            if self._needle in lowered(scalar_text(value)):
                yield Match(steps, value, parents)
            return
        members: Any = value.items() if isinstance(value, dict) else enumerate(value)
        for key, member in yielding_gil(members):
            if self._in_keys and isinstance(key, str) and self._needle in lowered(key):
                yield Match((*steps, key), member, (*parents, value))
            else:
                yield from self.matches(member, (*steps, key), (*parents, value))

    def shown(self, found: Iterator[Match], most: int) -> list[Any]:
        matches = list(islice(found, most + 1))
        more = ["… more: find again with id or path"] * (len(matches) > most)
        return [*map(self._shown, matches[:most]), *more]

    def _shown(self, match: Match) -> JsonObject:
        shown: JsonObject = {"path": truncate(path_text(match.steps), 400)}
        if isinstance(text := match.value, str) and len(text) > 3 * _REACH:
            at = max(0, lowered(text).find(self._needle))
            first, last = max(0, at - _REACH), at + len(self._needle) + _REACH
            shown["text"] = "…" * (first > 0) + text[first:last] + "…" * (last < len(text))
        else:
            shown["text"] = brief(match.value, 3 * _REACH)
        records = [parent for parent in match.parents if isinstance(parent, dict)]
        if len(match.steps) > 2 and records and is_small(records[-1], 3 * _REACH, 8):
            shown["in"] = records[-1]
        # In a tree, the names on the way down say where it is.
        names = [record["name"] for record in records if isinstance(record.get("name"), str)]
        if len(names) > 2:
            shown["under"] = truncate("/".join(truncate(name, 60) for name in names[:-1]), 400)
        return shown
