"""Keeps the sources running, and the view in step with what they list."""

import asyncio
import logging
import time
from collections.abc import Callable, Coroutine, Iterable, Mapping
from contextlib import suppress
from typing import Any

from toolsift.base.caller import Caller
from toolsift.base.errors import SourceError
from toolsift.catalog import Catalog
from toolsift.catalog.names import SEPARATOR
from toolsift.config import Config
from toolsift.sources.source import Source
from toolsift.store.interface import Store
from toolsift.toolbox.approvals import Approvals
from toolsift.toolbox.arrange import Arranger
from toolsift.toolbox.policy import Policy
from toolsift.toolbox.pool import SourcePool
from toolsift.toolbox.view import View

logger = logging.getLogger(__name__)

FIRST_LISTING_SECONDS = 10
"""How long after the start a search waits for servers that have no cached listing."""

_APPROVAL_POLL_SECONDS = 2


class Roster:
    def __init__(
        self, config: Config, sources: Mapping[str, Source], store: Store, pool: SourcePool
    ) -> None:
        self.sources = sources
        self.approvals = Approvals(store, config.servers)
        self.listeners: list[Callable[[], None]] = []
        self._config = config
        self._replicated = store.shared
        self._pool = pool
        self._arranger = Arranger(config, pool.masker)
        self._trusted = {name for name, source in sources.items() if source.trusted}
        self.view = View(Catalog(), Policy(config.policy, self._trusted), {})
        self._stale = True
        self._rebuilding = asyncio.Lock()
        self._tasks: set[asyncio.Task[Any]] = set()
        self._first_listings: dict[str, asyncio.Task[None]] = {}
        self._poll: asyncio.Task[None] | None = None
        self._patient_until = 0.0
        self._running = False

    async def start(self) -> None:
        self._patient_until = time.monotonic() + FIRST_LISTING_SECONDS
        await asyncio.gather(*(self._pool.join(s, self._on_change) for s in self.sources.values()))
        self._running = True
        self._first_listings = {name: self.spawn(s.settled()) for name, s in self.sources.items()}
        await self.current()

    async def aclose(self) -> None:
        self._running = False
        for task in self._tasks:
            task.cancel()
        closing = [self._pool.leave(source, self._on_change) for source in self.sources.values()]
        await asyncio.gather(*self._tasks, *closing, return_exceptions=True)

    def spawn(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def settled(self, names: Iterable[str] | None = None, *, briefly: bool = False) -> View:
        """The view once these sources have listed or failed."""
        tasks = map(self._first_listings.get, self.sources if names is None else names)
        if waiting := [task for task in tasks if task and not task.done()]:
            patience = max(0, self._patient_until - time.monotonic()) if briefly else None
            await asyncio.wait(waiting, timeout=patience)
        # Another process may have approved a held tool a moment ago.
        self._stale |= bool(self.view.held)
        return await self.current()

    async def catch_up(self, names: Iterable[str], caller: Caller) -> View:
        """The view, once the servers of these unknown tools have been asked for their lists.

        Only among replicas, where another may have offered a tool that our cached listing lacks.
        """
        view = self.view
        unknown = [name for name in names if self._replicated and not view.catalog.get(name)]
        for server, source in self.sources.items() if unknown else ():
            named = any(name.startswith(server + SEPARATOR) for name in unknown)
            if named and not view.policy.denies_server(server, caller):
                with suppress(SourceError):
                    await source.prepare()
        return await self.current()

    async def current(self) -> View:
        if not self._running:
            raise RuntimeError("The toolbox is not open. Use it inside `async with toolbox:`.")
        if self._stale or self._rebuilding.locked():
            # Shielded, so that one cancelled request cannot leave the others a stale view.
            await asyncio.shield(self.spawn(self._rebuild()))
        return self.view

    def _on_change(self) -> None:
        if self._running and not self._stale:
            self.spawn(self._rebuild())
        self._stale = True

    async def _rebuild(self) -> None:
        async with self._rebuilding:
            while self._stale:
                self._stale = False
                if view := await asyncio.to_thread(self._next_view):
                    self.view = view
                    for listener in list(self.listeners):
                        listener()
        if self.view.held and (self._poll is None or self._poll.done()):
            self._poll = self.spawn(self._watch_approvals())

    def _next_view(self) -> View | None:
        servers = [source.server for source in self.sources.values()]
        watched = self._config.servers.keys() - self._trusted
        held = self.approvals.review(server for server in servers if server.name in watched)
        catalog = self._arranger.arrange(servers)
        old = self.view
        if (catalog.tools, held, _about(catalog)) == (
            old.catalog.tools,
            old.held,
            _about(old.catalog),
        ):
            return None
        return View(catalog, Policy(self._config.policy, self._trusted, catalog), held)

    async def _watch_approvals(self) -> None:
        while self.view.held:
            await asyncio.sleep(_APPROVAL_POLL_SECONDS)
            self._on_change()


def _about(catalog: Catalog) -> list[tuple[object, ...]]:
    return [
        (s.name, s.description, s.instructions, s.revision, s.listed_at, s.skipped)
        for s in catalog.servers.values()
    ]
