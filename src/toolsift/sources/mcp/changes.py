"""Keeps a connected server's listing and subscriptions current, in either era."""

import asyncio
import random
from collections.abc import Awaitable, Callable, Collection

from toolsift.base.errors import ServerError, SourceError
from toolsift.base.jsonvalue import JsonObject, as_object
from toolsift.base.tasks import within
from toolsift.protocol.revisions import SUBSCRIPTION_KEY
from toolsift.sources.mcp.connection import Connection
from toolsift.sources.mcp.listing import METHODS

LIST_NOTICES = {
    "notifications/tools/list_changed": ("tools",),
    "notifications/prompts/list_changed": ("prompts",),
    "notifications/resources/list_changed": ("resources", "resourceTemplates"),
}
_ACKNOWLEDGE_SECONDS = 1
_CATCH_UP_SECONDS = 2
_SHORTEST_PAUSE = 0.05
_LONGEST_PAUSE = 30
_LONGEST_PAUSE_WHILE_CHANGING = 10
_BURST = 5
"""So many changes in a row are each read at once."""
_POLL_WITHOUT_TTL = 30
_LONGEST_POLL = 300


def pause_after(in_vain: int, in_a_row: int, took: float) -> float:
    """Longer for each listing that brought nothing new, and for each of an unbroken run of them."""
    pause: float = _SHORTEST_PAUSE * 2 ** min(in_vain, 10)
    if in_a_row > _BURST:
        doubled = _SHORTEST_PAUSE * 2 ** min(in_a_row - _BURST + 2, 10)
        pause = max(pause, min(doubled, _LONGEST_PAUSE_WHILE_CHANGING), 10 * took)
    return min(pause, _LONGEST_PAUSE)


