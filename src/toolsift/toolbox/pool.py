"""Makes the sources of a toolbox, and shares each unchanged server with its successor."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from toolsift.base.errors import ConfigError
from toolsift.base.masking import Masker
from toolsift.catalog import Catalog
from toolsift.config import Config
from toolsift.config.chain import CHAIN
from toolsift.config.sections.server import ServerSettings
from toolsift.sources.source import SavedSource, Source
from toolsift.store.interface import Store


class SourcePool:
    """A source runs from when its first registry joins it until its last one leaves."""

    def __init__(self) -> None:
        self.masker = Masker()
        """One for all, as a source adds its tokens to the masker that it was made with."""
        self._users: dict[int, list[Callable[[], None]]] = {}
        """By the `id` of their source, which need not be hashable."""
        self._entries: WeakKeyDictionary[Source, tuple[str, ServerSettings]] = WeakKeyDictionary()

    def server(self, name: str, entry: ServerSettings, make: Callable[[], Source]) -> Source:
        """The running source for this entry, or else a new one."""
        # A child is told the config's real path, which changes when a link to it is swapped.
        entry = entry.model_copy(update={"env": {**entry.env, CHAIN: ""}})
        for source, known in self._entries.items():
            if known == (name, entry) and id(source) in self._users:
                return source
        made = make()
        self._entries[made] = name, entry
        return made

    async def join(self, source: Source, on_change: Callable[[], None]) -> None:
        users = self._users.setdefault(id(source), [])
        users.append(on_change)
        if len(users) == 1:
            await source.start(partial(_tell, users))

    async def leave(self, source: Source, on_change: Callable[[], None]) -> None:
        users = self._users.get(id(source), [])
        if on_change in users:
            users.remove(on_change)
        if not users:
            self._users.pop(id(source), None)
            await source.aclose()


def _tell(users: list[Callable[[], None]]) -> None:
    for on_change in users:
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
        from toolsift.sources.mcp import McpSource

        for name, entry in config.servers.items():
            if not entry.disabled:
                make = partial(McpSource, name, entry, store, pool.masker)
                sources.append(pool.server(name, entry, make))
    if functions:
        from toolsift.sources.functions import FunctionSource

        sources.append(FunctionSource(functions))
    return sources


def by_name(sources: Sequence[Source]) -> dict[str, Source]:
    named: dict[str, Source] = {}
    for source in sources:
        if named.setdefault(source.server.name, source) is not source:
            raise ConfigError(f"Two sources of tools are named {source.server.name!r}. Rename one.")
    return named
