"""A broken store, a stopped process or a restless server costs little, and loses nothing."""

import asyncio
import json
import os
import signal
import sqlite3
import subprocess
import sys

import pytest

from tests.server.harness import SERVE, calling, rpc, scripted, toolbox_of, until, write_config
from tests.servers import recorded
from toolsift import InputError
from toolsift.authoring.evaluate.queries import read_queries
from toolsift.base.files import home
from toolsift.base.masking import Masker
from toolsift.config.sections.toolbox import AuditSettings
from toolsift.sources.mcp import changes
from toolsift.store import open_store
from toolsift.toolbox import audit


def break_the_store():
    home().mkdir(parents=True)
    (home() / "store.sqlite3").write_bytes(b"not a database" * 100)


async def test_waiting_records_are_small_capped_in_bytes_and_masked_once(monkeypatch):
    class Counting(Masker):
        uses = 0

        def value(self, value):
            self.uses += isinstance(value, dict)
            return super().value(value)

    monkeypatch.setattr(audit, "MAX_WAITING_BYTES", 500_000)
    monkeypatch.setattr(audit, "_FIRST_RETRY_SECONDS", 0.001)
    break_the_store()
    log = audit.AuditLog(AuditSettings(), open_store(), masker := Counting())
    for _ in range(200):
        log.note("call", {"arguments": {"file": "x" * 1_000_000}})
    kept = len(log._waiting)
    assert 0 < sum(len(json.dumps(one.record)) for one in log._waiting) <= 500_000
    await until(lambda: log._retry_seconds > 0.02)
    await log.aclose()
    assert masker.uses == kept


def test_doctor_fails_on_a_store_that_cannot_be_used(tmp_path):
    break_the_store()
    command = [sys.executable, "-m", "toolsift", "doctor", "--json", "--config"]
    done = subprocess.run([*command, write_config(tmp_path, {})], capture_output=True, text=True)
    store = json.loads(done.stdout)["store"]
    assert (done.returncode, store["state"]) == (1, "failed") and "Move it aside" in store["reason"]


async def test_a_result_is_kept_while_another_process_holds_the_store(monkeypatch):
    monkeypatch.setattr("toolsift.results.backlog.PATIENCE_SECONDS", 0.05)
    rows = {"content": [{"type": "text", "text": json.dumps([{"id": n} for n in range(9000)])}]}
    async with toolbox_of({"a": scripted()}, store={"timeout": 120}) as toolbox:
        await toolbox.ready(index=False)
        toolbox.store.put("any", "thing", {})
        other = sqlite3.connect(home() / "store.sqlite3", isolation_level=None, timeout=60)
        other.execute("BEGIN IMMEDIATE")
        pages = await asyncio.gather(
            *(toolbox.call("a__reply", {"result": rows}) for _ in range(5))
        )
        for page in pages:
            assert "8999" in (await toolbox.read(page.handle, id=8999)).text
            assert toolbox.store.get_result(page.handle, "") is None
        other.close()
        await until(lambda: all(toolbox.store.get_result(page.handle, "") for page in pages))


@pytest.mark.skipif(sys.platform == "win32", reason="it has no SIGSTOP")
async def test_a_reply_that_came_while_the_gateway_was_stopped_is_delivered(tmp_path):
    server = {**scripted(record=tmp_path / "log"), "timeout": 2}
    config = write_config(tmp_path, {"a": server}, search={"model": "none"})
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    process = await asyncio.create_subprocess_exec(*SERVE, "--config", config, **pipes)
    hello = rpc("initialize", {"protocolVersion": "2025-11-25", "capabilities": {}})
    for message in (hello, rpc("tools/call", calling("a__sleep", seconds=0.5), 2)):
        process.stdin.write(json.dumps(message).encode() + b"\n")
    await process.stdout.readline()
    await until(lambda: recorded(tmp_path / "log", "tools/call"))
    os.kill(process.pid, signal.SIGSTOP)
    await asyncio.sleep(2.5)
    os.kill(process.pid, signal.SIGCONT)
    reply = json.loads(await process.stdout.readline())
    process.stdin.close()
    await process.wait()
    assert not reply["result"].get("isError"), reply
    assert len(recorded(tmp_path / "log", "tools/call")) == 1


async def test_a_list_that_really_changes_all_the_time_is_read_ever_more_rarely(monkeypatch):
    class Legacy:
        modern = False

    follower, pauses = changes.Changes(), []
    sleep = asyncio.sleep

    async def relist(kinds):
        follower.notice("notifications/tools/list_changed", {})
        return True

    async def pause(seconds):
        pauses.append(seconds)
        await sleep(0)
        if sum(pauses) > 60:
            raise asyncio.CancelledError

    monkeypatch.setattr(changes.asyncio, "sleep", pause)
    await relist(())
    with pytest.raises(asyncio.CancelledError):
        await follower.follow(Legacy(), relist, lambda: 0)
    assert pauses[0] == 0.05 and len(pauses) < 20 and not follower.behind


@pytest.mark.parametrize(
    "rows", ['one,a\n"two,b\nthree,c\n', 'one,a\n"two,b\n"three, too",c\n', 'one,a\ntwo,"b']
)
def test_an_unclosed_quote_in_a_queries_file_is_named(tmp_path, rows):
    (path := tmp_path / "queries.csv").write_text(f"query,tool\n{rows}")
    with pytest.raises(InputError, match="line 3: a quote opens here"):
        read_queries(path)


def test_two_tool_columns_are_two_needs(tmp_path):
    (path := tmp_path / "queries.csv").write_text('query,tool,Tool\n"a ""b""\nc",x,y\n5" disk,,z\n')
    found = [(query.query, [set(need) for need in query.relevant]) for query in read_queries(path)]
    assert found == [('a "b" c', [{"x"}, {"y"}]), ('5" disk', [{"z"}])]
