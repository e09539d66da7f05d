"""What a hop through the gateway costs, beside a direct connection and FastMCP's proxy.

Usage: python benchmarks/gateway.py DATA [--only calls start memory windows] [--revision R]

DATA/real/catalog.json gives 20 cached servers. All calls go to an echo server, with toolsift's
defaults: validation, policy, audit and result limits on. The contenders take turns in each round,
and each figure is the median over the rounds.
"""

import argparse
import asyncio
import compileall
import inspect
import json
import os
import sys
import tempfile
import time
from contextlib import AsyncExitStack
from pathlib import Path
from statistics import median

import psutil
import uvloop
from hop.clients import LEGACY, MODERN, over_stdio
from hop.processes import until_idle

from toolsift.server.shared import control
from toolsift.toolbox import Toolbox

HOP = Path(__file__).parent / "hop"
ECHO = [sys.executable, "-S", str(HOP / "echo.py")]
FASTMCP = {
    "FastMCP": [sys.executable, str(HOP / "fastmcp_proxy.py"), "default"],
    "FastMCP, shared session": [sys.executable, str(HOP / "fastmcp_proxy.py"), "shared"],
}
CACHED_SERVERS = 20
WINDOWS = 10
SHARED = "toolsift --shared"
QUERIES = ("create issue", "read a file", "list pods", "send a chat message")


async def prepare(data, folder):
    """The command that starts toolsift, with its listings cached."""
    # An installed package has its bytecode, as FastMCP does here; a checkout may not.
    compileall.compile_dir(Path(inspect.getfile(Toolbox)).parent, quiet=1)
    servers = {"bench": {"command": ECHO[0], "args": ECHO[1:]}}
    for server in json.loads((data / "real/catalog.json").read_text())["servers"][:CACHED_SERVERS]:
        tools = folder / f"{server['name']}.json"
        tools.write_text(json.dumps(server["tools"]))
        servers[server["name"]] = {"command": ECHO[0], "args": [*ECHO[1:], str(tools)]}
    config = folder / "toolsift.json"
    config.write_text(json.dumps({"mcpServers": servers}))
    async with Toolbox.from_config(config) as toolbox:
        # With the index built once, as it is from the second launch on.
        await toolbox.ready()
        print(f"{len(servers)} servers, {len(toolbox.catalog)} tools")
    return [str(Path(sys.executable).with_name("toolsift")), "serve", "--config", str(config)]


async def echo(client, name, text="hello"):
    call = {"name": "echo", "arguments": {"text": text, "times": 1}}
    if name.startswith("toolsift"):
        call = {"name": "call_read_tool", "arguments": {**call, "name": "bench__echo"}}
    result = await client.request("tools/call", call)
    if result["content"][0]["text"] != text:
        raise RuntimeError(f"{name} answered {result}")


async def load(clients, name, seconds):
    """Keeps one call in flight for each client. Returns calls a second, and each call's ms."""
    times, started = [], time.perf_counter()

    async def work(client):
        while (before := time.perf_counter()) < started + seconds:
            await echo(client, name, f"call {len(times)}")
            times.append((time.perf_counter() - before) * 1000)

    await asyncio.gather(*map(work, clients))
    return len(times) / (time.perf_counter() - started), times


def report(title, rows, best):
    """`best` says, for each column to compare, which of two figures is the better."""
    print(f"\n{title}")
    for name, row in rows.items():
        print(
            f"  {name:<26}" + "".join(f"{v:>10,.{3 if v < 10 else 0}f} {k}" for k, v in row.items())
        )
    for column in best:
        peer = best[column](rows[name][column] for name in FASTMCP)
        for name in ("toolsift", SHARED):
            print(f"  {name} / FastMCP's best, {column}: {rows[name][column] / peer:.3f}")


def contenders(toolsift):
    return {"direct": ECHO, **FASTMCP, "toolsift": toolsift, SHARED: [*toolsift, "--shared"]}


def shared_gateway():
    [gateway] = control.ask_all("status")
    return psutil.Process(gateway["pid"])


async def search(client):
    for query in QUERIES:
        await client.request("tools/call", {"name": "search_tools", "arguments": {"query": query}})


