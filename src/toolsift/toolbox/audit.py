"""The audit log: records in format version 1, written in batches off the event loop."""

import asyncio
import logging
import os
import time
from collections import Counter, defaultdict, deque
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from itertools import count, takewhile
from statistics import median
from typing import Any

from toolsift.base.errors import StoreError
from toolsift.base.jsonvalue import JsonObject, compact, encode
from toolsift.base.masking import Masker
from toolsift.base.tokens import estimate_tokens
from toolsift.base.window import current_window
from toolsift.config.sections.toolbox import AuditSettings
from toolsift.protocol.result import Result
from toolsift.results.values import MEGABYTE, estimate_size, is_small
from toolsift.store.interface import Store

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1
MAX_WAITING = 100_000
MAX_WAITING_BYTES = 32_000_000
"""What is kept in memory while the store is away. Past either, the oldest records go."""

_BATCH_SECONDS = 0.25
_FIRST_RETRY_SECONDS, _LAST_RETRY_SECONDS = 1.0, 8.0
_TRIAL_RECORDS = 10
_RECORD_BYTES = 300
_PRUNE_SECONDS = 3600
_LONGEST_TEXT = 2000
_FREE_TEXT = ("queries", "arguments", "detail", "tool", "name")
_SAMPLE_CHARACTERS = 20_000
_JSON_CHARACTERS_A_TOKEN = 2.5
_LISTED = 10


@dataclass(slots=True)
class _Waiting:
    record: JsonObject
    size: int
    masked: bool = False


class AuditLog:
    """On a shared store `record` waits for the commit, so an answered call is on record even if
    this replica dies. On a laptop it returns at once, and the batch follows within a moment.
    """

    def __init__(self, settings: AuditSettings, store: Store, masker: Masker) -> None:
        self._settings = settings
        self._store = store
        self._masker = masker
        self._durable = settings.enabled and store.shared
        self._waiting: deque[_Waiting] = deque()
        self._waiting_bytes = 0
        self._writer: asyncio.Task[None] | None = None
        self._pruner: asyncio.Task[None] | None = None
        self._next_commit = asyncio.Event()
        self._closing = asyncio.Event()
        self._failing = False
        self._retry_seconds = _FIRST_RETRY_SECONDS
        self._dropped = 0
        self._pruned = 0.0
        self._prefix = os.urandom(8).hex()
        self._count = count()
        self._tags = {"window": window.id} if (window := current_window()) else {}
        self.observers: list[Callable[[JsonObject], None]] = []
        """Called with each record before masking: for counts and times, never for text."""

    async def record(self, event: str, **fields: Any) -> None:
        self.note(event, fields)
        if commit := self.commit():
            await commit

    def commit(self) -> Awaitable[object] | None:
        """What to wait for until the records so far are stored, where a reply waits for that."""
        return self._next_commit.wait() if self._durable and not self._failing else None

    def note(self, event: str, fields: JsonObject) -> None:
        """Record without waiting."""
        identity = f"{self._prefix}-{next(self._count)}"
        record = {"version": FORMAT_VERSION, "id": identity, "time": time.time(), "event": event}
        record |= fields
        record |= self._tags
        for observer in self.observers:
            observer(record)
        if self._settings.enabled:
            self._waiting.append(waiting := _shortened(record))
            self._waiting_bytes += waiting.size
            self._drop_the_oldest()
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
                await self._pause(self._retry_seconds if self._failing else _BATCH_SECONDS)
            await self._write_batch()
            if self._failing and self._closing.is_set():
                self._dropped += len(self._waiting)
                self._waiting.clear()
                self._waiting_bytes = 0
            if self._dropped and (self._closing.is_set() or not self._failing):
                logger.warning("%d audit records could not be stored.", self._dropped)
                self._dropped = 0

    async def _pause(self, seconds: float) -> None:
        timer = asyncio.ensure_future(self._closing.wait())
        try:
            await asyncio.wait([timer], timeout=seconds)
        finally:
            timer.cancel()

    def _drop_the_oldest(self) -> None:
        while len(self._waiting) > MAX_WAITING or self._waiting_bytes > MAX_WAITING_BYTES:
            self._waiting_bytes -= self._waiting.popleft().size
            self._dropped += 1

    async def _write_batch(self) -> None:
        """A store that has failed is tried with a few records, which cost next to nothing."""
        most = _TRIAL_RECORDS if self._failing and not self._closing.is_set() else MAX_WAITING
        batch = [self._waiting.popleft() for _ in range(min(most, len(self._waiting)))]
        self._waiting_bytes -= (size := sum(waiting.size for waiting in batch))
        committed, self._next_commit = self._next_commit, asyncio.Event()
        try:
            await asyncio.to_thread(self._append, batch)
        except StoreError as error:
            if not self._failing:
                logger.warning("Audit records wait in memory: %s", error)
            longer = min(2 * self._retry_seconds, _LAST_RETRY_SECONDS)
            self._retry_seconds = longer if self._failing else _FIRST_RETRY_SECONDS
            self._failing = True
            self._waiting.extendleft(reversed(batch))
            self._waiting_bytes += size
            self._drop_the_oldest()
            # Those who queued behind this batch have waited long enough too.
            self._next_commit.set()
            self._next_commit = asyncio.Event()
        else:
            self._failing = False
            self._prune_if_due()
        finally:
            committed.set()

    def _append(self, batch: list[_Waiting]) -> None:
        for waiting in batch:
            if not waiting.masked:
                waiting.record, waiting.masked = self._masked(waiting.record), True
        self._store.append_audit([waiting.record for waiting in batch])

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
            masked = self._masker.value(value)
            text = compact(masked)
        except (TypeError, RecursionError):
            return "[not JSON]"
        return masked if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}…"


