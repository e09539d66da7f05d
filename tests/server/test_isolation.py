"""What one signed-in user may never see of another, or pass on to a server."""

import asyncio
import json
from contextlib import asynccontextmanager

import pytest

from tests.server.harness import (
    ERAS,
    KEYS,
    calling,
    events,
    gateway,
    http,
    key_for,
    rpc,
    scripted,
    searching,
    text_of,
    until,
)
from tests.servers import recorded, sdk_server
from tests.servers.serving import Served

YES = {"action": "accept", "content": {}}


@asynccontextmanager
async def team(servers, **config):
    """Ann is in the group `ops`, and Bob is in none."""
    async with gateway(servers, auth=KEYS, **config) as served, http(served) as url:
        yield served, url, key_for(served, "ann", "ops"), key_for(served, "bob")


@pytest.mark.parametrize("whom", [{"groups": "ops"}, {"users": "key:ann"}])
async def test_policy_decides_what_each_user_finds_lists_and_calls(web, whom, tmp_path):
    record = tmp_path / "record"
    servers = {"box": scripted(), "vault": scripted(record=record, extras=True)}
    policy = {"rules": [{**whom, "action": "allow"}, {"server": "vault", "action": "deny"}]}
    describing = {"name": "describe_tools", "arguments": {"names": ["vault__echo"]}}
    async with team(servers, policy=policy, pin=["*__write"]) as (_, url, ann, bob):
        for who, allowed in ((bob, False), (ann, True), (bob, False)):
            assert ("vault" in text_of(await web.tool(url, searching("echo"), **who))) == allowed
            assert ("as they came" in text_of(await web.tool(url, describing, **who))) == allowed
            for params in (calling("vault__echo"), {"name": "vault__write"}):
                assert (await web.tool(url, params, **who)).get("isError", False) != allowed
            for method, word in (
                ("tools/list", "vault"),
                ("prompts/list", "vault"),
                ("resources/list", "note://"),
            ):
                listed = await web.post(url, **web.modern(method, {}, **who))
                assert (word in listed.text) == allowed, method
    assert len(recorded(record, "tools/call")) == 2


async def test_a_stored_result_its_cursor_and_its_blobs_are_only_for_its_user(web):
    image = {"content": [{"type": "audio", "mimeType": "audio/wav", "data": "QUFB" * 700_000}]}
    async with team({"box": scripted()}) as (_, url, ann, bob):
        shaped = await web.tool(url, calling("box__flood", size=100_000), **ann)
        handle, cursor = map(json.loads(text_of(shaped)).get, ("result", "cursor"))
        for arguments in ({"result": handle}, {"result": handle, "cursor": cursor}):
            reading = {"name": "read_result", "arguments": arguments}
            assert "xxx" in text_of(await web.tool(url, reading, **ann))
            refused = await web.tool(url, reading, **bob)
            assert refused["isError"] and "box__flood" not in text_of(refused)
        blocks = (await web.tool(url, calling("box__reply", result=image), **ann))["content"]
        (uri,) = (block["uri"] for block in blocks if block["type"] == "resource_link")
        for who, readable in ((ann, True), (bob, False)):
            reply = await web.post(url, **web.modern("resources/read", {"uri": uri}, **who))
            assert ("QUFB" in reply.text) == readable


async def test_what_search_learns_from_one_user_ranks_only_for_them(web):
    query = searching("wait or return the arguments")

    async def first_hit(who):
        found = text_of(await web.tool(url, query, **who))
        return min(("box__echo", "box__sleep"), key=found.index)

    async with team({"box": scripted()}) as (served, url, ann, bob):
        store = served.toolbox.store
        assert await first_hit(bob) == "box__echo"
        for taught in range(1, 4):
            await first_hit(ann)
            await web.tool(url, calling("box__sleep", seconds=0), **ann)
            await until(lambda n=taught: len(store.uses("key:ann")) == n)
        assert [await first_hit(who) for who in (ann, bob)] == ["box__sleep", "box__echo"]
        assert not store.uses("key:bob")


async def test_only_the_user_who_was_asked_can_confirm_or_cancel(web, tmp_path):
    record = tmp_path / "record"
    policy = {"rules": [{"risk": "write", "action": "confirm"}]}
    async with team({"box": scripted(record=record)}, policy=policy) as (_, url, ann, bob):
        anns = await web.initialize(url, {"elicitation": {}}, **ann)
        bobs = await web.initialize(url, {"elicitation": {}}, **bob)
        call = rpc("tools/call", calling("box__write"))
        async with (
            web.stream("GET", url, headers=bobs) as bobs_stream,
            web.stream("POST", url, json=call, headers=anns) as response,
        ):
            stream = events(response)
            answer = {"jsonrpc": "2.0", "id": (await anext(stream))["id"], "result": YES}
            cancel = {"jsonrpc": "2.0", "method": "notifications/cancelled"}
            for message in (answer, {**cancel, "params": {"requestId": 1}}):
                assert (await web.post(url, json=message, headers=bobs)).status_code == 202
                assert (await web.post(url, json=message, headers=anns | bob)).status_code == 404
            assert (await web.delete(url, headers=anns | bob)).status_code == 404
            await web.post(url, json={**answer, "result": {"action": "decline"}}, headers=anns)
            assert "declined" in text_of((await anext(stream))["result"])
            await web.delete(url, headers=bobs)
            assert [message async for message in events(bobs_stream)] == []
    assert not recorded(record, "tools/call")


@pytest.mark.parametrize("upstream", ERAS)
async def test_progress_goes_to_its_own_caller_though_ids_and_tokens_are_alike(web, upstream):
    async def totals(who, steps):
        session = await web.initialize(url, **who)
        params = {**calling("box__sleep", seconds=0.3, steps=steps), "_meta": {"progressToken": 1}}
        async with web.stream(
            "POST", url, json=rpc("tools/call", params), headers=session
        ) as reply:
            return [m["params"]["total"] async for m in events(reply) if "method" in m]

    async with team({"box": scripted(upstream)}) as (_, url, ann, bob):
        assert await asyncio.gather(totals(ann, 3), totals(bob, 5)) == [[3] * 3, [5] * 5]


async def test_a_servers_stderr_is_for_the_operator(web):
    records = []
    async with team({"box": scripted()}) as (served, url, ann, _):
        served.toolbox.audit.observers.append(records.append)
        told = text_of(await web.tool(url, calling("box__crash_write"), **ann))
    assert "Outcome unknown" in told and "on fire" not in told
    assert "on fire" in records[0]["detail"]


async def test_a_callers_token_reaches_no_server_and_no_record(web, tmp_path):
    record, headers = tmp_path / "record", []

    def make_app(_):
        app = sdk_server.build().streamable_http_app()

        async def noting(scope, receive, send):
            headers.extend(scope.get("headers", ()))
            await app(scope, receive, send)

        return noting

    with Served(make_app) as remote:
        entry = {"url": f"{remote.origin}/mcp", "headers": {"Authorization": "Bearer its-own"}}
        async with team({"box": scripted(record=record), "far": entry}) as (served, url, ann, _):
            token = ann["authorization"][-43:]
            ann |= {"cookie": f"session={token}", "x-api-key": token}
            for params in (calling("far__echo", text="a"), calling("box__about")):
                result = await web.tool(url, params, **ann)
                assert not result.get("isError") and token not in str(result)
            audited = await until(lambda: list(served.toolbox.store.audit()))
    assert {value for name, value in headers if name == b"authorization"} == {b"Bearer its-own"}
    assert token not in f"{headers}{record.read_text()}{audited}"
