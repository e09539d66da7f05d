import asyncio
from contextlib import ExitStack

import pytest

from tests.replicas.team import CLIENTS, Load, Team
from tests.server.harness import until

FAIL_TIMEOUT_SECONDS = 2
"""How long nginx leaves a replica alone that has refused connections."""


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    with ExitStack() as stack:
        yield Team(stack, tmp_path_factory.mktemp("team"))


async def assert_kept(team, load, port):
    """Each handle that was given out leads to its own result, and no write ran twice."""
    stored = {tag: page for tag, page in load.answered.items() if page and page.get("result")}
    assert stored
    async with team.client(port) as client:
        for tag, page in stored.items():
            assert f"{tag} line" in (await client.next_page(page))["text"]
    ran = team.ran()
    assert ran.keys() >= load.answered.keys()
    assert set(ran.values()) == {1}


async def test_a_result_stored_through_one_replica_is_paged_through_the_others(team):
    first, second = (replica.port for replica in team.replicas)
    async with team.client(first) as one, team.client(second) as other:
        tag, page = await one.write(large=True)
        pages = [page, await other.next_page(page)]
    async with team.client(team.port) as balanced:
        while pages[-1]["cursor"]:
            pages.append(await balanced.next_page(pages[-1]))
    lines = "".join(page["text"] for page in pages).splitlines()
    assert lines == [f"{tag} line {number}" for number in range(5000)]

    async with team.client(second, user="bo") as stranger:
        text, failed = await stranger.tool("read_result", {"result": page["result"]})
    assert failed and "There is no result" in text


async def test_killing_a_replica_under_load_loses_nothing_that_was_acknowledged(team):
    victim, survivor = team.replicas
    async with Load(team) as load:
        await load.more(150)
        victim.kill()
        before = set(load.answered)
        await load.more(100)
    try:
        audited = team.audited()
        assert [tag for tag in load.answered if len(audited.get(tag, ())) != 1] == []
        assert len({audited[tag][0] for tag in before}) == 2, "both replicas took calls"
        assert all(page["result"] for page in load.answered.values() if page)
        await assert_kept(team, load, survivor.port)
        # A client loses the call in flight, and at most one more on a dead kept-alive connection.
        assert len(load.cut_off) <= 2 * CLIENTS
        await until(lambda: not victim.family(), pause=0.2)
    finally:
        victim.launch()
    await assert_kept(team, load, victim.port)


async def test_a_rolling_restart_under_load_cuts_off_no_call(team):
    async with Load(team, pause=0.05) as load:
        for replica in team.replicas:
            await load.more(50)
            replica.process.terminate()
            assert await asyncio.to_thread(replica.process.wait) == 0
            await asyncio.to_thread(replica.launch)
            await asyncio.sleep(FAIL_TIMEOUT_SECONDS)
    assert load.cut_off == []
    assert team.audited().keys() >= load.answered.keys()


@pytest.mark.parametrize("mode", ["fast", "immediate"])
async def test_both_replicas_ride_out_a_restart_of_the_database(team, mode):
    async with Load(team) as load:
        await load.more(50)
        await asyncio.to_thread(team.database.stop, mode)
        try:
            await load.more(50)
        finally:
            await asyncio.to_thread(team.database.start)
    assert load.cut_off == []

    for writer, reader in (team.replicas, team.replicas[::-1]):
        async with team.client(writer.port) as one, team.client(reader.port) as other:
            tag, page = await one.write(large=True)
            assert tag in (await other.next_page(page))["text"]
    await until(lambda: team.audited().keys() >= load.answered.keys(), pause=0.2)
    assert {len(records) for records in team.audited().values()} == {1}
    await assert_kept(team, load, team.port)
