"""Nearest neighbours in pgvector: a table and an HNSW index for each named set."""

import struct
import time
from collections.abc import Callable, Sequence
from typing import Protocol

import psycopg
from pgvector import Vector

from toolsift.base.errors import StoreError
from toolsift.base.jsonvalue import digest
from toolsift.store.database import T
from toolsift.store.postgres import PostgresSession
from toolsift.store.sql import escape, indexable, unescape

UNUSED_SECONDS = 30 * 24 * 3600

_BATCH = 2000
_TOUCH_SECONDS = 3600
# pgvector's own limits.
_MAX_INDEXED_DIMENSIONS = 2000
_MAX_CANDIDATES = 1000


class Write(Protocol):
    def __call__(self, work: Callable[[PostgresSession], T], *, slow: bool = False) -> T: ...


def enable_pgvector(session: PostgresSession) -> bool:
    """Whether pgvector 0.8 or later can be used. It is turned on if this user may do that."""
    installed = """SELECT string_to_array(extversion, '.')::int[] >= '{0,8}'
        AND to_regtype('vector') IS NOT NULL FROM pg_extension WHERE extname = 'vector'"""
    if not session.rows(installed):
        session.lock("extension")
        try:
            with session.connection.transaction():
                session.run("CREATE EXTENSION IF NOT EXISTS vector")
        except psycopg.Error:
            if session.connection.closed:
                raise
    return session.rows(installed) == [(True,)]


class PgVectorSearch:
    def __init__(self, write: Write) -> None:
        self._write = write
        self._touched: dict[str, float] = {}

    def index(self, model: str, name: str, keys: Sequence[str]) -> None:
        table = _table(model, name)
        self._write(lambda session: _index(session, table, model, keys), slow=True)
        self._write(_drop_unused)

    def nearest(
        self, model: str, name: str, vector: bytes, limit: int, among: Sequence[str] | None = None
    ) -> list[tuple[str, float]]:
        table, query = _table(model, name), _vector(vector).to_text()

        def work(session: PostgresSession) -> list[tuple[str, float]]:
            if limit < 1 or not session.has_table(table):
                return []
            if time.time() - self._touched.get(table, 0) > _TOUCH_SECONDS:
                self._touched[table] = time.time()
                _touch(session, table)
            return _nearest(session, table, query, limit, among)

        return self._write(work)

    def drop(self, model: str, name: str) -> None:
        self._write(lambda session: _drop(session, _table(model, name)))


def _table(model: str, name: str) -> str:
    return f"toolsift_set_{digest([model, name])[:32]}"


def _vector(data: bytes) -> Vector:
    return Vector(list(struct.unpack(f"<{len(data) // 4}f", data)))


def _index(session: PostgresSession, table: str, model: str, keys: Sequence[str]) -> None:
    session.lock(table)
    exists = session.has_table(table)
    held = {key for (key,) in session.rows(f"SELECT key FROM {table}")} if exists else set()
    wanted = {escape(key) for key in keys}
    if gone := list(held - wanted):
        session.run(f"DELETE FROM {table} WHERE key = ANY(?)", gone)
    new = sorted(map(unescape, wanted - held))
    if exists:
        _copy(session, table, model, new)
    elif new:
        _create(session, table, model, new)
    _touch(session, table)


def _create(session: PostgresSession, table: str, model: str, keys: Sequence[str]) -> None:
    dimensions = len(_cached(session, model, keys[:1])[0][1]) // 4
    session.run(
        f"""CREATE TABLE {table} (
            key TEXT COLLATE "C" PRIMARY KEY, embedding vector({dimensions}) NOT NULL)"""
    )
    _copy(session, table, model, keys)
    # Built over the loaded rows, which is several times quicker than row by row.
    if dimensions <= _MAX_INDEXED_DIMENSIONS:
        session.run(f"CREATE INDEX ON {table} USING hnsw (embedding vector_cosine_ops)")
    session.run(f"ANALYZE {table}")


def _copy(session: PostgresSession, table: str, model: str, keys: Sequence[str]) -> None:
    for start in range(0, len(keys), _BATCH):
        cached = _cached(session, model, keys[start : start + _BATCH])
        with session.connection.cursor().copy(f"COPY {table} FROM STDIN (FORMAT BINARY)") as copy:
            for key, vector in cached:
                copy.write_row((escape(key), _vector(vector).to_binary()))


def _cached(session: PostgresSession, model: str, keys: Sequence[str]) -> list[tuple[str, bytes]]:
    sql = "SELECT key, vector FROM toolsift_vectors WHERE model = ? AND key = ANY(?)"
    rows = session.rows(sql, indexable(model), [indexable(key) for key in keys])
    found = {row[0]: row[1] for row in rows}
    if len(found) < len(keys):
        raise StoreError(f"Some vectors of {model} are not cached. Store them before indexing.")
    return [(key, found[indexable(key)]) for key in keys]


def _nearest(
    session: PostgresSession, table: str, query: str, limit: int, among: Sequence[str] | None
) -> list[tuple[str, float]]:
    scored = f"SELECT key, embedding <=> ?::vector AS distance FROM {table}"
    if among is None:
        # Without an iterative scan, rows that were deleted would leave the answer short.
        session.run(
            """SELECT set_config('hnsw.ef_search', ?, true),
                set_config('hnsw.iterative_scan', 'strict_order', true)""",
            str(min(max(2 * limit, 100), _MAX_CANDIDATES)),
        )
        rows = session.rows(f"{scored} ORDER BY distance LIMIT ?", query, limit)
    else:
        rows = session.rows(
            f"""WITH scored AS MATERIALIZED ({scored} WHERE key = ANY(?))
                SELECT key, distance FROM scored ORDER BY distance, key LIMIT ?""",
            *(query, [escape(key) for key in among], limit),
        )
    # A vector of zeros has no direction, and its distance is NaN.
    return [(unescape(key), 1 - distance) for key, distance in rows if distance <= 2]


def _touch(session: PostgresSession, table: str) -> None:
    session.run(
        """INSERT INTO toolsift_vector_sets (name, used) VALUES (?, ?)
            ON CONFLICT (name) DO UPDATE SET used = excluded.used""",
        *(table, time.time()),
    )


def _drop(session: PostgresSession, table: str) -> None:
    session.lock(table)
    session.run(f"DROP TABLE IF EXISTS {table}")
    session.run("DELETE FROM toolsift_vector_sets WHERE name = ?", table)


def _drop_unused(session: PostgresSession) -> None:
    sql = """SELECT name FROM toolsift_vector_sets
        WHERE used < ? AND name ~ '^toolsift_set_[0-9a-f]+$' ORDER BY name"""
    for (table,) in session.rows(sql, time.time() - UNUSED_SECONDS):
        _drop(session, table)
