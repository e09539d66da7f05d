"""The gateway on one pair of pipes, in whichever era the host speaks."""

import asyncio
import os
import stat
from collections.abc import Callable
from contextlib import suppress

from toolsift import protocol
from toolsift.base.caller import LOCAL, Caller
from toolsift.base.errors import ServerError, ToolsiftError
from toolsift.base.jsonvalue import JsonObject, as_object
from toolsift.protocol import revisions
from toolsift.protocol.messages import INVALID_PARAMS, INVALID_REQUEST
from toolsift.server.gateway import Gateway
from toolsift.server.host import HostLink, Request
from toolsift.server.notices import Listener
from toolsift.sources.mcp import McpSource
from toolsift.toolbox.instructions import ShownInstructions

MAX_REQUEST_BYTES = 32 * 2**20
# When its input ends, a host is leaving; but a file of requests has only just been read.
_GRACE_SECONDS = 3.0
_GRACE_SECONDS_FOR_FILE = 120.0


async def serve_stdio(
    gateway: Gateway, read_fd: int, write_fd: int, connection: "Connection | None" = None
) -> None:
    """Serve until the input ends. The descriptors are closed afterwards."""
    from_file = stat.S_ISREG(os.fstat(read_fd).st_mode)
    connection = connection or Connection(gateway)
    dispatcher = connection.dispatcher
    pipes = protocol.connect(dispatcher, read_fd, write_fd)
    try:
        await dispatcher.wait_closed()
        gateway.end_streams()
        await dispatcher.finish(_GRACE_SECONDS_FOR_FILE if from_file else _GRACE_SECONDS)
        dispatcher.close()
        await pipes.drain(_GRACE_SECONDS)
    finally:
        dispatcher.close()
        pipes.close()
        connection.close()


class Connection:
    def __init__(
        self, gateway: Gateway, ask_elsewhere: Callable[[Caller], Caller] | None = None
    ) -> None:
        self._gateway, self._ask_elsewhere = gateway, ask_elsewhere
        self.dispatcher = protocol.Dispatcher(
            self._answer, self._notice, answer_junk=True, max_line_bytes=MAX_REQUEST_BYTES
        )
        self.host_name = ""
        """What the host calls itself."""
        self._session: Listener | None = None
        self._shown: ShownInstructions = {}
        self._chores: set[asyncio.Task[None]] = set()

    def close(self) -> None:
        for chore in self._chores:
            chore.cancel()

    async def _answer(
        self, incoming: protocol.Incoming, method: str, params: JsonObject
    ) -> JsonObject:
        self.host_name = self.host_name or _host_name(params)
        if method == "initialize":
            return await self._initialize(params)
        session = None if revisions.has_envelope(params) else self._session
        if session is not None:
            client = session.client
        elif revisions.has_envelope(params) or method == "server/discover":
            client = revisions.client_of_envelope(params)
        elif method == "ping":
            return {}
        else:
            why = f"Send initialize first, or name the revision in _meta as {revisions.VERSION_KEY}"
            raise ServerError(INVALID_PARAMS, why)
        request = Request(incoming.request_id, method, params, client, self.dispatcher, LOCAL)
        request.shown, request.ask_elsewhere = self._shown, self._ask_elsewhere
        return await self._gateway.answer(request, session)

    async def _initialize(self, params: JsonObject) -> JsonObject:
        if self._session is not None:
            raise ServerError(INVALID_REQUEST, "This connection is already initialized")
        client = revisions.client_of_handshake(params)
        self._gateway.set_sole_host(HostLink(Request(0, "", {}, client, self.dispatcher, LOCAL)))
        self._session = Listener(client, LOCAL, self.dispatcher.notify)
        self._gateway.notices.add(self._session)
        return await self._gateway.welcome(client, LOCAL)

    def _notice(self, method: str, params: JsonObject) -> None:
        if method in ("notifications/initialized", "notifications/roots/list_changed"):
            for source in self._gateway.passthrough.sources.values():
                chore = asyncio.create_task(self._announce_roots(source))
                self._chores.add(chore)
                chore.add_done_callback(self._chores.discard)

    async def _announce_roots(self, source: McpSource) -> None:
        if self._session is not None and "roots" in self._session.client.capabilities:
            with suppress(ToolsiftError):
                await source.roots_changed()


def _host_name(params: JsonObject) -> str:
    info = params.get("clientInfo") or as_object(params.get("_meta")).get(revisions.CLIENT_INFO_KEY)
    return str(as_object(info).get("name", ""))[:100]
