"""What is particular to Streamable HTTP."""

import asyncio

import pytest

from tests.server.harness import (
    KEYS,
    MODERN,
    calling,
    events,
    gateway,
    http,
    key_for,
    rpc,
    scripted,
    text_of,
    until,
)
from tests.servers import recorded
from toolsift.base.errors import InputError
from toolsift.server.address import Address
from toolsift.server.http import exchange, sessions

PING = rpc("ping")


async def test_origin_and_host_are_checked(web):
    settings = {"allowed_hosts": ["mcp.test"], "allowed_origins": ["https://app.test"]}
    async with gateway({}, http=settings) as served, http(served) as url:
        for headers, status in (
            ({}, 200),
            ({"origin": "http://localhost:6274"}, 200),
            ({"origin": "https://app.test", "host": "mcp.test"}, 200),
            ({"origin": "https://other.test"}, 403),
            ({"origin": "http://localhost.other.test"}, 403),
            ({"origin": "null"}, 403),
            ({"host": "other.test"}, 421),
            ({"content-type": "text/plain"}, 400),
            ({"accept": "text/html"}, 406),
            ({"accept": "application/json"}, 200),
            ({"mcp-method": "prompts/list"}, 400),
            ({"mcp-protocol-version": "2025-11-25"}, 400),
        ):
            response = await web.post(url, **web.modern("tools/list", {}, **headers))
            assert response.status_code == status, headers
        assert (await web.get(url, headers={"origin": "https://other.test"})).status_code == 403


async def test_bad_requests_get_a_quick_and_clear_refusal(web):
    async def endless():
        for _ in range(100):
            yield b" " * 1000

    as_json = {"content-type": "application/json"}
    async with gateway({}, http={"max_body_bytes": 50_000}) as served, http(served) as url:
        for request, status, hint in (
            (web.post(url, content=b" " * 50_001, headers=as_json), 413, "max_body_bytes"),
            (web.post(url, content=endless(), headers=as_json), 413, "max_body_bytes"),
            (web.post(url, content=b"[" * 40_000, headers=as_json), 400, "JSON"),
            (web.post(url, json=[]), 400, "object"),
            (web.post(url, json={**PING, "id": True}), 400, "id"),
            (web.post(url, json=PING), 400, "initialize"),
            (web.post(url, json=PING, headers={"mcp-session-id": "made-up"}), 404, "initialize"),
            (web.post(url, json=[PING], headers={"mcp-protocol-version": MODERN}), 400, "one"),
            (web.post(url + "x", json=PING), 404, "/mcp"),
            (web.get(url), 405, "POST"),
            (web.put(url), 405, "not allowed"),
        ):
            response = await request
            assert (response.status_code, hint in response.json()["error"]["message"]) == (
                status,
                True,
            )


async def test_an_upstream_failure_is_in_band_and_the_session_goes_on(web):
    async with gateway({"box": scripted()}) as served, http(served) as url:
        session = await web.initialize(url)
        broken = calling("box__reply", error={"code": -32603, "message": "Broken"})
        for params, fails in (
            (broken, True),
            (calling("box__crash_write"), True),
            (calling("box__echo"), False),
        ):
            response = await web.post(url, json=rpc("tools/call", params), headers=session)
            assert response.status_code == 200
            assert response.json()["result"].get("isError", False) == fails


async def test_a_session_belongs_to_its_user_on_every_replica_until_it_is_ended(web):
    async def status(url, headers):
        return (await web.post(url, json=PING, headers=headers)).status_code

    async with gateway({}, auth=KEYS) as first, http(first) as here:
        session = await web.initialize(here, **key_for(first, "ann"))
        stolen = {**session, **key_for(first, "bob")}
        async with gateway({}, auth=KEYS) as second, http(second) as there:
            assert [await status(url, stolen) for url in (here, there)] == [404, 404]
            assert [await status(url, session) for url in (here, there)] == [200, 200]
        assert (await web.delete(here, headers=session)).status_code == 200
        async with gateway({}, auth=KEYS) as third, http(third) as later:
            assert [await status(url, session) for url in (here, later)] == [404, 404]


