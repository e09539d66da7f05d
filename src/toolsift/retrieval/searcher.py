"""Search for the event loop: every heavy step runs in a thread."""

import asyncio
import contextlib
from collections.abc import Sequence
from typing import TYPE_CHECKING

from toolsift.catalog import Catalog
from toolsift.config.sections.search import SearchSettings
from toolsift.retrieval.hits import Hits
from toolsift.store.interface import Store

if TYPE_CHECKING:
    from toolsift.retrieval.index import Index


class _StaleError(Exception):
    pass


class Searcher:
    def __init__(self, settings: SearchSettings, store: Store | None) -> None:
        self._settings, self._store = settings, store
        self._catalog = Catalog()
        self._index: Index | None = None
        self._task: asyncio.Task[None] | None = None
        self._closed = False

    def update(self, catalog: Catalog) -> None:
        self._catalog = catalog
        if self._task:
            self.warm()

    def warm(self) -> None:
        if self._task is None or self._task.done():
            self._task = asyncio.ensure_future(self._follow())

    async def _follow(self) -> None:
        while not self._closed and not (self._index and self._index.catalog is self._catalog):
            with contextlib.suppress(_StaleError):
                self._index = await asyncio.to_thread(self._build, self._catalog)

    def _build(self, catalog: Catalog) -> "Index":
        from toolsift.retrieval.offline import build_index

        def check() -> None:
            if self._closed or catalog is not self._catalog:
                raise _StaleError

        return build_index(catalog, self._settings, self._store, check)

    async def ready(self) -> None:
        self.warm()
        assert self._task
        await asyncio.shield(self._task)

    async def search(
        self,
        queries: Sequence[str],
        *,
        limit: int,
        server: str | None = None,
        allowed: frozenset[str] | None = None,
        user: str = "",
    ) -> Hits:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self.ready(), 2)

        def run() -> Hits:
            from toolsift.retrieval.index import Index

            index = self._index
            if index is None or index.catalog is not self._catalog:
                index = Index(self._catalog)
            return index.search(queries, limit=limit, server=server, allowed=allowed)

        return await asyncio.to_thread(run)

    async def learn(self, query: str, tool_name: str, user: str) -> None:
        """Remember that this search led to a successful call."""

    async def aclose(self) -> None:
        self._closed = True
        if self._task:
            await self._task
