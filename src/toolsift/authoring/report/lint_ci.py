"""A lint report for code hosts: SARIF 2.1.0 and GitHub's workflow commands, by file and line."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote

from toolsift import __version__
from toolsift.authoring.lint import Finding, Report
from toolsift.authoring.lint.rule import Rule, listed
from toolsift.authoring.report.rule_pages import rule_page
from toolsift.base.jsonvalue import JsonObject, decode
from toolsift.catalog import Catalog
from toolsift.catalog.hidden import reveal_hidden

_NAME = re.compile(r'"name"\s{0,9}:\s{0,9}("(?:[^"\\\n]|\\.){0,500}")', re.I)


@dataclass(frozen=True, slots=True)
class Places:
    path: Path | None = None
    lines: Mapping[str, int] = field(default_factory=dict)

    def of(self, finding: Finding) -> tuple[str, int] | None:
        """Its line of source where that was found, or else its line in this file."""
        if finding.file:
            return finding.file, finding.line
        line = self.lines.get(finding.tools[0], 1) if finding.tools else 1
        return (shown_path(self.path), line) if self.path else None


def shown_path(path: Path) -> str:
    """Relative to the working folder where it can be, as code hosts expect."""
    path, here = path.absolute(), Path.cwd()
    return (path.relative_to(here) if path.is_relative_to(here) else path).as_posix()


def places_in_snapshot(path: Path, text: str, catalog: Catalog) -> Places:
    names: dict[str, list[tuple[int, int]]] = defaultdict(list)
    line, counted = 1, 0
    for found in _NAME.finditer(text):
        line, counted = line + text.count("\n", counted, found.start()), found.start()
        with suppress(ValueError):
            names[decode(found[1])].append((found.start(), line))
    lines, position = {}, 0
    # Tools stand in the catalog's order, which tells apart those of one name.
    for tool in catalog:
        mentions = names[tool.local_name]
        if (index := bisect_left(mentions, (position, 0))) < len(mentions):
            start, lines[tool.name] = mentions[index]
            position = start + 1
    return Places(path, lines)


def places_in_config(path: Path, text: str, catalog: Catalog) -> Places:
    """Each tool stands at its server's entry."""
    lines: dict[str, int] = {}
    for server in catalog.servers.values():
        entry = re.search(rf"(?<![\w-]){re.escape(server.name)}[\"']? ?[:\]]", text)
        line = text.count("\n", 0, entry.start()) + 1 if entry else 1
        lines |= {tool.name: line for tool in server.tools}
    return Places(path, lines)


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
    if place := places.of(finding):
        file, line = place
        uri = Path(file).as_uri() if Path(file).is_absolute() else quote(file)
        location["physicalLocation"] = {
            "artifactLocation": {"uri": uri},
            "region": {"startLine": line},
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
    lines = []
    for finding in report.findings:
        place = places.of(finding)
        properties = {"file": place[0], "line": str(place[1])} if place else {}
        properties["title"] = f"{finding.code} {finding.rule}"
        stated = ",".join(f"{key}={text.translate(_PROPERTY)}" for key, text in properties.items())
        level = _GITHUB_LEVELS[finding.severity]
        lines.append(f"::{level} {stated}::{_text(finding).translate(_DATA)}\n")
    return "".join(lines)


def _text(finding: Finding) -> str:
    tools = " ".join(reveal_hidden(listed(finding.tools)).split())
    return f"{tools}: {finding.message}\nEvidence: {finding.evidence}\nFix: {finding.fix}"
