"""Runs a check: one listing, at most two read-only calls, and another listing.

It reaches the server through the toolbox itself, or through the five tools that a host is given.
"""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from typing import Literal, Protocol, TypeAlias

from toolsift.authoring.check.gates import Observation, ProbeCall, Step
from toolsift.authoring.check.outcome import Outcome, judge
from toolsift.authoring.check.workflow import Probe, Workflow
from toolsift.authoring.classifier import Classifier
from toolsift.base.caller import LOCAL
from toolsift.base.errors import InputError, SourceError, StoreError
from toolsift.base.jsonvalue import JsonObject, as_object, decode, nested_deeper_than
from toolsift.catalog import Catalog, Server, Tool
from toolsift.catalog.names import SEPARATOR
from toolsift.catalog.patterns import matches_tool
from toolsift.catalog.references import resolve_short
from toolsift.config import Config
from toolsift.config.document import key_in
from toolsift.protocol.result import Result
from toolsift.results.codec import json_text, unpack
from toolsift.text.words import words
from toolsift.toolbox import Toolbox
from toolsift.toolbox.policy import suggest_risk

GatewayCall: TypeAlias = Callable[[str, JsonObject], Awaitable[Result]]


class Route(Protocol):
    @property
    def name(self) -> Literal["direct", "gateway"]: ...

    async def withholds(self, tool: Tool) -> str:
        """Why a model on this route could not find the tool. Empty if it could."""

    async def call(
        self, tool: Tool, arguments: JsonObject, *, read_only: bool
    ) -> tuple[Result, tuple[str, ...]]:
        """The whole result, and notes on how it came."""


class Direct:
    name: Literal["direct"] = "direct"

    def __init__(self, toolbox: Toolbox) -> None:
        self._toolbox = toolbox

    async def withholds(self, tool: Tool) -> str:
        return ""

    async def call(
        self, tool: Tool, arguments: JsonObject, *, read_only: bool
    ) -> tuple[Result, tuple[str, ...]]:
        return await self._toolbox.call(tool.name, arguments, read_only=read_only, whole=True), ()


class ThroughGateway:
    name: Literal["gateway"] = "gateway"

    def __init__(self, toolbox: Toolbox, gateway: GatewayCall) -> None:
        self._toolbox = toolbox
        self._gateway = gateway

    async def withholds(self, tool: Tool) -> str:
        described = await self._gateway("describe_tools", {"names": [tool.name]})
        if described.is_error:
            return described.text
        found = await self._gateway("search_tools", {"query": tool.name})
        return "" if tool.name in found.text else f"search_tools did not find it: {found.text}"

    async def call(
        self, tool: Tool, arguments: JsonObject, *, read_only: bool
    ) -> tuple[Result, tuple[str, ...]]:
        door = "call_read_tool" if read_only else "call_write_tool"
        result = await self._gateway(door, {"name": tool.name, "arguments": arguments})
        if result.handle is None:
            return result, (f"It came through {door}.",)
        page = await self._gateway("read_result", {"result": result.handle})
        whole = None if page.is_error else await asyncio.to_thread(self._stored, result.handle)
        if whole is None:
            cause = f"The gateway shortened the result, and could not read it back: {page.text}"
            return Result.of_error(cause, "unavailable"), ()
        note = f"It came through {door}, shortened. The gates judge all that read_result reaches."
        return whole, (note,)

    def _stored(self, handle: str) -> Result | None:
        stored = self._toolbox.store.get_result(handle, LOCAL.user)
        # Through text, because a large result is unpacked into lazy lists.
        return Result(decode(json_text(unpack(stored.body)))) if stored and stored.body else None


MAX_PAYLOAD_NESTING = 100

_NOT_SENT = ("denied", "not_read", "held", "unconfirmed")
_GOOD_FIRST_CALLS = ("scan", "status", "health", "list", "info", "whoami", "ping")
_SENSITIVE = {"env", "environment", "secret", "secrets", "credentials", "token", "tokens", "keys"}
_WANTED = {
    "invoke": "Add `invoke`: a tool that declares itself read-only, with its arguments.",
    "identify": "Add `identify`: a read-only lookup of a resource whose id you know.",
}

logger = logging.getLogger(__name__)


def server_to_check(workflow: Workflow, names: list[str]) -> str:
    if workflow.server is None and len(names) == 1:
        return names[0]
    if workflow.server and (name := key_in(dict.fromkeys(names), workflow.server)):
        return name
    problem = (
        f"{workflow.server!r} is not an enabled server" if workflow.server else "No server is named"
    )
    choices = ", ".join(names) or "the config has none"
    raise InputError(f"{problem}. Name one with `server:` or --server: {choices}.")


