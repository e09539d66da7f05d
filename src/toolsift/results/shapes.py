"""The shape of a value, as a JSON Schema that holds none of its data."""

import re
from itertools import islice
from typing import Any

from toolsift.base.jsonvalue import JsonObject
from toolsift.results.values import LISTS

_MAX_DEPTH = 5
_MAX_FIELDS = 40
_MAX_NODES = 600
_SAMPLE_ITEMS = 5
_FIELD_NAME = re.compile(r"[_$@]{0,2}[^\W\d_][^\W\d]*(?:[ -]?[^\W\d]+){0,2}\d{0,3}(?:\(\*?\w*\))?")
_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number", type(None): "null"}


def shape_of(value: Any) -> JsonObject:
    return _Shaper().of([value], _MAX_DEPTH)


class _Shaper:
    def __init__(self) -> None:
        self._nodes_left = _MAX_NODES

    def of(self, values: list[Any], depth: int) -> JsonObject:
        """The shape that these values share."""
        self._nodes_left -= 1
        deeper = depth > 0 and self._nodes_left > 0
        if objects := [value for value in values if isinstance(value, dict)]:
            return {"type": "object", **(self._members(objects, depth) if deeper else {})}
        if lists := [value for value in values if isinstance(value, LISTS)]:
            items = [item for one in lists[:_SAMPLE_ITEMS] for item in one[:_SAMPLE_ITEMS]]
            inner = {"items": self.of(items, depth - 1)} if items and deeper else {}
            return {"type": "array", **inner}
        kinds = list(dict.fromkeys(_TYPES.get(type(value), "string") for value in values))
        kinds = [kind for kind in kinds if kind != "integer" or "number" not in kinds]
        return {"type": kinds[0] if len(kinds) == 1 else kinds}

    def _members(self, objects: list[JsonObject], depth: int) -> JsonObject:
        columns: dict[str, list[Any]] = {}
        for one in objects:
            for key, value in islice(one.items(), _MAX_FIELDS):
                columns.setdefault(key, []).append(value)
        if _is_keyed_by_data(objects, columns):
            values = [column[0] for column in islice(columns.values(), _SAMPLE_ITEMS)]
            return {"additionalProperties": self.of(values, depth - 1)}
        names = list(columns)[:_MAX_FIELDS]
        return {"properties": {name: self.of(columns[name], depth - 1) for name in names}}


def _is_keyed_by_data(objects: list[JsonObject], columns: dict[str, list[Any]]) -> bool:
    """Whether the keys may be ids, names or paths. In doubt they are, and are left out."""
    if not all(len(key) <= 40 and _FIELD_NAME.fullmatch(key) for key in columns):
        return True
    if len(objects) > 1:
        return sum(len(column) == 1 for column in columns.values()) * 2 > len(columns)
    # A map's values are alike; a record's differ.
    kinds = {_kind(column[0]) for column in columns.values()}
    return len(kinds) == 1 and (len(columns) > 1 or kinds != {"list"})


def _kind(value: Any) -> str:
    if isinstance(value, LISTS):
        return "list"
    return "int" if type(value) is float else type(value).__name__
