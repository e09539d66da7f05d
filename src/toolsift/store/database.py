"""What the shared SQL needs of a database. Statements mark their parameters with `?`."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeAlias, TypeVar

from toolsift.store.interface import VectorSearch

T = TypeVar("T")
Row: TypeAlias = tuple[Any, ...]


class Session(Protocol):
    def rows(self, sql: str, *values: Any) -> list[Row]: ...
    def run(self, sql: str, *values: Any) -> int:
        """Run a statement, and count the rows that it changed."""

    def run_each(self, sql: str, rows: Sequence[Row]) -> None: ...
    def lock(self, name: str) -> None:
        """Wait out every other transaction that took this lock."""

    def has_table(self, name: str) -> bool: ...


class Database(Protocol):
    shared: bool

    def read(self, sql: str, *values: Any) -> list[Row]: ...
    def write(self, work: Callable[[Session], T]) -> T:
        """Do the work in one transaction. It may run again if the first try was rolled back."""

    def write_repeatable(self, sql: str, *values: Any) -> None:
        """One statement that is harmless to run twice, and so can commit in one round trip."""

    def vector_search(self) -> VectorSearch | None: ...
    def close(self) -> None: ...
