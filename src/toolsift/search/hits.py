"""What a search returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import overload

from toolsift.catalog import Tool

GUESS = 0.3
"""A best hit with less confidence than this is a guess."""


@dataclass(frozen=True, slots=True)
class Hit:
    tool: Tool
    confidence: float
    """The estimated chance, from 0 to 1, that the request needs this tool."""
    need: int = 0
    """Which query it answers best: 0 for the first, then those of `also`."""

    @property
    def name(self) -> str:
        return self.tool.name


@dataclass(frozen=True, slots=True)
class Hits(Sequence[Hit]):
    """Hits, best first. They are the nearest tools even where nothing fits."""

    hits: tuple[Hit, ...] = ()
    fits: bool = False
    """Whether some tool fits at least one of the queries."""
    unmet: tuple[int, ...] = ()
    """The positions of the queries that no tool fits."""
    further: tuple[Hit, ...] = ()
    """The next candidates. A model that is shown their names often finds its tool among them."""

    @overload
    def __getitem__(self, index: int) -> Hit: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Hit]: ...
    def __getitem__(self, index: int | slice) -> Hit | Sequence[Hit]:
        return self.hits[index]

    def __len__(self) -> int:
        return len(self.hits)