class Changes:
    """Made before its connection, as a server may announce a change in its first breath."""

    def __init__(self) -> None:
        self._changed: set[str] = set()
        self._announced = asyncio.Event()
        self._caught_up = asyncio.Event()
        self._caught_up.set()
        self._throttled = False
        self._listed = False
        self._streams: dict[str | None, _Stream] = {}
        """By the resource that each watches. The one for the lists has none."""

    def notice(self, method: str, params: JsonObject) -> None:
        if method in LIST_NOTICES:
            self._mark(LIST_NOTICES[method])
        elif method == "notifications/subscriptions/acknowledged":
            self._acknowledge(params)
        elif method == "notifications/cancelled":
            for stream in self._streams.values():
                if stream.id is not None and stream.id == params.get("requestId"):
                    stream.interrupt()

    def _mark(self, kinds: Collection[str]) -> None:
        self._changed.update(kinds)
        self._announced.set()
        if "tools" in kinds and not self._throttled:
            self._caught_up.clear()

    def _acknowledge(self, params: JsonObject) -> None:
        honoured = as_object(params.get("notifications"))
        uris = honoured.get("resourceSubscriptions")
        watched = str(uris[0]) if isinstance(uris, list) and uris else None
        if (stream := self._streams.get(watched)) is None:
            return
        stream.id = as_object(params.get("_meta")).get(SUBSCRIPTION_KEY)
        stream.answered.set()
        if watched is None:
            stream.tells_of_tools |= honoured.get("toolsListChanged") is True
            if self._listed:  # Whatever changed while nobody listened went unannounced.
                self._mark(METHODS)

    @property
    def behind(self) -> bool:
        return not self._caught_up.is_set()

    async def catch_up(self) -> None:
        """Give an announced change a moment to be read, so that a call meets the new definition."""
        if not await within(_CATCH_UP_SECONDS, self._caught_up.wait()):
            self._caught_up.set()

    async def start(self, connection: Connection, uris: Collection[str]) -> None:
        """Ask for notices. This comes before the first listing, so that no change falls between."""
        capabilities = connection.greeting.capabilities
        wanted = {
            f"{kind}ListChanged": True
            for kind in ("tools", "prompts", "resources")
            if as_object(capabilities.get(kind)).get("listChanged")
        }
        if connection.modern and wanted:
            stream = self._streams[None] = _Stream(connection, wanted)
            stream.task.add_done_callback(lambda _: self._announced.set())  # Polling takes over.
            await within(_ACKNOWLEDGE_SECONDS, stream.answered.wait())
        again = (self.subscribe(connection, uri) for uri in uris)
        await within(_CATCH_UP_SECONDS, asyncio.gather(*again, return_exceptions=True))
        self._listed = True

    async def subscribe(self, connection: Connection, uri: str) -> None:
        if not connection.modern:
            await connection.send("resources/subscribe", {"uri": uri})
            return
        if uri not in self._streams:
            self._streams[uri] = _Stream(connection, {"resourceSubscriptions": [uri]})
        stream = self._streams[uri]
        await within(_CATCH_UP_SECONDS, stream.answered.wait())
        if stream.refusal is not None:
            self._streams.pop(uri, None)
            raise stream.refusal

    async def unsubscribe(self, connection: Connection, uri: str) -> None:
        if not connection.modern:
            await connection.send("resources/unsubscribe", {"uri": uri})
        elif stream := self._streams.pop(uri, None):
            stream.task.cancel()

    async def follow(
        self,
        connection: Connection,
        relist: Callable[[Collection[str]], Awaitable[bool]],
        ttl: Callable[[], float],
    ) -> None:
        """List again at each notice or expiry, for ever. `relist` says whether anything changed."""
        in_vain = in_a_row = 0
        loop = asyncio.get_running_loop()
        while True:
            waiting_since = loop.time()
            poll = self._poll_after(ttl(), in_vain) if connection.modern else None
            if not await within(poll, self._announced.wait()):
                self._changed.update(METHODS)
                in_a_row = 0
            elif loop.time() - waiting_since > 1:
                in_vain = in_a_row = 0
            else:
                in_a_row += 1
            started = loop.time()
            self._announced.clear()
            kinds, self._changed = self._changed, set()
            try:
                in_vain = 0 if await relist(kinds) else in_vain + 1
            except (SourceError, TimeoutError):
                in_vain += 1
                self._changed |= kinds
                self._announced.set()
            # Some servers announce a change at every turn, even in answer to being listed.
            self._throttled = in_vain > 2 or in_a_row > _BURST
            if self._throttled or "tools" not in self._changed:
                self._caught_up.set()
            await asyncio.sleep(pause_after(in_vain, in_a_row, loop.time() - started))

    def _poll_after(self, ttl: float, in_vain: int) -> float | None:
        if (stream := self._streams.get(None)) and stream.tells_of_tools:
            return max(ttl, _LONGEST_POLL) if ttl else None
        slowed = min(max(ttl or _POLL_WITHOUT_TTL, 1) * 1.5 ** min(in_vain, 20), _LONGEST_POLL)
        return max(slowed, ttl) * random.uniform(1, 1.1)

    def stop(self) -> None:
        self._caught_up.set()
        for stream in self._streams.values():
            stream.task.cancel()


class _Stream:
    """Holds a `subscriptions/listen` request open, and opens it again unless it is refused."""

    def __init__(self, connection: Connection, wanted: JsonObject) -> None:
        self.id: object = None
        self.answered = asyncio.Event()
        self.refusal: ServerError | None = None
        self.tells_of_tools = False
        self._patience: asyncio.Timeout | None = None
        self.task = asyncio.create_task(self._hold(connection, wanted))

    def interrupt(self) -> None:
        if self._patience is not None and not self._patience.expired():
            self._patience.reschedule(0)

    async def _hold(self, connection: Connection, wanted: JsonObject) -> None:
        loop = asyncio.get_running_loop()
        pause = 0.25
        while not connection.transport.closed:
            opened = loop.time()
            try:
                async with asyncio.timeout(None) as self._patience:
                    await connection.send("subscriptions/listen", {"notifications": wanted})
            except ServerError as error:
                self.refusal = error
                self.answered.set()
                return
            except (SourceError, TimeoutError):
                pass
            finally:
                self._patience, self.tells_of_tools = None, False
            lasted = loop.time() - opened > _LONGEST_PAUSE
            pause = 0.5 if lasted else min(pause * 2, _LONGEST_PAUSE)
            await asyncio.sleep(pause)
