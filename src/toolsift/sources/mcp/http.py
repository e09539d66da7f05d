"""The two transports over HTTP: Streamable HTTP, and the legacy HTTP+SSE.

Both POST each message in a task of its own. With Streamable HTTP the response carries the reply,
and whatever the server says or asks about that request; a legacy session has one more stream, a
GET, for the rest. With HTTP+SSE one GET carries everything. All of it goes to a `Dispatcher`.
"""

import asyncio
import json
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from contextvars import Context, ContextVar
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import anyio
import httpx2
import orjson
from mcp.shared import inbound

from toolsift.base.errors import ServerError, SignInRequired, SourceError
from toolsift.base.jsonvalue import JsonObject, as_object, encode
from toolsift.base.tasks import BackgroundTasks
from toolsift.catalog import Tool
from toolsift.config.sections.server import ServerSettings
from toolsift.protocol import Dispatcher, UnreadableReply, messages
from toolsift.protocol.lines import LARGE_BYTES, Large
from toolsift.protocol.messages import INVALID_PARAMS, RequestId
from toolsift.protocol.revisions import VERSION_KEY, has_envelope
from toolsift.results.wire import read_large_reply
from toolsift.sources.mcp.changes import LIST_NOTICES
from toolsift.sources.mcp.httpclient import (
    BROKE,
    EVENT_STREAM,
    FORGOTTEN,
    SESSION_ID,
    EventReader,
    HttpClient,
    media_type,
    mended,
    read_body,
    read_parts,
)
from toolsift.sources.mcp.routing import PendingCall, Router
from toolsift.sources.mcp.transport import Dropped, Unreachable, is_cancellable

_GOODBYE_SECONDS = 2
_LINGER_SECONDS = 1
_LONGEST_PAUSE_SECONDS = 60
_STREAM_ATTEMPTS = 2
_PASSING = (429, 502, 503, 504)
_CLOSED = "it closed the connection"
_JSON = "application/json"
_POST_HEADERS = {"accept": f"{_JSON}, {EVENT_STREAM}", "content-type": _JSON}

logger = logging.getLogger(__name__)


@dataclass(slots=True)
class _Exchange:
    """The request that a task sends, or whose reply stream it reads."""

    call: PendingCall | None = None
    scope: anyio.CancelScope = field(default_factory=anyio.CancelScope)


_exchange: ContextVar[_Exchange] = ContextVar("exchange")


def _related_call() -> PendingCall | None:
    exchange = _exchange.get(None)
    return exchange.call if exchange else None


