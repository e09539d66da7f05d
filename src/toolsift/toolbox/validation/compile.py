"""Compiles a server's schema, however odd, without a fetch and within bounds."""

from typing import Any, Protocol

import jsonschema_rs

from toolsift.base.jsonvalue import JsonObject, as_object, decode, encode
from toolsift.catalog.schema import follow, in_place, nodes, references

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


class Compiled(Protocol):
    def is_valid(self, instance: Any, /) -> bool: ...
    def iter_errors(self, instance: Any, /) -> Any: ...


def compile_schema(schema: JsonObject) -> Compiled | None:
    """The declared draft, else the first that reads it. None if no draft does."""
    if len(encode(schema)) > MAX_SCHEMA_BYTES:
        return None
    return _compile(schema) or _compile(_without_broken_parts(schema))


def _compile(schema: JsonObject) -> Compiled | None:
    undeclared = {key: value for key, value in schema.items() if key != "$schema"}
    for build, source in (
        (jsonschema_rs.validator_for, schema),
        (jsonschema_rs.Draft202012Validator, undeclared),
        (jsonschema_rs.Draft7Validator, undeclared),
        (jsonschema_rs.Draft4Validator, undeclared),
    ):
        try:
            return build(source, **_OPTIONS)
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
    outline = {"required": list(dict.fromkeys(names)), "properties": typed}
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
