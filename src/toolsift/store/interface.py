"""The one interface to what lasts. Every method blocks, so async code calls it in a thread.

Every method raises `StoreError` when the database cannot be used. Times are Unix seconds.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from toolsift.base.jsonvalue import JsonObject


@dataclass(frozen=True, slots=True)
class StoredResult:
    handle: str
    user: str
    about: JsonObject
    """Its source and time. This outlives the body, to say how to get the result again."""
    body: bytes | None
    """None once it has expired or has been evicted."""
    expires: float


@dataclass(frozen=True, slots=True)
class Use:
    """A search that led to a successful call."""

    user: str
    query: str
    tool: str
    time: float


class VectorSearch(Protocol):
    """Nearest neighbours inside the database, for catalogs too large to hold in each replica."""

    def index(self, model: str, name: str, keys: Sequence[str]) -> None:
        """Make the named set hold just these cached vectors. Only the difference is written."""

    def nearest(
        self, model: str, name: str, vector: bytes, limit: int, among: Sequence[str] | None = None
    ) -> list[tuple[str, float]]:
        """Keys with their cosine similarity, best first: approximate, but exact `among` keys."""

    def drop(self, model: str, name: str) -> None: ...


class Store(Protocol):
    @property
    def shared(self) -> bool:
        """Whether gateways on other machines use it too."""

    # Small documents by kind and key: cached listings, approvals, checks, keys, spent tickets.
    def get(self, kind: str, key: str) -> JsonObject | None: ...
    def get_all(self, kind: str, prefix: str = "") -> dict[str, JsonObject]: ...
    def put(self, kind: str, key: str, value: JsonObject, expires: float | None = None) -> None: ...
    def add(self, kind: str, key: str, value: JsonObject, expires: float | None = None) -> bool:
        """Store the value only if the key is free, atomically, and say whether it was."""

    def swap(
        self,
        kind: str,
        key: str,
        expected: JsonObject | None,
        value: JsonObject | None,
        expires: float | None = None,
    ) -> bool:
        """Store the value, or delete for None, only if `get` would give `expected`, atomically."""

    def delete(self, kind: str, key: str) -> bool: ...

    def put_result(self, result: StoredResult, *, max_total_bytes: int) -> None:
        """Store a result, and evict the oldest bodies until all fit the cap.

        A body that is over the cap by itself is not kept, and evicts nothing.
        """

    def get_result(self, handle: str, user: str) -> StoredResult | None: ...

    def get_vectors(self, model: str, keys: Sequence[str]) -> dict[str, bytes]: ...
    def put_vectors(self, model: str, vectors: Mapping[str, bytes]) -> None:
        """Each vector is little-endian float32, keyed by a digest of its text."""

    def vector_search(self) -> VectorSearch | None:
        """None on SQLite, and on a PostgreSQL without pgvector."""

    def add_use(self, use: Use) -> None: ...
    def uses(self, user: str, *, since: float = 0, limit: int = 10_000) -> list[Use]:
        """The user's newest uses after `since`, oldest first."""

    def forget_uses(self, user: str | None = None) -> int: ...

    def append_audit(self, records: Sequence[JsonObject]) -> None:
        """Each record has a unique `id` and a `time`. Appending one again changes nothing.

        After an error some of them may be stored.
        """

    def audit(self, *, since: float = 0) -> Iterator[JsonObject]:
        """The records from `since` on, oldest first."""

    def prune_audit(self, *, before: float) -> None: ...

    def close(self) -> None: ...
