"""Elicitation, sampling, roots and confirmations, in all four pairings of era."""

import asyncio
import json

import mcp_types as types
import pytest

from tests.server.harness import (
    ERAS,
    KEYS,
    Web,
    calling,
    events,
    gateway,
    http,
    key_for,
    raw,
    rpc,
    scripted,
    sdk,
    text_of,
    until,
)
from tests.servers import recorded
from toolsift.base.errors import ServerError
from toolsift.server import multi_round_trip

ASKABLE = {"elicitation": {}}
BLUE = {"action": "accept", "content": {"colour": "blue"}}
YES, NO = {"action": "accept", "content": {}}, {"action": "decline"}
CONFIRM_WRITES = {"rules": [{"tools": "box__write", "action": "confirm"}]}
SAMPLING = {"messages": [], "maxTokens": 5}


def answering(asking, answer):
    responses = dict.fromkeys(asking["inputRequests"], answer)
    return {"requestState": asking["requestState"], "inputResponses": responses}


def writes(record):
    return [event["params"]["arguments"] for event in recorded(record, "tools/call")]


@pytest.mark.parametrize("transport", ["stdio", "http"])
@pytest.mark.parametrize("upstream", ERAS)
@pytest.mark.parametrize("host", ERAS)
async def test_each_kind_of_question_reaches_the_official_client(host, upstream, transport):
    async def elicit(context, params):
        assert params.message == "Which colour?"
        return types.ElicitResult(**BLUE)

    async def sample(context, params):
        content = types.TextContent(text="Sampled.")
        return types.CreateMessageResult(role="assistant", content=content, model="m")

    async def roots(context):
        return types.ListRootsResult(roots=[types.Root(uri="file:///project")])

    callbacks = {"elicitation_callback": elicit, "sampling_callback": sample}
    async with (
        gateway({"box": scripted(upstream)}) as served,
        sdk(served, host, transport, list_roots_callback=roots, **callbacks) as client,
    ):

        async def ask(**arguments):
            result = await client.call_tool(**calling("box__ask", **arguments))
            return json.loads(result.content[0].text)

        assert await ask(rounds=2) == BLUE
        assert (await ask(method="sampling/createMessage", params=SAMPLING))["model"] == "m"
        assert (await ask(method="roots/list", params={}))["roots"] == [{"uri": "file:///project"}]


@pytest.mark.parametrize("upstream", ERAS)
@pytest.mark.parametrize("host", ERAS)
@pytest.mark.parametrize(
    ("declared", "question"),
    [
        ({"sampling": {}}, {}),
        ({"elicitation": {"url": {}}}, {}),
        (ASKABLE, {"params": {"mode": "url", "message": "Go.", "url": "https://example.com"}}),
        ({"sampling": {}}, {"method": "sampling/createMessage", "params": {"tools": []}}),
    ],
)
async def test_a_client_is_never_asked_what_it_did_not_declare(host, upstream, declared, question):
    async with (
        gateway({"box": scripted(upstream)}) as served,
        raw(served, host, declared) as client,
    ):
        result = await client.call("box__ask", question)
    assert result["isError"] and "inputRequests" not in result and not client.asked


async def test_a_retry_resumes_the_parked_call_and_only_once(tmp_path):
    record = tmp_path / "record"
    async with (
        gateway({"box": scripted(record=record)}) as served,
        raw(served, "modern", ASKABLE) as client,
    ):
        asking = await client.call("box__ask")
        again = await client.call("box__ask", **answering(asking, "no object"))
        assert again["inputRequests"] == asking["inputRequests"]
        assert json.loads(text_of(await client.call("box__ask", **answering(again, BLUE)))) == BLUE
        for spent in (asking, again):
            with pytest.raises(ServerError, match="requestState"):
                await client.call("box__ask", **answering(spent, BLUE))
    assert len(recorded(record, "tools/call")) == 1


async def test_a_parked_call_that_nobody_resumes_is_cancelled(tmp_path, monkeypatch):
    monkeypatch.setattr(multi_round_trip, "ANSWER_SECONDS", 0.01)
    record = tmp_path / "record"
    async with (
        gateway({"box": scripted(record=record)}) as served,
        raw(served, "modern", ASKABLE) as client,
    ):
        asking = await client.call("box__ask")
        await until(lambda: recorded(record, "notifications/cancelled"))
        with pytest.raises(ServerError, match="expired"):
            await client.call("box__ask", **answering(asking, BLUE))


async def test_parked_calls_are_limited(monkeypatch):
    monkeypatch.setattr(multi_round_trip, "MAX_PARKED_PER_USER", 1)
    async with gateway({"box": scripted("modern")}) as served:  # noqa: SIM117
        async with raw(served, "modern", ASKABLE) as client:
            asking = await client.call("box__ask")
            with pytest.raises(ServerError, match="wait for answers"):
                await client.call("box__ask")
            await client.call("box__ask", **answering(asking, BLUE))
            assert "inputRequests" in await client.call("box__ask")


@pytest.mark.parametrize("host", ERAS)
@pytest.mark.parametrize(
    ("answer", "runs"),
    [
        (YES, True),
        (NO, False),
        ({"action": "cancel"}, False),
        ({**YES, "content": {"ok": False}}, False),
    ],
)
async def test_a_confirmation_comes_from_the_person(host, answer, runs, tmp_path):
    record, shown = tmp_path / "record", []

    async def elicit(context, params):
        shown.append(params.message)
        return types.ElicitResult(**answer)

    async with (
        gateway({"box": scripted(record=record)}, policy=CONFIRM_WRITES) as served,
        sdk(served, host, elicitation_callback=elicit) as client,
    ):
        result = await client.call_tool(**calling("box__write", note="hello"))
    assert len(shown) == 1 and "box__write" in shown[0] and "hello" in shown[0]
    assert (not result.is_error, writes(record)) == (runs, [{"note": "hello"}] * runs)


