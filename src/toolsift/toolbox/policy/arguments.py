"""Tests on a call's arguments.

A doubtful value counts against the call: it matches a rule that denies or confirms, and fails
one that allows. So does a list in which only some items match.
"""

import math
from collections.abc import Iterable
from typing import Any

from toolsift.base.jsonvalue import JsonObject, compact, decode
from toolsift.config.sections.policy import ArgumentTest
from toolsift.results.values import is_small
from toolsift.toolbox.policy.matching import (
    maybe_found,
    maybe_globbed,
    surely_found,
    surely_globbed,
)
from toolsift.toolbox.policy.readings import is_absolute
from toolsift.toolbox.timelimit import leave_the_loop

_QUICK_CHARACTERS = 300


def arguments_match(tests: dict[str, ArgumentTest], arguments: JsonObject, *, wary: bool) -> bool:
    """`wary` is for a rule that restricts."""
    return all(_holds(test, _values(arguments, path, wary), wary) for path, test in tests.items())


def has_relative_path(tests: dict[str, ArgumentTest], arguments: JsonObject) -> bool:
    """Whether a test on absolute paths met a relative one, which the caller can put right."""
    return any(
        isinstance(value, str) and not is_absolute(value)
        for path, test in tests.items()
        if any(is_absolute(_text(glob)) for glob in test.glob or test.not_glob or ())
        for value in _values(arguments, path, True)
    )


def _holds(test: ArgumentTest, values: list[Any], wary: bool) -> bool:
    if not values:
        return wary and test.not_glob is not None
    if not is_small(values, _QUICK_CHARACTERS):
        leave_the_loop()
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
    text, may_be_path = _text(value), isinstance(value, str)

    def globbed(patterns: Iterable[Any], in_doubt: bool) -> bool:
        globs = [_text(pattern) for pattern in patterns]
        if in_doubt:
            return maybe_globbed(text, globs, may_be_path=may_be_path)
        return surely_globbed(text, globs)

    if test.glob is not None and not globbed(test.glob, wary):
        return False
    if test.not_glob is not None and globbed(test.not_glob, not wary):
        return False
    if (test.above is not None or test.below is not None) and not _in_range(test, value, wary):
        return False
    if test.regex is None:
        return True
    if wary:
        return maybe_found(text, test.regex, may_be_path=may_be_path)
    return surely_found(text, test.regex)


def _text(value: Any) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return value if isinstance(value, str) else compact(value)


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
