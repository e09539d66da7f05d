"""Keeps one server connected for as long as it is wanted, and says why when it is not."""

import asyncio
import logging
import time
from collections.abc import Callable, Collection, Coroutine
from dataclasses import dataclass, field
from typing import Any

from toolsift.base.caller import Host
from toolsift.base.deadline import Deadline
from toolsift.base.errors import ServerError, SignInRequired, SourceError
from toolsift.base.jsonvalue import JsonObject
from toolsift.base.masking import Masker
from toolsift.base.tasks import BackgroundTasks, within
from toolsift.base.window import context_of, current_window
from toolsift.catalog import Server
from toolsift.config.sections.server import ServerSettings
from toolsift.protocol.revisions import MODERN_VERSIONS
from toolsift.sources.mcp import listing as lists
from toolsift.sources.mcp.changes import Changes
from toolsift.sources.mcp.connection import Connection
from toolsift.sources.mcp.connector import Connector, Route, explain
from toolsift.sources.mcp.listing import Listing
from toolsift.sources.mcp.roots import Roots
from toolsift.sources.mcp.routing import Router
from toolsift.sources.mcp.token_folder import TokenFolder
from toolsift.sources.mcp.transport import import_http

FIRST_BACKOFF_SECONDS = 0.25
_LONGEST_BACKOFF_SECONDS = 300
_LONGEST_BACKOFF_ON_USE_SECONDS = 10
_WORTH_WAITING_SECONDS = 1
_BRIEF_LIFE_SECONDS = 30
_SIGN_IN_POLL_SECONDS = 1

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Fault:
    why: str
    stderr: str = ""
    needs_sign_in: bool = False


class Unavailable(SourceError):
    def __init__(self, fault: Fault, retry_in: float = 0) -> None:
        super().__init__(fault.why)
        self.fault = fault
        self.retry_in = retry_in


@dataclass(slots=True)
class SupervisedConnection:
    """A connection in service, with what keeps its listing current."""

    connection: Connection
    changes: Changes
    retired: asyncio.Event = field(default_factory=asyncio.Event)
    checking: bool = False


