"""A run of a model over cases: its outcomes, its resumable file, its summary and comparisons."""

import asyncio
import os
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping, Sequence, Set
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from statistics import fmean
from typing import Literal, TypeAlias, TypeVar, get_args

from toolsift.agent.chat import Usage
from toolsift.authoring.evaluate.queries import stand_in_counts
from toolsift.authoring.evaluate.stats import mcnemar, wilson
from toolsift.base.errors import InputError
from toolsift.base.files import is_version, read_text, write_file
from toolsift.base.jsonvalue import JsonObject, as_object, decode, encode

FORMAT_VERSION = 1

Level: TypeAlias = Literal["discovery", "selection", "invocation", "answer"]
Case = TypeVar("Case")


@dataclass(frozen=True, slots=True)
class Outcome:
    id: str
    failed_at: Level | None
    detail: str
    steps: int
    usage: Usage
    facts: JsonObject = field(default_factory=dict)

    @property
    def ok(self) -> bool:
        return self.failed_at is None

    def as_json(self) -> JsonObject:
        return {**asdict(self), "ok": self.ok}


class Journal:
    """JSON lines: what was measured, then each outcome as soon as it is known."""

    def __init__(self, path: Path, setup: JsonObject) -> None:
        self._path = path
        self._kept: dict[str, tuple[str, Outcome]] = {}
        setup = decode(encode(setup))
        if path.exists() and path.stat().st_size:
            theirs, self._kept = _read(path)
            if changed := [key for key in setup if theirs.get(key) != setup[key]]:
                raise InputError(
                    f"{path} is a run with another {', '.join(changed)}. Give a new file, and "
                    "this one to --compare."
                )
        else:
            write_file(path, encode({"version": FORMAT_VERSION, "setup": setup}))

    def get(self, id: str, fingerprint: str) -> Outcome | None:
        """The outcome of this case, unless the case has been edited since."""
        kept_for, outcome = self._kept.get(id, ("", None))
        return outcome if kept_for == fingerprint else None

    def add(self, outcome: Outcome, fingerprint: str) -> None:
        try:
            with self._path.open("ab") as file:
                # The line break comes first, so that a line cut by a crash spoils no other.
                file.write(b"\n" + encode({**outcome.as_json(), "case": fingerprint}))
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            raise InputError(f"Cannot write {self._path}: {error.strerror}.") from None


def read_outcomes(path: Path) -> list[Outcome]:
    return [outcome for _, outcome in _read(path)[1].values()]


def comparable(path: Path, kind: str, identities: Mapping[str, Set[str]]) -> list[Outcome]:
    """A saved run's outcomes of these very cases. An id alone may be a row's number in any file."""
    setup, kept = _read(path)
    if setup.get("kind", kind) != kind:
        raise InputError(f"{path} is a run of `eval {setup['kind']}`. Give one of `eval {kind}`.")
    shared = {id: each for id, each in kept.items() if id in identities}
    same = [
        replace(outcome, facts={k: v for k, v in outcome.facts.items() if k != "asked"})
        for id, (case, outcome) in shared.items()
        if identities[id] & {case, outcome.facts.get("asked")}
    ]
    if not shared or 2 * len(same) < len(shared):
        raise InputError(
            f"The two runs do not match: {path} shares {len(shared)} id(s) with this file, and "
            f"{len(same)} of those have the same request and checks. Compare runs of the same file."
        )
    return same


def _read(path: Path) -> tuple[JsonObject, dict[str, tuple[str, Outcome]]]:
    header, *rows = map(_row, read_text(path).strip().split("\n"))
    if "setup" not in header or "version" not in header:
        raise InputError(f"{path} is not a run. Give a file that --output wrote, or a new one.")
    if not is_version(header["version"], FORMAT_VERSION):
        raise InputError(f"{path} is a run of version {header['version']}. Upgrade toolsift.")
    kept = {}
    for row in rows:
        try:
            fields = (row[key] for key in ("id", "failed_at", "detail", "steps"))
            id, level, detail, steps = fields
            outcome = Outcome(id, level, detail, steps, Usage(**row["usage"]), row["facts"])
            kept[id] = (row["case"], outcome)
        except (KeyError, TypeError):
            continue  # Cut by an interruption; its case runs again.
    return as_object(header["setup"]), kept


def _row(line: str) -> JsonObject:
    try:
        return as_object(decode(line))
    except ValueError:
        return {}


async def measure(
    cases: Sequence[tuple[str, str, Case]],
    attempt: Callable[[Case], Awaitable[Outcome]],
    journal: Journal | None,
    on_outcome: Callable[[Outcome], None] | None,
) -> list[Outcome]:
    """Attempt each (id, fingerprint, case) that the journal does not hold yet."""
    outcomes = []
    for id, fingerprint, case in cases:
        outcome = journal.get(id, fingerprint) if journal else None
        if outcome is None:
            outcome = await attempt(case)
            if journal:
                await asyncio.to_thread(journal.add, outcome, fingerprint)
        outcomes.append(outcome)
        if on_outcome:
            on_outcome(outcome)
    return outcomes


def success(outcomes: Sequence[Outcome]) -> JsonObject:
    passed = sum(outcome.ok for outcome in outcomes)
    return {"passed": passed, "of": len(outcomes), **asdict(wilson(passed, len(outcomes)))}


def summarize(outcomes: Sequence[Outcome]) -> JsonObject:
    levels = Counter(outcome.failed_at for outcome in outcomes)
    kinds = sorted({outcome.facts["kind"] for outcome in outcomes if "kind" in outcome.facts})
    return {
        "success": success(outcomes),
        "kinds": {k: success([o for o in outcomes if o.facts.get("kind") == k]) for k in kinds},
        "failures": {level: levels[level] for level in get_args(Level)},
        **stand_in_counts(outcome.facts.get("stand_ins", ()) for outcome in outcomes),
        "steps": _mean([outcome.steps for outcome in outcomes]),
        "prompt_tokens": _mean([outcome.usage.prompt_tokens for outcome in outcomes]),
        "output_tokens": _mean([outcome.usage.output_tokens for outcome in outcomes]),
    }


def _mean(values: list[int]) -> float:
    return round(fmean(values), 2) if values else 0.0


def compare(before: Sequence[Outcome], after: Sequence[Outcome]) -> JsonObject:
    """McNemar's test over the cases that both runs hold."""
    earlier = {outcome.id: outcome for outcome in before}
    pairs = [(earlier[outcome.id], outcome) for outcome in after if outcome.id in earlier]
    marks = [{each.facts.get("asked") for each in pair} - {None} for pair in pairs]
    pairs = [pair for pair, asked in zip(pairs, marks, strict=True) if len(asked) < 2]
    if not pairs:
        raise InputError("The two runs share no case. Compare runs of the same file.")
    test = mcnemar([old.ok for old, _ in pairs], [new.ok for _, new in pairs])
    return {
        "cases": len(pairs),
        "difference": asdict(test.difference),
        "p_value": test.p_value,
        "fixed": [new.id for old, new in pairs if new.ok and not old.ok],
        "regressions": [new.id for old, new in pairs if old.ok and not new.ok],
    }
