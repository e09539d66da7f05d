"""A catalog in, a report out. Nothing here reads a file or asks a chat model."""

from collections.abc import Callable, Mapping, Sequence
from statistics import fmean
from typing import TYPE_CHECKING

from toolsift.authoring.classifier import Classifier
from toolsift.authoring.lint import rubric
from toolsift.authoring.lint.findings import SEVERITIES, Report, ToolReport
from toolsift.authoring.lint.neighbours import confusable_pairs, suspected_pairs
from toolsift.authoring.lint.reading.facts import pieces
from toolsift.authoring.lint.reading.subject import Subject
from toolsift.authoring.lint.rubric import COMPONENTS, Scores
from toolsift.authoring.lint.rule import Context, Rule
from toolsift.authoring.lint.rules import RULES
from toolsift.authoring.lint.rules.neighbours import confusable_tools
from toolsift.catalog import Catalog, Tool
from toolsift.search.disclosure import listing_tokens

if TYPE_CHECKING:
    from toolsift.authoring.evaluate.queries import Query
    from toolsift.search.offline import Index

Verdicts = Mapping[str, Mapping[str, Scores]]
"""A jury's scores, by tool and then by judge."""


def lint(
    catalog: Catalog,
    *,
    rules: Sequence[Rule] = RULES,
    index: "Index | Callable[[Catalog], Index] | None" = None,
    queries: Sequence["Query"] = (),
    verdicts: Verdicts | None = None,
    classifier: Classifier | None = None,
) -> Report:
    """Every finding, minor ones too. Without a `classifier`, sentences are read by words alone.

    `index`, built on this catalog, compares neighbours by meaning and tries `queries`. Given a way
    to build one instead, only the tools that need comparing are embedded.
    """
    if classifier is None or not any(rule.code.startswith("D") for rule in rules):
        classifier = Classifier()
    subjects = {tool.name: Subject(tool, classifier) for tool in catalog}
    judged = (each for each in subjects.values() if each.language)
    classifier.vectors([text for each in judged for _, text in pieces(each.statements)])
    reports = {
        name: _report(subject, (verdicts or {}).get(name, {})) for name, subject in subjects.items()
    }
    compare = confusable_tools in rules
    suspected = suspected_pairs(list(subjects.values())) if compare else []
    if callable(index):
        names = {name for pair in suspected for name in pair.tools}
        index = index(catalog.only(t for t in catalog if queries or t.name in names))
    pairs = confusable_pairs(suspected, subjects, index, queries) if compare else []
    context = Context(catalog, subjects, reports, pairs)
    ranked = sorted(rules, key=lambda rule: (SEVERITIES.index(rule.severity), RULES.index(rule)))
    return Report(
        tuple(reports.values()),
        tuple(finding for rule in ranked for finding in rule.findings(context)),
        tuple(pairs),
        by_meaning=compare and index is not None and index.tool_vectors() is not None,
        by_encoder=classifier.encoder is not None,
    )


def score_tool(tool: Tool, classifier: Classifier | None = None) -> Scores | None:
    """The six scores of one tool, or None for a language that cannot be judged."""
    return rubric.score(Subject(tool, classifier))


def _report(subject: Subject, judges: Mapping[str, Scores]) -> ToolReport:
    scores = rubric.score(subject)
    if judges:
        judges = {"rules": scores, **judges} if scores else judges
        scores = {
            part: round(fmean(each[part] for each in judges.values()), 2) for part in COMPONENTS
        }
    tool = subject.tool
    return ToolReport(
        tool.name, tool.server, subject.language, scores, listing_tokens([tool]), judges
    )
