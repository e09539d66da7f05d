"""What a connection needs of a transport, and the ways in which one can fail.

Messages here and in `protocol` are clauses, which `McpSource` puts into sentences.
"""

import asyncio
from collections.abc import Awaitable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Protocol

from toolsift.base.errors import SignInRequired, SourceError
from toolsift.base.jsonvalue import JsonObject
from toolsift.protocol import ConnectionClosed
from toolsift.protocol.dispatcher import MAX_LINE_BYTES
from toolsift.sources.mcp.routing import PendingCall

MAX_MESSAGE_BYTES = MAX_LINE_BYTES


class Unreachable(SourceError):
    """The server could not be started or reached, so it has seen nothing."""


class Dropped(ConnectionClosed):
    """A remote connection or session has ended, for a known reason."""

    def __init__(self, why: str, *, written: bool) -> None:
        super().__init__(written=written)
        self.args = (why,)


class ScopeMissing(SignInRequired):
    """The sign-in is good, but not for this request."""


class HttpFailure(SourceError):
    """An HTTP error status without a JSON-RPC error in its body."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Transport(Protocol):
    kind: str
    """`stdio`, `http` or `sse`."""
    revision: str
    """Set once it is agreed."""

    @property
    def closed(self) -> bool: ...

    @property
    def stderr(self) -> str: ...

    async def open(self) -> None: ...

    def request(
        self, method: str, params: JsonObject, call: PendingCall | None = None
    ) -> Awaitable[JsonObject]:
        """Raises a `SourceError`. If the wait is cancelled, so is the request."""

    async def notify(self, method: str) -> None: ...

    async def ending(self) -> str:
        """Wait until it has closed, and say why."""

    async def aclose(self) -> None: ...


def too_long() -> str:
    return f"the message is over {MAX_MESSAGE_BYTES / 2**20:g} MiB"


def is_cancellable(method: str) -> bool:
    return method not in ("initialize", "server/discover")


async def import_http() -> ModuleType:
    """The HTTP transport needs the SDK, whose import takes a second of CPU."""
    return await asyncio.shield(asyncio.wrap_future(_start_import()))


@cache
def _start_import() -> Future[ModuleType]:
    # One thread does it for all: twenty would wait on its lock, and use up the loop's workers.
    return ThreadPoolExecutor(1, "mcp-import").submit(import_module, f"{__package__}.http")
