import sqlite3
from contextlib import ExitStack, closing

import pytest

from tests.postgres import postgres, postgres_url, run_sql  # noqa: F401
from toolsift.base import files
from toolsift.config.sections.toolbox import StoreSettings
from toolsift.store import open_store


class Place:
    """Where a store lives, with a way in for each gateway and one behind their backs."""

    def __init__(self, url, stack):
        self.url = url
        self.path = files.home() / "store.sqlite3"
        self._stack = stack

    def open(self, **settings):
        store = open_store(StoreSettings(url=self.url, **settings))
        return self._stack.enter_context(closing(store))

    def sql(self, statement):
        if self.url:
            return run_sql(self.url, statement)
        with closing(sqlite3.connect(self.path, isolation_level=None)) as connection:
            return connection.execute(statement).fetchall()


@pytest.fixture
def on_sqlite():
    with ExitStack() as stack:
        yield Place(None, stack)


@pytest.fixture
def on_postgres(postgres_url):  # noqa: F811
    with ExitStack() as stack:
        yield Place(postgres_url, stack)


@pytest.fixture(params=["sqlite", "postgres"])
def place(request):
    return request.getfixturevalue(f"on_{request.param}")


@pytest.fixture
def store(place):
    return place.open()
