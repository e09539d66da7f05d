import asyncio
import json
import random

import pytest

from tests.servers import recorded, scripted_entry
from tests.sources.mcp.support import ERAS, running, until
from toolsift import Toolbox
from toolsift.sources.mcp import supervisor


@pytest.fixture
def toolbox_of(tmp_path, monkeypatch):
    monkeypatch.setenv("TOOLSIFT_MODEL", "none")

    def make(**servers):
        file = tmp_path / "toolsift.yaml"
        file.write_text(json.dumps({"mcpServers": servers}))
        return Toolbox.from_config(file)

    return make


async def test_healthy_servers_are_usable_beside_one_that_fails_and_one_that_hangs(toolbox_of):
    healthy = {f"s{number}": scripted_entry() for number in range(4)}
    keyless = scripted_entry(exit_at_start=1, start_stderr="API_KEY is missing\n")
    async with toolbox_of(keyless=keyless, slow=scripted_entry(start_delay=600), **healthy) as box:
        for name in healthy:
            assert not (await box.call(f"{name}__echo", {})).is_error
        assert "API_KEY is missing" in (await box.call("keyless__echo", {})).text
        assert box.sources["slow"].status.state == "starting"


@pytest.mark.parametrize("era", ERAS)
async def test_a_tool_added_mid_session_is_found_and_called(toolbox_of, era):
    async with toolbox_of(up=scripted_entry(era=era)) as box:
        await box.call("up__change", {"add": "water_plants"})
        await until(lambda: box.catalog.get("up__water_plants"))
        assert (await box.search("water the plants"))[0].name == "up__water_plants"
        assert not (await box.call("up__water_plants", {})).is_error


@pytest.mark.parametrize("era", ERAS)
async def test_among_crashes_each_call_gets_its_own_answer_and_no_write_runs_twice(
    toolbox_of, record, monkeypatch, era
):
    monkeypatch.setattr(supervisor, "FIRST_BACKOFF_SECONDS", 0.001)
    tools = random.Random(1).choices(["echo", "write", "crash_write"], [50, 50, 2], k=400)
    results = {}

    async def work(numbers):
        for number in numbers:
            results[number] = await box.call(f"up__{tools[number]}", {"n": number})

    async with toolbox_of(up=scripted_entry(era=era, record=record)) as box:
        await asyncio.gather(*(work(range(first, 400, 8)) for first in range(8)))

    sent = [event["params"]["arguments"]["n"] for event in recorded(record, "tools/call")]
    for number, result in results.items():
        if not result.is_error:
            assert json.loads(result.text) == {"n": number}
        if tools[number] != "echo":
            assert sent.count(number) <= (result.failure != "unavailable")
    assert sum(not result.is_error for result in results.values()) > 300
    starts = recorded(record, "start")
    assert len(starts) > 2
    assert not any(running(start["pid"]) for start in starts)
