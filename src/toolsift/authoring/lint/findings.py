"""What a lint run returns, and the baseline (format version 1) that hides known findings."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Literal

from toolsift.authoring.lint.rubric import COMPONENTS, Scores, smells
from toolsift.base.errors import InputError
from toolsift.base.files import is_version, parse_json, read_text
from toolsift.base.jsonvalue import as_object, digest
from toolsift.catalog import Catalog
from toolsift.catalog.references import resolve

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
    minor: bool = False
    """True, but not worth a maintainer's time unless they ask for it."""
    cause: str = ""
    """Findings of one rule and server with the same cause are mended together, and shown as one."""
    file: str = ""
    line: int = 0
    """Where its first tool is defined, if that was found."""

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
    held_back: int = 0
    """How many more `--strict` would show."""
    unannotated: int = 0
    """How many of those are tools with no risk annotations."""
    by_encoder: bool = False
    """Whether the classifier read sentences with the encoder as well as by their words."""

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


BASELINE_VERSION = 1


def baseline_text(report: Report) -> str:
    """One finding a line, in a fixed order, so that a diff shows what was accepted."""
    entries = sorted(
        {(each.code, tuple(sorted(each.tools)), each.about) for each in report.findings}
    )
    lines = [
        "  " + json.dumps({"code": code, "tools": tools} | ({"about": about} if about else {}))
        for code, tools, about in entries
    ]
    return f'{{"version": {BASELINE_VERSION}, "findings": [\n' + ",\n".join(lines) + "\n]}\n"


def read_baseline(path: Path, catalog: Catalog | None = None) -> frozenset[str]:
    """The fingerprints of the accepted findings, with tools named as in the catalog."""
    document = _lower_keys(parse_json(read_text(path), str(path)))
    version = document.get("version", BASELINE_VERSION)
    if not is_version(version, BASELINE_VERSION):
        raise InputError(
            f"{path} is a baseline of version {version}, and this release reads version "
            f"{BASELINE_VERSION}. Upgrade toolsift."
        )
    entries = document.get("findings")
    if not isinstance(entries, list):
        raise InputError(f"{path} is not a baseline. Write one with --write-baseline.")
    accepted = []
    for position, entry in enumerate(map(_lower_keys, entries), 1):
        code, tools = entry.get("code"), entry.get("tools")
        if not isinstance(code, str) or not isinstance(tools, list):
            raise InputError(f'{path}: finding {position} needs a "code" and a list of "tools".')
        about = str(entry.get("about") or "")
        accepted.append((code.strip().upper(), list(map(str, tools)), about))
    found = resolve((name for _, names, _ in accepted for name in names), catalog or Catalog())
    return frozenset(
        fingerprint_of(code, (found[n].name if n in found else n for n in names), about)
        for code, names, about in accepted
    )


def _lower_keys(value: object) -> dict[str, object]:
    return {key.lower(): item for key, item in as_object(value).items()}