@pytest.mark.parametrize("host", ERAS)
async def test_with_nobody_to_ask_the_call_is_refused_with_the_cure(host):
    async with gateway({"box": scripted()}, policy=CONFIRM_WRITES) as served:  # noqa: SIM117
        async with raw(served, host) as client:
            assert "toolsift call" in text_of(await client.call("box__write"))


async def test_a_confirmation_holds_for_one_call_of_one_user_on_any_replica(tmp_path):
    record = tmp_path / "record"
    servers, options = {"box": scripted(record=record)}, {"policy": CONFIRM_WRITES, "auth": KEYS}
    async with gateway(servers, **options) as second, http(second) as url, Web() as web:
        keys = {user: key_for(second, user) for user in ("ann", "bob")}

        async def post(url, params, user="ann"):
            request = web.modern("tools/call", params, ASKABLE, **keys[user])
            return (await web.post(url, **request)).json()

        write = calling("box__write", note="a")
        async with gateway(servers, **options) as first, http(first) as first_url:
            asking = (await post(first_url, write))["result"]
        yes = answering(asking, YES)
        unsealed = await post(url, {**write, "inputResponses": yes["inputResponses"]})
        assert unsealed["result"]["resultType"] == "input_required"
        for params, user in (
            ({**write, **yes}, "bob"),
            ({**calling("box__write", note="b"), **yes}, "ann"),
            ({**write, **yes, "requestState": yes["requestState"][:-2]}, "ann"),
            ({**write, **yes, "requestState": 7}, "ann"),
        ):
            assert (await post(url, params, user))["error"]["code"] == -32602
        assert not writes(record)
        replies = await asyncio.gather(*(post(url, {**write, **yes}) for _ in range(5)))
    assert sum("result" in reply for reply in replies) == 1
    assert writes(record) == [{"note": "a"}]


async def test_a_confirmed_step_does_not_repeat_the_steps_before_it(tmp_path):
    record = tmp_path / "record"
    steps = {
        "first": {"tool": "box__echo", "arguments": {"n": 1}},
        "second": {"tool": "box__write", "arguments": {"n": 2}, "after": ["first"]},
    }
    policy = {"rules": [{"tools": "box__write", "arguments": {"n": 2}, "action": "confirm"}]}
    composites = {"box__both": {"description": "Both.", "steps": steps}}
    async with (
        gateway({"box": scripted(record=record)}, policy=policy, composites=composites) as served,
        raw(served, "modern", ASKABLE) as client,
    ):
        asking = await client.call("box__both")
        assert writes(record) == [{"n": 1}]
        assert not (await client.call("box__both", **answering(asking, YES))).get("isError")
    assert writes(record) == [{"n": 1}, {"n": 2}]


async def test_a_retry_on_another_replica_reaches_the_parked_call(tmp_path, monkeypatch):
    record = tmp_path / "record"
    servers = {"box": scripted(record=record)}
    async with (
        gateway(servers, replicated=True) as second,
        raw(second, "modern", ASKABLE) as elsewhere,
    ):
        async with gateway(servers, replicated=True, mode="search") as first:  # noqa: SIM117
            async with raw(first, "modern", ASKABLE) as client:
                asking, orphan = await client.call("box__ask"), await client.call("box__ask")
                result = await elsewhere.call("box__ask", **answering(asking, BLUE))
        assert json.loads(text_of(result)) == BLUE
        monkeypatch.setattr(multi_round_trip, "HANDOVER_SECONDS", 0.01)
        with pytest.raises(ServerError, match="outcome is unknown"):
            await elsewhere.call("box__ask", **answering(orphan, BLUE))
    assert len(recorded(record, "tools/call")) == 2


async def test_a_legacy_answer_may_be_posted_to_another_replica():
    servers = {"box": scripted()}
    async with (
        gateway(servers) as first,
        gateway(servers) as second,
        http(first) as here,
        http(second) as there,
        Web() as web,
    ):
        session = await web.initialize(there, ASKABLE)
        call = rpc("tools/call", calling("box__ask"))
        async with web.stream("POST", here, json=call, headers=session) as response:
            stream = events(response)
            answer = {"jsonrpc": "2.0", "id": (await anext(stream))["id"], "result": BLUE}
            assert (await web.post(there, json=answer, headers=session)).status_code == 202
            (reply,) = [message async for message in stream]
    assert json.loads(text_of(reply["result"])) == BLUE


async def test_a_url_elicitation_gets_the_id_that_the_legacy_needs():
    page = {"mode": "url", "message": "Sign in.", "url": "https://example.com"}
    async with (
        gateway({"box": scripted("modern")}) as served,
        raw(served, "legacy", {"elicitation": {"url": {}}}, YES) as client,
    ):
        await client.call("box__ask", {"params": page})
        needed = {"code": -32042, "message": "Sign in first", "data": {"elicitations": [page]}}
        with pytest.raises(ServerError) as raised:
            await client.call("box__reply", {"error": needed})
    assert types.ElicitRequestURLParams.model_validate(client.asked[0][1]).elicitation_id
    assert (raised.value.code, raised.value.data) == (-32042, needed["data"])


async def test_changed_roots_are_announced_upstream(tmp_path):
    record = tmp_path / "record"
    async with gateway({"box": scripted(record=record)}) as served:  # noqa: SIM117
        async with raw(served, "legacy", {"roots": {"listChanged": True}}) as client:
            await client.call("box__echo")
            client.wire.notify("notifications/roots/list_changed")
            await until(lambda: len(recorded(record, "notifications/roots/list_changed")) == 2)
