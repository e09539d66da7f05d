"""Filters such as `status=paid and amount>100`.

The language has no patterns and no nesting, so a filter's cost is linear in the list.
"""

import math
import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from toolsift.base.errors import InputError
from toolsift.results.paths import clip, field_value, members_of

_MAX_CONDITIONS = 12
_QUOTED = r"""(?:"[^"]*+"|'[^']*+'|`[^`]*+`)"""
_JOINT = r"(?:\s++(?:and|or)\s++|\s*+(?:&&|\|\|)\s*+)"
_CONDITION = re.compile(
    rf"\s*+(?P<field>{_QUOTED}|[^=!<>~()]+?)\s*+(?P<test>==|!=|>=|<=|!~|[=<>~]|\bcontains\b)\s*+"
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
            return value is not None and self.text in fold(scalar_text(value))
        compare = _ORDERS.get(self.test) or _EQUALS
        if self.number is not None and (number := as_number(value)) is not None:
            return compare(number, self.number)
        if self.test in _ORDERS and (value is None or value == ""):
            return False
        return compare(fold(scalar_text(value)), self.text)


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
                f"Cannot read the filter at `{clip(source[at:], 60)}`. Write field=value, with "
                "= != > >= < <= or ~ (contains), joined by and / or, without brackets."
            )
        test = {"==": "=", "contains": "~"}.get(found["test"].lower(), found["test"])
        value = _unquoted(found["value"])
        condition = Condition(_unquoted(found["field"]), test, fold(value), as_number(value))
        alternatives[-1].append(condition)
        if found["joint"].strip().lower() in ("or", "||"):
            alternatives.append([])
        at = found.end()
    if sum(map(len, alternatives)) > _MAX_CONDITIONS:
        raise InputError(f"A filter takes at most {_MAX_CONDITIONS} conditions.")
    return alternatives


def _unquoted(text: str) -> str:
    return text[1:-1] if re.fullmatch(_QUOTED, text) else text


def fold(text: str) -> str:
    """Lower case, with every character left in its place."""
    return text.lower() if text.isascii() else text.replace("İ", "I").lower().replace("ς", "σ")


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
