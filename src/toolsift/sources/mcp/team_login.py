"""The user's end of giving a team's gateway their own credentials for one of its servers."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from urllib.parse import parse_qsl, quote, urlsplit

import httpx2

from toolsift.base.errors import InputError, SourceError
from toolsift.base.jsonvalue import JsonObject, as_object, decode
from toolsift.config.sections.http import secure_url
from toolsift.sources.mcp.login import Page

_BROWSER_SECONDS = 300
_GATEWAY_SECONDS = 90
_START = "/start"


class RemoteAccount:
    def __init__(self, gateway: str, server: str, token: str) -> None:
        try:
            parts = urlsplit(secure_url(gateway))
        except ValueError as error:
            raise InputError(f"--gateway {error}, as it is sent your credentials.") from None
        path = f"{parts.path.rstrip('/') or '/mcp'}/credentials/{quote(server, safe='')}"
        self._url = parts._replace(path=path).geturl()
        if not (token.isascii() and token.isprintable()):
            raise InputError("The gateway's key has a character that HTTP forbids. Copy it again.")
        self._headers = {"authorization": f"Bearer {token}"}

    async def request(self, verb: str, body: JsonObject | None = None) -> JsonObject:
        """Raises `SourceError` with the gateway's reason."""
        try:
            async with httpx2.AsyncClient(timeout=_GATEWAY_SECONDS) as client:
                response = await client.request(verb, self._url, json=body, headers=self._headers)
            reply = as_object(decode(response.content))
        except (httpx2.HTTPError, httpx2.InvalidURL, ValueError) as error:
            raise SourceError(
                f"No gateway answered at that address ({type(error).__name__}). Check --gateway."
            ) from None
        if not response.is_success:
            why = as_object(reply.get("error")).get("message", response.status_code)
            raise SourceError(f"The gateway refused: {str(why).rstrip('.')}.")
        return reply

    async def sign_in(
        self, port: int, scopes: Sequence[str], show: Callable[[Page], Awaitable[None]]
    ) -> JsonObject:
        """The browser returns to this machine, and its address is passed on to the gateway."""
        returned: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        started: JsonObject = {}

        async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            with suppress(OSError, EOFError, IndexError, asyncio.LimitOverrunError):
                target = (await reader.readuntil(b"\r\n\r\n")).decode("latin-1").split(" ")[1]
                if ("state", started.get("state")) in parse_qsl(target.partition("?")[2]):
                    writer.write(b"HTTP/1.0 200 OK\r\n\r\nYou can close this tab.")
                    if not returned.done():
                        returned.set_result(target)
                elif target == _START and started:
                    writer.write(f"HTTP/1.0 302 Found\r\nLocation: {url}\r\n\r\n".encode())
                else:
                    writer.write(b"HTTP/1.0 404 Not Found\r\n\r\n")
            writer.close()

        try:
            listener = await asyncio.start_server(answer, "127.0.0.1", port)
        except OSError:
            raise InputError(f"The sign-in needs port {port} of this machine. Free it.") from None
        port = listener.sockets[0].getsockname()[1]
        origin = f"http://127.0.0.1:{port}"
        try:
            reply = await self.request("POST", {"port": port, "scopes": list(scopes)})
            url = str(httpx2.URL(reply["url"]))
            started.update(reply)
            showing = asyncio.ensure_future(show(Page(url, origin + _START)))
            await asyncio.wait([returned], timeout=_BROWSER_SECONDS)
            showing.cancel()
        finally:
            listener.close()
        if not returned.done():
            raise SourceError("The sign-in was not finished in five minutes. Run it again.")
        return await self.request("POST", {"callback": origin + returned.result()})
