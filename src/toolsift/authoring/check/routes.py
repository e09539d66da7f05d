"""The two ways to a server: the toolbox itself, or the five tools that a host is given."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Literal, Protocol, TypeAlias

from toolsift.base.caller import LOCAL
from toolsift.base.jsonvalue import JsonObject, decode
from toolsift.catalog import Tool
from toolsift.protocol.result import Result
from toolsift.results.codec import json_text, unpack
from toolsift.toolbox import Toolbox

GatewayCall: TypeAlias = Callable[[str, JsonObject], Awaitable[Result]]


class Route(Protocol):
    @property
    def name(self) -> Literal["direct", "gateway"]: ...

    async def withholds(self, tool: Tool) -> str:
        """Why a model on this route could not find the tool. Empty if it could."""

    async def call(
        self, tool: Tool, arguments: JsonObject, *, read_only: bool
    ) -> tuple[Result, tuple[str, ...]]:
        """The whole result, and notes on how it came."""


class Direct:
    name: Literal["direct"] = "direct"

    def __init__(self, toolbox: Toolbox) -> None:
        self._toolbox = toolbox

    async def withholds(self, tool: Tool) -> str:
        return ""

    async def call(
        self, tool: Tool, arguments: JsonObject, *, read_only: bool
    ) -> tuple[Result, tuple[str, ...]]:
        return await self._toolbox.call(tool.name, arguments, read_only=read_only, whole=True), ()


class ThroughGateway:
    name: Literal["gateway"] = "gateway"

    def __init__(self, toolbox: Toolbox, gateway: GatewayCall) -> None:
        self._toolbox = toolbox
        self._gateway = gateway

    async def withholds(self, tool: Tool) -> str:
        described = await self._gateway("describe_tools", {"names": [tool.name]})
        if described.is_error:
            return described.text
        found = await self._gateway("search_tools", {"query": tool.name})
        return "" if tool.name in found.text else f"search_tools did not find it: {found.text}"

    async def call(
        self, tool: Tool, arguments: JsonObject, *, read_only: bool
    ) -> tuple[Result, tuple[str, ...]]:
        door = "call_read_tool" if read_only else "call_write_tool"
        result = await self._gateway(door, {"name": tool.name, "arguments": arguments})
        if result.handle is None:
            return result, (f"It came through {door}.",)
        page = await self._gateway("read_result", {"result": result.handle})
        whole = None if page.is_error else await asyncio.to_thread(self._stored, result.handle)
        if whole is None:
            cause = f"The gateway shortened the result, and could not read it back: {page.text}"
            return Result.of_error(cause, "unavailable"), ()
        note = f"It came through {door}, shortened. The gates judge all that read_result reaches."
        return whole, (note,)

    def _stored(self, handle: str) -> Result | None:
        stored = self._toolbox.store.get_result(handle, LOCAL.user)
        # Through text, because a large result is unpacked into lazy lists.
        return Result(decode(json_text(unpack(stored.body)))) if stored and stored.body else None
