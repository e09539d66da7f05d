"""A rule holds its check, its reason and its two examples. Its page and tests come from them."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from toolsift.authoring.lint.findings import Finding, Pair, Severity, ToolReport
from toolsift.authoring.lint.reading.subject import Subject
from toolsift.base.jsonvalue import JsonObject
from toolsift.catalog import Catalog
from toolsift.catalog.hidden import reveal_hidden
from toolsift.text.clip import clip
from toolsift.text.series import first_few

_MAX_TEXT = 1000


@dataclass(frozen=True, slots=True)
class Problem:
    message: str
    fix: str
    evidence: str
    about: str = ""
    tools: tuple[str, ...] = ()
    """Left empty by a rule for one tool."""
    minor: bool = False
    cause: str = ""
    """Both are as in `Finding`."""


@dataclass(frozen=True, slots=True)
class Context:
    catalog: Catalog
    subjects: Mapping[str, Subject]
    reports: Mapping[str, ToolReport]
    pairs: Sequence[Pair]


CatalogCheck = Callable[[Context], Iterable[Problem]]
ToolCheck = Callable[[Subject, ToolReport], Iterable[Problem]]


@dataclass(frozen=True, slots=True)
class Definition:
    """A decorator that turns a check into a rule. The check's docstring is the rule's page."""

    code: str
    severity: Severity
    bad: Sequence[JsonObject] = field(repr=False)
    good: Sequence[JsonObject] = field(repr=False)
    strict: bool = False
    """Whether all that it finds is minor."""

    def on_catalog(self, check: CatalogCheck) -> "Rule":
        return self._rule(check, check)

    def on_tool(self, check: ToolCheck) -> "Rule":
        def each(context: Context) -> Iterable[Problem]:
            for name, subject in context.subjects.items():
                for found in check(subject, context.reports[name]):
                    yield replace(found, tools=(name,))

        return self._rule(check, each)

    def _rule(self, source: Callable[..., Any], check: CatalogCheck) -> "Rule":
        summary, _, why = inspect.cleandoc(source.__doc__ or "").partition("\n\n")
        name = source.__name__.replace("_", "-")
        examples = (self.bad, self.good)
        return Rule(self.code, name, self.severity, summary, why, *examples, check, self.strict)


@dataclass(frozen=True, slots=True, eq=False)
class Rule:
    code: str
    name: str
    severity: Severity
    summary: str
    why: str = field(repr=False)
    bad: Sequence[JsonObject] = field(repr=False)
    good: Sequence[JsonObject] = field(repr=False)
    check: CatalogCheck = field(repr=False)
    strict: bool = False

    def findings(self, context: Context) -> Iterable[Finding]:
        for found in self.check(context):
            message, fix, evidence = map(_shown, (found.message, found.fix, found.evidence))
            yield Finding(
                *(self.code, self.name, self.severity, found.tools, message, fix, evidence),
                about=found.about,
                minor=found.minor or self.strict,
                cause=found.cause,
            )


def _shown(text: str) -> str:
    text = text[: 4 * _MAX_TEXT]
    return clip(text if text.isprintable() else " ".join(reveal_hidden(text).split()), _MAX_TEXT)


def quoted(text: str, limit: int = 400) -> str:
    """A sentence is quoted whole, unless it runs on past all reason."""
    return f'"{clip(" ".join(reveal_hidden(text[: 8 * limit]).split()), limit)}"'


def listed(names: Sequence[str], limit: int = 6) -> str:
    return first_few([name[:80] for name in names], limit)


def example(name: str, description: str, /, **parameters: str | JsonObject) -> JsonObject:
    """A tool for a rule's page. A parameter given as text is a string with that description."""
    properties = {
        key: {"type": "string", **({"description": each} if each else {})}
        if isinstance(each, str)
        else each
        for key, each in parameters.items()
    }
    schema: JsonObject = {"type": "object", "properties": properties}
    if required := [key for key, each in properties.items() if "default" not in each]:
        schema["required"] = required
    return {"name": name, "description": description, "inputSchema": schema}
