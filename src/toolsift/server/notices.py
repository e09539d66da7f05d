"""What clients hear outside any request: changed lists, updated resources and logs."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

from toolsift.base.caller import Caller
from toolsift.base.errors import ServerError, ToolsiftError
from toolsift.base.jsonvalue import JsonObject, digest
from toolsift.protocol.messages import INVALID_PARAMS
from toolsift.protocol.revisions import Client
from toolsift.server import uris
from toolsift.server.passthrough import PassThrough, not_found
from toolsift.server.tools import Tools
from toolsift.toolbox import Toolbox

LISTS = ("tools", "prompts", "resources")
MAX_SUBSCRIPTIONS = 1024

_Resource = tuple[str, str]
"""A server, and its own form of a URI."""


@dataclass(eq=False)
class Listener:
    """An older-era session, or one `subscriptions/listen` stream."""

    client: Client
    identity: Caller
    send: Callable[[str, JsonObject | None], None]
    lists: tuple[str, ...] = LISTS
    watched: dict[str, _Resource] = field(default_factory=dict)
    seen: dict[str, str] = field(default_factory=dict)
    """A digest of each list as it last knew it."""


class Notices:
    def __init__(self) -> None:
        self._listeners: set[Listener] = set()
        self._tools: Tools
        self._passthrough: PassThrough
        self._unhook: list[Callable[[], object]] = []
        self._chores: set[asyncio.Task[None]] = set()
        self._review_due = False

    def follow(self, toolbox: Toolbox, tools: Tools, passthrough: PassThrough) -> None:
        """Take notices from this toolbox from now on. Subscriptions move along."""
        self._stop_following()
        self._tools, self._passthrough = tools, passthrough
        self._unhook = [toolbox.on_change(self._lists_changed)]
        for name, source in passthrough.sources.items():
            self._unhook.append(source.listen(partial(self._heard, name)))
        for resource in self._watched():
            self._tell_upstream("resources/subscribe", resource, Caller())
        self._lists_changed()

    def close(self) -> None:
        self._stop_following()
        self._listeners.clear()
        for chore in self._chores:
            chore.cancel()

    def add(self, listener: Listener) -> None:
        """An older-era client hears only of lists that it has asked for, so this costs nothing."""
        if listener.client.modern:
            listener.seen = {name: self._digest(name, listener.identity) for name in listener.lists}
        self._listeners.add(listener)

    def listed(self, listener: Listener, name: str) -> None:
        listener.seen[name] = self._digest(name, listener.identity)

    def remove(self, listener: Listener) -> None:
        for uri in list(listener.watched):
            self.unwatch(listener, uri)
        self._listeners.discard(listener)

    async def watch(self, listener: Listener, uri: str) -> None:
        if len(listener.watched) >= MAX_SUBSCRIPTIONS:
            raise ServerError(INVALID_PARAMS, f"At most {MAX_SUBSCRIPTIONS} subscriptions")
        if not (routes := self._passthrough.routes(uri, listener.identity)):
            raise not_found(uri, listener.client)
        server, own = listener.watched[uri] = routes[0]
        try:
            source = self._passthrough.sources[server]
            await source.request("resources/subscribe", {"uri": own}, listener.identity)
        except ToolsiftError:
            listener.watched.pop(uri, None)
            raise

    def unwatch(self, listener: Listener, uri: str) -> None:
        resource = listener.watched.pop(uri, None)
        if resource is not None and resource not in self._watched():
            self._tell_upstream("resources/unsubscribe", resource, listener.identity)

    def _watched(self) -> set[_Resource]:
        return {resource for listener in self._listeners for resource in listener.watched.values()}

    def _stop_following(self) -> None:
        while self._unhook:
            self._unhook.pop()()

    def _tell_upstream(self, method: str, resource: _Resource, identity: Caller) -> None:
        server, uri = resource
        source = self._passthrough.sources.get(server)

        async def tell() -> None:
            # Somebody may have subscribed again since this was decided.
            wanted = (resource in self._watched()) == (method == "resources/subscribe")
            if source is not None and wanted:
                with suppress(ToolsiftError):
                    await source.request(method, {"uri": uri}, replace(identity, host=None))

        self._start(tell())

    def _start(self, work: Coroutine[None, None, None]) -> None:
        chore = asyncio.create_task(work)
        self._chores.add(chore)
        chore.add_done_callback(self._chores.discard)

    def _heard(self, server: str, method: str, params: JsonObject) -> None:
        if method.endswith("/list_changed"):
            self._lists_changed()
            return
        for listener in list(self._listeners):
            if not self._passthrough.allows(server, listener.identity):
                continue
            if method == "notifications/resources/updated":
                if (uri := _watched_as(listener, server, str(params.get("uri")))) is not None:
                    listener.send(method, {"uri": uri})
            elif method == "notifications/message" and _hears_log(listener, params):
                listener.send(method, {"logger": server, **params})

    def _lists_changed(self, *_: object) -> None:
        if self._listeners and not self._review_due:
            self._review_due = True
            self._start(self._review())

    async def _review(self) -> None:
        """Announce a list only to those for whom it differs: a needless notice costs a cache."""
        listing = (listener.identity for listener in self._listeners if "tools" in listener.seen)
        try:
            for identity in {(who.user, who.groups): who for who in listing}.values():
                await self._tools.prepare_listing(identity)
        finally:
            self._review_due = False
        digests: dict[tuple[str, str, frozenset[str]], str] = {}
        for listener in list(self._listeners):
            identity = listener.identity
            for name, before in list(listener.seen.items()):
                key = name, identity.user, identity.groups
                now = digests[key] = digests.get(key) or self._digest(name, identity)
                if now != before:
                    listener.seen[name] = now
                    listener.send(f"notifications/{name}/list_changed", None)

    def _digest(self, name: str, identity: Caller) -> str:
        if name == "tools":
            return digest(self._tools.listing(identity))
        listing = partial(self._passthrough.listing, caller=identity)
        if name == "prompts":
            return digest(listing("prompts"))
        return digest([listing("resources"), listing("resourceTemplates")])


def _watched_as(listener: Listener, server: str, updated: str) -> str | None:
    """The updated URI as this listener knows it. It may lie under the one that was subscribed."""
    for shown, (source, own) in listener.watched.items():
        if source == server and (updated == own or updated.startswith(f"{own.rstrip('/')}/")):
            return updated if shown == own else uris.qualified(server, updated)
    return None


def _hears_log(listener: Listener, params: JsonObject) -> bool:
    # A shared server's log may speak of any user's work, so only a sole user hears it.
    client = listener.client
    return (
        not client.modern and not listener.identity.user and client.wants_log(params.get("level"))
    )
