"""Names in a config that match nothing, for `doctor` and `serve` to report."""

from collections.abc import Iterator

from toolsift.base.files import fold_key
from toolsift.catalog import Catalog
from toolsift.catalog.overlay import read_overlays, unmatched_entries
from toolsift.catalog.patterns import matches, matches_tool
from toolsift.config import Config
from toolsift.config.sections.policy import Rule
from toolsift.text.typos import suggest_key

_OTHER_NAMES = ("additionalProperties", "patternProperties", "allOf", "anyOf", "oneOf", "$ref")


def likely_typos(config: Config, catalog: Catalog) -> Iterator[str]:
    """Names in a config that match nothing. A rule with such a name guards nothing."""
    listed = {tool.server for tool in catalog}
    unlisted = tuple(fold_key(name) for name in config.servers if name not in listed)
    for place, pattern in _unmatched_tools(config, catalog):
        if not fold_key(pattern).startswith(unlisted):
            yield f"{pattern!r} in `{place}` matches no tool. Check its spelling."
    servers = [("policy.rules", one) for rule in config.policy.rules for one in rule.server or ()]
    servers += [("policy.require_check", pattern) for pattern in config.policy.require_check]
    for place, pattern in servers:
        if not any(matches(name, [pattern]) for name in {*config.servers, *listed}):
            yield f"{pattern!r} in `{place}` matches no server. Check its spelling."
    for number, rule in enumerate(config.policy.rules, 1):
        for name in _stray_arguments(rule, catalog):
            yield f"Policy rule {number} tests {name!r}, which none of its tools takes."
    yield from _step_arguments(config, catalog)
    yield from unmatched_entries(read_overlays(config.overlays), catalog, config.servers)
    if config.auth.enabled:
        yield from config.policy.bare_users()


def _unmatched_tools(config: Config, catalog: Catalog) -> Iterator[tuple[str, str]]:
    """Each name is looked up as the setting that holds it does: not all of them take patterns."""
    patterns = [
        *(("pin", pattern) for pattern in config.pin),
        *(("policy.rules", one) for rule in config.policy.rules for one in rule.tools or ()),
        *(("policy.risk", pattern) for pattern in config.policy.risk),
        *(("results.tools", pattern) for pattern in config.results.tools),
    ]
    for place, pattern in patterns:
        if not any(matches_tool(tool, [pattern]) for tool in catalog):
            yield place, pattern
    origins = {tool.origin for tool in catalog}
    for name in config.tools:
        if name not in origins and catalog.by_short_name(name) is None:
            yield "tools", name
    for tool in catalog:
        unknown = (step for step in tool.steps if catalog.get(step) is None)
        yield from ((f"composites.{tool.local_name}", step) for step in unknown)


def _step_arguments(config: Config, catalog: Catalog) -> Iterator[str]:
    for composite, settings in config.composites.items():
        for name, step in settings.steps.items():
            if (tool := catalog.get(step.tool)) is None:
                continue
            place, schema = f"Step `{name}` of {composite}", tool.input_schema
            takes_others = "properties" not in schema or any(map(schema.get, _OTHER_NAMES))
            for key in step.arguments:
                if key not in tool.parameters and not takes_others:
                    hint = suggest_key(key, tool.parameters) if tool.parameters else ""
                    yield f"{place} gives `{key}`, which {tool.name} does not take. {hint}".strip()
            required = schema.get("required")
            for key in map(str, required if isinstance(required, list) else ()):
                if key not in step.arguments:
                    yield f"{place} does not give `{key}`, which {tool.name} requires."


def _stray_arguments(rule: Rule, catalog: Catalog) -> list[str]:
    tools = [
        tool
        for tool in catalog
        if matches_tool(tool, rule.tools or ["*"]) and matches(tool.server, rule.server or ["*"])
    ]
    taken = {name for tool in tools for name in (*tool.parameters, *tool.fixed_arguments)}
    stray = (path for path in rule.arguments if taken.isdisjoint((path, path.partition(".")[0])))
    return list(stray) if tools else []
