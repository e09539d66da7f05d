"""One HTTP request to /mcp, and its response: JSON, or an event stream if there is more to say."""

import asyncio
from collections.abc import Callable, Coroutine, Iterable, Mapping
from typing import Any, TypeAlias

from mcp.server.streamable_http import check_accept_headers
from starlette.requests import Request as HttpRequest
from starlette.types import Receive, Scope, Send

from toolsift.base.caller import Caller
from toolsift.base.errors import ServerError
from toolsift.base.jsonvalue import JsonObject, decode, encode
from toolsift.protocol import messages

Headers: TypeAlias = Iterable[tuple[bytes, bytes]]
Reply: TypeAlias = JsonObject | list[JsonObject] | None

PING_SECONDS = 15.0
"""A proxy may close a response that stays silent."""
_MAX_BACKLOG_BYTES = 4 * 2**20
_STREAM_HEADERS = (
    (b"content-type", b"text/event-stream"),
    (b"cache-control", b"no-cache, no-transform"),
    (b"x-accel-buffering", b"no"),
)


class HttpRefusal(Exception):
    """Ends a request with this status and a JSON-RPC error."""

    def __init__(
        self,
        status: int,
        error: str | ServerError,
        request_id: object = None,
        headers: Headers = (),
        limit: str = "",
    ) -> None:
        if isinstance(error, str):
            error = ServerError(messages.INVALID_REQUEST, error)
        super().__init__(str(error))
        self.status = status
        self.reply = messages.failure(request_id if messages.is_id(request_id) else None, error)
        self.headers = headers
        self.limit = limit
        """The config key of the limit that the request went over, if it did."""

    @classmethod
    def unavailable(cls, why: str) -> "HttpRefusal":
        error = ServerError(messages.INTERNAL_ERROR, f"{why}. Try again shortly")
        return cls(503, error, headers=[(b"retry-after", b"2")])


async def respond(send: Send, status: int, reply: Reply = None, headers: Headers = ()) -> None:
    body = b"" if reply is None else encode(reply)
    await respond_with(send, status, body, b"application/json", headers)


async def respond_with(send: Send, status: int, body: bytes, kind: bytes, headers: Headers) -> None:
    fields = [(b"content-length", b"%d" % len(body)), *headers]
    if body:
        fields.append((b"content-type", kind))
    await send({"type": "http.response.start", "status": status, "headers": fields})
    await send({"type": "http.response.body", "body": body})


