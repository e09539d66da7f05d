"""A lint report for code hosts: SARIF 2.1.0, and GitHub's workflow commands."""

from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from toolsift import __version__
from toolsift.authoring.lint import Finding, Report
from toolsift.authoring.lint.rule import Rule, listed
from toolsift.authoring.report.places import Places
from toolsift.authoring.report.rule_pages import rule_page
from toolsift.base.jsonvalue import JsonObject
from toolsift.catalog.hidden import reveal_hidden

_GITHUB_LEVELS = {"error": "error", "warning": "warning", "note": "notice"}
_DATA = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_PROPERTY = _DATA | str.maketrans({":": "%3A", ",": "%2C"})


def lint_sarif(report: Report, rules: Sequence[Rule], places: Places) -> JsonObject:
    positions = {rule.code: position for position, rule in enumerate(rules)}
    driver = {"name": "toolsift", "version": __version__, "rules": [_rule(rule) for rule in rules]}
    results = [_result(each, positions[each.code], places) for each in report.findings]
    return {
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{"tool": {"driver": driver}, "results": results}],
    }


def _rule(rule: Rule) -> JsonObject:
    why = " ".join(rule.why.split())
    return {
        "id": rule.code,
        "name": rule.name,
        "shortDescription": {"text": rule.summary},
        "fullDescription": {"text": why},
        "help": {"text": why, "markdown": rule_page(rule)},
        "defaultConfiguration": {"level": rule.severity},
    }


def _result(finding: Finding, rule_index: int, places: Places) -> JsonObject:
    location: JsonObject = {
        "logicalLocations": [{"name": name, "kind": "function"} for name in finding.tools]
    }
    if file := places.file:
        uri = Path(file).as_uri() if Path(file).is_absolute() else quote(file)
        location["physicalLocation"] = {
            "artifactLocation": {"uri": uri},
            "region": {"startLine": places.line_of(finding)},
        }
    # In a SARIF message `[text](target)` is a link, and `{0}` a placeholder.
    text = _text(finding).replace("[", "\\[").replace("]", "\\]")
    return {
        "ruleId": finding.code,
        "ruleIndex": rule_index,
        "level": finding.severity,
        "message": {"text": text.replace("{", "{{").replace("}", "}}")},
        "locations": [location],
        "partialFingerprints": {"toolsift/v1": finding.fingerprint},
    }


def lint_github(report: Report, places: Places) -> str:
    file, lines = places.file, []
    for finding in report.findings:
        properties = {"file": file, "line": str(places.line_of(finding))} if file else {}
        properties["title"] = f"{finding.code} {finding.rule}"
        stated = ",".join(f"{key}={text.translate(_PROPERTY)}" for key, text in properties.items())
        level = _GITHUB_LEVELS[finding.severity]
        lines.append(f"::{level} {stated}::{_text(finding).translate(_DATA)}\n")
    return "".join(lines)


def _text(finding: Finding) -> str:
    tools = " ".join(reveal_hidden(listed(finding.tools)).split())
    return f"{tools}: {finding.message}\nEvidence: {finding.evidence}\nFix: {finding.fix}"
