"""One MCP server as the toolbox sees it: a listing, a status, and calls that are sent once."""

import asyncio
import logging
import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Literal

from toolsift.base.caller import Caller, Host
from toolsift.base.deadline import Deadline
from toolsift.base.errors import OutcomeUnknown, ServerError, SignInRequired, SourceError
from toolsift.base.jsonvalue import JsonObject
from toolsift.base.masking import Masker
from toolsift.catalog import Server, Tool
from toolsift.config.sections.server import ServerSettings
from toolsift.protocol import RequestTimeout
from toolsift.protocol.revisions import APPS, HEADER_MISMATCH
from toolsift.sources.mcp import failures
from toolsift.sources.mcp.changes import LIST_NOTICES
from toolsift.sources.mcp.connection import without_era
from toolsift.sources.mcp.connector import explain
from toolsift.sources.mcp.listing import METHODS, Listing, ListingCache
from toolsift.sources.mcp.routing import PendingCall
from toolsift.sources.mcp.supervisor import Fault, SupervisedConnection, Supervisor, Unavailable
from toolsift.sources.source import STDERR_HEADING, CallContext, Source, Status
from toolsift.store.interface import Store

SHARED_SCOPE = ""
_PASSED_ON = (
    "notifications/resources/updated",
    "notifications/message",
    "notifications/elicitation/complete",
)

logger = logging.getLogger(__name__)


def scope_of(caller: Caller) -> str:
    """Callers with the same scope share a connection to a server."""
    return SHARED_SCOPE


