"""toolsift inside a FastMCP or official-SDK server, as the outermost of the SDK's middleware.

Each listing and each call goes down the server's own chain as a request for the real tool, in the
client's own context. So its auth, middleware and lifespan apply as they did. As they may show each
user other tools, every request lists first, and each distinct listing has a toolbox of its own.
"""

import asyncio
import re
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import anyio
from mcp import MCPError
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.context import CallNext, HandlerResult, ServerRequestContext
from mcp.shared.message import ServerMessageMetadata
from pydantic import BaseModel, RootModel

from toolsift.base.caller import LOCAL, OIDC_PREFIX, Caller
from toolsift.base.errors import CannotAsk, ServerError, SourceError, ToolsiftError
from toolsift.base.jsonvalue import JsonObject, as_json, as_object, digest
from toolsift.base.tasks import BackgroundTasks
from toolsift.catalog import Server, Tool
from toolsift.catalog.names import full_name
from toolsift.config import Config, load_config
from toolsift.config.sections.server import ServerSettings
from toolsift.protocol import revisions
from toolsift.protocol.messages import INTERNAL_ERROR
from toolsift.server.gateway import FIRST_LISTING_SECONDS, Generation
from toolsift.server.host import HostLink, Request
from toolsift.server.multi_round_trip import MultiRoundTrips
from toolsift.server.sealing import Sealer
from toolsift.sources.mcp.connection import without_era
from toolsift.sources.mcp.in_process import low_level
from toolsift.sources.source import CallContext, Source
from toolsift.store import open_store
from toolsift.toolbox import Toolbox
from toolsift.toolbox.model_tools import DIRECT_INSTRUCTIONS, FIVE, SEARCH_INSTRUCTIONS
from toolsift.toolbox.pool import SourcePool

__all__ = ["attach"]

MAX_TOOLBOXES = 16
_MAX_ROUNDS = 32
_TASKS = "io.modelcontextprotocol/tasks"


def attach(
    server: Any,
    config: str | Path | Mapping[str, Any] | None = None,
    *,
    name: str | None = None,
    caller: Callable[[Any], Caller] | None = None,
) -> None:
    """Put the five tools in front of a `FastMCP`, an `MCPServer` or a low-level `Server`.

    Its tools are `<name>__<tool>`, by default after its own name in lower case. `caller` is a
    function of the SDK's request context; by default the access token tells who calls.
    """
    inner = low_level(server)
    name = name or re.sub(r"[^a-z0-9]+", "-", inner.name.lower()).strip("-") or "server"
    stated = Config() if config is None else load_config(config)
    # The entry starts nothing. It keeps the bare names of tools that are listed.
    own = ServerSettings(disabled=True, prefix=False, trust=True)
    stated = stated.model_copy(update={"servers": {**stated.servers, name: own}})
    middleware = _Middleware(stated, Server(name), caller or _signed_in, inner.lifespan)
    inner.middleware.insert(0, middleware)
    inner.lifespan = middleware.lifespan


def _signed_in(context: Any) -> Caller:
    if (token := get_access_token()) is None:
        return LOCAL
    user = token.subject or (token.claims or {}).get("sub") or token.client_id
    return Caller(f"{OIDC_PREFIX}{user}", frozenset(token.scopes))


class _Message(BaseModel):
    method: str
    params: JsonObject


