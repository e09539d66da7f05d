"""A changed config takes effect, or is refused, while calls go on."""

import asyncio
import json
import logging
import re
from contextlib import asynccontextmanager, suppress
from functools import partial

import psutil
import pytest

from tests.server.harness import (
    KEYS,
    bearer,
    calling,
    events,
    eventually,
    rpc,
    scripted,
    text_of,
    until,
)
from tests.servers import recorded
from toolsift.config import load_config
from toolsift.server.access import keys
from toolsift.server.address import Address
from toolsift.server.http import service
from toolsift.server.operations import reload
from toolsift.store import open_store

NO_WRITES = {"rules": [{"risk": "write", "action": "deny"}]}


@pytest.fixture
def serving(tmp_path, monkeypatch, caplog):
    """Gives the URL, and a function that saves the config and returns what the log then says."""
    monkeypatch.setattr(reload, "POLL_SECONDS", 0.02)
    monkeypatch.setattr(service, "start_logging", lambda *_: None)
    caplog.set_level(logging.INFO, "toolsift")
    path = tmp_path / "toolsift.yaml"

    def save(config):
        """By swapping a link, as Kubernetes does."""
        saved = tmp_path / f"{len(list(tmp_path.iterdir()))}.yaml"
        saved.write_text(config if isinstance(config, str) else json.dumps(config))
        (tmp_path / "link").symlink_to(saved)
        (tmp_path / "link").replace(path)

    async def change(config):
        caplog.clear()
        save(config)
        return (await until(lambda: re.search(r"reloaded the config|stays\..*", caplog.text)))[0]

    @asynccontextmanager
    async def serve(config, **options):
        save(config)
        address = Address.parse("127.0.0.1:0")
        setup = service.Setup(address, partial(load_config, path), path, **options)
        running = asyncio.create_task(service.serve(setup))
        try:
            yield (await until(lambda: re.search(r"MCP at (\S+)", caplog.text)))[1], change
        finally:
            running.cancel()
            with suppress(asyncio.CancelledError):
                await running

    return serve


async def fails(web, url, tool):
    return (await web.tool(url, calling(tool))).get("isError", False)


def pids(record):
    return [start["pid"] for start in recorded(record, "start")]


async def test_only_changed_servers_restart_and_the_old_one_finishes_its_call(
    web, serving, tmp_path
):
    same, edited = tmp_path / "same", tmp_path / "edited"
    servers = {"same": scripted(record=same), "edited": scripted(record=edited)}
    async with serving({"mcpServers": servers}) as (url, change):
        session = await web.initialize(url, {"elicitation": {}})
        asking = rpc("tools/call", calling("edited__ask"))
        await web.tool(url, calling("same__echo"))
        async with web.stream("POST", url, json=asking, headers=session) as response:
            stream = events(response)
            question = await anext(stream)
            servers["edited"]["env"] = {"ERA": "new"}
            assert "reloaded" in await change({"mcpServers": servers, "policy": NO_WRITES})
            assert "denied" in text_of(await web.tool(url, calling("same__write")))
            about = json.loads(text_of(await web.tool(url, calling("edited__about"))))
            assert about["env"]["ERA"] == "new"
            answer = {"jsonrpc": "2.0", "id": question["id"], "result": {"action": "decline"}}
            await web.post(url, json=answer, headers=session)
            assert json.loads(text_of((await anext(stream))["result"])) == answer["result"]
        await until(lambda: not psutil.pid_exists(pids(edited)[0]))
        assert "reloaded" in await change({"mcpServers": servers})
        await web.tool(url, calling("same__change", add="later"))
        await eventually(partial(fails, web, url, "same__later"), False)
    assert (len(pids(same)), len(pids(edited))) == (1, 2)
    assert not any(map(psutil.pid_exists, pids(same) + pids(edited)))


async def test_no_call_is_dropped_or_repeated_across_many_reloads(web, serving, tmp_path):
    async def write_on(caller):
        while not done:
            sent.append(note := f"{caller}-{len(sent)}")
            assert not (await web.tool(url, calling("box__write", note=note))).get("isError")
            assert await web.status(url) == 200

    record, sent, done = tmp_path / "record", [], False
    box = scripted(record=record)
    async with serving({"mcpServers": {"box": box}}) as (url, change):
        callers = asyncio.gather(*map(write_on, range(4)))
        for number in range(6):
            entry = {**box, "env": {"N": str(number // 2)}}
            assert "reloaded" in await change({"mcpServers": {"box": entry}})
        done = True
        await callers
        assert not await fails(web, url, "box__about") and len(pids(record)) == 4
        await until(lambda: sum(map(psutil.pid_exists, pids(record))) == 1)
    ran = [call["params"]["arguments"]["note"] for call in recorded(record, "tools/call")[:-1]]
    assert sorted(ran) == sorted(sent) and len(sent) > 6


async def test_a_bad_config_is_named_and_the_old_one_stays(web, serving, tmp_path):
    good = {"mcpServers": {"box": scripted()}, "auth": KEYS, "policy": NO_WRITES}
    lax = {**good, "policy": {}}
    store = open_store()
    ann = bearer(keys.create_key(store, "ann", ["metrics"])[0])
    store.close()
    async with serving(good) as (url, change):
        bad = (
            ("mcpServers: [", "line"),
            ({**lax, "polcy": {}}, "polcy"),
            ({**lax, "auth": {}}, "no sign-in"),
            ({**lax, "store": {"timeout": 1}}, "`store`"),
            ({**lax, "mcpServers": {}}, "no servers"),
            ({**lax, "mcpServers": {"box": {"command": "${NOT_SET_ANYWHERE}"}}}, "NOT_SET"),
            ({**lax, "overlays": ["absent.yaml"]}, "absent.yaml"),
            ({**lax, "policy": {"rules": [{"users": "ann", "action": "deny"}]}}, "key:ann"),
        )
        for config, hint in bad:
            assert hint in await change(config)
            assert "denied" in text_of(await web.tool(url, calling("box__write"), **ann))
        assert "reloaded" in await change(lax)
        assert not (await web.tool(url, calling("box__write"), **ann)).get("isError")
        found = await web.metrics(url, **ann)
    assert found["toolsift_config_reloads_total", "refused"] == len(bad)
    assert found["toolsift_tool_calls_total", "ok", "box"] == 1


async def test_limits_and_sign_in_follow_the_config_and_the_read_only_flag_stays(web, serving):
    config = {"mcpServers": {"box": scripted()}}
    async with serving(config, read_only=True) as (url, change):
        await change({**config, "limits": {"total": {"requests_per_minute": 1}}})
        assert "read-only" in text_of(await web.tool(url, calling("box__write")))
        assert await web.status(url) == 429
        await change({**config, "auth": KEYS})
        assert await web.status(url) == 401
