"""A lint report as JSON, format version 1."""

import json
from dataclasses import asdict
from typing import Any

from toolsift.authoring.lint import COMPONENTS, Finding, Report, ToolReport
from toolsift.base.jsonvalue import JsonObject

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
        },
        "tools": [_tool(tool) for tool in report.tools],
        "findings": [_finding(finding) for finding in report.findings],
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


def _finding(finding: Finding) -> JsonObject:
    fields = ("code", "rule", "severity", "tools", "message", "fix", "evidence")
    optional = {key: text for key in ("about", "skeleton") if (text := getattr(finding, key))}
    return {key: getattr(finding, key) for key in fields} | optional
