"""The store, in SQL that SQLite and PostgreSQL both run.

A statement's text never depends on its values or their number, so statement caches stay small.
"""

import hashlib
import re
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from toolsift.base.errors import StoreError
from toolsift.base.jsonvalue import JsonObject, compact, decode
from toolsift.store.database import Database, Session, T
from toolsift.store.interface import StoredResult, Use, VectorSearch

SWEEP_SECONDS = 60
PROVENANCE_SECONDS = 7 * 24 * 3600
"""How long after a result expires the store can still say where it came from."""

_BATCH = 500
_LIVE = "(expires IS NULL OR expires > ?)"
_PUT = """INSERT INTO toolsift_documents (kind, slot, key, expires, value) VALUES (?, ?, ?, ?, ?)
    ON CONFLICT (kind, slot) DO UPDATE SET expires = excluded.expires, value = excluded.value"""


class SqlStore:
    """Holds only the time of the next sweep: a write deletes what has expired, once a minute."""

    def __init__(self, database: Database, clock: Callable[[], float] = time.time) -> None:
        self._database = database
        self._clock = clock
        self._next_sweep = 0.0

    @property
    def shared(self) -> bool:
        return self._database.shared

    def get(self, kind: str, key: str) -> JsonObject | None:
        rows = self._database.read(
            f"SELECT value FROM toolsift_documents WHERE kind = ? AND slot = ? AND {_LIVE}",
            *(indexable(kind), indexable(key), self._clock()),
        )
        return _document(rows[0][0]) if rows else None

    def get_all(self, kind: str, prefix: str = "") -> dict[str, JsonObject]:
        rows = self._database.read(
            f"""SELECT key, value FROM toolsift_documents
                WHERE kind = ? AND slot >= ? AND slot < ? AND {_LIVE} ORDER BY slot""",
            *(indexable(kind), *prefix_range(prefix), self._clock()),
        )
        named = ((unescape(key), value) for key, value in rows)
        return {key: _document(value) for key, value in named if key.startswith(prefix)}

    def put(self, kind: str, key: str, value: JsonObject, expires: float | None = None) -> None:
        self._run(_PUT, indexable(kind), indexable(key), escape(key), expires, compact(value))

    def add(self, kind: str, key: str, value: JsonObject, expires: float | None = None) -> bool:
        row = (indexable(kind), indexable(key), escape(key), expires, compact(value))
        return self._run(f"{_PUT} WHERE toolsift_documents.expires <= ?", *row, self._clock()) > 0

    def swap(
        self,
        kind: str,
        key: str,
        expected: JsonObject | None,
        value: JsonObject | None,
        expires: float | None = None,
    ) -> bool:
        if expected is None:
            return (
                self.get(kind, key) is None
                if value is None
                else self.add(kind, key, value, expires)
            )
        same = f"WHERE kind = ? AND slot = ? AND value = ? AND {_LIVE}"
        row = (indexable(kind), indexable(key), compact(expected), self._clock())
        if value is None:
            return self._run(f"DELETE FROM toolsift_documents {same}", *row) > 0
        sql = f"UPDATE toolsift_documents SET expires = ?, value = ? {same}"
        return self._run(sql, expires, compact(value), *row) > 0

    def delete(self, kind: str, key: str) -> bool:
        sql = f"DELETE FROM toolsift_documents WHERE kind = ? AND slot = ? AND {_LIVE}"
        return self._run(sql, indexable(kind), indexable(key), self._clock()) > 0

    def put_result(self, result: StoredResult, *, max_total_bytes: int) -> None:
        name = (indexable(result.user), indexable(result.handle))
        about, body = compact(result.about), result.body

        def work(session: Session) -> None:
            session.lock("results")
            session.run(
                """INSERT INTO toolsift_results (owner, handle, expires, about) VALUES (?, ?, ?, ?)
                    ON CONFLICT (owner, handle)
                    DO UPDATE SET expires = excluded.expires, about = excluded.about""",
                *(*name, result.expires, about),
            )
            session.run("DELETE FROM toolsift_bodies WHERE owner = ? AND handle = ?", *name)
            # A body that can never fit must not push all the others out.
            if body is not None and len(body) <= max_total_bytes:
                _make_room(session, max_total_bytes - len(body), self._clock())
                session.run(
                    """INSERT INTO toolsift_bodies (owner, handle, expires, size, body)
                        VALUES (?, ?, ?, ?, ?)""",
                    *(*name, result.expires, len(body), body),
                )

        self._write(work)

    def get_result(self, handle: str, user: str) -> StoredResult | None:
        rows = self._database.read(
            """SELECT r.about, b.body, r.expires FROM toolsift_results r
                LEFT JOIN toolsift_bodies b
                ON b.owner = r.owner AND b.handle = r.handle AND b.expires > ?
                WHERE r.owner = ? AND r.handle = ?""",
            *(self._clock(), indexable(user), indexable(handle)),
        )
        if not rows:
            return None
        about, body, expires = rows[0]
        return StoredResult(handle, user, _document(about), body, expires)

    def get_vectors(self, model: str, keys: Sequence[str]) -> dict[str, bytes]:
        sql = f"""SELECT key, vector FROM toolsift_vectors
            WHERE model = ? AND key {self._database.in_json_array}"""
        found: dict[str, bytes] = {}
        for start in range(0, len(keys), _BATCH):
            asked = {indexable(key): key for key in keys[start : start + _BATCH]}
            rows = self._database.read(sql, indexable(model), compact(list(asked)))
            found.update((asked[key], vector) for key, vector in rows)
        return found

    def put_vectors(self, model: str, vectors: Mapping[str, bytes]) -> None:
        # In key order, so that two replicas with the same keys cannot deadlock.
        rows = sorted((indexable(model), indexable(key), vector) for key, vector in vectors.items())
        for start in range(0, len(rows), _BATCH):
            self._run_each(
                """INSERT INTO toolsift_vectors (model, key, vector) VALUES (?, ?, ?)
                    ON CONFLICT (model, key) DO UPDATE SET vector = excluded.vector""",
                rows[start : start + _BATCH],
            )

    def vector_search(self) -> VectorSearch | None:
        return self._database.vector_search()

    def add_use(self, use: Use) -> None:
        self._run(
            "INSERT INTO toolsift_uses (owner, time, query, tool) VALUES (?, ?, ?, ?)",
            *(indexable(use.user), use.time, escape(use.query), escape(use.tool)),
        )

    def uses(self, user: str, *, since: float = 0, limit: int = 10_000) -> list[Use]:
        rows = self._database.read(
            """SELECT query, tool, time FROM toolsift_uses WHERE owner = ? AND time > ?
                ORDER BY time DESC, position DESC LIMIT ?""",
            *(indexable(user), since, max(limit, 0)),
        )
        return [Use(user, unescape(query), unescape(tool), at) for query, tool, at in rows[::-1]]

    def forget_uses(self, user: str | None = None) -> int:
        if user is None:
            return self._run("DELETE FROM toolsift_uses")
        return self._run("DELETE FROM toolsift_uses WHERE owner = ?", indexable(user))

    def append_audit(self, records: Sequence[JsonObject]) -> None:
        self._sweep_if_due()
        rows = [(indexable(str(one["id"])), float(one["time"]), compact(one)) for one in records]
        for start in range(0, len(rows), _BATCH):
            batch = rows[start : start + _BATCH]
            self._database.insert_missing("toolsift_audit", ("id", "time", "record"), batch)

    def audit(self, *, since: float = 0) -> Iterator[JsonObject]:
        # Page by page, so that a slow reader holds no connection and no snapshot.
        after = (float(since), -1)
        while rows := self._database.read(
            """SELECT time, position, record FROM toolsift_audit WHERE (time, position) > (?, ?)
                ORDER BY time, position LIMIT ?""",
            *(*after, _BATCH),
        ):
            yield from (_document(record) for _, _, record in rows)
            after = rows[-1][:2]

    def prune_audit(self, *, before: float) -> None:
        # In steps, so that a long backlog neither times out nor holds other writers up.
        sql = """DELETE FROM toolsift_audit WHERE position IN
            (SELECT position FROM toolsift_audit WHERE time < ? ORDER BY time LIMIT ?)"""
        while self._run(sql, before, 10 * _BATCH):
            pass

    def close(self) -> None:
        self._database.close()

    def _run(self, sql: str, *values: Any) -> int:
        return self._write(lambda session: session.run(sql, *values))

    def _run_each(self, sql: str, rows: Sequence[tuple[Any, ...]]) -> None:
        if rows:
            self._write(lambda session: session.run_each(sql, rows))

    def _write(self, work: Callable[[Session], T]) -> T:
        self._sweep_if_due()
        return self._database.write(work)

    def _sweep_if_due(self) -> None:
        if (now := self._clock()) >= self._next_sweep:
            self._next_sweep = now + SWEEP_SECONDS
            self._database.write(lambda session: _sweep(session, now))


