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
    in_json_array: str
    """SQL for "is one of the strings in this parameter", which is a JSON array."""

    def read(self, sql: str, *values: Any) -> list[Row]: ...
    def write(self, work: Callable[[Session], T]) -> T:
        """Do the work in one transaction. It may run again if the first try was rolled back."""

    def insert_missing(self, table: str, columns: Sequence[str], rows: Sequence[Row]) -> None:
        """Skips rows that are there. Being harmless to run twice, it commits in one round trip."""

    def vector_search(self) -> VectorSearch | None: ...
    def close(self) -> None: ...
