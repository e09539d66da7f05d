"""Running the shared gateway from a terminal, with real windows and the demo's servers."""

import asyncio
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.config.test_edit import run
from tests.server.harness import ERAS, text_of, write_config
from tests.server.windows import window
from toolsift.base.errors import InputError
from toolsift.server.shared import control

pytestmark = [pytest.mark.anyio, pytest.mark.skipif(sys.platform == "win32", reason="no gateway")]

SHOP = ["-m", "toolsift.demo.servers", "shop"]
SECRET = "hunter2-hunter2"
COUNTER = """
import json, os, sys
print("up with", os.environ["API_TOKEN"], file=sys.stderr, flush=True)
count = 0
for line in sys.stdin:
    asked = json.loads(line)
    count += asked["method"] == "tools/call"
    result = {
        "initialize": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}},
        "tools/list": {"tools": [{"name": "next", "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [{"type": "text", "text": str(count)}]},
    }.get(asked["method"], {})
    if "id" in asked:
        print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], "result": result}), flush=True)
"""


@pytest.fixture
def config(tmp_path, monkeypatch):
    monkeypatch.setenv("TOOLSIFT_MODEL", "none")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "counter.py").write_text(COUNTER)
    entry = {"command": sys.executable, "args": ["counter.py"], "protocol": "legacy"}
    entry["env"] = {"API_TOKEN": SECRET}
    policy = {"rules": [{"tools": "n__next", "action": "confirm"}]}
    return write_config(tmp_path, {"n": entry}, policy=policy)


def waiting():
    [(socket, opened)] = control.windows()
    return [(socket, opened["id"], question) for question in opened["questions"]]


def answer(word):
    [(socket, opened, question)] = waiting()
    control.ask_window(socket, opened, "answer", question=question["id"], answer=word)
    with pytest.raises(InputError, match="answered already"):
        control.ask_window(socket, opened, "answer", question=question["id"], answer="once")


def test_calls_keep_state_until_a_restart_and_show_in_the_logs(config):
    call = ("call", "n__next", f"note={SECRET}", "--shared", "--yes", "-c", config)
    assert [run(*call), run(*call)] == ["1\n", "2\n"]
    assert "ready" in run("restart", "n")
    assert run(*call) == "1\n"
    assert "No open window has zzz" in run("restart", "zzz", code=2)
    stderr = run("logs", "n", "--stderr", "-c", config)
    assert "n | up with" in stderr and SECRET not in stderr
    assert "n: ready, 1 tool(s)" in run("status")
    run("disable", "n", "-c", config)
    assert "n: disabled" in run("status")
    run(*call, code=2)
    run("stop")
    logs = run("logs", "n", "-c", config)
    assert logs.count("-> ok") == 3 and SECRET not in logs
    assert len(json.loads(run("logs", "--failed", "--json", "-c", config))["records"]) == 1


async def test_an_added_server_reaches_an_open_window(config):
    async with window(config) as opened:
        assert "1 open window(s)" in run("add", "shop", "-c", config, "--", sys.executable, *SHOP)
        assert not (await opened.call("shop__list_low_stock", {})).get("isError")


@pytest.mark.parametrize("era", ERAS)
async def test_a_yes_is_good_once_for_its_own_call(config, era):
    async with window(config, era=era) as opened:

        async def call(**arguments):
            return text_of(await opened.call("n__next", arguments))

        assert "toolsift approve" in await call(k=1)
        assert "It waits" in await asyncio.to_thread(run, "approve", "--yes", "-c", config)
        assert "It waits" in await asyncio.to_thread(run, "approve", "-c", config, stdin="once\n")
        answer("once")
        assert "Nothing was sent" in await call(k=2)
        answer("deny")
        assert "declined" in await call(k=2)
        twins = sorted(await asyncio.gather(call(k=1), call(k=1)))
        assert twins[0] == "1" and "Nothing was sent" in twins[1]

        keyboard, terminal = os.openpty()
        os.write(keyboard, b"a\n")
        subprocess.run([sys.executable, "-m", "toolsift", "approve"], stdin=terminal, check=True)
        os.close(keyboard)
        os.close(terminal)
        assert [await call(k=1), await call(k=3)] == ["2", "3"]
        assert "n__next" in run("approve", "--allowed", "-c", config)
        assert "no tool" in run("approve", "--revoke", "n__next", "-c", config)
        assert "Nothing was sent" in await call(k=3)


async def test_always_ends_when_the_servers_command_changes(config):
    async with window(config) as opened:
        await opened.call("n__next")
        answer("always")
        assert [text_of(await opened.call("n__next")) for _ in "12"] == ["1", "2"]
        Path(config).write_text(
            Path(config).read_text().replace('"counter.py"', '"-u", "counter.py"')
        )
        assert [reloaded["problem"] for reloaded in control.reload(Path(config))] == [None]
        assert "needs the user's confirmation" in text_of(await opened.call("n__next"))


async def test_always_does_not_hold_once_the_server_demands_a_person(config, tmp_path):
    async with window(config) as opened:
        await opened.call("n__next")
        answer("always")
        assert [text_of(await opened.call("n__next")) for _ in "12"] == ["1", "2"]
        mark = '"name": "next", "_meta": {"anthropic/requiresUserInteraction": True}'
        (tmp_path / "counter.py").write_text(COUNTER.replace('"name": "next"', mark))
        await asyncio.to_thread(run, "restart", "n")
        assert "needs the user's confirmation" in text_of(await opened.call("n__next"))
        assert [question["answers"] for *_, question in waiting()] == [["once", "deny"]]
