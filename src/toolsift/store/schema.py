"""The tables and their versions. A released migration never changes: add the next one."""

from collections.abc import Mapping

from toolsift.base.errors import StoreError
from toolsift.store.database import Session

# Each database fills in its own {name} (text in byte order), {bytes} and {serial} types.
MIGRATIONS: tuple[tuple[str, ...], ...] = (
    (
        "CREATE TABLE toolsift_schema (version INTEGER NOT NULL)",
        "INSERT INTO toolsift_schema VALUES (0)",
        """CREATE TABLE toolsift_documents (
            kind {name} NOT NULL, slot {name} NOT NULL, key TEXT NOT NULL,
            expires DOUBLE PRECISION, value TEXT NOT NULL, PRIMARY KEY (kind, slot))""",
        """CREATE INDEX toolsift_documents_expiry ON toolsift_documents (expires)
            WHERE expires IS NOT NULL""",
        """CREATE TABLE toolsift_results (
            owner {name} NOT NULL, handle {name} NOT NULL, expires DOUBLE PRECISION NOT NULL,
            about TEXT NOT NULL, PRIMARY KEY (owner, handle))""",
        "CREATE INDEX toolsift_results_expiry ON toolsift_results (expires)",
        """CREATE TABLE toolsift_bodies (
            position {serial}, owner {name} NOT NULL, handle {name} NOT NULL,
            expires DOUBLE PRECISION NOT NULL, size BIGINT NOT NULL, body {bytes} NOT NULL,
            UNIQUE (owner, handle))""",
        "CREATE INDEX toolsift_bodies_expiry ON toolsift_bodies (expires, size)",
        """CREATE TABLE toolsift_vectors (
            model {name} NOT NULL, key {name} NOT NULL, vector {bytes} NOT NULL,
            PRIMARY KEY (model, key))""",
        """CREATE TABLE toolsift_vector_sets (
            name {name} PRIMARY KEY, used DOUBLE PRECISION NOT NULL)""",
        """CREATE TABLE toolsift_uses (
            position {serial}, owner {name} NOT NULL, time DOUBLE PRECISION NOT NULL,
            query TEXT NOT NULL, tool TEXT NOT NULL)""",
        "CREATE INDEX toolsift_uses_owner ON toolsift_uses (owner, time, position)",
        """CREATE TABLE toolsift_audit (
            position {serial}, id {name} NOT NULL UNIQUE, time DOUBLE PRECISION NOT NULL,
            record TEXT NOT NULL)""",
        "CREATE INDEX toolsift_audit_time ON toolsift_audit (time, position)",
    ),
)


def pending(session: Session, where: str) -> tuple[tuple[str, ...], ...]:
    """The migrations that this store still lacks. It only reads."""
    if not session.has_table("toolsift_schema"):
        return MIGRATIONS
    match session.rows("SELECT version FROM toolsift_schema"):
        case [(int(version),)] if version > len(MIGRATIONS):
            raise StoreError(
                f"{where} is from a newer toolsift: its schema is version {version}, and this "
                f"release reads up to {len(MIGRATIONS)}. It was left untouched. Upgrade toolsift."
            )
        case [(int(version),)] if version > 0:
            return MIGRATIONS[version:]
    raise StoreError(f"{where} has lost its schema version. Restore it from a backup.")


def migrate(session: Session, where: str, types: Mapping[str, str]) -> None:
    """Bring the store up to date within the session's transaction."""
    session.lock("schema")
    # Read under the lock: a gateway that started at the same moment may have done the work.
    for migration in pending(session, where):
        for statement in migration:
            session.run(statement.format_map(types))
        session.run("UPDATE toolsift_schema SET version = version + 1")
