"""The pipeline: the one way in which a request reaches a source.

A request is a tool call, a script, a resource read or watch, a prompt or a completion. It is one
`Request`, which passes through the steps that `Pipeline.__init__` lists, in that order. Each step
reads what earlier steps wrote on the request, and adds its own part. A step names the kinds of
request that it applies to: `calls`, `scripts` and `others`.

The steps up to `send` decide. Any of them may raise `Refusal` or `SourceError`. That becomes the
request's result, and the deciding steps that are left are skipped, so nothing is sent. The steps
after `send` run for every result, a refusal too. So no result leaves unmasked or unrecorded.

Every face ends here: stdio, HTTP, a relay's window, an integration, the agent and the commands.
Which connection serves the caller (its scope) is the source's concern, and no step's.

A call is permitted twice if need be. The first decision uses the cached listing, so that a refused
call starts no server. `connect` then starts it, and decides again if its live listing differs.

A source may call other tools through `CallContext.call`, as scripts and composites do. Each such
call is a new request with a `parent`, and takes every step but `bound`: no model reads it.

To add a concern, write a step and give it a place in the list.
"""

import asyncio
import secrets
import time
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal, NamedTuple

from toolsift.base.caller import Caller, Ended
from toolsift.base.errors import OutcomeUnknown, Refusal, ServerError, SourceError
from toolsift.base.jsonvalue import JsonObject
from toolsift.base.masking import SIGNED_MASK, Masker
from toolsift.base.tokens import estimate_tokens
from toolsift.catalog import Tool
from toolsift.catalog.patterns import matches, matches_tool
from toolsift.config import Config
from toolsift.protocol.repair import explained, repaired_result
from toolsift.protocol.result import Result
from toolsift.results.blobs import link_among, link_refusal
from toolsift.results.service import ResultService
from toolsift.results.values import is_small, plain
from toolsift.results.wire import for_shaping
from toolsift.search.learning import Learner
from toolsift.sources.script import SCRIPT
from toolsift.sources.source import CallContext, told_to
from toolsift.store.interface import Store
from toolsift.toolbox import conditions, masks
from toolsift.toolbox.audit import AuditLog, milliseconds_since, result_tokens
from toolsift.toolbox.policy import Decision
from toolsift.toolbox.policy.decide import MARKED
from toolsift.toolbox.registry import Registry
from toolsift.toolbox.returns import Returns
from toolsift.toolbox.timelimit import without_stalling
from toolsift.toolbox.view import Permit, View

_QUICK_CHARACTERS = 100_000
_MAX_NOTES = 5

CALL = "tools/call"
RUN = "toolsift/script"
AUDIT_EVENTS = {
    CALL: "call",
    RUN: "script",
    "prompts/get": "prompt",
    "resources/read": "resource",
    "resources/subscribe": "subscribe",
    "resources/unsubscribe": "unsubscribe",
    "completion/complete": "completion",
}
"""Each method that the pipeline takes, and the `event` of its audit record."""
_KINDS = {CALL: "calls", RUN: "scripts"}


@dataclass(slots=True, eq=False)
class Request:
    method: str
    name: str
    """The tool or prompt, or the resource's URI."""
    arguments: Any
    """A tool's arguments as they came. For another method, the params to send."""
    caller: Caller
    server: str = ""
    """Given for other methods. A tool's server follows from its name."""
    read_only: bool = False
    whole: bool = False
    """A program wants the result, so it is not cut to the budget."""
    listed: bool = False
    """The host called it by a listed name, and so has seen the tool's own marks."""
    for_app: bool = False
    """The host shows this server's views, which may call, and which get structured content."""
    parent: "Request | None" = None
    """The call whose source made this one."""

    # What the steps write.
    view: View = field(init=False)
    permit: Permit = field(init=False)
    tool: Tool | None = None
    """Set with `permit`, once the call has passed policy and validation."""
    state: Literal["deciding", "sent", "audited"] = "deciding"
    result: Result = field(init=False)
    outcome: str = ""
    """Set with `result`: `ok`, `error`, or the kind of failure."""
    masked: bool = False
    """Its result had a secret, or that of a call which its source made."""
    notes: dict[str, None] = field(default_factory=dict)
    """What its source, or that of an inner call, has to say beside the result. Each line once."""
    facts: JsonObject = field(default_factory=dict)
    """What steps add to the audit record."""
    ended: Ended | None = None
    """Tells the caller who admitted it the outcome."""
    started: float = field(default_factory=time.perf_counter)

    def finish(self, result: Result) -> None:
        self.result = result
        self.outcome = result.failure or ("error" if result.is_error else "ok")

    def note(self, text: str) -> None:
        self.outermost().notes[text] = None

    def outermost(self) -> "Request":
        return self.parent.outermost() if self.parent else self

    def ancestors(self) -> Iterator["Request"]:
        if self.parent:
            yield self.parent
            yield from self.parent.ancestors()


