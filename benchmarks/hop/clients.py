"""Clients so light that what they time is the other end."""

import asyncio
import itertools
import os
import subprocess
from contextlib import asynccontextmanager

import httptools

from toolsift import protocol
from toolsift.base.jsonvalue import decode, encode
from toolsift.protocol import messages
from toolsift.protocol.revisions import CAPABILITIES_KEY, VERSION_KEY

LEGACY = "2025-11-25"
MODERN = "2026-07-28"
WHO = {"name": "benchmark", "version": "1"}


class Client:
    def __init__(self, revision):
        self.revision = revision

    async def greet(self):
        if self.revision == MODERN:
            await self.request("server/discover", {})
            return
        hello = {"protocolVersion": self.revision, "capabilities": {}, "clientInfo": WHO}
        await self.request("initialize", hello)
        await self.notify("notifications/initialized")

    def enveloped(self, params):
        if self.revision != MODERN:
            return params
        return {**params, "_meta": {VERSION_KEY: MODERN, CAPABILITIES_KEY: {}}}


class StdioClient(Client):
    def __init__(self, revision, process):
        super().__init__(revision)
        self.process = process
        self.wire = protocol.Dispatcher(None, lambda method, params: None)

    async def request(self, method, params):
        return await self.wire.request(method, self.enveloped(params))

    async def notify(self, method):
        self.wire.notify(method)


@asynccontextmanager
async def over_stdio(command, revision):
    there, back = os.pipe(), os.pipe()
    process = subprocess.Popen(command, stdin=there[0], stdout=back[1])
    os.close(there[0])
    os.close(back[1])
    client = StdioClient(revision, process)
    pipes = protocol.connect(client.wire, back[0], there[1])
    try:
        await client.greet()
        yield client
    finally:
        pipes.close()
        await asyncio.to_thread(process.wait)


class HttpClient(Client):
    """One kept-alive connection, and in the legacy era one session."""

    def __init__(self, revision, port, key, reader, writer):
        super().__init__(revision)
        self._reader, self._writer = reader, writer
        self._parser = httptools.HttpResponseParser(self)
        self._numbers = itertools.count(1)
        self._head = (
            f"POST /mcp HTTP/1.1\r\nhost: 127.0.0.1:{port}\r\ncontent-type: application/json\r\n"
            f"accept: application/json, text/event-stream\r\nmcp-protocol-version: {revision}\r\n"
        )
        if key:
            self._head += f"authorization: Bearer {key}\r\n"

    @classmethod
    async def connect(cls, port, revision, key=None):
        client = cls(revision, port, key, *await asyncio.open_connection("127.0.0.1", port))
        await client.greet()
        return client

    def close(self):
        self._writer.close()

    async def request(self, method, params):
        message = messages.request(next(self._numbers), method, self.enveloped(params))
        body = await self._post(message)
        return decode(body if body.startswith(b"{") else body.rpartition(b"\ndata:")[2])["result"]

    async def notify(self, method):
        await self._post(messages.notification(method))

    async def listen(self):
        """Turn this connection into its session's stream of notices."""
        self._writer.write(f"GET{self._head.removeprefix('POST')}\r\n".encode())
        if b" 200 " not in (status := await self._reader.readline()):
            raise ConnectionError(status)

    async def _post(self, message):
        body, head = encode(message), f"{self._head}mcp-method: {message['method']}\r\n"
        if name := message.get("params", {}).get("name"):
            head += f"mcp-name: {name}\r\n"
        self._writer.write(f"{head}content-length: {len(body)}\r\n\r\n".encode() + body)
        self._body, self._complete = b"", False
        while not self._complete:
            if not (data := await self._reader.read(2**16)):
                raise ConnectionError("the server hung up")
            self._parser.feed_data(data)
        if (status := self._parser.get_status_code()) >= 400:
            raise ConnectionError(f"{status}: {self._body[:300]!r}")
        return self._body

    def on_header(self, name, value):
        if name.lower() == b"mcp-session-id" and "mcp-session-id" not in self._head:
            self._head += f"mcp-session-id: {value.decode()}\r\n"

    def on_body(self, body):
        self._body += body

    def on_message_complete(self):
        self._complete = True
