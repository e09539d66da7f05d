"""Whether this replica should be sent requests. A failed upstream has no say: all have it."""

import asyncio
from contextlib import suppress

from toolsift.server.access.cache import RefreshingCache
from toolsift.server.access.signin import SignIn
from toolsift.toolbox import Toolbox

WARM_UP_SECONDS = 60.0
"""After this a replica is ready even so, and searches by words until its index is whole."""
STORE_PROBE_SECONDS = 2.0
_STORE_SILENCE_SECONDS = 10.0


async def warm_up(toolbox: Toolbox, seconds: float) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await toolbox.ready(index=toolbox.config.mode != "direct")


class Readiness:
    """Holds the warm-up and the store's last probe, so that /readyz waits on neither."""

    def __init__(self, toolbox: Toolbox, signin: SignIn) -> None:
        self.draining = False
        self._signin = signin
        self._warming = asyncio.create_task(warm_up(toolbox, WARM_UP_SECONDS))
        store = toolbox.store
        self._store = RefreshingCache(
            "the store",
            lambda: store.get_all("probe"),
            every=STORE_PROBE_SECONDS,
            lasts=_STORE_SILENCE_SECONDS,
        )

    @property
    def obstacles(self) -> list[str]:
        """Anyone may ask, so these name no server and no cause."""
        present = {
            "starting": not self._warming.done(),
            "store": self._store.failing or not self._store.usable,
            "sign_in": not self._signin.usable,
            "draining": self.draining,
        }
        return [name for name, found in present.items() if found]

    def close(self) -> None:
        self._warming.cancel()
        self._store.close()