class McpSource(Source):
    """Holds the server's one listing, and a supervised connection for each scope.

    The shared scope's supervisor lists the server before any call, and gives it its status.
    """

    def __init__(self, name: str, settings: ServerSettings, store: Store, masker: Masker) -> None:
        self.name = name
        self.default_host: Host | None = None
        """The gateway's only client, where it has just one: asked what comes outside any call."""
        self.server = Server(name, description=settings.description)
        self.trusted = settings.trusted
        self._settings = settings
        self._masker = masker
        self._problem = _problem_of(settings)
        self._cache = ListingCache(name, settings, store, masker)
        self._saving: asyncio.Task[None] | None = None
        self._listing: Listing | None = None
        self._tools: dict[str, Tool] = {}
        self._logged = ""
        self._settled = asyncio.Event()
        self._on_change: Callable[[], None] = lambda: None
        self._listeners: list[Callable[[str, JsonObject], object]] = []
        self._extensions: JsonObject = {}
        self._declaring: list[asyncio.Task[None]] = []
        self._supervisors: dict[str, Supervisor] = {}
        self._supervisor = self._supervisor_of(SHARED_SCOPE)

    def _supervisor_of(self, scope: str) -> Supervisor:
        if (supervisor := self._supervisors.get(scope)) is None:
            supervisor = self._supervisors[scope] = Supervisor(
                self.name,
                self._settings,
                self._masker,
                default_host=lambda: self.default_host,
                on_listing=self._take_live_listing,
                on_fault=self._note_fault,
                on_notice=self._pass_on,
            )
            supervisor.listing, supervisor.extensions = self._listing, self._extensions
        return supervisor

    @property
    def status(self) -> Status:
        supervisor = self._supervisor
        if self._problem:
            state: Literal["offline", "failed"] = "offline" if self._settings.disabled else "failed"
            return Status(state, self._masker.text(self._problem))
        if (fault := supervisor.fault) is not None:
            reason = self._masker.text(failures.sentence(fault.why))
            stderr = failures.tail(self._masker.text(fault.stderr))
            return Status("needs_sign_in" if fault.needs_sign_in else "failed", reason, stderr)
        if supervisor.current is not None:
            return Status("ready")
        return Status("starting" if self._listing is None else "cached")

    @property
    def capabilities(self) -> JsonObject:
        return self._listing.greeting.capabilities if self._listing else {}

    @property
    def server_info(self) -> JsonObject:
        return self._listing.greeting.server_info if self._listing else {}

    def listing(
        self, kind: Literal["prompts", "resources", "resourceTemplates"]
    ) -> list[JsonObject]:
        return self._listing.entries.get(kind, []) if self._listing else []

    def listen(self, callback: Callable[[str, JsonObject], object]) -> Callable[[], None]:
        """Hear the notices that belong to no call; of a list's change, once it has been read."""
        self._listeners = [*self._listeners, callback]

        def unsubscribe() -> None:
            self._listeners = [other for other in self._listeners if other is not callback]

        return unsubscribe

    async def start(self, on_change: Callable[[], None]) -> None:
        self._on_change = on_change
        if self._problem:
            self._settled.set()
        elif (cached := await asyncio.to_thread(self._cache.load)) is None:
            self._supervisor.spawn(self._supervisor.connect())
        else:
            listing, server, stale = cached
            self._supervisor.listing = listing
            self._take(listing, server)
            if stale:
                self._supervisor.spawn(self._renew_cache())

    async def _renew_cache(self) -> None:
        supervised = await self._supervisor.connect(afresh=True)
        if isinstance(supervised, SupervisedConnection) and not self._supervisor.used:
            self._supervisor.retire(supervised)

    async def settled(self) -> None:
        await self._settled.wait()

    async def refresh(self) -> None:
        if self._problem:
            return
        supervisor = self._supervisor
        supervisor.used = True
        if (supervised := supervisor.current) is not None:
            try:
                await supervisor.relist(supervised, METHODS, redate=True)
            except (SourceError, TimeoutError):
                supervisor.retire(supervised)
            else:
                return
        await supervisor.connect(afresh=True)

    async def prepare(self, caller: Caller) -> None:
        supervisor = self._supervisor_of(scope_of(caller))
        supervised = supervisor.current
        if supervised is None or supervised.connection.transport.closed or not supervisor.used:
            supervised = await self._connected(supervisor)
        if supervised.changes.behind:
            await supervised.changes.catch_up()

    async def _connected(self, supervisor: Supervisor) -> SupervisedConnection:
        if self._problem:
            raise SourceError(self._masker.text(f"{self.name} is not available. {self._problem}"))
        try:
            return await supervisor.get()
        except Unavailable as error:
            fault = error.fault
            text = f"{self.name} is not available: {failures.closed(fault.why)}"
            if error.retry_in:
                text += f" It can be tried again in {math.ceil(error.retry_in)} s."
            kind = SignInRequired if fault.needs_sign_in else SourceError
            raise kind(self._worded(text, fault.stderr)) from None

    async def call(self, tool: Tool, arguments: JsonObject, context: CallContext) -> JsonObject:
        params = {"name": tool.local_name, "arguments": arguments}
        return await self._send("tools/call", params, context.caller, tool, context.repeatable)

    async def request(self, method: str, params: JsonObject, context: CallContext) -> JsonObject:
        if method in ("resources/subscribe", "resources/unsubscribe"):
            await self._watch(
                context.caller, str(params.get("uri")), on=method == "resources/subscribe"
            )
            return {}
        return await self._send(method, params, context.caller, None, context.repeatable)

    async def _send(
        self, method: str, params: JsonObject, caller: Caller, tool: Tool | None, repeatable: bool
    ) -> JsonObject:
        """Send it, and once more on a new connection if that cannot make it take effect twice."""
        supervisor = self._supervisor_of(scope_of(caller))
        resent = False
        while True:
            supervised = await self._connected(supervisor)
            if supervisor.roots.kept:
                supervised = await self._with_roots(supervisor, supervised, caller)
            if tool is not None:
                self._check_unchanged(tool)
            try:
                call = PendingCall(caller, self._settings.timeout, tool)
                return await supervised.connection.run(method, params, call)
            except ServerError as error:
                if error.code == HEADER_MISMATCH:  # Our copy of its `x-mcp-header`s is stale.
                    supervised.changes.notice("notifications/tools/list_changed", {})
                raise self._masked(error) from None
            except SourceError as error:
                consequence = failures.consequence_of(error)
                fault = await self._react(supervisor, supervised, error, consequence)
                if resent or not consequence.may_resend(repeatable):
                    raise self._failure(
                        fault, consequence.may_have_run and not repeatable
                    ) from None
                resent = True

    async def _with_roots(
        self, supervisor: Supervisor, supervised: SupervisedConnection, caller: Caller
    ) -> SupervisedConnection:
        # Roots open folders of this machine, which is not a signed-in user's to decide.
        host = None if caller.user else caller.host
        heeded = await supervisor.roots.bring(host, supervised.connection.transport)
        if not heeded and supervisor.restart(supervised):
            supervised = await self._connected(supervisor)
            await supervisor.roots.bring(None, supervised.connection.transport)
        return supervised

    def _check_unchanged(self, tool: Tool) -> None:
        """The call was checked and allowed against this definition, and no other."""
        live = self._tools.get(tool.local_name)
        if live is None or live.fingerprint != tool.fingerprint:
            raise SourceError(
                f"{tool.name} has changed or gone since this call was checked. "
                "Look the tool up again."
            )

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

    def _failure(self, fault: Fault, outcome_unknown: bool) -> SourceError:
        text = f"{self.name} did not complete the call: {failures.closed(fault.why)}"
        if outcome_unknown:
            text += (
                " Outcome unknown: the call was sent and may have taken effect, so it was not sent "
                "again. Check before you repeat it."
            )
            return OutcomeUnknown(self._worded(text, fault.stderr))
        kind = SignInRequired if fault.needs_sign_in else SourceError
        return kind(self._worded(text, fault.stderr))

    def _worded(self, text: str, stderr: str) -> str:
        last = failures.tail(self._masker.text(stderr), lines=3, characters=300)
        return self._masker.text(text) + (STDERR_HEADING + last if last else "")

    def _masked(self, error: ServerError) -> ServerError:
        masker = self._masker
        return ServerError(error.code, masker.text(str(error)), masker.value(error.data))

    async def _watch(self, caller: Caller, uri: str, *, on: bool) -> None:
        supervisor = self._supervisor_of(scope_of(caller))
        if not on:
            supervisor.subscriptions.discard(uri)
        if (supervised := await self._connected(supervisor) if on else supervisor.current) is None:
            return
        change = supervised.changes.subscribe if on else supervised.changes.unsubscribe
        try:
            async with Deadline(self._settings.timeout):
                await change(supervised.connection, uri)
        except ServerError as error:
            raise self._masked(error) from None
        except (SourceError, TimeoutError) as error:
            raise self._failure(Fault(str(error) or "it gave no reply"), False) from None
        if on:
            supervisor.subscriptions.add(uri)

    def declare_apps(self) -> "list[asyncio.Task[None]]":
        """Say from now on that views can be shown, as some servers list them only then.

        Returns what is still under way to that end.
        """
        if not self._extensions:
            self._extensions = APPS
            self._declaring = [s.spawn(s.declare(APPS)) for s in self._supervisors.values()]
        return [task for task in self._declaring if not task.done()]

    async def roots_changed(self) -> None:
        """Tell a running legacy server. A modern one asks whenever it needs them."""
        for supervised in [supervisor.current for supervisor in self._supervisors.values()]:
            if supervised is not None and not supervised.connection.modern:
                with suppress(SourceError):
                    await supervised.connection.transport.notify("notifications/roots/list_changed")

    def _take(self, listing: Listing, server: Server) -> None:
        tools = {tool.local_name: tool for tool in server.tools}
        for name, old in self._tools.items():
            if name in tools and tools[name].original == old.original:
                tools[name] = old  # It holds its parsed card.
        self._listing, self._tools = listing, tools
        self.server = replace(server, tools=tuple(tools.values()))
        self._settled.set()

    def _take_live_listing(self, listing: Listing, server: Server) -> None:
        before = self._listing
        if before == listing and before.time == listing.time:
            return
        self._take(listing, server)
        self._saving = asyncio.create_task(self._save(self._saving))
        self._on_change()
        old = before.entries if before else {}
        for method, kinds in LIST_NOTICES.items():
            if any(old.get(kind, []) != listing.entries.get(kind, []) for kind in kinds):
                self._tell(method, {})

    async def _save(self, earlier: "asyncio.Task[None] | None") -> None:
        if earlier is not None:
            await asyncio.wait([earlier])
        if self._listing is not None and self._saving is asyncio.current_task():
            await asyncio.to_thread(self._cache.save, self._listing)

    def _note_fault(self) -> None:
        reason = self.status.reason
        if reason != self._logged:
            self._logged = reason
            logger.info("%s is not available. %s", self.name, reason)
        self._settled.set()

    def _pass_on(self, method: str, params: JsonObject) -> None:
        if method in _PASSED_ON:
            self._tell(method, without_era(params))

    def _tell(self, method: str, params: JsonObject) -> None:
        for listener in self._listeners:
            try:
                listener(method, params)
            except Exception:
                logger.exception("A listener to %s failed", self.name)

    async def aclose(self) -> None:
        await asyncio.gather(*(supervisor.aclose() for supervisor in self._supervisors.values()))
        self._settled.set()
        if self._saving is not None:
            await asyncio.wait([self._saving])


def _problem_of(settings: ServerSettings) -> str | None:
    if settings.disabled:
        return "It is disabled in the config."
    if not (settings.problem or settings.command or settings.url or settings.instance):
        return "Its entry has neither `command` nor `url`. Add one."
    return settings.problem
