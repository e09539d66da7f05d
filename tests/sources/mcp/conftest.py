import asyncio

import pytest

from tests.servers import scripted_entry
from toolsift.base.masking import Masker
from toolsift.config.sections.server import ServerSettings
from toolsift.sources.mcp import McpSource
from toolsift.store import open_store


@pytest.fixture
def store(scratch_home):
    store = open_store()
    yield store
    store.close()


@pytest.fixture
def record(tmp_path):
    return tmp_path / "record.jsonl"


@pytest.fixture
async def connect(store):
    """Starts a source from a config entry, waits for its first outcome, and closes it later."""
    sources = []

    async def start(entry, *, secrets=(), settle=True, host=None, **settings):
        source = McpSource("up", ServerSettings(**entry | settings), store, Masker(secrets))
        source.default_host = host
        source.changes = []
        sources.append(source)
        await source.start(lambda: source.changes.append(source.server))
        if settle:
            await source.settled()
        return source

    yield start
    await asyncio.gather(*(source.aclose() for source in sources))


@pytest.fixture
def scripted(connect, record):
    """As `connect`, for a scripted server with these options."""

    def start(era="legacy", settings=None, **options):
        return connect(scripted_entry(era=era, record=record, **options), **settings or {})

    return start
