"""The blocking half of a searcher: the current index, and each user's history."""

import logging
import threading
import time
from collections.abc import Callable

from toolsift.base.errors import StoreError
from toolsift.catalog import Catalog
from toolsift.config.sections.toolbox import SearchSettings
from toolsift.search.index import Index
from toolsift.search.learning import MAX_USES, History
from toolsift.search.loading import CatalogModels
from toolsift.search.request import MAX_READ_CHARACTERS
from toolsift.store.interface import Store, Use

log = logging.getLogger("toolsift")

REREAD_SECONDS = 30.0
"""How soon a gateway sees what others have learned or forgotten."""

_REMEMBERED_SECONDS = 180 * 86400
_MAX_USERS = 100


class Engine:
    def __init__(
        self, settings: SearchSettings, store: Store | None, latest: Callable[[], Catalog]
    ) -> None:
        self._settings, self._store, self._latest = settings, store, latest
        self._built: tuple[Index, CatalogModels] | None = None
        self._building = threading.Lock()
        self._histories: dict[str, tuple[History, float]] = {}
        self._remembering = threading.Lock()
        self._patient = self._closed = False

    def index(self) -> Index:
        """The latest catalog's index. Its models may still be on their way."""
        return self._current()[0]

    def wait(self, seconds: float) -> bool:
        """Whether the index became whole in this time."""
        self._patient = True
        index, models = self._current()
        whole = all(job.done.wait(seconds) for job in models.start())
        return self._closed or (whole and index.catalog is self._latest())

    def _current(self) -> tuple[Index, CatalogModels]:
        with self._building:
            catalog = self._latest()
            if self._built is None or self._built[0].catalog is not catalog:
                if self._built:
                    self._built[1].close()
                index = Index(catalog)
                models = CatalogModels(index.catalog, self._settings, self._store)
                self._built = index.using(models), models
                models.close() if self._closed else models.start()
            self._built[1].patient = self._patient
            return self._built

    def history(self, user: str) -> History | None:
        if not self._settings.learn:
            return None
        now = time.monotonic()
        with self._remembering:
            history, due = self._histories.pop(user, (History(), now))
            self._histories[user] = history, due if now < due else now + REREAD_SECONDS
            if len(self._histories) > _MAX_USERS:
                del self._histories[next(iter(self._histories))]
        if self._store and now >= due:
            try:
                uses = self._store.uses(
                    user, since=time.time() - _REMEMBERED_SECONDS, limit=MAX_USES
                )
                history.replace((use.query, use.tool) for use in uses)
            except StoreError as error:
                log.debug("Past searches could not be read: %s", error)
        return history

    def learn(self, query: str, tool: str, user: str) -> None:
        history = self.history(user)
        # What is longer holds pasted content, which is not ours to keep.
        if history is None or len(query) > MAX_READ_CHARACTERS:
            return
        history.add(query, tool)
        try:
            if self._store:
                self._store.add_use(Use(user, query, tool, time.time()))
        except StoreError as error:
            log.debug("A search could not be remembered: %s", error)

    def close(self) -> None:
        self._closed = True
        if self._built:
            self._built[1].close(wait=True)
