"""Reading a JSON Schema without changing it: local references and declared names."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from toolsift.base.jsonvalue import JsonObject, as_object

_DEFINITIONS = ("$defs", "definitions")


def follow(reference: str, root: JsonObject) -> Any:
    """What a `#/...` pointer or a local anchor names, or None."""
    if not reference.startswith("#"):
        return next((node for node in nodes(root) if node.get("$id") == reference), None)
    fragment = unquote(reference[1:])
    if fragment and not fragment.startswith("/"):
        names = ("$anchor", "$dynamicAnchor")
        anchored = (
            node
            for node in nodes(root)
            if fragment in map(node.get, names) or reference in (node.get("$id"), node.get("id"))
        )
        return next(anchored, None)
    target: Any = root
    for step in fragment.split("/")[1:]:
        if isinstance(target, list) and step.isdecimal() and int(step) < len(target):
            target = target[int(step)]
        else:
            target = as_object(target).get(step.replace("~1", "/").replace("~0", "~"))
    return target


def nodes(value: Any) -> Iterator[JsonObject]:
    """Every object inside the value, itself included."""
    waiting = [value]
    while waiting:
        node = waiting.pop()
        if isinstance(node, dict):
            yield node
            waiting.extend(node.values())
        elif isinstance(node, list):
            waiting.extend(node)


def references(value: Any) -> set[str]:
    found = (node.get(key) for node in nodes(value) for key in ("$ref", "$dynamicRef"))
    return {reference for reference in found if isinstance(reference, str)}


def in_place(schema: JsonObject, root: JsonObject) -> list[JsonObject]:
    """The subschemas that apply to the same value as this one."""
    found = [schema.get(key) for key in ("if", "then", "else", "not")]
    for key in ("allOf", "anyOf", "oneOf"):
        found.extend(schema[key] if isinstance(schema.get(key), list) else ())
    for key in ("dependentSchemas", "dependencies"):
        found.extend(as_object(schema.get(key)).values())
    for key in ("$ref", "$dynamicRef", "$recursiveRef"):
        if isinstance(schema.get(key), str):
            found.append(follow(schema[key], root))
    return [node for node in found if isinstance(node, dict)]


def with_branches(schema: JsonObject, root: JsonObject) -> list[JsonObject]:
    """The schema and, once each, all that applies in its place."""
    found = [schema]
    seen = {id(schema)}
    for node in found:
        for branch in in_place(node, root):
            if id(branch) not in seen:
                seen.add(id(branch))
                found.append(branch)
    return found


def without_unused_definitions(schema: JsonObject) -> JsonObject:
    """Some servers attach every definition of their API to every tool."""
    body = {key: value for key, value in schema.items() if key not in _DEFINITIONS}
    if len(body) == len(schema):
        return schema
    used: set[str] = set()
    waiting = references(body)
    while waiting:
        reference = "/".join(unquote(waiting.pop()).split("/")[:3])
        if reference != "#" and not reference.startswith("#/"):
            return schema  # An anchor or an id may live in any definition.
        if reference not in used and reference != "#":
            used.add(reference)
            waiting |= references(follow(reference, schema))
    for key in _DEFINITIONS:
        kept = {
            name: definition
            for name, definition in as_object(schema.get(key)).items()
            if {f"#/{key}", f"#/{key}/{name.replace('~', '~0').replace('/', '~1')}"} & used
        }
        if kept:
            body[key] = kept
    return body
