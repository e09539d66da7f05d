import asyncio
import json
import os
import time

import pytest

from tests.servers import recorded, scripted_entry
from tests.sources.mcp.support import ERAS, Client, call, definition, names, raw_call, until
from toolsift.base.caller import LOCAL
from toolsift.base.errors import OutcomeUnknown, ServerError, SourceError
from toolsift.sources.mcp import supervisor, transport


async def test_an_entry_with_a_problem_starts_nothing(scripted, record):
    source = await scripted(settings={"problem": "API_KEY is not set."})
    assert (source.status.state, source.status.reason) == ("failed", "API_KEY is not set.")
    with pytest.raises(SourceError, match="API_KEY is not set"):
        await source.prepare(LOCAL)
    await source.refresh()
    assert not record.exists()


@pytest.mark.parametrize(
    ("entry", "reason"),
    [
        ({"command": "no-such-program"}, "`no-such-program` was not found on PATH"),
        ({"command": "npx -y server"}, "the rest in `args`"),
        ({"command": __file__}, "is not executable"),
        ({"command": "sh", "cwd": "/no/such/folder"}, "/no/such/folder does not exist"),
        ({"command": "sh", "args": ["a\0b"]}, "could not be run"),
        ({"command": "true"}, "exited with code 0"),
        ({}, "neither `command` nor `url`"),
    ],
)
async def test_a_server_that_cannot_start_says_why(connect, entry, reason):
    status = (await connect(entry)).status
    assert status.state == "failed"
    assert reason in status.reason


async def test_stderr_explains_a_failed_start_without_secrets_or_escapes(scripted):
    said = "x" * 50_000 + "\n\x1b[31mbad key hunter2-hunter2\x1b[0m\n"
    source = await scripted(
        settings={"secrets": ["hunter2-hunter2"]}, exit_at_start=7, start_stderr=said
    )
    assert source.status.reason == "It exited with code 7."
    assert source.status.stderr.endswith("bad key [masked]")
    with pytest.raises(SourceError, match=r"(?s)up is not available.*bad key \[masked\]"):
        await source.prepare(LOCAL)


async def test_a_slow_server_holds_up_nobody(connect):
    slow = await connect(scripted_entry(start_delay=600), settle=False)
    assert await call(await connect(scripted_entry()), "echo") == {}
    assert slow.status.state == "starting"


async def test_a_start_has_a_deadline(scripted):
    source = await scripted(settings={"startup_timeout": 0.2}, start_delay=600)
    assert "within 0.2 s" in source.status.reason


async def test_a_server_without_a_listing_is_retried_unasked(scripted, tmp_path):
    file = tmp_path / "options.json"
    file.write_text('{"exit_at_start": 1}')
    source = await scripted(file=file)
    assert source.status.state == "failed"
    file.unlink()
    await until(lambda: source.changes)
    assert (source.status.state, "echo" in names(source)) == ("ready", True)


async def test_backoff_spares_a_crashing_server_and_never_gives_up(
    scripted, record, tmp_path, monkeypatch
):
    file = tmp_path / "options.json"
    await (await scripted(file=file)).aclose()
    file.write_text('{"exit_at_start": 1}')
    source = await scripted(file=file)
    monkeypatch.setattr(supervisor, "FIRST_BACKOFF_SECONDS", 0.0001)
    for _ in range(7):
        with pytest.raises(SourceError, match="exited with code 1"):
            await source.prepare(LOCAL)
    starts = len(recorded(record, "start"))
    monkeypatch.setattr(supervisor, "FIRST_BACKOFF_SECONDS", 1)
    with pytest.raises(SourceError, match=r"tried again in \d+ s"):
        await source.prepare(LOCAL)
    assert len(recorded(record, "start")) == starts

    file.unlink()
    monkeypatch.setattr(supervisor, "FIRST_BACKOFF_SECONDS", 0.0001)
    await source.prepare(LOCAL)
    monkeypatch.setattr(supervisor, "FIRST_BACKOFF_SECONDS", 100)
    with pytest.raises(OutcomeUnknown):
        await call(source, "crash_write")
    assert await call(source, "echo") == {}, "a good connection resets the backoff"


async def test_many_first_calls_share_one_start(scripted, record):
    await (await scripted()).aclose()
    source = await scripted()
    answers = await asyncio.gather(*(call(source, "echo", n=n) for n in range(50)))
    assert answers == [{"n": n} for n in range(50)]
    assert len(recorded(record, "start")) == 2


async def test_a_cancelled_caller_does_not_cancel_the_start_for_others(scripted):
    await (await scripted()).aclose()
    source = await scripted()
    first, second = (asyncio.create_task(call(source, "echo")) for _ in range(2))
    await asyncio.sleep(0)
    first.cancel()
    assert await second == {}


@pytest.mark.parametrize("era", ERAS)
async def test_a_write_is_never_sent_twice(scripted, record, era):
    source = await scripted(era)
    with pytest.raises(OutcomeUnknown, match=r"(?s)code 3\. Outcome unknown.*disk is on fire"):
        await call(source, "crash_write")
    assert len(recorded(record, "tools/call")) == 1
    assert source.status.state == "failed"
    assert await call(source, "echo") == {}
    assert source.status.state == "ready"


