"""Opens a connection: picks the transport and the era, and falls back where a guess was wrong."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from toolsift.base.caller import Host
from toolsift.base.errors import ServerError, SignInRequired, SourceError
from toolsift.base.jsonvalue import JsonObject
from toolsift.config.sections.server import ServerSettings
from toolsift.protocol import ConnectionClosed
from toolsift.sources.mcp import handshake
from toolsift.sources.mcp.connection import Connection, capabilities_of
from toolsift.sources.mcp.handshake import Greeting, WrongRevision
from toolsift.sources.mcp.routing import Router
from toolsift.sources.mcp.stdio import StdioTransport
from toolsift.sources.mcp.transport import Dropped, HttpFailure, Transport, import_http

# A legacy server is told once, and its callers may not have come yet. What a caller turns out to
# lack is refused when the server asks for it.
_ANY_HOST: JsonObject = {
    "elicitation": {"form": {}, "url": {}},
    "sampling": {},
    "roots": {"listChanged": True},
}
_NOT_STREAMABLE = (400, 404, 405)
_GUESS_SECONDS = 10
_EXIT_SECONDS = 2


@dataclass(frozen=True, slots=True)
class Route:
    transport: str
    era: str
    """`legacy`, `modern`, or `auto` to find out."""


@dataclass
class Connector:
    """One attempt at a connection. After a failure, its owner closes it."""

    name: str
    settings: ServerSettings
    router: Router
    sole_host: Callable[[], Host | None]
    extensions: JsonObject
    transport: Transport | None = field(default=None, init=False)
    """The last one that was opened, whose stderr may explain a failure."""

    async def connect(self, remembered: Route | None) -> Connection:
        """Take the route that worked last time, if any, and else find one."""
        settings = self.settings
        if remembered is not None:
            try:
                return await self._try(remembered)
            except (ServerError, HttpFailure, WrongRevision):
                pass  # The server may have been replaced by one of another kind.
            except _Died:
                if remembered.era == "legacy" or settings.protocol != "auto":
                    raise
        if settings.url is None:
            return await self._find_era("stdio")
        try:
            return await self._find_era(settings.transport or "http")
        except (HttpFailure, ServerError) as error:
            refused = isinstance(error, ServerError) or error.status in _NOT_STREAMABLE
            if not refused or settings.transport or settings.protocol == "modern":
                raise
            try:
                async with asyncio.timeout(min(_GUESS_SECONDS, settings.startup_timeout / 2)):
                    return await self._find_era("sse")
            except SignInRequired:
                raise
            except (SourceError, TimeoutError):
                raise error from None  # SSE was only a guess, so the first error says more.

    async def _find_era(self, kind: str) -> Connection:
        era = self.settings.protocol
        if era != "auto":
            return await self._try(Route(kind, era))
        if kind != "sse":
            with suppress(_Died):  # The probe is fatal to some legacy servers.
                return await self._try(Route(kind, "auto"))
        return await self._try(Route(kind, "legacy"))

    async def _try(self, route: Route) -> Connection:
        await self.aclose()
        if self.settings.instance is not None:
            from toolsift.sources.mcp.in_process import InProcessTransport

            transport: Transport = InProcessTransport(self.settings.instance, self.router)
        elif route.transport == "stdio":
            transport = StdioTransport(self.settings, self.router)
        else:
            http = await import_http()
            transport = http.HttpTransport(self.name, self.settings, self.router, route.transport)
        self.transport = transport
        try:
            await transport.open()
            greeting = await self._greet(transport, route.era)
            return Connection(transport, self.router, greeting, self.extensions)
        except ConnectionClosed as error:
            raise _Died(await explain(transport, error)) from None

    async def _greet(self, transport: Transport, era: str) -> Greeting:
        if era == "modern":
            return handshake.adopt(transport, await handshake.send_probe(transport))
        if era == "legacy":
            return await handshake.initialize(transport, self._capabilities())
        return await handshake.negotiate(
            transport, self._capabilities(), self.settings.startup_timeout
        )

    def _capabilities(self) -> JsonObject:
        host = self.sole_host()
        declared = _ANY_HOST if host is None else capabilities_of(host)
        return declared | {"extensions": self.extensions} if self.extensions else declared

    async def aclose(self) -> None:
        if self.transport is not None:
            await self.transport.aclose()


class _Died(SourceError):
    pass


async def explain(transport: Transport, error: SourceError) -> str:
    """What went wrong, and for a closed connection, why it closed."""
    if isinstance(error, ServerError):
        return f"it answered with error {error.code}, {str(error)[:300]}"
    if isinstance(error, ConnectionClosed) and not isinstance(error, Dropped):
        with suppress(TimeoutError):
            async with asyncio.timeout(_EXIT_SECONDS):
                return await transport.ending()
    return str(error)
