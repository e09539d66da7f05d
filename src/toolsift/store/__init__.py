"""What lasts: a SQLite file by default, PostgreSQL for teams."""

from toolsift.base import files
from toolsift.base.errors import StoreError
from toolsift.config.sections.toolbox import StoreSettings
from toolsift.store.interface import Store

__all__ = ["Store", "open_store"]


def open_store(settings: StoreSettings | None = None) -> Store:
    """The store that the settings name. It connects on first use."""
    from toolsift.store.sql import SqlStore

    settings = settings or StoreSettings()
    if settings.url is None:
        from toolsift.store.sqlite import Sqlite

        return SqlStore(Sqlite(files.home() / "store.sqlite3", settings.timeout))
    try:
        from toolsift.store.postgres import Postgres
    except ImportError as error:
        raise StoreError(
            f"store.url needs a PostgreSQL driver ({error}). "
            "Install toolsift with that extra: pip install '.[postgres]' in its folder."
        ) from None
    return SqlStore(Postgres(settings.url, settings.timeout, settings.connections))
