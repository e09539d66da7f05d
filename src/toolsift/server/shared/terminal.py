"""A window without a host, which commands and the page use. Its servers outlive each command."""

import asyncio
import time
from collections.abc import Container

from toolsift.base.jsonvalue import JsonObject
from toolsift.server.local import Stores, open_local
from toolsift.server.shared.windows import OpenWindow
from toolsift.toolbox.pool import SourcePool

IDLE_SECONDS = 1800


class TerminalWindow(OpenWindow):
    def __init__(self, hello: JsonObject, open_windows: Container[str], shared: SourcePool) -> None:
        super().__init__(hello, open_windows, shared)
        self.opening: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    async def hold(self, stores: Stores) -> None:
        """Until nobody has used it for a while. Run it in the window's context."""
        async with open_local(self._options, self.pool, stores) as (self.gateway, self.reloader):
            self.opening.set_result(None)
            while self.busy or time.monotonic() < self.used + IDLE_SECONDS:
                await asyncio.sleep(1)

    def tell(self, method: str, params: JsonObject) -> None:
        """It has no relay."""

    def status(self) -> JsonObject:
        return super().status() | {"host": "terminal"}
