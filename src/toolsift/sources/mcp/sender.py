"""Sends a request on one scope's connection, and says what a failure means for its caller."""

import math
from dataclasses import dataclass, replace

from toolsift.base.caller import Caller
from toolsift.base.deadline import Deadline
from toolsift.base.errors import OutcomeUnknown, ServerError, SignInRequired, SourceError
from toolsift.base.jsonvalue import JsonObject
from toolsift.base.masking import Masker
from toolsift.base.window import window_id
from toolsift.catalog import Tool
from toolsift.protocol import RequestTimeout
from toolsift.protocol.revisions import HEADER_MISMATCH
from toolsift.sources.mcp import failures
from toolsift.sources.mcp.connector import explain
from toolsift.sources.mcp.routing import PendingCall
from toolsift.sources.mcp.scopes import Scoped
from toolsift.sources.mcp.supervisor import Fault, SupervisedConnection, Supervisor, Unavailable
from toolsift.sources.source import STDERR_HEADING


@dataclass(frozen=True)
class Sender:
    name: str
    timeout: float
    problem: str | None
    """Why the server's entry cannot be used at all."""
    across_windows: bool

    async def connected(self, scoped: Scoped) -> SupervisedConnection:
        if self.problem:
            raise SourceError(scoped.masker.text(f"{self.name} is not available. {self.problem}"))
        try:
            return await scoped.supervisor.get()
        except Unavailable as error:
            fault = error.fault
            text = f"{self.name} is not available: {failures.closed(fault.why)}"
            if error.retry_in:
                text += f" It can be tried again in {math.ceil(error.retry_in)} s."
            kind = SignInRequired if fault.needs_sign_in else SourceError
            raise kind(_worded(text, fault.stderr, scoped.masker)) from None

    async def send(
        self,
        scoped: Scoped,
        method: str,
        params: JsonObject,
        caller: Caller,
        tool: Tool | None,
        repeatable: bool,
    ) -> JsonObject:
        """Send it, and once more on a new connection if that cannot make it take effect twice."""
        supervisor = scoped.supervisor
        resent = False
        while True:
            supervised = supervisor.take() or await self.connected(scoped)
            if supervisor.roots.kept:
                supervised = await self._with_roots(scoped, supervised, caller)
            if tool is not None:
                _check_unchanged(tool, scoped.tools)
            try:
                call = PendingCall(caller, self.timeout, tool)
                return await supervised.connection.run(method, params, call)
            except ServerError as error:
                if error.code == HEADER_MISMATCH:  # Our copy of its `x-mcp-header`s is stale.
                    supervised.changes.notice("notifications/tools/list_changed", {})
                raise _masked(error, scoped.masker) from None
            except SourceError as error:
                consequence = failures.consequence_of(error)
                fault = await self._react(supervisor, supervised, error, consequence)
                if resent or not consequence.may_resend(repeatable):
                    raise self._failure(
                        fault, consequence.may_have_run and not repeatable, scoped.masker
                    ) from None
                resent = True

    async def _with_roots(
        self, scoped: Scoped, supervised: SupervisedConnection, caller: Caller
    ) -> SupervisedConnection:
        supervisor = scoped.supervisor
        # Roots open folders of this machine, which is not a signed-in user's to decide, nor one
        # window's for the others.
        host = None if caller.user or self.across_windows else caller.host
        heeded = await supervisor.roots.bring(host, supervised.connection.transport)
        if not heeded and supervisor.restart(supervised):
            supervised = await self.connected(scoped)
            await supervisor.roots.bring(None, supervised.connection.transport)
        return supervised

    async def _react(
        self,
        supervisor: Supervisor,
        supervised: SupervisedConnection,
        error: SourceError,
        consequence: failures.Consequence,
    ) -> Fault:
        transport = supervised.connection.transport
        why = await explain(transport, error)
        stderr = transport.stderr if consequence.connection_lost else ""
        fault = Fault(why, stderr, isinstance(error, SignInRequired))
        if consequence.connection_lost:
            supervisor.retire(supervised, fault)
        elif isinstance(error, RequestTimeout):
            supervisor.check_health(supervised)
            return replace(fault, why=f"{why}. If it is only slow, raise its `timeout`")
        return fault

    def _failure(self, fault: Fault, outcome_unknown: bool, masker: Masker) -> SourceError:
        text = f"{self.name} did not complete the call: {failures.closed(fault.why)}"
        if outcome_unknown:
            text += (
                " Outcome unknown: the call was sent and may have taken effect, so it was not sent "
                "again. Check before you repeat it."
            )
            return OutcomeUnknown(_worded(text, fault.stderr, masker))
        kind = SignInRequired if fault.needs_sign_in else SourceError
        return kind(_worded(text, fault.stderr, masker))

    async def watch(self, scoped: Scoped, uri: str, *, on: bool) -> None:
        """Subscribe, or unsubscribe once no window watches it."""
        supervisor = scoped.supervisor
        watchers = scoped.watchers.setdefault(uri, set())
        (watchers.add if on else watchers.discard)(window_id())
        if not on:
            if watchers:
                return
            del scoped.watchers[uri]
            supervisor.subscriptions.discard(uri)
        if (supervised := await self.connected(scoped) if on else supervisor.current) is None:
            return
        change = supervised.changes.subscribe if on else supervised.changes.unsubscribe
        try:
            with Deadline(self.timeout):
                await change(supervised.connection, uri)
        except ServerError as error:
            raise _masked(error, scoped.masker) from None
        except (SourceError, TimeoutError) as error:
            raise self._failure(
                Fault(str(error) or "it gave no reply"), False, scoped.masker
            ) from None
        if on:
            supervisor.subscriptions.add(uri)


def _check_unchanged(tool: Tool, listed: dict[str, Tool]) -> None:
    """The call was checked and allowed against this definition, and no other."""
    live = listed.get(tool.local_name)
    if live is None or live.fingerprint != tool.fingerprint:
        raise SourceError(
            f"{tool.name} has changed or gone since this call was checked. Look the tool up again."
        )


def _worded(text: str, stderr: str, masker: Masker) -> str:
    last = failures.tail(masker.text(stderr), lines=3, characters=300)
    return masker.text(text) + (STDERR_HEADING + last if last else "")


def _masked(error: ServerError, masker: Masker) -> ServerError:
    return ServerError(error.code, masker.text(str(error)), masker.value(error.data))
