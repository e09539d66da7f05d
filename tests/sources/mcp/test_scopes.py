import asyncio
from dataclasses import replace

import pytest

from tests.servers import recorded, scripted_entry
from tests.sources.mcp.support import Client, call, context, names, running, until
from toolsift.base.errors import SourceError
from toolsift.sources.mcp import source as mcp_source


def callers():
    al, bo = Client(user="al").caller, Client(user="bo").caller
    return [replace(al, session="1"), replace(al, session="2"), al, replace(bo, session="3")]


async def pid(source, caller):
    return (await call(source, "about", caller))["pid"]


@pytest.fixture
def start(connect, record):
    return lambda **settings: connect(scripted_entry(record=record, extras=True), **settings)


@pytest.mark.parametrize(
    ("scope", "sharing"),
    [(None, [0] * 4), ("shared", [0] * 4), ("user", [0, 0, 0, 3]), ("session", [0, 1, 2, 3])],
)
async def test_who_shares_a_connection(start, scope, sharing):
    source = await start(scope=scope)
    pids = [await pid(source, caller) for caller in callers()]
    assert [pids.index(each) for each in pids] == sharing
    assert [await pid(source, caller) for caller in callers()] == pids


async def test_a_session_takes_its_process_with_it(start):
    source = await start(scope="session")
    ended, kept = [await pid(source, caller) for caller in callers()[:2]]
    source.end_session("1")
    await until(lambda: not running(ended))
    assert await pid(source, callers()[1]) == kept


async def test_nobody_loses_a_connection_to_make_room(start, monkeypatch):
    monkeypatch.setattr(mcp_source, "MAX_PROCESSES", 1)
    source = await start(scope="user")
    al, *_, bo = callers()
    first = await pid(source, al)
    with pytest.raises(SourceError, match="idle_stop"):
        await pid(source, bo)
    assert await pid(source, al) == first


async def test_a_tool_of_one_users_connection_is_not_sent_on_anothers(start, record):
    source = await start(scope="user")
    al, *_, bo = callers()
    await call(source, "change", al, add="mine")
    await until(lambda: "mine" in names(source))
    with pytest.raises(SourceError, match="changed or gone"):
        await call(source, "mine", bo)
    assert await call(source, "mine", al, a=1) == {"a": 1}


@pytest.mark.parametrize("scope", [None, "user"])
async def test_an_idle_server_stops_and_the_next_call_starts_it(start, record, scope):
    source, al = await start(idle_stop=0.3, scope=scope), callers()[0]
    assert await call(source, "sleep", al, seconds=1)  # A call in flight is not idleness.
    first = recorded(record, "start")[-1]["pid"]
    await until(lambda: not running(first))
    assert source.status.state == "cached"
    assert await pid(source, al) != first


async def test_a_watched_resource_keeps_its_server(start):
    source, al = await start(idle_stop=0.2), callers()[0]
    await source.request("resources/subscribe", {"uri": "note://1"}, context(al))
    first = await pid(source, al)
    await asyncio.sleep(0.6)
    assert await pid(source, al) == first
