"""Tools from a catalog file: they can be searched and described, but have no server."""

from collections.abc import Callable
from dataclasses import dataclass

from toolsift.base.caller import Caller
from toolsift.base.errors import SourceError
from toolsift.base.jsonvalue import JsonObject
from toolsift.catalog import Server, Tool
from toolsift.sources.source import Status


@dataclass(frozen=True)
class SavedSource:
    server: Server
    trusted: bool

    @property
    def status(self) -> Status:
        return Status("offline", "it comes from a catalog file")

    async def start(self, on_change: Callable[[], None]) -> None:
        pass

    async def settled(self) -> None:
        pass

    async def refresh(self) -> None:
        pass

    async def prepare(self) -> None:
        pass

    async def call(
        self, tool: Tool, arguments: JsonObject, caller: Caller, *, repeatable: bool
    ) -> JsonObject:
        raise SourceError(
            f"{tool.name} has no server: it comes from a catalog file, which can only be searched "
            "and described. To call tools, start toolsift with --config."
        )

    async def aclose(self) -> None:
        pass
