"""What each model provider accepts as a tool. The adapters and the linter read this one table.

The rules come from the official SDKs' types, the providers' docs, and their errors as users
report them. None was tried against a hosted API.
"""

import re
from dataclasses import dataclass
from typing import Any

from toolsift.base.jsonvalue import JsonObject, as_object

COMBINERS = ("oneOf", "anyOf", "allOf")
_HOLD_SCHEMAS = (*COMBINERS, "items", "prefixItems", "additionalProperties", "not", "then", "else")
_NAME_SCHEMAS = ("properties", "patternProperties", "$defs", "definitions")


@dataclass(frozen=True, slots=True)
class StrictRules:
    """What strict mode adds. toolsift never asks for it, but a host may."""

    refused_keywords: frozenset[str]
    all_required: bool = False
    recursion: bool = True
    max_properties: int | None = None
    max_depth: int | None = None
    max_enum_values: int | None = None
    max_optional: int | None = None
    """For a whole request, as is `max_unions`."""
    max_unions: int | None = None


@dataclass(frozen=True, slots=True)
class ProviderRules:
    title: str
    tool_name: re.Pattern[str]
    """Names must match in full."""
    parameter_name: re.Pattern[str] | None
    max_tools: int
    refused_at_root: tuple[str, ...] = ()
    """Keywords that fail the request when they stand at the top of an input schema."""
    arrays_need_items: bool = False
    ignored_keywords: frozenset[str] = frozenset()
    strict: StrictRules | None = None
    """Strict mode also needs `additionalProperties: false` on every object."""


RULES = {
    "openai": ProviderRules(
        "OpenAI",
        tool_name=re.compile(r"[A-Za-z0-9_-]{1,64}"),
        parameter_name=None,
        max_tools=128,
        refused_at_root=(*COMBINERS, "enum", "const", "not"),
        arrays_need_items=True,
        strict=StrictRules(
            frozenset({"allOf", "not", "if", "then", "else"}),
            all_required=True,
            max_properties=5000,
            max_depth=10,
            max_enum_values=1000,
        ),
    ),
    "anthropic": ProviderRules(
        "Anthropic",
        tool_name=re.compile(r"[A-Za-z0-9_-]{1,128}"),
        parameter_name=re.compile(r"[A-Za-z0-9_.-]{1,64}"),
        max_tools=10_000,
        refused_at_root=COMBINERS,
        strict=StrictRules(
            frozenset({"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"})
            | {"multipleOf", "minLength", "maxLength"},
            recursion=False,
            max_optional=24,
            max_unions=16,
        ),
    ),
    "gemini": ProviderRules(
        "Gemini",
        tool_name=re.compile(r"[A-Za-z_][A-Za-z0-9_.:-]{0,127}"),
        parameter_name=re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,63}"),
        max_tools=512,
        arrays_need_items=True,
        ignored_keywords=frozenset({"minLength", "maxLength", "minProperties", "maxProperties"})
        | {"uniqueItems", "contains", "minContains", "maxContains"},
    ),
}

PORTABLE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")
"""A tool name that every provider takes."""


def refused_parameters(schema: JsonObject, rules: ProviderRules) -> list[str]:
    """The top-level parameters whose names this provider does not take."""
    pattern = rules.parameter_name
    names = as_object(schema.get("properties"))
    return [name for name in names if pattern and not pattern.fullmatch(name)]


def arrays_without_items(schema: JsonObject) -> list[tuple[str, JsonObject]]:
    """Each such subschema, after the name of the property or definition that holds it."""
    found = []
    waiting: list[tuple[str, Any]] = [("", schema)]
    while waiting:
        name, node = waiting.pop(0)
        if isinstance(node, list):
            waiting += [(name, part) for part in node]
        elif isinstance(node, dict):
            kind = node.get("type")
            if "array" in (kind if isinstance(kind, list) else [kind]) and "items" not in node:
                found.append((name, node))
            waiting += [(name, node[key]) for key in _HOLD_SCHEMAS if key in node]
            waiting += [pair for key in _NAME_SCHEMAS for pair in as_object(node.get(key)).items()]
    return found
