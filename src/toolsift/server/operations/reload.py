"""Puts a changed config to work beside the old one, which closes when its last call has ended."""

import asyncio
import gc
import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from toolsift.base.errors import ConfigError, ToolsiftError
from toolsift.base.tasks import BackgroundTasks
from toolsift.config import Config
from toolsift.server.gateway import Gateway
from toolsift.server.process import report_failures
from toolsift.toolbox import Toolbox

POLL_SECONDS = 1.0
WARM_UP_SECONDS = 10.0
"""The longest that a change, which may be a new `deny`, waits for its servers and index."""

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Team:
    """For a gateway on HTTP, where a change waits for its servers and may not remove them all."""

    asked: asyncio.Event
    on_outcome: Callable[[bool], None]


class Reloader:
    """`read` and `build` raise `ToolsiftError` for a config that cannot be used."""

    def __init__(
        self,
        gateway: Gateway,
        read: Callable[[], Config],
        build: Callable[[Config], Toolbox],
        path: Path | None,
        team: Team | None = None,
    ) -> None:
        self._gateway, self._read, self._build, self._team = gateway, read, build, team
        self._asked = team.asked if team else asyncio.Event()
        self._files = [path] if path else []
        self._outcome: asyncio.Future[str | None] | None = None
        self._former: dict[Toolbox, asyncio.Task[None]] = {}
        self._closing: set[Toolbox] = set()
        self._reporting = BackgroundTasks()

    async def __aenter__(self) -> Self:
        self._following = asyncio.create_task(self._follow(self._stamps()))
        return self

    @property
    def retiring(self) -> bool:
        """Whether a call may still run under a former config."""
        return bool(self._former)

    async def reload(self) -> str | None:
        """Read the config now. The result says why it is not in use, if it is not."""
        outcome = self._outcome = self._outcome or asyncio.get_running_loop().create_future()
        self._asked.set()
        await asyncio.wait([outcome, self._following], return_when=asyncio.FIRST_COMPLETED)
        return outcome.result() if outcome.done() else None

    async def __aexit__(self, *error: object) -> None:
        """Close the former toolboxes, whatever still runs on them."""
        self._following.cancel()
        self._reporting.cancel()
        for toolbox, retiring in self._former.items():
            if toolbox not in self._closing:
                retiring.cancel()
        await asyncio.wait([self._following, *self._former.values()])
        await asyncio.gather(*(toolbox.aclose() for toolbox in self._former))

    def _stamps(self) -> dict[Path, object]:
        config = self._gateway.toolbox.config
        named = (*config.overlays, *config.composite_files)
        return {path: _stamp(path) for path in (*self._files, *named)}

    async def _follow(self, in_use: dict[Path, object]) -> None:
        """Reload when asked, and when a file has changed and then stayed so: it is written out."""
        last = in_use
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(POLL_SECONDS):
                    await self._asked.wait()
            now = self._stamps()
            changed = any(in_use.setdefault(file, stamp) != stamp for file, stamp in now.items())
            if self._asked.is_set() or (changed and now == last):
                self._asked.clear()
                in_use = now
                outcome, self._outcome = self._outcome, None
                problem = await self._reload()
                if self._team:
                    self._team.on_outcome(problem is None)
                if outcome:
                    outcome.set_result(problem)
            last = now

    async def _reload(self) -> str | None:
        gateway = self._gateway
        former = gateway.toolbox
        try:
            config = await asyncio.to_thread(self._read)
            _check_change(former.config, config, team=self._team is not None)
            toolbox = await self._opened(config)
        except Exception as error:
            unforeseen = not isinstance(error, ToolsiftError)
            logger.error("The config in use stays. %s", error, exc_info=unforeseen)
            return former.masker.text(str(error))
        idle = gateway.replace(toolbox)
        self._former[former] = asyncio.create_task(self._retire(former, idle))
        self._reporting.cancel()
        self._reporting.start(report_failures(toolbox.sources))
        logger.info("reloaded the config")
        return None

    async def _opened(self, config: Config) -> Toolbox:
        toolbox = await self._build(config).__aenter__()
        try:
            if self._team:
                from toolsift.server.operations.readiness import warm_up

                await warm_up(toolbox, WARM_UP_SECONDS)
        except BaseException:
            await toolbox.aclose()
            raise
        return toolbox

    async def _retire(self, toolbox: Toolbox, idle: asyncio.Event) -> None:
        await idle.wait()
        self._closing.add(toolbox)
        try:
            await toolbox.aclose()
        finally:
            self._closing.remove(toolbox)
            del self._former[toolbox]
            gc.unfreeze()  # The first toolbox was frozen at the start.


def _check_change(old: Config, new: Config, *, team: bool) -> None:
    if team and old.auth.enabled and not new.auth.enabled:
        raise ConfigError("The new one has no sign-in. Turning that off takes a restart.")
    if old.store != new.store:
        raise ConfigError("The new one changes `store`, which takes a restart.")
    if team and old.servers and not new.servers:
        raise ConfigError("The new one has no servers. If that is meant, restart the gateway.")
    for name, entry in new.servers.items():
        worked = name in old.servers and not old.servers[name].problem
        if worked and entry.problem and not entry.disabled:
            raise ConfigError(f"The new entry of {name} cannot be used. {entry.problem}")


def _stamp(path: Path) -> object:
    """Through links, which is how Kubernetes swaps a mounted file."""
    try:
        stat = path.stat()
    except OSError:
        return None
    return stat.st_ino, stat.st_size, stat.st_mtime_ns
