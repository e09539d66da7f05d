"""Why a tool is not picked: scores, findings and confusable neighbours, with no model needed."""

from toolsift.authoring.lint.findings import Astray, Finding, Pair, Report, ToolReport
from toolsift.authoring.lint.rubric import COMPONENTS
from toolsift.authoring.lint.rules import RULES, choose_rules
from toolsift.authoring.lint.run import lint, score_tool

__all__ = [
    "COMPONENTS",
    "RULES",
    "Astray",
    "Finding",
    "Pair",
    "Report",
    "ToolReport",
    "choose_rules",
    "lint",
    "score_tool",
]