class McpResponse:
    """The response to one request.

    It holds the events not yet written and their size, so that notifications to a slow client can
    be dropped. It becomes an event stream only if something comes before the reply.
    """

    def __init__(self, receive: Receive, send: Send, *, may_stream: bool) -> None:
        self._receive = receive
        self._send = send
        self._loop = asyncio.get_running_loop()
        self._events: list[bytes] = []
        self._backlog = 0
        self._streaming = False
        self._changed = asyncio.Event()
        self.open = may_stream
        """Whether a message other than the reply can still reach the client."""
        self.gone = asyncio.Event()
        """Set when the client has hung up."""

    def emit(self, message: JsonObject) -> None:
        if self.open:
            event = _event(message)
            self._events.append(event)
            self._backlog += len(event)
            self._changed.set()

    def notify(self, method: str, params: Mapping[str, Any] | None = None) -> None:
        if self._backlog < _MAX_BACKLOG_BYTES:
            self.emit(messages.notification(method, params))

    async def request(self, method: str, params: Mapping[str, Any] | None = None) -> JsonObject:
        """Without a session, an answer would have no way back."""
        raise messages.ConnectionClosed(written=False)

    def ping(self) -> None:
        """Start the stream, or keep it alive."""
        if self.open:
            self._events.append(b": ping\r\n\r\n")
            self._changed.set()

    async def serve(
        self,
        work: Coroutine[Any, Any, Reply],
        *,
        statuses: Mapping[int, int],
        hanging_up_cancels: bool,
    ) -> None:
        """Run the work and send its reply. `statuses` gives the HTTP status of an error code."""
        task = self._loop.create_task(work)
        task.add_done_callback(lambda _: self._changed.set())
        watcher = self._loop.create_task(self._watch(task if hanging_up_cancels else None))
        try:
            while not task.done():
                timer = self._loop.call_later(PING_SECONDS, self.ping)
                await self._changed.wait()
                timer.cancel()
                self._changed.clear()
                if not task.done() and self._events:
                    await self._flush(more=True)
            await self._finish(None if task.cancelled() else task.result(), statuses)
        finally:
            self.open = False
            watcher.cancel()
            task.cancel()

    async def serve_stream(
        self,
        work: Coroutine[Any, Any, Reply],
        until: Coroutine[Any, Any, None],
        statuses: Mapping[int, int],
    ) -> None:
        """Serve work that has no end of its own, until the client leaves or `until` returns."""
        ending = self._loop.create_task(until)

        async def cut_short() -> Reply:
            if (task := asyncio.current_task()) is not None:
                ending.add_done_callback(lambda _: task.cancel())
            return await work

        try:
            await self.serve(cut_short(), statuses=statuses, hanging_up_cancels=True)
        finally:
            ending.cancel()

    async def _watch(self, to_cancel: "asyncio.Task[Reply] | None") -> None:
        while (await self._receive())["type"] != "http.disconnect":
            pass
        self.open = False
        self.gone.set()
        if to_cancel is not None:
            to_cancel.cancel()

    async def _finish(self, reply: Reply, statuses: Mapping[int, int]) -> None:
        if self._streaming or self._events or (reply is None and self.open):
            if reply is not None:
                self._events.append(_event(reply))
            await self._flush(more=False)
        elif isinstance(reply, dict) and "error" in reply:
            await respond(self._send, statuses.get(reply["error"]["code"], 200), reply)
        else:
            await respond(self._send, 202 if reply is None else 200, reply)

    async def _flush(self, *, more: bool) -> None:
        if not self._streaming:
            self._streaming = True
            start = {"type": "http.response.start", "status": 200, "headers": [*_STREAM_HEADERS]}
            await self._send(start)
        body, self._events, self._backlog = b"".join(self._events), [], 0
        await self._send({"type": "http.response.body", "body": body, "more_body": more})


def _event(message: Reply) -> bytes:
    return b"event: message\r\ndata: %b\r\n\r\n" % encode(message)


class McpRequest:
    """One HTTP request to /mcp, from a known caller."""

    def __init__(
        self,
        scope: Scope,
        receive: Receive,
        send: Send,
        identity: Caller,
        until_lapsed: Callable[[], Coroutine[Any, Any, None]],
    ) -> None:
        self.http = HttpRequest(scope, receive)
        self.receive, self.send = receive, send
        self.fields = [(k.decode("latin-1"), v.decode("latin-1")) for k, v in scope["headers"]]
        self.headers = dict(reversed(self.fields))
        self.identity = identity
        self.until_lapsed = until_lapsed
        """Returns once the caller's credential would no longer let them in."""
        self.takes_json, self.takes_events = (
            check_accept_headers(self.http) if "accept" in self.headers else (True, True)
        )

    def response(self) -> McpResponse:
        return McpResponse(self.receive, self.send, may_stream=self.takes_events)

    async def message(self, limit: int) -> Any:
        declared = self.headers.get("content-length", "")
        if declared.isdecimal() and (len(declared) > 18 or int(declared) > limit):
            raise _too_large(limit)
        body, more = bytearray(), True
        while more:
            event = await self.receive()
            body += event.get("body", b"")
            more = event.get("more_body", False)
            if len(body) > limit:
                raise _too_large(limit)
        try:
            return decode(bytes(body))
        except ValueError:
            error = ServerError(messages.PARSE_ERROR, "The body is not valid JSON")
            raise HttpRefusal(400, error) from None


def _too_large(limit: int) -> HttpRefusal:
    why = f"The request is over {limit} bytes, the limit that http.max_body_bytes sets"
    return HttpRefusal(413, why, limit="http.max_body_bytes")
