"""Makes the sources of a toolbox, and shares each unchanged server with its successor."""

import asyncio
import os
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from toolsift.base.errors import ConfigError
from toolsift.base.masking import Masker
from toolsift.base.window import Window, context_of, current_window, working_folder
from toolsift.catalog import Catalog
from toolsift.config import Config
from toolsift.config.chain import CHAIN
from toolsift.config.sections.server import ServerSettings
from toolsift.sources.source import SavedSource, Source
from toolsift.store.interface import Store


class SourcePool:
    """A source runs from when its first registry joins it until its last one leaves.

    On the shared gateway each window has a pool, and `shared` holds the servers that they share.
    """

    def __init__(self, shared: "SourcePool | None" = None) -> None:
        self.masker = Masker()
        """One for all, as a source adds its tokens to the masker that it was made with."""
        self.shared = shared
        self._users: dict[int, list[Callable[[], None]]] = {}
        """By the `id` of their source, which need not be hashable."""
        self._starts: dict[int, asyncio.Task[None]] = {}
        self._entries: WeakKeyDictionary[Source, tuple[object, ...]] = WeakKeyDictionary()
        self._promised: WeakKeyDictionary[SourcePool, set[int]] = WeakKeyDictionary()
        """The sources that each window has been given, and has yet to join."""
        self._borrowed: dict[tuple[int, Callable[[], None]], Callable[[], None]] = {}

    def server(
        self, name: str, entry: ServerSettings, make: Callable[[], Source], *also: object
    ) -> Source:
        """The running source for this entry, or else a new one. `also` must be the same too."""
        # A child is told the config's real path, which changes when a link to it is swapped.
        key = name, entry.model_copy(update={"env": {**entry.env, CHAIN: ""}}), *also
        for source, known in self._entries.items():
            if known == key and self._is_wanted(source):
                return source
        made = make()
        self._entries[made] = key
        return made

    def promise(self, source: Source, window: "SourcePool") -> Source:
        """Keep it for this window, even if the others leave before that one has joined."""
        self._promised.setdefault(window, set()).add(id(source))
        return source

    def _is_wanted(self, source: Source) -> bool:
        return id(source) in self._users or any(
            id(source) in ids for ids in self._promised.values()
        )

    async def join(self, source: Source, on_change: Callable[[], None]) -> None:
        if (shared := self.shared) is not None and id(source) in shared._promised.get(self, ()):
            shared._promised[self].remove(id(source))
            in_window = partial(context_of(current_window()).run, on_change)
            self._borrowed[id(source), on_change] = in_window
            await shared.join(source, in_window)
            return
        users = self._users.setdefault(id(source), [])
        users.append(on_change)
        if id(source) not in self._starts:
            self._starts[id(source)] = asyncio.create_task(source.start(partial(_tell, users)))
        await asyncio.shield(self._starts[id(source)])

    async def leave(self, source: Source, on_change: Callable[[], None]) -> None:
        if self.shared is not None and any(source is other for other in self.shared._entries):
            self.shared._promised.get(self, set()).discard(id(source))
            await self.shared.leave(source, self._borrowed.pop((id(source), on_change), on_change))
            return
        users = self._users.get(id(source), [])
        if on_change in users:
            users.remove(on_change)
        if not users and not any(id(source) in ids for ids in self._promised.values()):
            self._users.pop(id(source), None)
            if (start := self._starts.pop(id(source), None)) is not None:
                start.cancel()
            await source.aclose()


def _tell(users: list[Callable[[], None]]) -> None:
    for on_change in list(users):
        on_change()


def make_sources(
    config: Config,
    catalog: Catalog | None,
    functions: Sequence[Callable[..., Any]],
    store: Store,
    pool: SourcePool,
) -> list[Source]:
    """With a saved catalog no server is started; the config still sets policy and wording."""
    sources: list[Source] = []
    if catalog is not None:
        for name, server in catalog.servers.items():
            settings = config.servers.get(name)
            sources.append(SavedSource(server, trusted=settings.trusted if settings else True))
    elif config.servers:
        enabled = [name for name, entry in config.servers.items() if not entry.disabled]
        sources += [_mcp_source(name, config, store, pool) for name in enabled]
    if functions:
        from toolsift.sources.functions import FunctionSource

        sources.append(FunctionSource(functions))
    return sources


def _mcp_source(name: str, config: Config, store: Store, pool: SourcePool) -> Source:
    from toolsift.sources.mcp import McpSource
    from toolsift.sources.mcp.credentials import Credentials

    entry, window = config.servers[name], current_window()
    if pool.shared is None or window is None or entry.scope not in ("user", "shared"):
        credentials = None
        if entry.scope == "user":
            credentials = Credentials(store, config.auth.credentials_key, config.http.public_url)
        make = partial(McpSource, name, entry, store, pool.masker, credentials)
        return pool.server(name, entry, make, credentials)
    # It runs for no window in particular, and knows no secret but those of its own entry.
    if entry.inherit_env != "minimal":
        entry = entry.model_copy(update={"inherit_env": "base"})
    stand_in = Window("", _folder_for_all(entry), window.environ)
    written = "\n".join(
        map(str, [entry.url, *entry.args, *entry.env.values(), *entry.headers.values()])
    )
    masker = Masker(secret for secret in config.secrets if secret in written)
    if entry.oauth and entry.oauth.client_secret:
        masker.add(entry.oauth.client_secret)
    make = partial(context_of(stand_in).run, McpSource, name, entry, store, masker)
    # What it takes from a window's variables must be the same for all who share it.
    taken = [window.environ.get(variable) for variable in entry.user_variables]
    source = pool.shared.server(name, entry, make, store, stand_in.cwd, taken)
    return pool.shared.promise(source, pool)


def _folder_for_all(entry: ServerSettings) -> Path:
    """Where an entry without a folder starts: at home, unless it names a file of the window's."""
    named = [word for word in (entry.command, *entry.args) if word and not Path(word).is_absolute()]
    is_local = not entry.cwd and any(os.path.lexists(working_folder() / word) for word in named)
    return working_folder() if is_local else Path.home()


def by_name(sources: Sequence[Source]) -> dict[str, Source]:
    named: dict[str, Source] = {}
    for source in sources:
        if named.setdefault(source.server.name, source) is not source:
            raise ConfigError(f"Two sources of tools are named {source.server.name!r}. Rename one.")
    return named
