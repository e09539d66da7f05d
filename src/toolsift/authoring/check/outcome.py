"""The outcome of a check: five verdicts, and the observation that they rest on."""

from dataclasses import dataclass, replace
from typing import Any

from toolsift.authoring.check import gates
from toolsift.authoring.check.observation import STEPS, Exchange, Observation
from toolsift.authoring.check.reachability import reachability
from toolsift.authoring.check.verdict import Status, Verdict, worst
from toolsift.authoring.check.workflow import Workflow
from toolsift.base.errors import InputError
from toolsift.base.files import fold_key
from toolsift.base.jsonvalue import map_strings
from toolsift.base.masking import Masker

_LONGEST_LINE = 2500
_EXIT_CODES = {"pass": 0, "fail": 1, "skip": 3}


@dataclass(frozen=True, slots=True)
class Outcome:
    workflow: Workflow
    seen: Observation
    gates: tuple[Verdict, ...]
    """Their text is masked. The workflow and the observation are masked when they are saved."""
    masker: Masker
    rerun: bool = False

    @property
    def status(self) -> Status:
        return worst(verdict.status for verdict in self.gates)

    @property
    def exit_code(self) -> int:
        return _EXIT_CODES[self.status]


def judge(workflow: Workflow, seen: Observation, masker: Masker) -> Outcome:
    verdicts = (
        gates.discovery(workflow, seen),
        gates.invocation(seen),
        gates.identity(workflow, seen),
        gates.readability(workflow, seen),
        reachability(workflow, seen),
    )
    return Outcome(workflow, seen, tuple(_shown(one, masker) for one in verdicts), masker)


def rejudge(saved: Outcome, workflow: Workflow | None = None) -> Outcome:
    """Gates 4 and 5 afresh. The others stand as saved, unless their part of the file changed."""
    workflow, masker = workflow or saved.workflow, saved.masker
    if workflow.server and fold_key(workflow.server) != fold_key(saved.seen.server.name):
        raise InputError(
            f"The workflow is for {workflow.server}, and the report for {saved.seen.server.name}."
        )
    now, then = masker.value(workflow.as_json()), saved.workflow.as_json()
    changed = [part for part in ("needs", *STEPS) if now.get(part) != then.get(part)]
    stale = "`{}` has changed since the report was saved. Run the check live."
    exchanges = {
        step: Exchange(skipped=stale.format(step)) if step in changed else exchange
        for step, exchange in saved.seen.exchanges.items()
    }
    seen = replace(saved.seen, exchanges=exchanges)
    kept = [
        Verdict(verdict.gate, "skip", (stale.format(part),)) if part in changed else verdict
        for part, verdict in zip(("needs", *STEPS), saved.gates, strict=False)
    ]
    fresh = (gates.readability(workflow, seen), reachability(workflow, seen))
    return Outcome(workflow, seen, (*kept, *(_shown(one, masker) for one in fresh)), masker, True)


def _shown(verdict: Verdict, masker: Masker) -> Verdict:
    def show(text: str) -> str:
        masked = masker.text(text)  # First, as a secret that is cut in two escapes the mask.
        return masked if len(masked) <= _LONGEST_LINE else f"{masked[:_LONGEST_LINE]}…"

    entries: list[Any] = map_strings(list(verdict.prerequisites), show)
    evidence = tuple(map(show, verdict.evidence))
    return replace(
        verdict,
        evidence=evidence,
        ran=show(verdict.ran),
        read=show(verdict.read),
        prerequisites=tuple(entries),
    )
