"""The toolbox and its four verbs: search, describe, call and read. Every face goes through it."""

import asyncio
import os
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self, TypedDict, Unpack

from toolsift.base.caller import LOCAL, Caller
from toolsift.base.errors import InputError
from toolsift.base.jsonvalue import JsonObject, as_json, as_object
from toolsift.base.tokens import estimate_tokens
from toolsift.catalog import Catalog, Tool, read_catalog
from toolsift.catalog.snapshot import catalog_of
from toolsift.config import Config, load_config
from toolsift.config.sections.policy import Risk
from toolsift.protocol.result import Result
from toolsift.results.service import ResultService
from toolsift.search.disclosure import search_reply
from toolsift.search.hits import Hits
from toolsift.search.learning import Learner
from toolsift.search.searcher import Searcher
from toolsift.sources.source import Source
from toolsift.store import open_store
from toolsift.store.interface import Store
from toolsift.toolbox.approvals import Held
from toolsift.toolbox.audit import AuditLog, milliseconds_since
from toolsift.toolbox.discovery import (
    checked_names,
    checked_queries,
    checked_server,
    describe_tools,
    list_tools,
    notices,
    script_hint,
)
from toolsift.toolbox.instructions import SEARCH_TOKENS, ShownInstructions, instructions_for
from toolsift.toolbox.pipeline import AUDIT_EVENTS, CALL, RUN, Pipeline, Request
from toolsift.toolbox.policy import Policy
from toolsift.toolbox.pool import SourcePool, by_name, make_sources
from toolsift.toolbox.registry import Registry
from toolsift.toolbox.returns import Returns

Functions = Sequence[Any]
"""Plain functions, or the tools of pydantic-ai, the OpenAI Agents SDK or LangChain."""

_DESCRIBE = Tool.of("toolsift", {"name": "describe_tools"})


class ReadQuery(TypedDict, total=False):
    """What to read of a stored result: the arguments of the `read_result` tool."""

    cursor: str | None
    id: str | int | None
    path: str | None
    find: str | None
    filter: str | JsonObject | None
    sort: str | None
    count: str | None
    fields: str | list[str] | None
    line: int | None
    column: int | None
    limit: int | None
    context: int | None
    plain: bool | None


