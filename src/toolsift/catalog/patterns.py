"""Glob patterns over names. Letter case is ignored, so that a slip cannot turn a rule off."""

from collections.abc import Iterable
from fnmatch import fnmatchcase

from toolsift.catalog import Tool
from toolsift.catalog.names import SEPARATOR


def matches(name: str, patterns: Iterable[str]) -> bool:
    name = name.lower()
    return any(name == glob or fnmatchcase(name, glob) for glob in map(str.lower, patterns))


def matches_tool(tool: Tool, patterns: Iterable[str]) -> bool:
    """A pattern sees every name that a tool has, so a rename or an alias slips past none."""
    patterns = tuple(patterns)
    # A pattern that names a server must not match a tool that merely calls itself `shop__x`.
    unqualified = [pattern for pattern in patterns if SEPARATOR not in pattern]
    names = {tool.name, tool.origin, tool.alias}
    return any(matches(name, patterns) for name in names) or matches(tool.local_name, unqualified)
