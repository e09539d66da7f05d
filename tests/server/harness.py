"""Gateways for tests, in this process or as `toolsift serve`, and clients for them."""

import asyncio
import json
import os
import re
import socket
import subprocess
import sys
import time
from contextlib import asynccontextmanager, contextmanager, suppress

import anyio
import httpx2
from mcp import Client
from mcp.shared.message import SessionMessage
from mcp_types import jsonrpc_message_adapter
from prometheus_client.parser import text_string_to_metric_families

from tests.servers import scripted_entry
from toolsift import protocol
from toolsift.config import Config
from toolsift.server.access.keys import create_key
from toolsift.server.address import Address
from toolsift.server.gateway import Gateway
from toolsift.server.http import listen
from toolsift.server.http.app import HttpApp
from toolsift.server.stdio import serve_stdio
from toolsift.toolbox import Toolbox

META = "io.modelcontextprotocol/"
MODERN = "2026-07-28"
LEGACY = "2025-11-25"
ERAS = ("legacy", "modern")
DEADLINE = 60
SERVE = [sys.executable, "-m", "toolsift", "serve"]
KEYS = {"keys": True}

listen.LINGER_SECONDS = 0  # A second for each gateway in this process would add up.


def scripted(era="legacy", **options):
    return {**scripted_entry(era=era, **options), "protocol": era}


def toolbox_of(servers, **config):
    return Toolbox(Config.model_validate({"mcpServers": servers, **config}))


@asynccontextmanager
async def gateway(servers, *, replicated=False, wait=True, **config):
    async with toolbox_of(servers, **config) as toolbox:
        if wait:
            await toolbox.ready(index=False)
        served = Gateway(toolbox, replicated=replicated)
        try:
            yield served
        finally:
            served.close()


async def until(condition, pause=0.01):
    async with asyncio.timeout(DEADLINE):
        while not (value := condition()):
            await asyncio.sleep(pause)
    return value


async def eventually(ask, expected):
    async with asyncio.timeout(DEADLINE):
        while await ask() != expected:
            await asyncio.sleep(0.02)


def envelope(capabilities=None, **more):
    declared = {META + "clientCapabilities": capabilities or {}}
    return {META + "protocolVersion": MODERN, **declared, **more}


def text_of(result):
    return "\n".join(block["text"] for block in result["content"] if block["type"] == "text")


class Raw:
    """A client that sees the wire as it is. `answer` replies to the gateway's requests."""

    def __init__(self, version, capabilities, answer):
        self.version, self.capabilities, self._answer = version, capabilities or {}, answer
        self.notices, self.asked = [], []
        self.wire = protocol.Dispatcher(
            self._on_request, lambda *notice: self.notices.append(notice)
        )

    async def _on_request(self, incoming, method, params):
        self.asked.append((method, params))
        return self._answer

    async def request(self, method, params=None, meta=None, **options):
        meta = envelope(self.capabilities, **meta or {}) if self.version == MODERN else meta
        params = {**(params or {}), **({"_meta": meta} if meta else {})}
        return await self.wire.request(method, params, timeout=DEADLINE, **options)

    async def tool(self, name, arguments, /, **params):
        return await self.request("tools/call", {"name": name, "arguments": arguments, **params})

    async def call(self, name, arguments=None, /, **params):
        target = {"name": name, "arguments": arguments or {}}
        return await self.tool("call_write_tool", target, **params)

    async def names(self):
        return [tool["name"] for tool in (await self.request("tools/list"))["tools"]]

    def heard(self, method):
        return [params for name, params in self.notices if name == f"notifications/{method}"]


@asynccontextmanager
async def _stdio_socket(served):
    ours, theirs = socket.socketpair()
    descriptor = theirs.detach()
    serving = asyncio.create_task(serve_stdio(served, descriptor, os.dup(descriptor)))
    try:
        with ours:
            yield ours
    finally:
        serving.cancel()
        with suppress(asyncio.CancelledError):
            await serving


@asynccontextmanager
async def raw(served, version=LEGACY, capabilities=None, answer=None):
    version = {"legacy": LEGACY, "modern": MODERN}.get(version, version)
    async with _stdio_socket(served) as ours:
        client = Raw(version, capabilities, answer)
        pipes = protocol.connect(client.wire, os.dup(ours.fileno()), os.dup(ours.fileno()))
        try:
            if version not in (MODERN, None):
                hello = {"protocolVersion": version, "capabilities": client.capabilities}
                client.welcome = await client.request("initialize", hello)
                client.wire.notify("notifications/initialized")
            yield client
        finally:
            client.wire.close()
            pipes.close()