@dataclass
class _Exchange:
    """One request of the client's: the way down to the server, and the channel back up."""

    context: ServerRequestContext[Any, Any]
    call_next: CallNext
    tasks: BackgroundTasks

    async def send(self, method: str, params: JsonObject) -> JsonObject:
        meta = dict(as_object(as_object(self.context.params).get("_meta")))
        if declared := as_object(meta.get(revisions.CAPABILITIES_KEY)):
            # A task's result would reach the client past policy's bounds.
            kept = {k: v for k, v in as_object(declared.get("extensions")).items() if k != _TASKS}
            meta[revisions.CAPABILITIES_KEY] = {**declared, "extensions": kept}
        params = {**params, "_meta": meta} if meta else params
        try:
            reply = await self.call_next(replace(self.context, method=method, params=params))
        except MCPError as error:
            raise ServerError(error.code, error.message, error.data) from error
        return reply if isinstance(reply, dict) else as_object(as_json(reply))

    async def listing(self) -> JsonObject:
        """The reply to `tools/list`, with the tools of all its pages."""
        page = await self.send("tools/list", {})
        tools, seen = list(page["tools"]), set()
        while (cursor := page.pop("nextCursor", None)) and cursor not in seen:
            seen.add(cursor)
            page = await self.send("tools/list", {"cursor": cursor})
            tools += page["tools"]
        return {**page, "tools": tools}

    def client(self) -> revisions.Client:
        params = as_object(self.context.params)
        if revisions.has_envelope(params):
            return revisions.client_of_envelope(params)
        declared = revisions.relayed_capabilities(as_json(self.context.session.client_capabilities))
        return revisions.Client(self.context.protocol_version, declared)

    def notify(self, method: str, params: Mapping[str, Any] | None = None) -> None:
        notice: Any = _Message(method=method, params=dict(params or {}))
        self.tasks.start(self.context.session.send_notification(notice, self.context.request_id))

    async def request(self, method: str, params: Mapping[str, Any] | None = None) -> JsonObject:
        question: Any = _Message(method=method, params=dict(params or {}))
        about = ServerMessageMetadata(related_request_id=self.context.request_id)
        try:
            answer = await self.context.session.send_request(question, RootModel[Any], None, about)
        except MCPError as error:
            raise ServerError(error.code, error.message, error.data) from error
        return as_object(answer.root)


class _OwnTools(Source):
    def __init__(self, server: Server) -> None:
        self.server = server

    async def call(self, tool: Tool, arguments: JsonObject, context: CallContext) -> JsonObject:
        host, exchange = context.caller.host, context.caller.run_context
        assert host and exchange
        call = params = {"name": tool.local_name, "arguments": arguments}
        for _ in range(_MAX_ROUNDS):
            reply = await exchange().send("tools/call", params)
            if reply.get("resultType") != "input_required":
                return without_era(reply)
            try:
                answers = {
                    key: await host.ask(asked["method"], as_object(asked.get("params")), key=key)
                    for key, asked in as_object(reply.get("inputRequests")).items()
                }
            except CannotAsk as error:
                raise SourceError(
                    f"{tool.name} has a question for the user, but {error}."
                ) from None
            state = {"requestState": reply["requestState"]} if "requestState" in reply else {}
            params = {**call, "inputResponses": answers, **state}
        raise SourceError(f"{tool.name} still asks for input after {_MAX_ROUNDS} rounds.")


class _Toolboxes:
    """Holds, while the server runs, the toolboxes in the order of their last use.

    They share one store, so a result's handle works in all, and one pool of the config's servers.
    """

    def __init__(self, config: Config, server: Server) -> None:
        self._config, self._server = config, server
        self._store, self._pool = open_store(config.store), SourcePool()
        self._open: dict[str, Generation] = {}
        self._opening = asyncio.Lock()
        self.tasks = BackgroundTasks()
        self.rounds = MultiRoundTrips(Sealer(lambda: self._store), replicated=self._store.shared)

    async def of(self, definitions: list[JsonObject]) -> Generation:
        key = digest(definitions)
        async with self._opening:
            if (generation := self._open.pop(key, None)) is None:
                source = _OwnTools(self._server.with_definitions(definitions))
                toolbox = Toolbox(
                    self._config, sources=[source], store=self._store, pool=self._pool
                )
                generation = Generation(await toolbox.__aenter__(), None)
                if not generation.tools.direct:
                    toolbox.warm()
            self._open[key] = generation
            if len(self._open) > MAX_TOOLBOXES:
                self.tasks.start(_retire(self._open.pop(next(iter(self._open)))))
            return generation

    async def aclose(self) -> None:
        self.rounds.close()
        self.tasks.cancel()
        closing = [generation.toolbox.aclose() for generation in self._open.values()]
        await asyncio.gather(*self.tasks, *closing, return_exceptions=True)
        await asyncio.to_thread(self._store.close)


