"""Composites as the catalog holds them."""

from collections.abc import Mapping

from toolsift.catalog import Tool
from toolsift.catalog.names import SEPARATOR
from toolsift.config.sections.composites import CompositeSettings

_SERVER_OF_BARE_NAMES = "composites"


def composite_tools(composites: Mapping[str, CompositeSettings]) -> list[Tool]:
    """They carry no annotations: a composite's risk comes from its steps alone."""
    return [_tool(name, settings) for name, settings in composites.items()]


def _tool(name: str, settings: CompositeSettings) -> Tool:
    server, _, local_name = name.partition(SEPARATOR)
    if not (server and local_name):
        server, local_name = _SERVER_OF_BARE_NAMES, name
    definition = {
        "name": local_name,
        "description": settings.description.strip(),
        "inputSchema": settings.input_schema,
    }
    steps = tuple(dict.fromkeys(step.tool for step in settings.steps.values()))
    return Tool(name, server, definition, definition, steps=steps)


def replaced_patterns(composites: Mapping[str, CompositeSettings]) -> list[str]:
    return list(dict.fromkeys(name for one in composites.values() for name in one.replaces))
