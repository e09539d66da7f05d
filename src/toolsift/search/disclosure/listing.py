"""A tool as a host or a provider is given it, and what such a list costs."""

from collections.abc import Iterable

from toolsift.base.jsonvalue import JsonObject, as_object, compact, decode, encode
from toolsift.base.tokens import estimate_tokens
from toolsift.catalog import Tool
from toolsift.catalog.schema import follow, nodes, references, without_unused_definitions


def listed_definition(tool: Tool) -> JsonObject:
    """A definition that no client chokes on, so that one odd tool cannot cost the whole list.

    It has no output schema, which a shaped result would break.
    """
    listed = {key: value for key, value in tool.definition.items() if _is_sound(key, value)}
    if "annotations" in listed:
        listed["annotations"] = {
            key: value
            for key, value in tool.annotations.items()
            if isinstance(
                value, bool if key.endswith("Hint") else str if key == "title" else object
            )
        }
    return {**listed, "name": tool.alias, "inputSchema": _sound_schema(tool.input_schema)}


_FIELD_TYPES = {"title": str, "description": str, "annotations": dict, "_meta": dict}


def _is_sound(key: str, value: object) -> bool:
    if key == "icons":
        return isinstance(value, list) and all(
            isinstance(as_object(i).get("src"), str) for i in value
        )
    # `execution` offers tasks, which do not pass through the gateway.
    return key not in ("outputSchema", "execution") and isinstance(
        value, _FIELD_TYPES.get(key, object)
    )


def _sound_schema(schema: JsonObject) -> JsonObject:
    sound = {**without_unused_definitions(schema), "type": "object"}
    if "properties" in sound:
        properties = as_object(sound["properties"]).items()
        sound["properties"] = {name: as_object(inner) for name, inner in properties}
    required = sound.get("required", [])
    if not isinstance(required, list) or not all(isinstance(name, str) for name in required):
        del sound["required"]
    if not isinstance(sound.get("$schema", ""), str):
        del sound["$schema"]
    if broken := {name for name in references(sound) if follow(name, sound) is None}:
        sound = decode(encode(sound))
        for node in list(nodes(sound)):
            if str(node.get("$ref")) in broken:
                del node["$ref"]
    return sound


def listing_tokens(tools: Iterable[Tool]) -> int:
    """The estimated cost of giving a model each tool's name, description and input schema."""
    shown = (
        {"name": tool.name, "description": tool.description, "inputSchema": tool.input_schema}
        for tool in tools
    )
    return sum(estimate_tokens(compact(definition)) for definition in shown)
