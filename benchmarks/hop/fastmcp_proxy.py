"""FastMCP's proxy in front of the echo server. Usage: fastmcp_proxy.py default|shared [PORT].

`default` is the documented one-liner. `shared` hands it a client that is already connected, which
spares it a session for each request and is its fastest form.
"""

import asyncio
import sys
from contextlib import nullcontext
from pathlib import Path

import uvloop
from fastmcp import Client
from fastmcp.client.transports import StdioTransport
from fastmcp.server import create_proxy


async def main(form, port=None):
    upstream = StdioTransport(sys.executable, ["-S", str(Path(__file__).with_name("echo.py"))])
    async with Client(upstream) if form == "shared" else nullcontext(upstream) as target:
        where = {"transport": "http", "host": "127.0.0.1", "port": int(port)} if port else {}
        await create_proxy(target).run_async(show_banner=False, log_level="ERROR", **where)


with asyncio.Runner(loop_factory=uvloop.new_event_loop) as runner:
    runner.run(main(*sys.argv[1:]))