def narrowed(config: Config, workflow: Workflow) -> Config:
    """The config without the servers that this workflow has no reason to start."""
    name = server_to_check(workflow, [n for n, one in config.servers.items() if not one.disabled])
    tools = [one.tool for one in workflow.all_prerequisites() if one.tool]
    if config.composites:
        return config  # Their steps decide what is hidden, and may be on any server.
    used = {name, *(tool.partition(SEPARATOR)[0] for tool in tools if SEPARATOR in tool)}
    servers = {key: one for key, one in config.servers.items() if key in used}
    return config.model_copy(update={"servers": servers})


async def run_check(
    toolbox: Toolbox, workflow: Workflow, *, route: Route | None = None, explore: bool = False
) -> Outcome:
    """With `explore`, gate 2 picks a tool that needs no arguments if the workflow names none."""
    seen = await _Run(toolbox, workflow, route or Direct(toolbox)).observe(explore)
    classifier = Classifier(toolbox.config.search)
    return await asyncio.to_thread(judge, workflow, seen, toolbox.masker, classifier)


async def record(toolbox: Toolbox, outcome: Outcome) -> None:
    """Leave the verdict where `policy.require_check` looks for it."""
    verdict = {
        "version": 1,
        "passed": outcome.status == "pass",
        "time": time.time(),
        "fingerprint": outcome.seen.fingerprint,
    }
    try:
        await asyncio.to_thread(toolbox.store.put, "check", outcome.seen.server.name, verdict)
    except StoreError as error:
        logger.warning("The verdict was not recorded for policy.require_check. %s", error)


