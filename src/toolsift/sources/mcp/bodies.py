"""Reads HTTP replies for the SDK: bounded, no longer than wanted, and in a form that it takes."""

import asyncio
import re
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager, suppress

import anyio
import httpx2

from toolsift.protocol import UnreadableReply
from toolsift.sources.mcp import channel
from toolsift.sources.mcp.call import Call

_LINGER_SECONDS = 1
_SURROGATE = re.compile(rb"\\u[dD][89a-fA-F]")
_ESCAPES = re.compile(
    rb"\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2})", re.IGNORECASE
)


def mended(data: bytes) -> bytes:
    """JSON in which broken characters are U+FFFD.

    JavaScript that cuts a string inside an emoji leaves half of it, and for that, or for one byte
    that is not UTF-8, the SDK would refuse a whole list or result.
    """
    if _SURROGATE.search(data):
        data = _ESCAPES.sub(lambda found: rb"\ufffd" if found[1] else found[0], data)
    return data if data.isascii() else data.decode(errors="replace").encode()


async def read_body(response: httpx2.Response) -> bytes:
    body = bytearray()
    try:
        async for chunk in response.aiter_bytes():
            body += chunk
            if len(body) > channel.MAX_MESSAGE_BYTES:
                raise UnreadableReply(channel.too_long())
    finally:
        with anyio.CancelScope(shield=True):
            await response.aclose()
    return mended(bytes(body))


class Leash:
    """Closes the reply stream of an abandoned call, which a legacy server may hold for ever."""

    def __init__(self, call: Call | None) -> None:
        self._scope: anyio.CancelScope | None = None
        self._pulled = False
        if call is not None:
            call.on_abandon = self._pull_soon

    def _pull_soon(self) -> None:
        asyncio.get_running_loop().call_later(_LINGER_SECONDS, self._pull)

    def _pull(self) -> None:
        self._pulled = True
        if self._scope is not None:
            self._scope.cancel()

    @contextmanager
    def held(self) -> Iterator[None]:
        with anyio.CancelScope() as self._scope:
            if self._pulled:
                self._scope.cancel()
            yield
            return
        raise httpx2.SSEError("the call was abandoned")  # The SDK does not resume after this one.


class EventStream(httpx2.AsyncByteStream):
    """A response's events, in whole lines. For an `endless` one, a break is an ordinary end."""

    def __init__(self, response: httpx2.Response, leash: Leash, *, endless: bool = False) -> None:
        self._response = response
        self._harmless = (httpx2.TransportError,) if endless else ()
        self._leash = leash

    async def __aiter__(self) -> AsyncIterator[bytes]:
        chunks = self._response.aiter_bytes()
        line = bytearray()
        while True:
            chunk = None
            with self._leash.held(), suppress(*self._harmless):
                chunk = await anext(chunks, None)
            if chunk is None:
                return
            if end := max(chunk.rfind(b"\n"), chunk.rfind(b"\r")) + 1:
                yield mended(bytes(line) + chunk[:end])
                line.clear()
            line += chunk[end:]
            if len(line) > channel.MAX_MESSAGE_BYTES:
                raise httpx2.SSEError(channel.too_long())

    async def aclose(self) -> None:
        await self._response.aclose()
