"""The fingerprint in an overlay's entry: all of a definition that words about it depend on.

Words stay true when a schema only spells out what the tool did anyway, as with a new `enum`. They
may not when such a detail changes or goes. So a fingerprint is a digest of the definition without
its details, then a checksum of each detail, and it holds while the digest and those details do.
"""

from collections.abc import Collection, Iterator
from itertools import combinations
from typing import Any

from toolsift.base.jsonvalue import JsonObject, as_object, digest
from toolsift.catalog.schema import follow, nodes
from toolsift.catalog.tool import Tool

_DETAILS = ("enum", "const", "format", "pattern")
_IDLE = ("title", "examples")
_DEFINITIONS = ("$defs", "definitions")
_SUBSCHEMAS = ("items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf")
_MOST_ANNOTATIONS_TRIED = 6


def wording_fingerprint(tool: Tool) -> str:
    stated = tool.original
    details: list[Any] = [["title", stated["title"]]] if stated.get("title") else []
    # Frameworks wrap any return value in `result`; only named fields say something.
    results = (as_object(node.get("properties")) for node in nodes(stated.get("outputSchema")))
    if fields := sorted({name for each in results for name in each} - {"result"}):
        details.append(["returns", fields])
    schema = _without(as_object(stated.get("inputSchema")), (*_DETAILS, *_IDLE), details)
    outline = digest([stated["name"], stated.get("description"), schema])[:16]
    return "-".join([outline, *sorted({digest(each)[:6] for each in details})])


def still_holds(fingerprint: str, tool: Tool) -> bool:
    outline, *details = fingerprint.split("-")
    outline_now, *details_now = wording_fingerprint(tool).split("-")
    if outline == outline_now:
        return set(details) <= set(details_now)
    return not details and fingerprint in _released_fingerprints(tool)


def _released_fingerprints(tool: Tool) -> Iterator[str]:
    """Release 0.1 took the whole definition: here as it may have been before it gained details."""
    yield tool.fingerprint
    stated = [tool.original]
    if schema := as_object(tool.original.get("inputSchema")):
        plainer = (_without(schema, keywords, []) for keywords in (["enum"], _DETAILS))
        stated += [{**tool.original, "inputSchema": each} for each in plainer if each != schema]
    now = list(as_object(tool.original.get("annotations")).items())[:_MOST_ANNOTATIONS_TRIED]
    earlier = [dict(some) for size in range(len(now) + 1) for some in combinations(now, size)]
    for definition in stated:
        for annotations in (None, *earlier):
            yield Tool.of(tool.server, {**definition, "annotations": annotations}).fingerprint


def _without(root: JsonObject, keywords: Collection[str], details: list[Any]) -> Any:
    """The schema less those keywords. Each detail that it had is added to `details`."""

    def is_plain(schema: Any) -> bool:
        return isinstance(schema, dict) and not schema.keys() & {"$ref", "properties", *_SUBSCHEMAS}

    def strip(node: Any, place: tuple[str, ...]) -> Any:
        if isinstance(node, list):
            return [strip(each, place) for each in node]
        if not isinstance(node, dict):
            return node
        # A Python `Enum` is a definition of its own, where a `Literal` is written in place.
        if isinstance(to := node.get("$ref"), str) and is_plain(target := follow(to, root)):
            node = {**target, **{key: value for key, value in node.items() if key != "$ref"}}
        kept = {}
        for key, value in node.items():
            if key in keywords:
                found = sorted(map(digest, value)) if isinstance(value, list) else value
                details.extend([[place, key, found]] * (key in _DETAILS))
            elif key in ("properties", *_DEFINITIONS) and isinstance(value, dict):
                named = {n: s for n, s in value.items() if key == "properties" or not is_plain(s)}
                if named or key == "properties":
                    kept[key] = {name: strip(each, (*place, name)) for name, each in named.items()}
            else:
                kept[key] = strip(value, place) if key in _SUBSCHEMAS else value
        return kept

    return strip(root, ())
