"""Search for the event loop: every heavy step, imports included, runs in a thread."""

import asyncio
import threading
from collections.abc import Sequence
from contextvars import copy_context
from typing import TYPE_CHECKING

from toolsift.catalog import Catalog
from toolsift.config.sections.toolbox import SearchSettings
from toolsift.search.hits import Hits
from toolsift.store.interface import Store

if TYPE_CHECKING:
    from toolsift.search.engine import Engine

_AT_ONCE = 4
"""Searches past this many queue here, and leave the loop's threads to other work."""

_WAIT_SECONDS = 0.25


class Searcher:
    """Holds the latest catalog. Its engine, which imports numpy, is made only when wanted."""

    def __init__(self, settings: SearchSettings, store: Store | None) -> None:
        self._settings, self._store = settings, store
        self._catalog = Catalog()
        self._engine: Engine | None = None
        self._starting = threading.Lock()
        self._turns = asyncio.Semaphore(_AT_ONCE)
        self._wanted = self._closed = False

    def update(self, catalog: Catalog) -> None:
        """Returns at once. Nothing is built until somebody warms, waits or searches."""
        changed = catalog is not self._catalog
        self._catalog = catalog
        if changed and self._wanted:
            self.warm()

    def warm(self) -> None:
        self._wanted = True
        if not self._closed:
            build = [lambda: self._started().index()]
            threading.Thread(target=copy_context().run, args=build, daemon=True).start()

    async def ready(self) -> None:
        """Wait for the whole index. From then on, a search also waits for a model it needs."""
        self._wanted = True
        while not await asyncio.to_thread(lambda: self._started().wait(_WAIT_SECONDS)):
            pass

    async def search(
        self,
        queries: Sequence[str],
        *,
        limit: int,
        server: str | None = None,
        allowed: frozenset[str] | None = None,
        user: str = "",
    ) -> Hits:
        def run() -> Hits:
            engine = self._started()
            history = engine.history(user)
            return engine.index().search(
                queries, limit=limit, server=server, allowed=allowed, history=history
            )

        self._wanted = True
        async with self._turns:
            return await asyncio.to_thread(run)

    async def learn(self, query: str, tool_name: str, user: str) -> None:
        """Remember that this search led to a successful call."""
        await asyncio.to_thread(lambda: self._started().learn(query, tool_name, user))

    async def aclose(self) -> None:
        self._closed = True
        if self._wanted:
            await asyncio.to_thread(lambda: self._started().close())

    def _started(self) -> "Engine":
        with self._starting:
            if self._engine is None:
                from toolsift.search.engine import Engine

                self._engine = Engine(self._settings, self._store, lambda: self._catalog)
            return self._engine
