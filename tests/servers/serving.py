"""Serves an ASGI app on loopback, in a thread."""

import asyncio
import socket
import threading
import time

import uvicorn


class Served:
    """`make_app(origin)` is called at each start, so a restart loses all state but the port."""

    def __init__(self, make_app, **uvicorn_options):
        self._make_app = make_app
        self._options = uvicorn_options
        self._thread = None
        self.port = 0

    @property
    def origin(self):
        return f"{'https' if 'ssl_certfile' in self._options else 'http'}://127.0.0.1:{self.port}"

    def start(self):
        listener = socket.create_server(("127.0.0.1", self.port))
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.port = listener.getsockname()[1]
        self.app = self._make_app(self.origin)
        config = uvicorn.Config(
            self.app,
            log_config=None,
            interface="asgi3",
            timeout_graceful_shutdown=0.1,
            **self._options,
        )
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._run, args=(listener,), daemon=True)
        self._thread.start()
        while not self._server.started:
            assert self._thread.is_alive(), "the server did not start"
            time.sleep(0.005)
        return self

    def _run(self, listener):
        async def serve():
            self._loop = asyncio.get_running_loop()
            await self._server.serve([listener])

        asyncio.run(serve())

    @property
    def connections(self):
        return len(self._server.server_state.connections)

    def cut_connections(self):
        def cut():
            for connection in list(self._server.server_state.connections):
                connection.transport.abort()

        self._loop.call_soon_threadsafe(cut)

    def stop(self):
        if self._thread is not None:
            self.cut_connections()
            self._server.should_exit = True
            self._thread.join()
            self._thread = None

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()
