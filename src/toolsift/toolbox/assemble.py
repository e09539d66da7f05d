"""Makes the sources that a toolbox was asked for."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from toolsift.base.errors import ConfigError
from toolsift.catalog import Catalog
from toolsift.config import Config
from toolsift.sources.saved import SavedSource
from toolsift.sources.source import Source
from toolsift.store.interface import Store
from toolsift.toolbox.pool import SourcePool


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
