"""Runs the app on a socket, and drains it."""

import asyncio
import logging
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial

import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from toolsift.server.http.app import HttpApp

LINGER_SECONDS = 1
"""Closing an idle connection at once could cut off a request that is just on its way."""
MAX_HEAD_BYTES = 2**16
_LAST_REPLIES_SECONDS = 2

logger = logging.getLogger(__name__)


class _Protocol(HttpToolsProtocol):
    """httptools would keep headers of any length, and they come before sign-in."""

    _head_bytes: int | None = None

    def on_message_begin(self) -> None:
        self._head_bytes = 0
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._head_bytes = None
        super().on_headers_complete()

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        if self._head_bytes is not None and not self.transport.is_closing():
            self._head_bytes += len(data)
            if self._head_bytes > MAX_HEAD_BYTES:
                self.send_400_response(f"The URL and headers are over {MAX_HEAD_BYTES} bytes.")


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """uvicorn would raise the signal again, before the upstream servers are stopped."""
        yield

    async def refuse_connections(self, listening: socket.socket) -> None:
        """Those in the kernel's queue are served first: their clients may have sent a write."""
        queued = []
        with listening.dup() as spare, suppress(OSError):
            spare.setblocking(False)
            for server in self.servers:
                server.close()
            listening.close()
            while True:
                queued.append(spare.accept()[0])
        protocol = partial(_Protocol, self.config, self.server_state, {})
        for connection in queued:
            await asyncio.get_running_loop().connect_accepted_socket(protocol, connection)


async def serve_http(app: HttpApp, listening: socket.socket) -> None:
    """Serve until cancelled, and then drain. A second cancellation cuts the drain short."""
    config = uvicorn.Config(
        app,
        http=_Protocol,
        interface="asgi3",
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=75,
    )
    server = _Server(config)
    serving = asyncio.create_task(server.serve([listening]))
    try:
        await asyncio.shield(serving)
    finally:
        try:
            if server.started and not serving.done():
                await _drain(app, server, serving, listening)
        finally:
            server.should_exit = True
            app.gateway.end_streams()
            if unfinished := app.mcp.abandon():
                logger.warning("stopping with %d call(s) unfinished", unfinished)
            await asyncio.wait([serving], timeout=_LAST_REPLIES_SECONDS)
            serving.cancel()


async def _drain(
    app: HttpApp, server: _Server, serving: "asyncio.Task[None]", listening: socket.socket
) -> None:
    gateway = app.gateway
    settings = gateway.toolbox.config.http
    logger.info("draining. A second signal stops the gateway at once.")
    app.readiness.draining = True
    await asyncio.sleep(settings.drain_delay)
    await server.refuse_connections(listening)
    server.config.timeout_lame_duck = LINGER_SECONDS if server.server_state.connections else 0
    server.should_exit = True
    gateway.end_streams()
    with suppress(TimeoutError):
        async with asyncio.timeout(settings.drain_timeout):
            await asyncio.shield(serving)
            await gateway.until_answered()
