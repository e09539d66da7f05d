"""Reads what the eval commands save. Each file's kind is told from what it holds."""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from toolsift.agent.chat import Usage
from toolsift.authoring.evaluate.runs import Level, Outcome, compare, read_outcomes, summarize
from toolsift.authoring.rewrite.ablation import overlay_fingerprint
from toolsift.authoring.rewrite.entries import Reworded
from toolsift.base.errors import InputError
from toolsift.base.files import is_version, parse_json, read_text
from toolsift.base.jsonvalue import JsonObject, as_object, decode
from toolsift.catalog import Catalog

READS_VERSION = 1
_SIGNIFICANT = 0.05
_CURE = "Save one with `toolsift eval retrieval|selection|tasks|ablation --output FILE`."

Share = Annotated[float, Field(ge=-1e-9, le=1 + 1e-9)]
Count = Annotated[int, Field(ge=0, le=10**12)]


class _Shape(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True)


class Estimate(_Shape):
    value: float
    low: float
    high: float


class _Test(_Shape):
    difference: Estimate
    p_value: float

    @property
    def verdict(self) -> Literal["better", "worse", "unproven"]:
        if self.p_value >= _SIGNIFICANT:
            return "unproven"
        return "better" if self.difference.value > 0 else "worse"


class MetricChange(_Test):
    better: Count
    worse: Count


class RetrievalChange(_Shape):
    queries: Count
    metrics: dict[str, MetricChange]
    regressions: list[str]


class Miss(_Shape):
    query: str
    needed: list[str]
    rank: Count | None
    won: str | None


class Costs(_Shape):
    reply: float
    listing: float


class StandIns(_Shape):
    cases: Count


class Retrieval(_Shape):
    tools: Count
    labelled: Count
    metrics: dict[str, Share]
    intervals: dict[str, tuple[Share, Share]]
    refusals: dict[str, Estimate | None]
    tokens: Costs
    misses: list[Miss]
    queries: list[object] = []
    comparison: RetrievalChange | None = None
    stand_ins: StandIns | None = None


class Paired(_Test):
    cases: Count
    fixed: list[str]
    regressions: list[str]


class Success(Estimate):
    passed: Count
    of: Count


class Summary(_Shape):
    success: Success
    failures: dict[str, Count]
    steps: float
    prompt_tokens: float
    comparison: Paired | None = None


class Found(_Shape):
    metrics: dict[str, Share]
    comparison: Paired | None


class Variant(_Shape):
    name: str
    tokens: Count
    retrieval: Found
    selection: Summary | None


class Move(_Shape):
    query: str
    needed: list[str]
    before: Count | None
    after: Count | None
    won: str | None

    @property
    def worse(self) -> bool:
        return (self.after or math.inf) > (self.before or math.inf)

    @property
    def concerns(self) -> list[str]:
        """The tools that it needs, and the one that took first place from them."""
        return [*self.needed, *([self.won] if self.won and self.before == 1 else [])]


class Stages(_Shape):
    disclosure: dict[str, list[str]]
    selection: Summary | None = None


class Ablation(_Shape):
    catalog: str = ""
    overlay: str = ""
    tools: Count
    rewritten: Count
    queries: Count
    tested: dict[str, Count] | None = None
    seen: list[str] = []
    model: str | None
    variants: Annotated[list[Variant], Field(min_length=1)]
    changes: list[Move]
    stages: Stages | None = None

    @property
    def search(self) -> Paired | None:
        """The full rewrite against the original."""
        return self.variants[-1].retrieval.comparison

    @property
    def selection(self) -> Paired | None:
        summary = self.variants[-1].selection
        return summary.comparison if summary else None

    def measured(self, catalog: Catalog, reworded: Reworded) -> bool:
        """A run of release 0.1 has no fingerprint of its overlay, only its size."""
        same = self.overlay in ("", overlay_fingerprint(reworded))
        return same and (self.catalog, self.rewritten) == (catalog.fingerprint, len(reworded))


class _Usage(_Shape):
    prompt_tokens: Count
    output_tokens: Count


class _Case(_Shape):
    id: str
    failed_at: Level | None
    detail: str
    steps: Count
    usage: _Usage


class _Cases(_Shape):
    cases: list[_Case]


@dataclass(frozen=True, slots=True)
class ModelRun:
    name: str
    setup: JsonObject
    outcomes: Sequence[Outcome]
    summary: Summary
    against: str
    """The run that its summary's comparison is with."""


@dataclass(frozen=True, slots=True)
class Evals:
    """Each result has its file's name, and never its folder."""

    retrieval: list[tuple[str, Retrieval]] = field(default_factory=list)
    ablations: list[tuple[str, Ablation]] = field(default_factory=list)
    runs: list[ModelRun] = field(default_factory=list)

    @property
    def tool_names(self) -> list[str]:
        rows: list[Miss | Move] = [miss for _, run in self.retrieval for miss in run.misses]
        rows += [move for _, run in self.ablations for move in run.changes]
        return [name for row in rows for name in (*row.needed, row.won) if name]


def read_evals(paths: Iterable[Path]) -> Evals:
    evals = Evals()
    for path in paths:
        document = _document(path)
        version = document.get("version", READS_VERSION)
        if not is_version(version, READS_VERSION):
            raise InputError(
                f"{path} is of version {version}, and this release reads version "
                f"{READS_VERSION}. Upgrade toolsift."
            )
        if document.get("kind") == "ablation":
            evals.ablations.append((path.name, _valid(Ablation, document, path)))
        elif "metrics" in document:
            evals.retrieval.append((path.name, _valid(Retrieval, document, path)))
        elif "cases" in document:
            evals.runs.append(_model_run(path, document, evals.runs))
        elif document.get("format") == "toolsift-check":
            raise InputError(f"{path} is a report of `toolsift check`. Give it to --check.")
        else:
            raise InputError(f"{path} is not the result of an eval. {_CURE}")
    return evals


def _document(path: Path) -> JsonObject:
    """A run file, which is JSON lines, comes back in the shape that `--json` prints."""
    text = read_text(path)
    header: JsonObject = {}
    with suppress(ValueError):
        header = as_object(decode(text.lstrip().partition("\n")[0]))
    if "setup" in header:
        return header | {"cases": [outcome.as_json() for outcome in read_outcomes(path)]}
    return as_object(parse_json(text, str(path)))


_Model = TypeVar("_Model", bound=BaseModel)


def _valid(model: type[_Model], document: JsonObject, path: Path) -> _Model:
    try:
        return model.model_validate(document)
    except ValidationError as error:
        place = ".".join(map(str, error.errors()[0]["loc"]))
        raise InputError(f"{path} is damaged at `{place}`. {_CURE}") from None


def _model_run(path: Path, document: JsonObject, earlier: Sequence[ModelRun]) -> ModelRun:
    """It is compared with the first run of its kind that has any of its cases."""
    setup = as_object(document.get("setup"))
    outcomes = [
        Outcome(case.id, case.failed_at, case.detail, case.steps, Usage(**dict(case.usage)))
        for case in _valid(_Cases, document, path).cases
    ]
    summary, ids = summarize(outcomes), {outcome.id for outcome in outcomes}
    for run in earlier:
        if run.setup.get("kind") == setup.get("kind") and ids & {o.id for o in run.outcomes}:
            summary["comparison"] = compare(run.outcomes, outcomes)
            return ModelRun(path.name, setup, outcomes, Summary(**summary), run.name)
    return ModelRun(path.name, setup, outcomes, Summary(**summary), "")