class Toolbox:
    """Use it as `async with Toolbox.from_config("toolsift.yaml") as toolbox:`."""

    def __init__(
        self,
        config: Config | None = None,
        *,
        catalog: Catalog | None = None,
        functions: Functions = (),
        read_only: bool = False,
        store: Store | None = None,
        sources: Sequence[Source] = (),
        pool: SourcePool | None = None,
    ) -> None:
        if not isinstance(config, Config | None):
            raise InputError("Toolbox takes a Config. Give a path or a mapping to from_config.")
        config = config or Config()
        if read_only:
            policy = config.policy.model_copy(update={"read_only": True})
            config = config.model_copy(update={"policy": policy})
        self.config = config
        pool = pool or SourcePool()
        self.masker = pool.masker
        self.masker.add(*config.secrets)
        self.store = store or open_store(config.store)
        self.audit = AuditLog(config.audit, self.store, self.masker)
        self._owns_store = store is None
        made = make_sources(config, catalog, functions, self.store, pool)
        saved = () if catalog is None else catalog.composites or ()
        self._registry = Registry(config, by_name([*made, *sources]), self.store, pool, saved)
        self._results = ResultService(config.results, self.store)
        self._searcher = Searcher(config.search, self.store)
        self._learner = Learner(self._searcher, self.store, self.masker)
        self._returns = Returns(self.store, learn=config.search.learn)
        self._pipeline = Pipeline(
            config,
            self._registry,
            self.store,
            self.masker,
            self._results,
            self._learner,
            self._returns,
            self.audit,
        )
        self.on_change(lambda: self._searcher.update(self._registry.view.searchable))

    @classmethod
    def from_config(
        cls,
        path: str | Path | Mapping[str, Any] | None = None,
        *,
        read_only: bool = False,
        functions: Functions = (),
    ) -> Self:
        """From `toolsift.yaml`, any host's own file, or the same as a mapping."""
        return cls(load_config(path), read_only=read_only, functions=functions)

    @classmethod
    def from_catalog(
        cls, catalog: str | Path | Catalog | Mapping[str, Any] | Sequence[Any]
    ) -> Self:
        """From a snapshot. Its tools can be searched and described, but not called."""
        if isinstance(catalog, str | os.PathLike):
            catalog = read_catalog(catalog)
        elif not isinstance(catalog, Catalog):
            try:
                catalog = catalog_of(as_json(catalog), "The value given", "tools")
            except ValueError as error:
                raise InputError(f"The catalog {error}") from None
        return cls(catalog=catalog)

    @classmethod
    def from_functions(cls, functions: Functions) -> Self:
        return cls(functions=functions)

    async def __aenter__(self) -> Self:
        try:
            await self._registry.start()
        except BaseException:
            await self.aclose()
            raise
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        await self._registry.aclose()
        await self._learner.aclose()
        await self._returns.aclose()
        await self._searcher.aclose()
        await self.audit.aclose()
        if self._owns_store:
            await asyncio.to_thread(self.store.close)

    async def search(
        self,
        query: str,
        *,
        also: Sequence[str] = (),
        server: str | None = None,
        limit: int = 5,
        caller: Caller = LOCAL,
        record: bool = True,
    ) -> Hits:
        """The best tools that the caller may use. `also` holds one query for each further need.

        Without `record` it is a trial, which neither the audit log nor learning hears of.
        """
        queries = checked_queries(query, also, limit)
        view = await self._registry.settled(briefly=True)
        await self._returns.load(caller.user)
        started = time.perf_counter()
        visible = view.visible(caller)
        hits = await self._searcher.search(
            queries,
            limit=max(limit, len(queries)),
            server=checked_server(server, view, caller) if server else None,
            allowed=visible.names,
            user=caller.user,
        )
        if not record:
            return hits
        if self.config.search.learn:
            self._learner.searched(caller.user, queries, hits)
        facts = {"user": caller.user, "queries": queries, "fits": hits.fits}
        facts |= {"hits": [hit.name for hit in hits[:10]], "ms": milliseconds_since(started)}
        if self.config.audit.enabled:
            facts["tokens_shown"], facts["tokens_whole"] = await asyncio.to_thread(
                lambda: (estimate_tokens(self.present(hits, caller=caller)), visible.tokens)
            )
        await self.audit.record("search", **facts)
        return hits

    async def browse(self, server: str, *, page: int = 1, caller: Caller = LOCAL) -> str:
        """A page of one server's tools with their purposes, as a model is given it."""
        view = await self._registry.settled(briefly=True)
        server = checked_server(server, view, caller)
        text = await asyncio.to_thread(list_tools, server, page, view, caller, self.config)
        return "\n".join([text, *notices(view, self.sources, caller, only=server)])

    async def describe(
        self,
        names: Sequence[str] | str,
        *,
        caller: Caller = LOCAL,
        shown: ShownInstructions | None = None,
    ) -> Result:
        """All that a model needs to call these tools. An unknown name gets the nearest ones.

        A server's name gets its instructions. With a tool they come unless `shown` has them.
        """
        wanted = checked_names(names)
        view = await self._registry.current()
        if view.held or not all(map(view.catalog.get, wanted)):
            await self._registry.settled(briefly=True)
            view = await self._registry.catch_up(wanted, caller)
        await self._returns.load(caller.user)
        returns_of = self._returns_for(caller)
        result = describe_tools(wanted, view, caller, self.config, self.masker, shown, returns_of)
        bounded = await self._results.bound(result.raw, tool=_DESCRIBE, user=caller.user)
        return replace(bounded, failure=result.failure)

    async def call(
        self,
        name: str,
        arguments: JsonObject | str | None = None,
        *,
        read_only: bool = False,
        whole: bool = False,
        caller: Caller = LOCAL,
    ) -> Result:
        """Authorize, validate and run a tool. A refusal or a fault is a result with `is_error`.

        `read_only` refuses any tool that is not a read. `whole` is for programs: the result is
        not cut to the budget.
        """
        request = Request(CALL, name, arguments, caller, read_only=read_only, whole=whole)
        return await self._pipeline.run(request)

    async def run(
        self,
        script: str,
        *,
        params: JsonObject | None = None,
        read_only: bool = False,
        whole: bool = False,
        caller: Caller = LOCAL,
    ) -> Result:
        """Run a script in the sandbox. Each call that it makes is judged as one of `call` is.

        The result is what it prints, then its last expression. It sees `params` by that name.
        """
        arguments = {"script": script, **({"params": params} if params else {})}
        request = Request(RUN, "script", arguments, caller, read_only=read_only, whole=whole)
        return await self._pipeline.run(request)

    async def call_listed(
        self, name: str, arguments: Any, caller: Caller, *, for_app: bool, whole: bool
    ) -> Result:
        """For the gateway, whose host has called a tool by its listed name."""
        request = Request(CALL, name, arguments, caller, whole=whole, listed=True, for_app=for_app)
        return await self._pipeline.run(request)

    async def forward(
        self, server: str, method: str, params: JsonObject, *, caller: Caller = LOCAL
    ) -> Result:
        """Get a prompt, read or watch a resource, or complete an argument, on one server.

        `raw` is the server's reply, whole. A refusal or a fault is a result with `is_error`.
        """
        if method in (CALL, RUN) or method not in AUDIT_EVENTS:
            raise InputError(f"{method} is not a method of prompts, resources or completion.")
        target = as_object(params.get("ref", params))
        name = str(target.get("uri") or target.get("name"))
        return await self._pipeline.run(Request(method, name, params, caller, server))

    async def read(
        self, result: str, *, caller: Caller = LOCAL, **query: Unpack[ReadQuery]
    ) -> Result:
        """More of a stored result. `query` takes the arguments of the `read_result` tool."""
        started = time.perf_counter()
        arguments: JsonObject = {"result": result, **query}
        reply = await self._results.read(arguments, user=caller.user, room=caller.reply_tokens)
        await self.audit.record(
            "read",
            user=caller.user,
            arguments=arguments,
            outcome="error" if reply.is_error else "ok",
            tokens_shown=estimate_tokens(reply.text),
            ms=milliseconds_since(started),
        )
        return reply

    async def stored(self, result: str, *, caller: Caller = LOCAL) -> Result:
        """A stored result whole, for a program."""
        whole = await self._results.whole(result.strip(), user=caller.user)
        outcome = "error" if whole.is_error else "ok"
        await self.audit.record(
            "read", user=caller.user, arguments={"result": result}, outcome=outcome
        )
        return whole

    async def blob(self, uri: str, *, caller: Caller = LOCAL) -> JsonObject | None:
        """The `resources/read` result for a link that stands in for a large blob."""
        if (blob := await self._results.blob(uri, user=caller.user)) is not None:
            await self.audit.record("resource", user=caller.user, name=uri, outcome="ok")
        return blob

    def present(
        self, hits: Hits, *, caller: Caller = LOCAL, shown: ShownInstructions | None = None
    ) -> str:
        """Hits as the text that a model is given, with their servers' instructions."""
        view = self._registry.view
        servers = view.visible(caller).catalog.servers.values()
        scripts = caller.scripts and self.config.scripts.enabled
        chaining = script_hint(hits, view) if scripts else []
        reply = search_reply(
            hits,
            view.policy.risk,
            self.config.disclosure,
            servers=[server.name for server in servers if server.tools],
            notices=[*notices(view, self.sources, caller), *chaining],
            returns_of=self._returns_for(caller),
            is_starting=any(
                source.status.state == "starting" and not source.server.tools
                for source in self.sources.values()
            ),
        )
        # A hit that the reply leaves out will not be called.
        named = (hit.tool for hit in hits if hits.fits and hit.name in reply)
        notes = instructions_for(view.catalog.servers_of(named), self.masker, SEARCH_TOKENS, shown)
        return f"{reply}\n{notes}" if notes else reply

    def _returns_for(self, caller: Caller) -> Callable[[Tool], str]:
        """Only a script needs to know what a tool returns before it has run."""
        if caller.scripts and self.config.scripts.enabled:
            return self._returns.shown_to(caller.user)
        return lambda tool: ""

    async def ready(self, *, index: bool = True, servers: Iterable[str] | None = None) -> None:
        """Wait until the servers have listed or failed and, with `index`, until search is whole."""
        await self._registry.settled(servers)
        if index:
            await self._searcher.ready()

    def warm(self) -> None:
        """Start building the search index in the background."""
        self._searcher.warm()

    def tools(self, caller: Caller = LOCAL) -> Catalog:
        """The tools that this caller may see."""
        return self._registry.view.visible(caller).catalog

    def risk(self, tool: Tool) -> Risk:
        return self.policy.risk(tool)

    def on_change(self, callback: Callable[[], None]) -> Callable[[], None]:
        """Call back whenever the tools change. Returns the function that stops it."""
        self._registry.listeners.append(callback)
        return lambda: self._registry.listeners.remove(callback)

    async def approve(self, tool: Tool) -> None:
        """Accept the changed definition of a held tool."""
        await asyncio.to_thread(self._registry.approvals.approve, tool)
        await self.audit.record("approve", tool=tool.origin, fingerprint=tool.fingerprint)
        await self._registry.settled(briefly=True)

    @property
    def catalog(self) -> Catalog:
        """Every tool: hidden, denied and held ones too."""
        return self._registry.view.catalog

    @property
    def held(self) -> Mapping[str, Held]:
        return self._registry.view.held

    @property
    def policy(self) -> Policy:
        return self._registry.view.policy

    @property
    def sources(self) -> Mapping[str, Source]:
        return self._registry.sources
