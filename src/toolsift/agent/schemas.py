"""MCP definitions in each provider's format, reshaped only where it would refuse them.

Every call is still validated against the tool's own schema, so a looser one here is safe.
"""

import hashlib
import re
from typing import Any

from toolsift.base.jsonvalue import JsonObject, as_object
from toolsift.catalog.providers import (
    COMBINERS,
    RULES,
    ProviderRules,
    arrays_without_items,
    refused_parameters,
)
from toolsift.catalog.schema import follow

_MAX_BRANCH_DEPTH = 8


def chat_tool(definition: JsonObject) -> JsonObject:
    """For OpenAI's Chat Completions."""
    return {"type": "function", "function": _function(definition, RULES["openai"], "parameters")}


def responses_tool(definition: JsonObject) -> JsonObject:
    """For OpenAI's Responses, which tries strict mode unless it is told not to."""
    function = _function(definition, RULES["openai"], "parameters")
    return {"type": "function", **function, "strict": False}


def anthropic_tool(definition: JsonObject) -> JsonObject:
    return _function(definition, RULES["anthropic"], "input_schema")


def _function(definition: JsonObject, rules: ProviderRules, schema_key: str) -> JsonObject:
    description = definition.get("description")
    return {
        "name": definition["name"],
        "description": description if isinstance(description, str) else "",
        schema_key: fit_schema(as_object(definition.get("inputSchema")), rules),
    }


def fit_schema(schema: JsonObject, rules: ProviderRules) -> JsonObject:
    """An object schema with properties, whose names and references the provider takes."""
    flat = _flatten(schema, rules)
    names = _stand_ins(flat, rules)
    if names:
        flat["properties"] = {names.get(key, key): part for key, part in flat["properties"].items()}
        flat["required"] = [names.get(key, key) for key in flat.get("required", [])]
    repaired: JsonObject = _without_dead_references(flat, flat)  # A copy, to its last leaf.
    for _, array in arrays_without_items(repaired) if rules.arrays_need_items else ():
        array["items"] = {}
    return repaired


def own_arguments(arguments: JsonObject, schema: JsonObject, rules: ProviderRules) -> JsonObject:
    """Arguments written for `fit_schema(schema)`, under the names that the tool knows."""
    names = _stand_ins(_flatten(schema, rules), rules)
    originals = {stand_in: name for name, stand_in in names.items()}
    return {originals.get(key, key): value for key, value in arguments.items()}


def _stand_ins(schema: JsonObject, rules: ProviderRules) -> dict[str, str]:
    def stand_in(name: str) -> str:
        mark = hashlib.sha256(name.encode(errors="surrogatepass")).hexdigest()[:4]
        return f"{re.sub(r'[^A-Za-z0-9_]', '', name)[:58]}_{mark}"

    return {name: stand_in(name) for name in refused_parameters(schema, rules)}


def _flatten(schema: JsonObject, rules: ProviderRules) -> JsonObject:
    lifted = ("$ref", *rules.refused_at_root)
    properties: JsonObject = {}
    required: list[str] = []
    seen: set[int] = set()

    def gather(node: JsonObject, binding: bool, depth: int) -> None:
        if id(node) in seen or depth > _MAX_BRANCH_DEPTH:
            return
        seen.add(id(node))
        for name, part in as_object(node.get("properties")).items():
            known = properties.setdefault(name, part)
            if known != part and not binding:
                properties[name] = {"anyOf": [known, part]}
        if binding and isinstance(node.get("required"), list):
            required.extend(name for name in node["required"] if isinstance(name, str))
        for keyword in lifted:
            for branch in _branches(node, keyword, schema):
                gather(branch, binding and keyword in ("$ref", "allOf"), depth + 1)

    gather(schema, True, 0)
    kept = {
        key: part for key, part in schema.items() if key not in (*lifted, "required", "$schema")
    }
    flat = {**kept, "type": "object", "properties": properties}
    return {**flat, "required": list(dict.fromkeys(required))} if required else flat


def _branches(node: JsonObject, keyword: str, root: JsonObject) -> list[JsonObject]:
    value = node.get(keyword)
    if keyword == "$ref":
        return [as_object(follow(value, root))] if isinstance(value, str) else []
    return (
        [as_object(branch) for branch in value]
        if keyword in COMBINERS and isinstance(value, list)
        else []
    )


def _without_dead_references(node: Any, root: JsonObject) -> Any:
    """One reference that leads nowhere would fail the request for every tool in it."""
    if isinstance(node, list):
        return [_without_dead_references(item, root) for item in node]
    if not isinstance(node, dict):
        return node
    return {
        key: _without_dead_references(value, root)
        for key, value in node.items()
        if not (key == "$ref" and isinstance(value, str) and follow(value, root) is None)
    }
