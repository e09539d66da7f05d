"""The one call path: policy, validation, the live listing, confirmation, then the source."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from toolsift.base.caller import Caller, Confirmation
from toolsift.base.errors import (
    CannotAsk,
    OutcomeUnknown,
    Refusal,
    ServerError,
    SourceError,
    StoreError,
)
from toolsift.base.jsonvalue import JsonObject, compact
from toolsift.base.masking import Masker
from toolsift.catalog import Catalog, Tool
from toolsift.catalog.hidden import reveal_hidden
from toolsift.catalog.names import SEPARATOR
from toolsift.catalog.patterns import matches
from toolsift.config import Config
from toolsift.protocol.result import Result
from toolsift.sources.source import told_to
from toolsift.store.interface import Store
from toolsift.toolbox.audit.log import AuditLog
from toolsift.toolbox.roster import Roster
from toolsift.toolbox.view import Permit, View

_LONGEST_SHOWN_VALUE = 1000


@dataclass(frozen=True, slots=True)
class Call:
    name: str
    arguments: Any
    caller: Caller
    read_only: bool = False
    composite: str | None = None
    """The composite whose step this is."""
    confirmed_rule: int | None = None
    """The rule under which the person has agreed to that composite, steps and all."""


@dataclass(frozen=True, slots=True)
class Outcome:
    result: Result
    tool: Tool | None
    facts: JsonObject
    """What the audit log keeps of the call."""


class CallPath:
    def __init__(
        self, config: Config, roster: Roster, store: Store, audit: AuditLog, masker: Masker
    ) -> None:
        self._config = config
        self._roster = roster
        self._store = store
        self._audit = audit
        self._masker = masker

    async def run(self, call: Call) -> Outcome:
        """The whole result. A refusal or a server's fault is an error result."""
        started = time.perf_counter()
        facts: JsonObject = {"user": call.caller.user, "tool": call.name}
        facts["arguments"] = call.arguments
        if call.composite:
            facts["composite"] = call.composite
        tool, sent = None, False
        try:
            permit = await self._permit(call)
            tool, decision = permit.tool, permit.decision
            facts.update(tool=tool.name, server=tool.server, arguments=permit.arguments)
            facts.update(risk=decision.risk, decision=decision.action, rule=decision.rule)
            await self._clear(call, permit)
            sent = True
            result = Result(self._masker.known_in(await self._send(call, permit)))
        except (Refusal, SourceError) as error:
            result = self._as_result(error, call)
            facts["detail"] = str(error)
            if result.failure == "denied":
                facts["decision"] = "deny"
        except asyncio.CancelledError:
            if sent:
                self._audit.note("call", **facts, outcome="cancelled")
            raise
        facts["outcome"] = result.failure or ("error" if result.is_error else "ok")
        facts["ms"] = round((time.perf_counter() - started) * 1000, 2)
        return Outcome(result, tool, facts)

    def _as_result(self, error: Refusal | SourceError, call: Call) -> Result:
        message = self._masker.known(told_to(call.caller, str(error)))
        if isinstance(error, Refusal):
            return Result.of_error(message, error.failure)
        if isinstance(error, ServerError):
            failed = Result.of_error(f"{call.name} failed with error {error.code}: {message}")
            return replace(failed, cause=error)
        unknown = isinstance(error, OutcomeUnknown)
        return Result.of_error(message, "outcome_unknown" if unknown else "unavailable")

    async def _permit(self, call: Call) -> Permit:
        """Decide on the cached listing, which starts no server, then again on the live one."""
        view = await self._view_for(call.name, call.caller)
        permit = _permit_in(view, call)
        if not permit.tool.steps:
            await self._roster.sources[permit.tool.server].prepare()
        live = await self._roster.current()
        return permit if live is view else _permit_in(live, call)

    async def _view_for(self, name: str, caller: Caller) -> View:
        """The view, once the servers that this name may belong to have had their say."""
        view = await self._roster.current()
        tool = view.catalog.get(name)
        if tool and not tool.steps and tool.origin not in view.held:
            return view
        sources = self._roster.sources
        if tool and not tool.steps and view.policy.decide(tool, caller).action != "deny":
            with suppress(SourceError):
                await sources[tool.server].prepare()  # It may have taken its change back.
        named = [server for server in sources if name.startswith(server + SEPARATOR)]
        if tool or not named:
            return await self._roster.settled(briefly=True)
        view = await self._roster.settled(named)
        source = sources[named[-1]]
        absent = view.catalog.get(name) is None and not source.server.tools
        if absent and not view.policy.denies_server(named[-1], caller):
            await source.prepare()  # Tries a failed server again, or raises with its reason.
            return await self._roster.current()
        return await self._roster.catch_up([name], caller)

    async def _clear(self, call: Call, permit: Permit) -> None:
        """The conditions that need the store or a person."""
        tool, decision = permit.tool, permit.decision
        if decision.risk != "read" and matches(tool.server, self._config.policy.require_check):
            await self._require_check(tool)
        if decision.action == "confirm" and decision.rule != call.confirmed_rule:
            await self._confirm(call, permit)
        if tool.steps and call.caller.confirm is None:
            # Better refused now than after its first steps have written.
            policy = self._roster.view.policy
            for step in policy.steps_of(tool):
                rules = policy.rules_for(step, call.caller)
                if rules and rules[0][1].action == "confirm" and not rules[0][1].arguments:
                    raise _cannot_ask(step, f"policy rule {rules[0][0]}")

    async def _require_check(self, tool: Tool) -> None:
        if tool.steps:
            return  # Each step answers for its own server.
        try:
            check = await asyncio.to_thread(self._store.get, "check", tool.server)
        except StoreError as error:
            raise Refusal("unavailable", f"Nothing was sent: {error}") from None
        listing = Catalog([self._roster.sources[tool.server].server])
        oldest = time.time() - self._config.policy.check_max_age_hours * 3600
        if not check or not check.get("passed"):
            problem = "it has no passing check"
        elif check.get("fingerprint") != listing.fingerprint:
            problem = "its tools have changed since its last check"
        elif check.get("time", 0) < oldest:
            problem = "its last check is too old"
        else:
            return
        raise Refusal(
            "denied",
            f"Writes to {tool.server} are off: {problem}. Nothing was sent. "
            "Ask the user to run `toolsift check` on its workflow file.",
        )

    async def _confirm(self, call: Call, permit: Permit) -> None:
        tool, decision = permit.tool, permit.decision
        if call.caller.confirm is None:
            raise _cannot_ask(tool, decision.why)
        shown = self._masker.value(permit.arguments).items()
        lines = [f"Allow {tool.name}? It counts as {decision.risk}, and {decision.why} asks first."]
        lines += [f"  {compact(name)[1:-1]}: {_brief(value)}" for name, value in shown]
        if tool.steps:
            lines.append(f"It runs: {', '.join(tool.steps)}")
        message = reveal_hidden("\n".join(lines))
        question = Confirmation(
            tool.name, permit.arguments, decision.risk, message, call.composite is None
        )
        try:
            agreed = await call.caller.confirm(question)
        except CannotAsk:
            raise _cannot_ask(tool, decision.why) from None
        if agreed is not True:
            raise Refusal(
                "unconfirmed", f"The user declined {tool.name}. Nothing was sent. Do not retry."
            )

    async def _send(self, call: Call, permit: Permit) -> JsonObject:
        tool = permit.tool
        arguments = {**permit.arguments, **tool.fixed_arguments}
        if tool.steps:
            return await self._run_composite(call, permit, arguments)
        source = self._roster.sources[tool.server]
        repeatable = permit.decision.risk == "read"
        return await source.call(tool, arguments, call.caller, repeatable=repeatable)

    async def _run_composite(self, call: Call, permit: Permit, arguments: JsonObject) -> JsonObject:
        from toolsift.sources.composite import run_composite

        name, decision = permit.tool.origin, permit.decision
        key = name if name in self._config.composites else permit.tool.local_name
        # A rule on arguments has only seen the composite's own, so each step is asked anew.
        rule = self._config.policy.rules[decision.rule - 1] if decision.rule else None
        covering = rule is not None and rule.action == "confirm" and not rule.arguments
        template = replace(
            call,
            read_only=decision.risk == "read",
            composite=permit.tool.name,
            confirmed_rule=decision.rule if covering else None,
        )

        async def run_step(step: str, step_arguments: JsonObject) -> Result:
            outcome = await self.run(replace(template, name=step, arguments=step_arguments))
            await self._audit.record("call", **outcome.facts)
            return outcome.result

        return await run_composite(
            permit.tool.name, self._config.composites[key], arguments, run_step
        )


def _permit_in(view: View, call: Call) -> Permit:
    as_step = call.composite is not None
    return view.permit(
        call.name, call.arguments, call.caller, read_only=call.read_only, as_step=as_step
    )


def _brief(value: Any) -> str:
    text = compact(value)
    left_out = len(text) - _LONGEST_SHOWN_VALUE
    return (
        f"{text[:_LONGEST_SHOWN_VALUE]}… ({left_out:,} more characters)" if left_out > 0 else text
    )


def _cannot_ask(tool: Tool, why: str) -> Refusal:
    return Refusal(
        "unconfirmed",
        f"{tool.name} needs a person's confirmation ({why}), and nobody can be asked here. "
        "Nothing was sent. The user can run it with `toolsift call` in a terminal, use a host "
        "that supports elicitation, or change the rule to `allow`.",
    )
