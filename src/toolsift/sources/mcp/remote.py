"""Streamable HTTP and the older SSE, on the SDK's transports."""

import asyncio
import contextvars
import logging
from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from typing import Any

import anyio
import httpx2
import orjson
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.dispatcher import CallOptions
from mcp.shared.exceptions import ConnectionClosedError, MCPError
from mcp.shared.jsonrpc_dispatcher import JSONRPCDispatcher
from mcp_types import JSONRPCNotification

from toolsift.base.errors import ServerError, SourceError
from toolsift.base.jsonvalue import JsonObject
from toolsift.config.sections.server import ServerSettings
from toolsift.protocol import UnreadableReply
from toolsift.protocol.messages import CONNECTION_CLOSED, INVALID_PARAMS, PARSE_ERROR
from toolsift.sources.mcp import channel
from toolsift.sources.mcp.call import Call
from toolsift.sources.mcp.changes import LIST_NOTICES
from toolsift.sources.mcp.channel import Dropped, Unreachable, is_cancellable
from toolsift.sources.mcp.headers import headers_for
from toolsift.sources.mcp.httpclient import FORGOTTEN, Failed, HttpClient, current_call
from toolsift.sources.mcp.relay import Relay
from toolsift.sources.mcp.waiting import within

_GOODBYE_SECONDS = 2

logger = logging.getLogger(__name__)

# These log tracebacks, whole messages and URLs with keys in them. We report each failure ourselves.
_ours = contextvars.ContextVar("toolsift_transport", default=False)
for _name in ("mcp.client.streamable_http", "mcp.client.sse", "httpx2"):
    logging.getLogger(_name).addFilter(lambda _: not _ours.get())


