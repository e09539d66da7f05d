"""Forgives in a call's values what servers forgive.

Each repair answers a fault that the validator found, so a valid value is never touched. A repair
may uncover the next fault, as when a list that came as text holds numbers as text: hence rounds.
"""

import math
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from copy import deepcopy
from itertools import islice, pairwise
from typing import Any, TypeAlias

from toolsift.base.jsonvalue import JsonObject, as_object, compact, decode, nested_deeper_than
from toolsift.catalog.schema import with_branches
from toolsift.toolbox.validation.arguments import MAX_NESTING
from toolsift.toolbox.validation.dialects import as_json_schema
from toolsift.toolbox.validation.validator import Validator

MAX_ROUNDS = 6
MAX_REPAIRS_A_ROUND = 5000

Path: TypeAlias = tuple[str | int, ...]
Repair: TypeAlias = tuple[Path, Any]
"""Where, and the value to put there."""

_ABSENT: Any = object()
_BOOLEANS = {
    **dict.fromkeys(("true", "t", "yes", "y", "on", "1"), True),
    **dict.fromkeys(("false", "f", "no", "n", "off", "0"), False),
}
"""The spellings that pydantic takes."""
_INTEGER = re.compile(r"([+-]?[0-9]{1,300})(\.0*)?")
_NUMBER = re.compile(r"[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?")


class ArgumentValidator(Validator):
    """A validator for calls: it reads generators' dialects, and repairs before it refuses."""

    def __init__(self, schema: JsonObject, *, strict: bool = False) -> None:
        plain = as_json_schema(schema)
        # Draft 4 lacks the form in which exclusive bounds now stand.
        if "draft-04" in str(plain.get("$schema")):
            del plain["$schema"]
        super().__init__(plain, strict=strict)

    def checked(self, arguments: JsonObject) -> tuple[JsonObject, list[str]]:
        """The arguments to send, and what is still wrong with them. The given ones stay as is."""
        if not self.problems(arguments):
            return arguments, []
        repaired = deepcopy(arguments)
        left_out: set[Path] = set()
        for _ in range(MAX_ROUNDS):
            if not (repairs := dict(self._repairs(self._faults(repaired), left_out))):
                break
            # The deepest first, while their paths still lead somewhere.
            for path in sorted(repairs, key=len, reverse=True):
                _put(repaired, path, repairs[path])
            left_out.update(path for path, value in repairs.items() if value is _ABSENT)
            if nested_deeper_than(repaired, MAX_NESTING):
                return arguments, [f"arguments: nested more than {MAX_NESTING} levels deep"]
        return repaired, self.problems(repaired)

    def _faults(self, arguments: JsonObject) -> list[Any]:
        try:
            faults = self._compiled_for(arguments).iter_errors(arguments)
            return list(islice(faults, MAX_REPAIRS_A_ROUND))
        except ValueError:  # Not plain JSON, which `problems` reports.
            return []

    def _repairs(self, faults: Iterable[Any], left_out: set[Path]) -> Iterator[Repair]:
        for fault in faults:
            path, kind, value = tuple(fault.instance_path), fault.kind, fault.instance
            if kind.name == "required":
                missing = (*path, kind.property)
                if (default := self._default(fault)) is not _ABSENT:
                    yield missing, deepcopy(default)
                elif missing in left_out:
                    yield missing, None  # It was needed after all, so the null is the fault.
            elif value is None:
                if path not in left_out and _is_parameter(fault):
                    yield path, _ABSENT
            elif kind.name in ("anyOf", "oneOf"):
                yield from self._branch_repairs(getattr(kind, "context", ()), left_out)
            elif path and (meant := _meant(value, kind)) is not _ABSENT:
                yield path, meant

    def _branch_repairs(self, branches: Iterable[list[Any]], left_out: set[Path]) -> list[Repair]:
        """Those of the alternative that needs fewest, among those whose every fault has one."""
        options = []
        for faults in branches:
            each = [list(self._repairs([fault], left_out)) for fault in faults]
            if all(each):
                options.append([repair for repairs in each for repair in repairs])
        return min(options, key=len, default=[])

    def _default(self, fault: Any) -> Any:
        """The default of the property whose absence this fault is."""
        node: Any = self._schema
        for step in fault.schema_path[:-1]:
            try:
                node = node[int(step) if isinstance(node, list) else str(step)]
            except (LookupError, TypeError, ValueError):  # The path began at an `$id`.
                return _ABSENT
        inner = as_object(as_object(as_object(node).get("properties")).get(fault.kind.property))
        stated = (s["default"] for s in with_branches(inner, self._schema) if "default" in s)
        return next(stated, _ABSENT)


def _is_parameter(fault: Any) -> bool:
    """In a list or a free-form map a null has a place and a meaning, so it is not left out."""
    declared = pairwise(map(str, fault.evaluation_path))
    return bool(fault.instance_path) and ("properties", str(fault.instance_path[-1])) in declared


def _meant(value: Any, kind: Any) -> Any:
    """The value that was written as another type, if the fault allows exactly that one."""
    if kind.name == "type":
        readings = (_read_as(name, value) for name in _READ_IN_ORDER if name in kind.types)
    elif kind.name in ("enum", "const") and isinstance(value, str):
        options = kind.options if kind.name == "enum" else [kind.expected_value]
        readings = (o for o in options if not isinstance(o, str) and compact(o) == value.strip())
    else:
        return _ABSENT
    return next((reading for reading in readings if reading is not _ABSENT), _ABSENT)


_READ_IN_ORDER = ("integer", "number", "boolean", "array", "object", "null")
_DECODED: dict[str, type] = {"array": list, "object": dict, "null": type(None)}


def _read_as(name: str, value: Any) -> Any:
    if name == "boolean" and isinstance(value, str | int):
        return _BOOLEANS.get(str(value).strip().lower(), _ABSENT)
    if not isinstance(value, str):
        return _ABSENT
    text = value.strip()
    if name in ("integer", "number"):
        if whole := _INTEGER.fullmatch(text):
            return int(whole[1])
        finite = name == "number" and _NUMBER.fullmatch(text) and math.isfinite(float(text))
        return float(text) if finite else _ABSENT
    try:
        decoded = decode(text)
    except ValueError:
        return _ABSENT
    return decoded if isinstance(decoded, _DECODED[name]) else _ABSENT


def _put(arguments: JsonObject, path: Path, value: Any) -> None:
    parent: Any = arguments
    with suppress(LookupError):
        for step in path[:-1]:
            parent = parent[_key(parent, step)]
        last = _key(parent, path[-1])
        if value is _ABSENT:
            del parent[last]
        elif last == path[-1] or last in parent:
            parent[last] = value


def _key(parent: Any, step: str | int) -> str | int:
    """The validator gives a key of digits as a number."""
    return str(step) if isinstance(parent, dict) else step
