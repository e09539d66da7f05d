"""One private SQLite file, shared by every gateway on the machine."""

import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from toolsift.base.errors import StoreError
from toolsift.store import schema
from toolsift.store.database import Row, Session, T

_TYPES = {"name": "TEXT", "bytes": "BLOB", "serial": "INTEGER PRIMARY KEY"}
_IDLE_CONNECTIONS = 4
_GLANCE_SECONDS = 0.1
_DAMAGED = "It was left as it is. Move it aside to start afresh, or restore it from a backup."
_CURES = {
    sqlite3.SQLITE_CORRUPT: _DAMAGED,
    sqlite3.SQLITE_NOTADB: _DAMAGED,
    sqlite3.SQLITE_ERROR: _DAMAGED,
    sqlite3.SQLITE_BUSY: "Another program holds it. Close that program, or raise store.timeout.",
    sqlite3.SQLITE_FULL: "Free some space on its disk.",
}
_UNWRITABLE = "Make it and its folder writable, or set TOOLSIFT_HOME to a folder that is."

# Closing any descriptor of a file drops all of this process's locks on it, SQLite's too.
_creating = threading.Lock()


class _Session:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def rows(self, sql: str, *values: Any) -> list[Row]:
        return self._connection.execute(sql, values).fetchall()

    def run(self, sql: str, *values: Any) -> int:
        return self._connection.execute(sql, values).rowcount

    def run_each(self, sql: str, rows: Sequence[Row]) -> None:
        self._connection.executemany(sql, rows)

    def lock(self, name: str) -> None:
        """A write transaction already has the whole file."""

    def has_table(self, name: str) -> bool:
        return bool(self.rows("SELECT 1 FROM sqlite_master WHERE name = ?", name))


class Sqlite:
    """Holds a few idle connections, which any thread may take, and the lock that writers share."""

    shared = False
    in_json_array = "IN (SELECT value FROM json_each(?))"

    def __init__(self, path: Path, timeout: float) -> None:
        self._path = path.absolute()
        self._where = f"The store {self._path}"
        self._timeout = timeout
        self._idle: list[sqlite3.Connection] = []
        self._closed = False
        # SQLite's own wait for a lock polls, so this process's writers queue here instead.
        self._writing = threading.Lock()
        self._held_elsewhere = False

    def read(self, sql: str, *values: Any) -> list[Row]:
        with self._connection() as connection:
            return _Session(connection).rows(sql, *values)

    def write(self, work: Callable[[Session], T]) -> T:
        # Once a write has waited in vain, those after it only look, until the lock is free again.
        if not self._writing.acquire(timeout=self._timeout):
            raise self._failure("it is locked", _CURES[sqlite3.SQLITE_BUSY])
        try:
            with self._connection() as connection:
                patience = (
                    min(_GLANCE_SECONDS, self._timeout) if self._held_elsewhere else self._timeout
                )
                connection.execute(f"PRAGMA busy_timeout = {int(patience * 1000)}")
                try:
                    done = _transact(connection, work)
                except sqlite3.Error as error:
                    self._held_elsewhere = _code(error) == sqlite3.SQLITE_BUSY
                    raise
                connection.execute(f"PRAGMA busy_timeout = {int(self._timeout * 1000)}")
                self._held_elsewhere = False
                return done
        finally:
            self._writing.release()

    def insert_missing(self, table: str, columns: Sequence[str], rows: Sequence[Row]) -> None:
        sql = f"""INSERT INTO {table} ({", ".join(columns)})
            VALUES ({", ".join("?" * len(columns))}) ON CONFLICT DO NOTHING"""
        self.write(lambda session: session.run_each(sql, rows))

    def vector_search(self) -> None:
        return None

    def close(self) -> None:
        self._closed = True
        while connection := self._take_idle():
            connection.close()

    def _take_idle(self) -> sqlite3.Connection | None:
        try:
            return self._idle.pop()
        except IndexError:
            return None

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        connection, reusable = self._take_idle(), False
        try:
            if connection is None:
                connection = self._connect()
                self._prepare(connection)
            yield connection
            reusable = not self._closed and len(self._idle) < _IDLE_CONNECTIONS
        except sqlite3.Error as error:
            raise self._failure(str(error), _CURES.get(_code(error), _UNWRITABLE)) from None
        finally:
            if connection and reusable:
                self._idle.append(connection)
            elif connection:
                connection.close()

    def _connect(self) -> sqlite3.Connection:
        try:
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            # SQLite would make it readable by all. Its side files copy this mode.
            with _creating, suppress(FileExistsError):
                os.close(os.open(self._path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
        except OSError as error:
            raise self._failure(error.strerror or str(error), _UNWRITABLE) from None
        return sqlite3.connect(
            self._path,
            timeout=self._timeout,
            isolation_level=None,
            check_same_thread=False,
        )

    def _prepare(self, connection: sqlite3.Connection) -> None:
        connection.execute("PRAGMA synchronous = NORMAL")
        connection.execute(f"PRAGMA journal_size_limit = {16 * 2**20}")
        # The system caches the file for all connections, so each needs little of its own.
        connection.execute("PRAGMA cache_size = -256")
        behind = schema.pending(_Session(connection), self._where)
        self._use_write_ahead_log(connection)
        if behind:
            _transact(connection, lambda session: schema.migrate(session, self._where, _TYPES))

    def _use_write_ahead_log(self, connection: sqlite3.Connection) -> None:
        # When two programs switch at once, SQLite fails one of them without waiting.
        deadline = time.monotonic() + self._timeout
        while True:
            try:
                connection.execute("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError as error:
                if _code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.005)

    def _failure(self, cause: str, cure: str) -> StoreError:
        return StoreError(f"{self._where} cannot be used: {cause}. {cure}")


def _transact(connection: sqlite3.Connection, work: Callable[[Session], T]) -> T:
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        return work(_Session(connection))


def _code(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF
