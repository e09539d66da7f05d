"""What servers' tools add to each real host's first request, before and after `toolsift init`.

Usage, after scripts/install-hosts:
    unshare -rn sh -c 'ip link set lo up && scripts/run --dev python -m benchmarks.hosts DATA'

Each server of DATA/real/catalog.json is played by a small process that lists its tools.
"""

import argparse
import json
import socket
import tempfile
from pathlib import Path

from rs_bpe.bpe import openai

from tests.hosts.real.drivers import HOSTS
from tests.hosts.real.model import Model
from toolsift.base.jsonvalue import compact

CASES = {name: (name, ()) for name in HOSTS} | {"codex, other model": ("codex", ("-m", "other"))}
CASES["gemini"] = ("gemini", ("--yolo",))  # Headless, it hides each tool that would ask.


def first_request(host, flags):
    host.chat([], *flags)
    return openai.o200k_base().count(compact(host.model.requests[0]))


def measure(name, flags, servers, folder):
    host = HOSTS[name](folder, Model())
    host.configure({host.section: {}})
    bare = first_request(host, flags)
    for server in servers:
        tools = folder / f"{server['name']}.json"
        tools.write_text(json.dumps(server["tools"]))
        entry = host.entry(server["name"])
        entry["args" if "args" in entry else "command"].append(str(tools))
        host.configure({host.section: {server["name"]: entry}})
    direct = first_request(host, flags)
    assert len(host.init()["moves"]) == len(servers)
    return direct - bare, first_request(host, flags) - bare


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("cases", nargs="*", default=CASES)
    given = parser.parse_args()
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        parser.error("run it in a network namespace that has only loopback")
    servers = json.loads((given.data / "real/catalog.json").read_text())["servers"]
    print("| host | direct | after `init` |\n|---|--:|--:|")
    for case in given.cases:
        with tempfile.TemporaryDirectory() as folder:
            direct, behind = measure(*CASES[case], servers, Path(folder))
        print(f"| {case} | {direct:,} | {behind:,} |", flush=True)


if __name__ == "__main__":
    main()