async def _retire(generation: Generation) -> None:
    try:
        await generation.idle.wait()
    finally:
        await generation.toolbox.aclose()


class _Middleware:
    """Holds the toolboxes from the first of the server's lifespans to the end of the last."""

    def __init__(
        self, config: Config, server: Server, caller: Callable[[Any], Caller], lifespan: Any
    ) -> None:
        self._config, self._server, self._caller, self._lifespan = config, server, caller, lifespan
        self._toolboxes: _Toolboxes | None = None
        self._lifespans = 0

    @asynccontextmanager
    async def lifespan(self, server: Any) -> AsyncIterator[Any]:
        async with self._lifespan(server) as state:
            self._lifespans += 1
            try:
                yield state
            finally:
                self._lifespans -= 1
                if self._toolboxes and not self._lifespans:
                    toolboxes, self._toolboxes = self._toolboxes, None
                    with anyio.CancelScope(shield=True):
                        await toolboxes.aclose()

    async def __call__(
        self, ctx: ServerRequestContext[Any, Any], call_next: CallNext
    ) -> HandlerResult:
        is_link = str(as_object(ctx.params).get("uri")).startswith("toolsift://result/")
        if ctx.method in ("tools/list", "tools/call") or (
            ctx.method == "resources/read" and is_link
        ):
            toolboxes = self._toolboxes = self._toolboxes or _Toolboxes(self._config, self._server)
            try:
                return await self._answer(_Exchange(ctx, call_next, toolboxes.tasks), toolboxes)
            except ServerError as error:
                raise MCPError(error.code, str(error), error.data) from None
            except ToolsiftError as error:
                raise MCPError(INTERNAL_ERROR, str(error)) from error
        reply = await call_next(ctx)
        if ctx.method in ("initialize", "server/discover"):
            reply = as_object(as_json(reply))
            ours = DIRECT_INSTRUCTIONS if self._config.mode == "direct" else SEARCH_INSTRUCTIONS
            return {**reply, "instructions": f"{reply.get('instructions') or ''}\n\n{ours}".strip()}
        return reply

    async def _answer(self, exchange: _Exchange, toolboxes: _Toolboxes) -> HandlerResult:
        ctx, listing = exchange.context, await exchange.listing()
        params, client, identity = as_object(ctx.params), exchange.client(), self._caller(ctx)
        request = Request(ctx.request_id or 0, ctx.method, params, client, exchange, identity)
        with await toolboxes.of(listing["tools"]) as generation:
            if ctx.method == "tools/list":
                await generation.first_listings(
                    generation.tools.servers_needed(), FIRST_LISTING_SECONDS
                )
                private = {"cacheScope": "private"} if client.modern else {}
                tools = generation.tools.listing(identity, shows_apps=client.shows_apps)
                return {**listing, **private, "tools": tools}

            async def work(caller: Caller) -> JsonObject:
                caller = replace(caller, run_context=lambda: _current(caller, exchange))
                with generation:
                    return await self._run(generation, request, caller)

            if not client.modern:
                return await work(HostLink(request).caller())
            reply = revisions.modern_result(ctx.method, await toolboxes.rounds.run(request, work))
            return {**reply, "_meta": {**reply["_meta"], **as_object(listing.get("_meta"))}}

    async def _run(self, generation: Generation, request: Request, caller: Caller) -> JsonObject:
        """A program that calls a tool by its own name, as it did before, gets the whole result."""
        name, toolbox = str(request.params.get("name")), generation.toolbox
        tool = toolbox.catalog.get(full_name(self._server.name, name))
        if tool is None or name in FIVE or generation.tools.listed_tool(name, caller):
            return await generation.run(request, caller)
        arguments = request.params.get("arguments")
        result = await toolbox.call(tool.name, arguments, whole=True, caller=caller)
        if result.cause:
            raise result.cause
        return revisions.tool_result(result.raw, request.client.version)


def _current(caller: Caller, first: _Exchange) -> _Exchange:
    """A call that has waited for an answer goes on in the request that brought it."""
    channel = caller.host.request.channel if isinstance(caller.host, HostLink) else None
    return channel if isinstance(channel, _Exchange) else first
