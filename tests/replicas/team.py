"""Two replicas behind nginx on one PostgreSQL, and users who keep calling them."""

import asyncio
import itertools
import json
import subprocess
from collections import Counter
from contextlib import asynccontextmanager, closing, contextmanager

import httptools

from benchmarks.faults.run import SERVER
from benchmarks.hop.clients import LEGACY, MODERN, HttpClient
from benchmarks.hop.processes import PATIENCE_SECONDS, Replica, free_port, wait_for_port
from tests.needs import ROOT, need
from tests.postgres import Cluster
from tests.server.harness import until
from toolsift.config.sections.toolbox import StoreSettings
from toolsift.server.access.keys import create_key
from toolsift.store import open_store

CLIENTS = 8
_tags = (f"<{number}>" for number in itertools.count())


@contextmanager
def balancer(folder, replicas):
    """Yields the port of nginx, run on deploy/nginx.conf with only its addresses changed."""
    nginx = need("nginx", "/usr/sbin", cure="apt-get install nginx")
    port, config = free_port(), (ROOT / "deploy/nginx.conf").read_text()
    config = config.replace("listen 8080", f"listen 127.0.0.1:{port}")
    config = config.replace("resolver 127.0.0.11 valid=2s;", "")
    for number, replica in enumerate(replicas, 1):
        config = config.replace(f"gateway-{number}:8000 resolve", f"127.0.0.1:{replica.port}")
    (folder / "nginx.conf").write_text(config)
    command = [nginx, "-p", folder, "-c", "nginx.conf", "-e", "stderr", "-g", "daemon off;"]
    with subprocess.Popen(command) as process:
        try:
            wait_for_port(port, process)
            yield port
        finally:
            process.terminate()


class Team:
    def __init__(self, stack, folder):
        self._folder = folder
        self.database = stack.enter_context(Cluster(durable=True))
        url = self.database.new_database()
        self._store = stack.enter_context(closing(open_store(StoreSettings(url=url))))
        self.keys = {user: create_key(self._store, user)[0] for user in ("ada", "bo")}
        server = {"command": SERVER[0], "args": [*SERVER[1:], str(folder), "legacy"]}
        config = {
            "mcpServers": {"shop": {**server, "protocol": "legacy"}},
            "store": {"url": url},
            "auth": {"keys": True},
            "limits": {"user": {"requests_per_minute": None}},
            "search": {"model": "none"},
        }
        self.replicas = [stack.enter_context(Replica(folder / name, config)) for name in "ab"]
        self.port = stack.enter_context(balancer(folder, self.replicas))

    @asynccontextmanager
    async def client(self, port, revision=MODERN, user="ada"):
        with closing(await Shopper.connect(port, revision, self.keys[user])) as client:
            yield client

    def audited(self):
        """For each call's tag, the replica process behind each of its records."""
        writers = {}
        for record in self._store.audit():
            if record["event"] == "call":
                writer = record["id"].partition("-")[0]
                writers.setdefault(record["arguments"]["tag"], []).append(writer)
        return writers

    def ran(self):
        return Counter((self._folder / "ledger").read_text().split())


class Shopper(HttpClient):
    async def reconnect(self):
        """In the same session."""
        address = self._writer.get_extra_info("peername")
        self.close()
        self._reader, self._writer = await asyncio.open_connection(*address)
        self._parser = httptools.HttpResponseParser(self)

    async def tool(self, name, arguments):
        result = await self.request("tools/call", {"name": name, "arguments": arguments})
        return result["content"][0]["text"], result.get("isError", False)

    async def write(self, *, large=False):
        """The call's tag and, for a large result, its envelope."""
        tag = next(_tags)
        arguments = {"tag": tag, **({"fault": "large"} if large else {})}
        call = {"name": "shop__write", "arguments": arguments}
        text, failed = await self.tool("call_write_tool", call)
        assert tag in text and not failed, text
        return tag, json.loads(text) if large else None

    async def next_page(self, page):
        more = {"result": page["result"], "cursor": page["cursor"]}
        text, failed = await self.tool("read_result", more)
        assert not failed, text
        return json.loads(text)


class Load:
    """Clients of both eras that write through nginx, each in one session for the whole time."""

    def __init__(self, team, pause=0):
        self._team, self._pause = team, pause
        self._stopping = False
        self.answered = {}
        """The tag of each acknowledged call, with its envelope if the result was large."""
        self.cut_off = []

    async def __aenter__(self):
        self._workers = [asyncio.create_task(self._work(number)) for number in range(CLIENTS)]
        return self

    async def __aexit__(self, *_):
        self._stopping = True
        await asyncio.wait_for(asyncio.gather(*self._workers), PATIENCE_SECONDS)

    async def more(self, count):
        goal = len(self.answered) + count
        await until(lambda: len(self.answered) >= goal or any(w.done() for w in self._workers))

    async def _work(self, number):
        async with self._team.client(self._team.port, (LEGACY, MODERN)[number % 2]) as client:
            for turn in itertools.count(number):
                if self._stopping:
                    return
                try:
                    tag, envelope = await client.write(large=turn % 10 == 0)
                    self.answered[tag] = envelope
                except ConnectionError as error:
                    self.cut_off.append(error)
                    await client.reconnect()
                await asyncio.sleep(self._pause)
