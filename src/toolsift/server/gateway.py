"""Answers MCP requests from a toolbox, whatever carries them."""

import asyncio
import logging
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Self

from toolsift.base.caller import Caller, Host
from toolsift.base.errors import ServerError, ToolsiftError
from toolsift.base.jsonvalue import JsonObject, as_object
from toolsift.base.tasks import BackgroundTasks
from toolsift.protocol import revisions
from toolsift.protocol.messages import INTERNAL_ERROR, INVALID_PARAMS, METHOD_NOT_FOUND
from toolsift.protocol.repair import without_foreign_images
from toolsift.protocol.revisions import Client, text_param
from toolsift.server.host import HostLink, Request
from toolsift.server.multi_round_trip import MultiRoundTrips
from toolsift.server.notices import LISTS, MAX_SUBSCRIPTIONS, Listener, Notices
from toolsift.server.passthrough import Kind, PassThrough
from toolsift.server.sealing import Sealer
from toolsift.server.tools import Tools
from toolsift.sources.source import told_to
from toolsift.toolbox import Toolbox
from toolsift.toolbox.model_tools import CALL_READ, CALL_WRITE
from toolsift.toolbox.typos import likely_typos

logger = logging.getLogger(__name__)

FIRST_LISTING_SECONDS = 3.5
"""How long after the start a list waits for servers with no cached listing. Hosts allow 5 s."""
UNLISTED_SECONDS = 30.0
"""The same for a request that names something which no server has listed so far."""
WARM_AFTER_SECONDS = 0.25

_LISTED_AS: dict[str, Kind] = {
    "prompts/list": "prompts",
    "resources/list": "resources",
    "resources/templates/list": "resourceTemplates",
}
_FORWARDED = {
    "prompts/get": PassThrough.get_prompt,
    "resources/read": PassThrough.read,
    "completion/complete": PassThrough.complete,
}
_RUN = frozenset({"tools/call", *_FORWARDED})
_MAY_ASK = _RUN - {"completion/complete"}


class Generation:
    """One toolbox as MCP shows it. A reload starts the next; this one lasts until it is idle."""

    def __init__(self, toolbox: Toolbox, greeted: frozenset[str] | None) -> None:
        self.toolbox = toolbox
        self.tools = Tools(toolbox, greeted)
        self.passthrough = PassThrough(toolbox)
        self.idle = asyncio.Event()
        self.idle.set()
        self._running = 0
        self._started = asyncio.get_running_loop().time()

    def __enter__(self) -> Self:
        """The toolbox stays open until the block ends."""
        self._running += 1
        self.idle.clear()
        return self

    def __exit__(self, *error: object) -> None:
        self._running -= 1
        if not self._running:
            self.idle.set()

    async def first_listings(self, servers: Collection[str], seconds: float) -> None:
        if not servers:
            return
        with suppress(TimeoutError):
            async with asyncio.timeout_at(self._started + seconds):
                await self.toolbox.ready(index=False, servers=servers)

    async def declare_apps(self, seconds: float) -> None:
        """Tell the servers whose tools are listed. No view appears behind a call tool."""
        sources = self.passthrough.sources
        listed = [sources[name] for name in self.tools.servers_needed() if name in sources]
        if pending := [task for source in listed for task in source.declare_apps()]:
            left = self._started + seconds - asyncio.get_running_loop().time()
            await asyncio.wait(pending, timeout=max(left, seconds / 4))

    async def listing_of(self, reference: JsonObject, caller: Caller) -> None:
        """Wait for the servers, unless this prompt or resource is already known."""
        if not self.passthrough.knows(reference, caller):
            await self.first_listings(self.passthrough.sources, UNLISTED_SECONDS)
            await self.passthrough.connect_own(caller, UNLISTED_SECONDS)

    async def run(self, request: Request, caller: Caller) -> JsonObject:
        """Answer a request that goes to the pipeline, or to one of the model's tools."""
        params, client = request.params, request.client
        with self:
            if request.method != "tools/call":
                await self.listing_of(as_object(params.get("ref", params)), caller)
                return await _FORWARDED[request.method](self.passthrough, params, client, caller)
            name = text_param(params, "name")
            if client.shows_apps:
                await self.declare_apps(UNLISTED_SECONDS)
            if self.tools.may_be_listed_later(name, caller):
                await self.first_listings(self.tools.servers_needed(), UNLISTED_SECONDS)
            result = await self.tools.call(
                name,
                params.get("arguments"),
                caller,
                shows_apps=client.shows_apps,
                shown=request.shown,
            )
        if result.cause is not None and _is_for_the_client(result.cause, name, client):
            raise result.cause
        raw = without_foreign_images(self.passthrough.with_links(result, caller))
        return revisions.tool_result(raw, client.version)