class Step(NamedTuple):
    run: Callable[[Request], Awaitable[object] | None]
    """It need not be async if it has nothing to wait for."""
    applies_to: Literal["calls", "scripts", "calls and scripts", "others", "all"]
    always: bool = False
    """It runs although the request already has its result."""
    needed: bool = True
    """False where the config leaves it nothing to do."""


class Pipeline:
    """Holds the parts that the steps use. All the state of a request is on the request."""

    def __init__(
        self,
        config: Config,
        registry: Registry,
        store: Store,
        masker: Masker,
        results: ResultService,
        learner: Learner,
        returns: Returns,
        audit: AuditLog,
    ) -> None:
        self._config = config
        self._registry = registry
        self._store = store
        self._masker = masker
        self._results = results
        self._learner = learner
        self._returns = returns
        self._audit = audit
        steps = [
            Step(self.resolve, "calls"),
            Step(self.permit, "calls"),
            Step(self.permit_server, "others"),
            Step(self.refuse_masks, "calls"),
            Step(self.permit_script, "scripts"),
            Step(self.refuse_links, "calls"),
            Step(self.admit, "calls"),
            Step(self.connect, "calls"),
            Step(self.require_check, "calls", needed=bool(config.policy.require_check)),
            Step(self.confirm, "calls"),
            Step(self.send, "all"),
            Step(self.repair, "calls", always=True),
            Step(self.mask, "all", always=True),
            Step(self.note_shape, "calls", always=True, needed=config.scripts.enabled),
            Step(self.bound, "calls and scripts", always=True),
            Step(self.add_notes, "calls and scripts", always=True),
            Step(self.learn, "calls", always=True, needed=config.search.learn),
            Step(self.audit, "all", always=True),
        ]
        self._steps = {
            kind: [
                (step.run, step.always)
                for step in steps
                if step.needed and (kind in step.applies_to or step.applies_to == "all")
            ]
            for kind in ("calls", "scripts", "others")
        }

    async def run(self, request: Request) -> Result:
        """A refusal or a source's fault is a result with `is_error`."""
        try:
            for run, always in self._steps[_KINDS.get(request.method, "others")]:
                try:
                    if (always or not request.outcome) and (work := run(request)):
                        await work
                except (Refusal, SourceError) as error:
                    request.finish(_failed(request, error))
                    request.facts["detail"] = str(error)
        except asyncio.CancelledError:
            if request.state == "sent":
                self._audit.note(AUDIT_EVENTS[request.method], _audit_record(request))
            raise
        finally:
            if request.ended:
                raw = request.result.raw if request.outcome else {}
                request.ended(request.outcome or "outcome_unknown", raw)
        return request.result

    async def resolve(self, request: Request) -> None:
        """Take the view of the catalog in which the name is to be looked up."""
        request.view = await self._registry.view_for(request.name, request.caller)

    async def permit(self, request: Request) -> None:
        """Find the tool, repair and validate the arguments, and apply policy."""
        parent, request.tool = request.parent, None
        decide = partial(
            request.view.permit,
            request.name,
            request.arguments,
            request.caller,
            read_only=request.read_only,
            as_step=parent is not None and bool(parent.permit.tool.steps),
            for_app=request.for_app,
        )
        permit = await without_stalling(decide)
        # Config refuses the circles that it can see. One through a renamed tool ends here.
        if parent and any(up.permit.tool.name == permit.tool.name for up in request.ancestors()):
            raise Refusal(
                "denied", f"{permit.tool.name} calls itself. Fix its steps in the config."
            )
        declared = parent.permit.tool.steps if parent else ()
        if declared and permit.tool not in map(request.view.catalog.get, declared):
            raise Refusal("denied", f"{permit.tool.name} is not among this composite's `tools`.")
        request.permit, request.tool, request.server = permit, permit.tool, permit.tool.server

    def permit_server(self, request: Request) -> None:
        """Rules name tools, so only one that shuts out a whole server covers the other methods."""
        if request.server not in self._registry.sources:
            raise Refusal("unknown_tool", "No server has it.")
        if self._registry.view.policy.denies_server(request.server, request.caller):
            raise Refusal("denied", f"Policy denies the server {request.server}.")

    def refuse_masks(self, request: Request) -> Awaitable[None] | None:
        """Refuse a write that would put one of our masks where a secret was."""
        tool, arguments, decision = request.permit
        return None if decision.risk == "read" else masks.refuse_masks(tool.name, arguments)

    async def permit_script(self, request: Request) -> None:
        """Policy has no say on a script itself: it judges each call that the script makes."""
        if not self._config.scripts.enabled:
            raise Refusal(
                "denied", "Scripts are off (scripts.enabled). Call each tool by its `name` instead."
            )
        request.view = await self._registry.current()
        decision = Decision("allow", "read" if request.read_only else "destructive", "")
        request.permit, request.tool = Permit(SCRIPT, request.arguments, decision), SCRIPT
        request.facts["script"] = secrets.token_hex(8)

    def refuse_links(self, request: Request) -> None:
        """No server can open a link to a stored result, and one that writes would keep the link."""
        if found := link_among(request.permit.arguments):
            request.tool = None
            scripts = self._suggests_scripts(request.caller)
            raise Refusal("invalid_arguments", link_refusal(request.name, *found, scripts=scripts))

    async def admit(self, request: Request) -> None:
        """Hold an inner call to the limits that the caller's face sets on plain ones."""
        permit = request.permit
        if request.parent and request.caller.admit and not permit.tool.steps:
            admitted = await request.caller.admit(permit.tool.name, permit.arguments)
            if isinstance(admitted, dict):
                request.finish(Result(admitted, server=request.server))
                request.facts["detail"] = "Not sent again: it got its earlier result."
            else:
                request.ended = admitted

    async def connect(self, request: Request) -> None:
        """Start the source, so that a definition which has changed is held before it runs."""
        await self._registry.source_of(request.permit.tool).prepare(request.caller)
        if (live := await self._registry.current()) is not request.view:
            request.view = live
            await self.permit(request)

    async def require_check(self, request: Request) -> None:
        """Refuse a write to a server whose `toolsift check` has not passed, if policy says so."""
        tool, policy = request.permit.tool, self._config.policy
        # Each step of a composite answers for its own server.
        writes = request.permit.decision.risk != "read" and not tool.steps
        if writes and matches(tool.server, policy.require_check):
            listing = self._registry.sources[tool.server].server
            await conditions.require_check(listing, self._store, policy.check_max_age_hours)

    async def confirm(self, request: Request) -> None:
        """Ask a person, if policy says so."""
        permit, parent, policy = request.permit, request.parent, request.view.policy
        asks_here = request.caller.confirm and request.caller.confirms == "here"
        left_to_host = request.listed and permit.decision.why == MARKED and not asks_here
        if (
            permit.decision.action == "confirm"
            and not left_to_host
            and not (parent and conditions.is_agreed_with(parent.permit, permit, policy))
        ):
            await conditions.confirm(permit, request.caller, self._masker, restartable=not parent)
        if permit.tool.steps:
            conditions.require_a_person_for_steps(permit, request.caller, policy)

    async def send(self, request: Request) -> None:
        """Hand the request to its source."""
        request.state = "sent"
        context = self._context(request)
        if tool := request.tool:
            arguments = {**request.permit.arguments, **tool.fixed_arguments}
            reply = self._registry.source_of(tool).call(tool, arguments, context)
        else:
            source = self._registry.sources[request.server]
            reply = source.request(request.method, request.arguments, context)
        request.finish(Result(await reply, server=request.server))

    async def repair(self, request: Request) -> None:
        """Mend a result that a strict client or a model's API would refuse."""
        result = request.result
        if is_small(result.raw, _QUICK_CHARACTERS):
            repaired = repaired_result(result.raw, request.server)
        else:
            raw = await asyncio.to_thread(plain if request.whole else for_shaping, result.raw)
            repaired = await asyncio.to_thread(repaired_result, raw, request.server)
        if repaired is not result.raw:
            request.finish(replace(result, raw=repaired))

    async def mask(self, request: Request) -> None:
        """Take the config's secrets out of the result, and say so."""
        masked = raw = request.result.raw
        source = self._registry.sources.get(request.server)
        for masker in (self._masker, source and source.masker_for(request.caller)):
            if not (masker and masker.knows_secrets):
                continue
            if masks.is_quick_to_mask(masked):
                masked = masker.known_in(masked, SIGNED_MASK)
            else:
                masked = await asyncio.to_thread(masks.masked, masked, masker)
        if masked is not raw or request.masked:
            request.result = replace(request.result, raw=masks.with_notice_in_meta(masked))
            for each in (request, *request.ancestors()):
                each.masked = True

    def note_shape(self, request: Request) -> None:
        """Learn the shape of what the tool returns, for the caller's later scripts."""
        if request.tool and request.outcome == "ok" and request.caller.scripts:
            user, arguments = request.caller.user, request.permit.arguments
            self._returns.observe(user, request.tool, arguments, request.result)

    async def bound(self, request: Request) -> None:
        """Store a result that is over the budget, and put its first page in its place."""
        if request.tool is None or request.whole:
            return
        whole = request.result
        shown = await self._results.bound(
            whole.raw,
            tool=request.tool,
            user=request.caller.user,
            scripts=self._suggests_scripts(request.caller),
            room=request.caller.reply_tokens,
        )
        if shown.raw is not whole.raw:
            for_view = whole.raw.keys() & {"structuredContent", "_meta"} if request.for_app else ()
            raw = shown.raw | {key: whole.raw[key] for key in for_view}
            request.result = replace(whole, raw=raw, handle=shown.handle)
        elif request.masked:
            request.result = replace(whole, raw=masks.with_notice_in_text(whole.raw))
        if shown.handle:
            request.facts |= {"result": shown.handle, "tokens_shown": estimate_tokens(shown.text)}
            request.facts["tokens_whole"] = await asyncio.to_thread(result_tokens, whole)

    def add_notes(self, request: Request) -> None:
        """After `bound`, so that a shortened result has them too."""
        if notes := list(request.notes):
            more = len(notes) - _MAX_NOTES
            lines = notes[:_MAX_NOTES] + [f"And {more} more like these."] * (more > 0)
            request.result = request.result.with_note(self._masker.known("\n".join(lines)))

    def learn(self, request: Request) -> None:
        """Tell search which tool served, so that it can credit the query that led to it."""
        config, tool = self._config, request.tool
        chosen = not request.parent or request.parent.method == RUN
        if tool and request.outcome == "ok" and chosen:
            listed = config.mode == "direct" or (
                bool(config.pin) and matches_tool(tool, config.pin)
            )
            self._learner.called(request.caller.user, tool.name, listed=listed)

    def audit(self, request: Request) -> Awaitable[object] | None:
        request.state = "audited"
        self._audit.note(AUDIT_EVENTS[request.method], _audit_record(request))
        return self._audit.commit()

    def _suggests_scripts(self, caller: Caller) -> bool:
        return caller.scripts and self._config.scripts.enabled

    def _context(self, request: Request) -> CallContext:
        return CallContext(
            request.caller,
            request.tool is None or request.permit.decision.risk == "read",
            partial(self._call_for, request),
            self._find,
            self._reads,
            partial(self._stored_for, request),
            nested=request.parent is not None,
            note=request.note,
        )

    def _find(self, name: str) -> Tool | None:
        return self._registry.view.catalog.get(name)

    def _reads(self, name: str) -> bool:
        tool = self._find(name)
        return tool is not None and self._registry.view.policy.risk(tool) == "read"

    async def _stored_for(self, parent: Request, handle: str) -> Result:
        result = await self._results.whole(handle, user=parent.caller.user)
        facts = {"user": parent.caller.user, "arguments": {"result": handle}, **_script_of(parent)}
        await self._audit.record("read", **facts, outcome="error" if result.failure else "ok")
        return result

    def _call_for(
        self, parent: Request, name: str, arguments: JsonObject, *, caller: Caller | None = None
    ) -> Awaitable[Result]:
        """What a read calls must be a read too."""
        read_only = parent.tool is None or parent.permit.decision.risk == "read"
        inner = Request(
            CALL, name, arguments, caller or parent.caller, read_only=read_only, whole=True
        )
        inner.parent = parent if parent.tool else None
        return self.run(inner)