def _shortened(record: JsonObject) -> _Waiting:
    """The record without the whole of an uploaded file. The cut lies beyond what is stored."""
    try:
        if (size := len(encode(record))) <= _LONGEST_TEXT:
            return _Waiting(record, _RECORD_BYTES + size)
    except (TypeError, ValueError, RecursionError):
        pass
    left = 0

    def cut(value: Any) -> Any:
        nonlocal left
        left -= 20
        if isinstance(value, str):
            kept = value[: max(left, 0)]
            left -= len(kept)
            return kept
        if isinstance(value, dict):
            return {cut(key): cut(item) for key, item in takewhile(has_room, value.items())}
        if isinstance(value, list | tuple):
            return [cut(item) for item in takewhile(has_room, value)]
        return value

    def has_room(_: object) -> bool:
        return left > 0

    waiting = _Waiting(dict(record), _RECORD_BYTES)
    for key in _FREE_TEXT:
        if key in record:
            left = room = _LONGEST_TEXT * 10
            try:
                waiting.record[key] = cut(record[key])
            except RecursionError:
                waiting.record[key] = "[not JSON]"
            waiting.size += room - left
    return waiting


def milliseconds_since(started: float) -> float:
    return round((time.perf_counter() - started) * 1000, 2)


def result_tokens(result: Result) -> int:
    """What a result would have cost whole: an estimate from a sample, as it may be huge."""
    structured = result.raw.get("structuredContent")
    if not is_small(structured, MEGABYTE):
        return int(estimate_size(structured) / _JSON_CHARACTERS_A_TOKEN)
    text = result.text or compact(structured)
    sample = text[:_SAMPLE_CHARACTERS]
    return estimate_tokens(sample) * len(text) // len(sample)


def summarize(records: Iterable[JsonObject]) -> JsonObject:
    """The totals that `toolsift stats` shows."""
    events: Counter[str] = Counter()
    saved: Counter[str] = Counter()
    decisions: Counter[str] = Counter()
    unmet: Counter[str] = Counter()
    outcomes: defaultdict[str, Counter[str]] = defaultdict(Counter)
    times: defaultdict[str, list[float]] = defaultdict(list)
    for record in records:
        event = record.get("event", "")
        events[event] += 1
        # Reading on in a stored result spends some of what shaping saved.
        gain = record.get("tokens_whole", 0) - record.get("tokens_shown", 0)
        saved["search" if event == "search" else "results"] += gain
        if event == "search" and not record.get("fits"):
            queries = record["queries"]
            unmet[" | ".join(queries) if isinstance(queries, list) else queries] += 1
        if event == "call":
            tool = str(record["tool"])
            outcomes[tool][record["outcome"]] += 1
            decisions.update([record["decision"]] if "decision" in record else [])
            times[tool] += [record["ms"]] if "ms" in record else []
    by_use = sorted(outcomes, key=lambda tool: -outcomes[tool].total())
    return {
        "searches": events["search"],
        "calls": events["call"],
        "reads": events["read"],
        "outcomes": dict(sum(outcomes.values(), Counter()).most_common()),
        "decisions": dict(decisions.most_common()),
        "tokens_saved": {"search": saved["search"], "results": saved["results"]},
        "tools": [
            {
                "name": tool,
                "calls": outcomes[tool].total(),
                "failed": outcomes[tool].total() - outcomes[tool]["ok"],
                "median_ms": round(median(times[tool]), 1) if times[tool] else None,
            }
            for tool in by_use
        ],
        "unmet_searches": [{"query": q, "count": n} for q, n in unmet.most_common(_LISTED)],
    }
