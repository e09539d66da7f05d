"""The background process that stands in for a host: it holds one play's MCP sessions.

It runs in namespaces of its own, where the play's folder is at `ROOT`, the only network is
loopback, and every process ends when this one does. It answers one request at a time on a socket.
"""

import itertools
import json
import os
import subprocess
import sys
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import chdir
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from multiprocessing.connection import Client, Listener
from pathlib import Path

import psutil

from benchmarks.tasks.tasks import PORT, ROOT

CALL_SECONDS = 300
LIFE_SECONDS = 2 * 3600


class Connection:
    """One server on stdio. The SDK's client would validate and reshape what we have to count."""

    def __init__(self, name, entry):
        with Path(ROOT, f"{name}.log").open("a") as log:
            self.process = subprocess.Popen(
                [entry["command"], *entry["args"]],
                env=os.environ | entry["env"],
                cwd=entry["cwd"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
            )
        self.ids, self.waiting, self.writing = itertools.count(), {}, threading.Lock()
        threading.Thread(target=self._read, daemon=True).start()
        client = {"name": "tasks", "version": "1"}
        hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client}
        self.instructions = self.request("initialize", hello).get("instructions", "")
        self._send(method="notifications/initialized")

    def _send(self, **message):
        with self.writing:
            self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
            self.process.stdin.flush()

    def _read(self):
        # Some servers print banners among their messages.
        for message in (json.loads(line) for line in self.process.stdout if line[:1] == b"{"):
            if "method" not in message and (reply := self.waiting.pop(message.get("id"), None)):
                reply.set_result(message)
        for reply in list(self.waiting.values()):
            reply.set_result({"error": {"message": "The server has exited."}})

    def request(self, method, params):
        number = next(self.ids)
        reply = self.waiting[number] = Future()
        self._send(id=number, method=method, params=params)
        message = reply.result(CALL_SECONDS)
        if "error" in message:
            raise ConnectionError(message["error"]["message"])
        return message["result"]


class Host:
    """The config entries by name, and a connection to each one that has been needed so far."""

    def __init__(self, entries):
        self.entries, self.connections = entries, {}
        self.starting = {name: threading.Lock() for name in entries}

    def _connect(self, name):
        with self.starting[name]:
            if name not in self.connections:
                self.connections[name] = Connection(name, self.entries[name])
        return self.connections[name]

    def listing(self, name):
        connection = self._connect(name)
        tools = connection.request("tools/list", {})["tools"]
        return {"instructions": connection.instructions, "tools": tools}

    def call(self, request):
        server, params = request
        try:
            return self._connect(server).request("tools/call", params)
        except OSError as error:
            text = str(error) or "The call timed out."
            return {"content": [{"type": "text", "text": text}], "isError": True}

    def settle(self, name):
        """Waits until a gateway is idle. While it loads or embeds, it searches by words only."""
        process = psutil.Process(self._connect(name).process.pid)
        for _ in range(CALL_SECONDS):
            if process.cpu_percent(interval=1) < 2:
                return

    def close(self, name):
        """Lets a gateway finish writing its store."""
        process = self.connections.pop(name).process
        process.stdin.close()
        process.wait(CALL_SECONDS)


class Site(SimpleHTTPRequestHandler):
    def do_POST(self):
        with Path(ROOT, "submitted.txt").open("ab") as submitted:
            submitted.write(self.rfile.read(int(self.headers["Content-Length"])) + b"\n")
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(b"<h1>Your visit is booked</h1>")


def launch(folder, entries):
    (folder / "entries.json").write_text(json.dumps(entries))
    setup = f'ip link set lo up && mount --bind "$0" {ROOT} && exec "$@"'
    namespaces = ["--map-root-user", "--net", "--mount", "--pid", "--kill-child", "--mount-proc"]
    program = ["timeout", str(LIFE_SECONDS), sys.executable, "-m", "benchmarks.tasks.host"]
    with (folder / "host.log").open("w") as log:
        process = subprocess.Popen(
            ["unshare", *namespaces, "sh", "-c", setup, folder, *program],
            env={"PATH": os.environ["PATH"], "HOME": f"{ROOT}/home", "LANG": "C.UTF-8"},
            cwd=Path(__file__).parents[2],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=log,
            start_new_session=True,
        )
    with process.stdout:
        if not process.stdout.readline():
            sys.exit(f"The host did not start:\n{(folder / 'host.log').read_text()}")


def ask(folder, method, items):
    """Runs a method of the `Host` on each item. The method "stop" ends it."""
    # A socket's path may be only about 100 bytes long.
    with chdir(folder), Client("socket") as connection:
        connection.send((method, items))
        return connection.recv()


def main():
    host = Host(json.loads(Path(ROOT, "entries.json").read_text()))
    site = ThreadingHTTPServer(("127.0.0.1", PORT), partial(Site, directory=f"{ROOT}/site"))
    threading.Thread(target=site.serve_forever, daemon=True).start()
    with Listener(f"{ROOT}/socket") as listener, ThreadPoolExecutor(4) as pool:
        print("ready", flush=True)
        while True:
            with listener.accept() as connection:
                method, items = connection.recv()
                if method == "stop":
                    return connection.send(None)
                # In order, as hosts run calls that may write. It is still one round trip.
                apply = map if method == "call" else pool.map
                connection.send(list(apply(getattr(host, method), items)))


if __name__ == "__main__":
    main()
