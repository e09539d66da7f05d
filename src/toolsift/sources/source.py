"""A place where tools run. Subclass `Source` to add one."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Literal, Protocol

from toolsift.base.caller import Caller
from toolsift.base.errors import ServerError, SourceError
from toolsift.base.jsonvalue import JsonObject
from toolsift.base.masking import Masker
from toolsift.catalog import Server, Tool
from toolsift.protocol.messages import METHOD_NOT_FOUND
from toolsift.protocol.result import Result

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


class CallBack(Protocol):
    def __call__(
        self, name: str, arguments: JsonObject, /, *, caller: Caller | None = None
    ) -> Awaitable[Result]:
        """`caller` is the context's own, with another way to ask them."""


async def _nothing_stored(handle: str) -> Result:
    return Result.of_error("No results are stored here.")


@dataclass(frozen=True, slots=True)
class CallContext:
    """What a source is told with each request."""

    caller: Caller
    repeatable: bool
    """Whether it only reads. Nothing else may ever be sent twice."""
    call: CallBack
    """Calls another tool for the same caller, through the whole pipeline. Its result is whole."""
    find: Callable[[str], Tool | None] = lambda name: None
    reads: Callable[[str], bool] = lambda name: False
    """Whether the tool of this name only reads."""
    stored: Callable[[str], Awaitable[Result]] = _nothing_stored
    """One of the caller's stored results, whole, by its handle."""
    nested: bool = False
    """Whether a script or a composite made this request."""
    note: Callable[[str], None] = lambda text: None
    """Adds a line to the reply that the caller gets in the end, beside its value."""


class Source(ABC):
    """Set `server` and write `call`. The rest is for a source that has a connection to keep."""

    server: Server
    """Its latest listing. The object is replaced, never changed."""
    trusted: bool = True
    """Whether its annotations may lower a tool's risk."""

    @abstractmethod
    async def call(self, tool: Tool, arguments: JsonObject, context: CallContext) -> JsonObject:
        """Run the tool and return its MCP result. Raises `SourceError`."""

    async def request(self, method: str, params: JsonObject, context: CallContext) -> JsonObject:
        """Get a prompt, read or watch a resource, or complete an argument."""
        raise ServerError(METHOD_NOT_FOUND, "Method not found", method)

    @property
    def status(self) -> Status:
        return Status("ready")

    def masker_for(self, caller: Caller) -> Masker | None:
        """For secrets of this caller's connection that the toolbox's own masker must not learn."""
        return None

    async def start(self, on_change: Callable[[], None]) -> None:
        """Return at once. Call `on_change` each time that `server` is replaced."""

    async def settled(self) -> None:
        """Wait until there is a listing, or the first try for one has failed."""

    async def refresh(self) -> None:
        """List afresh from the live server. A failure shows in `status`."""

    async def prepare(self, caller: Caller) -> None:
        """Connect for this caller if need be, so that `server` is the live listing.

        Raises `SourceError`. Returns without yielding when the source is ready.
        """

    async def aclose(self) -> None:
        """Let go of all that `start` and `prepare` took."""


class SavedSource(Source):
    """Tools from a catalog file: they can be searched and described, but have no server."""

    def __init__(self, server: Server, *, trusted: bool) -> None:
        self.server = server
        self.trusted = trusted

    @property
    def status(self) -> Status:
        return Status("offline", "it comes from a catalog file")

    async def call(self, tool: Tool, arguments: JsonObject, context: CallContext) -> JsonObject:
        raise SourceError(
            f"{tool.name} has no server: it comes from a catalog file, which can only be searched "
            "and described. To call tools, start toolsift with --config."
        )
