"""The dispatcher behind the SDK's `Dispatcher` seam. Only this module of `wire` imports the SDK."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

import anyio
import anyio.abc
from mcp.shared.dispatcher import (
    CallOptions,
    OnNotify,
    OnNotifyIntercept,
    OnRequest,
    run_notify_intercept,
)
from mcp.shared.exceptions import ConnectionClosedError, MCPError, RequestTimeoutError
from mcp.shared.transport_context import TransportContext

from toolsift.base.errors import ServerError
from toolsift.base.jsonvalue import JsonObject, as_object
from toolsift.protocol import messages
from toolsift.protocol.dispatcher import Dispatcher, Incoming
from toolsift.protocol.messages import ConnectionClosed, RequestId, RequestTimeout, UnreadableReply
from toolsift.protocol.pipes import connect


class SdkDispatcher:
    """For `ClientSession(dispatcher=...)` and the SDK's server runner, over two descriptors."""

    def __init__(self, read_fd: int, write_fd: int) -> None:
        self._fds = read_fd, write_fd
        self._wire: Dispatcher
        self._tasks: anyio.abc.TaskGroup

    async def run(
        self,
        on_request: OnRequest,
        on_notify: OnNotify,
        on_notify_intercept: OnNotifyIntercept | None = None,
        *,
        task_status: anyio.abc.TaskStatus[None] = anyio.TASK_STATUS_IGNORED,
    ) -> None:
        async def answer(incoming: Incoming, method: str, params: JsonObject) -> JsonObject:
            context = _Context(self, incoming.request_id, params)
            try:
                return await on_request(context, method, params or None)
            except MCPError as error:
                raise ServerError(error.code, error.message, error.data) from None
            except asyncio.CancelledError:
                context.cancel_requested.set()
                raise

        def notice(method: str, params: JsonObject) -> None:
            if not run_notify_intercept(on_notify_intercept, method, params or None):
                self._spawn(lambda: on_notify(_Context(self, None, params), method, params or None))

        self._wire = Dispatcher(answer, notice)
        pipes = connect(self._wire, *self._fds)
        try:
            async with anyio.create_task_group() as self._tasks:
                task_status.started()
                await self._wire.wait_closed()
        finally:
            self._wire.close()
            pipes.close()

    def _spawn(self, work: Callable[[], Awaitable[None]]) -> None:
        async def contained() -> None:
            try:
                await work()
            except Exception:
                messages.logger.exception("A notification's handler failed")

        self._tasks.start_soon(contained)

    async def send_raw_request(
        self, method: str, params: Mapping[str, Any] | None, opts: CallOptions | None = None
    ) -> JsonObject:
        opts = opts or {}

        def progress(note: JsonObject) -> None:
            report = opts["on_progress"]
            self._spawn(lambda: report(note["progress"], note.get("total"), note.get("message")))

        try:
            return await self._wire.request(
                method,
                params,
                timeout=opts.get("timeout"),
                on_progress=progress if "on_progress" in opts else None,
                request_id=opts.get("request_id"),
                cancellable=opts.get("cancel_on_abandon", True),
            )
        except ServerError as error:
            raise MCPError(error.code, str(error), error.data) from None
        except RequestTimeout as error:
            raise RequestTimeoutError(messages.REQUEST_TIMEOUT, str(error)) from None
        except ConnectionClosed as error:
            raise ConnectionClosedError(messages.CONNECTION_CLOSED, str(error)) from error
        except UnreadableReply as error:
            raise MCPError(messages.PARSE_ERROR, str(error)) from error

    async def notify(
        self, method: str, params: Mapping[str, Any] | None, opts: CallOptions | None = None
    ) -> None:
        self._wire.notify(method, params)


class _Context:
    transport = TransportContext(kind="stdio", can_send_request=True)
    can_send_request = True
    message_metadata = None

    def __init__(self, peer: SdkDispatcher, request_id: RequestId | None, params: JsonObject):
        self.request_id = request_id
        self.cancel_requested = anyio.Event()
        self.send_raw_request = peer.send_raw_request
        self.notify = peer.notify
        self._token = as_object(params.get("_meta")).get("progressToken")

    async def progress(
        self, progress: float, total: float | None = None, message: str | None = None
    ) -> None:
        if self._token is not None:
            note = {"progressToken": self._token, "progress": progress, "total": total}
            note["message"] = message
            stated = {key: value for key, value in note.items() if value is not None}
            await self.notify("notifications/progress", stated)