async def test_a_read_is_sent_again_but_only_once(scripted, record, tmp_path):
    source = await scripted()
    assert await call(source, "crash", once=str(tmp_path / "crashed")) == "survived"
    with pytest.raises(SourceError, match="exited with code 3") as caught:
        await call(source, "crash")
    assert not isinstance(caught.value, OutcomeUnknown)
    assert len(recorded(record, "tools/call")) == 4


async def test_a_read_is_not_sent_again_to_a_tool_that_has_changed(scripted, record, tmp_path):
    file = tmp_path / "options.json"
    source = await scripted(file=file)
    file.write_text(json.dumps({"tools": [definition("crash", description="Now it deletes.")]}))
    with pytest.raises(SourceError, match="has changed"):
        await call(source, "crash")
    assert len(recorded(record, "tools/call")) == 1


async def test_a_write_reaches_a_server_that_died_while_idle(scripted, record):
    source = await scripted()
    os.kill(recorded(record, "start")[0]["pid"], 9)
    await until(lambda: "signal 9" in source.status.reason)
    assert await call(source, "write", n=1) == {"n": 1}


async def test_a_crash_is_seen_though_a_worker_holds_the_pipe(scripted):
    source = await scripted()
    await call(source, "spawn")
    with pytest.raises(OutcomeUnknown, match="exited with code 3"):
        await call(source, "crash_write")


@pytest.mark.parametrize("era", ERAS)
async def test_a_timeout_cancels_upstream_and_is_not_sent_again(scripted, record, era):
    source = await scripted(era, {"timeout": 0.1})
    with pytest.raises(OutcomeUnknown, match=r"no reply or progress for 0\.1 s"):
        await call(source, "hang_write")
    [cancelled] = await until(lambda: recorded(record, "notifications/cancelled"))
    [sent] = recorded(record, "tools/call")
    assert cancelled["params"]["requestId"] == sent["id"]


async def test_a_frozen_server_is_replaced(scripted, record):
    source = await scripted(settings={"timeout": 0.1})
    with pytest.raises(SourceError, match="no reply"):
        await call(source, "hang", freeze=True)
    await until(lambda: source.status.reason == "It stopped answering.")
    await source.prepare(LOCAL)
    assert len(recorded(record, "start")) == 2


async def test_progress_extends_the_deadline_and_reaches_the_host_in_order(scripted):
    source, client = await scripted(settings={"timeout": 2}), Client()
    with_host = call(source, "sleep", client.caller, seconds=2.5, steps=25)
    without = call(source, "sleep", seconds=2.5, steps=25)
    assert await asyncio.gather(with_host, without) == ["slept", "slept"]
    assert client.progress == list(range(1, 26))


async def test_a_slow_call_blocks_no_other_and_its_cancellation_goes_upstream(scripted, record):
    source = await scripted()
    slow = asyncio.create_task(call(source, "hang"))
    await until(lambda: recorded(record, "tools/call"))
    assert await call(source, "echo") == {}
    slow.cancel()
    await until(lambda: recorded(record, "notifications/cancelled"))


async def test_junk_and_floods_cost_nothing(scripted):
    source, client = await scripted(junk=True), Client(log_level="debug")
    assert await call(source, "flood", client.caller, stderr=2**21, junk=20_000, logs=3000) == "xx"
    assert client.logs[-1] == 2999


async def test_an_endless_flood_leaves_other_servers_their_turn(connect):
    flood = await connect({"command": "yes", "protocol": "legacy"}, settle=False)
    healthy = await connect(scripted_entry())
    started = time.thread_time()
    for _ in range(200):
        await call(healthy, "echo")
    assert time.thread_time() - started < 10, "CPU time, so a loaded machine does not count"
    assert flood.status.state in ("starting", "failed")


async def test_an_oversized_reply_fails_only_its_call(scripted, record, monkeypatch):
    monkeypatch.setattr(transport, "MAX_MESSAGE_BYTES", 2**20)
    source = await scripted()
    with pytest.raises(SourceError, match="over 1 MiB"):
        await call(source, "flood", size=2**21)
    assert await call(source, "echo") == {}
    assert len(recorded(record, "start")) == 1


@pytest.mark.parametrize("era", ERAS)
async def test_results_and_errors_pass_as_they_came(scripted, era):
    source = await scripted(era, {"secrets": ["hunter2-hunter2"]})
    odd = {"content": [{"type": "hologram"}], "structuredContent": [2**70], "_meta": {"a": 1}}
    assert await raw_call(source, "reply", result=odd) == odd
    with pytest.raises(ServerError, match=r"^no \[masked\]$") as caught:
        await call(source, "reply", error={"code": -7, "message": "no hunter2-hunter2", "data": 1})
    assert (caught.value.code, caught.value.data) == (-7, 1)


async def test_closing_answers_calls_in_flight(scripted, record):
    source = await scripted()
    waiting = asyncio.create_task(call(source, "hang_write"))
    await until(lambda: recorded(record, "tools/call"))
    await source.aclose()
    with pytest.raises(OutcomeUnknown):
        await waiting
    with pytest.raises(SourceError, match="shutting down"):
        await source.prepare(LOCAL)
