"""The outcome of a check: five verdicts, and the observation that they rest on.

Its JSON report, format version 1, holds enough to run gates 4 and 5 again.
"""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from toolsift.authoring.check import gates
from toolsift.authoring.check.gates import (
    GATES,
    STEPS,
    GateVerdict,
    Observation,
    ProbeCall,
    Status,
    Step,
    worst,
)
from toolsift.authoring.check.prerequisites import reachability
from toolsift.authoring.check.workflow import Workflow
from toolsift.authoring.classifier import Classifier
from toolsift.base.errors import InputError
from toolsift.base.files import fold_key, is_version, parse_json, read_text
from toolsift.base.jsonvalue import JsonObject, compact, decode, map_strings, nested_deeper_than
from toolsift.base.masking import MASK, Masker, is_secret_name
from toolsift.catalog import Server, Tool
from toolsift.config.sections.toolbox import SearchSettings
from toolsift.protocol.result import Result

_LONGEST_LINE = 2500
_EXIT_CODES = {"pass": 0, "fail": 1, "skip": 3}


@dataclass(frozen=True, slots=True)
class Outcome:
    workflow: Workflow
    seen: Observation
    gates: tuple[GateVerdict, ...]
    """Their text is masked. The workflow and the observation are masked when they are saved."""
    masker: Masker
    rerun: bool = False

    @property
    def status(self) -> Status:
        return worst(verdict.status for verdict in self.gates)

    @property
    def exit_code(self) -> int:
        return _EXIT_CODES[self.status]


def judge(workflow: Workflow, seen: Observation, masker: Masker, classifier: Classifier) -> Outcome:
    verdicts = (
        gates.discovery(workflow, seen),
        gates.invocation(seen),
        gates.identity(workflow, seen),
        gates.readability(workflow, seen),
        reachability(workflow, seen, classifier),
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
        step: ProbeCall(skipped=stale.format(step)) if step in changed else probe_call
        for step, probe_call in saved.seen.exchanges.items()
    }
    seen = replace(saved.seen, exchanges=exchanges)
    kept = [
        GateVerdict(verdict.gate, "skip", (stale.format(part),)) if part in changed else verdict
        for part, verdict in zip(("needs", *STEPS), saved.gates, strict=False)
    ]
    classifier = Classifier(SearchSettings())
    fresh = (gates.readability(workflow, seen), reachability(workflow, seen, classifier))
    return Outcome(workflow, seen, (*kept, *(_shown(one, masker) for one in fresh)), masker, True)


def _shown(verdict: GateVerdict, masker: Masker) -> GateVerdict:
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


FORMAT = "toolsift-check"
FORMAT_VERSION = 1


def as_json(outcome: Outcome) -> JsonObject:
    seen, masker = outcome.seen, outcome.masker
    listing = {
        "about": seen.about,
        "unreachable": seen.unreachable,
        "instructions": seen.server.instructions,
        "tools": [tool.original for tool in seen.server.tools],
        "others": {name: tool.original for name, tool in seen.others.items()},
        "barred": dict(seen.barred),
        "readers": sorted(seen.readers),
    }
    calls = {step: _call(probe_call, masker) for step, probe_call in seen.exchanges.items()}
    return {
        "format": FORMAT,
        "version": FORMAT_VERSION,
        "server": seen.server.name,
        "status": outcome.status,
        "time": seen.time,
        "revision": seen.server.revision,
        "fingerprint": seen.fingerprint,
        "via": seen.via,
        "rerun": outcome.rerun,
        "notes": [masker.text(note) for note in seen.notes],
        "gates": [_gate(verdict) for verdict in outcome.gates],
        "workflow": masker.value(outcome.workflow.as_json()),
        "observed": {**map_strings(listing, masker.text), "calls": calls},
    }


def _gate(verdict: GateVerdict) -> JsonObject:
    fields = ("gate", "name", "status", "ran", "read")
    entry = {name: getattr(verdict, name) for name in fields}
    entry |= {"evidence": list(verdict.evidence), "does_not_prove": verdict.does_not_prove}
    return entry | ({"prerequisites": list(verdict.prerequisites)} if verdict.gate == 5 else {})


def _call(probe_call: ProbeCall, masker: Masker) -> JsonObject:
    return {
        "tool": probe_call.tool,
        "arguments": masker.value(probe_call.arguments),
        "result": _masked(probe_call.result.raw, masker) if probe_call.result else None,
        "skipped": masker.text(probe_call.skipped),
        "failed": masker.text(probe_call.failed),
    }


def _masked(value: Any, masker: Masker, key: str = "") -> Any:
    """Masks JSON inside text too. What is empty stays so, for gate 4 to find again."""
    if value and value is not True and is_secret_name(key):
        return MASK
    if isinstance(value, dict):
        return {masker.text(name): _masked(item, masker, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_masked(item, masker) for item in value]
    if not isinstance(value, str):
        return value
    with suppress(ValueError):
        if isinstance(inner := decode(value), dict | list) and not nested_deeper_than(inner, 50):
            return value if (masked := _masked(inner, masker)) == inner else compact(masked)
    return masker.text(value)


class _Gate(BaseModel):
    gate: int
    status: Status
    evidence: tuple[str, ...]
    ran: str
    read: str
    prerequisites: tuple[JsonObject, ...] = ()


class _Call(BaseModel):
    tool: str
    arguments: JsonObject
    result: JsonObject | None
    skipped: str
    failed: str


class _Observed(BaseModel):
    about: str
    unreachable: str
    instructions: str
    tools: list[JsonObject]
    others: dict[str, JsonObject]
    barred: dict[str, str]
    readers: frozenset[str]
    calls: dict[Step, _Call]


class _Report(BaseModel):
    server: str
    time: str
    revision: str
    fingerprint: str
    via: Literal["direct", "gateway"]
    rerun: bool
    notes: tuple[str, ...]
    gates: list[_Gate]
    workflow: Workflow
    observed: _Observed


def read_report(path: Path) -> Outcome:
    document = parse_json(read_text(path), str(path))
    cure = "Save one with `toolsift check WORKFLOW --output FILE`."
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError(f"{path} is not a report of `toolsift check`. {cure}")
    if not is_version(document.get("version"), FORMAT_VERSION):
        raise InputError(
            f"{path} is a report of version {document.get('version')}, and this release reads "
            f"version {FORMAT_VERSION}. Upgrade toolsift."
        )
    try:
        report = _Report.model_validate(document)
    except ValidationError as error:
        place = ".".join(map(str, error.errors()[0]["loc"]))
        raise InputError(f"{path} is damaged at `{place}`. {cure}") from None
    if [gate.gate for gate in report.gates] != list(GATES):
        raise InputError(f"{path} does not hold the five gates. {cure}")
    verdicts = tuple(GateVerdict(**dict(gate)) for gate in report.gates)
    return Outcome(report.workflow, _observation(report), verdicts, Masker(), report.rerun)


def _observation(report: _Report) -> Observation:
    observed = report.observed
    server = Server(report.server, instructions=observed.instructions, revision=report.revision)
    exchanges = {
        step: replace(
            ProbeCall(**dict(call)), result=None if call.result is None else Result(call.result)
        )
        for step, call in observed.calls.items()
    }
    return Observation(
        server.with_definitions(observed.tools),
        report.time,
        report.fingerprint,
        report.via,
        about=observed.about,
        unreachable=observed.unreachable,
        others={name: Tool.of("", {**one, "name": name}) for name, one in observed.others.items()},
        barred=observed.barred,
        readers=observed.readers,
        exchanges=exchanges,
        notes=report.notes,
    )
