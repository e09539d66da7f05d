"""What a script adds to one call, and what reading or moving a long document costs.

scripts/run --bench python -m benchmarks.scripts
"""

import asyncio
import inspect
import json
import os
import statistics
import tempfile
import time
import typing
from pathlib import Path

import psutil
from pydantic_monty import AsyncMonty
from rs_bpe.bpe import openai

from toolsift import Toolbox, tool
from toolsift.toolbox.model_tools import five_tools

ROUNDS = 200
TOKENS = 30_000
count = openai.o200k_base().count


def cut(text):
    text *= TOKENS // count(text) + 1
    return text[: len(text) * TOKENS // count(text)]


MANUAL = sorted((Path(__file__).parent.parent / "docs").glob("*.md"))
FILES = {
    "Markdown": cut("".join(page.read_text("utf-8") for page in MANUAL)),
    "Python": cut(inspect.getsource(typing)),
    "log": cut("".join(f"09:30:{n % 60:02} INFO job {n} done\n" for n in range(9000))),
    "small": "ok",
}


@tool(risk="read")
async def read(path: str) -> str:
    """Read a file."""
    return FILES[path]


@tool(risk="write")
async def write(path: str, content: str) -> str:
    """Write a file."""
    FILES[path] = content
    return "written"


async def milliseconds(work):
    started = time.perf_counter()
    reply = await work
    assert getattr(reply, "text", reply) == "ok"
    return (time.perf_counter() - started) * 1000


def cpu_seconds():
    process = psutil.Process()
    return sum(sum(one.cpu_times()[:4]) for one in (process, *process.children(recursive=True)))


async def bare(pool):
    """The sandbox by itself, with one call to its host: what the machine's load alone costs."""
    async with pool.checkout() as session:
        return await session.feed_run('await read("small")', external_lookup={"read": read})


async def time_added(toolbox):
    script = 'await call("python__read", {"path": "small"})'
    await toolbox.call("python__read", {"path": "small"})
    print(f"The first script: {await milliseconds(toolbox.run(script)):.0f} ms")
    used = cpu_seconds()
    for _ in range(ROUNDS):
        await toolbox.run(script)
    print(f"CPU for a script, workers too: {(cpu_seconds() - used) * 1000 / ROUNDS:.2f} ms")
    ways = {"plain": [], "in a script": [], "in the bare sandbox": []}
    async with AsyncMonty() as pool:
        for _ in range(ROUNDS):
            calls = (
                toolbox.call("python__read", {"path": "small"}),
                toolbox.run(script),
                bare(pool),
            )
            for times, call in zip(ways.values(), calls, strict=True):
                times.append(await milliseconds(call))
    print(f"Load: {psutil.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
    print("\n| one call | fastest, ms | median, ms | 95th percentile, ms |\n|---|--:|--:|--:|")
    for name, times in ways.items():
        high = statistics.quantiles(times, n=20)[-1]
        print(f"| {name} | {min(times):.2f} | {statistics.median(times):.2f} | {high:.2f} |")


async def reading(toolbox, path, **manner):
    """Calls, and the tokens of their arguments and replies for each of the document's."""
    reply = await toolbox.call("python__read", {"path": path})
    calls, tokens = 1, count(reply.text)
    while cursor := json.loads(reply.content[0]["text"])["cursor"]:
        asked = {"result": reply.handle, "cursor": cursor, **manner}
        reply = await toolbox.read(**asked)
        calls, tokens = calls + 1, tokens + count(json.dumps(asked)) + count(reply.text)
    return f"{calls} calls, {tokens / count(FILES[path]):.3f}"


async def moving(toolbox, path):
    text = f'await call("python__read", {{"path": "{path}"}})'
    script = f'await call("python__write", {{"path": "copy", "content": {text}}})'
    reply = await toolbox.run(script)
    assert FILES["copy"] == FILES[path]
    return f"1 call, {count(json.dumps({'script': script})) + count(reply.text)} tokens"


async def main():
    async with Toolbox.from_functions([read, write]) as toolbox:
        await time_added(toolbox)
        print("\n| document | read with `plain` | read as JSON | moved |\n|---|---|---|---|")
        for path in ("Markdown", "Python", "log"):
            ways = (await reading(toolbox, path, plain=True), await reading(toolbox, path))
            print(f"| {path} | {' | '.join(ways)} | {await moving(toolbox, path)} |")
    for scripts in (True, False):
        listing = json.dumps(five_tools([], scripts=scripts), separators=(",", ":"))
        print(f"The five tools, scripts {'on' if scripts else 'off'}: {count(listing)} tokens")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ["TOOLSIFT_HOME"] = home
        asyncio.run(main())
