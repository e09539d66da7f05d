"""A lint report for a person, with the worst findings first, and as JSON (format version 1)."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from toolsift.authoring.lint import COMPONENTS, Finding, Report, ToolReport
from toolsift.authoring.lint.rubric import written
from toolsift.authoring.lint.rule import listed
from toolsift.base.jsonvalue import JsonObject
from toolsift.catalog.hidden import reveal_hidden

LEADING = 8
_SCORED_ROWS = 12
SMELLS = {
    "purpose": "unclear purpose",
    "guidelines": "missing usage guidance",
    "limitations": "unstated limitation",
    "parameters": "opaque parameters",
    "completeness": "underspecified",
    "examples": "prose does not stand alone",
}

Line = tuple[str, str]
"""Text, and the style that a terminal gives it."""
_STYLES = {"error": "bold red", "warning": "bold yellow", "note": "bold cyan"}


def lint_lines(report: Report, *, everything: bool = False, scores: bool = False) -> Iterator[Line]:
    shown = report.findings if everything else leading(report)
    for finding in shown:
        yield from _finding(finding, everything)
    if len(shown) < len(report.findings):
        yield from _counts(report.findings)
    if report.judged and scores:
        yield from _scores(report, everything)
    yield from _summary(report, len(shown))


def leading(report: Report, count: int = LEADING) -> list[Finding]:
    """One finding of each rule in turn, gravest first, so that no rule crowds out another."""
    seen: Counter[str] = Counter()
    turns = []
    for position, finding in enumerate(report.findings):
        # Errors and confusable pairs are each their own story; the rest repeat one.
        allowance = 3 if finding.severity == "error" or finding.code.startswith("N") else 1
        turns.append((seen[finding.code] // allowance, position))
        seen[finding.code] += 1
    return [report.findings[position] for position in sorted(p for _, p in sorted(turns)[:count])]


def _finding(finding: Finding, everything: bool) -> Iterator[Line]:
    tools = _one_line(listed(finding.tools, 3))
    yield f"{finding.severity} {finding.code} {finding.rule}: {tools}", _STYLES[finding.severity]
    if finding.file:
        yield f"  {_one_line(finding.file)}:{finding.line}", "dim"
    yield f"  {finding.message}", ""
    yield f"  Evidence: {finding.evidence}", "dim"
    yield f"  Fix: {finding.fix}", "green"
    yield "", ""


def _counts(findings: Sequence[Finding]) -> Iterator[Line]:
    yield "All findings, by rule", "bold"
    for (code, rule, severity), count in Counter(
        (each.code, each.rule, each.severity) for each in findings
    ).items():
        yield f"{count:>7,}  {severity:<7}  {code} {rule}", ""
    yield "", ""


def _scores(report: Report, everything: bool) -> Iterator[Line]:
    judged = sorted((tool for tool in report.tools if tool.scores), key=lambda t: t.score or 0)
    if everything or len(judged) <= _SCORED_ROWS:
        yield "  ".join((*COMPONENTS, "tool")), "bold"
        for tool in judged:
            scores = tool.scores or {}
            cells = (written(scores[part]).rjust(len(part)) for part in COMPONENTS)
            yield "  ".join((*cells, _one_line(tool.name))), ""
    else:
        yield "Tools with each smell", "bold"
        for part, count in report.smell_counts.items():
            yield f"{count:>7,}  {count / len(judged):>4.0%}  {SMELLS[part]}", ""
        yield f"Lowest scores: {_one_line(', '.join(tool.name for tool in judged[:3]))}", ""
    yield "", ""


def _summary(report: Report, shown: int) -> Iterator[Line]:
    counts = Counter(finding.severity for finding in report.findings)
    found = ", ".join(_count(count, severity) for severity, count in counts.items())
    score = "" if report.score is None else f", mean score {report.score:.2f} of 5"
    accepted = f"; {report.accepted:,} more in the baseline" if report.accepted else ""
    yield f"{_count(len(report.tools), 'tool')}{score}: {found or 'no findings'}{accepted}.", "bold"
    if unjudged := len(report.tools) - len(report.judged):
        yield f"Cannot judge {unjudged:,}: not in English, Portuguese or Spanish.", ""
    if report.unannotated:
        lacking = _count(report.unannotated, "tool")
        yield f"No risk annotations on {lacking}, so hosts ask before each call: --select T406.", ""
    if report.held_back:
        yield f"--strict adds {_count(report.held_back, 'lesser finding')} and the scores.", "dim"
    if shown < len(report.findings):
        yield "--all shows every finding, --tool NAME one tool's, and --explain CODE a rule.", "dim"


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _one_line(text: str) -> str:
    return " ".join(reveal_hidden(text).split())


FORMAT_VERSION = 1


def lint_json(report: Report) -> JsonObject:
    return {
        "version": FORMAT_VERSION,
        "summary": {
            "tools": len(report.tools),
            "judged": len(report.judged),
            "score": report.score,
            "smells": report.smell_counts,
            "accepted": report.accepted,
            "neighbours_by": "meaning" if report.by_meaning else "words",
            "sentences_by": "meaning" if report.by_encoder else "words",
            "held_back": report.held_back,
        },
        "tools": [_tool(tool) for tool in report.tools],
        "findings": [_finding_json(finding) for finding in report.findings],
        "pairs": [asdict(pair) for pair in report.pairs],
    }


def json_lines(document: JsonObject) -> str:
    """JSON with each tool and finding on a line: quick to write, and good for grep and diff."""

    def written(value: Any) -> str:
        if not isinstance(value, list) or not value:
            return json.dumps(value)
        return "[\n    " + ",\n    ".join(map(json.dumps, value)) + "\n  ]"

    fields = (f'  "{key}": {written(value)}' for key, value in document.items())
    return "{\n" + ",\n".join(fields) + "\n}\n"


def _tool(tool: ToolReport) -> JsonObject:
    return {
        "name": tool.name,
        "language": tool.language,
        "scores": tool.scores or dict.fromkeys(COMPONENTS),
        "smells": tool.smells,
        "tokens": tool.tokens,
    } | ({"judges": tool.judges} if tool.judges else {})


def _finding_json(finding: Finding) -> JsonObject:
    fields = ("code", "rule", "severity", "tools", "message", "fix", "evidence")
    optional = {key: value for key in ("about", "file", "line") if (value := getattr(finding, key))}
    return {key: getattr(finding, key) for key in fields} | optional
