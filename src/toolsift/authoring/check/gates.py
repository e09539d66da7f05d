"""All that a run saw, and the verdicts of gates 1 to 4, which judge that and nothing else."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, TypeAlias

from toolsift.authoring.check import payload
from toolsift.authoring.check.workflow import Lookup, Need, Workflow
from toolsift.base.jsonvalue import JsonObject, as_object, compact
from toolsift.base.masking import Masker, is_secret_name
from toolsift.catalog import Server, Tool
from toolsift.catalog.schema import with_branches
from toolsift.protocol.result import Result
from toolsift.toolbox.validation import Validator

Step: TypeAlias = Literal["invoke", "identify"]
STEPS: tuple[Step, ...] = ("invoke", "identify")


@dataclass(frozen=True, slots=True)
class ProbeCall:
    """A call of gate 2 or 3: the server's result, or why there is none."""

    tool: str = ""
    arguments: JsonObject = field(default_factory=dict)
    result: Result | None = None
    skipped: str = ""
    failed: str = ""
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Observation:
    server: Server
    time: str
    fingerprint: str = ""
    via: Literal["direct", "gateway"] = "direct"
    about: str = ""
    """The name and version that the server gives itself."""
    unreachable: str = ""
    others: Mapping[str, Tool] = field(default_factory=dict)
    """Composites, and transitions on other servers, by the name that the workflow uses."""
    barred: Mapping[str, str] = field(default_factory=dict)
    """Why each of these listed tools cannot be called."""
    readers: frozenset[str] = frozenset()
    undiscoverable: Mapping[str, str] = field(default_factory=dict)
    """Needed tools that the gateway does not offer, with its answer."""
    exchanges: Mapping[Step, ProbeCall] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    @cached_property
    def tools(self) -> dict[str, Tool]:
        return {**self.others, **{tool.local_name: tool for tool in self.server.tools}}

    def probe_call(self, step: Step) -> ProbeCall:
        return self.exchanges.get(step) or ProbeCall(skipped="The server could not be listed.")

    def absence(self, name: str) -> str:
        """A missing tool as a dated observation: the list may be different by now."""
        from toolsift.catalog.names import nearest_names

        near = nearest_names(name, self.tools)
        hint = f" Nearest names: {', '.join(near)}." if near else ""
        count = len(self.server.tools)
        return f"{name} was not among the {count} tools listed at {self.time}.{hint}"


Status: TypeAlias = Literal["pass", "fail", "skip"]

GATES = {
    1: (
        "discovery",
        "that a tool can run, that the credentials allow it, or that the list is current",
    ),
    2: ("invocation", "that nothing was written, or that any other tool works"),
    3: ("identity", "that the resource is complete, current or the only match"),
    4: ("readability", "that the values are true"),
    5: ("reachability", "that no unnamed prerequisite exists, or that a transition will succeed"),
}


@dataclass(frozen=True, slots=True)
class GateVerdict:
    gate: int
    status: Status
    evidence: tuple[str, ...]
    ran: str = "no call"
    read: str = "nothing"
    prerequisites: tuple[JsonObject, ...] = ()

    @property
    def name(self) -> str:
        return GATES[self.gate][0]

    @property
    def does_not_prove(self) -> str:
        return GATES[self.gate][1]


def worst(statuses: Iterable[Status]) -> Status:
    """Skipped is never passed."""
    return min(statuses, key=("fail", "skip", "pass").index, default="skip")


Line = tuple[Status, str]


def _verdict(gate: int, lines: list[Line], ran: str, read: str) -> GateVerdict:
    status = worst(status for status, _ in lines)
    ordered = sorted(lines, key=lambda line: line[0] != status)
    return GateVerdict(gate, status, tuple(text for _, text in ordered), ran, read)


def discovery(workflow: Workflow, seen: Observation) -> GateVerdict:
    ran = "the server's description of itself, and tools/list"
    if seen.unreachable:
        return GateVerdict(1, "fail", (f"The server could not be listed: {seen.unreachable}",), ran)
    if seen.via == "gateway":
        ran += "; search_tools and describe_tools for each needed tool"
    lines = [_need(need, seen) for need in workflow.needs]
    if not lines:
        lines.append(("skip", "Add `needs`: the tools that the workflow uses, with arguments."))
    count = len(seen.server.tools)
    lines.append(("pass", f"{seen.about or 'The server'} listed {count} tools at {seen.time}."))
    instructions = "instructions" if seen.server.instructions else "no instructions"
    return _verdict(1, lines, ran, f"{count} tool definitions and {instructions}")


def _need(need: Need, seen: Observation) -> Line:
    if (tool := seen.tools.get(need.tool)) is None:
        return "fail", seen.absence(need.tool)
    if answer := seen.undiscoverable.get(need.tool):
        return "fail", f"{need.tool} is listed, but the gateway does not offer it: {answer}"
    if problems := _argument_problems(need, tool):
        return "fail", f"{need.tool} does not take the intended arguments: {'; '.join(problems)}."
    takes = f" and takes {', '.join(need.arguments)}" if need.arguments else ""
    barred = f" It cannot be called: {seen.barred[need.tool]}." if need.tool in seen.barred else ""
    return "pass", f"{need.tool} is {'a composite' if tool.steps else 'listed'}{takes}.{barred}"