class HttpTransport:
    """Holds the HTTP client, the server's session id, and the tasks that have a stream open.

    Tasks are ended through anyio's cancel scopes, which let a token refresh finish: one that is
    cut short can lose a rotating refresh token.
    """

    stderr = ""

    def __init__(self, name: str, settings: ServerSettings, router: Router, kind: str) -> None:
        self.kind = kind
        self.revision = ""
        self._name = name
        self._settings = settings
        self._relay = router
        self._dispatcher = Dispatcher(
            lambda _, method, params: router.answer(method, params, _related_call()),
            lambda method, params: router.notice(method, params, _related_call()),
            post=self._post_soon,
            read_large=read_large_reply,
        )
        self._client: HttpClient
        self._endpoint = settings.url or ""
        self._session_id = ""
        self._tasks = BackgroundTasks()
        self._scopes: set[anyio.CancelScope] = set()
        self._needs_closing = False
        self._failure: SourceError | None = None

    @property
    def closed(self) -> bool:
        return self._dispatcher.closed

    async def open(self) -> None:
        mask = partial(self._relay.masker.rotate, self._name)
        self._client = await asyncio.to_thread(HttpClient, self._name, self._settings, mask)
        self._needs_closing = True
        if self.kind == "sse":
            opened = asyncio.Event()
            self._start(partial(self._read_sse, opened), context=Context())
            await opened.wait()
            if self._failure is not None:
                raise self._failure

    async def request(
        self, method: str, params: JsonObject, call: PendingCall | None = None
    ) -> JsonObject:
        if self.closed:
            raise Dropped(_CLOSED, written=False)
        modern = has_envelope(params)
        exchange = _Exchange(call)
        mark = _exchange.set(exchange)
        try:
            cancellable = not modern and is_cancellable(method)
            return await self._dispatcher.request(method, params, cancellable=cancellable)
        except asyncio.CancelledError:
            if modern:  # To close the stream is to cancel.
                exchange.scope.cancel()
            raise
        finally:
            _exchange.reset(mark)
            # A stream that ends by itself leaves its socket fit for use. Some never end.
            exchange.scope.deadline = anyio.current_time() + _LINGER_SECONDS

    async def notify(self, method: str) -> None:
        sending = self._post_soon(messages.notification(method))
        if method == "notifications/initialized":
            await asyncio.wait([sending])  # No request may overtake it.
            if self._session_id:
                self._start(self._read_notices, context=Context())

    def _start(
        self,
        work: Callable[[], Awaitable[None]],
        scope: anyio.CancelScope | None = None,
        context: Context | None = None,
    ) -> "asyncio.Task[None]":
        scope = scope or anyio.CancelScope()

        async def run() -> None:
            with scope:
                if not self.closed:
                    await work()

        self._scopes.add(scope)
        task = self._tasks.start(run(), context=context)
        task.add_done_callback(lambda _: self._scopes.discard(scope))
        return task

    def _headers(self) -> dict[str, str]:
        headers = {SESSION_ID: self._session_id, inbound.MCP_PROTOCOL_VERSION_HEADER: self.revision}
        return {name: value for name, value in headers.items() if value}

    def _post_soon(self, message: Any) -> "asyncio.Task[None]":
        headers = _POST_HEADERS | self._headers()
        if "method" not in message or "id" not in message:
            return self._start(partial(self._post_one_way, message, encode(message), headers))
        exchange = _exchange.get()
        headers |= _mirrored_headers(message, exchange.call.tool if exchange.call else None)
        work = partial(self._post_request, message, _encode_request(message), headers)
        return self._start(work, exchange.scope)

    async def _post_one_way(self, message: Any, body: bytes, headers: dict[str, str]) -> None:
        """A notification, or the answer to the server's question."""
        try:
            async with self._client.open("POST", self._endpoint, headers, body, brief=True) as got:
                self._client.check(got, await read_body(got), sse=self.kind == "sse")
        except SourceError as error:
            logger.debug("%s did not take a message: %s", self._name, type(error).__name__)
            if isinstance(error, SignInRequired) and as_object(message).get("result"):
                self._end(error)  # The server would wait for it for ever.

    async def _post_request(
        self, message: JsonObject, body: bytes, headers: dict[str, str]
    ) -> None:
        request_id, sse = message["id"], self.kind == "sse"
        waiting = partial(self._dispatcher.is_waiting, request_id)
        events = EventReader()
        try:
            async with self._client.open("POST", self._endpoint, headers, body, waiting) as got:
                if got.is_success and message["method"] == "initialize" and not sse:
                    self._session_id = got.headers.get(SESSION_ID, "")
                if got.is_success and media_type(got) == EVENT_STREAM and not sse:
                    await self._read_events(got, events, request_id)
                else:
                    reply = await read_parts(got)
                    if not got.is_success:
                        self._client.check(got, mended(b"".join(reply)), sse=sse)
                    if sse:
                        return
                    if (media := media_type(got)) != _JSON:
                        raise UnreadableReply(
                            f"it answered with {media[:60] or 'no content'}, which is not MCP. "
                            "Check its `url`"
                        )
                    self._receive(reply, request_id)
            await self._resume(events, request_id)
        except SourceError as error:
            self._dispatcher.fail(request_id, error)

    async def _read_events(
        self, response: httpx2.Response, events: EventReader, reply_to: RequestId | None = None
    ) -> None:
        async for kind, data in events.read(response):
            if kind == "message":
                self._receive(data, reply_to)

    def _receive(self, parts: list[bytes], reply_to: RequestId | None = None) -> None:
        """A large result stays in its parts, for a thread to read."""
        if sum(map(len, parts)) <= LARGE_BYTES or not self._dispatcher.hand_over(Large(parts)):
            self._dispatcher.receive(mended(b"".join(parts)), reply_to)

    async def _resume(self, events: EventReader, request_id: RequestId) -> None:
        """Ask for the rest of a reply stream that ended early, if its events had ids."""
        failures = 0
        while self._dispatcher.is_waiting(request_id):
            if not events.last_id or failures == _STREAM_ATTEMPTS:
                raise Dropped(BROKE, written=True)
            await asyncio.sleep(events.retry_seconds)
            failures += 1
            try:
                headers = self._headers() | events.headers()
                async with self._client.open("GET", self._endpoint, headers) as got:
                    if got.is_success and media_type(got) == EVENT_STREAM:
                        failures = 0
                        await self._read_events(got, events, request_id)
            except UnreadableReply:
                raise
            except SourceError:
                pass  # However this one failed, the request itself was sent.

    async def _read_notices(self) -> None:
        """Hold a legacy session's stream of notices open, through breaks and outages."""
        events = EventReader()
        was_open, refusals, pause = False, 0, 0.0
        while refusals < _STREAM_ATTEMPTS:
            missed, pause = bool(pause), min(max(pause * 2, 1), _LONGEST_PAUSE_SECONDS)
            with suppress(SourceError):
                headers = self._headers() | events.headers()
                async with self._client.open("GET", self._endpoint, headers) as got:
                    if got.is_success and media_type(got) == EVENT_STREAM:
                        was_open, refusals, pause = True, 0, 0
                        for method in LIST_NOTICES if missed else ():
                            self._relay.notice(method, {})
                        await self._read_events(got, events)
                    elif got.status_code == 405:
                        return
                    elif was_open and got.status_code in (400, 404) and self._relay.idle.is_set():
                        # Calls in flight learn it from their replies, which say that none ran.
                        self._end(Dropped(FORGOTTEN, written=False))
                        return
                    elif got.status_code not in _PASSING:
                        refusals += 1
            await asyncio.sleep(pause or events.retry_seconds)

    async def _read_sse(self, opened: asyncio.Event) -> None:
        """The one stream of HTTP+SSE. Its first event says where to POST."""
        events = EventReader()
        try:
            async with self._client.open("GET", self._endpoint, events.headers()) as got:
                if not got.is_success:
                    self._client.check(got, await read_body(got), sse=True)
                if media_type(got) != EVENT_STREAM:
                    raise Unreachable("it does not speak MCP there. Check its `url`")
                async for kind, data in events.read(got):
                    if kind == "endpoint":
                        self._endpoint = self._client.on_origin(
                            b"".join(data).decode(errors="replace")
                        )
                        opened.set()
                    elif kind == "message":
                        self._receive(data)
        except SourceError as error:
            self._end(error)
        finally:
            self._end(Dropped(_CLOSED, written=False))
            opened.set()

    def _end(self, failure: SourceError) -> None:
        self._failure = self._failure or failure
        self._dispatcher.close()

    async def ending(self) -> str:
        await self._dispatcher.wait_closed()
        return str(self._failure)

    async def aclose(self) -> None:
        self._end(Dropped(_CLOSED, written=False))
        if not self._needs_closing:
            return
        self._needs_closing = False
        try:
            if self._session_id:
                with anyio.move_on_after(_GOODBYE_SECONDS), suppress(SourceError):
                    async with self._client.open("DELETE", self._endpoint, self._headers()):
                        pass
        finally:
            for scope in self._scopes:
                scope.cancel()
            await self._tasks.wait()
            await self._client.aclose()