def _is_for_the_client(error: ServerError, name: str, client: Client) -> bool:
    """Whether a server's error is one that the client must act on, rather than the model."""
    if client.modern:
        return error.code == revisions.MISSING_CAPABILITY and name not in (CALL_READ, CALL_WRITE)
    takes_links = client.supports("elicitation/create", {"mode": "url"})
    return error.code == revisions.URL_ELICITATION_REQUIRED and takes_links


async def _report_slips(toolbox: Toolbox) -> None:
    """A rule whose name matches nothing guards nothing, and few people run `doctor` again."""
    config = toolbox.config
    for name, server in config.servers.items():
        if server.problem and not server.disabled:
            logger.warning("%s cannot start. %s", name, toolbox.masker.text(server.problem))
    if config.policy.rules or config.policy.risk or config.policy.require_check or config.tools:
        with suppress(RuntimeError):  # A reload has closed it.
            await toolbox.ready(index=False)
            for typo in await asyncio.to_thread(list, likely_typos(config, toolbox.catalog)):
                logger.warning("%s", typo)


class Gateway:
    """Holds what outlives a reload: listeners, calls that wait for an answer, and the sole host.

    With `replicated`, a client's next request may reach another process on the same store.
    """

    def __init__(self, toolbox: Toolbox, *, replicated: bool = False) -> None:
        self.sealer = Sealer(lambda: self.toolbox.store)
        self.notices = Notices()
        self._rounds = MultiRoundTrips(self.sealer, replicated=replicated)
        self._ending = asyncio.Event()
        self._warming: asyncio.TimerHandle | None = None
        self._sole_host: Host | None = None
        self._reports = BackgroundTasks()
        self._use(toolbox, None)

    @property
    def toolbox(self) -> Toolbox:
        return self._generation.toolbox

    @property
    def generation(self) -> Generation:
        return self._generation

    @property
    def tools(self) -> Tools:
        return self._generation.tools

    @property
    def passthrough(self) -> PassThrough:
        return self._generation.passthrough

    @property
    def busy(self) -> bool:
        return not self._generation.idle.is_set()

    def replace(self, toolbox: Toolbox) -> asyncio.Event:
        """Answer from this open toolbox. The event is set when the former one can be closed."""
        former = self._generation
        self._use(toolbox, former.tools.greeted)
        if self._warming is not None:
            self._warm()
        return former.idle

    def set_sole_host(self, host: Host | None) -> None:
        """Name the gateway's only client, which servers may then ask outside any call."""
        self._sole_host = host
        for source in self.passthrough.sources.values():
            source.default_host = host

    def end_streams(self) -> None:
        """End what would never end by itself, so that the transport can drain."""
        self._ending.set()

    async def until_ending(self) -> None:
        await self._ending.wait()

    async def until_answered(self) -> None:
        """Wait for the calls that have put a question to a client, and are between requests."""
        await self._rounds.until_none_parked()

    def close(self) -> None:
        self.end_streams()
        self._rounds.close()
        self.notices.close()
        self._reports.cancel()
        if self._warming is not None:
            self._warming.cancel()

    async def welcome(self, client: Client, identity: Caller) -> JsonObject:
        """The result of `initialize`."""
        introduction = {"protocolVersion": client.version, "serverInfo": revisions.SERVER_INFO}
        return introduction | await self._offer(identity)

    async def answer(self, request: Request, session: Listener | None = None) -> JsonObject:
        """A legacy request comes with its session. Raises `ServerError`."""
        try:
            if session is None:
                return revisions.modern_result(request.method, await self._answer_modern(request))
            if request.method in _RUN:
                request.shown = session.shown
                return await self._generation.run(request, HostLink(request).caller())
            return await self._answer_legacy(request, session)
        except ServerError as error:
            raise (revisions.modern_error(error) if session is None else error) from None
        except ToolsiftError as error:
            raise ServerError(INTERNAL_ERROR, told_to(request.identity, str(error))) from error

    def _use(self, toolbox: Toolbox, greeted: frozenset[str] | None) -> None:
        self._generation = Generation(toolbox, greeted)
        self.set_sole_host(self._sole_host)
        self.notices.follow(toolbox, self.tools, self.passthrough)
        self._reports.start(_report_slips(toolbox))

    async def _offer(self, identity: Caller) -> JsonObject:
        with self._generation as generation:
            if generation.tools.direct:  # For their instructions. The first list would wait anyway.
                await generation.first_listings(generation.toolbox.sources, FIRST_LISTING_SECONDS)
            instructions = generation.tools.instructions(identity)
        return {"capabilities": revisions.CAPABILITIES, "instructions": instructions}

    def _warm(self) -> None:
        if not self.tools.direct:
            self.toolbox.warm()

    async def _answer_modern(self, request: Request) -> JsonObject:
        method = request.method
        if method in _MAY_ASK:
            # A call that starts again with an answer may come after a reload.
            return await self._rounds.run(request, lambda who: self._generation.run(request, who))
        if method == "server/discover":
            offer = await self._offer(request.identity)
            return {"supportedVersions": list(revisions.MODERN_VERSIONS), **offer}
        if method == "subscriptions/listen":
            return await self._listen(request)
        if method == "completion/complete":
            return await self._generation.run(request, request.identity)
        return await self._list(request)

    async def _answer_legacy(self, request: Request, session: Listener) -> JsonObject:
        method, params = request.method, request.params
        if method == "logging/setLevel":
            request.client.log_level = revisions.log_level(params.get("level"))
        elif method == "resources/subscribe":
            await self._watch(session, text_param(params, "uri"))
        elif method == "resources/unsubscribe":
            self.notices.unwatch(session, text_param(params, "uri"))
        elif method != "ping":
            result = await self._list(request)
            self.notices.listed(session, method.partition("/")[0])
            return result
        return {}

    async def _watch(self, listener: Listener, uri: str) -> None:
        with self._generation as generation:
            await generation.listing_of({"uri": uri}, listener.identity)
            await self.notices.watch(listener, uri)

    async def _list(self, request: Request) -> JsonObject:
        method = request.method
        if method != "tools/list" and method not in _LISTED_AS:
            raise ServerError(METHOD_NOT_FOUND, "Method not found", method)
        if request.params.get("cursor"):
            raise ServerError(INVALID_PARAMS, "Invalid cursor: this list has only one page")
        with self._generation as generation:
            if kind := _LISTED_AS.get(method):
                await generation.first_listings(
                    generation.passthrough.sources, FIRST_LISTING_SECONDS
                )
                await generation.passthrough.connect_own(request.identity, FIRST_LISTING_SECONDS)
                return {kind: generation.passthrough.listing(kind, request.identity)}
            await generation.tools.start_required(request.identity)
            if request.client.shows_apps:
                await generation.declare_apps(FIRST_LISTING_SECONDS)
            await generation.first_listings(
                generation.tools.servers_needed(), FIRST_LISTING_SECONDS
            )
            await generation.tools.prepare_listing(request.identity)
        if self._warming is None:
            self._warming = asyncio.get_running_loop().call_later(WARM_AFTER_SECONDS, self._warm)
        shows_apps = request.client.shows_apps
        return {"tools": generation.tools.listing(request.identity, shows_apps=shows_apps)}

    async def _listen(self, request: Request) -> JsonObject:
        wanted = as_object(request.params.get("notifications"))
        uris = wanted.get("resourceSubscriptions") or []
        if not isinstance(uris, list) or len(uris) > MAX_SUBSCRIPTIONS:
            why = f"resourceSubscriptions is a list of at most {MAX_SUBSCRIPTIONS} URIs"
            raise ServerError(INVALID_PARAMS, why)
        stream = _Stream(request)
        lists = tuple(name for name in LISTS if wanted.get(f"{name}ListChanged") is True)
        listener = Listener(request.client, request.identity, stream.send, lists)
        await self.tools.prepare_listing(request.identity)
        self.notices.add(listener)
        try:
            honoured: JsonObject = {f"{name}ListChanged": True for name in lists}
            if uris:
                for uri in uris:
                    with suppress(ToolsiftError):
                        await self._watch(listener, str(uri))
                honoured["resourceSubscriptions"] = list(listener.watched)
            stream.open(honoured)
            await self._ending.wait()
        finally:
            self.notices.remove(listener)
        return {"_meta": stream.mark}


class _Stream:
    """Marks each notice with its subscription, and holds it until the acknowledgement is out."""

    def __init__(self, request: Request) -> None:
        self.mark = {revisions.SUBSCRIPTION_KEY: request.id}
        self._notify: Callable[[str, JsonObject], None] = request.channel.notify
        self._held: list[tuple[str, JsonObject | None]] | None = []

    def open(self, honoured: JsonObject) -> None:
        held, self._held = self._held or [], None
        self.send("notifications/subscriptions/acknowledged", {"notifications": honoured})
        for notice in held:
            self.send(*notice)

    def send(self, method: str, params: JsonObject | None) -> None:
        if self._held is None:
            self._notify(method, {**(params or {}), "_meta": self.mark})
        elif (method, params) not in self._held:
            self._held.append((method, params))
