"""A catalog and its lint report, arranged by tool, by server, by component and by rule."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from toolsift.authoring.lint import COMPONENTS, RULES, Finding, Report, ToolReport
from toolsift.authoring.lint.rule import Rule
from toolsift.authoring.report.lint import SMELLS, leading
from toolsift.base.tokens import estimate_tokens
from toolsift.catalog import Catalog, Tool

LEADING = 6


@dataclass(frozen=True, slots=True)
class ToolRow:
    number: int
    """Its anchor in the page. A name is the server's text, so it is never an id."""
    server_number: int
    tool: Tool
    report: ToolReport
    findings: Sequence[Finding]


@dataclass(frozen=True, slots=True)
class ServerRow:
    number: int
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
    """Lowest score first."""
    servers: Sequence[ServerRow]
    """Costliest first."""
    components: Sequence[ComponentRow]
    rules: Sequence[tuple[Rule, int]]
    leading: Sequence[Finding]
    tokens: int


def inventory_of(catalog: Catalog, report: Report, unlisted: Iterable[str] = ()) -> Inventory:
    findings: dict[str, list[Finding]] = defaultdict(list)
    for finding in report.findings:
        for name in finding.tools:
            findings[name].append(finding)
    numbers = {name: number for number, name in enumerate(catalog.servers)}
    rows = [
        ToolRow(number, numbers[tool.server], tool, scored, findings[tool.name])
        for number, (tool, scored) in enumerate(zip(catalog, report.tools, strict=True))
    ]
    by_server: dict[str, list[ToolRow]] = {name: [] for name in catalog.servers}
    for row in rows:
        by_server[row.tool.server].append(row)
    missing = set(unlisted)
    servers = [_server(numbers[n], n, own, n not in missing) for n, own in by_server.items()]
    counts = Counter(finding.code for finding in report.findings)
    rules = {rule.code: rule for rule in RULES}
    return Inventory(
        report,
        {row.tool.name: row for row in sorted(rows, key=lambda row: row.report.score or 6)},
        sorted(servers, key=lambda server: -server.tokens),
        [_component(report, part) for part in COMPONENTS if report.judged],
        [(rules[code], count) for code, count in counts.items()],
        leading(report, LEADING),
        sum(server.tokens for server in servers),
    )


def _server(number: int, name: str, rows: Sequence[ToolRow], listed: bool) -> ServerRow:
    scores = [row.report.score for row in rows if row.report.score]
    tokens = sum(row.report.tokens for row in rows)
    prose = min(tokens, sum(estimate_tokens(row.tool.description) for row in rows))
    mean = fmean(scores) if scores else None
    return ServerRow(number, name, len(rows), tokens, prose, mean, listed)


def _component(report: Report, part: str) -> ComponentRow:
    values = [scores[part] for scores in report.judged]
    bands = Counter(min(4, int(value)) for value in values)
    return ComponentRow(part, SMELLS[part], (bands[1], bands[2], bands[3], bands[4]), fmean(values))
