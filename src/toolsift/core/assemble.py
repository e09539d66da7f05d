"""Makes the sources that a toolbox was asked for."""

from collections.abc import Callable, Sequence
from typing import Any

from toolsift.catalog import Catalog
from toolsift.config import Config
from toolsift.errors import ConfigError
from toolsift.masking import Masker
from toolsift.sources.saved import SavedSource
from toolsift.sources.source import Source
from toolsift.store.interface import Store


def make_sources(
    config: Config,
    catalog: Catalog | None,
    functions: Sequence[Callable[..., Any]],
    store: Store,
    masker: Masker,
) -> dict[str, Source]:
    """With a saved catalog no server is started; the config still sets policy and wording."""
    sources: dict[str, Source] = {}
    if catalog is not None:
        for name, server in catalog.servers.items():
            settings = config.servers.get(name)
            sources[name] = SavedSource(server, trusted=settings.trusted if settings else True)
    elif config.servers:
        from toolsift.sources.mcp import McpSource

        for name, settings in config.servers.items():
            if not settings.disabled:
                sources[name] = McpSource(name, settings, store, masker)
    if functions:
        from toolsift.sources.functions import FunctionSource

        source = FunctionSource(functions)
        if sources.setdefault(source.server.name, source) is not source:
            raise ConfigError(
                f"The server name {source.server.name!r} is taken by Python functions. "
                "Rename that server."
            )
    return sources
