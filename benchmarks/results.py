"""Shaping from 1 MB to 50 MB: time, memory, other calls meanwhile, and refusals.

Usage: python benchmarks/results.py [MEGABYTES ...]

Each row is a fresh process with a SQLite store. The peer is the least that any gateway which
shapes JSON must do: `json.loads` on the text in a worker thread. While either runs, a small call
goes through a socket and the service every 5 ms, and the wait for each is recorded.
"""

import asyncio
import json
import multiprocessing
import os
import socket
import statistics
import sys
import tempfile
import threading
import time
from collections.abc import Awaitable
from typing import Any

import psutil

from toolsift.catalog import Tool
from toolsift.config.sections.toolbox import ResultSettings
from toolsift.results.service import ResultService
from toolsift.store import open_store

TOOL = Tool.of("shop", {"name": "list_orders"})
SMALL = {"content": [{"type": "text", "text": '{"id": "ord_1", "status": "paid"}'}]}


def text_result(text: str) -> dict[str, Any]:
    return {"content": [{"type": "text", "text": text}]}


def line(kind: str, n: int) -> str:
    mark = n * 2654435761 % 2**32
    if kind == "log":
        return f"2026-03-01T09:{n % 60:02}:07Z INFO request {mark:x} of ord_{n} took {n % 977} ms"
    if kind == "CSV":
        return f"ord_{n},paid,{n % 977}.5,Customer {mark:x},2026-03-01T09:{n % 60:02}:07Z"
    return (
        f'{{"id":"ord_{n}","status":"paid","amount":{n % 977}.5,"customer":{{"name":"C {mark:x}"}},'
        f'"lines":[{{"sku":"SKU-{n % 5000}","quantity":2}}],"created_at":"2026-03-01T09:30:00Z"}}'
    )


def payload(kind: str, megabytes: int) -> tuple[str, int]:
    count = megabytes * 10**6 // (len(line(kind, 10**5)) + 1)
    lines = (line(kind, n) for n in range(count))
    if kind in ("JSON", "structured"):
        return f'{{"orders":[{",".join(lines)}]}}', count
    return "id,status,amount,name,at\n" * (kind == "CSV") + "\n".join(lines), count


async def watched(work: Awaitable[Any], service: ResultService) -> tuple[Any, float, list[float]]:
    """The work's value and seconds, and the milliseconds that each small call took meanwhile."""
    loop, waits = asyncio.get_running_loop(), []
    ours, theirs = socket.socketpair()
    with ours, theirs:
        ours.setblocking(False)
        started, task = time.perf_counter(), asyncio.ensure_future(work)
        while not task.done():
            due = time.perf_counter() + 0.005
            await asyncio.sleep(0.005)
            theirs.send(b".")
            await loop.sock_recv(ours, 1)
            await service.bound(SMALL, tool=TOOL, user="")
            waits.append((time.perf_counter() - due) * 1000)
    return task.result(), time.perf_counter() - started, waits


class PeakMemory:
    def __enter__(self) -> "PeakMemory":
        self._process, self._done = psutil.Process(), threading.Event()
        self._start = self._peak = self._process.memory_info().rss
        threading.Thread(target=self._watch).start()
        return self

    def _watch(self) -> None:
        while not self._done.wait(0.01):
            self._peak = max(self._peak, self._process.memory_info().rss)

    def __exit__(self, *error: object) -> None:
        self._done.set()
        self.megabytes = (max(self._peak, self._process.memory_info().rss) - self._start) / 1e6


async def measure(kind: str, megabytes: int) -> None:
    service = ResultService(ResultSettings(), open_store())
    await service.bound(text_result(payload("log", 1)[0][:50_000]), tool=TOOL, user="")
    text, count = payload(kind, megabytes)
    raw = {"structuredContent": json.loads(text)} if kind == "structured" else text_result(text)
    with PeakMemory() as memory:
        result, seconds, waits = await watched(service.bound(raw, tool=TOOL, user=""), service)
    assert json.loads(result.text)["total"] == count
    question = {"result": result.handle, "find": f"ord_{count // 2}"}
    found, find_seconds, more = await watched(service.read(question, user=""), service)
    assert json.loads(found.text)["total"] >= 1
    waits += more
    peer = ""
    if kind == "JSON":
        with PeakMemory() as used:
            _, took, stalls = await watched(asyncio.to_thread(json.loads, text), service)
        peer = f"{took:.2f} s, {used.megabytes:.0f} MB, worst wait {max(stalls):.0f} ms"
    print(
        f"| {kind} | {megabytes} | {seconds:.2f} | {memory.megabytes:.0f} | {find_seconds:.2f} "
        f"| {statistics.median(waits):.1f} / {max(waits):.0f} | {peer} |",
        flush=True,
    )


async def limits() -> None:
    service = ResultService(ResultSettings(), open_store())
    deep: Any = []
    for _ in range(10_000):
        deep = [deep]
    past = {"200 MB of text": text_result("x" * 200_000_000), "10,000 levels": {"_meta": deep}}
    for name, raw in past.items():
        started = time.perf_counter()
        assert (await service.bound(raw, tool=TOOL, user="")).is_error
        print(f"Refusing {name}: {(time.perf_counter() - started) * 1000:.0f} ms")
    for name, raw in (("33 bytes", SMALL), ("6 KB", text_result(payload("JSON", 1)[0][:6000]))):
        started = time.process_time()
        for _ in range(500):
            assert (await service.bound(raw, tool=TOOL, user="")).raw is raw
        print(f"Passing {name}: {(time.process_time() - started) / 500 * 1e6:.0f} µs")


def run(work: Any, *arguments: Any) -> None:
    with tempfile.TemporaryDirectory() as home:
        os.environ["TOOLSIFT_HOME"] = home
        asyncio.run(work(*arguments))


def main() -> None:
    sizes = [int(size) for size in sys.argv[1:]] or [1, 10, 50]
    print("| result | MB | shape, s | extra MB | find, s | wait, ms (median / worst) | peer |")
    print("|---|---|---|---|---|---|---|", flush=True)
    rows = [(measure, kind, mb) for kind in ("JSON", "structured", "CSV", "log") for mb in sizes]
    for row in (*rows, (limits,)):
        process = multiprocessing.Process(target=run, args=row)
        process.start()
        process.join()
        if process.exitcode:
            sys.exit(1)


if __name__ == "__main__":
    main()
