"""What each model provider accepts as a tool. The adapters and the linter read this one table.

The rules come from the official SDKs' types and the providers' docs. None was tried against a
hosted API.
"""

import re
from dataclasses import dataclass

from toolsift.base.jsonvalue import JsonObject, as_object

_COMBINERS = ("oneOf", "anyOf", "allOf")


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
    ignored_keywords: frozenset[str] = frozenset()
    strict: StrictRules | None = None
    """Strict mode also needs `additionalProperties: false` on every object."""


RULES = {
    "openai": ProviderRules(
        "OpenAI",
        tool_name=re.compile(r"[A-Za-z0-9_-]{1,64}"),
        parameter_name=None,
        max_tools=128,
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
        refused_at_root=_COMBINERS,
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
