"""`toolsift serve` as a process."""

import json
import os
import signal
import socket
import subprocess
import sys
import time

import psutil
import pytest
from typer.testing import CliRunner

from tests.server.harness import (
    DEADLINE,
    SERVE,
    calling,
    envelope,
    http_process,
    rpc,
    scripted,
    text_of,
    write_config,
)
from tests.servers import recorded
from toolsift.cli.main import app

HELLO = rpc("initialize", {"protocolVersion": "2025-06-18", "capabilities": {}}, id=0)


def lines(*messages):
    return "".join(json.dumps(message) + "\n" for message in messages)


def wait_until(condition):
    deadline = time.monotonic() + DEADLINE
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return value


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def serve_after(prelude):
    return [sys.executable, "-c", f"{prelude}\nfrom toolsift.cli.main import main; main()", "serve"]


NOISY = """
import os
from toolsift.toolbox import Toolbox
create = Toolbox.__init__
def noisy(*args, **options):
    print("a stray print"); os.write(1, b"a native library")
    create(*args, **options)
Toolbox.__init__ = noisy
"""


def test_a_file_of_requests_is_answered_and_stdout_holds_nothing_else(tmp_path):
    servers = {
        "box": scripted(junk=True),
        "gone": {"command": "no-such-program", "protocol": "legacy"},
    }
    requests = tmp_path / "requests"
    calls = (
        rpc("tools/call", calling("box__echo", a="é"), 1),
        rpc("tools/call", calling("box__write"), 2),
    )
    requests.write_text(
        "\ufeff"
        + lines(HELLO, *calls, rpc("tools/call", calling("gone__any"), 3))
        .replace("\n", "\r\n")
        .strip(),
        "utf-8",
    )
    with requests.open() as stdin:
        command = [*serve_after(NOISY), "-c", write_config(tmp_path, servers), "--read-only"]
        done = subprocess.run(command, stdin=stdin, capture_output=True, text=True, check=True)
    replies = {reply["id"]: reply["result"] for reply in map(json.loads, done.stdout.splitlines())}
    assert json.loads(text_of(replies[1])) == {"a": "é"}
    assert replies[2]["isError"] and "read-only" in text_of(replies[2])
    for words in ("a stray print", "a native library", "gone is not available"):
        assert words in done.stderr
    assert "Traceback" not in done.stderr


WATCH_IMPORTS = """
import atexit, sys
import toolsift.server.gateway
toolsift.server.gateway.WARM_AFTER_SECONDS = 3600
heavy = {"mcp", "mcp_types", "numpy", "onnxruntime", "rich", "starlette", "uvicorn", "httpx2"}
heavy.add("Stemmer")
atexit.register(lambda: print("imported:", *heavy & sys.modules.keys(), file=sys.stderr))
"""


def test_the_first_answers_and_a_call_import_nothing_heavy(tmp_path):
    requests = tmp_path / "requests"
    meta = {"_meta": envelope({"elicitation": {}})}
    calls = rpc("tools/call", {**calling("box__echo"), **meta}, 3)
    requests.write_text(lines(rpc("server/discover", meta, 1), rpc("tools/list", meta, 2), calls))
    command = [*serve_after(WATCH_IMPORTS), "-c", write_config(tmp_path, {"box": scripted()})]
    with requests.open() as stdin:
        done = subprocess.run(command, stdin=stdin, capture_output=True, text=True, check=True)
    assert done.stdout.count('"resultType":"complete"') == 3
    assert done.stderr == "imported:\n"


@pytest.mark.parametrize("ending", ["end of input", signal.SIGTERM, signal.SIGINT, signal.SIGKILL])
def test_no_server_outlives_the_gateway(ending, tmp_path):
    record = tmp_path / "record"
    command = [*SERVE, "-c", write_config(tmp_path, {"box": scripted(record=record)})]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, text=True, **pipes) as gateway:
        gateway.stdin.write(lines(HELLO, rpc("tools/call", calling("box__spawn"))))
        gateway.stdin.write(lines(rpc("tools/call", calling("box__hang"), 2)))
        gateway.stdin.flush()
        gateway.stdout.readline()
        worker = int(text_of(json.loads(gateway.stdout.readline())["result"]))
        if ending == "end of input":
            gateway.stdin.close()
        else:
            os.kill(gateway.pid, ending)
        assert gateway.wait(DEADLINE) == (-ending if ending == signal.SIGKILL else 0)
        wait_until(lambda: is_gone(worker) and is_gone(recorded(record, "start")[0]["pid"]))
        assert gateway.stderr.read() == ""


def test_an_http_gateway_stops_in_order(tmp_path):
    record = tmp_path / "record"
    config = write_config(tmp_path, {"box": scripted(record=record)})
    with http_process(tmp_path, "-c", config) as (_, gateway):
        (started,) = wait_until(lambda: recorded(record, "start"))
    assert gateway.returncode == 0 and is_gone(started["pid"])


def test_bad_usage_is_named_with_its_cure(tmp_path):
    config = write_config(tmp_path, {"box": scripted()})
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for arguments, hint in (
            (["-c", config, "--log-format", "json"], "--http"),
            (["-c", config, "--http", "soon"], "HOST:PORT"),
            (["-c", config, "--http", f"127.0.0.1:{taken.getsockname()[1]}"], "in use"),
            (["-c", str(tmp_path / "absent.yaml"), "--http", "127.0.0.1:0"], "absent.yaml"),
        ):
            result = CliRunner().invoke(app, ["serve", *arguments])
            assert (result.exit_code, result.stdout, hint in result.stderr) == (2, "", True)
