"""What a lint run returns."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from statistics import fmean
from typing import Literal

from toolsift.authoring.lint.rubric import COMPONENTS, Scores, smells
from toolsift.base.jsonvalue import digest

Severity = Literal["error", "warning", "note"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "note")


@dataclass(frozen=True, slots=True)
class Finding:
    code: str
    rule: str
    severity: Severity
    tools: tuple[str, ...]
    message: str
    fix: str
    evidence: str
    """Quoted from the definition, so it is untrusted text."""
    about: str = ""
    """What tells it from others of its rule on the same tools, such as a parameter's name."""
    skeleton: str = ""
    """Config to start from, as YAML."""

    @property
    def fingerprint(self) -> str:
        return fingerprint_of(self.code, self.tools, self.about)


def fingerprint_of(code: str, tools: Iterable[str], about: str) -> str:
    """Names a finding through any change of wording, in the definition or in toolsift."""
    return digest([code, sorted(tools), about])[:16]


@dataclass(frozen=True, slots=True)
class Astray:
    """A request for which search ranks the wrong tool higher."""

    request: str
    meant: str
    got: str


@dataclass(frozen=True, slots=True)
class Pair:
    """Two tools that a model will confuse."""

    tools: tuple[str, str]
    similarity: float
    """From 0 to 1: the cosine of their embeddings, or else the share of their words."""
    reason: Literal["same", "narrower", "paraphrase", "requests"]
    """With `narrower`, the second tool is a special case of the first."""
    astray: tuple[Astray, ...] = ()


@dataclass(frozen=True, slots=True)
class ToolReport:
    name: str
    server: str
    language: str | None
    scores: Scores | None
    """None where neither the rules nor a jury could judge its language."""
    tokens: int
    """An estimate of what listing it costs."""
    judges: Mapping[str, Scores] = field(default_factory=dict)
    """With a jury, each member's scores. `scores` is their mean."""

    @property
    def smells(self) -> list[str]:
        return smells(self.scores) if self.scores else []

    @property
    def score(self) -> float | None:
        return fmean(self.scores.values()) if self.scores else None


@dataclass(frozen=True, slots=True)
class Report:
    tools: tuple[ToolReport, ...]
    findings: tuple[Finding, ...]
    """Those that matter most come first."""
    pairs: tuple[Pair, ...] = ()
    by_meaning: bool = False
    """Whether neighbours were compared by embeddings as well as by words."""
    accepted: int = 0
    """How many findings a baseline took out."""

    @property
    def judged(self) -> list[Scores]:
        return [tool.scores for tool in self.tools if tool.scores]

    @property
    def score(self) -> float | None:
        """The mean of every judged tool's six scores."""
        means = [fmean(scores.values()) for scores in self.judged]
        return round(fmean(means), 2) if means else None

    @property
    def smell_counts(self) -> dict[str, int]:
        return {part: sum(part in tool.smells for tool in self.tools) for part in COMPONENTS}
