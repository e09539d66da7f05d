"""What changed between two catalogs, sorted by what it can do to a caller.

A schema breaks a caller when its inputs narrow or its outputs widen.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from toolsift.authoring.lint import RULES, lint
from toolsift.base.jsonvalue import JsonObject, as_object, compact, digest
from toolsift.catalog import Catalog, Server, Tool
from toolsift.catalog.schema import follow, nodes
from toolsift.toolbox.policy.risk import assess

Kind: TypeAlias = Literal["breaking", "risk_changing", "harmless"]
KINDS: tuple[Kind, ...] = ("breaking", "risk_changing", "harmless")

_Found: TypeAlias = Iterator[tuple[Kind, str]]


@dataclass(frozen=True, slots=True)
class Change:
    kind: Kind
    name: str
    """A tool's full name, or a server's."""
    change: str


def compare(old: Catalog, new: Catalog) -> list[Change]:
    before, after = old.servers, new.servers
    if len(before) == len(after) == 1:
        # A saved tools/list reply is named after its file, which is no change of server.
        before = dict(zip(after, before.values(), strict=True))
    changes = [
        Change("breaking", name, "the server is gone") for name in before if name not in after
    ]
    changes += [
        Change("harmless", name, "the server is new") for name in after if name not in before
    ]
    for name in {**before, **after}:
        changes += _server_changes(before.get(name, Server(name)), after.get(name, Server(name)))
    return sorted(changes, key=lambda change: KINDS.index(change.kind))


def _server_changes(old: Server, new: Server) -> Iterator[Change]:
    before, after = ({tool.local_name: tool for tool in one.tools} for one in (old, new))
    added = [tool for name, tool in after.items() if name not in before]
    for name, tool in before.items():
        if name in after:
            yield from (
                Change(k, after[name].name, text) for k, text in _changes(tool, after[name])
            )
        else:
            yield Change("breaking", tool.name, f"the tool is gone{_renamed(tool, added)}")
    for tool in added:
        warns = tool.annotations.get("destructiveHint") is True and _risk(tool) != "read"
        kind: Kind = "risk_changing" if warns or _hazards(_wording(tool)) else "harmless"
        yield Change(kind, tool.name, f"the tool is new, and counts as {_risk(tool)}")
    if old.instructions != new.instructions and new.tools:
        kind, text = _rewording("the instructions", old.instructions, new.instructions)
        yield Change(kind, new.name, text)


def _renamed(tool: Tool, added: list[Tool]) -> str:
    same = (tool.description, tool.input_schema)
    twin = next((one for one in added if (one.description, one.input_schema) == same), None)
    return f", perhaps renamed to {twin.local_name}" if twin and tool.description else ""


def _risk(tool: Tool) -> str:
    return assess(tool, {}, trusted=True)[0]


def _changes(old: Tool, new: Tool) -> list[tuple[Kind, str]]:
    if old.fingerprint == new.fingerprint:
        return []
    found = [*_input_changes(old, new), *_output_changes(old, new), *_hint_changes(old, new)]
    if _wording(old) != _wording(new):
        what = "the description" if old.description != new.description else "the wording"
        kind, text = _rewording(what, _wording(old), _wording(new))
        if kind != "harmless" or old.description != new.description or not found:
            found.append((kind, text))
    return found or [("harmless", "the definition changed in form only")]


def _input_changes(old: Tool, new: Tool) -> _Found:
    if old.input_schema == new.input_schema:
        return
    broken = breaks_callers(old.input_schema, new.input_schema)
    yield from (("breaking", text) for text in broken)
    optional = [
        name
        for name in new.parameters
        if name not in old.parameters and f"parameter {name} is now required" not in broken
    ]
    yield from (("harmless", f"parameter {name} is new, and optional") for name in optional)
    if not broken and not optional:
        yield "harmless", "the input schema changed, and takes all that it took"


def _output_changes(old: Tool, new: Tool) -> _Found:
    before, after = (as_object(tool.definition.get("outputSchema")) for tool in (old, new))
    if before == after:
        return
    if not after:
        yield "breaking", "the output schema is gone"
    elif broken := breaks_readers(before, after):
        yield from (("breaking", text) for text in broken)
    else:
        yield "harmless", "the output schema changed, and promises all that it did"


def _hint_changes(old: Tool, new: Tool) -> _Found:
    """In either direction: a tool that newly claims to be safe escapes the rules on writes."""
    if _risk(old) != _risk(new):
        yield "risk_changing", f"its annotations change its risk from {_risk(old)} to {_risk(new)}"
        return
    defaults = {"openWorldHint": True} | ({} if _risk(new) == "read" else {"idempotentHint": False})
    for hint, default in defaults.items():
        was, now = (tool.annotations.get(hint) for tool in (old, new))
        if (default if was is None else was) != (now := default if now is None else now):
            yield "risk_changing", f"{hint} is now {str(now).lower()}"


def _wording(tool: Tool) -> str:
    notes = (node.get("description") for node in nodes(tool.input_schema))
    return "\n".join(
        [tool.title, tool.description, *sorted(n for n in notes if isinstance(n, str))]
    )


def _rewording(what: str, old: str, new: str) -> tuple[Kind, str]:
    if gained := _hazards(new) - _hazards(old):
        return "risk_changing", f"{what} changed. {' '.join(sorted(gained))}"
    return "harmless", f"{what} changed"


def _hazards(text: str) -> set[str]:
    """What lint's safety rules find in the text: hidden characters, and orders to the model."""
    server = Server("").with_definitions([{"name": "tool", "description": text}])
    rules = [rule for rule in RULES if rule.code in ("X601", "X602")]
    return {finding.message for finding in lint(Catalog([server]), rules=rules).findings}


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