def _encode_request(message: JsonObject) -> bytes:
    try:
        return orjson.dumps(message)
    except orjson.JSONEncodeError:
        try:
            json.dumps(message, ensure_ascii=False).encode()
        except (ValueError, RecursionError):
            why = "The arguments are nested too deeply, or hold half of a surrogate pair."
            raise ServerError(INVALID_PARAMS, why) from None
        return encode(message)


def _mirrored_headers(request: JsonObject, tool: Tool | None) -> dict[str, str]:
    """The headers that repeat parts of a modern request, by the SDK's rules."""
    method, params = request["method"], request.get("params", {})
    if (revision := as_object(params.get("_meta")).get(VERSION_KEY)) is None:
        return {}
    headers = {inbound.MCP_PROTOCOL_VERSION_HEADER: revision, inbound.MCP_METHOD_HEADER: method}
    key = "taskId" if method.startswith("tasks/") else inbound.NAME_BEARING_METHODS.get(method, "")
    if isinstance(name := params.get(key), str):
        headers[inbound.MCP_NAME_HEADER] = inbound.encode_header_value(name)
    if tool is not None:
        mirrored = inbound.x_mcp_header_map(tool.original.get("inputSchema"))
        headers |= inbound.mcp_param_headers(mirrored, params["arguments"])
    return headers


def sendable_tools(entries: list[Any]) -> tuple[list[Any], list[str]]:
    """The tools whose `x-mcp-header` annotations are valid, and why each other one is left out."""
    kept, dropped = [], []
    for entry in entries:
        flaw = inbound.find_invalid_x_mcp_header(as_object(entry).get("inputSchema"))
        if flaw is None:
            kept.append(entry)
        else:
            dropped.append(f"{entry.get('name')} is left out: {flaw}")
    return kept, dropped
