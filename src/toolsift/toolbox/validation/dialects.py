"""Reads a schema as its generator meant it, where JSON Schema's own reading would refuse more."""

from typing import Any

from toolsift.base.jsonvalue import JsonObject, as_object

_MAPS = ("properties", "patternProperties", "$defs", "definitions", "dependentSchemas")
_SUBSCHEMAS = (
    *("items", "prefixItems", "additionalItems", "additionalProperties", "contains"),
    *("allOf", "anyOf", "oneOf", "then", "else"),
)
"""Not `if` and `not`: to loosen those would tighten the whole."""
_APPLICATORS = ("$ref", "allOf", "anyOf", "oneOf", "const")
_NOTES = ("contentEncoding", "contentMediaType")
"""Drafts 6 and 7 let a validator enforce these, and no server's does."""

_TYPES: dict[str, type | tuple[type, ...]] = {
    "string": str,
    "integer": (int, float),
    "number": (int, float),
    "boolean": bool,
    "array": list,
    "object": dict,
    "null": type(None),
}
_TYPE_ALIASES = {
    "str": "string",
    "int": "integer",
    "float": "number",
    "double": "number",
    "bool": "boolean",
    "list": "array",
    "dict": "object",
}


def as_json_schema(schema: Any) -> Any:
    """A copy in plain JSON Schema, which accepts at least what the original does."""
    if isinstance(schema, list):
        return [as_json_schema(branch) for branch in schema]
    if not isinstance(schema, dict):
        return schema
    # Go and .NET write an unset keyword as null.
    node = {
        key: value
        for key, value in schema.items()
        if key not in _NOTES and (value is not None or key in ("const", "default"))
    }
    for key in node.keys() & _MAPS:
        node[key] = {name: as_json_schema(inner) for name, inner in as_object(node[key]).items()}
    for key in node.keys() & _SUBSCHEMAS:
        node[key] = as_json_schema(node[key])
    # OpenAPI 3.0 keeps its definitions here.
    if isinstance(components := as_object(node.get("components")).get("schemas"), dict):
        node["components"] = {"schemas": {n: as_json_schema(s) for n, s in components.items()}}
    for rewrite in (_types, _bounds, _required, _combinations, _nullable):
        rewrite(node)
    return node


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _types(node: JsonObject) -> None:
    """`STRING` and `int` name types too. One that names none, such as `file`, allows any."""
    names = [str(name).lower() for name in _listed(node.pop("type", []))]
    names = list(dict.fromkeys(_TYPE_ALIASES.get(name, name) for name in names))
    if not names or not all(name in _TYPES for name in names):
        return
    node["type"] = names if len(names) > 1 else names[0]
    # An enum that no value of the type could meet was meant for its items, or for its text.
    options = _listed(node.get("enum"))
    if not any(isinstance(option, _TYPES[name]) for option in options for name in names):
        node.pop("enum", None)


def _bounds(node: JsonObject) -> None:
    """OpenAPI 3.0 marks a bound as exclusive with a flag, whatever draft is declared around it."""
    for flag, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if isinstance(node.get(flag), bool) and node.pop(flag) and bound in node:
            node[flag] = node.pop(bound)


def _required(node: JsonObject) -> None:
    """A request need not hold what only the server sets, or what defaults to nothing."""
    names, properties = node.pop("required", None), node.get("properties", {})
    if isinstance(names, list):
        described = ((name, as_object(properties.get(name))) for name in map(str, names))
        node["required"] = list(
            dict.fromkeys(
                name
                for name, inner in described
                if inner.get("readOnly") is not True and inner.get("default", ...) is not None
            )
        )


def _combinations(node: JsonObject) -> None:
    # Generators write any union as `oneOf`, and leave overlaps to a discriminator or to order.
    if "oneOf" in node and "anyOf" not in node:
        node["anyOf"] = node.pop("oneOf")
    # Closed parts of an intersection would each forbid the others' fields.
    if len(parts := _listed(node.get("allOf"))) > 1:
        for part in map(as_object, parts):
            if part.get("additionalProperties") is False:
                del part["additionalProperties"]


def _nullable(node: JsonObject) -> None:
    if node.get("nullable") is not True and node.get("x-nullable") is not True:
        return
    for key, null in (("type", "null"), ("enum", None)):
        if key in node and null not in _listed(node[key]):
            node[key] = [*_listed(node[key]), null]
    if applied := {key: node.pop(key) for key in _APPLICATORS if key in node}:
        node["anyOf"] = [applied, {"type": "null"}]
