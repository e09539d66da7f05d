"""All that a rewrite of one tool may draw on. It holds no query, so that those can judge it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from toolsift.authoring.lint import Finding, lint
from toolsift.authoring.lint.reading.subject import Subject
from toolsift.base.masking import Masker
from toolsift.catalog import Catalog, Tool
from toolsift.catalog.hidden import strip_hidden_in
from toolsift.config import Config
from toolsift.search.offline import Index, build_index
from toolsift.store.interface import Store

NEIGHBOURS = 3


@dataclass(frozen=True)
class Brief:
    tool: Tool
    smells: Sequence[str] = ()
    findings: Sequence[Finding] = ()
    rivals: Sequence[Tool] = ()
    """The tools that it is confused with."""
    neighbours: Sequence[Tool] = ()
    """Its rivals, then the nearest others."""

    @cached_property
    def subject(self) -> Subject:
        return Subject(self.tool)

    def name_of(self, other: Tool) -> str:
        return other.local_name if other.server == self.tool.server else other.name


def briefs_for(catalog: Catalog, config: Config, store: Store) -> dict[str, Brief]:
    """Secrets and hidden characters are taken out first: they must reach no model and no file."""
    masker = Masker(config.secrets)
    tools = catalog.only(
        replace(tool, definition=masker.known_in(strip_hidden_in(tool.definition)))
        for tool in catalog
    )
    index = build_index(tools, config.search, store)
    report = lint(tools, index=index)
    smells = {each.name: each.smells for each in report.tools}
    findings: dict[str, list[Finding]] = defaultdict(list)
    for finding in report.findings:
        if len(finding.tools) == 1:
            findings[finding.tools[0]].append(finding)
    rivals: dict[str, list[str]] = defaultdict(list)
    for one, other in (pair.tools for pair in report.pairs):
        rivals[one].append(other)
        rivals[other].append(one)
    by_name = {tool.name: tool for tool in tools}
    nearest = _nearest(tools.tools, index)
    briefs = {}
    for tool in tools:
        names = dict.fromkeys([*rivals[tool.name], *nearest[tool.name]])
        near = [by_name[name] for name in names if name != tool.name][:NEIGHBOURS]
        confused = [other for other in near if other.name in rivals[tool.name]]
        briefs[tool.name] = Brief(tool, smells[tool.name], findings[tool.name], confused, near)
    return briefs


def _nearest(tools: Sequence[Tool], index: Index) -> dict[str, list[str]]:
    if (vectors := index.tool_vectors()) is None:
        asked = {t.name: f"{' '.join(Subject(t).name_words)} {t.card.purpose[:200]}" for t in tools}
        return {
            name: [hit.name for hit in index.search([words], limit=NEIGHBOURS + 1)]
            for name, words in asked.items()
        }
    orders = ((-(vectors @ vector)).argsort(kind="stable")[: NEIGHBOURS + 1] for vector in vectors)
    return {
        t.name: [tools[row].name for row in rows] for t, rows in zip(tools, orders, strict=True)
    }