def _failed(request: Request, error: Refusal | SourceError) -> Result:
    message = told_to(request.caller, str(error))
    if isinstance(error, Refusal):
        return Result.of_error(message, error.failure)
    if isinstance(error, ServerError):
        failed = Result.of_error(f"{request.name} failed with {explained(error, message)}")
        return replace(failed, cause=error)
    unknown = isinstance(error, OutcomeUnknown)
    return Result.of_error(message, "outcome_unknown" if unknown else "unavailable")


def _script_of(request: Request) -> JsonObject:
    """What ties the audit records of a script's calls to its own."""
    facts = request.outermost().facts
    return {"script": facts["script"]} if "script" in facts else {}


def _audit_record(request: Request) -> JsonObject:
    subject = "tool" if request.method == CALL else "name"
    record = {"user": request.caller.user, subject: request.name, "arguments": request.arguments}
    if request.server:
        record["server"] = request.server
    if parent := request.parent:
        if parent.method == CALL:
            record["composite"] = parent.permit.tool.name
        record |= _script_of(parent)
    if request.tool and request.method == CALL:
        tool, record["arguments"], decision = request.permit
        record.update(tool=tool.name, risk=decision.risk, decision=decision.action)
        record["rule"] = decision.rule
    if request.outcome == "denied":
        record["decision"] = "deny"
    record.update(request.facts, outcome=request.outcome or "cancelled")
    record["ms"] = milliseconds_since(request.started)
    return record
