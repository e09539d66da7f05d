"""What `doctor` reports of an open toolbox."""

import glob
import time
from typing import TYPE_CHECKING

from toolsift.base.errors import InputError, StoreError
from toolsift.base.jsonvalue import JsonObject
from toolsift.catalog.overlay import keyed_for, read_overlays
from toolsift.catalog.patterns import matches_tool
from toolsift.config import Config
from toolsift.hosts.gateway import FEW_TOOLS, mode_advice
from toolsift.hosts.locations import HOSTS
from toolsift.hosts.plan import lapsed_guards
from toolsift.hosts.scope_advice import scope_advice
from toolsift.search.disclosure import listing_tokens
from toolsift.text.series import first_few
from toolsift.toolbox.policy import suggest_risk
from toolsift.toolbox.typos import likely_typos

if TYPE_CHECKING:
    from toolsift.toolbox import Toolbox

_SEARCHING_HOSTS = ("claude-code", "codex", "copilot", "qwen")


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
        "store": _store(toolbox),
        "advice": [
            *_mode_advice(toolbox, tokens),
            *_pin_advice(toolbox),
            *likely_typos(config, toolbox.catalog),
            *_stale_entries(toolbox),
            *_lapsed_guards(config),
            *scope_advice(config, toolbox.catalog),
        ],
        "suggested_risk": _suggested_risk(toolbox),
    }
    masked: JsonObject = toolbox.masker.known_in(report)
    return masked


def _store(toolbox: "Toolbox") -> JsonObject:
    """It is tried with a write, as a read-only one can still be read."""
    try:
        toolbox.store.put("probe", "doctor", {}, expires=time.time())
    except StoreError as error:
        return {"state": "failed", "reason": str(error)}
    return {"state": "ready", "reason": ""}


def _stale_entries(toolbox: "Toolbox") -> list[str]:
    config, catalog = toolbox.config, toolbox.catalog
    overlay = keyed_for(read_overlays(config.overlays), catalog, config.servers)
    stale = [t.name for t in catalog if (e := overlay.get(t.origin)) and e.is_stale_for(t)]
    advice = f"The overlay is not served for {first_few(stale, 5)}, which changed since."
    return [f"{advice} Run `toolsift rewrite`."] if stale else []


def _lapsed_guards(config: Config) -> list[str]:
    try:
        return lapsed_guards(config.path) if config.path else []
    except InputError as error:
        return [f"The host's rules could not be checked. {error}"]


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
    if host in _SEARCHING_HOSTS and config.mode == "search":
        return [f"{cost} {mode_advice(HOSTS[host])}"]
    if count <= FEW_TOOLS:
        verdict = "`mode: direct` fits" if config.mode == "direct" else "set `mode: direct`"
        return [f"{cost} Searching does not pay for {FEW_TOOLS} tools or fewer: {verdict}."]
    verdict = "`mode: search` fits" if config.mode == "search" else "Set `mode: search`"
    return [f"{cost} {verdict}, unless the host has a tool search of its own."]


def _pin_advice(toolbox: "Toolbox") -> list[str]:
    config = toolbox.config
    unpinned = [
        tool.name
        for tool in toolbox.tools()
        if tool.view and config.mode != "direct" and not matches_tool(tool, config.pin)
        if not (tool.server in config.servers and config.servers[tool.server].pins(tool))
    ]
    advice = "A host shows a tool's view (MCP Apps) only if the tool is listed. Add to `pin`"
    return [f"{advice}: {', '.join(unpinned)}."] if unpinned else []


def _suggested_risk(toolbox: "Toolbox") -> dict[str, str]:
    def is_unsettled(hints: JsonObject, server: str) -> bool:
        has_hints = "readOnlyHint" in hints or "destructiveHint" in hints
        return not has_hints or not toolbox.sources[server].trusted

    configured = list(toolbox.config.policy.risk)
    # A composite's risk is that of its steps, which it may have replaced.
    shown = toolbox.tools()
    steps = [step for tool in shown for step in toolbox.policy.steps_of(tool)]
    return {
        glob.escape(tool.name): risk
        for tool in (*shown, *steps)
        if not tool.steps and is_unsettled(tool.annotations, tool.server)
        if not matches_tool(tool, configured) and toolbox.risk(tool) == "destructive"
        if (risk := suggest_risk(tool)) in ("read", "write")
    }