def _argument_problems(need: Need, tool: Tool) -> list[str]:
    if need.arguments is None:
        return []
    schema = tool.input_schema
    branches = with_branches(schema, schema)
    declared = [name for node in branches for name in as_object(node.get("properties"))]
    takes_any = not declared and any(node.get("additionalProperties") for node in branches)
    unknown = [] if takes_any else [name for name in need.arguments if name not in declared]
    if unknown:
        has = ", ".join(dict.fromkeys(declared)) or "none"
        return [f"it has no parameter {', '.join(unknown)} (its parameters: {has})"]
    if isinstance(need.arguments, dict):
        return Validator(schema).problems({**need.arguments, **tool.fixed_arguments})
    given = {*need.arguments, *tool.fixed_arguments}
    problems = Validator(schema).problems(dict.fromkeys(given))
    absent = [problem.partition(":")[0] for problem in problems if problem.endswith("but missing")]
    return [f"it also requires {', '.join(absent)}"] if absent else []


def _unanswered(gate: int, probe_call: ProbeCall) -> GateVerdict:
    if probe_call.skipped:
        return GateVerdict(gate, "skip", (probe_call.skipped,))
    if probe_call.result is None:
        return GateVerdict(gate, "fail", (probe_call.failed,), f"a try at {_call(probe_call)}")
    said = probe_call.result.text or compact(probe_call.result.raw)
    evidence = (f"{probe_call.tool} returned an error: {said}",)
    return GateVerdict(gate, "fail", evidence, _call(probe_call), "the error")


def _call(probe_call: ProbeCall) -> str:
    return f"{probe_call.tool} {compact(Masker().value(probe_call.arguments))}"


def invocation(seen: Observation) -> GateVerdict:
    probe_call = seen.probe_call("invoke")
    if probe_call.result is None or probe_call.result.is_error:
        return _unanswered(2, probe_call)
    lines: list[Line] = [_conformance(seen.tools[probe_call.tool], probe_call.result)]
    lines += [("pass", note) for note in probe_call.notes]
    return _verdict(2, lines, _call(probe_call), "the result and the tool's output schema")


def _conformance(tool: Tool, result: Result) -> Line:
    name, schema = tool.local_name, tool.original.get("outputSchema")
    if not isinstance(schema, dict):
        return "pass", f"{name} answered without an error. It declares no output schema."
    if "structuredContent" not in result.raw:
        return "fail", f"{name} declares an output schema, and returned no structured content."
    if problems := Validator(schema).problems(result.raw["structuredContent"]):
        said = "; ".join(problems).replace("not a parameter of this tool", "not in the schema")
        return "fail", f"The result of {name} does not fit its output schema: {said}."
    return "pass", f"{name} answered without an error, and the result fits its output schema."


def identity(workflow: Workflow, seen: Observation) -> GateVerdict:
    probe_call, lookup = seen.probe_call("identify"), workflow.identify
    if probe_call.result is None or probe_call.result.is_error or lookup is None:
        return _unanswered(3, probe_call)
    lines: list[Line] = [_identified(lookup, probe_call.result)]
    lines += [("pass", note) for note in probe_call.notes]
    return _verdict(3, lines, _call(probe_call), f"`{lookup.path}` in the result")


def _identified(lookup: Lookup, result: Result) -> Line:
    found, path = payload.field(result, lookup.path), lookup.path
    if found is None:
        return "fail", f"The result has no `{path}`. {_fields_of(result)}"
    if lookup.pattern:
        if not (match := lookup.pattern.search(_as_text(found))):
            return "fail", f"Nothing in `{path}` matches the pattern: {_shown(path, found)}"
        found = match[1] if match.re.groups else match[0]
    asked = _shown(path, lookup.equals)
    # As text, because YAML cannot tell the id 17 from the id "17", and a file ends in a newline.
    if _as_text(found).rstrip("\r\n") != _as_text(lookup.equals).rstrip("\r\n"):
        return "fail", f"Asked for {asked}, but `{path}` is {_shown(path, found)}."
    return "pass", f"Asked for {asked}, and `{path}` is {asked}."


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else compact(value)


def _shown(path: str, value: Any) -> str:
    if value and is_secret_name(path):
        return "a secret"
    text = compact(Masker().value(value))
    return text if len(text) <= 120 else f"{text[:119]}…"


def _fields_of(result: Result) -> str:
    return f"Its fields: {', '.join(payload.field_names(result)[:20]) or 'none'}."


def readability(workflow: Workflow, seen: Observation) -> GateVerdict:
    lines: list[Line] = []
    for step in STEPS:
        lines += _readable(step, getattr(workflow.read, step), seen.probe_call(step))
    if not (workflow.read.invoke or workflow.read.identify):
        lines.append(("skip", "Add `read`: the fields that the next step needs from each payload."))
    read = [probe_call.tool for probe_call in seen.exchanges.values() if probe_call.result]
    return _verdict(
        4, lines, "no call", f"what {' and '.join(read)} returned" if read else "nothing"
    )


def _readable(step: Step, paths: tuple[str, ...], probe_call: ProbeCall) -> list[Line]:
    result = probe_call.result
    if result is None or result.is_error:
        gate = 2 + STEPS.index(step)
        return [("skip", f"`{path}` was not read: gate {gate} gave no payload.") for path in paths]
    lines: list[Line] = []
    if flaw := payload.flaw_of_result(result):
        lines.append(
            ("fail", f"The payload of {probe_call.tool} {flaw}: {_shown('', result.data)}")
        )
    for path in paths:
        value = payload.field(result, path)
        subject = f"`{path}` from {probe_call.tool}"
        if value is None:
            lines.append(("fail", f"{subject} is missing or null. {_fields_of(result)}"))
        elif flaw := payload.flaw_of_value(value):
            lines.append(("fail", f"{subject} {flaw}: {_shown(path, value)}"))
        else:
            lines.append(("pass", f"{subject} is {_shown(path, value)}."))
    return lines
