"""PostgreSQL, shared by every replica. Every wait ends, and it rides out a restart."""

import hashlib
import math
import re
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any

import psycopg
from psycopg.abc import RV, PQGen
from psycopg.conninfo import conninfo_to_dict
from psycopg_pool import ConnectionPool, PoolClosed, PoolTimeout

from toolsift.base.errors import StoreError
from toolsift.base.jsonvalue import compact
from toolsift.store import schema
from toolsift.store.database import Row, T
from toolsift.store.interface import VectorSearch


class NoReply(psycopg.OperationalError):
    pass


class Connection(psycopg.Connection[Row]):
    reply_timeout: float | None = None
    """Seconds to wait for a reply. The server's own timeouts cannot end a wait on a frozen one."""

    def wait(self, gen: PQGen[RV], interval: float = 0.1, timeout: float | None = None) -> RV:
        started = time.monotonic()
        try:
            return super().wait(gen, interval, timeout or self.reply_timeout)
        except psycopg.OperationalError:
            if self.reply_timeout is None or time.monotonic() - started < self.reply_timeout:
                raise
            self.pgconn.finish()
            raise NoReply(f"no reply in {self.reply_timeout:g} s") from None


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
        limit = round(1000 * (self.connection.reply_timeout or 0))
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


Pool = ConnectionPool[Connection]

_TYPES = {
    "name": 'TEXT COLLATE "C"',
    "bytes": "BYTEA",
    "serial": "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY",
}
_TRIES = 3
_ROLLED_BACK = (psycopg.errors.DeadlockDetected, psycopg.errors.SerializationFailure)


class _Retry(Exception):
    """The work had no effect, and another try may succeed."""