class Remote:
    stderr = ""

    def __init__(
        self,
        name: str,
        settings: ServerSettings,
        relay: Relay,
        transport: str,
    ) -> None:
        self.transport = transport
        self.revision = ""
        self._name = name
        self._settings = settings
        self._relay = relay
        self._dispatcher: JSONRPCDispatcher[Any]
        self._incoming: Any = None
        self._runner: asyncio.Task[None] | None = None
        self._scope = anyio.CancelScope()
        self._opened = asyncio.Event()
        self._stop = asyncio.Event()
        self._failure: SourceError | None = None

    @property
    def closed(self) -> bool:
        return self._stop.is_set()

    async def open(self) -> None:
        self._runner = asyncio.create_task(self._run(), context=contextvars.Context())
        await self._opened.wait()
        if self.closed:
            raise self._failure or Dropped("it closed the connection", written=False)

    async def _run(self) -> None:
        """The SDK's transports must be entered and left in one task."""
        _ours.set(True)
        try:
            with self._scope:
                await self._serve()
        except Exception as error:
            self._failure = _cause_of(error)
        finally:
            self._stop.set()
            self._opened.set()

    async def _serve(self) -> None:
        client = await anyio.to_thread.run_sync(self._client, abandon_on_cancel=True)
        async with AsyncExitStack() as stack:
            if self.transport == "http":
                await stack.enter_async_context(client)
            self._incoming, outgoing = await stack.enter_async_context(self._streams(client))
            self._dispatcher = JSONRPCDispatcher(self._incoming, outgoing)
            async with anyio.create_task_group() as tasks:
                await tasks.start(self._dispatch)
                self._opened.set()
                await self._stop.wait()
                tasks.cancel_scope.cancel()

    async def _dispatch(self, *, task_status: Any) -> None:
        await self._dispatcher.run(self._answer, _ignore, self._notice, task_status=task_status)
        self._stop.set()

    def _client(self) -> HttpClient:
        return HttpClient(
            self._name,
            self._settings,
            self.transport,
            on_gap=self._missed_notices,
            on_session_lost=self._lose_session,
            on_token=self._mask,
        )

    def _streams(self, client: HttpClient) -> AbstractAsyncContextManager[Any]:
        url, limit = self._settings.url or "", channel.MAX_MESSAGE_BYTES
        if self.transport == "sse":
            return sse_client(
                url, httpx_client_factory=lambda *_, **__: client, max_sse_event_size=limit
            )
        return streamable_http_client(
            url, http_client=client, max_sse_event_size=limit, keep_open_on_network_error=True
        )

    def _mask(self, token: str) -> None:
        self._relay.masker.rotate(self._name, token)

    def _missed_notices(self) -> None:
        for method in LIST_NOTICES:
            self._relay.notice(method, {})

    def _lose_session(self) -> None:
        # Calls in flight learn it from their own replies, which also say that they did not run.
        if self._relay.idle.is_set():
            self._failure = Dropped(FORGOTTEN, written=False)
            self._stop.set()

    async def _answer(self, _: object, method: str, params: Mapping[str, Any] | None) -> JsonObject:
        try:
            return await self._relay.answer(method, dict(params or {}), current_call.get())
        except ServerError as error:
            raise MCPError(error.code, str(error), error.data) from None

    def _notice(self, method: str, params: Mapping[str, Any] | None) -> bool:
        related = self._incoming.last_context.get(current_call)
        self._relay.notice(method, dict(params or {}), related)
        return True

    async def request(
        self, method: str, params: JsonObject, call: Call | None = None
    ) -> JsonObject:
        if self.closed:
            raise Dropped("it closed the connection", written=False)
        _check_sendable(params)
        options: CallOptions = {
            "headers": headers_for(method, params, self.revision, call.tool if call else None),
            "cancel_on_abandon": is_cancellable(method),
        }
        marks = _ours.set(True), current_call.set(call)
        try:
            return await self._dispatcher.send_raw_request(method, params, options)
        except Failed as failure:
            raise failure.error from None
        except MCPError as error:
            raise _translated(error) from None
        finally:
            _ours.reset(marks[0])
            current_call.reset(marks[1])

    async def notify(self, method: str) -> None:
        headers = headers_for(method, {}, self.revision, None)
        mark = _ours.set(True)
        try:
            await self._dispatcher.notify(method, None, {"headers": headers})
        finally:
            _ours.reset(mark)

    async def ending(self) -> str:
        await self._stop.wait()
        return str(self._failure or "it closed the connection")

    async def aclose(self) -> None:
        if self._runner is None:
            return
        self._stop.set()
        # An open one gets a moment to end its session on the server.
        if not (self._opened.is_set() and await within(_GOODBYE_SECONDS, self._ended())):
            self._scope.cancel()
            await self._ended()

    async def _ended(self) -> None:
        if self._runner is not None:
            await asyncio.wait([self._runner])


async def _ignore(*_: object) -> None:
    pass


def _check_sendable(params: JsonObject) -> None:
    """What the SDK cannot encode would end the connection for everyone."""
    try:
        orjson.dumps(params)
    except orjson.JSONEncodeError:
        try:
            message = JSONRPCNotification(jsonrpc="2.0", method="", params=params)
            httpx2.Request("POST", "/", json=message.model_dump(mode="json"))
        except ValueError:
            why = "The arguments are nested too deeply, or hold half of a surrogate pair."
            raise ServerError(INVALID_PARAMS, why) from None


def _translated(error: MCPError) -> SourceError:
    """Tell the server's own errors from those that the SDK makes up in their shape."""
    if isinstance(error, ConnectionClosedError):
        return Dropped("the connection broke before its reply", written=True)
    if error.code == PARSE_ERROR and error.message.startswith("Failed to parse"):
        return UnreadableReply("its reply is not valid JSON-RPC")
    if error.code == CONNECTION_CLOSED and error.message.startswith("SSE stream failed"):
        return UnreadableReply(channel.too_long())
    return ServerError(error.code, error.message, error.data)


def _cause_of(error: BaseException) -> SourceError:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, Failed):
        return error.error
    if isinstance(error, SourceError):
        return error
    if isinstance(error, httpx2.InvalidURL):
        return Unreachable("its `url` is not a valid URL. Correct it")
    logger.debug("A transport failed", exc_info=error)
    return Unreachable(f"it does not speak MCP there ({type(error).__name__}). Check its `url`")
