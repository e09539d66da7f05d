"""`toolsift serve --http`, from its first config to the end of its drain."""

import asyncio
import logging
import os
import signal
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from toolsift.catalog import Catalog
from toolsift.config import Config
from toolsift.server.address import Address, check_exposure
from toolsift.server.operations.logs import LogFormat, start_logging
from toolsift.server.process import open_gateway, started
from toolsift.store import open_store
from toolsift.toolbox import Toolbox
from toolsift.toolbox.pool import SourcePool

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Setup:
    address: Address
    read_config: Callable[[], Config]
    config_path: Path | None = None
    """The file to watch."""
    catalog: Catalog | None = None
    read_only: bool = False
    log_format: LogFormat = "text"


async def serve(setup: Setup) -> None:
    """Serve until cancelled."""

    def read() -> Config:
        config = setup.read_config()
        check_exposure(config, setup.address)
        return config

    def build(config: Config) -> Toolbox:
        catalog, read_only = setup.catalog, setup.read_only
        return Toolbox(config, catalog=catalog, read_only=read_only, store=store, pool=pool)

    config, pool, asked = read(), SourcePool(), asyncio.Event()
    _on_sighup(asked.set)
    async with AsyncExitStack() as stack:
        listening = stack.enter_context(setup.address.listen())
        store = open_store(config.store)
        stack.push_async_callback(asyncio.to_thread, store.close)
        opening = open_gateway(build(config), replicated=True)
        start_logging(setup.log_format, pool.masker)
        # Only now, so that bad usage is not kept waiting for the SDK.
        from toolsift.server.http.app import HttpApp
        from toolsift.server.http.endpoint import PATH
        from toolsift.server.http.listen import serve_http
        from toolsift.server.operations.reload import Reloader, Team

        gateway = await stack.enter_async_context(opening)
        started()
        app = HttpApp(gateway, f"http://{setup.address.host}:{listening.getsockname()[1]}{PATH}")
        stack.push_async_callback(app.aclose)

        def reloaded(applied: bool) -> None:
            if applied:
                app.configure()
            app.metrics.reloaded("applied" if applied else "refused")

        team = Team(asked, reloaded)
        await stack.enter_async_context(Reloader(gateway, read, build, setup.config_path, team))
        logger.info("serving MCP at %s", app.url)
        await serve_http(app, listening)


def _on_sighup(reload: Callable[[], None]) -> None:
    """It asks for a reload, unless it means that our terminal has closed."""
    on_terminal = os.isatty(2)

    def heard() -> None:
        if on_terminal and not os.isatty(2):
            signal.raise_signal(signal.SIGTERM)
        else:
            reload()

    with suppress(AttributeError, NotImplementedError):  # Windows has no such signal.
        asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, heard)
