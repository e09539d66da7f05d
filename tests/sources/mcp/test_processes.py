import asyncio
import json
import os
import shlex
import signal
import subprocess
import sys

import psutil
import pytest

from tests.needs import ROOT
from tests.servers import recorded, scripted_entry
from tests.sources.mcp.support import call, running, until
from toolsift.sources.mcp.process import environment, find_program
from toolsift.sources.mcp.transport import Unreachable

OWNER = """
import asyncio, json, sys
from tests.sources.mcp.support import call
from toolsift.config.sections.server import ServerSettings
from toolsift.base.masking import Masker
from toolsift.sources.mcp import McpSource
from toolsift.store import open_store

async def main():
    source = McpSource("up", ServerSettings(**json.loads(sys.argv[1])), open_store(), Masker())
    await source.start(lambda: None)
    await call(source, "spawn")
    await call(source, "spawn", detach=True)
    print("mcp" in sys.modules, flush=True)
    await asyncio.Event().wait()

asyncio.run(main())
"""


def through_wrapper(entry):
    """As `npx` does it: the server is a child of the command."""
    line = shlex.join([entry["command"], *entry["args"]])
    return {"command": "sh", "args": ["-c", f"{line}; true"], "protocol": "legacy"}


async def test_the_entrys_variables_lie_over_a_base_environment(connect, monkeypatch, tmp_path):
    monkeypatch.setenv("OTHER_SERVERS_KEY", "private")
    monkeypatch.setenv("TOOLSIFT_CHAIN", "outer")
    entry = through_wrapper(scripted_entry())
    about = await call(await connect(entry, env={"OWN": "1"}, cwd=tmp_path), "about")
    seen = [about["env"].get(name) for name in ("OWN", "PATH", "TOOLSIFT_CHAIN")]
    assert seen == ["1", os.environ["PATH"], "outer"]
    assert "OTHER_SERVERS_KEY" not in about["env"]
    assert about["cwd"] == str(tmp_path)


def test_windows_gets_its_system_variables_whatever_their_case():
    system = {"ProgramData": "C:\\PD", "SystemRoot": "C:\\W", "ProgramFiles(x86)": "P", "Path": "a"}
    assert environment({"path": "b"}, system, windows=True) == {
        "PROGRAMDATA": "C:\\PD",
        "SYSTEMROOT": "C:\\W",
        "PROGRAMFILES(X86)": "P",
        "PATH": "b",
    }


def test_windows_finds_a_command_through_path_and_pathext(tmp_path):
    for name in ("npx", "npx.cmd"):
        (tmp_path / name).touch()
    env = {"PATH": f'nowhere;"{tmp_path}"', "PATHEXT": ".EXE;.CMD"}
    for command in ("npx", "npx.cmd", str(tmp_path / "npx")):
        assert find_program(command, env, None, windows=True) == str(tmp_path / "npx.cmd")
    with pytest.raises(Unreachable, match="`uvx` was not found"):
        find_program("uvx", env, None, windows=True)


def test_a_command_is_found_from_the_entrys_own_path_and_folder(tmp_path):
    (tmp_path / "serve").touch(0o755)
    assert find_program("serve", {"PATH": str(tmp_path)}, None) == str(tmp_path / "serve")
    assert find_program("./serve", {}, tmp_path) == str(tmp_path / "serve")


async def test_processes_and_descriptors_stay_flat_over_many_sessions(connect):
    async def session():
        source = await connect(through_wrapper(scripted_entry()))
        workers = [await call(source, "spawn", detach=detach) for detach in (False, True)]
        await source.aclose()
        assert not any(map(running, workers))

    us = psutil.Process()
    await session()
    children, pipes = len(us.children(recursive=True)), open_pipes()
    for _ in range(8):
        await session()
    assert len(us.children(recursive=True)) <= children
    assert open_pipes() <= pipes


def open_pipes():
    with os.scandir("/dev/fd") as entries:
        return sum("pipe:" in os.path.realpath(entry.path) for entry in entries)


async def test_a_stubborn_server_is_killed_on_close(scripted, record):
    await (await scripted(stubborn=True)).aclose()
    assert not running(recorded(record, "start")[0]["pid"])


async def test_closing_during_a_start_leaves_nothing(scripted, record):
    source = await scripted(settings={"settle": False}, start_delay=600)
    [start] = await until(lambda: recorded(record, "start"))
    await source.aclose()
    assert not running(start["pid"])


async def test_nothing_outlives_a_gateway_that_gets_sigkill():
    entry = through_wrapper(scripted_entry(stubborn=True))
    command = [sys.executable, "-c", OWNER, json.dumps(entry)]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, process_group=0) as owner:
        try:
            imported_sdk = await asyncio.to_thread(owner.stdout.readline)
            family = psutil.Process(owner.pid).children(recursive=True)
        finally:
            os.killpg(owner.pid, signal.SIGKILL)
    assert imported_sdk == b"False\n"
    assert len(family) == 5  # The watchdog, the wrapper, the server and two workers.
    await until(lambda: not any(running(process.pid) for process in family))
