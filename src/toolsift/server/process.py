"""The gateway as a process: its event loop, its signals and its orderly end."""

import asyncio
import gc
import logging
import signal
import sys
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING, Any

from toolsift.server.address import Address
from toolsift.wire import claim_stdio

if TYPE_CHECKING:
    from toolsift.server.gateway import Gateway
    from toolsift.toolbox import Toolbox

logger = logging.getLogger(__name__)


def run_stdio(make_toolbox: Callable[[], "Toolbox"]) -> None:
    if sys.stdin is not None and sys.stdin.isatty():
        logger.warning("waiting for a host on stdin. `toolsift init` sets one up; Ctrl-C stops.")
    descriptors = claim_stdio()  # First, because even an import may print.

    async def serve() -> None:
        from toolsift.server.stdio import serve_stdio

        async with _open_gateway(make_toolbox(), replicated=False) as gateway:
            await serve_stdio(gateway, *descriptors)

    _run(serve())


def run_http(make_toolbox: Callable[[], "Toolbox"], address: Address) -> None:
    async def serve() -> None:
        toolbox = make_toolbox()
        with address.listen() as listening:
            from toolsift.server.http.app import PATH, McpApp
            from toolsift.server.http.listen import serve_http

            async with _open_gateway(toolbox, replicated=True) as gateway:
                url = f"http://{address.host}:{listening.getsockname()[1]}{PATH}"
                print(f"toolsift: serving MCP at {url}", file=sys.stderr, flush=True)
                await serve_http(McpApp(gateway, (address.host,)), gateway, listening)

    _run(serve())


@asynccontextmanager
async def _open_gateway(toolbox: "Toolbox", *, replicated: bool) -> AsyncIterator["Gateway"]:
    from toolsift.server.gateway import Gateway

    async with toolbox:
        gateway = Gateway(toolbox, replicated=replicated)
        reporting = asyncio.create_task(_report_failures(toolbox))
        # What exists now lasts to the end, so the collector need never look at it.
        gc.freeze()
        gc.enable()
        try:
            yield gateway
        finally:
            reporting.cancel()
            gateway.close()


async def _report_failures(toolbox: "Toolbox") -> None:
    """On stderr, which a host keeps as this server's log."""

    async def report(name: str) -> None:
        source = toolbox.sources[name]
        await source.settled()
        if source.status.state in ("failed", "needs_sign_in"):
            logger.warning("%s is not available. %s", name, source.status.reason)

    await asyncio.gather(*map(report, toolbox.sources))


def _run(serving: Coroutine[Any, Any, None]) -> None:
    async def until_signal() -> None:
        task = asyncio.create_task(serving)
        for name in ("SIGINT", "SIGTERM", "SIGHUP"):
            with suppress(AttributeError, NotImplementedError):  # Windows has only Ctrl-C.
                asyncio.get_running_loop().add_signal_handler(getattr(signal, name), task.cancel)
        with suppress(asyncio.CancelledError):
            await task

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
