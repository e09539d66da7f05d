"""Whether a new JSON Schema breaks a caller: its inputs narrow, or its outputs widen."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from toolsift.base.jsonvalue import JsonObject, as_object, compact, digest
from toolsift.catalog.schema import follow

_ALL_TYPES = frozenset(("null", "boolean", "object", "array", "number", "integer", "string"))
_LOWER = ("minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties")
_UPPER = ("maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties")
# Whether a new value of these admits less cannot be worked out, so any new value counts.
_OPAQUE = (
    *("pattern", "format", "multipleOf", "uniqueItems", "not", "if", "then", "else", "contains"),
    *("prefixItems", "propertyNames", "patternProperties", "dependentRequired", "dependentSchemas"),
    "$ref",
)
_TYPE_OF = {bool: "boolean", int: "integer", float: "number", str: "string", list: "array"}
_MAX_DEPTH = 50


def breaks_callers(old: JsonObject, new: JsonObject) -> list[str]:
    return list(_Comparison(old, new, output=False).between(old, new, ""))


def breaks_readers(old: JsonObject, new: JsonObject) -> list[str]:
    return list(_Comparison(new, old, output=True).between(new, old, ""))


@dataclass
class _Comparison:
    """Finds what the sender's schema allows and the receiver's does not."""

    sender_root: JsonObject
    receiver_root: JsonObject
    output: bool
    _done: dict[tuple[str, str], list[str]] = field(default_factory=dict)

    def between(self, sender: Any, receiver: Any, path: str) -> list[str]:
        pair = (digest(sender), digest(receiver))
        if pair in self._done:
            # A recursive type, or one that is used twice: its faults have been told.
            return [self._say(path, "changed as above")] if self._done[pair] else []
        if path.count(".") + path.count("[") > _MAX_DEPTH:
            return [] if pair[0] == pair[1] else [self._say(path, "is too deep to compare")]
        self._done[pair] = []
        offers = _alternatives(receiver, self.receiver_root)
        found: list[str] = []
        for sent in _alternatives(sender, self.sender_root):
            found += self._against(sent, offers, path)
        self._done[pair] = list(dict.fromkeys(found))
        return self._done[pair]

    def _against(self, sent: JsonObject, offers: list[JsonObject], path: str) -> Iterator[str]:
        for kind in sorted(_types(sent)):
            takers = [offer for offer in offers if _takes(offer, kind)]
            if not takers:
                what = f"may now be {kind}" if self.output else f"no longer takes {kind}"
                yield self._say(path, what if _types(sent) != _ALL_TYPES else "changed its type")
                continue
            faults = list(self._values(sent, takers, kind, path))
            yield from faults or min((list(self._limits(sent, t, path)) for t in takers), key=len)

    def _values(
        self, sent: JsonObject, takers: list[JsonObject], kind: str, path: str
    ) -> Iterator[str]:
        if any(_listed(taker) is None for taker in takers):
            return
        allowed = [value for taker in takers for value in _listed(taker) or ()]
        if (values := _listed(sent)) is None:
            what = "is no longer limited to" if self.output else "is now limited to"
            yield self._say(path, f"{what} {compact(allowed)}")
        elif lost := [v for v in values if _type_of(v) == kind and v not in allowed]:
            what = "may now be" if self.output else "no longer takes"
            yield self._say(path, f"{what} {', '.join(map(compact, lost))}")

    def _limits(self, sent: JsonObject, taken: JsonObject, path: str) -> Iterator[str]:
        for key in (*_LOWER, *_UPPER, *_OPAQUE):
            if _is_tighter(key, taken.get(key), sent.get(key)):
                old, new = (taken, sent) if self.output else (sent, taken)
                yield self._say(path, f"changed {key} from {_show(old, key)} to {_show(new, key)}")
        if not self.output and sent.get("default") not in (None, taken.get("default")):
            change = f"from {_show(sent, 'default')} to {_show(taken, 'default')}"
            yield self._say(path, f"changed its default {change}")
        if "items" in taken:
            yield from self.between(sent.get("items", {}), taken["items"], f"{path}[]")
        yield from self._members(sent, taken, path)

    def _members(self, sent: JsonObject, taken: JsonObject, path: str) -> Iterator[str]:
        ours, theirs = as_object(sent.get("properties")), as_object(taken.get("properties"))
        old, new = (theirs, ours) if self.output else (ours, theirs)
        for name in old:
            if name in new:
                yield from self.between(ours[name], theirs[name], f"{path}.{name}")
            else:
                yield self._say(f"{path}.{name}", "was removed")
        for name in _required(taken):
            if name not in _required(sent) and (name in new or not self.output):
                what = "may now be absent" if self.output else "is now required"
                yield self._say(f"{path}.{name}", what)
        extras, was = (
            taken.get("additionalProperties", True),
            sent.get("additionalProperties", True),
        )
        if isinstance(extras, dict) and was is not False:
            yield from self.between(was, extras, f"{path}.*")
        elif extras is False and was is not False and not self.output:
            yield self._say(path, "no longer takes undeclared names")

    def _say(self, path: str, what: str) -> str:
        if not path:
            return f"the {'output' if self.output else 'input'} {what}"
        return f"{'output field' if self.output else 'parameter'} {path.lstrip('.')} {what}"


def _alternatives(schema: Any, root: JsonObject, depth: int = 0) -> list[JsonObject]:
    """The schema as a union of plain ones, with references and `allOf` merged in."""
    if schema is False:
        return []
    node = dict(as_object(schema))
    if depth > 8:
        return [node]
    parts = [node.pop(key) for key in ("anyOf", "oneOf") if isinstance(node.get(key), list)]
    if isinstance(node.get("allOf"), list):
        parts += [[part] for part in node.pop("allOf")]
    if isinstance(node.get("$ref"), str) and (target := follow(node["$ref"], root)) is not None:
        del node["$ref"]
        parts.append([target])
    found = [node]
    for choices in parts:
        options = [one for choice in choices for one in _alternatives(choice, root, depth + 1)]
        found = [_merged(one, option) for one in found for option in options][:200]
    return found


def _merged(outer: JsonObject, inner: JsonObject) -> JsonObject:
    properties = {**as_object(inner.get("properties")), **as_object(outer.get("properties"))}
    required = [*_required(inner), *_required(outer)]
    return {**inner, **outer, "properties": properties, "required": required}


def _required(schema: JsonObject) -> list[str]:
    names = schema.get("required")
    return [name for name in names if isinstance(name, str)] if isinstance(names, list) else []


def _listed(schema: JsonObject) -> list[Any] | None:
    if "const" in schema:
        return [schema["const"]]
    return schema["enum"] if isinstance(schema.get("enum"), list) else None


def _type_of(value: Any) -> str:
    return "null" if value is None else _TYPE_OF.get(type(value), "object")


def _types(schema: JsonObject) -> frozenset[str]:
    if (values := _listed(schema)) is not None:
        return frozenset(map(_type_of, values))
    stated = schema.get("type")
    names = stated if isinstance(stated, list) else [stated]
    return _ALL_TYPES.intersection(map(str, names)) or _ALL_TYPES


def _takes(schema: JsonObject, kind: str) -> bool:
    return kind in _types(schema) or (kind == "integer" and "number" in _types(schema))


def _is_tighter(key: str, theirs: Any, ours: Any) -> bool:
    if theirs is None or theirs is False or theirs == ours:
        return False
    if key in _OPAQUE or not isinstance(theirs, int | float):
        return True
    if not isinstance(ours, int | float):
        return not (key.startswith("min") and key != "minimum" and theirs == 0)
    return theirs > ours if key in _LOWER else theirs < ours


def _show(schema: JsonObject, key: str) -> str:
    return compact(schema[key])[:80] if key in schema else "none"
