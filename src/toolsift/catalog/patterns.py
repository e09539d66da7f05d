"""Glob patterns over names. Letter case is ignored, so that a slip cannot turn a rule off."""

import re
from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase
from glob import escape

from toolsift.catalog import Tool
from toolsift.catalog.names import SEPARATOR


def matches(name: str, patterns: Iterable[str]) -> bool:
    name = name.lower()
    return any(name == glob or fnmatchcase(name, glob) for glob in map(str.lower, patterns))


def matches_own_name(name: str, patterns: Collection[str]) -> bool:
    """A tool's name on its server, also as hosts write it in their rules: `a.b` as `a_b`."""
    return matches(name, patterns) or matches(re.sub(r"[^A-Za-z0-9_-]", "_", name), patterns)


def matches_tool(tool: Tool, patterns: Iterable[str]) -> bool:
    """A pattern sees every name that a tool has, so a rename or an alias slips past none."""
    patterns = tuple(patterns)
    # A pattern that names a server must not match a tool that merely calls itself `shop__x`.
    unqualified = [pattern for pattern in patterns if SEPARATOR not in pattern]
    names = {tool.name, tool.origin, tool.alias}
    return any(matches(name, patterns) for name in names) or matches(tool.local_name, unqualified)


def best_match(tool: Tool, patterns: Collection[str]) -> str | None:
    """The tool's exact name, else one of its names in any case, else the first glob that fits."""
    exact = [name for name in (tool.name, tool.origin, tool.alias) if name in patterns]
    fitting = [pattern for pattern in patterns if matches_tool(tool, [pattern])]
    names = [pattern for pattern in fitting if matches_tool(tool, [escape(pattern)])]
    return next(iter(exact or names or fitting), None)
