"""What clients hear outside any request: changed lists, updated resources and logs."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

from toolsift.base.caller import Caller
from toolsift.base.errors import ServerError, ToolsiftError
from toolsift.base.jsonvalue import JsonObject, digest
from toolsift.base.tasks import BackgroundTasks
from toolsift.protocol.messages import INVALID_PARAMS
from toolsift.protocol.revisions import Client
from toolsift.server import uris
from toolsift.server.passthrough import PassThrough, not_found
from toolsift.server.tools import Tools
from toolsift.sources.mcp.scopes import COMMON, SCOPE_KEY
from toolsift.toolbox import Toolbox
from toolsift.toolbox.instructions import ShownInstructions

LISTS = ("tools", "prompts", "resources")
MAX_SUBSCRIPTIONS = 1024

_Resource = tuple[str, str, str]
"""A server, its own form of a URI, and the scope of the connection on which it is watched."""


@dataclass(eq=False)
class Listener:
    """A legacy session, or one `subscriptions/listen` stream."""

    client: Client
    identity: Caller
    send: Callable[[str, JsonObject | None], None]
    lists: tuple[str, ...] = LISTS
    watched: dict[str, _Resource] = field(default_factory=dict)
    seen: dict[str, str] = field(default_factory=dict)
    """A digest of each list as it last knew it."""
    shown: ShownInstructions = field(default_factory=dict)


class Notices:
    """Holds every listener. They outlive a reload, so `follow` moves them to the new toolbox."""

    def __init__(self) -> None:
        self._listeners: set[Listener] = set()
        self._toolbox: Toolbox
        self._tools: Tools
        self._passthrough: PassThrough
        self._unhook: list[Callable[[], object]] = []
        self._tasks = BackgroundTasks()
        self._review_due = False

    def follow(self, toolbox: Toolbox, tools: Tools, passthrough: PassThrough) -> None:
        """Take notices from this toolbox from now on. Subscriptions move along."""
        self._stop_following()
        self._toolbox, self._tools, self._passthrough = toolbox, tools, passthrough
        self._unhook = [toolbox.on_change(self._lists_changed)]
        for name, source in passthrough.sources.items():
            self._unhook.append(source.listen(partial(self._heard, name)))
        for resource, identity in self._watched().items():
            self._tasks.start(self._tell_upstream("resources/subscribe", resource, identity))
        self._lists_changed()

    def close(self) -> None:
        self._stop_following()
        self._listeners.clear()
        self._tasks.cancel()

    def add(self, listener: Listener) -> None:
        """A legacy client hears only of lists that it has asked for, so this costs nothing."""
        if listener.client.modern:
            listener.seen = {name: self._digest(name, listener) for name in listener.lists}
        self._listeners.add(listener)

    def listed(self, listener: Listener, name: str) -> None:
        listener.seen[name] = self._digest(name, listener)

    def remove(self, listener: Listener) -> None:
        for uri in list(listener.watched):
            self.unwatch(listener, uri)
        self._listeners.discard(listener)

    async def watch(self, listener: Listener, uri: str) -> None:
        if len(listener.watched) >= MAX_SUBSCRIPTIONS:
            raise ServerError(INVALID_PARAMS, f"At most {MAX_SUBSCRIPTIONS} subscriptions")
        passthrough, caller = self._passthrough, listener.identity
        server, own = passthrough.routes(uri, caller)[0]
        listener.watched[uri] = server, own, self._scope(server, listener)
        try:
            unknown = not_found(uri, listener.client)
            await passthrough.forward(server, "resources/subscribe", {"uri": own}, caller, unknown)
        except ToolsiftError:
            listener.watched.pop(uri, None)
            raise

    def unwatch(self, listener: Listener, uri: str) -> None:
        resource = listener.watched.pop(uri, None)
        if resource is not None and resource not in self._watched():
            self._tasks.start(
                self._tell_upstream("resources/unsubscribe", resource, listener.identity)
            )

    def _scope(self, server: str, listener: Listener) -> str:
        source = self._passthrough.sources.get(server)
        return source.scope_of(listener.identity) if source else COMMON

    def _watched(self) -> dict[_Resource, Caller]:
        """Each subscribed resource, with one of those who watch it."""
        listeners = self._listeners
        return {resource: one.identity for one in listeners for resource in one.watched.values()}

    def _stop_following(self) -> None:
        while self._unhook:
            self._unhook.pop()()

    async def _tell_upstream(self, method: str, resource: _Resource, identity: Caller) -> None:
        # Somebody may have subscribed again since this was decided.
        if (resource in self._watched()) == (method == "resources/subscribe"):
            server, uri, _ = resource
            caller = replace(identity, host=None)
            await self._toolbox.forward(server, method, {"uri": uri}, caller=caller)

    def _heard(self, server: str, method: str, params: JsonObject) -> None:
        if method.endswith("/list_changed"):
            self._lists_changed()
            return
        params = dict(params)
        scope = params.pop(SCOPE_KEY, COMMON)
        for listener in list(self._listeners):
            allowed = self._passthrough.allows(server, listener.identity)
            if not allowed or scope != self._scope(server, listener):
                continue
            if method == "notifications/resources/updated":
                if (uri := _watched_as(listener, server, params, self._passthrough)) is not None:
                    listener.send(method, {"uri": uri})
            elif method == "notifications/message" and _hears_log(listener, params):
                listener.send(method, {"logger": server, **params})

    def _lists_changed(self, *_: object) -> None:
        if self._listeners and not self._review_due:
            self._review_due = True
            self._tasks.start(self._review())

    async def _review(self) -> None:
        """Announce a list only to those for whom it differs: a needless notice costs a cache."""
        listing = (listener.identity for listener in self._listeners if "tools" in listener.seen)
        try:
            for identity in {(who.user, who.groups): who for who in listing}.values():
                await self._tools.prepare_listing(identity)
        finally:
            self._review_due = False
        sources = self._passthrough.sources.values()
        by_session = any(source.settings.scope == "session" for source in sources)
        digests: dict[tuple[object, ...], str] = {}
        for listener in list(self._listeners):
            identity = listener.identity
            for name, before in list(listener.seen.items()):
                key = (
                    name,
                    identity.user,
                    identity.groups,
                    identity.session if by_session else "",
                    listener.client.shows_apps,
                )
                now = digests[key] = digests.get(key) or self._digest(name, listener)
                if now != before:
                    listener.seen[name] = now
                    listener.send(f"notifications/{name}/list_changed", None)

    def _digest(self, name: str, listener: Listener) -> str:
        identity = listener.identity
        if name == "tools":
            return digest(self._tools.listing(identity, shows_apps=listener.client.shows_apps))
        listing = partial(self._passthrough.listing, caller=identity)
        if name == "prompts":
            return digest(listing("prompts"))
        return digest([listing("resources"), listing("resourceTemplates")])


def _watched_as(
    listener: Listener, server: str, params: JsonObject, passthrough: PassThrough
) -> str | None:
    """The updated URI as this listener knows it. It may lie under the one that was subscribed."""
    updated = passthrough.masked(str(params.get("uri")))
    for shown, (source, real, _) in listener.watched.items():
        own = passthrough.masked(real)
        if source == server and (updated == own or updated.startswith(f"{own.rstrip('/')}/")):
            return uris.qualified(server, updated) if uris.split_qualified(shown) else updated
    return None


def _hears_log(listener: Listener, params: JsonObject) -> bool:
    # A shared server's log may speak of any user's work, so only a sole user hears it.
    client = listener.client
    return (
        not client.modern and not listener.identity.user and client.wants_log(params.get("level"))
    )
