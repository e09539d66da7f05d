"""Two kinds of waiting that must not hold up anything else."""

import asyncio
from collections.abc import Awaitable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from importlib import import_module
from types import ModuleType

_importer = ThreadPoolExecutor(1, "mcp-import")
_imports: dict[str, Future[ModuleType]] = {}


async def within(seconds: float | None, work: Awaitable[object]) -> bool:
    """Whether the work ended in time. If not, it is cancelled."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await work
            return True
    return False


async def import_with_sdk(module: str) -> ModuleType:
    """Import a module of this package that needs the SDK, which takes a second of CPU."""
    if module not in _imports:
        # One thread does it for all: twenty would wait on its lock, and use up the loop's workers.
        _imports[module] = _importer.submit(import_module, f"{__package__}.{module}")
    return await asyncio.shield(asyncio.wrap_future(_imports[module]))