async def test_sessions_take_bounded_memory_and_none_is_lost(web, monkeypatch):
    monkeypatch.setattr(sessions, "MAX_HELD_SESSIONS", 2)
    async with gateway({}) as served, http(served) as url:
        for session in [await web.initialize(url) for _ in range(5)]:
            assert (await web.post(url, json=PING, headers=session)).status_code == 200
        assert len(served.notices._listeners) == 2


async def test_sessions_that_come_and_go_share_one_server_process(web, tmp_path):
    record = tmp_path / "record"
    async with gateway({"box": scripted(record=record)}) as served, http(served) as url:
        for _ in range(20):
            session = await web.initialize(url)
            await web.post(url, json=rpc("tools/call", calling("box__echo")), headers=session)
            await web.delete(url, headers=session)
        assert not served.notices._listeners
    assert (len(recorded(record, "tools/call")), len(recorded(record, "start"))) == (20, 1)


async def test_the_get_stream_carries_notices_and_ends_with_its_session(web):
    async with gateway({"box": scripted(extras=True)}) as served, http(served) as url:
        session = await web.initialize(url)
        async with web.stream("GET", url, headers=session) as response:
            subscribing = rpc("resources/subscribe", {"uri": "note://1"})
            for request in (subscribing, rpc("tools/call", calling("box__touch"))):
                await web.post(url, json=request, headers=session)
            stream = events(response)
            assert (await anext(stream))["params"] == {"uri": "note://1"}
            await web.delete(url, headers=session)
            assert [message async for message in stream] == []


async def test_a_batch_is_answered_as_a_list(web):
    async with gateway({}) as served, http(served) as url:
        session = await web.initialize(url, version="2025-03-26")
        batch = [PING, {"jsonrpc": "2.0", "method": "notifications/initialized"}, rpc("no", id=2)]
        replies = (await web.post(url, json=batch, headers=session)).json()
    assert [(reply["id"], "error" in reply) for reply in replies] == [(1, False), (2, True)]


async def test_a_silent_call_is_kept_alive_and_hanging_up_does_not_cancel_it(
    web, monkeypatch, tmp_path
):
    monkeypatch.setattr(exchange, "PING_SECONDS", 0.01)
    record = tmp_path / "record"
    async with gateway({"box": scripted(record=record)}) as served, http(served) as url:
        session = await web.initialize(url)
        call = rpc("tools/call", calling("box__hang_write"), id=9)
        async with web.stream("POST", url, json=call, headers=session) as response:
            assert await anext(response.aiter_lines()) == ": ping"
        await until(lambda: recorded(record, "tools/call"))
        await web.post(url, json=rpc("tools/call", calling("box__echo")), headers=session)
        assert not recorded(record, "notifications/cancelled")
        cancel = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 9}}
        await web.post(url, json=cancel, headers=session)
        await until(lambda: recorded(record, "notifications/cancelled"))


async def test_calls_in_flight_finish_when_the_gateway_stops(web, tmp_path):
    record = tmp_path / "record"
    async with gateway({"box": scripted(record=record)}) as served, http(served) as url:
        request = web.modern("tools/call", calling("box__sleep", seconds=0.5))
        running = asyncio.create_task(web.post(url, **request))
        await until(lambda: recorded(record, "tools/call"))
    assert text_of((await running).json()["result"]) == "slept"


@pytest.mark.parametrize(
    ("text", "host", "loopback"),
    [
        ("8000", "127.0.0.1", True),
        (":8000", "127.0.0.1", True),
        ("LocalHost:8000", "localhost", True),
        ("[::1]:8000", "[::1]", True),
        ("0.0.0.0:8000", "0.0.0.0", False),
        ("localhost.test:8000", "localhost.test", False),
    ],
)
def test_addresses(text, host, loopback):
    address = Address.parse(text)
    assert (address.host, address.port, address.is_loopback) == (host, 8000, loopback)


@pytest.mark.parametrize("text", ["", "localhost", "::1", "a:70000", "http://localhost:80"])
def test_a_bad_address_says_what_is_wanted(text):
    with pytest.raises(InputError, match="HOST:PORT"):
        Address.parse(text)
