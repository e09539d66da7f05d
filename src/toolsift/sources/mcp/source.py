"""One MCP server as the toolbox sees it: a listing, a status, and calls that are sent once."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Literal

from toolsift.base.caller import LOCAL, Caller, Host
from toolsift.base.errors import SignInRequired, SourceError
from toolsift.base.jsonvalue import JsonObject
from toolsift.base.masking import Masker
from toolsift.base.tasks import BackgroundTasks, within
from toolsift.base.window import current_window, environ
from toolsift.catalog import Server, Tool
from toolsift.config.sections.server import ServerSettings
from toolsift.protocol.revisions import APPS
from toolsift.sources.mcp import failures
from toolsift.sources.mcp.changes import LIST_NOTICES
from toolsift.sources.mcp.connection import without_era
from toolsift.sources.mcp.credentials import Account, Credentials
from toolsift.sources.mcp.listing import METHODS, Listing, ListingCache
from toolsift.sources.mcp.scopes import (
    COMMON,
    SCOPE_KEY,
    Scoped,
    merged,
    only_tools,
    scope_of,
    session_scope,
)
from toolsift.sources.mcp.sender import Sender
from toolsift.sources.mcp.supervisor import SupervisedConnection, Supervisor
from toolsift.sources.source import CallContext, Source, Status
from toolsift.store.interface import Store

MAX_PROCESSES = 200
MAX_CONNECTIONS = 10_000
"""For one server on one replica, if it is a command and if it is a URL."""
_POLL_SECONDS = 1.0
_PASSED_ON = (
    "notifications/resources/updated",
    "notifications/message",
    "notifications/elicitation/complete",
)

logger = logging.getLogger(__name__)


class McpSource(Source):
    """Holds the server's one listing, and a supervised connection for each scope.

    The common scope's supervisor lists the server before any call, and gives it its status. The
    listing has every tool that any scope's connection has, but none's prompts or resources.
    """

    def __init__(
        self,
        name: str,
        settings: ServerSettings,
        store: Store,
        masker: Masker,
        credentials: Credentials | None = None,
    ) -> None:
        self.name = name
        self.default_host: Host | None = None
        """The gateway's only client, where it has just one: asked what comes outside any call."""
        self.server = Server(name, description=settings.description)
        self.trusted = settings.trusted
        self.settings = settings
        self.scope_of = partial(scope_of, settings)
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
        self._credentials = credentials or Credentials(store, ())
        self._has_accounts = settings.scope == "user" and bool(
            settings.url or settings.user_variables
        )
        self._across_windows = (window := current_window()) is not None and not window.id
        self._sender = Sender(name, settings.timeout, self._problem, self._across_windows)
        self._scopes: dict[str, Scoped] = {}
        self._dropped: set[Supervisor] = set()
        self._chores = BackgroundTasks()
        self._shown_to = COMMON
        self._closed = False
        own, self._unset = _with_local_values(settings, masker)
        self._supervisor = self._new_scope(COMMON, own, masker).supervisor

    def _new_scope(self, scope: str, settings: ServerSettings, masker: Masker) -> Scoped:
        def mine() -> bool:
            return self._scopes.get(scope) is scoped

        supervisor = Supervisor(
            self.name,
            settings,
            masker,
            default_host=lambda: None if scope or self._across_windows else self.default_host,
            on_listing=lambda *listed: self._take_own_listing(scope, *listed) if mine() else None,
            on_fault=(lambda: None) if scope else self._note_fault,
            on_notice=partial(self._pass_on, scope),
            on_idle=lambda: self._drop(scope) if scope and mine() else None,
            must_list=not scope,
        )
        supervisor.extensions = self._extensions
        if self._listing is not None:
            supervisor.listing = only_tools(self._listing)
        scoped = self._scopes[scope] = Scoped(supervisor, masker)
        return scoped

    def is_personal(self, caller: Caller) -> bool:
        """Whether this caller's connection has their own credentials, or none."""
        return bool(caller.user) and self._has_accounts

    async def account_of(self, caller: Caller) -> Account:
        return await Account.read(self._credentials, caller.user, self.name, self.settings)

    async def _scoped(self, caller: Caller) -> Scoped:
        """A user's credentials are read each time, as any replica may have changed them."""
        scope = self.scope_of(caller)
        if scope == COMMON or self._problem:
            if self._unset and not self._problem:
                raise SignInRequired(f"{self.name} is not available. {self._unset}")
            return self._scopes[COMMON]
        account = await self.account_of(caller) if self.is_personal(caller) else None
        record = account.record if account else None
        if (scoped := self._scopes.get(scope)) is not None and scoped.record == record:
            return scoped
        self._drop(scope)
        settings = account.applied(self.settings) if account else self.settings
        self._make_room()
        values = record.get("values", {}).values() if record else ()
        scoped = self._new_scope(scope, settings, Masker(values, parent=self._masker))
        scoped.record = record
        if (listing := self._supervisor.current) is not None and not self._supervisor.used:
            self._supervisor.retire(listing)
        return scoped

    def _make_room(self) -> None:
        """A connection may hold somebody's state, so none is ended to let another in."""
        most = MAX_CONNECTIONS if self.settings.url else MAX_PROCESSES
        if len(self._scopes) > most:
            for scope, scoped in list(self._scopes.items()):
                if scope and not (scoped.supervisor.current or scoped.supervisor.in_use):
                    self._drop(scope)
        if self._closed or len(self._scopes) > most:
            raise SourceError(
                f"{self.name} is not available: it has {most:,} connections, the most allowed. "
                "The gateway's operator can set `idle_stop` in its entry to end the unused ones."
            )

    def _drop(self, scope: str) -> None:
        """Its calls in flight finish first."""
        if (scoped := self._scopes.pop(scope, None)) is not None:
            self._dropped.add(scoped.supervisor)
            self._chores.start(self._close(scoped.supervisor))

    async def _close(self, supervisor: Supervisor) -> None:
        supervisor.subscriptions.clear()
        while supervisor.in_use:
            await asyncio.sleep(_POLL_SECONDS)
        await supervisor.aclose()
        self._dropped.discard(supervisor)

    def disconnect(self, caller: Caller) -> None:
        if scope := self.scope_of(caller):
            self._drop(scope)

    def end_session(self, session: str) -> None:
        self._drop(session_scope(session))

    def masker_for(self, caller: Caller) -> Masker | None:
        scope = self.scope_of(caller)
        scoped = self._scopes.get(scope)
        return scoped.masker if scoped and (scope or self._across_windows) else None

    @property
    def status(self) -> Status:
        supervisor = self._supervisor
        if self._problem:
            state: Literal["offline", "failed"] = "offline" if self.settings.disabled else "failed"
            return Status(state, self._masker.text(self._problem))
        if self._has_accounts and any(s.supervisor.current for s in self._scopes.values()):
            return Status("ready")
        if self._has_accounts and self._credentials.keys and self._waits_for_a_user:
            if self._listing is not None:
                return Status("cached")
            login = Account(self._credentials, "", self.name, "").login
            return Status("needs_sign_in", f"Each user signs in to it. Run `{login}`.")
        if self._unset:
            return Status("needs_sign_in", self._unset)
        if (fault := supervisor.fault) is not None:
            reason = self._masker.text(failures.sentence(fault.why))
            stderr = failures.tail(self._masker.text(fault.stderr))
            return Status("needs_sign_in" if fault.needs_sign_in else "failed", reason, stderr)
        if supervisor.current is not None:
            return Status("ready")
        return Status("starting" if self._listing is None else "cached")

    @property
    def _waits_for_a_user(self) -> bool:
        fault = self._supervisor.fault
        return bool(self._unset) or (fault is not None and fault.needs_sign_in)

    @property
    def capabilities(self) -> JsonObject:
        return self._listing.greeting.capabilities if self._listing else {}

    @property
    def server_info(self) -> JsonObject:
        return self._listing.greeting.server_info if self._listing else {}

    def listing(
        self, kind: Literal["prompts", "resources", "resourceTemplates"], caller: Caller = LOCAL
    ) -> list[JsonObject]:
        scope = self.scope_of(caller)
        if scope and (scoped := self._scopes.get(scope)) and scoped.listed:
            return scoped.listed[0].entries.get(kind, [])
        if self.is_personal(caller):
            return []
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
            if self._unset:
                self._settled.set()
            else:
                self._supervisor.spawn(self._supervisor.connect())
            if self._has_accounts:
                self._supervisor.spawn(self._await_cache())
        else:
            listing, server, stale = cached
            self._supervisor.listing = listing
            self._take(listing, server)
            if stale and not self._unset:
                self._supervisor.spawn(self._renew_cache())

    async def _await_cache(self) -> None:
        """The first user may give their credentials to another replica, which then lists it."""
        while self._listing is None:
            await asyncio.sleep(_POLL_SECONDS)
            if (cached := await asyncio.to_thread(self._cache.load)) and self._listing is None:
                self._take(*cached[:2])
                self._on_change()

    async def _renew_cache(self) -> None:
        supervised = await self._supervisor.connect(afresh=True)
        if isinstance(supervised, SupervisedConnection) and not self._supervisor.used:
            self._supervisor.retire(supervised)

    async def settled(self) -> None:
        await self._settled.wait()

    async def refresh(self) -> None:
        if self._problem or self._unset:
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

    async def restart(self) -> None:
        """End its connection, once the calls in flight have, and make a new one."""
        if (supervised := self._supervisor.current) is not None:
            self._supervisor.retire(supervised)
            if self.settings.url is None:  # Two of its processes might fight over a lock.
                await within(self.settings.timeout, supervised.connection.transport.ending())
        await self.refresh()

    @property
    def stderr(self) -> str:
        """The end of what it wrote there, with secrets masked."""
        if (supervised := self._supervisor.current) is None:
            return self.status.stderr
        # An unfinished line may end in half a secret.
        return self._masker.text(supervised.connection.transport.stderr).rpartition("\n")[0]

    async def prepare(self, caller: Caller) -> None:
        scoped = await self._scoped(caller)
        with scoped.supervisor:
            supervised = scoped.supervisor.take() or await self._sender.connected(scoped)
            if supervised.changes.behind:
                await supervised.changes.catch_up()
        # Policy and approvals must judge the definitions of the connection that gets the call.
        if (scope := self.scope_of(caller)) != self._shown_to:
            self._publish(scope)

    async def call(self, tool: Tool, arguments: JsonObject, context: CallContext) -> JsonObject:
        params, caller = {"name": tool.local_name, "arguments": arguments}, context.caller
        scoped = await self._scoped(caller)
        with scoped.supervisor:
            return await self._sender.send(
                scoped, "tools/call", params, caller, tool, context.repeatable
            )

    async def request(self, method: str, params: JsonObject, context: CallContext) -> JsonObject:
        caller = context.caller
        if method == "resources/unsubscribe" and self.scope_of(caller) not in self._scopes:
            return {}
        scoped = await self._scoped(caller)
        if method in ("resources/subscribe", "resources/unsubscribe"):
            await self._sender.watch(
                scoped, str(params.get("uri")), on=method == "resources/subscribe"
            )
            return {}
        with scoped.supervisor:
            return await self._sender.send(scoped, method, params, caller, None, context.repeatable)

    def declare_apps(self) -> "list[asyncio.Task[None]]":
        """Say from now on that views can be shown, as some servers list them only then.

        Returns what is still under way to that end.
        """
        if not self._extensions:
            self._extensions = APPS
            supervisors = [scoped.supervisor for scoped in self._scopes.values()]
            self._declaring = [s.spawn(s.declare(APPS)) for s in supervisors]
        return [task for task in self._declaring if not task.done()]

    async def roots_changed(self) -> None:
        """Tell a running legacy server. A modern one asks whenever it needs them."""
        for supervised in [scoped.supervisor.current for scoped in self._scopes.values()]:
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

    def _take_own_listing(self, scope: str, listing: Listing, server: Server) -> None:
        scoped = self._scopes[scope]
        if scope and (entries := scoped.masker.known_in(listing.entries)) is not listing.entries:
            listing = replace(listing, entries=entries)  # Its tools will be shown to others.
            server = listing.as_server(self.name, self.settings)
        before, scoped.listed = scoped.listed, (listing, server)
        scoped.tools = {tool.local_name: tool for tool in server.tools}
        self._publish(scope)
        if scope and (before is None or before[0].entries != listing.entries):
            self._tell("notifications/resources/list_changed", {})
        elif len(self._scopes) == 1:
            scoped.tools = self._tools

    def _publish(self, scope: str) -> None:
        """Show every scope's tools, and where they differ, this scope's definition."""
        if (scoped := self._scopes.get(scope)) is None or scoped.listed is None:
            return
        listing, server = scoped.listed
        self._shown_to = scope
        if len(self._scopes) > 1:
            others = [other.listed for other in self._scopes.values() if other.listed]
            entries, tools = merged([*others, scoped.listed])
            common = (self._listing if scope else listing) or only_tools(listing)
            greeting = replace(
                listing.greeting, instructions=scoped.masker.known(server.instructions)
            )
            listing = replace(
                listing, greeting=greeting, entries=common.entries | {"tools": entries}
            )
            server = replace(server, tools=tools, instructions=greeting.instructions)
            if listing == self._listing:
                return
        self._take_live_listing(listing, server)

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

    def _pass_on(self, scope: str, method: str, params: JsonObject) -> None:
        if method in _PASSED_ON:
            told = {key: value for key, value in without_era(params).items() if key != SCOPE_KEY}
            self._tell(method, told | {SCOPE_KEY: scope} if scope else told)

    def _tell(self, method: str, params: JsonObject) -> None:
        for listener in self._listeners:
            try:
                listener(method, params)
            except Exception:
                logger.exception("A listener to %s failed", self.name)

    async def aclose(self) -> None:
        self._closed = True
        self._chores.cancel()
        await self._chores.wait()
        supervisors = [*self._dropped, *(scoped.supervisor for scoped in self._scopes.values())]
        await asyncio.gather(*(supervisor.aclose() for supervisor in supervisors))
        self._settled.set()
        if self._saving is not None:
            await asyncio.wait([self._saving])


def _with_local_values(settings: ServerSettings, masker: Masker) -> tuple[ServerSettings, str]:
    """The one local user's `${user:NAME}` is their variable NAME. Else, why it cannot connect."""
    if not (names := settings.user_variables):
        return settings, ""
    if missing := [name for name in names if not environ().get(name)]:
        return (
            settings,
            f"It needs the user's own {', '.join(missing)}. Set that where toolsift starts.",
        )
    masker.add(*(environ()[name] for name in names))
    return settings.with_user_values(environ()), ""


def _problem_of(settings: ServerSettings) -> str | None:
    if settings.disabled:
        return "It is disabled in the config."
    if not (settings.problem or settings.command or settings.url or settings.instance):
        return "Its entry has neither `command` nor `url`. Add one."
    return settings.problem
