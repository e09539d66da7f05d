"""One end of a JSON-RPC connection: ids, cancellation, progress and batched writes."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, Protocol, TypeAlias

from toolsift.base.errors import ServerError
from toolsift.base.jsonvalue import JsonObject, as_object, decode, encode
from toolsift.base.tasks import BackgroundTasks
from toolsift.protocol import lines, messages
from toolsift.protocol.messages import (
    ConnectionClosed,
    RequestId,
    RequestTimeout,
    UnreadableReply,
    id_key,
    is_id,
)

MAX_LINE_BYTES = 128 * 2**20
_MAX_BACKLOG_BYTES = 32 * 2**20

logger = logging.getLogger(__name__)

OnRequest: TypeAlias = Callable[["Incoming", str, JsonObject], Awaitable[JsonObject]]
OnNotice: TypeAlias = Callable[[str, JsonObject], object]
OnProgress: TypeAlias = Callable[[JsonObject], object]


class Sink(Protocol):
    """Where bytes go. Any asyncio write transport is one."""

    def write(self, data: bytes, /) -> None: ...
    def is_closing(self) -> bool: ...
    def get_write_buffer_size(self) -> int: ...
    def close(self) -> None: ...


class Incoming:
    """A request from the peer that is being answered."""

    __slots__ = ("cancelled", "dispatcher", "request_id", "task")
    task: "asyncio.Task[JsonObject | None]"

    def __init__(self, dispatcher: "Dispatcher", request_id: RequestId) -> None:
        self.dispatcher = dispatcher
        self.request_id = request_id
        self.cancelled = False


class _Outgoing:
    __slots__ = ("may_be_large", "on_progress", "reply", "written")

    def __init__(self, reply: "asyncio.Future[JsonObject | Exception]") -> None:
        self.reply = reply
        self.on_progress: OnProgress | None = None
        self.written = False
        self.may_be_large = False

    def settle(self, outcome: JsonObject | Exception) -> None:
        if not self.reply.done():
            self.reply.set_result(outcome)


def _outcome_in(line: lines.Large, read: Callable[[list[bytes]], Any]) -> JsonObject | Exception:
    try:
        message = read(line.parts)
    except ValueError:
        return UnreadableReply("the message is not valid JSON")
    flaw = messages.flaw_of(message)
    return messages.outcome_of(message) if flaw is None else UnreadableReply(flaw)


class Dispatcher:
    """Reads what `feed` is given and writes to the sink that `attach` is given.

    Each request from the peer runs in a task of its own; its handler raises `ServerError` to answer
    with an error. Notices and progress are handed over at once, in the order in which they came.
    Lines that are no messages go to `on_junk`; with `answer_junk` the peer gets an error for each.

    A transport of whole messages, such as HTTP, has no sink: it takes each message as `post`, and
    reports back through `receive` and `fail`.

    A tool's result of over a megabyte is parsed by `read_large`, if given, in a thread.

    It holds our requests that await a reply, the peer's that are being answered, and the lines
    queued for this turn's one write. A request counts as written once the sink or `post` has it.
    """

    def __init__(
        self,
        on_request: OnRequest,
        on_notice: OnNotice,
        *,
        on_junk: Callable[[str], object] | None = None,
        answer_junk: bool = False,
        max_line_bytes: int = MAX_LINE_BYTES,
        post: Callable[[Any], object] | None = None,
        read_large: Callable[[list[bytes]], Any] | None = None,
    ) -> None:
        self._read_large = read_large
        self._post = post
        self._on_request = on_request
        self._on_notice = on_notice
        self._on_junk = on_junk
        self._answer_junk = answer_junk
        self._max_line_bytes = max_line_bytes
        self._loop = asyncio.get_running_loop()
        self._splitter = lines.LineSplitter(max_line_bytes)
        self._sink: Sink | None = None
        self._queued: list[bytes] = []
        self._unwritten: list[_Outgoing] = []
        self._last_id = 0
        self._outgoing: dict[RequestId, _Outgoing] = {}
        self._incoming: dict[RequestId, Incoming] = {}
        self._tasks = BackgroundTasks()
        self._ended = asyncio.Event()
        self.closed = False
        """Whether no more replies can come."""

    def attach(self, sink: Sink) -> None:
        self._sink = sink

    async def wait_closed(self) -> None:
        await self._ended.wait()

    async def finish(self, timeout: float) -> None:
        """Give the peer's requests this long to be answered."""
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=timeout)

    def close(self) -> None:
        """Fail our requests, cancel the peer's, and close the sink after what is queued."""
        self._end()
        self._tasks.cancel()
        if self._sink is not None:
            self._sink.close()

    async def request(
        self,
        method: str,
        params: Mapping[str, Any] | None = None,
        *,
        timeout: float | None = None,
        on_progress: OnProgress | None = None,
        request_id: RequestId | None = None,
        cancellable: bool = True,
    ) -> JsonObject:
        """Send a request and return its result. The peer is told if we stop waiting.

        Raises `ServerError`, `ConnectionClosed`, `RequestTimeout` or `UnreadableReply`.
        """
        if self.closed:
            raise ConnectionClosed(written=False)
        request_id = self._free_id(request_id)
        outgoing = _Outgoing(self._loop.create_future())
        outgoing.may_be_large = method == "tools/call"
        if on_progress is not None:
            outgoing.on_progress = on_progress
            meta = {**as_object((params or {}).get("_meta")), "progressToken": request_id}
            params = {**(params or {}), "_meta": meta}
        self.send(messages.request(request_id, method, params))
        if self._post is None:
            self._unwritten.append(outgoing)
        else:
            outgoing.written = True
        key = id_key(request_id)
        self._outgoing[key] = outgoing
        timer = None
        if timeout is not None:
            late = RequestTimeout(f"no reply to {method} within {timeout:g} s")
            timer = self._loop.call_later(timeout, outgoing.settle, late)
        try:
            outcome = await outgoing.reply
        finally:
            if timer is not None:
                timer.cancel()
            # A reply removes its entry, so one that is still here was given up.
            if self._outgoing.pop(key, None) is not None and cancellable:
                self.notify("notifications/cancelled", {"requestId": request_id})
        if isinstance(outcome, lines.Large) and self._read_large:
            outcome = await asyncio.to_thread(_outcome_in, outcome, self._read_large)
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def notify(self, method: str, params: Mapping[str, Any] | None = None) -> None:
        """Send a notification, unless the peer has long stopped reading."""
        if self._sink is None or self._sink.get_write_buffer_size() < _MAX_BACKLOG_BYTES:
            self.send(messages.notification(method, params))

    def send(self, message: JsonObject | list[JsonObject]) -> None:
        """Queue a message. All that one turn of the loop queues goes out in one write."""
        if self._post is not None:
            self._post(message)
            return
        line = encode(message)
        if not self._queued:
            self._loop.call_soon(self._flush)
        self._queued += (line, b"\n")

    def feed(self, data: bytes) -> None:
        for line in self._splitter.feed(data):
            if isinstance(line, lines.Overlong):
                limit = f"{self._max_line_bytes / 2**20:g} MiB"
                self._reject(line.ends, messages.INVALID_REQUEST, f"the message is over {limit}")
            elif isinstance(line, lines.Large):
                if not self.hand_over(line):
                    self._read(b"".join(line.parts))
            elif line and not line.isspace():
                self._read(line)

    def feed_eof(self) -> None:
        self.feed(b"\n")
        self._end()

    def receive(self, data: bytes, reply_to: RequestId | None = None) -> None:
        """One whole message. A reply on the stream of request `reply_to` is that one's."""
        if reply_to is None:
            self._read(data)
            return
        try:
            message = decode(data)
        except ValueError:
            _, message = lines.salvage(data, allow_nan=True) or (b"", None)
        if messages.flaw_of(message) is not None:
            self.fail(reply_to, UnreadableReply("its reply is not valid JSON-RPC"))
        else:
            self._route(
                message if "method" in message else {**message, "id": reply_to}, batched=False
            )

    def hand_over(self, line: lines.Large) -> bool:
        """Give a large result to the request that waits for it, which reads it off the loop."""
        if self._read_large is None or (reply_to := line.reply_to) is None:
            return False
        outgoing = self._outgoing.get(id_key(reply_to))
        if outgoing is None or not outgoing.may_be_large:
            return False
        self._outgoing.pop(id_key(reply_to)).settle(line)
        return True

    def is_waiting(self, request_id: RequestId) -> bool:
        return request_id in self._outgoing

    def fail(self, request_id: RequestId, error: Exception) -> None:
        if (outgoing := self._outgoing.pop(request_id, None)) is not None:
            outgoing.settle(error)

    def _end(self) -> None:
        self._flush()  # Settles, for each request, whether it was written.
        self.closed = True
        self._ended.set()
        waiting, self._outgoing = self._outgoing, {}
        for outgoing in waiting.values():
            outgoing.settle(ConnectionClosed(written=outgoing.written))

    def _free_id(self, wanted: RequestId | None) -> RequestId:
        if wanted is not None:
            if id_key(wanted) in self._outgoing:
                raise ValueError(f"the request id {wanted!r} is in use")
            return wanted
        self._last_id += 1
        while self._last_id in self._outgoing:
            self._last_id += 1
        return self._last_id

    def _flush(self) -> None:
        queued, self._queued = self._queued, []
        requests, self._unwritten = self._unwritten, []
        if not queued:
            return
        sink = self._sink
        if sink is None or sink.is_closing():
            for outgoing in requests:
                outgoing.settle(ConnectionClosed(written=False))
            return
        sink.write(b"".join(queued))
        refused = sink.is_closing()
        for outgoing in requests:
            outgoing.written = not refused
            if refused:
                outgoing.settle(ConnectionClosed(written=False))

    def _read(self, line: bytes) -> None:
        if not self._answer_junk and b"{" not in line:
            self._report(line)
            return
        try:
            message = decode(line)
        except ValueError:
            if (salvaged := lines.salvage(line, allow_nan=not self._answer_junk)) is None:
                self._reject(line, messages.PARSE_ERROR, "the message is not valid JSON")
                return
            junk, message = salvaged
            self._report(junk)
        if (flaw := messages.flaw_of(message)) is None:
            self._route(message, batched=False)
        elif isinstance(message, list) and message and not any(map(messages.flaw_of, message)):
            self._route_batch(message)
        else:
            self._reject(line, messages.INVALID_REQUEST, flaw, as_object(message).get("id"))

    def _report(self, junk: bytes) -> None:
        if junk.strip() and self._on_junk is not None:
            self._on_junk(junk[:2000].decode(errors="replace").strip())

    def _reject(self, line: bytes, code: int, why: str, known_id: object = None) -> None:
        request_id = known_id if is_id(known_id) else lines.id_of(line)
        # A log line in JSON may have an id too, so a reply must also say that it is JSON-RPC.
        is_rpc = b'"jsonrpc"' in line[:512] or b'"jsonrpc"' in line[-512:]
        if request_id is not None and is_rpc and not lines.looks_like_request(line):
            outgoing = self._outgoing.pop(id_key(request_id), None)
            if outgoing is not None:
                outgoing.settle(UnreadableReply(why))
                return
        self._report(line)
        if self._answer_junk:
            self.send(messages.failure(request_id, ServerError(code, why)))

    def _route(
        self, message: JsonObject, *, batched: bool
    ) -> "asyncio.Task[JsonObject | None] | None":
        method = message.get("method")
        if method is None:
            reply_to = message["id"]
            if is_id(reply_to) and (outgoing := self._outgoing.pop(id_key(reply_to), None)):
                outgoing.settle(messages.outcome_of(message))
            return None
        params = message.get("params") or {}
        if "id" not in message:
            try:
                self._notice(method, params)
            except Exception:
                logger.exception("The handler of %r failed", method)
            return None
        incoming = Incoming(self, message["id"])
        self._incoming[id_key(incoming.request_id)] = incoming
        incoming.task = self._tasks.start(self._answer(incoming, method, params, batched))
        return incoming.task

    def _route_batch(self, batch: list[JsonObject]) -> None:
        """Revision 2025-03-26 allows a list of messages, and wants one list in reply."""
        tasks = [task for message in batch if (task := self._route(message, batched=True))]

        async def answer_together() -> None:
            settled = await asyncio.gather(*tasks, return_exceptions=True)
            if replies := [reply for reply in settled if isinstance(reply, dict)]:
                self.send(replies)

        self._tasks.start(answer_together())

    def _notice(self, method: str, params: JsonObject) -> None:
        if method == "notifications/progress":
            token = params.get("progressToken")
            outgoing = self._outgoing.get(id_key(token)) if is_id(token) else None
            if outgoing is not None and outgoing.on_progress is not None:
                outgoing.on_progress(params)
                return
        elif method == "notifications/cancelled":
            target = params.get("requestId")
            if is_id(target) and (incoming := self._incoming.pop(id_key(target), None)):
                incoming.cancelled = True
                incoming.task.cancel()
        self._on_notice(method, params)

    async def _answer(
        self, incoming: Incoming, method: str, params: JsonObject, batched: bool
    ) -> JsonObject | None:
        request_id = incoming.request_id
        try:
            reply = messages.success(request_id, await self._on_request(incoming, method, params))
        except Exception as error:
            reply = messages.failure(request_id, error)
        finally:
            key = id_key(request_id)
            if self._incoming.get(key) is incoming:
                del self._incoming[key]
        if incoming.cancelled:
            return None
        if batched:
            return reply
        try:
            self.send(reply)
        except (TypeError, ValueError, RecursionError) as error:
            self.send(messages.failure(request_id, error))
        return None
