"""Tests on a call's arguments.

A doubtful value counts against the call: it matches a rule that denies or confirms, and fails
one that allows. So does a list in which only some items match.
"""

import math
import posixpath
from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import Any
from urllib.parse import unquote

from toolsift.base.jsonvalue import JsonObject, compact, decode
from toolsift.config.sections.policy import ArgumentTest


def arguments_match(tests: dict[str, ArgumentTest], arguments: JsonObject, *, wary: bool) -> bool:
    """`wary` is for a rule that restricts."""
    return all(_holds(test, _values(arguments, path, wary), wary) for path, test in tests.items())


def _holds(test: ArgumentTest, values: list[Any], wary: bool) -> bool:
    if not values:
        return wary and test.not_glob is not None
    some_or_all = any if wary else all
    return some_or_all(_value_holds(test, value, wary) for value in values)


def _values(value: Any, path: str, wary: bool) -> list[Any]:
    """Everything at a dotted path, through lists, and through JSON sent as text."""
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        try:
            return ([] if path else [value]) + _values(decode(value), path, wary)
        except (ValueError, RecursionError):
            pass
    if isinstance(value, list):
        return [found for item in value for found in _values(item, path, wary)]
    if not path:
        return [value]
    if not isinstance(value, dict):
        return []
    step, _, rest = (path, "", "") if path in value else path.partition(".")
    # Some servers read field names in any letter case.
    keys = [key for key in value if str(key).lower() == step.lower()]
    if not wary and step not in keys:
        return []
    return [found for key in keys for found in _values(value[key], rest, wary)]


def _value_holds(test: ArgumentTest, value: Any, wary: bool) -> bool:
    some_or_all = any if wary else all
    readings = _readings(value)
    verdicts = []
    if test.glob is not None:
        verdicts.append(some_or_all(_globbed(text, test.glob, wary) for text in readings))
    if test.not_glob is not None:
        verdicts.append(some_or_all(not _globbed(t, test.not_glob, not wary) for t in readings))
    if test.regex is not None:
        verdicts.append(some_or_all(test.regex.search(text) for text in readings))
    if test.above is not None or test.below is not None:
        verdicts.append(_in_range(test, value, wary))
    return all(verdicts)


def _readings(value: Any) -> set[str]:
    """The ways in which a server may read the value: `/tmp/../etc` is also `/etc`."""
    text = _text(value)
    plain = unquote(text).strip().replace("\\", "/")
    scheme, mark, path = plain.partition("://") if "://" in plain else ("", "", plain)
    if "/" not in path:
        return {text, text.strip()}
    normal = posixpath.normpath(path).replace("//", "/") + ("/" if path.endswith("/") else "")
    if not mark and "/." not in plain and "//" not in plain:
        return {text, text.strip(), unquote(text)}
    return {text, f"{scheme}{mark}{normal}"}


def _text(value: Any) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return value if isinstance(value, str) else compact(value)


def _globbed(text: str, patterns: Iterable[Any], any_case: bool) -> bool:
    fold = str.casefold if any_case else str
    return any(fnmatchcase(fold(text), fold(_text(pattern))) for pattern in patterns)


def _in_range(test: ArgumentTest, value: Any, wary: bool) -> bool:
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return wary
    if math.isnan(number):
        return wary
    return (test.above is None or number > test.above) and (
        test.below is None or number < test.below
    )
