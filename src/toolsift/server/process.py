"""The gateway as a process: its event loop, its signals and its orderly end."""

import asyncio
import gc
import logging
import signal
import sys
from collections.abc import AsyncIterator, Coroutine, Mapping
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from toolsift.base.environ import default_for_itself
from toolsift.protocol import claim_stdio

if TYPE_CHECKING:
    from toolsift.server.gateway import Gateway
    from toolsift.sources.source import Source
    from toolsift.toolbox import Toolbox

logger = logging.getLogger(__name__)


def run_stdio(config: str | None, catalog: str | None, *, read_only: bool) -> None:
    if sys.stdin is not None and sys.stdin.isatty():
        logger.warning("waiting for a host on stdin. `toolsift init` sets one up; Ctrl-C stops.")
    descriptors = claim_stdio()  # First, because even an import may print.

    async def serve() -> None:
        from toolsift.server.local import Options, Stores, open_local
        from toolsift.server.stdio import serve_stdio
        from toolsift.toolbox.pool import SourcePool

        options = Options(
            Path(config) if config else None, Path(catalog) if catalog else None, read_only
        )
        async with Stores() as stores, open_local(options, SourcePool(), stores) as (gateway, _):
            started()
            await serve_stdio(gateway, *descriptors)

    run(serve())


def started() -> None:
    """What exists now lasts until a reload, so the collector need not look at it."""
    gc.freeze()
    gc.set_threshold(5000)  # Above what a burst of calls has in flight, none of which is garbage.
    gc.enable()


@asynccontextmanager
async def open_gateway(toolbox: "Toolbox", *, replicated: bool) -> AsyncIterator["Gateway"]:
    """Opens the toolbox, and at the end closes whichever the gateway then has."""
    from toolsift.server.gateway import Gateway

    gateway = Gateway(await toolbox.__aenter__(), replicated=replicated)
    reporting = asyncio.create_task(report_failures(toolbox.sources))
    del toolbox  # A reload must be able to free it.
    try:
        yield gateway
    finally:
        reporting.cancel()
        gateway.close()
        await gateway.toolbox.aclose()


async def report_failures(sources: Mapping[str, "Source"]) -> None:
    """On stderr, which a host keeps as this server's log."""

    async def report(name: str) -> None:
        source = sources[name]
        await source.settled()
        if source.status.failed:
            logger.warning("%s is not available. %s", name, source.status.reason)

    await asyncio.gather(*map(report, sources))


def run(serving: Coroutine[Any, Any, None]) -> None:
    """Each signal to stop cancels it."""

    async def until_signal() -> None:
        task = asyncio.create_task(serving)
        for name in ("SIGINT", "SIGTERM", "SIGHUP"):
            with suppress(AttributeError, NotImplementedError):  # Windows has only Ctrl-C.
                asyncio.get_running_loop().add_signal_handler(getattr(signal, name), task.cancel)
        with suppress(asyncio.CancelledError):
            await task

    # Looking for them reads the metadata of every installed package.
    default_for_itself("PYDANTIC_DISABLE_PLUGINS", "1")
    gc.disable()  # Start-up makes little garbage, and a tenth of its time would go to looking.
    try:
        with suppress(KeyboardInterrupt), asyncio.Runner(loop_factory=_new_loop) as runner:
            runner.run(until_signal())
    finally:
        gc.enable()


def _new_loop() -> asyncio.AbstractEventLoop:
    if sys.platform == "win32":
        return asyncio.new_event_loop()
    import uvloop

    return uvloop.new_event_loop()
