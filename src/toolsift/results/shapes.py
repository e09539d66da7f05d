"""What a value is like: its shape, which holds none of its data, and its start, which does."""

import re
from collections.abc import Container
from itertools import islice
from typing import Any

from toolsift.base.jsonvalue import JsonObject, compact
from toolsift.results.paths import brief
from toolsift.results.values import LISTS
from toolsift.text.clip import truncate

_MAX_OUTLINE = 500
_MAX_DEPTH = 4
_MAX_FIELDS = 30
_MAX_NODES = 300
_SAMPLE_ITEMS = 5
# As programmers write them. Ids, dates, paths and most proper names are unlike this.
_FIELD_NAME = re.compile(r"[_$@]{0,2}[A-Za-z]+(?:_[A-Za-z]+){0,4}")
_USUAL_FIELDS = re.compile(
    r"(.*_)?(id|name|type|status|data|items|results?|rows|records|values?|entries|content|text|url"
    r"|title|message|count|total|columns|nodes|edges|path|timezone)",
    re.IGNORECASE,
)
_TYPES = {str: "string", bool: "boolean", int: "number", float: "number", type(None): "null"}


def shape_of(value: Any, given: Container[str] = ()) -> JsonObject:
    """A JSON Schema. `given` holds the call's arguments: a key that repeats one is data."""
    return _Shaper(given).of([value], _MAX_DEPTH)


def common_shape(one: JsonObject, other: JsonObject) -> JsonObject:
    """What two shapes share. A file reader or a query has little left, and rightly so."""
    if one.get("type") != other.get("type"):
        return other if one.get("type") == "null" else one if other.get("type") == "null" else {}
    shared = {**one, **other}
    for part in {"items", "additionalProperties"} & one.keys() & other.keys():
        shared[part] = common_shape(one[part], other[part])
    if "properties" in shared:
        ours, theirs = one.get("properties", {}), other.get("properties", {})
        fields = {name: common_shape(ours[name], theirs[name]) for name in ours if name in theirs}
        shared = {"type": "object", "properties": fields}
    return shared


class _Shaper:
    def __init__(self, given: Container[str]) -> None:
        self._given = given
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
        kinds = {_TYPES.get(type(value), "string") for value in values} - {"null"} or {"null"}
        return {"type": kinds.pop()} if len(kinds) == 1 else {}

    def _members(self, objects: list[JsonObject], depth: int) -> JsonObject:
        columns: dict[str, list[Any]] = {}
        for one in objects:
            for key, value in islice(one.items(), _MAX_FIELDS):
                columns.setdefault(key, []).append(value)
        if not columns:
            return {}
        if self._is_map(columns, len(objects)):
            values = [column[0] for column in islice(columns.values(), _SAMPLE_ITEMS)]
            return {"additionalProperties": self.of(values, depth - 1)}
        # A key that only one of several objects has may be data.
        names = [name for name, column in columns.items() if len(column) >= min(2, len(objects))]
        names = [name for name in names if self._is_field(name)][:_MAX_FIELDS]
        return {"properties": {name: self.of(columns[name], depth - 1) for name in names}}

    def _is_field(self, key: str) -> bool:
        plain = len(key) <= 30 and _FIELD_NAME.fullmatch(key) is not None
        return plain and (key not in self._given or _USUAL_FIELDS.fullmatch(key) is not None)

    def _is_map(self, columns: dict[str, list[Any]], objects: int) -> bool:
        """Whether the keys may be data. In doubt they are, and are left out."""
        if sum(map(self._is_field, columns)) * 2 <= len(columns):
            return True
        if any(map(_USUAL_FIELDS.fullmatch, columns)):
            return False
        if objects > 1 and all(len(column) == 1 for column in columns.values()):
            return True
        # A map's values are alike, and a record's differ.
        firsts = [column[0] for column in columns.values()]
        kinds = {_TYPES.get(type(value), type(value)) for value in firsts}
        return len(kinds - {"null"} or kinds) == 1 and (len(kinds) == 1 or len(columns) > 2)


def outline(value: Any, *, counted: bool = True) -> str:
    """Its type and its start, with every key of the first levels."""
    kind = "None" if value is None else type(value).__name__
    if isinstance(value, list) and counted:
        kind = f"list of {len(value):,}"
    start = truncate(value, 300) if isinstance(value, str) else _start(value, 4)
    return kind if value is None else f"{kind}: {truncate(compact(start), _MAX_OUTLINE)}"


def _start(value: Any, depth: int) -> Any:
    if not isinstance(value, dict | list):
        return brief(value, 40)
    if not depth:
        return "…"
    if isinstance(value, dict):
        return {key: _start(inner, depth - 1) for key, inner in islice(value.items(), 30)}
    most = 1 if value and isinstance(value[0], dict) else 2 if depth > 2 else 8
    return [_start(inner, depth - 1) for inner in value[:most]] + ["…"] * (len(value) > most)
