"""Keeps the sources running, and the view in step with what they list."""

import asyncio
import logging
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress

from toolsift.base.caller import Caller
from toolsift.base.errors import SourceError
from toolsift.base.tasks import BackgroundTasks
from toolsift.catalog import Catalog, Tool
from toolsift.catalog.names import SEPARATOR
from toolsift.config import Config
from toolsift.sources.script import SCRIPT, ScriptSource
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


class Registry:
    """Holds the sources, and the one current `View` of what they list.

    A source that changes marks the view stale. The next is built in a thread and swapped in, and a
    request that comes meanwhile waits for it. While a tool is held the store is polled, because
    its approval comes from another process.
    """

    def __init__(
        self,
        config: Config,
        sources: Mapping[str, Source],
        store: Store,
        pool: SourcePool,
        saved_composites: Sequence[Tool] = (),
    ) -> None:
        self.sources = sources
        self.approvals = Approvals(store, config.servers)
        self.listeners: list[Callable[[], None]] = []
        self._config = config
        self._replicated = store.shared
        self._pool = pool
        self._scripts = ScriptSource(config.scripts)
        self._arranger = Arranger(config, pool.masker, self._scripts, saved_composites)
        self._trusted = {name for name, source in sources.items() if source.trusted}
        self.view = View(Catalog(), Policy(config.policy, self._trusted), {})
        self._stale = True
        self._rebuilding = asyncio.Lock()
        self._tasks = BackgroundTasks()
        self._first_listings: dict[str, asyncio.Task[None]] = {}
        self._poll: asyncio.Task[None] | None = None
        self._patient_until = 0.0
        self._running = False

    async def start(self) -> None:
        self._patient_until = time.monotonic() + FIRST_LISTING_SECONDS
        await asyncio.gather(*(self._pool.join(s, self._on_change) for s in self.sources.values()))
        self._running = True
        self._first_listings = {
            name: self._tasks.start(s.settled()) for name, s in self.sources.items()
        }
        await self.current()

    async def aclose(self) -> None:
        self._running = False
        self._tasks.cancel()
        closing = [self._pool.leave(source, self._on_change) for source in self.sources.values()]
        await asyncio.gather(*self._tasks, *closing, self._scripts.aclose(), return_exceptions=True)

    def source_of(self, tool: Tool) -> Source:
        """A composite may be listed under any server's name, so its name does not tell."""
        if tool is SCRIPT:
            return self._scripts
        composites = self._arranger.composites
        return composites if composites and tool.steps else self.sources[tool.server]

    async def view_for(self, name: str, caller: Caller) -> View:
        """The view in which to look this tool up, once its server has had its say."""
        view = await self.current()
        if (tool := view.catalog.get(name)) is None:
            return await self._view_for_unknown(name, caller)
        if not tool.steps and tool.origin not in view.held:
            return view
        if view.policy.decide(tool, caller).action != "deny":
            with suppress(SourceError):
                await self.source_of(tool).prepare(caller)  # It may have taken its change back.
        return await self.settled(briefly=True)

    async def _view_for_unknown(self, name: str, caller: Caller) -> View:
        named = [server for server in self.sources if name.startswith(server + SEPARATOR)]
        if not named:
            return await self.settled(briefly=True)
        view = await self.settled(named)
        source = self.sources[named[-1]]
        absent = view.catalog.get(name) is None and not source.server.tools
        if absent and not view.policy.denies_server(named[-1], caller):
            await source.prepare(caller)  # Tries a failed server again, or raises with its reason.
            return await self.current()
        return await self.catch_up([name], caller)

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
                    await source.prepare(caller)
        return await self.current()

    async def current(self) -> View:
        if not self._running:
            raise RuntimeError("The toolbox is not open. Use it inside `async with toolbox:`.")
        if self._stale or self._rebuilding.locked():
            # Shielded, so that one cancelled request cannot leave the others a stale view.
            await asyncio.shield(self._tasks.start(self._rebuild()))
        return self.view

    def _on_change(self) -> None:
        if self._running and not self._stale:
            self._tasks.start(self._rebuild())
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
            self._poll = self._tasks.start(self._watch_approvals())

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
        policy = Policy(self._config.policy, self._trusted, catalog, self._config.servers)
        return View(catalog, policy, held)

    async def _watch_approvals(self) -> None:
        while self.view.held:
            await asyncio.sleep(_APPROVAL_POLL_SECONDS)
            self._on_change()


def _about(catalog: Catalog) -> list[tuple[object, ...]]:
    return [
        (s.name, s.description, s.instructions, s.revision, s.listed_at, s.skipped)
        for s in catalog.servers.values()
    ]
