"""The large results last read, kept parsed for the calls that usually follow."""

import threading
import time
from collections import OrderedDict
from dataclasses import dataclass

from toolsift.config.sections.toolbox import ToolResultSettings
from toolsift.results.document import Document
from toolsift.results.page import Page

KEEP_SECONDS = 120
_MAX_BYTES = 150_000_000

Key = tuple[str, str]
"""A handle and its user."""


@dataclass(frozen=True, slots=True)
class Kept:
    document: Document
    settings: ToolResultSettings
    page: Page
    expires: float


class Recent:
    def __init__(self) -> None:
        self._entries: OrderedDict[Key, tuple[float, Kept]] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: Key) -> Kept | None:
        until, kept = self._entries.get(key, (0, None))
        return kept if until > time.time() else None

    def put(self, key: Key, kept: Kept) -> None:
        with self._lock:
            self._entries.pop(key, None)
            self._entries[key] = (min(kept.expires, time.time() + KEEP_SECONDS), kept)
        self.sweep()

    def sweep(self) -> None:
        with self._lock:
            size = 0
            for key, (until, kept) in reversed(list(self._entries.items())):
                if until <= time.time() or (size and size + kept.page.size > _MAX_BYTES):
                    del self._entries[key]
                else:
                    size += kept.page.size