class Postgres:
    """Holds a pool, opened on first use and replaced whole when a connection turns out dead."""

    shared = True
    in_json_array = "= ANY(ARRAY(SELECT json_array_elements_text(?::json)))"

    def __init__(self, url: str, timeout: float, connections: int) -> None:
        self._options: dict[str, Any] = {
            "application_name": "toolsift",
            "connect_timeout": math.ceil(timeout),
            "keepalives_idle": 30,
            **_parse(url),
            "client_encoding": "utf8",
            "autocommit": True,
        }
        host, name = self._options.get("host", "localhost"), self._options.get("dbname", "")
        port = f":{self._options['port']}" if "port" in self._options else ""
        self._where = f"The PostgreSQL store at {host}{port}/{name}"
        self._timeout = timeout
        self._connections = connections
        self._lock = threading.Lock()
        self._opening: Future[Pool] | None = None

    def read(self, sql: str, *values: Any) -> list[Row]:
        return self._run(lambda session: session.rows(sql, *values), self._timeout, atomic=False)

    def write(self, work: Callable[[PostgresSession], T], *, slow: bool = False) -> T:
        """`slow` work, such as building an index, has no time limit."""
        return self._run(work, None if slow else self._timeout, atomic=True)

    def insert_missing(self, table: str, columns: Sequence[str], rows: Sequence[Row]) -> None:
        # As one parameter: the driver's cost for each row or value would outweigh the insert.
        names = ", ".join(columns)
        sql = f"""INSERT INTO {table} ({names}) SELECT {names}
            FROM json_populate_recordset(NULL::{table}, ?::json) ON CONFLICT DO NOTHING"""
        records = compact([dict(zip(columns, row, strict=True)) for row in rows])
        self._run(lambda session: session.run(sql, records), self._timeout, atomic=False)

    def vector_search(self) -> VectorSearch | None:
        from toolsift.store.postgres_vectors import PgVectorSearch, enable_pgvector

        return PgVectorSearch(self.write) if self.write(enable_pgvector) else None

    def close(self) -> None:
        if (opening := self._opening) and opening.exception() is None:
            self._forget(opening.result())
            opening.result().close()

    def _run(
        self, work: Callable[[PostgresSession], T], reply_timeout: float | None, atomic: bool
    ) -> T:
        for _ in range(_TRIES):
            try:
                return self._try(work, reply_timeout, atomic)
            except _Retry as retry:
                cause = retry.args[0]
        raise self._failure(cause)

    def _try(
        self, work: Callable[[PostgresSession], T], reply_timeout: float | None, atomic: bool
    ) -> T:
        pool = self._pool()
        connection = self._borrow(pool)
        connection.reply_timeout = reply_timeout
        session, committing = PostgresSession(connection), False
        try:
            if not atomic:
                return work(session)
            with session.transaction():
                outcome = work(session)
                committing = True
            return outcome
        except psycopg.Error as error:
            lost = connection.closed
            if lost:
                self._discard(pool)  # After a restart, all of its connections are dead.
            # A commit with no reply may have landed, so it is never repeated.
            harmless = lost and not committing and not isinstance(error, NoReply)
            if harmless or isinstance(error, _ROLLED_BACK):
                raise _Retry(error) from None
            raise self._failure(error) from None
        finally:
            pool.putconn(connection)

    def _borrow(self, pool: Pool) -> Connection:
        try:
            return pool.getconn()
        except PoolClosed as error:
            raise _Retry(error) from None
        except PoolTimeout:
            raise StoreError(
                f"{self._where} had no connection free in {self._timeout:g} s. "
                "Check the database, or raise store.connections."
            ) from None

    def _pool(self) -> Pool:
        """Callers that arrive during an attempt to connect share it, and so share its deadline."""
        with self._lock:
            mine = self._opening is None
            opening = self._opening = self._opening or Future()
        if mine:
            try:
                opening.set_result(self._open())
            except BaseException as error:
                self._opening = None
                opening.set_exception(error)
        return opening.result()

    def _open(self) -> Pool:
        # Connect directly first: the pool would hide the cause of a failure behind a timeout.
        try:
            with Connection.connect(**self._options) as connection:
                connection.reply_timeout = self._timeout
                self._prepare(PostgresSession(connection))
        except psycopg.Error as error:
            raise self._failure(error) from None
        return ConnectionPool(
            connection_class=Connection,
            kwargs=self._options,
            name="toolsift",
            min_size=1,
            max_size=self._connections,
            timeout=self._timeout,
            # Give up soon, so that the next caller starts a new attempt with no backoff.
            reconnect_timeout=1,
            reconnect_failed=self._discard_if_empty,
            num_workers=1,
            open=True,
        )

    def _prepare(self, session: PostgresSession) -> None:
        encoding = session.connection.info.parameter_status("server_encoding")
        if encoding not in ("UTF8", "SQL_ASCII"):
            raise StoreError(f"{self._where} is in {encoding}. Create it with ENCODING 'UTF8'.")
        if schema.pending(session, self._where):
            with session.transaction():
                schema.migrate(session, self._where, _TYPES)

    def _discard_if_empty(self, pool: Pool) -> None:
        if not pool.get_stats()["pool_size"]:
            self._discard(pool)

    def _discard(self, pool: Pool) -> None:
        self._forget(pool)
        # Closing waits for the pool's threads, which may be stuck connecting.
        threading.Thread(target=pool.close, daemon=True).start()

    def _forget(self, pool: Pool) -> None:
        with self._lock:
            opening = self._opening
            if opening and opening.done() and opening.result() is pool:
                self._opening = None

    def _failure(self, error: Exception) -> StoreError:
        # Only the first line: the rest can quote the rows that were being written.
        cause = " ".join(str(error).strip().partition("\n")[0].split()).rstrip(".")
        for key in ("password", "sslpassword"):
            if secret := self._options.get(key):
                cause = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "***", cause)
        cure = (
            "Let its user create and change tables."
            if isinstance(error, psycopg.errors.InsufficientPrivilege)
            else "Check that it is running, and check store.url."
        )
        return StoreError(f"{self._where} cannot be used: {cause}. {cure}")


def _parse(url: str) -> dict[str, Any]:
    # libpq reads the rest of a password with a bare @ or / as the host, and would quote it.
    address = re.sub(r"^\w+://([^@/]*@)?", "", url).partition("?")[0]
    try:
        if "@" not in address:
            return conninfo_to_dict(url)
    except (psycopg.Error, ValueError):
        pass
    raise StoreError(
        "store.url is not a valid PostgreSQL URL. Write postgresql://user:password@host:port/name, "
        "and percent-encode any @, / or % in the password."
    )
