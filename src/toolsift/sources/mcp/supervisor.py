"""Keeps one server connected for as long as it is wanted, and says why when it is not."""

import asyncio
import contextvars
import logging
import time
from collections.abc import Callable, Collection, Coroutine
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from toolsift.base.caller import Host
from toolsift.base.errors import ServerError, SignInRequired, SourceError
from toolsift.base.jsonvalue import JsonObject
from toolsift.base.masking import Masker
from toolsift.catalog import Server
from toolsift.config.sections.server import ServerSettings
from toolsift.protocol.revisions import MODERN_VERSIONS
from toolsift.sources.mcp import listing as lists
from toolsift.sources.mcp.changes import Changes
from toolsift.sources.mcp.connection import Connection
from toolsift.sources.mcp.dial import Dial, Route, explain
from toolsift.sources.mcp.listing import Listing
from toolsift.sources.mcp.relay import Relay
from toolsift.sources.mcp.vault import Vault
from toolsift.sources.mcp.waiting import import_with_sdk, within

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
class Link:
    connection: Connection
    changes: Changes
    retired: asyncio.Event = field(default_factory=asyncio.Event)
    checking: bool = False


class Supervisor:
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
    ) -> None:
        self._name = name
        self._settings = settings
        self._masker = masker
        self._default_host = default_host
        self._on_listing = on_listing
        self._on_fault = on_fault
        self._on_notice = on_notice
        self.listing: Listing | None = None
        self.link: Link | None = None
        self.fault: Fault | None = None
        self.subscriptions: set[str] = set()
        self.used = False
        self._connecting: asyncio.Task[Link | Fault] | None = None
        self._retrying: asyncio.Task[None] | None = None
        self._tasks: set[asyncio.Task[Any]] = set()
        self._closings: set[asyncio.Task[Any]] = set()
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

    async def get(self) -> Link:
        """The live link, for somebody who is waiting. Raises `Unavailable`."""
        self.used = True
        if (link := self.link) is not None and not link.connection.channel.closed:
            return link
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

    async def connect(self, *, afresh: bool = False) -> Link | Fault:
        """One try, shared by all who want it. `afresh` forgets the era that was remembered."""
        if (link := self.link) is not None and not link.connection.channel.closed:
            return link
        if self._connecting is None and not self._closed:
            self._connecting = self.spawn(self._connect(afresh))
        if (attempt := self._connecting) is not None:
            await asyncio.wait([attempt])
            if not attempt.cancelled():
                return attempt.result()
        return Fault("the gateway is shutting down")

    def _route(self, afresh: bool) -> Route | None:
        if self._skip_probe:
            return Route("stdio", "legacy")
        if afresh or (known := self.listing) is None:
            return None
        modern = known.greeting.revision in MODERN_VERSIONS
        return Route(known.transport, "modern" if modern else "legacy")

    async def _connect(self, afresh: bool) -> Link | Fault:
        changes = Changes()

        def notice(method: str, params: JsonObject) -> None:
            changes.notice(method, params)
            self._on_notice(method, params)

        relay = Relay(self._default_host, notice, self._masker)
        dial = Dial(self._name, self._settings, relay, self._default_host)
        if self._settings.url is not None:
            self._sign_in = Vault(self._settings.url).last_sign_in()
        link = None
        try:
            link = await self._open(dial, changes, self._route(afresh))
        except Exception as error:
            fault = await self._diagnose(dial, error)
            self._failures += 1
            self.report(fault)
            return fault
        finally:
            self._connecting = None
            if link is None:
                changes.stop()
                self._close_later(dial.aclose())
        return link

    async def _open(self, dial: Dial, changes: Changes, route: Route | None) -> Link:
        settings = self._settings
        if settings.url is None and self._closings:
            await asyncio.wait(self._closings)  # Two of its processes might fight over a lock.
        async with asyncio.timeout(None) as deadline:
            clock = asyncio.create_task(self._start_clock(deadline, route))
            try:
                connection = await dial.connect(route)
                await changes.start(connection, list(self.subscriptions))
                listing, server = await self._list(connection, lists.METHODS)
            finally:
                clock.cancel()
        self.link = link = Link(connection, changes)
        self.fault, self._failures, self._skip_probe = None, 0, False
        self.spawn(self._watch(link))
        self._publish(listing, server)
        return link

    async def _start_clock(self, deadline: asyncio.Timeout, route: Route | None) -> None:
        """The SDK loads while the server starts, and is not counted against it."""
        settings = self._settings
        with suppress(ImportError):  # Connecting meets it too, and reports it.
            if settings.url is not None:
                await import_with_sdk("remote")
            elif route is None and settings.protocol == "auto":
                await import_with_sdk("probe")
        deadline.reschedule(asyncio.get_running_loop().time() + settings.startup_timeout)

    async def _list(self, connection: Connection, kinds: Collection[str]) -> tuple[Listing, Server]:
        patience = self._settings.startup_timeout
        listing = await lists.fetch(connection, kinds, self.listing, patience)
        return listing, await asyncio.to_thread(listing.as_server, self._name, self._settings)

    async def _diagnose(self, dial: Dial, error: Exception) -> Fault:
        settings, channel = self._settings, dial.channel
        pinned = settings.protocol != "auto"
        if isinstance(error, TimeoutError):
            why = (
                f"it did not start and list its tools within {settings.startup_timeout:g} s. "
                "If it is only slow, raise its `startup_timeout`"
            )
            # It may have choked on the probe in silence, so every other try goes without.
            may_choke = settings.url is None and not pinned
            self._skip_probe = may_choke and not self._skip_probe
        elif isinstance(error, SourceError) and channel is not None:
            why = await explain(channel, error)
            if isinstance(error, ServerError) and not channel.revision and pinned:
                why = f"{why.rstrip('.')}. Try it without `protocol` in its entry"
        else:
            logger.debug("Connecting to %s failed", self._name, exc_info=error)
            why = f"connecting failed with {type(error).__name__}: {error}"
        return Fault(why, channel.stderr if channel else "", isinstance(error, SignInRequired))

    def _publish(self, listing: Listing, server: Server) -> None:
        self.listing = listing
        self._on_listing(listing, server)

    async def relist(self, link: Link, kinds: Collection[str], *, redate: bool = False) -> bool:
        """List again, and say whether anything changed. A mere new date rebuilds no catalog."""
        async with self._listing_lock, asyncio.timeout(self._settings.startup_timeout):
            before = self.listing
            listing, server = await self._list(link.connection, kinds)
            changed = listing != before
            if link is self.link and (changed or redate):
                self._publish(listing, server)
            return changed

    async def _watch(self, link: Link) -> None:
        connection, channel = link.connection, link.connection.channel
        following = link.changes.follow(
            connection,
            lambda kinds: self.relist(link, kinds),
            lambda: self.listing.ttl if self.listing else 0,
        )
        began = time.monotonic()
        ending = asyncio.create_task(channel.ending())
        retired = asyncio.create_task(link.retired.wait())
        tasks: list[asyncio.Task[Any]] = [ending, retired, asyncio.create_task(following)]
        try:
            await asyncio.wait([ending, retired], return_when=asyncio.FIRST_COMPLETED)
            if ending.done():
                brief = time.monotonic() - began < _BRIEF_LIFE_SECONDS
                self._brief_lives = self._brief_lives + 1 if brief else 0
                self.retire(link, Fault(ending.result(), channel.stderr))
            else:
                await connection.relay.idle.wait()
        finally:
            for task in tasks:
                task.cancel()
            link.changes.stop()
            self._close_later(channel.aclose())

    def retire(self, link: Link, fault: Fault | None = None) -> None:
        """Send it no more calls, and close it when those in flight have ended."""
        link.retired.set()
        if link is self.link:
            self.link = None
            if fault is not None:
                self.report(fault)
            self._keep_trying()

    def check_health(self, link: Link) -> None:
        """After a timeout: replace the server if it now answers nothing at all."""
        if not link.checking:
            link.checking = True
            self.spawn(self._check_health(link))

    async def _check_health(self, link: Link) -> None:
        connection = link.connection
        heard = connection.relay.heard
        try:
            ping = connection.send("server/discover" if connection.modern else "ping")
            alive = await within(max(self._settings.timeout, 1), ping)
        except SourceError as error:
            alive = isinstance(error, ServerError)
        link.checking = False
        if not alive and connection.relay.heard == heard:
            self.retire(link, Fault("it stopped answering", connection.channel.stderr))

    def report(self, fault: Fault) -> None:
        self.fault, self._failed_at = fault, time.monotonic()
        self._on_fault()
        self._keep_trying()

    def _is_needed(self) -> bool:
        """No call will come to start a server whose tools nobody can find, or to renew a watch."""
        wanted = self.listing is None or bool(self.subscriptions)
        return wanted and self.link is None and not self._closed

    def _keep_trying(self) -> None:
        if self._is_needed() and (self._retrying is None or self._retrying.done()):
            self._retrying = self.spawn(self._retry())

    async def _retry(self) -> None:
        while self._is_needed():
            vault = Vault(self._settings.url or "")
            await asyncio.sleep(_backoff(1 + self._failures + self._brief_lives))
            while self.fault and self.fault.needs_sign_in and vault.last_sign_in() == self._sign_in:
                await asyncio.sleep(_SIGN_IN_POLL_SECONDS)
            if self._is_needed():
                await self.connect()

    def spawn(self, work: Coroutine[Any, Any, Any]) -> "asyncio.Task[Any]":
        return _start(work, self._tasks)

    def _close_later(self, closing: Coroutine[Any, Any, None]) -> None:
        _start(closing, self._closings)

    async def aclose(self) -> None:
        self._closed = True
        link, self.link = self.link, None
        for task in self._tasks:
            task.cancel()
        if self._tasks:
            await asyncio.wait(self._tasks)
        if link is not None:  # Its watcher may have been cancelled before its first step.
            link.changes.stop()
            self._close_later(link.connection.channel.aclose())
        if self._closings:
            await asyncio.wait(self._closings)


def _backoff(failures: int) -> float:
    return min(FIRST_BACKOFF_SECONDS * 2.0 ** min(failures - 1, 20), _LONGEST_BACKOFF_SECONDS)


def _start(work: Coroutine[Any, Any, Any], tasks: "set[asyncio.Task[Any]]") -> "asyncio.Task[Any]":
    # It serves every caller, so it must not inherit the context of the one who came first.
    task = asyncio.create_task(work, context=contextvars.Context())
    tasks.add(task)
    task.add_done_callback(tasks.discard)
    return task