class Supervisor:
    """Owns the connection to one server, for one scope, across crashes and restarts.

    It holds the connection in service or the fault that explains its absence; the last listing,
    which remembers the transport and era; and the resources to watch again on a new connection.
    All who want a connection share one attempt. Failed attempts and short-lived connections are
    counted, to back off. A retired connection takes no new calls, and closes after its last one.
    """

    def __init__(
        self,
        name: str,
        settings: ServerSettings,
        masker: Masker,
        *,
        default_host: Callable[[], Host | None],
        on_listing: Callable[[Listing, Server], None],
        on_fault: Callable[[], None],
        on_notice: Callable[[str, JsonObject], None],
        on_idle: Callable[[], None] = lambda: None,
        must_list: bool = True,
    ) -> None:
        """One that `must_list` keeps trying until the server has given its tools."""
        self._name = name
        self._window = current_window()
        self._settings = settings
        self._masker = masker
        self._default_host = default_host
        self._on_listing = on_listing
        self._on_fault = on_fault
        self._on_notice = on_notice
        self._on_idle = on_idle
        self._must_list = must_list
        self._users = 0
        self._last_used = time.monotonic()
        self.listing: Listing | None = None
        self.current: SupervisedConnection | None = None
        self.fault: Fault | None = None
        self.subscriptions: set[str] = set()
        self.used = False
        self.roots = Roots()
        self.extensions: JsonObject = {}
        """What new connections declare."""
        self._connecting: asyncio.Task[SupervisedConnection | Fault] | None = None
        self._retrying: asyncio.Task[None] | None = None
        self._tasks = BackgroundTasks()
        self._closings = BackgroundTasks()
        self._listing_lock = asyncio.Lock()
        self._failures = 0
        self._brief_lives = 0
        self._failed_at = 0.0
        self._skip_probe = False
        self._sign_in = 0
        self._closed = False

    @property
    def connecting(self) -> bool:
        return self._connecting is not None

    def __enter__(self) -> None:
        """It is not idle until the block ends, even while its caller is being asked something."""
        self._users += 1

    def __exit__(self, *error: object) -> None:
        self._users -= 1
        self._last_used = time.monotonic()

    @property
    def in_use(self) -> bool:
        return bool(self._users or self.subscriptions or self.connecting)

    async def _stop_when_idle(self, supervised: SupervisedConnection, seconds: float) -> None:
        self._last_used = time.monotonic()
        while (left := self._last_used + seconds - time.monotonic()) > 0 or self.in_use:
            await asyncio.sleep(left if left > 0 else seconds)
        logger.info("%s had no call for %g s, and is stopped.", self._name, seconds)
        self.retire(supervised)
        self._on_idle()

    def take(self) -> SupervisedConnection | None:
        """The live connection, for somebody who will use it."""
        self.used, supervised = True, self.current
        return None if supervised is None or supervised.connection.transport.closed else supervised

    async def get(self) -> SupervisedConnection:
        """`take`, which connects if need be. Raises `Unavailable`."""
        if supervised := self.take():
            return supervised
        # Trying a URL costs next to nothing, so only a process is held back.
        if self.fault and self._failures and not self.connecting and self._settings.url is None:
            backoff = min(_backoff(self._failures), _LONGEST_BACKOFF_ON_USE_SECONDS)
            wait = self._failed_at + backoff - time.monotonic()
            if wait > _WORTH_WAITING_SECONDS:
                raise Unavailable(self.fault, wait)
            await asyncio.sleep(wait)
        outcome = await self.connect()
        if isinstance(outcome, Fault):
            raise Unavailable(outcome)
        return outcome

    async def connect(self, *, afresh: bool = False) -> SupervisedConnection | Fault:
        """One try, shared by all who want it. `afresh` forgets the era that was remembered."""
        if (supervised := self.current) is not None and not supervised.connection.transport.closed:
            return supervised
        if self._connecting is None and not self._closed:
            self._connecting = self.spawn(self._connect(afresh))
        if (attempt := self._connecting) is not None:
            await asyncio.wait([attempt])
            if not attempt.cancelled():
                return attempt.result()
        return Fault("the gateway is shutting down")

    async def declare(self, extensions: JsonObject) -> None:
        """A server hears this as it connects, so one that has served no call connects again."""
        self.extensions = extensions
        if self.connecting:
            await self.connect()
        supervised = self.current
        if (
            supervised
            and supervised.connection.extensions != extensions
            and self.restart(supervised)
        ):
            await self.connect()

    def restart(self, supervised: SupervisedConnection) -> bool:
        """Retire it unless it has served a call, and so may hold somebody's state."""
        if fresh := not supervised.connection.router.called:
            self.retire(supervised)
        return fresh

    def _route(self, afresh: bool) -> Route | None:
        if self._skip_probe:
            return Route("stdio", "legacy")
        if afresh or (known := self.listing) is None:
            return None
        modern = known.greeting.revision in MODERN_VERSIONS
        return Route(known.transport, "modern" if modern else "legacy")

    async def _connect(self, afresh: bool) -> SupervisedConnection | Fault:
        changes = Changes()

        def notice(method: str, params: JsonObject) -> None:
            changes.notice(method, params)
            self._on_notice(method, params)

        router = Router(self._default_host, notice, self._masker, self.roots)
        connector = Connector(
            self._name, self._settings, router, self._default_host, self.extensions
        )
        if self._settings.url is not None:
            self._sign_in = TokenFolder(self._settings.url).last_sign_in()
        supervised = None
        try:
            supervised = await self._open(connector, changes, self._route(afresh))
        except Exception as error:
            fault = await self._diagnose(connector, error)
            self._failures += 1
            self.report(fault)
            return fault
        finally:
            self._connecting = None
            if supervised is None:
                changes.stop()
                self._close_later(connector.aclose())
        return supervised

    async def _open(
        self, connector: Connector, changes: Changes, route: Route | None
    ) -> SupervisedConnection:
        settings = self._settings
        if settings.url is None and self._closings:
            await asyncio.wait(self._closings)  # Two of its processes might fight over a lock.
        if settings.url is not None:
            await import_http()  # Not counted against the server.
        with Deadline(settings.startup_timeout):
            connection = await connector.connect(route)
            await changes.start(connection, list(self.subscriptions))
            listing, server = await self._list(connection, lists.METHODS)
        self.current = supervised = SupervisedConnection(connection, changes)
        self.fault, self._failures, self._skip_probe = None, 0, False
        self.spawn(self._watch(supervised))
        self._publish(listing, server)
        return supervised

    async def _list(self, connection: Connection, kinds: Collection[str]) -> tuple[Listing, Server]:
        patience = self._settings.startup_timeout
        listing = await lists.fetch(connection, kinds, self.listing, patience)
        return listing, await asyncio.to_thread(listing.as_server, self._name, self._settings)

    async def _diagnose(self, connector: Connector, error: Exception) -> Fault:
        settings, transport = self._settings, connector.transport
        pinned = settings.protocol != "auto"
        if isinstance(error, TimeoutError):
            why = (
                f"it did not start and list its tools within {settings.startup_timeout:g} s. "
                "If it is only slow, raise its `startup_timeout`"
            )
            # It may have choked on the probe in silence, so every other try goes without.
            may_choke = settings.url is None and not pinned
            self._skip_probe = may_choke and not self._skip_probe
        elif isinstance(error, SourceError) and transport is not None:
            why = await explain(transport, error)
            if isinstance(error, ServerError) and not transport.revision and pinned:
                why = f"{why.rstrip('.')}. Try it without `protocol` in its entry"
        else:
            logger.debug("Connecting to %s failed", self._name, exc_info=error)
            why = f"connecting failed with {type(error).__name__}: {error}"
        return Fault(why, transport.stderr if transport else "", isinstance(error, SignInRequired))

    def _publish(self, listing: Listing, server: Server) -> None:
        self.listing = listing
        self._on_listing(listing, server)

    async def relist(
        self, supervised: SupervisedConnection, kinds: Collection[str], *, redate: bool = False
    ) -> bool:
        """List again, and say whether anything changed. A mere new date rebuilds no catalog."""
        async with self._listing_lock:
            before = self.listing
            with Deadline(self._settings.startup_timeout):
                listing, server = await self._list(supervised.connection, kinds)
            changed = listing != before
            if supervised is self.current and (changed or redate):
                self._publish(listing, server)
            return changed

    async def _watch(self, supervised: SupervisedConnection) -> None:
        connection, transport = supervised.connection, supervised.connection.transport
        following = supervised.changes.follow(
            connection,
            lambda kinds: self.relist(supervised, kinds),
            lambda: self.listing.ttl if self.listing else 0,
        )
        began = time.monotonic()
        ending = asyncio.create_task(transport.ending())
        retired = asyncio.create_task(supervised.retired.wait())
        tasks: list[asyncio.Task[Any]] = [ending, retired, asyncio.create_task(following)]
        if seconds := self._settings.idle_stop:
            tasks.append(asyncio.create_task(self._stop_when_idle(supervised, seconds)))
        try:
            await asyncio.wait([ending, retired], return_when=asyncio.FIRST_COMPLETED)
            if ending.done():
                brief = time.monotonic() - began < _BRIEF_LIFE_SECONDS
                self._brief_lives = self._brief_lives + 1 if brief else 0
                self.retire(supervised, Fault(ending.result(), transport.stderr))
            else:
                await connection.router.idle.wait()
        finally:
            for task in tasks:
                task.cancel()
            supervised.changes.stop()
            self._close_later(transport.aclose())

    def retire(self, supervised: SupervisedConnection, fault: Fault | None = None) -> None:
        """Send it no more calls, and close it when those in flight have ended."""
        supervised.retired.set()
        if supervised is self.current:
            self.current = None
            if fault is not None:
                self.report(fault)
            self._keep_trying()

    def check_health(self, supervised: SupervisedConnection) -> None:
        """After a timeout: replace the server if it now answers nothing at all."""
        if not supervised.checking:
            supervised.checking = True
            self.spawn(self._check_health(supervised))

    async def _check_health(self, supervised: SupervisedConnection) -> None:
        connection = supervised.connection
        heard = connection.router.heard
        try:
            ping = connection.send("server/discover" if connection.modern else "ping")
            alive = await within(max(self._settings.timeout, 1), ping)
        except SourceError as error:
            alive = isinstance(error, ServerError)
        supervised.checking = False
        if not alive and connection.router.heard == heard:
            self.retire(supervised, Fault("it stopped answering", connection.transport.stderr))

    def report(self, fault: Fault) -> None:
        self.fault, self._failed_at = fault, time.monotonic()
        self._on_fault()
        self._keep_trying()

    def _is_needed(self) -> bool:
        """No call will come to start a server whose tools nobody can find, or to renew a watch."""
        wanted = (self._must_list and self.listing is None) or bool(self.subscriptions)
        return wanted and self.current is None and not self._closed

    def _keep_trying(self) -> None:
        if self._is_needed() and (self._retrying is None or self._retrying.done()):
            self._retrying = self.spawn(self._retry())

    async def _retry(self) -> None:
        while self._is_needed():
            token_folder = TokenFolder(self._settings.url or "")
            await asyncio.sleep(_backoff(1 + self._failures + self._brief_lives))
            while (
                self.fault
                and self.fault.needs_sign_in
                and token_folder.last_sign_in() == self._sign_in
            ):
                await asyncio.sleep(_SIGN_IN_POLL_SECONDS)
            if self._is_needed():
                await self.connect()

    def spawn(self, work: Coroutine[Any, Any, Any]) -> "asyncio.Task[Any]":
        # It serves every caller, so it must not inherit the context of the one who came first.
        return self._tasks.start(work, context=context_of(self._window))

    def _close_later(self, closing: Coroutine[Any, Any, None]) -> None:
        self._closings.start(closing, context=context_of(self._window))

    async def aclose(self) -> None:
        self._closed = True
        supervised, self.current = self.current, None
        self._tasks.cancel()
        await self._tasks.wait()
        if supervised is not None:  # Its watcher may have been cancelled before its first step.
            supervised.changes.stop()
            self._close_later(supervised.connection.transport.aclose())
        await self._closings.wait()


def _backoff(failures: int) -> float:
    return min(FIRST_BACKOFF_SECONDS * 2.0 ** min(failures - 1, 20), _LONGEST_BACKOFF_SECONDS)
