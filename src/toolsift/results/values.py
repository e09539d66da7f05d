"""JSON values of any size: long lists that stay as text, and sizes found without a full pass.

Work on them runs in threads, beside the event loop. A busy thread gives up the GIL only after
another has waited 5 ms for it, and the loop needs it again after every system call. So long work
goes in small pieces, and yields the GIL between them.
"""

import time
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from functools import partial
from itertools import islice
from typing import Any, TypeVar

_WORK_SECONDS = 0.001
_PAUSE_SECONDS = 0.00002

_next_pause = 0.0

T = TypeVar("T")


def yield_gil() -> None:
    global _next_pause
    if time.perf_counter() > _next_pause:
        time.sleep(_PAUSE_SECONDS)
        _next_pause = time.perf_counter() + _WORK_SECONDS


def yielding_gil(items: Iterable[T]) -> Iterator[T]:
    for number, item in enumerate(items):
        if not number & 63:
            yield_gil()
        yield item


BATCH_CHARACTERS = 64_000


class LazyList(Sequence[Any]):
    """Parsed whole, 50 MB of records would take 400 MB, and hold the GIL to build and to free."""

    def __init__(self, text: str | None) -> None:
        """`text` is what the batches are parsed from, if they are."""
        self.characters = 0
        self._text = text
        self._spans: list[slice] = []
        self._starts = [0]
        self._loaders: list[Callable[[], list[Any]]] = []
        self._last: tuple[int, list[Any]] = (-1, [])

    def add(self, count: int, start: int, end: int, load: Callable[[], list[Any]]) -> None:
        self.characters += end - start
        if count:
            self._spans.append(slice(start, end))
            self._starts.append(self._starts[-1] + count)
            self._loaders.append(load)

    def settled(self) -> "LazyList | list[Any]":
        """A plain list if it is short."""
        return self if self.characters > BATCH_CHARACTERS else list(self)

    def changed(
        self, change: Callable[[list[Any]], list[Any]], worth_parsing: Callable[[str], bool]
    ) -> "LazyList":
        """With `change` applied to each batch that it does not return as it is. Else itself."""
        loaders = list(self._loaders)
        for number, (span, load) in enumerate(zip(self._spans, self._loaders, strict=True)):
            if self._passes(span, worth_parsing) and change(batch := load()) is not batch:
                loaders[number] = partial(_changed, change, load)
        if loaders == self._loaders:
            return self
        changed = copy(self)
        changed._loaders, changed._last = loaders, (-1, [])
        return changed

    def numbered(self, worth_parsing: Callable[[str], bool]) -> Iterator[tuple[int, Any]]:
        """Positions and items, of those batches whose text passes the test."""
        for first, span, load in zip(self._starts, self._spans, self._loaders, strict=False):
            if self._passes(span, worth_parsing):
                yield from yielding_gil(enumerate(load(), first))

    def _passes(self, span: slice, worth_parsing: Callable[[str], bool]) -> bool:
        yield_gil()
        long = span.stop - span.start > 4 * BATCH_CHARACTERS
        return long or self._text is None or worth_parsing(self._text[span])

    def __len__(self) -> int:
        return self._starts[-1]

    def __iter__(self) -> Iterator[Any]:
        for load in self._loaders:
            yield from yielding_gil(load())

    def __getitem__(self, index: Any) -> Any:
        position = range(len(self))[index]
        if isinstance(position, range):
            return [self[one] for one in position]
        wanted = bisect_right(self._starts, position) - 1
        number, batch = self._last
        if number != wanted:
            batch = self._loaders[wanted]()
            self._last = (wanted, batch)
        return batch[position - self._starts[wanted]]


def _changed(change: Callable[[list[Any]], list[Any]], load: Callable[[], list[Any]]) -> list[Any]:
    return change(load())


LISTS = (list, LazyList)


def plain(value: Any) -> Any:
    """The value with a list in place of each `LazyList`."""
    if isinstance(value, LazyList):
        return [item if is_small(item, BATCH_CHARACTERS) else plain(item) for item in value]
    if isinstance(value, dict):
        return {key: plain(inner) for key, inner in yielding_gil(value.items())}
    return value


MAX_DEPTH = 200
MEGABYTE = 1_000_000


def is_small(value: Any, limit: int, depth: int = MAX_DEPTH) -> bool:
    """Whether it is plain JSON of at most `depth` levels and roughly `limit` characters.

    It never counts more than the compact JSON takes, and stops as soon as it knows.
    """
    level = [value]
    for _ in range(depth + 1):
        below: list[Any] = []
        for node in level:
            kind = type(node)
            if kind is str:
                limit -= len(node)
            elif kind is dict or kind is list:
                limit -= len(node) * (4 if kind is dict else 2)
                if limit < 0:
                    return False
                below += node
                if kind is dict:
                    below += node.values()
            elif kind is LazyList:
                return False
        if limit < 0 or not below:
            return limit >= 0
        level = below
    return False


def estimate_size(value: Any, depth: int = 24) -> float:
    """About how many characters it takes, judged from a sample where there are many members."""
    if isinstance(value, str):
        return len(value) + 2
    if isinstance(value, LazyList):
        return value.characters
    if not isinstance(value, dict | list) or not value or not depth:
        return 5
    yield_gil()
    if isinstance(value, dict):
        sizes = [
            len(key) + estimate_size(child, depth - 1) for key, child in islice(value.items(), 60)
        ]
    else:
        sizes = [estimate_size(child, depth - 1) for child in value[:: len(value) // 8 + 1]]
    return (sum(sizes) / len(sizes) + 2) * len(value)


def size_text(size: float) -> str:
    if size >= MEGABYTE:
        return f"{round(size / MEGABYTE, 1):g} MB"
    return f"{size / 1000:.0f} KB" if size >= 1000 else f"{size:.0f} bytes"