class _Run:
    def __init__(self, toolbox: Toolbox, workflow: Workflow, route: Route) -> None:
        self._toolbox = toolbox
        self._workflow = workflow
        self._route = route
        self._name = server_to_check(workflow, list(toolbox.sources))
        self._source = toolbox.sources[self._name]

    async def observe(self, explore: bool) -> Observation:
        await self._source.refresh()
        await self._toolbox.ready(index=False)
        seen = self._listing()
        if seen.unreachable:
            return seen
        workflow = self._workflow
        needed = [need.tool for need in workflow.needs if need.tool in seen.tools]
        withheld = {n: await self._route.withholds(self._shown(seen.tools[n])) for n in needed}
        invoke = workflow.invoke or (_first_call(seen) if explore else None)
        exchanges: dict[Step, ProbeCall] = {
            "invoke": await self._probe_call("invoke", invoke, seen),
            "identify": await self._probe_call("identify", workflow.identify, seen),
        }
        await self._source.refresh()
        notes = (*seen.notes, *_changes(seen.server, self._source.server))
        return replace(seen, undiscoverable=withheld, exchanges=exchanges, notes=notes)

    def _listing(self) -> Observation:
        server, status = self._source.server, self._source.status
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        if status.state != "ready":
            reason = "\n".join(filter(None, (status.reason or status.state, status.stderr)))
            return Observation(Server(self._name), now, via=self._route.name, unreachable=reason)
        transitions = (one.tool for one in self._workflow.all_prerequisites() if one.tool)
        others = {name: tool for name in transitions if (tool := self._toolbox.catalog.get(name))}
        others = self._composites() | others
        tools = {**others, **{tool.local_name: tool for tool in server.tools}}
        info = as_object(getattr(self._source, "server_info", None))
        return Observation(
            replace(server, instructions=self._toolbox.masker.known(server.instructions)),
            now,
            Catalog([server]).fingerprint,
            self._route.name,
            about=" ".join(str(info[key]) for key in ("name", "version") if info.get(key)),
            others=others,
            barred={name: why for name, tool in tools.items() if (why := self._bar(tool))},
            readers=frozenset(name for name, tool in tools.items() if self._only_reads(tool)),
            notes=tuple(f"Left out of the list: {why}." for why in server.skipped),
        )

    def _composites(self) -> dict[str, Tool]:
        """Those on this server by their short names, and any that the workflow names."""
        catalog, workflow = self._toolbox.catalog, self._workflow
        found = {
            tool.local_name: tool
            for tool in catalog
            if tool.steps and self._name in (t.server for t in (tool, *self._steps(tool)))
        }
        named = [one.tool for one in (*workflow.needs, workflow.invoke, workflow.identify) if one]
        resolved = resolve_short((name for name in named if name not in found), catalog)
        return found | {name: tool for name, tool in resolved.items() if tool.steps}

    def _steps(self, tool: Tool) -> list[Tool]:
        return [step for step in self._toolbox.policy.steps_of(tool) if not step.steps]

    def _shown(self, tool: Tool) -> Tool:
        return self._toolbox.catalog.get(tool.origin) or tool

    def _bar(self, tool: Tool) -> str:
        shown = self._shown(tool)
        if (decision := self._toolbox.policy.decide(shown, LOCAL)).action == "deny":
            return f"it is denied by {decision.why}"
        if tool.origin in self._toolbox.held:
            return "it is held until `toolsift approve` accepts its changed definition"
        if self._toolbox.tools().get(shown.name):
            return ""
        heirs = [each.name for each in self._toolbox.catalog if matches_tool(shown, each.replaces)]
        return f"it is replaced by {', '.join(heirs)}" if heirs else "the config hides it"

    def _only_reads(self, tool: Tool) -> bool:
        risk, source = self._toolbox.policy.explain_risk(self._shown(tool))
        if risk == "read" or _declares_read_only(tool):
            return True
        unstated = not tool.annotations and not tool.steps and not source.startswith("policy.risk")
        verbs = {"get", "list", "read", "show", "view", "fetch", "find", "search", "describe"}
        return (
            unstated and suggest_risk(tool) == "read" and bool(verbs & set(words(tool.local_name)))
        )

    async def _probe_call(self, step: Step, probe: Probe | None, seen: Observation) -> ProbeCall:
        if probe is None:
            return ProbeCall(skipped=_WANTED[step])
        probe_call = ProbeCall(probe.tool, probe.arguments)
        if not self._is_believed(self._name):
            return replace(
                probe_call,
                skipped=f"{self._name} is not marked trusted or disposable, so its word that a "
                "tool only reads is not taken. Set `trust: true` or `disposable: true` on it.",
            )
        # The first call may have changed the list, so the latest definition decides.
        with suppress(SourceError):  # The call itself will say why.
            await self._source.prepare(LOCAL)
        tool = next((t for t in self._source.server.tools if t.local_name == probe.tool), None)
        tool = tool or self._composites().get(probe.tool)
        if tool is None or probe.tool not in seen.tools:
            gone = f"{probe.tool} was listed at {seen.time}, and left the list during the run."
            return replace(
                probe_call, failed=gone if probe.tool in seen.tools else seen.absence(probe.tool)
            )
        if why := self._reason_to_refrain(tool) or self._bar(tool):
            return replace(probe_call, skipped=f"{probe.tool} was not called: {why}.")
        return await self._send(probe_call, self._shown(tool))

    def _is_believed(self, server: str) -> bool:
        settings = self._toolbox.config.servers.get(server)
        return self._toolbox.sources[server].trusted or bool(settings and settings.disposable)

    def _reason_to_refrain(self, tool: Tool, who: str = "it") -> str:
        """A composite is called only if each of its steps could be."""
        for name in tool.steps:
            if (step := self._toolbox.catalog.get(name)) is None:
                return f"its step {name} is not listed"
            if why := self._reason_to_refrain(step, f"its step {name}"):
                return why
        if not (tool.steps or _declares_read_only(tool)):
            return f"{who} does not declare itself read-only"
        if not (tool.steps or self._is_believed(tool.server)):
            return f"{who} is on a server that is not marked trusted or disposable"
        risk, source = self._toolbox.policy.explain_risk(self._shown(tool))
        if risk != "read" and source.startswith("policy.risk"):
            return f"{who} counts as {risk} by {source}"
        return ""

    async def _send(self, probe_call: ProbeCall, tool: Tool) -> ProbeCall:
        # To policy, no tool of a server that is disposable but untrusted is a read.
        read_only = (self._source.trusted and not tool.steps) or self._toolbox.risk(tool) == "read"
        result, notes = await self._route.call(tool, probe_call.arguments, read_only=read_only)
        if result.failure in _NOT_SENT:
            return replace(probe_call, skipped=result.text)
        if result.failure:
            return replace(probe_call, failed=result.text)
        if nested_deeper_than(result.raw, MAX_PAYLOAD_NESTING):
            deep = f"The result is nested more than {MAX_PAYLOAD_NESTING} levels deep."
            return replace(probe_call, failed=deep)
        return replace(probe_call, result=result, notes=notes)


def _declares_read_only(tool: Tool) -> bool:
    return as_object(tool.original.get("annotations")).get("readOnlyHint") is True


def _first_call(seen: Observation) -> Probe | None:
    def rank(tool: Tool) -> int:
        named = words(tool.local_name)
        return next((at for at, word in enumerate(_GOOD_FIRST_CALLS) if word in named), 99)

    safe = [
        tool
        for tool in seen.server.tools
        if _declares_read_only(tool)
        and tool.local_name not in seen.barred
        and not tool.input_schema.get("required")
        and _SENSITIVE.isdisjoint(words(tool.local_name))
    ]
    return Probe(tool=min(safe, key=rank).local_name) if safe else None


def _changes(before: Server, after: Server) -> list[str]:
    old, new = ({t.local_name: t.fingerprint for t in one.tools} for one in (before, after))
    kinds = {
        "added": [name for name in new if name not in old],
        "removed": [name for name in old if name not in new],
        "changed": [name for name in old if new.get(name, old[name]) != old[name]],
    }
    told = "; ".join(f"{kind} {', '.join(names)}" for kind, names in kinds.items() if names)
    return (
        [f"The tool list changed during the run: {told}. The gates judge the first list."]
        if told
        else []
    )
