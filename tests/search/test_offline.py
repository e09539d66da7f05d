"""A default gateway whose model is cached opens no connection, and writes only in its home."""

import asyncio
import json
import os
import re
import subprocess

from tests.needs import need
from tests.server.harness import SERVE, calling, rpc, scripted, searching, text_of, write_config
from toolsift.base.files import home

_CHANGES = "creat,mkdir,mkdirat,rename,renameat,renameat2,unlink,unlinkat,symlink,symlinkat,linkat"


async def test_search_and_a_call_stay_on_this_machine_and_in_the_home(hybrid, tmp_path):
    """strace sees native libraries too. It also fails each `connect`, so none can leave."""
    trace = tmp_path / "trace"
    watched = ",".join(f"?{call}" for call in f"socket,connect,open,openat,{_CHANGES}".split(","))
    strace = [need("strace", cure="install it"), "-fy", "--seccomp-bpf", "-o", trace]
    strace += ["-e", f"trace={watched}", "-e", "inject=connect:error=ENETUNREACH"]
    kept = {name: os.environ[name] for name in ("PATH", "HOME", "HF_HOME", "TOOLSIFT_HOME")}
    process = await asyncio.create_subprocess_exec(
        *(*strace, *SERVE, "--config", write_config(tmp_path, {"a": scripted()})),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=kept,
    )

    async def ask(method, params):
        process.stdin.write(json.dumps(rpc(method, params)).encode() + b"\n")
        return json.loads(await process.stdout.readline())["result"]

    await ask("initialize", {"protocolVersion": "2025-11-25", "capabilities": {}})
    # No tool has these words, so only the model can find one.
    while "a__sleep" not in text_of(await ask("tools/call", searching("pause briefly"))):
        await asyncio.sleep(0.5)
    assert text_of(await ask("tools/call", calling("a__echo", a=1))) == '{"a": 1}'
    process.stdin.close()
    assert await process.wait() == 0

    calls = trace.read_text().splitlines()
    assert [call for call in calls if re.search(r"\bconnect\(|AF_INET", call)] == []
    writing = rf"O_WRONLY|O_RDWR|O_CREAT|\b({_CHANGES.replace(',', '|')})\("
    written = {re.search(r'"(.*?)"', call)[1] for call in calls if re.search(writing, call)}
    assert str(home() / "store.sqlite3") in written
    outside = {path for path in written if not path.startswith(str(home()))}
    assert {path for path in outside if "__pycache__" not in path} <= {os.devnull}
    assert any(re.search(r'/snapshots/.*\.(onnx|safetensors)"', call) for call in calls)
