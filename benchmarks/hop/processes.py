"""`toolsift serve` as a process with a home of its own, as on a machine of its own."""

import asyncio
import json
import os
import re
import socket
import subprocess
import sys
import time
from contextlib import suppress

import psutil

from toolsift.server.shared import control
from toolsift.store.sql import SqlStore
from toolsift.store.sqlite import Sqlite

SERVE = [sys.executable, "-m", "toolsift", "serve"]
PATIENCE_SECONDS = 60


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_for_port(port, process):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return
        time.sleep(0.05)
    raise RuntimeError(f"{process.args} did not listen")


async def until_idle(process):
    watched = psutil.Process(process.pid)
    while await asyncio.to_thread(watched.cpu_percent, 1) > 3:
        pass


class Gateway:
    """On stdio, whose ends are the `streams` for `Popen`."""

    def __init__(self, folder, config, **streams):
        folder.mkdir()
        self.folder, self.log = folder.resolve(), folder / "stderr"
        self._config, self._streams = folder / "toolsift.json", streams
        self._config.write_text(json.dumps(config))

    def __enter__(self):
        self.launch()
        return self

    def __exit__(self, *_):
        self.process.terminate()
        try:
            self.process.wait(PATIENCE_SECONDS)
        finally:
            self.kill()

    def launch(self, *options):
        command = [*SERVE, "--config", str(self._config), *options]
        env = {**os.environ, "TOOLSIFT_HOME": str(self.folder)}
        with self.log.open("w") as stderr:
            self.process = subprocess.Popen(command, stderr=stderr, env=env, **self._streams)

    def kill(self):
        self.process.kill()
        self.process.wait()

    @property
    def pid(self):
        """Of the process that does the work."""
        return self.process.pid

    def family(self):
        """Its servers and their orphans, which all run in the folder of its config."""
        everyone = psutil.process_iter(["cwd", "cmdline"])
        return [process for process in everyone if process.info["cwd"] == str(self.folder)]

    def store(self):
        """Its own SQLite file."""
        return SqlStore(Sqlite(self.folder / "store.sqlite3", 10))


class Relay(Gateway):
    """On stdio, through the shared gateway of its home."""

    def launch(self):
        super().launch("--shared")

    def _ask(self, op):
        return [control.ask(path, op) for path in self.folder.glob("run/*.sock")]

    @property
    def pid(self):
        return self._ask("status")[0]["pid"]

    def kill(self):
        super().kill()
        self._ask("stop")


class Replica(Gateway):
    """On HTTP."""

    port = 0

    def launch(self):
        """Again on the same port, if it has run before."""
        super().launch("--http", f"127.0.0.1:{self.port}")
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (found := re.search(r"MCP at \S+:(\d+)/mcp", self.log.read_text())):
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                raise RuntimeError(f"The gateway did not start: {self.log.read_text()}")
            time.sleep(0.05)
        self.port = int(found[1])
