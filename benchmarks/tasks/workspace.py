"""Folders for plays, copied from data and gateway state that are made once."""

import json
import os
import shutil
import sys
import time
import zlib
from contextlib import suppress
from pathlib import Path

from benchmarks.tasks import data, host
from benchmarks.tasks.tasks import ROOT, WORK

CACHE = Path(__file__).parents[2] / ".cache" / "tasks"
WAYS = ("direct", "released", "now")
GATEWAY = "toolsift"


def _generated():
    folder = CACHE / f"data-{zlib.crc32(Path(data.__file__).read_bytes()):x}"
    if not folder.exists():
        unfinished = folder.with_suffix(f".{os.getpid()}")
        data.generate(unfinished)
        unfinished.rename(folder)
    return folder


def _open(folder, entries, state=None):
    close(folder)
    shutil.copytree(_generated(), folder)
    (folder / "home").mkdir()
    if state:
        shutil.copytree(state, folder / "state")
    (folder / "toolsift.json").write_text(json.dumps({"mcpServers": entries.pop("upstream", {})}))
    host.launch(folder, entries)


def close(folder):
    with suppress(OSError, EOFError):
        host.ask(folder, "stop", [])
    shutil.rmtree(folder, ignore_errors=True)


def _entries(way, released):
    from huggingface_hub.constants import HF_HUB_CACHE

    from tests.third_party import servers

    upstream = servers(Path(WORK), Path(ROOT, "home"))
    if way == "direct":
        return upstream
    if way == "released" and not released:
        sys.exit("Give the released toolsift's executable with --released PATH.")
    program = released if way == "released" else Path(sys.executable).with_name("toolsift")
    gateway = {
        "command": str(program.absolute()),
        "args": ["serve", "--config", f"{ROOT}/toolsift.json"],
        "cwd": WORK,
        "env": {
            "TOOLSIFT_HOME": f"{ROOT}/state",
            "HF_HUB_CACHE": HF_HUB_CACHE,
            "HF_HUB_OFFLINE": "1",
            "ORT_DISABLE_TELEMETRY": "1",
        },
    }
    # Slow starts on a busy machine are not what is measured.
    patient = {
        name: entry | {"startup_timeout": 240, "timeout": 240} for name, entry in upstream.items()
    }
    return {GATEWAY: gateway, "upstream": patient}


def prepare(way, released):
    """Saves a way's config entries and listings, and a gateway's store with its vectors."""
    entries, folder = _entries(way, released), CACHE / "live" / f"prepare.{way}"
    template = CACHE / way
    _open(folder, dict(entries))
    if way != "direct":
        _warm(folder, entries["upstream"])
    names = list(entries) if way == "direct" else [GATEWAY]
    listings = dict(zip(names, host.ask(folder, "listing", names), strict=True))
    shutil.rmtree(template, ignore_errors=True)
    template.mkdir()
    if way != "direct":
        host.ask(folder, "settle", names)
        host.ask(folder, "close", names)
        shutil.copytree(folder / "state", template / "state")
    (template / "way.json").write_text(json.dumps({"entries": entries, "listings": listings}))
    close(folder)


def _search(folder, **arguments):
    return host.ask(folder, "call", [(GATEWAY, {"name": "search_tools", "arguments": arguments})])


def _warm(folder, servers):
    """Searches until every server is listed. No call follows, so nothing is learned."""
    for server in servers:
        for _ in range(120):
            result = _search(folder, query=server, server=server)
            if f"{server}__" in json.dumps(result):
                break
            time.sleep(2)
        else:
            sys.exit(f"The gateway did not list {server}: {result}")


def start(folder, way, released):
    """Opens a play's folder and its host. Returns the listings by server."""
    saved = CACHE / way / "way.json"
    if not saved.exists():
        prepare(way, released)
    template = json.loads(saved.read_text())
    entries = _entries(way, released) if released else template["entries"]
    _open(folder, entries, None if way == "direct" else CACHE / way / "state")
    if way == "direct":
        return template["listings"]
    # The first search loads the model, and on a busy machine would be answered without it.
    _search(folder, query="sunny weather")
    host.ask(folder, "settle", [GATEWAY])
    return {GATEWAY: host.ask(folder, "listing", [GATEWAY])[0]}
