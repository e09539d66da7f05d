"""A catalog and its lint report, arranged by tool, by server, by component and by rule."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from toolsift.authoring.lint import COMPONENTS, Finding, Report, ToolReport
from toolsift.authoring.lint.findings import SEVERITIES
from toolsift.authoring.report.lint import SMELLS, leading
from toolsift.base.tokens import estimate_tokens
from toolsift.catalog import Catalog, Tool


@dataclass(frozen=True, slots=True)
class ToolRow:
    tool: Tool
    report: ToolReport
    findings: Sequence[Finding]


@dataclass(frozen=True, slots=True)
class ServerRow:
    name: str
    tools: int
    tokens: int
    prose_tokens: int
    score: float | None
    listed: bool


@dataclass(frozen=True, slots=True)
class ComponentRow:
    name: str
    smell: str
    bands: tuple[int, int, int, int]
    """How many tools score from 1 to under 2, and so on. The first two have the smell."""
    mean: float


@dataclass(frozen=True, slots=True)
class Inventory:
    report: Report
    tools: Mapping[str, ToolRow]
    """Gravest findings first, then lowest score."""
    names: Mapping[str, str]
    """Each name that a saved run may have for a tool, with its name here."""
    servers: Sequence[ServerRow]
    """Costliest first."""
    components: Sequence[ComponentRow]
    tokens: int

    @property
    def counts(self) -> Counter[str]:
        """The findings of each rule."""
        return Counter(finding.code for finding in self.report.findings)

    @property
    def leading(self) -> list[list[Finding]]:
        """What `lint` prints, by rule. Those with the same fix are side by side."""
        by_rule: dict[str, dict[str, list[Finding]]] = defaultdict(lambda: defaultdict(list))
        for finding in leading(self.report):
            by_rule[finding.code][_general(finding).fix].append(finding)
        return [
            [_general(each) if len(same) > 1 else each for same in fixes.values() for each in same]
            for fixes in by_rule.values()
        ]


def _general(finding: Finding) -> Finding:
    """With a fix that can stand once for several findings."""
    if not finding.tools:
        return finding
    which = "the first tool" if len(finding.tools) > 1 else "the tool"
    return replace(finding, fix=finding.fix.replace(finding.tools[0], which))


def inventory_of(
    catalog: Catalog,
    report: Report,
    unlisted: Collection[str] = (),
    other_names: Mapping[str, str] | None = None,
) -> Inventory:
    findings = by_tool(report.findings)
    rows = [
        ToolRow(tool, scored, findings[tool.name])
        for tool, scored in zip(catalog, report.tools, strict=True)
    ]
    by_server: dict[str, list[ToolRow]] = {name: [] for name in catalog.servers}
    for row in rows:
        by_server[row.tool.server].append(row)
    servers = [_server(name, own, name not in unlisted) for name, own in by_server.items()]
    return Inventory(
        report,
        {row.tool.name: row for row in sorted(rows, key=_urgency)},
        {**{tool.name: tool.name for tool in catalog}, **(other_names or {})},
        sorted(servers, key=lambda server: -server.tokens),
        [_component(report, part) for part in COMPONENTS if report.judged],
        sum(server.tokens for server in servers),
    )


def by_tool(findings: Iterable[Finding]) -> defaultdict[str, list[Finding]]:
    found = defaultdict(list)
    for finding in findings:
        for name in finding.tools:
            found[name].append(finding)
    return found


def _urgency(row: ToolRow) -> tuple[int, float]:
    ranks = (SEVERITIES.index(finding.severity) for finding in row.findings)
    return min(ranks, default=len(SEVERITIES)), row.report.score or 6


def _server(name: str, rows: Sequence[ToolRow], listed: bool) -> ServerRow:
    scores = [row.report.score for row in rows if row.report.score]
    tokens = sum(row.report.tokens for row in rows)
    prose = min(tokens, sum(estimate_tokens(row.tool.description) for row in rows))
    mean = fmean(scores) if scores else None
    return ServerRow(name, len(rows), tokens, prose, mean, listed)


def _component(report: Report, part: str) -> ComponentRow:
    values = [scores[part] for scores in report.judged]
    bands = Counter(min(4, int(value)) for value in values)
    return ComponentRow(part, SMELLS[part], (bands[1], bands[2], bands[3], bands[4]), fmean(values))