@asynccontextmanager
async def hosted(served):
    """The app, and the task that a signal would cancel."""
    with Address.parse("127.0.0.1:0").listen() as listening:
        app = HttpApp(served, f"http://127.0.0.1:{listening.getsockname()[1]}/mcp")
        serving = asyncio.create_task(listen.serve_http(app, listening))
        try:
            yield app, serving
        finally:
            if not serving.cancelling():  # A second signal would cut the drain short.
                serving.cancel()
            with suppress(asyncio.CancelledError):
                await serving
            await app.aclose()


@asynccontextmanager
async def http(served):
    """The URL of the gateway."""
    async with hosted(served) as (app, _):
        yield app.url


def bearer(token):
    return {"authorization": f"Bearer {token}"}


def key_for(served, user, *groups):
    """The header that signs this user in."""
    return bearer(create_key(served.toolbox.store, user, groups)[0])


class Web(httpx2.AsyncClient):
    """Plain HTTP requests, each with the headers that its era asks for."""

    def __init__(self):
        accept = {"accept": "application/json, text/event-stream"}
        super().__init__(headers=accept, timeout=DEADLINE, trust_env=False, verify=False)

    async def initialize(self, url, capabilities=None, version=LEGACY, **headers):
        hello = {"protocolVersion": version, "capabilities": capabilities or {}}
        response = await self.post(url, json=rpc("initialize", hello), headers=headers)
        return {**headers, "mcp-session-id": response.headers["mcp-session-id"]}

    def modern(self, method, params, capabilities=None, **headers):
        name = params.get("name") or params.get("uri")
        routing = {"mcp-protocol-version": MODERN, "mcp-method": method}
        return {
            "json": rpc(method, {**params, "_meta": envelope(capabilities)}),
            "headers": routing | ({"mcp-name": name} if name else {}) | headers,
        }

    async def tool(self, url, params, **headers):
        """The result of a call that the gateway admits."""
        response = await self.post(url, **self.modern("tools/call", params, **headers))
        return response.json()["result"]

    async def status(self, url, **headers):
        return (await self.post(url, **self.modern("tools/list", {}, **headers))).status_code

    def listen(self, url, **headers):
        wanted = {"notifications": {"toolsListChanged": True}}
        return self.stream("POST", url, **self.modern("subscriptions/listen", wanted, **headers))

    async def metrics(self, url, **headers):
        """Each sample's value, by its name and the values of its labels in their order."""
        text = (await self.get(url.replace("/mcp", "/metrics"), headers=headers)).text
        return {
            (sample.name, *(value for _, value in sorted(sample.labels.items()))): sample.value
            for family in text_string_to_metric_families(text)
            for sample in family.samples
        }


def rpc(method, params=None, id=1):
    return {"jsonrpc": "2.0", "id": id, "method": method, "params": params or {}}


def calling(name, **arguments):
    return {"name": "call_write_tool", "arguments": {"name": name, "arguments": arguments}}


def searching(query):
    return {"name": "search_tools", "arguments": {"query": query}}


async def events(response):
    async for line in response.aiter_lines():
        if line.startswith("data:"):
            yield json.loads(line[5:])


@asynccontextmanager
async def _sdk_streams(ours):
    reader, writer = await asyncio.open_connection(sock=ours, limit=2**26)
    to_client, client_reads = anyio.create_memory_object_stream(0)
    client_writes, from_client = anyio.create_memory_object_stream(0)

    async def read():
        with to_client, suppress(anyio.BrokenResourceError):
            async for line in reader:
                await to_client.send(SessionMessage(jsonrpc_message_adapter.validate_json(line)))

    async def write():
        with from_client:
            async for sent in from_client:
                text = sent.message.model_dump_json(by_alias=True, exclude_unset=True)
                writer.write(text.encode() + b"\n")

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(read)
        tasks.start_soon(write)
        yield client_reads, client_writes
        tasks.cancel_scope.cancel()
    writer.close()


@asynccontextmanager
async def sdk(served, era="legacy", transport="stdio", **options):
    """The official client."""
    async with http(served) if transport == "http" else _stdio_socket(served) as end:
        mode = "legacy" if era == "legacy" else "auto"
        target = end if transport == "http" else _sdk_streams(end)
        async with Client(target, mode=mode, **options) as client:
            assert client.protocol_version == (LEGACY if era == "legacy" else MODERN)
            yield client


def write_config(folder, servers, **config):
    path = folder / "toolsift.json"
    path.write_text(json.dumps({"mcpServers": servers, **config}))
    return str(path)


@contextmanager
def http_process(folder, *arguments, env=None):
    """`toolsift serve --http`, as its URL and its process."""
    log = folder / "serve.log"
    with log.open("w") as stderr:
        command = [*SERVE, *arguments, "--http", "127.0.0.1:0"]
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=stderr, env=env)
    try:
        deadline = time.monotonic() + DEADLINE
        while not (found := re.search(r"serving MCP at (\S+/mcp)", log.read_text())):
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.02)
        yield found[1], process
    finally:
        process.terminate()
        process.wait(DEADLINE)
