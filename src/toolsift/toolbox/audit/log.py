"""Writes audit records, format version 1, in batches and off the event loop."""

import asyncio
import itertools
import logging
import os
import time
from collections import deque
from collections.abc import Callable
from typing import Any

from toolsift.base.errors import StoreError
from toolsift.base.jsonvalue import JsonObject, compact
from toolsift.base.masking import Masker
from toolsift.config.sections.audit import AuditSettings
from toolsift.store.interface import Store

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1
MAX_WAITING = 100_000
"""Records kept in memory while the store is away."""

_BATCH_SECONDS = 0.25
_RETRY_SECONDS = 1.0
_PRUNE_SECONDS = 3600
_LONGEST_TEXT = 2000
_FREE_TEXT = ("queries", "arguments", "detail", "tool")


class AuditLog:
    """On a shared store `record` waits for the commit, so an answered call is on record even if
    this replica dies. On a laptop it returns at once, and the batch follows within a moment.
    """

    def __init__(self, settings: AuditSettings, store: Store, masker: Masker) -> None:
        self._settings = settings
        self._store = store
        self._masker = masker
        self._waiting: deque[JsonObject] = deque(maxlen=MAX_WAITING)
        self._writer: asyncio.Task[None] | None = None
        self._pruner: asyncio.Task[None] | None = None
        self._next_commit = asyncio.Event()
        self._closing = asyncio.Event()
        self._failing = False
        self._dropped = 0
        self._pruned = 0.0
        self._prefix = os.urandom(8).hex()
        self._count = itertools.count()
        self.observers: list[Callable[[JsonObject], None]] = []
        """Called with each record before masking: for counts and times, never for text."""

    async def record(self, event: str, **fields: Any) -> None:
        self.note(event, **fields)
        if self._settings.enabled and self._store.shared and not self._failing:
            await self._next_commit.wait()

    def note(self, event: str, **fields: Any) -> None:
        """Record without waiting."""
        identity = f"{self._prefix}-{next(self._count)}"
        record = {"version": FORMAT_VERSION, "id": identity, "time": time.time(), "event": event}
        record.update(fields)
        for observer in self.observers:
            observer(record)
        if self._settings.enabled:
            self._dropped += len(self._waiting) == MAX_WAITING
            self._waiting.append(record)
            if self._writer is None or self._writer.done():
                self._writer = asyncio.create_task(self._write_all())

    async def aclose(self) -> None:
        self._closing.set()
        if self._writer:
            await self._writer
        if self._pruner:
            await self._pruner

    async def _write_all(self) -> None:
        while self._waiting:
            if self._failing or not self._store.shared:
                await self._pause(_RETRY_SECONDS if self._failing else _BATCH_SECONDS)
            await self._write_batch()
            if self._failing and self._closing.is_set():
                self._dropped += len(self._waiting)
                self._waiting.clear()
            if self._dropped and (self._closing.is_set() or not self._failing):
                logger.warning("%d audit records could not be stored.", self._dropped)
                self._dropped = 0

    async def _pause(self, seconds: float) -> None:
        timer = asyncio.ensure_future(self._closing.wait())
        try:
            await asyncio.wait([timer], timeout=seconds)
        finally:
            timer.cancel()

    async def _write_batch(self) -> None:
        batch = list(self._waiting)
        self._waiting.clear()
        committed, self._next_commit = self._next_commit, asyncio.Event()
        try:
            await asyncio.to_thread(self._append, batch)
        except StoreError as error:
            if not self._failing:
                logger.warning("Audit records wait in memory: %s", error)
            self._failing = True
            self._dropped += max(0, len(batch) + len(self._waiting) - MAX_WAITING)
            self._waiting = deque([*batch, *self._waiting], maxlen=MAX_WAITING)
            # Those who queued behind this batch have waited long enough too.
            self._next_commit.set()
            self._next_commit = asyncio.Event()
        else:
            self._failing = False
            self._prune_if_due()
        finally:
            committed.set()

    def _append(self, batch: list[JsonObject]) -> None:
        self._store.append_audit([self._masked(record) for record in batch])

    def _prune_if_due(self) -> None:
        """Beside the writer, as calls wait for that and a backlog can take minutes."""
        now = time.time()
        if now > self._pruned + _PRUNE_SECONDS and (self._pruner is None or self._pruner.done()):
            self._pruned = now
            self._pruner = asyncio.create_task(asyncio.to_thread(self._prune, now))

    def _prune(self, now: float) -> None:
        try:
            self._store.prune_audit(before=now - self._settings.keep_days * 86400)
        except StoreError as error:
            logger.warning("Old audit records stay for now: %s", error)

    def _masked(self, record: JsonObject) -> JsonObject:
        texts = {key: self._brief(record[key]) for key in _FREE_TEXT if key in record}
        return {**record, **texts}

    def _brief(self, value: Any) -> Any:
        try:
            masked = self._masker.value(_shortened(value))
            text = compact(masked)
        except (TypeError, RecursionError):
            return "[not JSON]"
        return masked if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}…"


def _shortened(value: Any) -> Any:
    """Spares the masker a whole uploaded file. The cut lies beyond what is kept."""
    if isinstance(value, dict):
        return {key: _shortened(item) for key, item in itertools.islice(value.items(), 100)}
    if isinstance(value, list):
        return [_shortened(item) for item in value[:100]]
    return value[: _LONGEST_TEXT * 4] if isinstance(value, str) else value
