"""The TypeScript SDK's reference server, on each of its transports."""

import asyncio
import os
import socket
import subprocess
from contextlib import contextmanager

import pytest

from tests import peers
from tests.sources.mcp.support import Client, call, context, names, raw_call, until
from toolsift.base.caller import LOCAL

# It has no option for its address.
ON_LOOPBACK = """data:text/javascript,import net from "node:net";
const listen = net.Server.prototype.listen;
net.Server.prototype.listen = function (port, ...rest) {
  return listen.call(this, port, "127.0.0.1", ...rest);
};"""


@contextmanager
def serving(transport, port):
    entry = peers.server("everything", transport)
    command = [entry["command"], "--import", ON_LOOPBACK, *entry["args"]]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env={**os.environ, "PORT": str(port)}, **quiet) as process:
        try:
            yield
        finally:
            process.kill()


def is_open(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


async def check_everything(source):
    client = Client("elicitation", "sampling")
    assert await call(source, "echo", message="hi") == "Echo: hi"
    await call(source, "trigger-long-running-operation", client.caller, duration=0.1, steps=2)
    assert client.progress == [1, 2]
    for tool, arguments in (("sampling", {"prompt": "hi"}), ("elicitation", {})):
        name = f"trigger-{tool}-request"
        await until(lambda name=name: name in names(source))
        assert not (await raw_call(source, name, client.caller, **arguments)).get("isError")
    assert len(client.questions) == 2
    assert all(map(source.listing, ("prompts", "resources", "resourceTemplates")))


async def test_on_stdio(connect):
    await check_everything(await connect(peers.server("everything")))


@pytest.mark.parametrize(("transport", "path"), [("streamableHttp", "/mcp"), ("sse", "/sse")])
async def test_over_http_and_after_a_restart(connect, transport, path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with serving(transport, port):
        await until(lambda: is_open(port))
        source = await connect({"url": f"http://127.0.0.1:{port}{path}"})
        await check_everything(source)
    with serving(transport, port):
        await until(lambda: is_open(port))
        [echo] = [tool for tool in source.server.tools if tool.local_name == "echo"]
        as_writes = (
            source.call(echo, {"message": "a"}, context(LOCAL, repeatable=False)) for _ in range(3)
        )
        assert not any(result.get("isError") for result in await asyncio.gather(*as_writes))
