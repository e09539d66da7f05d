"""Calls a second and p99 over HTTP at 1, 32 and 256 clients, beside FastMCP's proxy.

Usage: python -m benchmarks.load [--rounds N] [--seconds S] [--clients N ...]

Each client has its own connection and keeps one call in flight to the same echo server on stdio.
The contenders take turns within each round. FastMCP gets its fastest form: one upstream session
for all, plain JSON replies, uvloop, and no logs. toolsift checks each client's own API key, and
validates and audits each call. On PostgreSQL the audit record is committed before the reply.
"""

import argparse
import asyncio
import itertools
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from statistics import mean, median

import psutil
import psycopg
import uvloop

from benchmarks.hop.clients import LEGACY, MODERN, HttpClient
from benchmarks.hop.processes import Replica, free_port, until_idle, wait_for_port
from tests.postgres import Cluster
from toolsift.config.sections.toolbox import StoreSettings
from toolsift.server.access.keys import create_key
from toolsift.store import open_store

HOP = Path(__file__).parent / "hop"
ECHO = [sys.executable, "-S", str(HOP / "echo.py")]
PEER = "FastMCP"
GRACE_SECONDS = 60


@dataclass
class Contender:
    name: str
    port: int
    process: psutil.Process
    keys: list[str] = field(default_factory=list)
    database: psutil.Process | None = None
    database_url: str | None = None


@dataclass
class Tally:
    rates: list[float] = field(default_factory=list)
    milliseconds: list[float] = field(default_factory=list)
    cpu: float = 0
    database_cpu: float = 0


@contextmanager
def fastmcp():
    port = free_port()
    tuned = {"JSON_RESPONSE": "true", "CHECK_FOR_UPDATES": "off", "LOG_LEVEL": "ERROR"}
    env = os.environ | {f"FASTMCP_{name}": value for name, value in tuned.items()}
    command = [sys.executable, str(HOP / "fastmcp_proxy.py"), "shared", str(port)]
    with subprocess.Popen(command, env=env) as process:
        try:
            wait_for_port(port, process)
            yield Contender(PEER, port, psutil.Process(process.pid))
        finally:
            process.terminate()


def toolsift(stack, folder, users, cluster=None, **config):
    """With a key for each user, on SQLite or in a new database of the cluster."""
    url = cluster and cluster.new_database()
    defaults = {
        "mcpServers": {"bench": {"command": ECHO[0], "args": ECHO[1:]}},
        "store": {"url": url},
        "auth": {"keys": True},
        "limits": {"user": {"requests_per_minute": 10**9}},
    }
    replica = Replica(folder, defaults | config)
    with closing(open_store(StoreSettings(url=url)) if url else replica.store()) as store:
        keys = [create_key(store, f"user{number}")[0] for number in range(users)]
    process = psutil.Process(stack.enter_context(replica).process.pid)
    name = f"toolsift, {'PostgreSQL' if url else 'SQLite'}"
    return Contender(name, replica.port, process, keys, cluster and cluster.leader(), url)


def commit_milliseconds(url):
    """The floor under a durable call: one row committed, with no gateway."""
    times = []
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute("CREATE TABLE floor (record TEXT)")
        for _ in range(300):
            began = time.perf_counter()
            connection.execute("INSERT INTO floor VALUES ('')")
            times.append((time.perf_counter() - began) * 1000)
    return mean(times)


async def connect(contender, revision, number):
    key = contender.keys[number] if contender.keys else None
    return await HttpClient.connect(contender.port, revision, key)


async def echo(client, contender, text):
    call = {"name": "echo", "arguments": {"text": text, "times": 1}}
    if contender.name != PEER:
        call = {"name": "call_read_tool", "arguments": {**call, "name": "bench__echo"}}
    result = await client.request("tools/call", call)
    if result["content"][0]["text"] != text:
        raise RuntimeError(f"{contender.name} answered {result}")


def cpu_seconds(process, *, children=False):
    family = [process, *(process.children() if children else ())] if process else []
    return sum(sum(member.cpu_times()[: 4 if children else 2]) for member in family)


async def turn(contender, clients, seconds, tally):
    """Calls start for this long. Those still in flight then are waited for, and count."""
    numbers, times = itertools.count(), []

    async def work(client):
        while (began := time.perf_counter()) < started + seconds:
            await echo(client, contender, f"call {next(numbers)}")
            times.append((time.perf_counter() - began) * 1000)

    tally.cpu -= cpu_seconds(contender.process)
    tally.database_cpu -= cpu_seconds(contender.database, children=True)
    started = time.perf_counter()
    async with asyncio.timeout(seconds + GRACE_SECONDS):
        await asyncio.gather(*map(work, clients))
    tally.rates.append(len(times) / (time.perf_counter() - started))
    tally.milliseconds += times
    await asyncio.sleep(0.3)  # Its last batch of audit records is its own cost.
    tally.cpu += cpu_seconds(contender.process)
    tally.database_cpu += cpu_seconds(contender.database, children=True)


async def compare(contenders, revision, count, options):
    tallies = defaultdict(Tally)
    for number in range(options.rounds):
        shift = number % len(contenders)
        for contender in contenders[shift:] + contenders[:shift]:
            # Anew each turn, because FastMCP's server closes a connection that idles for 5 s.
            clients = await asyncio.gather(*(connect(contender, revision, n) for n in range(count)))
            await echo(clients[0], contender, "first")
            await turn(contender, clients, options.seconds, tallies[contender.name])
            for client in clients:
                client.close()
    peer = median(tallies[PEER].rates)
    for name, tally in tallies.items():
        times, rate = sorted(tally.milliseconds), median(tally.rates)
        cells = [revision, count, name, f"{rate:,.0f}", f"{rate / peer:.1f}"]
        cells += [f"{min(tally.rates):,.0f}-{max(tally.rates):,.0f}", f"{len(times):,}"]
        cells += [f"{times[int(len(times) * share)]:,.1f}" for share in (0.5, 0.99)]
        cells += [f"{1000 * cpu / len(times):.2f}" for cpu in (tally.cpu, tally.database_cpu)]
        print("|", " | ".join(map(str, cells)), "|", flush=True)


async def measure(contenders, options):
    for contender in contenders:
        with closing(await connect(contender, LEGACY, 0)) as client:
            await turn(contender, [client], 1, Tally())
        await until_idle(contender.process)
    print("| revision | clients | gateway | calls/s | x FastMCP | range | calls ", end="")
    print("| p50 ms | p99 ms | CPU ms a call | database's |")
    for revision in options.revisions:
        for count in options.clients:
            await compare(contenders, revision, count, options)
    for contender in contenders:
        print(f"{contender.name}: {contender.process.memory_info().rss / 1e6:.0f} MB")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=2, help="of each turn")
    parser.add_argument("--clients", type=int, nargs="+", default=[1, 32, 256])
    parser.add_argument("--revisions", nargs="+", default=[LEGACY, MODERN])
    options = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        cluster, users = stack.enter_context(Cluster(durable=True)), max(options.clients)
        contenders = [
            stack.enter_context(fastmcp()),
            toolsift(stack, folder / "alone", users),
            toolsift(stack, folder / "team", users, cluster),
        ]
        uvloop.run(measure(contenders, options))
        print(f"A bare commit: {commit_milliseconds(cluster.new_database()):.2f} ms")


if __name__ == "__main__":
    main()
