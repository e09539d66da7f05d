"""What commands and the page ask of the shared gateway's windows. See docs/shared.md."""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from toolsift.base.caller import LOCAL, agree
from toolsift.base.errors import InputError, StoreError
from toolsift.base.jsonvalue import JsonObject
from toolsift.base.tokens import estimate_tokens
from toolsift.base.window import context_of
from toolsift.catalog import Catalog
from toolsift.catalog.hidden import reveal_hidden
from toolsift.catalog.names import SEPARATOR
from toolsift.search.disclosure import listing_tokens
from toolsift.server.shared.windows import OpenWindow
from toolsift.sources.mcp import McpSource
from toolsift.store.interface import Store
from toolsift.toolbox import Toolbox, allowances

MAX_RECORDS = 2000

Windows = Mapping[str, OpenWindow]
Operation = Callable[[JsonObject], Awaitable[JsonObject]]
_InWindow = Callable[[OpenWindow, Toolbox, JsonObject], Coroutine[Any, Any, JsonObject]]

_costs: WeakKeyDictionary[Toolbox, tuple[Catalog, dict[str, int]]] = WeakKeyDictionary()


def operations_on(windows: Windows) -> dict[str, Operation]:
    in_window: dict[str, _InWindow] = {
        "tools": _tools,
        "schema": _schema,
        "search": _search,
        "call": _call,
        "restart": _restart,
        "answer": _answer,
        "approve": _approve,
        "revoke": _revoke,
    }
    return {
        "overview": partial(_overview, windows),
        "activity": partial(_activity, windows),
        **{name: partial(_run, operation, windows) for name, operation in in_window.items()},
    }


async def _run(operation: _InWindow, windows: Windows, request: JsonObject) -> JsonObject:
    opened = windows.get(str(request.get("window")))
    if opened is None or opened.gateway is None:
        raise InputError("That window has closed.")
    try:
        with opened.gateway.generation as generation:
            work = operation(opened, generation.toolbox, request)
            return await asyncio.create_task(work, context=context_of(opened.window))
    finally:
        opened.used = time.monotonic()


async def _overview(windows: Windows, request: JsonObject) -> JsonObject:
    described = []
    for opened in list(windows.values()):
        if request.get("watching"):
            opened.questions.watch()
            opened.used = time.monotonic()
        if opened.gateway is not None:
            described.append(await _described(opened, opened.gateway.toolbox))
    return {"windows": described}


async def _described(opened: OpenWindow, toolbox: Toolbox) -> JsonObject:
    status = opened.status()
    costs, held, allowed = await asyncio.to_thread(_slow_facts, toolbox)
    stderr = await asyncio.to_thread(_masked_stderr, toolbox)
    running = {server["name"]: server for server in status["servers"]}
    servers = []
    for name in {**toolbox.config.servers, **running}:
        entry = toolbox.config.servers.get(name)
        reason = toolbox.masker.text(entry.problem or "") if entry else ""
        off = {"name": name, "state": "disabled", "reason": reason, "tools": 0}
        more: JsonObject = {"tokens": costs.get(name, 0), "stderr": stderr.get(name, "")}
        more["scope"] = (entry.scope or "session") if entry else None
        servers.append(running.get(name, off) | more)
    waiting = opened.questions.waiting()
    return status | {"servers": servers, "questions": waiting, "held": held, "allowed": allowed}


def _masked_stderr(toolbox: Toolbox) -> dict[str, str]:
    sources = toolbox.sources.items()
    return {name: source.stderr for name, source in sources if isinstance(source, McpSource)}


def _slow_facts(toolbox: Toolbox) -> tuple[dict[str, int], list[JsonObject], list[JsonObject]]:
    catalog = toolbox.catalog
    if toolbox not in _costs or _costs[toolbox][0] is not catalog:
        servers = catalog.servers.items()
        _costs[toolbox] = catalog, {name: listing_tokens(server.tools) for name, server in servers}
    held = [
        {
            "tool": name,
            "server": change.tool.server,
            "fingerprint": change.tool.fingerprint,
            "diff": change.difference(toolbox.masker),
        }
        for name, change in toolbox.held.items()
    ]
    allowed = []
    with suppress(StoreError):
        allowed = allowances.listed(toolbox.store, toolbox.config)
    return _costs[toolbox][1], held, allowed


