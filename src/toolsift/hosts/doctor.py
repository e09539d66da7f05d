"""What `doctor` reports of an open toolbox."""

import glob
from collections.abc import Iterator
from typing import TYPE_CHECKING

from toolsift.base.files import fold_key
from toolsift.base.jsonvalue import JsonObject
from toolsift.catalog import Catalog
from toolsift.catalog.patterns import matches, matches_tool
from toolsift.config import Config
from toolsift.config.sections.policy import Rule
from toolsift.hosts.gateway import FEW_TOOLS, mode_advice
from toolsift.hosts.locations import HOSTS
from toolsift.search.disclosure import listing_tokens
from toolsift.toolbox.policy import suggest_risk

if TYPE_CHECKING:
    from toolsift.toolbox import Toolbox

_SEARCHING_HOSTS = ("claude-code", "codex", "copilot")


def diagnose(toolbox: "Toolbox") -> JsonObject:
    config, tools = toolbox.config, toolbox.tools()
    names = dict.fromkeys([*config.servers, *toolbox.sources])
    tokens = listing_tokens(tools)
    report: JsonObject = {
        "config": config.path and str(config.path),
        "mode": config.mode,
        "tools": len(tools),
        "tokens": tokens,
        "servers": [_server(name, toolbox) for name in names],
        "advice": [*_mode_advice(toolbox, tokens), *likely_typos(config, toolbox.catalog)],
        "suggested_risk": _suggested_risk(toolbox),
    }
    masked: JsonObject = toolbox.masker.known_in(report)
    return masked


def _server(name: str, toolbox: "Toolbox") -> JsonObject:
    source = toolbox.sources.get(name)
    entry: JsonObject = {"name": name, "state": "disabled", "revision": None, "tools": 0}
    entry |= {"tokens": 0, "reason": "", "stderr": "", "skipped": [], "held": []}
    if source is None:
        return entry | {"reason": toolbox.config.servers[name].problem or ""}
    server, status = source.server, source.status
    return entry | {
        "state": status.state,
        "revision": server.revision or None,
        "tools": len(server.tools),
        "tokens": listing_tokens(server.tools),
        "reason": status.reason,
        "stderr": status.stderr if status.state == "failed" else "",
        "skipped": list(server.skipped),
        "held": [held.tool.name for held in toolbox.held.values() if held.tool.server == name],
    }


def _mode_advice(toolbox: "Toolbox", tokens: int) -> list[str]:
    config, count = toolbox.config, len(toolbox.tools())
    if not toolbox.sources:
        cure = "Switch one on" if config.servers else "Run `toolsift init`"
        return [f"No server is switched on. {cure}, or add one under `mcpServers`."]
    if not count:
        return []
    cost = f"Listing every tool costs about {tokens:,} tokens a turn."
    host = config.path.name.partition(".")[0] if config.path else ""
    if count <= FEW_TOOLS:
        verdict = "`mode: direct` fits" if config.mode == "direct" else "set `mode: direct`"
        return [f"{cost} Searching does not pay for {FEW_TOOLS} tools or fewer: {verdict}."]
    if host in _SEARCHING_HOSTS and config.mode == "search":
        return [f"{cost} {mode_advice(HOSTS[host])}"]
    verdict = "`mode: search` fits" if config.mode == "search" else "Set `mode: search`"
    return [f"{cost} {verdict}, unless the host has a tool search of its own."]


def _suggested_risk(toolbox: "Toolbox") -> dict[str, str]:
    def is_unsettled(hints: JsonObject, server: str) -> bool:
        has_hints = "readOnlyHint" in hints or "destructiveHint" in hints
        return not has_hints or not toolbox.sources[server].trusted

    configured = list(toolbox.config.policy.risk)
    return {
        glob.escape(tool.name): risk
        for tool in toolbox.tools()
        if tool.server in toolbox.sources and is_unsettled(tool.annotations, tool.server)
        if not matches_tool(tool, configured) and toolbox.risk(tool) == "destructive"
        if (risk := suggest_risk(tool)) in ("read", "write")
    }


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
    yield from (("tools", name) for name in config.tools if name not in origins)
    for tool in catalog:
        unknown = (step for step in tool.steps if catalog.get(step) is None)
        yield from ((f"composites.{tool.local_name}", step) for step in unknown)


def _stray_arguments(rule: Rule, catalog: Catalog) -> list[str]:
    tools = [
        tool
        for tool in catalog
        if matches_tool(tool, rule.tools or ["*"]) and matches(tool.server, rule.server or ["*"])
    ]
    taken = {name for tool in tools for name in (*tool.parameters, *tool.fixed_arguments)}
    stray = (path for path in rule.arguments if taken.isdisjoint((path, path.partition(".")[0])))
    return list(stray) if tools else []