def _sweep(session: Session, now: float) -> None:
    session.lock("results")
    session.run("DELETE FROM toolsift_documents WHERE expires <= ?", now)
    session.run("DELETE FROM toolsift_bodies WHERE expires <= ?", now)
    session.run("DELETE FROM toolsift_results WHERE expires <= ?", now - PROVENANCE_SECONDS)


def _make_room(session: Session, keep_bytes: int, now: float) -> None:
    session.run("DELETE FROM toolsift_bodies WHERE expires <= ?", now)
    [(total,)] = session.rows("SELECT coalesce(sum(size), 0) FROM toolsift_bodies")
    oldest = "SELECT position, size FROM toolsift_bodies ORDER BY position LIMIT 64"
    while total > keep_bytes and (rows := session.rows(oldest)):
        for position, size in rows:
            last, total = position, total - size
            if total <= keep_bytes:
                break
        session.run("DELETE FROM toolsift_bodies WHERE position <= ?", last)


def _document(text: str) -> JsonObject:
    try:
        value = decode(text)
    except ValueError:
        value = None
    if not isinstance(value, dict):
        raise StoreError("A record in the store is damaged. Restore the store from a backup.")
    return value


# PostgreSQL refuses an index entry past 2,704 bytes, and an entry may hold two names.
_INDEXED_CHARACTERS = 200
_UNSAFE = re.compile("[\\\\\0\ud800-\udfff\U0010ffff]")
_ESCAPED = re.compile(r"\\([0-9a-f]{6})")


def escape(text: str) -> str:
    """Any string as text that both databases keep: neither takes NUL or a lone surrogate."""
    return _UNSAFE.sub(lambda found: f"\\{ord(found[0]):06x}", text)


def unescape(text: str) -> str:
    return _ESCAPED.sub(lambda found: chr(int(found[1], 16)), text)


def indexable(text: str) -> str:
    """A stand-in that is short enough to index, and that starts as the text does."""
    safe = escape(text)
    if len(safe) <= _INDEXED_CHARACTERS:
        return safe
    return safe[:_INDEXED_CHARACTERS] + hashlib.sha256(safe.encode()).hexdigest()


def prefix_range(prefix: str) -> tuple[str, str]:
    """Bounds around the stand-in of every text with this prefix."""
    start = escape(prefix)[:_INDEXED_CHARACTERS]
    return start, start + "\U0010ffff"