async def _activity(windows: Windows, request: JsonObject) -> JsonObject:
    stores = {
        id(w.gateway.toolbox.store): w.gateway.toolbox.store for w in windows.values() if w.gateway
    }

    def newest(store: Store) -> deque[JsonObject]:
        records = store.audit(since=float(request.get("since", 0)))
        # A team's store holds other people's records too.
        return deque((record for record in records if not record.get("user")), MAX_RECORDS)

    found = [await asyncio.to_thread(newest, store) for store in stores.values()]
    return {"records": [record for records in found for record in records]}


async def _tools(opened: OpenWindow, toolbox: Toolbox, request: JsonObject) -> JsonObject:
    def rows() -> list[JsonObject]:
        server = toolbox.catalog.servers.get(request["server"])
        return [
            {
                "name": tool.name,
                "description": reveal_hidden(toolbox.masker.known(tool.description)),
                "risk": toolbox.risk(tool),
                "action": "held"
                if tool.origin in toolbox.held
                else "hidden"
                if tool.hidden
                else toolbox.policy.decide(tool, LOCAL).action,
                "tokens": listing_tokens([tool]),
            }
            for tool in (server.tools if server else ())
        ]

    return {"tools": await asyncio.to_thread(rows)}


async def _schema(opened: OpenWindow, toolbox: Toolbox, request: JsonObject) -> JsonObject:
    name = request["name"]
    if toolbox.catalog.get(name) is None:
        server = name.partition(SEPARATOR)[0]
        await toolbox.ready(index=False, servers=[server] if server in toolbox.sources else None)
    tool = toolbox.catalog.get(name)
    return {"schema": tool.input_schema if tool else None}


async def _search(opened: OpenWindow, toolbox: Toolbox, request: JsonObject) -> JsonObject:
    hits = await toolbox.search(request["query"], record=False)
    reply = toolbox.present(hits)
    return {
        "reply": reply,
        "tokens": estimate_tokens(reply),
        "fits": hits.fits,
        "hits": [
            {"name": hit.name, "confidence": hit.confidence, "risk": toolbox.risk(hit.tool)}
            for hit in hits
        ],
    }


async def _call(opened: OpenWindow, toolbox: Toolbox, request: JsonObject) -> JsonObject:
    result = await toolbox.call(
        request["name"],
        request["arguments"],
        read_only=request["read_only"],
        whole=request["whole"],
        caller=replace(LOCAL, confirm=agree) if request["yes"] else opened.questions.asking(LOCAL),
    )
    return {"raw": result.raw, "handle": result.handle, "failure": result.failure}


async def _restart(opened: OpenWindow, toolbox: Toolbox, request: JsonObject) -> JsonObject:
    source = toolbox.sources.get(request["server"])
    if not isinstance(source, McpSource):
        raise InputError(f"No server named {request['server']!r} is switched on in that window.")
    await source.restart()
    return {"state": source.status.state, "reason": source.status.reason}


async def _answer(opened: OpenWindow, toolbox: Toolbox, request: JsonObject) -> JsonObject:
    await opened.questions.answer(request["question"], request["answer"])
    return {}


async def _approve(opened: OpenWindow, toolbox: Toolbox, request: JsonObject) -> JsonObject:
    held = toolbox.held.get(request["tool"])
    if held is None or held.tool.fingerprint != request["fingerprint"]:
        raise InputError("That definition has changed again, or is approved already.")
    await toolbox.approve(held.tool)
    return {}


async def _revoke(opened: OpenWindow, toolbox: Toolbox, request: JsonObject) -> JsonObject:
    await asyncio.to_thread(allowances.revoke, toolbox.store, toolbox.config, request["tool"])
    return {}
