"""From what the sources list to the catalog that is shown."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from toolsift.base.jsonvalue import JsonObject
from toolsift.base.masking import SIGNED_MASK, Masker
from toolsift.catalog import Catalog, Server, Tool
from toolsift.catalog.hidden import strip_hidden
from toolsift.catalog.names import COMPOSITES, SEPARATOR, full_name
from toolsift.catalog.overlay import Rewording, keyed_for, read_overlays
from toolsift.catalog.patterns import matches_tool
from toolsift.catalog.references import resolve_short
from toolsift.config import Config
from toolsift.config.sections.toolbox import ToolOverride
from toolsift.sources.script import ScriptSource
from toolsift.sources.source import SavedSource, Source

logger = logging.getLogger(__name__)


class Arranger:
    """Applies overlays and overrides, and adds composites. An unchanged tool keeps its object."""

    def __init__(
        self,
        config: Config,
        masker: Masker,
        scripts: ScriptSource | None = None,
        saved: Sequence[Tool] = (),
    ) -> None:
        """`saved` holds a snapshot's composites, which stand unless the config has its own."""
        self._config = config
        self._overrides: Mapping[str, ToolOverride] = config.tools
        self._masker = masker
        self._written = read_overlays(config.overlays)
        self._overlay: Mapping[str, Rewording] = self._written
        self.composites: Source | None = None
        if config.composites:
            from toolsift.sources.composite import CompositeSource

            self.composites = CompositeSource(
                config.composites, scripts or ScriptSource(config.scripts)
            )
        elif saved:
            self.composites = SavedSource(Server(COMPOSITES, tuple(saved)), trusted=True)
        declared = self.composites.server.tools if self.composites else ()
        self._replaced = [name for tool in declared for name in tool.replaces]
        self._shown: Mapping[Tool, Tool] = {}

    def arrange(self, servers: Iterable[Server]) -> Catalog:
        servers = list(servers)
        if self._config.former_name and len(servers) == 1:
            servers = [replace(servers[0], former_name=self._config.former_name)]
        composites = self.composites.server.tools if self.composites else ()
        listed = [*composites, *(tool for server in servers for tool in server.tools)]
        if self._written or self._overrides:
            self._match_names(Catalog(servers).only(listed))
        self._shown = {tool: self._shown.get(tool) or self._show(tool) for tool in listed}
        # The operator's names are handed out first, so a server cannot take one over.
        by_claim = sorted(self._shown.values(), key=lambda tool: not self._is_operators(tool))
        owners: dict[str, Tool] = {}
        for tool in by_claim:
            if (owner := owners.setdefault(tool.name, tool)) is not tool:
                logger.warning(
                    "%r of server %r is left out: %r has its name. Rename one under `tools`.",
                    *(tool.local_name, tool.server, owner.origin),
                )
        return Catalog(servers).only(t for t in self._shown.values() if owners[t.name] is t)

    def _match_names(self, listed: Catalog) -> None:
        """What a short name stands for can change as servers list their tools."""
        stated = self._config.tools
        short = {tool.origin: stated[name] for name, tool in resolve_short(stated, listed).items()}
        matched = short | stated, keyed_for(self._written, listed, self._config.servers)
        if matched != (self._overrides, self._overlay):
            (self._overrides, self._overlay), self._shown = matched, {}

    def _is_operators(self, tool: Tool) -> bool:
        override = self._overrides.get(tool.origin)
        return bool(tool.steps or (override and override.name))

    def _show(self, tool: Tool) -> Tool:
        if rewording := self._overlay.get(tool.origin):
            if not rewording.is_stale_for(tool):
                tool = rewording.applied_to(tool)
            else:
                logger.warning(
                    "The overlay for %r is not used: the tool has changed since. "
                    "Run `toolsift rewrite` again.",
                    tool.origin,
                )
        if override := self._overrides.get(tool.origin):
            tool = _overridden(tool, override)
        if self._replaced and not tool.steps and matches_tool(tool, self._replaced):
            tool = replace(tool, hidden=True)
        definition = self._masker.known_in(tool.visible_definition, SIGNED_MASK)
        name = " ".join(strip_hidden(tool.name).split())
        if definition is tool.definition and name == tool.name:
            return tool
        same_schema = definition.get("inputSchema") == tool.definition.get("inputSchema")
        uncensored = None if same_schema else tool
        return replace(tool, name=name, definition=definition, uncensored=uncensored)


def _overridden(tool: Tool, override: ToolOverride) -> Tool:
    definition = dict(tool.definition)
    if override.description is not None:
        definition["description"] = override.description
    if override.arguments:
        definition["inputSchema"] = _schema_without(tool, override.arguments)
    name = tool.name
    # A composite is named where it is declared, which is where cycles are ruled out.
    if override.name and not tool.steps:
        name = (
            override.name if SEPARATOR in override.name else full_name(tool.server, override.name)
        )
    return replace(
        tool,
        name=name,
        definition=definition,
        hints=tool.hints + override.tags + override.requests,
        fixed_arguments=override.arguments,
        hidden=override.hidden,
    )


def _schema_without(tool: Tool, fixed: JsonObject) -> JsonObject:
    schema = dict(tool.input_schema)
    schema["properties"] = {n: inner for n, inner in tool.parameters.items() if n not in fixed}
    if isinstance(schema.get("required"), list):
        schema["required"] = [name for name in schema["required"] if str(name) not in fixed]
    return schema
