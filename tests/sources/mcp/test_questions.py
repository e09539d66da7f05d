import asyncio

import pytest

from tests.servers import recorded
from tests.sources.mcp.support import ANSWERS, ERAS, Client, call, context, raw_call, until
from toolsift.base.errors import OutcomeUnknown, SourceError


@pytest.mark.parametrize("era", ERAS)
async def test_each_kind_of_question_reaches_the_host(scripted, era):
    source, client = await scripted(era), Client("elicitation", "sampling", "roots")
    for method, answer in ANSWERS.items():
        assert await call(source, "ask", client.caller, method=method, params={"n": 1}) == answer
    assert client.questions == [{"n": 1}] * 3


@pytest.mark.parametrize("era", ERAS)
async def test_the_clock_stops_while_a_person_thinks(scripted, era):
    source, client = await scripted(era, {"timeout": 1.5}), Client("elicitation")
    client.may_answer.clear()
    asking = asyncio.create_task(call(source, "ask", client.caller))
    await until(lambda: client.questions)
    assert not (await asyncio.wait([asking], timeout=1.7))[0]
    client.may_answer.set()
    assert (await asking)["action"] == "accept"


async def test_a_legacy_server_is_refused_what_the_host_lacks(scripted):
    source = await scripted()
    assert "does not support elicitation" in (await call(source, "ask", Client().caller))["message"]
    assert await call(source, "ask", method="roots/list") == {"roots": []}
    assert (await call(source, "ask", method="made/up"))["code"] == -32601
    assert await call(source, "ask", method="ping") == {}


async def test_a_modern_call_ends_when_the_host_cannot_answer(scripted):
    with pytest.raises(SourceError, match="needs elicitation, which this client does not offer"):
        await call(await scripted("modern"), "ask", Client().caller)


async def test_continuations_carry_the_state_and_are_bounded(scripted, record):
    source, client = await scripted("modern"), Client("elicitation")
    await call(source, "ask", client.caller, rounds=2)
    states = [sent["params"].get("requestState") for sent in recorded(record, "tools/call")]
    assert states == [None, "1", "2"]
    with pytest.raises(SourceError, match="more than 32 times"):
        await call(source, "ask", client.caller, rounds=99)


async def test_a_write_that_lost_its_server_between_rounds_is_not_started_again(scripted, record):
    source, client = await scripted("modern"), Client("elicitation")
    client.may_answer.clear()
    tool = next(tool for tool in source.server.tools if tool.local_name == "ask")
    asking = asyncio.create_task(source.call(tool, {}, context(client.caller, repeatable=False)))
    await until(lambda: client.questions)
    with pytest.raises(OutcomeUnknown):
        await call(source, "crash_write")
    client.may_answer.set()
    with pytest.raises(OutcomeUnknown):
        await asking
    assert len(recorded(record, "start")) == 1


async def test_capabilities_that_are_declared(scripted):
    async def declared(source, client):
        return set((await call(source, "about", client.caller))["capabilities"])

    client = Client("roots", "tasks")
    assert await declared(await scripted("modern"), client) == {"roots"}
    assert await declared(await scripted(settings={"host": client}), client) == {"roots"}
    assert await declared(await scripted(), client) == {"roots", "sampling", "elicitation"}


async def test_a_change_of_roots_is_passed_on(scripted, record):
    await (await scripted()).roots_changed()
    await until(lambda: recorded(record, "notifications/roots/list_changed"))


@pytest.mark.parametrize("era", ERAS)
async def test_logs_follow_each_hosts_level(scripted, era):
    source = await scripted(era)
    for level, expected in (("error", 1), ("debug", 3), ("info", 2)):
        client = Client(log_level=level)
        await call(source, "log", client.caller, levels=["debug", "info", "error"])
        assert len(client.logs) == expected


async def test_one_users_calls_each_get_their_own_question(scripted, record):
    source, idle = await scripted(), Client("elicitation")
    slow = asyncio.create_task(call(source, "hang", idle.caller))
    await until(lambda: recorded(record, "tools/call"))
    clients, calls = [Client("elicitation") for _ in range(2)], []
    for number, client in enumerate(clients):
        client.may_answer.clear()
        calls.append(asyncio.create_task(call(source, "ask", client.caller, params={"n": number})))
        await until(lambda client=client: client.questions)
    for client in clients:
        client.may_answer.set()
    await asyncio.gather(*calls)
    slow.cancel()
    assert [client.questions for client in (idle, *clients)] == [[], [{"n": 0}], [{"n": 1}]]


@pytest.mark.parametrize("abandoned", [False, True])
async def test_what_may_be_another_users_is_refused(scripted, record, abandoned):
    source = await scripted()
    alice, bob = (Client("elicitation", user=user, log_level="debug") for user in ("alice", "bob"))
    outside = []
    source.listen(lambda *notice: outside.append(notice))
    bobs = asyncio.create_task(call(source, "hang", bob.caller))
    await until(lambda: recorded(record, "tools/call"))
    if abandoned:
        bobs.cancel()
    refused = await raw_call(source, "ask", alice.caller)
    await call(source, "log", alice.caller, text="private")
    bobs.cancel()
    assert "Several users" in refused["content"][0]["text"]
    assert alice.questions == bob.questions == alice.logs == bob.logs == outside == []


async def test_users_who_take_turns_are_each_asked(scripted):
    source = await scripted()
    for user in ("alice", "bob"):
        client = Client("elicitation", user=user)
        assert (await call(source, "ask", client.caller))["action"] == "accept"


async def test_a_modern_server_can_ask_several_users_at_once(scripted):
    source = await scripted("modern")
    clients = {user: Client("elicitation", user=user) for user in ("alice", "bob")}
    await asyncio.gather(
        *(call(source, "ask", c.caller, params={u: 1}) for u, c in clients.items())
    )
    assert [client.questions for client in clients.values()] == [[{"alice": 1}], [{"bob": 1}]]


async def test_a_question_is_withdrawn_with_its_call(scripted, record):
    source, client = await scripted(), Client("elicitation")
    client.may_answer.clear()
    asking = asyncio.create_task(call(source, "ask", client.caller))
    await until(lambda: client.questions)
    asking.cancel()
    [refusal] = await until(lambda: [event for event in recorded(record) if "error" in event])
    assert refusal["error"]["message"] == "The call was cancelled."


@pytest.mark.parametrize("era", ERAS)
async def test_secrets_are_masked_on_every_way_to_the_host(scripted, era):
    secret = "hunter2-hunter2"
    source = await scripted(era, {"secrets": [secret]}, extras=True)
    client = Client("sampling", log_level="info")
    await call(source, "ask", client.caller, method="sampling/createMessage", params={"a": secret})
    await call(source, "log", client.caller, text=secret)
    assert (client.questions, client.logs) == ([{"a": "[masked]"}], ["[masked]"])
