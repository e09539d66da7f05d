"""Large results through the whole gateway: time, memory, and what other calls feel meanwhile.

Usage: python benchmarks/results.py [MEGABYTES ...]

Each row is a fresh `toolsift serve` on stdio, with a SQLite store, a secret to mask and two
servers. One sends the large result. Small calls go to the other, one after another, and the stall
is the most CPU time that the gateway used during any one of them. The peer is the least that a
gateway must do, which is to parse the reply: `orjson.loads`, in a process of its own. Linux only.
"""

import asyncio
import ctypes
import itertools
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

KINDS = ("structured", "JSON text", "CSV", "log", "blocks")
SERVER = """
import json, shutil, sys
for line in sys.stdin:
    asked = json.loads(line)
    if "id" not in asked:
        continue
    sys.stdout.write('{"jsonrpc":"2.0","id":%s,"result":' % json.dumps(asked["id"]))
    tool = {"name": "get", "inputSchema": {}, "annotations": {"readOnlyHint": True}}
    if path := asked.get("params", {}).get("arguments", {}).get("path"):
        shutil.copyfileobj(open(path), sys.stdout)
    else:
        hello = {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}}
        small = {"content": [{"type": "text", "text": "ok"}]}
        answers = {"initialize": hello, "tools/list": {"tools": [tool]}}
        sys.stdout.write(json.dumps(answers.get(asked["method"], small)))
    print("}", flush=True)
"""
PEER = """
import orjson, re, sys, time
peak = lambda: int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1e3
before, started = peak(), time.process_time()
value = orjson.loads(open(sys.argv[1], "rb").read())
print(f"{peak() - before:.0f} MB, {(time.process_time() - started) * 1000:.0f} ms", end="")
"""


def line(kind, n):
    mark = n * 2654435761 % 2**32
    if kind == "log":
        return f"2026-03-01T09:{n % 60:02}:07Z INFO request {mark:x} of ord_{n} took {n % 977} ms"
    if kind == "CSV":
        return f"ord_{n},paid,{n % 977}.5,Customer {mark:x},2026-03-01T09:{n % 60:02}:07Z"
    if kind == "blocks":
        return f'{{"type":"text","text":"ord_{n} paid"}}'
    return (
        f'{{"id":"ord_{n}","status":"paid","amount":{n % 977}.5,"customer":{{"name":"C {mark:x}"}},'
        f'"lines":[{{"sku":"SKU-{n % 5000}","quantity":2}}],"created_at":"2026-03-01T09:30:00Z"}}'
    )


def payload(kind, megabytes):
    """A tool's result as JSON of about that size, and how many items it has."""
    sample = line(kind, 10**5)
    each = len(json.dumps(sample)) - 1 if kind == "JSON text" else len(sample) + 1
    count = megabytes * 10**6 // each
    lines = (line(kind, n) for n in range(count))
    if kind == "blocks":
        return f'{{"content":[{",".join(lines)}]}}', count
    if kind == "structured":
        return f'{{"content":[],"structuredContent":{{"orders":[{",".join(lines)}]}}}}', count
    if kind == "JSON text":
        text = f'{{"orders":[{",".join(lines)}]}}'
    else:
        text = "id,status,amount,name,at\n" * (kind == "CSV") + "\n".join(lines)
    return json.dumps({"content": [{"type": "text", "text": text}]}), count


class Gateway:
    def __init__(self, process):
        self._process, self._ids, self._waiting = process, itertools.count(), {}
        self._clock = ctypes.c_int()
        ctypes.CDLL(None).clock_getcpuclockid(process.pid, ctypes.byref(self._clock))
        self.reader = asyncio.create_task(self._read())

    async def _read(self):
        async for text in self._process.stdout:
            if "id" in (reply := json.loads(text)):
                self._waiting.pop(reply["id"]).set_result(reply["result"])

    def cpu(self):
        return time.clock_gettime(self._clock.value)

    def megabytes(self, field):
        status = Path(f"/proc/{self._process.pid}/status").read_text()
        return int(re.search(rf"{field}:\s*(\d+)", status)[1]) / 1e3

    def ask(self, method, **params):
        request = {"jsonrpc": "2.0", "id": next(self._ids), "method": method, "params": params}
        self._process.stdin.write(json.dumps(request).encode() + b"\n")
        return self._waiting.setdefault(request["id"], asyncio.Future())

    def call(self, server, **arguments):
        target = {"name": f"{server}__get", "arguments": arguments}
        return self.ask("tools/call", name="call_read_tool", arguments=target)

    async def watched(self, reply):
        """The page in the reply, and the CPU seconds of the worst small call meanwhile."""
        stall = 0.0
        while not reply.done():
            before = self.cpu()
            await self.call("small")
            stall = max(stall, self.cpu() - before)
            await asyncio.sleep(0.002)
        return json.loads(reply.result()["content"][0]["text"]), stall


async def measure(kind, megabytes, home):
    server = {"command": sys.executable, "args": ["-c", SERVER], "protocol": "legacy"}
    server["env"] = {"API_TOKEN": "tk_9fQ2xLm8Zr4VbN7w"}
    config = {"mcpServers": {"large": server, "small": server}, "search": {"model": "none"}}
    (home / "config.json").write_text(json.dumps(config))
    text, count = payload(kind, megabytes)
    (home / "large").write_text(text)
    (home / "warm").write_text(payload(kind, 1)[0])
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "toolsift", "serve", "--config", home / "config.json"),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env={**os.environ, "TOOLSIFT_HOME": str(home)},
    )
    gateway = Gateway(process)
    await gateway.ask("initialize", protocolVersion="2025-11-25", capabilities={})
    await gateway.watched(gateway.call("large", path=str(home / "warm")))
    before = gateway.megabytes("VmRSS")
    page, stall = await gateway.watched(gateway.call("large", path=str(home / "large")))
    added = gateway.megabytes("VmHWM") - before
    assert page["total"] == count, page
    question = {"result": page["result"], "find": f"ord_{count // 2}"}
    reply = gateway.ask("tools/call", name="read_result", arguments=question)
    found, find_stall = await gateway.watched(reply)
    assert found["total"] >= 1
    started = gateway.cpu()
    await gateway.call("large", path=str(home / "large"))
    seconds = gateway.cpu() - started
    process.stdin.close()
    await asyncio.gather(process.wait(), gateway.reader)
    peer = subprocess.check_output([sys.executable, "-c", PEER, home / "large"], text=True)
    print(
        f"| {kind} | {megabytes} | {seconds:.2f} | {added:.0f} "
        f"| {max(stall, find_stall) * 1000:.0f} | {peer} |",
        flush=True,
    )


def main():
    print("| result | MB | CPU, s | peak MB added | stall, ms | peer |")
    print("|---|--:|--:|--:|--:|---|", flush=True)
    for kind, megabytes in itertools.product(KINDS, map(int, sys.argv[1:] or [50])):
        with tempfile.TemporaryDirectory() as home:
            asyncio.run(measure(kind, megabytes, Path(home)))


if __name__ == "__main__":
    main()
