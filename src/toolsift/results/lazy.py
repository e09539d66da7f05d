"""A long list that stays as text, and is parsed a batch at a time."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from toolsift.results.pace import breathe, paced

BATCH_CHARACTERS = 64_000


class LazyList(Sequence[Any]):
    """Parsed whole, 50 MB of records would take 400 MB, and hold the GIL to build and to free."""

    def __init__(self, text: str) -> None:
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

    def numbered(self, worth_parsing: Callable[[str], bool]) -> Iterator[tuple[int, Any]]:
        """Positions and items, of those batches whose text passes the test."""
        for first, span, load in zip(self._starts, self._spans, self._loaders, strict=False):
            breathe()
            if span.stop - span.start > 4 * BATCH_CHARACTERS or worth_parsing(self._text[span]):
                yield from paced(enumerate(load(), first))

    def __len__(self) -> int:
        return self._starts[-1]

    def __iter__(self) -> Iterator[Any]:
        for load in self._loaders:
            yield from paced(load())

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


LISTS = (list, LazyList)
