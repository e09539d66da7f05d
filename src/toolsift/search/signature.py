"""A schema as a short signature: `{id: string, limit?: integer = 5}`."""

import re
from collections.abc import Collection
from itertools import islice
from typing import Any

from toolsift.base.jsonvalue import JsonObject, as_object, compact
from toolsift.catalog import Tool
from toolsift.catalog.schema import follow
from toolsift.text.clip import clip

MAX_DEPTH = 4
_MAX_NODES = 400
_MAX_CHOICES = 24
_MAX_CHARACTERS = 1600
_MAX_RETURNS = 240


def signature(tool: Tool) -> str:
    return f"{tool.name}({arguments_outline(tool)[0]})"


def arguments_outline(tool: Tool, max_characters: int = _MAX_CHARACTERS) -> tuple[str, bool]:
    """The deepest outline that fits, and whether it shows the whole structure."""
    for depth in range(MAX_DEPTH, 0, -1):
        outline = _Outline(tool.input_schema)
        text = outline.of(tool.input_schema, depth)
        if len(text) <= max_characters:
            return (text if text.startswith(("{", "(")) else "{}"), outline.whole
    return clip(text, max_characters), False


def returns_outline(tool: Tool, seen: JsonObject | None) -> str:
    """The value that a script gets: as the tool declares it, or else as it has been seen."""
    root = schema = as_object(tool.definition.get("outputSchema"))
    fields = as_object(schema.get("properties"))
    # Server libraries wrap a bare value. A script gets it bare, and a text that is JSON parsed.
    inner = as_object(next(iter(fields.values()), None))
    if list(fields) == ["result"] or (len(fields) == 1 and inner.get("type") == "string"):
        schema = inner
    forms = [(root, schema), *([(seen, seen)] if seen else [])]
    for depth in range(MAX_DEPTH, 0, -1):
        texts = [_Outline(top, returned=True).of(one, depth) for top, one in forms]
        text = next((one for one in texts if "{" in one), texts[-1] if seen else "any")
        if len(text) <= _MAX_RETURNS:
            return "" if text in ("any", "object", "null") else text
    return clip(text, _MAX_RETURNS)


def parameter_notes(tool: Tool, max_characters: int) -> list[str]:
    """What each parameter's description adds to its name and type, required ones first."""
    properties, notes = as_object(tool.input_schema.get("properties")), []
    for name in _shown_first(properties, _required(tool.input_schema)):
        note = as_object(properties[name]).get("description")
        if isinstance(note, str) and _says_more(note[:_MAX_CHARACTERS], name):
            notes.append(f"{_key(name)}: {clip(note, max_characters)}")
    return notes


def _shown_first(properties: JsonObject, required: Collection[str]) -> list[str]:
    """Required ones first. No outline has room for more, so a huge schema costs no more time."""
    names = [*islice(properties, _MAX_NODES), *islice(required, _MAX_NODES)]
    known = (name for name in dict.fromkeys(names) if name in properties)
    return sorted(known, key=lambda name: name not in required)


def _says_more(note: str, name: str) -> bool:
    plain = {"the", "a", "an", "of", "to", "optional", "required", "name"}
    return any(word not in name.lower() for word in set(re.findall(r"\w+", note.lower())) - plain)


