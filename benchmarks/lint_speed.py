"""How long `toolsift lint` takes on 1,000 and 10,000 tools.

Usage: python benchmarks/lint_speed.py DATA

The 1,000 are real: DATA/real, DATA/livemcpbench, then DATA/mcpzero. The 10,000 are the same under
ten sets of server names, so every tool has nine twins: the worst case for the neighbour rule.
Vectors stay in TOOLSIFT_HOME, so only the first run embeds, and it embeds only the 1,000.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np

from toolsift.authoring.lint import lint
from toolsift.catalog import read_catalog
from toolsift.search.offline import Index, build_index
from toolsift.store import open_store


def real_servers(data, count):
    for source in ("real", "livemcpbench", "mcpzero"):
        for server in json.loads((data / source / "catalog.json").read_text())["servers"]:
            tools = server["tools"][:count]
            count -= len(tools)
            if tools:
                yield {**server, "name": f"{source[0]}-{server['name']}", "tools": tools}


def saved(path, servers):
    path.write_text(json.dumps({"version": 1, "servers": servers}))
    return path


def show(label, run):
    start, spent = time.perf_counter(), sum(os.times()[:4])
    run()
    wall, cpu = time.perf_counter() - start, sum(os.times()[:4]) - spent
    print(f"{wall:6.2f} s  ({cpu:5.2f} s of CPU)  {label}", flush=True)


def command(path, **environment):
    line = [sys.executable, "-m", "toolsift", "lint", "--catalog", str(path), "--json"]
    return lambda: subprocess.run(
        line, env=os.environ | environment, stdout=subprocess.DEVNULL, check=True
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--size", type=int, choices=(0, 1000, 10000), help="0 only embeds")
    options = parser.parse_args()
    servers = list(real_servers(options.data, 1000))
    copies = [{**each, "name": f"{each['name']}-{n}"} for n in range(10) for each in servers]
    with tempfile.TemporaryDirectory() as folder, closing(open_store()) as store:
        thousand = saved(Path(folder, "thousand.json"), servers)
        vectors = build_index(read_catalog(thousand), None, store).tool_vectors()
        if options.size in (None, 1000):
            for _ in range(2):
                show("1,000 tools: the whole command, once embedded", command(thousand))
            show(
                "1,000 tools: the whole command, no model", command(thousand, TOOLSIFT_MODEL="none")
            )
        if options.size in (None, 10000):
            many = read_catalog(saved(Path(folder, "many.json"), copies))

            class Copied(Index):
                def tool_vectors(self):
                    return np.tile(vectors, (10, 1))

            label = "10,000 tools: the word index and lint(), with each twin's vector copied"
            show(label, lambda: lint(many, index=Copied(many)))


if __name__ == "__main__":
    main()
