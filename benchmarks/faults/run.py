"""Puts a plan through a gateway process, and gathers the evidence."""

import asyncio
import socket
import subprocess
import sys
import time
from collections import Counter
from contextlib import asynccontextmanager, closing
from functools import partial
from pathlib import Path

import psutil

from benchmarks.faults.callers import HttpCaller, StdioCaller
from benchmarks.faults.plan import SERVERS, Answer, Evidence, Step, Usage
from benchmarks.hop.clients import LEGACY, MODERN
from benchmarks.hop.processes import Gateway, Relay, Replica

SERVER = [sys.executable, "-S", str(Path(__file__).with_name("server.py"))]
CALLERS = 32
TIMEOUT_SECONDS = 2
KEEP_ALIVE_SECONDS = 5
REST_SECONDS = 20


@asynccontextmanager
async def over_http(folder, config, evidence):
    """Half of the callers speak each era."""
    with Replica(folder, config) as gateway:
        eras = [LEGACY, MODERN] * (CALLERS // 2)
        callers = [await HttpCaller.connect(gateway.port, era) for era in eras]
        yield gateway, callers
        for caller in callers:
            caller.close()


@asynccontextmanager
async def over_stdio(folder, config, evidence, kind=Gateway):
    ours, theirs = socket.socketpair()
    with theirs, kind(folder, config, stdin=theirs, stdout=theirs) as gateway:
        caller = StdioCaller(LEGACY, *await asyncio.open_connection(sock=ours, limit=2**20))
        await asyncio.wait_for(caller.greet(), REST_SECONDS * 3)
        yield gateway, [caller] * CALLERS
        evidence.strays = caller.strays
        caller.close()


TRANSPORTS = {"http": over_http, "stdio": over_stdio, "shared": partial(over_stdio, kind=Relay)}


async def run(folder, steps, transport, parts):
    """The gateway's usage is read after each of the parts."""
    evidence = Evidence()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*SERVER, str(folder), "http"], **pipes) as remote:
        config = _configure(folder, int(remote.stdout.readline()))
        async with TRANSPORTS[transport](folder / "gateway", config, evidence) as opened:
            gateway, callers = opened
            for part in range(parts):
                evidence.answers += await _drive(callers, steps[part::parts])
                usage = await _usage_at_rest(gateway, callers[0], part)
                if part and usage.descriptors > evidence.usage[0].descriptors:
                    # Idle sockets to the HTTP server close at its first call after they expire.
                    await asyncio.sleep(KEEP_ALIVE_SECONDS)
                    usage = await _usage_at_rest(gateway, callers[0], f"{part}-again")
                evidence.usage.append(usage)
        evidence.survivors = len(psutil.wait_procs(gateway.family(), REST_SECONDS)[1])
    evidence.ran = Counter((folder / "ledger").read_text().split())
    with closing(gateway.store()) as store:
        for record in (record for record in store.audit() if record["event"] == "call"):
            evidence.audited.setdefault(record["arguments"]["tag"], []).append(record["outcome"])
    return evidence


def _configure(folder, port):
    servers = {"http": {"url": f"http://127.0.0.1:{port}/mcp", "trust": True, "protocol": "legacy"}}
    for name in SERVERS.keys() - servers.keys():
        era = name.partition("_")[0]
        servers[name] = {"command": SERVER[0], "args": [*SERVER[1:], str(folder), era]}
        servers[name]["protocol"] = era
    entries = {name: {**servers[name], "timeout": TIMEOUT_SECONDS} for name in SERVERS}
    return {"mcpServers": entries, "search": {"model": "none"}}


async def _drive(callers, steps):
    """Each caller keeps one call in flight."""
    waiting, answers = iter(steps), []

    async def work(caller):
        for step in waiting:
            answers.append(answer := await caller.make(step))
            if not answer.replies:
                return  # Its connection may be out of step.

    await asyncio.gather(*map(work, callers))
    return answers + [Answer(step) for step in waiting]


async def _usage_at_rest(gateway, caller, part):
    """With every server running, and those that were replaced given time to end."""
    process, deadline = psutil.Process(gateway.pid), time.monotonic() + REST_SECONDS
    for attempt in range(1000):
        probes = [Step(f"<rest-{part}-{attempt}-{server}>", server, "read") for server in SERVERS]
        failed = [(await caller.make(probe)).failed for probe in probes]
        children = [child for child in gateway.family() if SERVER[-1] in child.info["cmdline"]]
        if (not any(failed) and len(children) < len(SERVERS)) or time.monotonic() > deadline:
            break
        await asyncio.sleep(0.25)
    await asyncio.sleep(0.6)  # The gateway waits half a second for a dead child's last words.
    return Usage(
        round(process.memory_info().rss / 1e6, 1),
        process.num_fds(),
        process.num_threads(),
        len({*gateway.family(), *process.children()}),
    )
