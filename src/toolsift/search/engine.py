"""The blocking half of a searcher: the current index, its models, and each user's history.

An index matches words as soon as it is built. Its models load in the background, and a search
goes on without one that is not to be had.
"""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import fields, replace
from typing import Any, ClassVar

from toolsift.base.errors import ModelError, StoreError
from toolsift.base.jsonvalue import digest
from toolsift.catalog import Catalog
from toolsift.config.sections.toolbox import SearchSettings
from toolsift.search.dense import Space
from toolsift.search.history import MAX_USES, History
from toolsift.search.index import Index, Reranker
from toolsift.search.jobs import Job
from toolsift.search.models.choice import (
    chosen,
    load_embedder,
    load_reranker,
    model_for_other_scripts,
)
from toolsift.search.models.files import BUILT_IN
from toolsift.search.request import MAX_READ_CHARACTERS, Request
from toolsift.search.vectors import Vectors, build_space
from toolsift.store.interface import Store, Use
from toolsift.text.language import in_other_script

log = logging.getLogger("toolsift")

RETRY_SECONDS = 60.0
_QUICK_VECTORS = 150
_said: set[str] = set()


class CatalogModels:
    """Holds one background job for each model, and when a failed model may be tried again.

    The last space that each model built passes from catalog to catalog, which then embeds only
    the tools that changed.
    """

    def __init__(
        self,
        catalog: Catalog,
        settings: SearchSettings,
        store: Store | None,
        earlier: "CatalogModels | None" = None,
    ) -> None:
        self._catalog, self._settings, self._store = catalog, chosen(settings), store
        self._last_built: dict[str, Space] = earlier._last_built if earlier else {}
        # Whoever names a model, or turns this one off, has not asked for another.
        self._may_borrow = settings.multilingual is None and self._settings.model == BUILT_IN
        self._jobs: dict[str, Job[Any]] = {}
        self._lock = threading.Lock()
        self._paused_until = 0.0
        self._closed = False
        self.patient = False
        """Whether a search waits for the multilingual model, however long that takes."""

    def start(self) -> list[Job[Any]]:
        """Begin what every search needs."""
        return [job for job in (self._space_job(False), self._reranker_job()) if job]

    def space(self) -> Space | None:
        job = self._space_job(False)
        return job.result(patient=False) if job else None

    def multilingual_space(self, request: Request) -> Space | None:
        """The config's model takes any other language. Unasked, one takes only other scripts."""
        wanted = self._settings.multilingual or (self._may_borrow and in_other_script(request.text))
        job = self._space_job(True) if wanted else None
        return job.result(patient=self.patient) if job else None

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
            model = name or model_for_other_scripts()
            embedder = load_embedder(
                model, self._settings, lambda: job.checkpoint(downloading=True)
            )
            job.checkpoint()
            vectors = Vectors(
                embedder, self._store, lambda n: job.checkpoint(long=n > _QUICK_VECTORS)
            )
            most, earlier = self._settings.max_tools_in_memory, self._last_built.get(embedder.name)
            space = build_space(self._catalog, vectors, max_in_memory=most, earlier=earlier)
            self._last_built[embedder.name] = space
            return replace(space, multilingual=multilingual)

        if multilingual:
            return self._job(
                "multilingual", build, "Requests in other languages will match less well"
            )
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


class SharedIndex:
    """One index with its models for all of a process's engines that have the same tools."""

    _in_use: ClassVar[dict[tuple[object, ...], "SharedIndex"]] = {}
    _counting = threading.Lock()

    def __init__(self, key: tuple[object, ...]) -> None:
        self._key = key
        self._users = 0
        self._building = threading.Lock()
        self._built: tuple[Index, CatalogModels] | None = None

    @classmethod
    def acquire(
        cls,
        catalog: Catalog,
        settings: SearchSettings,
        store: Store | None,
        earlier: tuple[Index, CatalogModels] | None,
    ) -> "tuple[SharedIndex, Index, CatalogModels]":
        """What is unchanged since the `earlier` index is taken over from it."""
        key = _content_of(catalog), settings, chosen(settings).model, id(store)
        with cls._counting:
            shared = cls._in_use.setdefault(key, cls(key))
            shared._users += 1
        with shared._building:
            if shared._built is None:
                old_index, old_models = earlier or (None, None)
                models = CatalogModels(catalog, settings, store, old_models)
                shared._built = Index(catalog, old_index).using(models), models
            return shared, *shared._built

    def release(self, *, wait: bool = False) -> None:
        with self._counting:
            self._users -= 1
            if self._users:
                return
            del self._in_use[self._key]
        if self._built:
            self._built[1].close(wait=wait)


def _content_of(catalog: Catalog) -> str:
    """Hits carry the first catalog's tools, so two catalogs must agree in every field."""
    servers = [[s.name, s.description, s.instructions] for s in catalog.servers.values()]
    tools = [digest([getattr(tool, field.name) for field in fields(tool)]) for tool in catalog]
    return digest([servers, tools])


REREAD_SECONDS = 30.0
"""How soon a gateway sees what others have learned or forgotten."""

_REMEMBERED_SECONDS = 180 * 86400
_MAX_USERS = 100


class Engine:
    """Holds the latest catalog's index and models, and the histories of the latest users.

    Searches come from several threads. Each of the two has its own lock, so that building an
    index never holds up learning.
    """

    def __init__(
        self, settings: SearchSettings, store: Store | None, latest: Callable[[], Catalog]
    ) -> None:
        self._settings, self._store, self._latest = settings, store, latest
        self._built: tuple[Index, CatalogModels] | None = None
        self._catalog: Catalog | None = None
        self._shared: SharedIndex | None = None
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
        catalog = self._latest()
        _, models = self._current()
        whole = all(job.done.wait(seconds) for job in models.start())
        return self._closed or (whole and catalog is self._latest())

    def _current(self) -> tuple[Index, CatalogModels]:
        with self._building:
            catalog = self._latest()
            if self._built is None or self._catalog is not catalog:
                shared, index, models = SharedIndex.acquire(
                    catalog, self._settings, self._store, self._built
                )
                self._catalog, self._built = catalog, (index, models)
                with self._remembering:
                    former, self._shared = self._shared, shared
                if former:
                    former.release()
                self._release() if self._closed else models.start()
            self._built[1].patient |= self._patient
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
        # An index that is still being built is released by its builder.
        self._release()

    def _release(self) -> None:
        with self._remembering:
            shared, self._shared = self._shared, None
        if shared:
            shared.release(wait=True)
