"""What each user, request and tool costs a replica: the figures of docs/measurements/scale.md.

Usage: python -m benchmarks.capacity DATA [--users N] [--copies N]

One replica with API keys on PostgreSQL serves the tools of DATA/real/catalog.json. Every user keeps
a session and a stream open. Times are CPU time, which other work on the machine disturbs least.
"""

import argparse
import asyncio
import itertools
import json
import resource
import tempfile
from contextlib import ExitStack
from pathlib import Path

import uvloop

from benchmarks.hop.clients import LEGACY, MODERN
from benchmarks.hop.processes import until_idle
from benchmarks.load import ECHO, connect, cpu_seconds, toolsift
from tests.postgres import Cluster, run_sql
from toolsift.authoring.evaluate.queries import read_queries
from toolsift.search.request import read_request

AT_ONCE = 8
STORED_BYTES = """SELECT sum(pg_total_relation_size(oid))::bigint FROM pg_class
    WHERE relkind = 'r' AND relname LIKE 'toolsift%'"""
ORDERS = json.dumps(
    [{"id": f"ord_{n}", "status": "paid", "note": f"{n * 2654435761:x}"} for n in range(1600)]
)
"""100 KB."""
OPEN_TOOL = {
    "name": "any",
    "inputSchema": {"type": "object"},
    "annotations": {"readOnlyHint": True},
}


def servers_of(folder, listings):
    """An echo server for each list of tools."""
    entries = {}
    for name, tools in listings.items():
        (listing := folder / f"{name}.json").write_text(json.dumps(tools))
        entries[name] = {"command": ECHO[0], "args": [*ECHO[1:], str(listing)]}
    return entries


async def use(client, name, /, **arguments):
    result = await client.request("tools/call", {"name": name, "arguments": arguments})
    if result.get("isError"):
        raise RuntimeError(result)
    return result["content"][0]["text"]


async def settled_megabytes(replica):
    await until_idle(replica.process)
    return replica.process.memory_info().rss / 1e6


async def cost(title, replica, clients, count, request):
    """Prints the cost of one request, and returns each client's last answer."""

    def meters():
        [(stored,)] = run_sql(replica.database_url, STORED_BYTES)
        cpu = cpu_seconds(replica.process), cpu_seconds(replica.database, children=True)
        return 1000 * cpu[0], 1000 * cpu[1], stored / 1000

    async def work(client):
        return [await request(client) for _ in range(count // len(clients))][-1]

    await request(clients[0])
    await until_idle(replica.process)
    before = meters()
    answers = await asyncio.gather(*map(work, clients))
    await until_idle(replica.process)
    each = [f"{(after - start) / count:.1f}" for start, after in zip(before, meters(), strict=True)]
    print("|", title, "|", " | ".join(each), "|", flush=True)
    return dict(zip(clients, answers, strict=True))


async def users_and_requests(replica, queries):
    clients = [await connect(replica, MODERN, number) for number in range(AT_ONCE)]

    def search(client):
        return use(client, "search_tools", query=next(queries))

    def call(client, text="hello"):
        return use(client, "call_read_tool", name="bench__any", arguments={"text": text})

    def page(client):
        shaped = json.loads(envelopes[client])
        return use(client, "read_result", result=shaped["result"], cursor=shaped["cursor"])

    await search(clients[0])
    alone = await settled_megabytes(replica)
    sessions = [await connect(replica, LEGACY, number) for number in range(len(replica.keys))]
    for session in sessions:
        await session.listen()
    crowded = await settled_megabytes(replica)
    print(f"{alone:.0f} MB alone, {crowded:.0f} MB with {len(sessions):,} users connected")
    print("| request | replica's CPU, ms | database's CPU, ms | stored, KB |")
    await cost("call", replica, clients, 2000, call)
    await cost("search", replica, clients, 240, search)
    envelopes = await cost("call, 100 KB result", replica, clients, 80, lambda c: call(c, ORDERS))
    await cost("a page of it", replica, clients, 80, page)
    for client in clients + sessions:
        client.close()


async def catalog_cost(replica, queries, count):
    client = await connect(replica, MODERN, 0)
    await until_idle(replica.process)
    await use(client, "search_tools", query=next(queries))
    megabytes, started = await settled_megabytes(replica), cpu_seconds(replica.process)
    for _ in range(100):
        await use(client, "search_tools", query=next(queries))
    searching = (cpu_seconds(replica.process) - started) * 10
    print(f"| {count:,} | {megabytes:.0f} | {started:.1f} | {searching:.1f} |", flush=True)
    client.close()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--users", type=int, default=1000)
    parser.add_argument("--copies", type=int, nargs="*", default=[1, 20], help="of the catalog")
    options = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)
    labelled = read_queries(options.data / "real/queries.jsonl")
    # Another language would add the one-off cost of building its index.
    queries = itertools.cycle(q.query for q in labelled if not read_request(q.query).foreign)
    servers = json.loads((options.data / "real/catalog.json").read_text())["servers"]
    tools = [{**t, "name": f"{s['name']}_{t['name']}"} for s in servers for t in s["tools"]]
    with tempfile.TemporaryDirectory() as scratch, Cluster(durable=True) as cluster:
        folder = Path(scratch)
        with ExitStack() as stack:
            entries = servers_of(folder, {"real": tools, "bench": [OPEN_TOOL]})
            replica = toolsift(stack, folder / "team", options.users, cluster, mcpServers=entries)
            uvloop.run(users_and_requests(replica, queries))
        print("| tools, without the model | MB | CPU to start and index, s | to search, ms |")
        for copies in options.copies:
            with ExitStack() as stack:
                entries = servers_of(folder, {f"copy{n}": tools for n in range(copies)})
                config = {"mcpServers": entries, "search": {"model": "none"}}
                replica = toolsift(stack, folder / f"copies-{copies}", 1, cluster, **config)
                uvloop.run(catalog_cost(replica, queries, copies * len(tools)))


if __name__ == "__main__":
    main()
