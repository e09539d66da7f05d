"""What the gateway costs a model's context, in o200k_base tokens.

Usage: python benchmarks/context.py DATA

Starts `toolsift serve` on DATA/real/catalog.json and reads what a host would: the instructions,
the listed tools as compact JSON, and the reply to each query of DATA/real/queries.jsonl.
"""

import argparse
import asyncio
import json
import os
import sys
import tempfile
from pathlib import Path
from statistics import mean, median

from hop.clients import over_stdio
from rs_bpe.bpe import openai

from toolsift.authoring.evaluate.queries import read_queries
from toolsift.base.jsonvalue import compact
from toolsift.toolbox import Toolbox

count = openai.o200k_base().count


async def measure(folder):
    catalog = folder / "catalog.json"
    async with Toolbox.from_catalog(catalog) as toolbox:
        await toolbox.ready()  # Stores the vectors, so that no reply comes from a partial index.
    command = [sys.executable, "-m", "toolsift", "serve", "--catalog", str(catalog)]
    async with over_stdio(command, "2026-07-28") as client:
        instructions = (await client.request("server/discover", {}))["instructions"]
        tools = (await client.request("tools/list", {}))["tools"]
        replies = []
        for query in read_queries(folder / "queries.jsonl"):
            search = {"name": "search_tools", "arguments": {"query": query.query}}
            reply = await client.request("tools/call", search)
            replies.append(sum(count(block["text"]) for block in reply["content"]))
    everything = [
        t for server in json.loads(catalog.read_text())["servers"] for t in server["tools"]
    ]
    print(
        f"{count(compact(everything)):>8,}  all {len(everything)} tools, as their servers list them"
    )
    print(f"{count(compact(tools)) + count(instructions):>8,}  listed tools and instructions")
    for tool in tools:
        print(f"{count(compact(tool)):>8,}    {tool['name']}")
    print(f"{count(instructions):>8,}    instructions")
    print(f"{mean(replies):>8,.0f}  a search reply, mean of {len(replies)}", end=" ")
    print(f"(median {median(replies):.0f}, largest {max(replies)})")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    with tempfile.TemporaryDirectory() as home:
        os.environ.setdefault("TOOLSIFT_HOME", home)
        asyncio.run(measure(parser.parse_args().data / "real"))
