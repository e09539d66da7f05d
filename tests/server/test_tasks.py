"""A tool that requires a task is an ordinary call to the client. Also a request's `_meta`."""

import asyncio
import json

import pytest

from tests import peers
from tests.server.harness import ERAS, META, gateway, raw, scripted, text_of, until
from tests.servers import recorded

JOB = {"name": "job", "inputSchema": {"type": "object"}}
REQUIRED = {"execution": {"taskSupport": "required"}}
TEAL = {"action": "accept", "content": {"colour": "teal"}}


def with_job(era, **options):
    """A modern server says that it needs a task only when it is called."""
    tool = JOB | REQUIRED if era == "legacy" else JOB
    return gateway({"s": scripted(era, tools=[tool], **options)})


@pytest.mark.parametrize("host", ERAS)
@pytest.mark.parametrize("era", ERAS)
async def test_a_task_is_followed_to_its_result_with_rising_progress(era, host):
    async with with_job(era) as served, raw(served, host) as client:
        target = {"name": "s__job", "arguments": {"states": ["working"] * 3 + ["completed"]}}
        params = {"name": "call_write_tool", "arguments": target}
        result = await client.request("tools/call", params, {"progressToken": "p"})
        assert text_of(result) == "done" and not result.get("isError")
        notices = client.heard("progress")
        assert [notice["progress"] for notice in notices] == [0, 0.001, 0.002, 0.003]
        assert notices[-1]["message"] == "It is working"


@pytest.mark.parametrize("era", ERAS)
async def test_its_question_reaches_the_client_once(era):
    async with with_job(era) as served, raw(served, "legacy", {"elicitation": {}}, TEAL) as client:
        result = await client.call("s__job", {"states": ["input_required", "completed"]})
        assert (json.loads(text_of(result)), len(client.asked)) == (TEAL, 1)


@pytest.mark.parametrize("era", ERAS)
async def test_a_failed_task_says_why_and_a_lost_ones_outcome_is_unknown(era):
    async with with_job(era) as served:
        failed = await served.toolbox.call("s__job", {"states": ["failed"]})
        assert failed.is_error and "The job broke" in failed.text
        lost = await served.toolbox.call("s__job", {"states": ["lost"]})
        assert lost.failure == "outcome_unknown"


@pytest.mark.parametrize("era", ERAS)
async def test_cancelling_the_call_cancels_the_task(era, tmp_path):
    record = tmp_path / "record"
    async with with_job(era, record=record) as served:
        call = asyncio.create_task(served.toolbox.call("s__job", {"states": ["working"]}))
        await until(lambda: recorded(record, "tasks/get"))
        call.cancel()
        await until(lambda: recorded(record, "tasks/cancel"))


async def test_the_official_servers_research_tool_completes():
    async with gateway({"all": peers.server("everything") | {"startup_timeout": 120}}) as served:
        result = await served.toolbox.call("all__simulate-research-query", {"topic": "tides"})
        assert not result.is_error and "Research Report: tides" in result.text


@pytest.mark.parametrize("era", ERAS)
async def test_an_unknown_kind_of_result_is_no_success(era):
    async with gateway({"s": scripted(era)}) as served:
        result = await served.toolbox.call("s__reply", {"result": {"resultType": "task"}})
        assert result.is_error and result.text.startswith("s did not complete")


@pytest.mark.parametrize("host", ERAS)
@pytest.mark.parametrize("era", ERAS)
async def test_a_clients_meta_reaches_the_server_without_what_belongs_to_the_hop(era, host):
    kept = {"traceparent": "00-ab-cd-01", "baggage": "a=1", "com.example.mcp/turn": {"id": 1}}
    own = {"progressToken": "p", META + "clientInfo": {"name": "host"}, "dev.mcp/x": 1}
    async with gateway({"s": scripted(era)}, mode="direct") as served, raw(served, host) as client:
        result = await client.request("tools/call", {"name": "s__about"}, kept | own)
    meta = json.loads(text_of(result))["meta"]
    assert kept.items() <= meta.items()
    assert not any(meta.get(key) == value for key, value in own.items())


async def test_a_questions_task_is_kept_from_the_client_and_named_in_the_answer():
    task, kept = {META + "related-task": {"taskId": "t1"}}, {"com.example/view": 1}
    question = {"message": "Colour?", "requestedSchema": {}, "_meta": task | kept}
    async with (
        gateway({"s": scripted("legacy")}) as served,
        raw(served, "legacy", {"elicitation": {}}, TEAL) as client,
    ):
        result = await client.call("s__ask", {"params": question})
    assert [params["_meta"] for _, params in client.asked] == [kept]
    assert json.loads(text_of(result)) == TEAL | {"_meta": task}
