"""The transport to a FastMCP or official-SDK server that is an object in this process."""

import asyncio
import logging
import math
from collections.abc import Awaitable
from typing import Any

import anyio
from mcp.server.lowlevel import Server
from mcp.shared.message import SessionMessage
from mcp_types import jsonrpc_message_adapter

from toolsift import protocol
from toolsift.base.errors import InputError
from toolsift.base.jsonvalue import JsonObject
from toolsift.sources.mcp.routing import PendingCall, Router
from toolsift.sources.mcp.transport import Unreachable, is_cancellable

_EXIT_SECONDS = 5

logger = logging.getLogger(__name__)


def low_level(server: Any) -> Server[Any]:
    """The SDK's `Server` inside a `FastMCP` or an `MCPServer`. Neither has a public way to it."""
    inner = getattr(server, "_mcp_server", None) or getattr(server, "_lowlevel_server", server)
    if not isinstance(inner, Server):
        kind = type(server).__name__
        raise InputError(f"{kind} is not an MCP server. Give a FastMCP, MCPServer or Server object")
    return inner


class InProcessTransport:
    """Holds the task in which the server runs, lifespan and all, and the stream that feeds it."""

    kind = "stdio"
    stderr = ""

    def __init__(self, server: Any, router: Router) -> None:
        self.revision = ""
        self._server = server
        self._requests, self._inbox = anyio.create_memory_object_stream[Any](math.inf)
        self._dispatcher = protocol.Dispatcher(
            lambda _, method, params: router.answer(method, params), router.notice, post=self._post
        )
        self._serving: asyncio.Task[None] | None = None
        self._ending = "it stopped"

    @property
    def closed(self) -> bool:
        return self._dispatcher.closed

    async def open(self) -> None:
        try:
            self._serving = asyncio.create_task(self._serve(low_level(self._server)))
        except InputError as error:
            raise Unreachable(str(error)) from None

    async def _serve(self, server: Server[Any]) -> None:
        outbox, replies = anyio.create_memory_object_stream[SessionMessage](math.inf)

        async def pass_on() -> None:
            with replies:
                async for reply in replies:
                    line = reply.message.model_dump_json(by_alias=True, exclude_unset=True)
                    self._dispatcher.receive(line.encode())

        passing = asyncio.create_task(pass_on())
        try:
            await server.run(self._inbox, outbox, server.create_initialization_options())
        except Exception as error:
            logger.info("The server %s failed", server.name, exc_info=True)
            self._ending = f"it raised {type(error).__name__}: {error}"
        finally:
            outbox.close()
            await passing
            self._dispatcher.close()

    def _post(self, message: Any) -> None:
        if self.closed:
            return
        self._requests.send_nowait(SessionMessage(jsonrpc_message_adapter.validate_python(message)))

    def request(
        self, method: str, params: JsonObject, call: PendingCall | None = None
    ) -> Awaitable[JsonObject]:
        return self._dispatcher.request(method, params, cancellable=is_cancellable(method))

    async def notify(self, method: str) -> None:
        self._dispatcher.notify(method)

    async def ending(self) -> str:
        await self._dispatcher.wait_closed()
        return self._ending

    async def aclose(self) -> None:
        """The end of its input lets the server leave its lifespan in good order."""
        self._dispatcher.close()
        self._requests.close()
        if self._serving is not None:
            await asyncio.wait([self._serving], timeout=_EXIT_SECONDS)
            self._serving.cancel()
        self._inbox.close()
