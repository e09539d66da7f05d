"""Repairs the shapes in which models send a call. Nothing is ever replaced by a guess."""

from typing import Any

from toolsift.base.errors import Refusal
from toolsift.base.jsonvalue import JsonObject, decode, nested_deeper_than

MAX_NESTING = 64
_CALL_KEYS = {"name", "arguments"}
_SHAPE = 'Send {"name": "<server>__<tool>", "arguments": {"<parameter>": <value>}}.'


def coerce_arguments(value: Any) -> JsonObject:
    """The arguments as an object, also when they came as JSON text. Raises `Refusal`."""
    if isinstance(value, str):
        # Twice, as some clients encode text that a model had already encoded.
        value = _decoded(_decoded(value))
    if value is None:
        return {}
    if not isinstance(value, dict):
        kind = "a list" if isinstance(value, list) else "a single value"
        raise _invalid(f"`arguments` must be an object, not {kind}.")
    if nested_deeper_than(value, MAX_NESTING):
        raise _invalid(f"`arguments` is nested more than {MAX_NESTING} levels deep.")
    return value


def _decoded(value: Any) -> Any:
    try:
        return (decode(value) if value.strip() else None) if isinstance(value, str) else value
    except ValueError as error:
        raise _invalid(f"`arguments` is text that is not valid JSON ({error}).") from None


def unwrap_call(outer: JsonObject) -> tuple[str, JsonObject]:
    """The target and its arguments, from a call tool's coerced parameters. Raises `Refusal`."""
    name, arguments = outer.get("name"), outer.get("arguments")
    if not isinstance(arguments, dict):
        arguments = coerce_arguments(arguments)
    if stray := outer.keys() - _CALL_KEYS:
        raise _invalid(f"{', '.join(sorted(stray)[:10])[:300]} must go inside `arguments`.")
    if name is None and isinstance(arguments.get("name"), str):
        arguments = dict(arguments)
        name = arguments.pop("name")
        if arguments.keys() == {"arguments"}:
            arguments = coerce_arguments(arguments["arguments"])
    if not isinstance(name, str) or not name.strip():
        raise _invalid("`name` is missing.")
    while arguments.keys() == _CALL_KEYS and arguments["name"] == name:
        arguments = coerce_arguments(arguments["arguments"])
    return name.strip(), arguments


def _invalid(problem: str) -> Refusal:
    return Refusal("invalid_arguments", f"{problem} Nothing was sent. {_SHAPE}")
