"""Compiles a server's schema, however odd, without a fetch and within bounds."""

import re
from contextlib import suppress
from itertools import islice
from typing import Any, Protocol

import jsonschema_rs

from toolsift.base.jsonvalue import JsonObject, as_object, compact, decode, encode
from toolsift.catalog.schema import follow, in_place, nodes, references
from toolsift.toolbox.timelimit import backtracking_search

MAX_SCHEMA_BYTES = 1_000_000
MAX_WORK = 20_000
"""How many subschemas may apply to one value, once references are followed."""

_OPTIONS: dict[str, Any] = {
    "offline": True,
    # A format is a note in every draft's default, and servers accept more than it names.
    "validate_formats": False,
    "pattern_options": jsonschema_rs.FancyRegexOptions(backtrack_limit=100_000),
}
_TYPES = {"string", "number", "integer", "boolean", "array", "object", "null"}
_MAX_TYPED_NAMES = 2000
_BACKTRACKS = re.compile(r"\(\?<?[=!>]|\\[1-9k]")
"""A look-around or a backreference. Any other pattern runs in linear time."""


class Compiled(Protocol):
    def is_valid(self, instance: Any, /) -> bool: ...
    def iter_errors(self, instance: Any, /) -> Any: ...


class _LimitedPattern:
    """The `pattern` keyword, for a schema in which some pattern backtracks.

    The library's own limit is for each value, and does not count the work inside a look-around.
    A value that cannot be judged in time passes: its server checks it anyway.
    """

    def __init__(self, parent: JsonObject, pattern: Any, path: Any) -> None:
        self._pattern = str(pattern)
        self._in_python = re.sub(r"\\k<(\w+)>", r"(?P=\1)", self._pattern)
        backtracks = _BACKTRACKS.search(self._pattern)
        self._linear = None if backtracks else _compile({"pattern": self._pattern})

    def validate(self, instance: Any) -> None:
        if isinstance(instance, str) and self._refuses(instance):
            raise ValueError(f'{compact(instance)} does not match "{self._pattern}"')

    def _refuses(self, text: str) -> bool:
        if self._linear is not None:
            return not self._linear.is_valid(text)
        with suppress(ValueError):
            return backtracking_search(self._in_python, text) is False
        return False


def backtracks_on_names(schema: JsonObject) -> bool:
    """Such a pattern cannot be given a time limit, so it is tried only on a few short names."""
    keyed = (as_object(node.get("patternProperties")) for node in nodes(schema))
    return any(_BACKTRACKS.search(pattern) for patterns in keyed for pattern in patterns)


def compile_schema(schema: JsonObject) -> Compiled | None:
    """The declared draft, else the first that reads it. None if no draft does."""
    if len(encode(schema)) > MAX_SCHEMA_BYTES:
        return None
    return _compile(schema) or _compile(_without_broken_parts(schema))


def _compile(schema: JsonObject) -> Compiled | None:
    undeclared = {key: value for key, value in schema.items() if key != "$schema"}
    patterns = (node["pattern"] for node in nodes(schema) if isinstance(node.get("pattern"), str))
    keywords: Any = {"pattern": _LimitedPattern} if any(map(_BACKTRACKS.search, patterns)) else None
    for build, source in (
        (jsonschema_rs.validator_for, schema),
        (jsonschema_rs.Draft202012Validator, undeclared),
        (jsonschema_rs.Draft7Validator, undeclared),
        (jsonschema_rs.Draft4Validator, undeclared),
    ):
        try:
            return build(source, keywords=keywords, **_OPTIONS)
        except (ValueError, jsonschema_rs.ReferencingError):
            continue
    return None


def _without_broken_parts(schema: JsonObject) -> JsonObject:
    """A copy where a remote or dangling reference, or a bad pattern, accepts anything."""
    copy: JsonObject = decode(encode(schema))
    broken = {reference for reference in references(copy) if follow(reference, copy) is None}
    for node in list(nodes(copy)):
        if isinstance(node.get("$ref"), str) and node["$ref"] in broken:
            del node["$ref"]
        if isinstance(node.get("pattern"), str) and not _compile({"pattern": node["pattern"]}):
            del node["pattern"]
    return copy


def compile_outline(schema: JsonObject) -> Compiled:
    """Only the required names and the plain types: for a schema that cannot be used whole."""
    required = schema.get("required")
    names = [n for n in required if isinstance(n, str)] if isinstance(required, list) else []
    kinds = {n: as_object(p).get("type") for n, p in as_object(schema.get("properties")).items()}
    typed = {name: {"type": kind} for name, kind in kinds.items() if str(kind) in _TYPES}
    # Compiling holds the GIL, so its work is bounded.
    outline = {
        "required": list(dict.fromkeys(names))[:_MAX_TYPED_NAMES],
        "properties": dict(islice(typed.items(), _MAX_TYPED_NAMES)),
    }
    return _compile(outline) or jsonschema_rs.Draft202012Validator({})


def affordable_depth(schema: JsonObject, deepest: int) -> int:
    """How deep a value may be before references multiply the work past `MAX_WORK`; -1 if none."""
    if not references(schema):
        return deepest
    known: dict[tuple[int, int], int] = {}

    def work(node: JsonObject, depth: int) -> int:
        key = (id(node), depth)
        if key not in known:
            known[key] = MAX_WORK  # What a loop that consumes no input costs.
            here = sum(work(branch, depth) for branch in in_place(node, schema))
            named = [work(child, depth - 1) for child in _named_children(node)] if depth else []
            rest = [work(child, depth - 1) for child in _other_children(node)] if depth else []
            known[key] = min(MAX_WORK, 1 + here + max(named, default=0) + sum(rest))
        return known[key]

    try:
        return next((d - 1 for d in range(deepest + 1) if work(schema, d) >= MAX_WORK), deepest)
    except RecursionError:
        return -1


def _named_children(node: JsonObject) -> list[JsonObject]:
    """Subschemas of which at most one applies to any child value."""
    found = list(as_object(node.get("properties")).values())
    for key in ("items", "prefixItems", "additionalItems", "additionalProperties"):
        found.extend(node[key] if isinstance(node.get(key), list) else [node.get(key)])
    return [child for child in found if isinstance(child, dict)]


def _other_children(node: JsonObject) -> list[JsonObject]:
    keys = ("contains", "propertyNames", "unevaluatedItems", "unevaluatedProperties")
    found = [*as_object(node.get("patternProperties")).values(), *map(node.get, keys)]
    return [child for child in found if isinstance(child, dict)]
