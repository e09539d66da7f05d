"""What the toolbox needs of a place where tools run."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, Protocol

from toolsift.base.caller import Caller
from toolsift.base.jsonvalue import JsonObject
from toolsift.catalog import Server, Tool

STDERR_HEADING = "\nThe end of its stderr:\n"


def told_to(caller: Caller, fault: str) -> str:
    """A shared server's stderr may speak of any user's work, so only a sole user sees it."""
    return fault.partition(STDERR_HEADING)[0] if caller.user else fault


@dataclass(frozen=True, slots=True)
class Status:
    state: Literal["ready", "cached", "starting", "failed", "needs_sign_in", "offline"]
    reason: str = ""
    """For a server that cannot be used: the cause and the cure, with secrets masked."""
    stderr: str = ""
    """The end of what it wrote there, with secrets masked."""

    @property
    def failed(self) -> bool:
        return self.state in ("failed", "needs_sign_in")


class Source(Protocol):
    @property
    def server(self) -> Server:
        """Its latest listing. The object is replaced, never changed."""

    @property
    def status(self) -> Status: ...

    @property
    def trusted(self) -> bool:
        """Whether its annotations may lower a tool's risk."""

    async def start(self, on_change: Callable[[], None]) -> None:
        """Return at once, with the cached listing or while a first one is fetched."""

    async def settled(self) -> None:
        """Wait until there is a listing, or the first try for one has failed."""

    async def refresh(self) -> None:
        """List afresh from the live server. A failure shows in `status`."""

    async def prepare(self) -> None:
        """Get ready for a call: connect if need be, so that `server` is the live listing.

        Raises `SourceError`. Returns without yielding when the source is ready.
        """

    async def call(
        self, tool: Tool, arguments: JsonObject, caller: Caller, *, repeatable: bool
    ) -> JsonObject:
        """Run the tool and return its MCP result. Only a `repeatable` call is ever sent twice.

        Raises `SourceError`.
        """

    async def aclose(self) -> None: ...
