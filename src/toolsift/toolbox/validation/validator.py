"""Checks arguments against a tool's schema, and words each fault so that it can be repaired."""

from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any

from toolsift.base.jsonvalue import JsonObject, as_object, compact, nested_deeper_than
from toolsift.catalog.names import nearest_names
from toolsift.catalog.schema import nodes, with_branches
from toolsift.toolbox.validation.arguments import MAX_NESTING

if TYPE_CHECKING:
    from toolsift.toolbox.validation.compile import Compiled

MAX_PROBLEMS = 20
_LONGEST_PROBLEM = 400
_NEAR = 60
_SLIP = 80
_SHORT_NAMES = 300


class Validator:
    """With `strict`, a top-level name that the schema does not declare is a fault.

    Without it, only one that looks like a slip for an absent parameter is: a server that ignored
    a misspelt filter would answer with the wrong data.
    """

    def __init__(self, schema: JsonObject, *, strict: bool = False) -> None:
        from toolsift.toolbox.validation.compile import (
            affordable_depth,
            backtracks_on_names,
            compile_schema,
        )

        self._schema = schema
        self._depth = affordable_depth(schema, MAX_NESTING)
        self._whole = compile_schema(schema) if self._depth >= 0 else None
        self._backtracks_on_names = self._whole is not None and backtracks_on_names(schema)
        branches = with_branches(schema, schema)
        self._declared = {name for node in branches for name in _declared_names(node)}
        self._strict, self._is_map = strict, _takes_any_name(branches)

    def problems(self, arguments: Any) -> list[str]:
        """One line for each wrong field. Empty if the arguments are fine."""
        compiled = self._compiled_for(arguments)
        found = []
        if not self._is_map and as_object(arguments).keys() - self._declared:
            unknown = [name for name in arguments if name not in self._declared][:MAX_PROBLEMS]
            slips = (name for name in unknown if self._strict or self._is_slip(name, arguments))
            found += [self._unknown([], name) for name in slips]
        try:
            if not compiled.is_valid(arguments):
                for error in islice(compiled.iter_errors(arguments), MAX_PROBLEMS):
                    found += self._explain(error)
        except ValueError as error:
            found.append(f"arguments: not plain JSON ({error})")
        return found and [line[:_LONGEST_PROBLEM] for line in dict.fromkeys(found)][:MAX_PROBLEMS]

    def _is_slip(self, name: str, arguments: JsonObject) -> bool:
        absent = self._declared - arguments.keys()
        return bool(nearest_names(str(name), absent, limit=1, least=_SLIP))

    def _compiled_for(self, arguments: Any) -> "Compiled":
        costly = self._depth < MAX_NESTING and nested_deeper_than(arguments, self._depth)
        if self._backtracks_on_names:
            costly |= sum(len(name) for node in nodes(arguments) for name in node) > _SHORT_NAMES
        return self._outline if self._whole is None or costly else self._whole

    @cached_property
    def _outline(self) -> "Compiled":
        from toolsift.toolbox.validation.compile import compile_outline

        return compile_outline(self._schema)

    def _explain(self, error: Any) -> list[str]:
        path, kind = error.instance_path, error.kind
        if kind.name == "required":
            return [f"{_field([*path, kind.property])}: required, but missing"]
        if kind.name in ("additionalProperties", "unevaluatedProperties"):
            return [self._unknown(path, name) for name in kind.unexpected[:MAX_PROBLEMS]]
        if kind.name in ("anyOf", "oneOf") and (branch := _closest_branch(error)):
            return [problem for inner in branch[:MAX_PROBLEMS] for problem in self._explain(inner)]
        return [f"{_field(path)}: {_expectation(error)}"]

    def _unknown(self, path: list[str | int], name: str) -> str:
        near = [] if path else nearest_names(str(name), sorted(self._declared), 1, least=_NEAR)
        hint = f"; did you mean {near[0]}?" if near else ""
        return f"{_field([*path, name])}: not a parameter of this tool{hint}"


def _declared_names(node: JsonObject) -> list[str]:
    required = node.get("required")
    listed = required if isinstance(required, list) else []
    return [*as_object(node.get("properties")), *map(str, listed)]


def _takes_any_name(branches: list[JsonObject]) -> bool:
    """Whether the schema describes a free-form map and not a set of parameters."""
    if any(node.get("patternProperties") for node in branches):
        return True
    extra = branches[0].get("additionalProperties")
    if as_object(extra):
        return True
    if any(node.get("properties") for node in branches):
        return False
    return extra in (True, {}) or not any("properties" in node for node in branches)


def _closest_branch(error: Any) -> list[Any]:
    """The faults of the alternative that came nearest, among those of the value's own type."""

    def wrong_type(inner: Any) -> bool:
        return bool(inner.kind.name == "type" and inner.instance_path == error.instance_path)

    def distance(branch: list[Any]) -> tuple[int, int]:
        return sum(inner.kind.name == "const" for inner in branch), len(branch)

    fitting = [b for b in getattr(error.kind, "context", ()) if not any(map(wrong_type, b))]
    if len(fitting) > 1 and not isinstance(error.instance, dict | list):
        return []
    return min(fitting, key=distance, default=[])


def _expectation(error: Any) -> str:
    value = compact(error.instance)
    got = value if len(value) <= 60 else f"{value[:57]}..."
    if wanted := _wanted(error):
        return f"expected {wanted}, got {got}"
    return str(error.message).replace(value, got)


def _wanted(error: Any) -> str:
    kind = error.kind
    if kind.name == "type":
        return " or ".join(kind.types)
    if kind.name == "enum":
        return "one of " + ", ".join(map(compact, kind.options))[:300]
    if kind.name == "const":
        return compact(kind.expected_value)
    branches = getattr(kind, "context", ())
    options = [_wanted(branch[0]) if branch else "" for branch in branches]
    return " or ".join(dict.fromkeys(options)) if all(options) else ""


def _field(path: list[str | int]) -> str:
    steps = (f"[{step}]" if isinstance(step, int) else f".{step[:80]}" for step in path)
    return "".join(steps).removeprefix(".") or "arguments"
