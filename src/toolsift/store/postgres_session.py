"""A PostgreSQL connection whose every wait ends, and the statements run on it."""

import hashlib
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import psycopg
from psycopg.abc import RV, PQGen

from toolsift.store.database import Row


class NoReply(psycopg.OperationalError):
    pass


class Connection(psycopg.Connection[Row]):
    patience: float | None = None
    """Seconds to wait for a reply. The server's own timeouts cannot end a wait on a frozen one."""

    def wait(self, gen: PQGen[RV], interval: float = 0.1, timeout: float | None = None) -> RV:
        started = time.monotonic()
        try:
            return super().wait(gen, interval, timeout or self.patience)
        except psycopg.OperationalError:
            if self.patience is None or time.monotonic() - started < self.patience:
                raise
            self.pgconn.finish()
            raise NoReply(f"no reply in {self.patience:g} s") from None


class PostgresSession:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection

    def rows(self, sql: str, *values: Any) -> list[Row]:
        return self.connection.execute(_marked(sql), values, binary=True).fetchall()

    def run(self, sql: str, *values: Any) -> int:
        return self.connection.execute(_marked(sql), values).rowcount

    def run_each(self, sql: str, rows: Sequence[Row]) -> None:
        self.connection.cursor().executemany(_marked(sql), rows)

    def lock(self, name: str) -> None:
        number = int.from_bytes(hashlib.sha256(f"toolsift {name}".encode()).digest()[:7])
        self.run("SELECT pg_advisory_xact_lock(?::bigint)", number)

    def has_table(self, name: str) -> bool:
        # Not to_regclass: its cache can miss a table that was made while we waited for a lock.
        sql = """SELECT 1 FROM pg_tables
            WHERE tablename = ? AND schemaname = ANY(current_schemas(false))"""
        return bool(self.rows(sql, name))

    @contextmanager
    def transaction(self) -> Iterator[None]:
        # The limits free our locks if this gateway freezes or gives up.
        limit = round(1000 * (self.connection.patience or 0))
        self.connection.execute(
            f"BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL statement_timeout = {limit};"
            f"SET LOCAL idle_in_transaction_session_timeout = {3 * limit or 600_000}",
            prepare=False,
        )
        try:
            yield
        except BaseException:
            if not self.connection.closed:
                self.connection.rollback()
            raise
        self.connection.commit()


def _marked(sql: str) -> str:
    return sql.replace("?", "%s")
