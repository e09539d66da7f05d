"""Roots for a legacy server that asks for them once, as it starts, and keeps them.

Nobody may be there to ask at that moment: a modern client can be asked only within a request of
its own. So each call brings its client's roots, and the server is told if they are new.
"""

import asyncio
from contextlib import suppress
from typing import TYPE_CHECKING

from toolsift.base.caller import Host
from toolsift.base.errors import CannotAsk, ServerError, SourceError
from toolsift.base.jsonvalue import JsonObject
from toolsift.base.tasks import within

if TYPE_CHECKING:
    from toolsift.sources.mcp.transport import Transport

NO_ROOTS: JsonObject = {"roots": []}
_ASKS_AGAIN_SECONDS = 2.0
_CLIENT_SECONDS = 5.0
# A server takes up its roots after it has read them, and nothing says when it is done.
_TAKE_UP_SECONDS = 0.1


class Roots:
    """What a server holds, and what it is told when it next asks. It outlives a connection."""

    def __init__(self) -> None:
        self.kept = False
        """The server asks outside calls, so it will not ask within one."""
        self._offered: JsonObject | None = None
        """The roots that the last call brought, unless a sole host answers for itself."""
        self._held = NO_ROOTS
        self._from_sole_host = False
        self._taken_up = True
        self._answered = asyncio.Event()
        self._changing = asyncio.Lock()

    @property
    def expected(self) -> bool:
        """Whether the server has been told of a change, so that its next request is for that."""
        return self._changing.locked()

    async def answer(self, sole_host: Host | None) -> JsonObject:
        """For a `roots/list` that belongs to no call."""
        self.kept, self._taken_up = True, False
        self._answered.clear()
        try:
            self._from_sole_host = self._offered is None and sole_host is not None
            self._held = self._offered or await _roots_of(sole_host)
            return self._held
        finally:
            self._answered.set()

    async def bring(self, host: Host | None, transport: "Transport") -> bool:
        """See that the server has this client's roots. False if it ignores the change."""
        wanted = None
        if not self._from_sole_host and host is not None and "roots" in host.capabilities:
            with suppress(TimeoutError):  # A client may declare roots and never answer.
                async with asyncio.timeout(_CLIENT_SECONDS):
                    wanted = await _roots_of(host)
        async with self._changing:
            if wanted is not None and wanted != self._held:
                self._offered = self._held = wanted
                self._answered.clear()
                with suppress(SourceError):
                    await transport.notify("notifications/roots/list_changed")
                if not await within(_ASKS_AGAIN_SECONDS, self._answered.wait()):
                    return False
            if not self._taken_up:
                await within(_CLIENT_SECONDS, self._answered.wait())
                self._taken_up = True
                await asyncio.sleep(_TAKE_UP_SECONDS)
                with suppress(SourceError):  # A server that is short of CPU has now had some.
                    await within(_ASKS_AGAIN_SECONDS, transport.request("ping", {}))
        return True


async def _roots_of(host: Host | None) -> JsonObject:
    with suppress(CannotAsk, ServerError):
        if host is not None:
            return {"roots": (await host.ask("roots/list", {})).get("roots", [])}
    return NO_ROOTS
