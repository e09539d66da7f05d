"""Gets a catalog's models ready in the background, and copes when one is not to be had."""

import logging
import threading
import time
from collections.abc import Callable
from typing import Any

from toolsift.base.errors import ModelError, StoreError
from toolsift.catalog import Catalog
from toolsift.config.sections.toolbox import SearchSettings
from toolsift.search.dense import Space
from toolsift.search.index import Reranker
from toolsift.search.jobs import Job
from toolsift.search.models.choice import chosen, load_embedder, load_reranker
from toolsift.search.spaces import build_space
from toolsift.search.vectors import Vectors
from toolsift.store.interface import Store

log = logging.getLogger("toolsift")

RETRY_SECONDS = 60.0
_QUICK_VECTORS = 150
_said: set[str] = set()


class CatalogModels:
    def __init__(self, catalog: Catalog, settings: SearchSettings, store: Store | None) -> None:
        self._catalog, self._settings, self._store = catalog, chosen(settings), store
        self._jobs: dict[str, Job[Any]] = {}
        self._lock = threading.Lock()
        self._paused_until = 0.0
        self._closed = False
        self.patient = False
        """Whether a search waits for the multilingual model, however long that takes."""

    def start(self) -> list[Job[Any]]:
        """Begin what every search needs."""
        return [job for job in (self._space_job(False), self._reranker_job()) if job]

    def space(self, *, multilingual: bool = False) -> Space | None:
        job = self._space_job(multilingual)
        return job.result(patient=multilingual and self.patient) if job else None

    def reranker(self) -> Reranker | None:
        job = self._reranker_job()
        return job.result(patient=False) if job else None

    def pause(self, error: Exception) -> None:
        """A model failed in a search. The next ones need not wait for it to fail again."""
        self._paused_until = time.monotonic() + RETRY_SECONDS
        _say_once(f"Searching by words alone for now: {error}")

    def close(self, *, wait: bool = False) -> None:
        with self._lock:
            self._closed = True
        for job in self._jobs.values():
            job.stop() if wait else job.cancel()

    def _space_job(self, multilingual: bool) -> Job[Space] | None:
        name = self._settings.multilingual if multilingual else self._settings.model

        def build(job: Job[Space]) -> Space:
            embedder = load_embedder(
                str(name), self._settings, lambda: job.checkpoint(downloading=True)
            )
            job.checkpoint()
            vectors = Vectors(
                embedder, self._store, lambda n: job.checkpoint(long=n > _QUICK_VECTORS)
            )
            most = self._settings.max_tools_in_memory
            return build_space(self._catalog, vectors, max_in_memory=most)

        if multilingual:
            return self._job(name, build, "Requests in other languages will match less well")
        return self._job(name, build, "Searching by words alone")

    def _reranker_job(self) -> Job[Reranker] | None:
        name = self._settings.reranker

        def load(job: Job[Reranker]) -> Reranker:
            return load_reranker(str(name), lambda: job.checkpoint(downloading=True))

        return self._job(name and f"reranker {name}", load, "Searching without the reranker")

    def _job(self, key: str | None, work: Callable[[Job[Any]], Any], loss: str) -> Job[Any] | None:
        def guarded(job: Job[Any]) -> Any:
            try:
                return work(job)
            except (ModelError, StoreError) as error:
                _say_once(f"{loss}: {error}")
                return None

        now = time.monotonic()
        with self._lock:
            if not key or not len(self._catalog) or now < self._paused_until:
                return None
            job = self._jobs.get(key)
            failed = job and job.done.is_set() and job.value is None
            if not self._closed and (job is None or (failed and now > job.started + RETRY_SECONDS)):
                job = self._jobs[key] = Job(guarded)
            return job


def _say_once(message: str) -> None:
    if message not in _said:
        _said.add(message)
        log.warning("%s.", message.rstrip("."))