class _Outline:
    def __init__(self, root: JsonObject, *, returned: bool = False) -> None:
        self._returned = returned
        self._root = root
        self._nodes_left = _MAX_NODES
        self._open_references: list[str] = []
        self.whole = True

    def of(self, value: Any, depth: int) -> str:
        schema = as_object(value)
        self._nodes_left -= 1
        if self._nodes_left < 0:
            return self._cut("any")
        if isinstance(schema.get("$ref"), str):
            return self._referred(schema["$ref"], depth)
        if "const" in schema:
            return compact(schema["const"])
        if isinstance(schema.get("enum"), list):
            return self._choices(schema["enum"])
        own = self._typed(schema, depth)
        combined = self._combined(schema, depth)
        if combined and "properties" in schema:
            return own if combined == "any" else f"{own} & ({combined})"
        return combined or own

    def _cut(self, stand_in: str) -> str:
        self.whole = False
        return stand_in

    def _referred(self, reference: str, depth: int) -> str:
        if reference in self._open_references or len(self._open_references) > 20:
            return self._cut("object")
        self._open_references.append(reference)
        text = self.of(follow(reference, self._root), depth)
        self._open_references.pop()
        return text

    def _choices(self, choices: list[Any]) -> str:
        shown = [compact(choice) for choice in choices[:_MAX_CHOICES]]
        return "|".join(shown if len(shown) == len(choices) else [*shown, self._cut("…")])

    def _combined(self, schema: JsonObject, depth: int) -> str:
        for key, joint in (("anyOf", "|"), ("oneOf", "|"), ("allOf", " & ")):
            if isinstance(schema.get(key), list):
                branches = (self.of(branch, depth) for branch in schema[key][:_MAX_NODES])
                text = joint.join(dict.fromkeys(branches))
                return self._cut(text) if text == "any" else text
        return ""

    def _typed(self, schema: JsonObject, depth: int) -> str:
        implied = "object" if "properties" in schema else "array" if "items" in schema else "any"
        declared = schema.get("type", implied)
        kinds = declared[:7] if isinstance(declared, list) else [declared]
        return "|".join(self._kind(clip(str(kind), 20), schema, depth) for kind in kinds)

    def _kind(self, kind: str, schema: JsonObject, depth: int) -> str:
        if kind == "object":
            return self._object(schema, depth)
        if kind == "array":
            items = schema.get("prefixItems", schema.get("items"))
            if isinstance(items, list):
                return f"[{', '.join(self.of(item, depth) for item in items[:_MAX_CHOICES])}]"
            inner = self.of(items, depth)
            return f"({inner})[]" if "|" in inner and inner[-1] != "}" else f"{inner}[]"
        return kind + _bounds(kind, schema)

    def _object(self, schema: JsonObject, depth: int) -> str:
        properties = as_object(schema.get("properties"))
        if not properties:
            values = schema.get("additionalProperties") if self._returned and depth else None
            return f"{{[key]: {self.of(values, depth - 1)}}}" if as_object(values) else "object"
        if depth == 0:
            return self._cut("object")
        required = properties if self._returned else _required(schema)
        fields = []
        for name in _shown_first(properties, required):
            inner = properties[name]
            text = self.of(inner, depth - 1)
            if name in required and "default" not in as_object(inner):
                fields.append(f"{_key(name)}: {text}")
                continue
            default = as_object(inner).get("default")
            shown = "" if default in (None, "", [], {}) else f" = {clip(compact(default), 40)}"
            fields.append(f"{_key(name)}?: {text.removesuffix('|null')}{shown}")
        return "{" + ", ".join(fields) + "}"


def _bounds(kind: str, schema: JsonObject) -> str:
    if kind == "string":
        form, pattern = schema.get("format"), schema.get("pattern")
        if isinstance(form, str):
            return f"<{clip(form, 20)}>"
        short = isinstance(pattern, str) and len(pattern) <= 40 and pattern.isprintable()
        return f"</{pattern}/>" if short else ""
    # Generators fill in the limits of a double, which tell the model nothing.
    low, high = (
        f"{limit:g}" if isinstance(limit, int | float) and abs(limit) < 1e6 else ""
        for limit in (schema.get("minimum"), schema.get("maximum"))
    )
    return f"<{low}..{high}>" if kind in ("integer", "number") and (low or high) else ""


def _required(schema: JsonObject) -> Collection[str]:
    names = schema.get("required")
    listed = names[:_MAX_NODES] if isinstance(names, list) else ()
    return dict.fromkeys(name for name in listed if isinstance(name, str))


def _key(name: str) -> str:
    return name if re.fullmatch(r"[\w$.-]+", name) else compact(name)
