"""Stores results, and holds in memory those that a slow or locked store has not yet taken."""

import logging
import threading
from concurrent.futures import Future, ThreadPoolExecutor

from toolsift.base.errors import StoreError
from toolsift.store.interface import Store, StoredResult

PATIENCE_SECONDS = 1.0
MAX_HELD_BYTES = 64_000_000

logger = logging.getLogger(__name__)


class Backlog:
    """Another gateway may be stopped while it holds SQLite's lock. A reply does not wait for that.

    `_held` has the results whose handles were given out before the store had them, oldest first.
    One whose write failed is written again after the next write that works. Threads share it.
    """

    def __init__(self, store: Store, max_total_bytes: int) -> None:
        self._store = store
        self._max_total_bytes = max_total_bytes
        self._writer = ThreadPoolExecutor(1, "toolsift-result-writer")
        self._held: dict[tuple[str, str], StoredResult] = {}
        self._failed: list[tuple[str, str]] = []
        self._lock = threading.Lock()

    def put(self, result: StoredResult) -> None:
        """Raises `StoreError` if the result cannot be read back."""
        if self._store.shared:  # The next read may reach another replica.
            self._write(result)
            return
        writing = self._writer.submit(self._write, result)
        try:
            writing.result(PATIENCE_SECONDS)
        except TimeoutError:
            self._hold(result, writing)
        except StoreError:
            if not self._held:
                raise
            self._hold(result, writing)
        else:
            self._write_failed_again()

    def get(self, handle: str, user: str) -> StoredResult | None:
        return self._held.get((handle, user)) or self._store.get_result(handle, user)

    def _write(self, result: StoredResult) -> None:
        self._store.put_result(result, max_total_bytes=self._max_total_bytes)

    def _hold(self, result: StoredResult, writing: "Future[None]") -> None:
        key = result.handle, result.user
        with self._lock:
            self._held[key] = result
            while len(self._held) > 1 and self._held_bytes() > MAX_HELD_BYTES:
                del self._held[next(iter(self._held))]
        writing.add_done_callback(lambda done: self._settle(key, done.exception()))

    def _held_bytes(self) -> int:
        return sum(len(result.body or b"") for result in self._held.values())

    def _settle(self, key: tuple[str, str], error: BaseException | None) -> None:
        with self._lock:
            if error is None:
                self._held.pop(key, None)
            else:
                logger.warning("A result waits in memory: %s", error)
                self._failed = [one for one in (*self._failed, key) if one in self._held]

    def _write_failed_again(self) -> None:
        with self._lock:
            again = [self._held[key] for key in self._failed if key in self._held]
            self._failed = []
        for result in again:
            self._hold(result, self._writer.submit(self._write, result))
