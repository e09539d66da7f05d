"""Which findings are shown: by default those that a maintainer would act on, one for each cause."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator
from dataclasses import replace

from toolsift.authoring.lint.findings import Finding, Report
from toolsift.authoring.lint.rules import rules_named
from toolsift.catalog import Catalog
from toolsift.catalog.patterns import matches_tool
from toolsift.config.sections.lint import LintRules, LintSettings

_ONE_CAUSE = ("D101", "T407", "D110", "D111", "D112", "N201", "D102", "D108", "D103", "D104")
"""Mending the first of these on a tool means rewording it, so the later ones can wait."""


def selected(
    report: Report, catalog: Catalog, settings: LintSettings, accepted: Collection[str] = ()
) -> Report:
    """`accepted` holds a baseline's fingerprints."""
    strict, ignored = _rules_by_tool(catalog, settings)
    wanted = [
        each
        for each in report.findings
        if not any(each.code in ignored[name] for name in each.tools)
    ]
    in_full = {id(f) for f in wanted if any(f.code in strict[name] for name in f.tools)}
    acted_on = {id(each) for each in _first_causes(f for f in wanted if not f.minor)}
    shown = [each for each in wanted if id(each) in in_full or id(each) in acted_on]
    new = [each for each in shown if each.fingerprint not in accepted]
    groups: dict[Hashable, list[Finding]] = defaultdict(list)
    for each in new:
        shared = each.cause and id(each) not in in_full and (tool := catalog.get(each.tools[0]))
        groups[(each.code, each.cause, tool and tool.server) if shared else id(each)].append(each)
    return replace(
        report,
        findings=tuple(map(_folded, groups.values())),
        accepted=len(shown) - len(new),
        held_back=len(wanted) - len(shown),
        unannotated=sum(f.code == "T406" and f.minor and id(f) not in in_full for f in wanted),
    )


def _rules_by_tool(
    catalog: Catalog, settings: LintSettings
) -> tuple[dict[str, set[str]], dict[str, set[str]]]:
    """The codes that are strict, and those that are ignored. A tool's own entry wins."""

    def codes(rules: LintRules) -> tuple[set[str], ...]:
        return tuple({r.code for r in rules_named(each)} for each in (rules.strict, rules.ignore))

    project = codes(settings)
    entries = {pattern: codes(rules) for pattern, rules in settings.tools.items()}
    strict: dict[str, set[str]] = defaultdict(lambda: project[0])
    ignored: dict[str, set[str]] = defaultdict(lambda: project[1])
    for pattern, (more, fewer) in entries.items():
        for name in (tool.name for tool in catalog if matches_tool(tool, [pattern])):
            strict[name], ignored[name] = strict[name] | more, (ignored[name] - more) | fewer
    return strict, ignored


def _first_causes(findings: Iterable[Finding]) -> Iterator[Finding]:
    order = {code: position for position, code in enumerate(_ONE_CAUSE)}
    first: dict[str, str] = {}
    for each in sorted(findings, key=lambda finding: order.get(finding.code, -1)):
        if each.code not in order:
            yield each
        elif each.code == "N201" or first.get(each.tools[0], each.code) == each.code:
            first |= {name: each.code for name in each.tools if name not in first}
            yield each


def _folded(group: list[Finding]) -> Finding:
    tools = tuple(dict.fromkeys(name for each in group for name in each.tools))
    if len(group) == 1:
        return group[0]
    message = f"{group[0].message} The same holds for {len(tools) - 1} more of this server's tools."
    quotes = list(dict.fromkeys(each.evidence for each in group))
    return replace(group[0], tools=tools, message=message, evidence="; ".join(quotes[:3]))