async def calls(toolsift, options):
    async with AsyncExitStack() as stack:
        clients = {}
        for name, command in contenders(toolsift).items():
            client = await stack.enter_async_context(over_stdio(command, options.revision))
            await client.request("tools/list", {})
            await load([client], name, 0.2)
            await until_idle(shared_gateway() if name == SHARED else client.process)
            clients[name] = client
        each, rates = ({name: [] for name in clients} for _ in range(2))
        for _ in range(options.rounds):
            for name, client in clients.items():
                _, times = await load([client], name, 0.3)
                each[name].append(sum(times) / len(times))
                rates[name].append((await load([client] * 32, name, 0.5))[0])
    floor = median(each["direct"])
    rows = {
        name: {
            "ms": median(times),
            "ms added": median(times) - floor,
            "calls/s": median(rates[name]),
        }
        for name, times in each.items()
    }
    best = {"ms added": min, "calls/s": max}
    report("stdio: mean time of one call; 32 in flight", rows, best)


async def start(toolsift, options):
    """The shared gateway runs, and no other window is open."""
    commands = contenders(toolsift)
    async with over_stdio(commands[SHARED], options.revision) as client:
        await search(client)
        await until_idle(shared_gateway())
    times = {name: [] for name in commands}
    for _ in range(options.rounds):
        for name, command in commands.items():
            started = time.perf_counter()
            async with over_stdio(command, options.revision) as client:
                listed = (await client.request("tools/list", {}))["tools"]
                times[name].append((time.perf_counter() - started) * 1000)
                assert listed
    rows = {name: {"ms": median(taken)} for name, taken in times.items()}
    report("Start to the first tools/list", rows, {"ms": min})


async def memory(toolsift, options):
    rows = {}
    for name, command in {**FASTMCP, "toolsift": toolsift}.items():
        async with over_stdio(command, options.revision) as client:
            await client.request("tools/list", {})
            await load([client] * 32, name, 0.5)
            await until_idle(client.process)
            if name == "toolsift":
                await search(client)
                await until_idle(client.process)
            rows[name] = {"MB": resident(client.process.pid, with_model=name == "toolsift")}
    report("Resident memory, without the upstream server", rows, {})


def resident(pid, *, with_model):
    process = psutil.Process(pid)
    if with_model and not any("onnxruntime" in area.path for area in process.memory_maps()):
        raise RuntimeError("the embedding model is not loaded")
    return sum(part.memory_info().rss for part in with_helpers(process)) / 1e6


def with_helpers(process):
    return [process, *(child for child in process.children() if ECHO[-1] not in child.cmdline())]


async def windows(toolsift, options):
    """RSS counts a page that processes share once for each; PSS, on Linux, divides it up."""
    rows = {}
    for name in ("toolsift", SHARED):
        control.ask_all("stop")
        async with AsyncExitStack() as stack:
            processes = []
            for _ in range(WINDOWS):
                opening = over_stdio(contenders(toolsift)[name], options.revision)
                client = await stack.enter_async_context(opening)
                await client.request("tools/list", {})
                await echo(client, name)
                await search(client)
                processes.append(psutil.Process(client.process.pid))
                await until_idle(gateway := shared_gateway() if name == SHARED else processes[-1])
                await search(client)
                resident(gateway.pid, with_model=True)
            parts = [part for process in {*processes, gateway} for part in with_helpers(process)]
            used = [part.memory_full_info() for part in parts]
        rows[name] = {
            f"MB {kind.upper()}": sum(getattr(one, kind) for one in used) / 1e6
            for kind in ("rss", "pss")
            if hasattr(used[0], kind)
        }
    report(f"{WINDOWS} windows that have each searched and called, without upstreams", rows, {})


PARTS = {part.__name__: part for part in (calls, start, memory, windows)}


async def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--revision", choices=[LEGACY, MODERN], default=LEGACY)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--home", type=Path, help="a folder that keeps the caches between runs")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.home or Path(scratch)).resolve()
        folder.mkdir(exist_ok=True)
        os.environ.update(
            TOOLSIFT_HOME=str(folder), FASTMCP_CHECK_FOR_UPDATES="off", FASTMCP_LOG_LEVEL="ERROR"
        )
        toolsift = await prepare(options.data, folder)
        try:
            for name in options.only:
                await PARTS[name](toolsift, options)
        finally:
            control.ask_all("stop")


if __name__ == "__main__":
    uvloop.run(main())
