"""Surveys the servers, gathers proposals, tries them, and writes their file."""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import yaml

from toolsift.agent.chat import ChatModel
from toolsift.authoring.propose.from_ids import from_ids
from toolsift.authoring.propose.from_log import from_log
from toolsift.authoring.propose.from_model import from_model
from toolsift.authoring.propose.operations import Operation
from toolsift.authoring.propose.proposal import Proposal, try_out
from toolsift.authoring.propose.survey import Call, Survey
from toolsift.base.caller import LOCAL
from toolsift.base.errors import ModelError
from toolsift.base.jsonvalue import JsonObject, compact
from toolsift.catalog import Catalog, Tool
from toolsift.catalog.patterns import matches_tool
from toolsift.config.composite_files import FORMAT_VERSION
from toolsift.config.yamltext import UnaliasedDumper
from toolsift.protocol.result import Result
from toolsift.text.words import words
from toolsift.toolbox import Toolbox
from toolsift.toolbox.policy import suggest_risk
from toolsift.toolbox.policy.risk import assess

_SENSITIVE = {"env", "secret", "secrets", "credentials", "password", "token", "tokens", "keys"}


class Reader:
    """The only way from a proposal to a server. Holds each reply, so no call is made twice."""

    def __init__(self, toolbox: Toolbox, vouched: Sequence[str], max_calls: int) -> None:
        self._toolbox = toolbox
        self._vouched = vouched
        self._max_calls = max_calls
        self._replies: dict[tuple[str, str], asyncio.Task[Result]] = {}
        self.refused = 0
        """Calls past the limit."""

    @property
    def calls(self) -> int:
        return len(self._replies)

    def may_call(self, tool: Tool) -> bool:
        """A name or an annotation that tells of a write outweighs any word to the contrary."""
        toolbox = self._toolbox
        risk, source = toolbox.policy.explain_risk(tool)
        vouched = matches_tool(tool, self._vouched) and not source.startswith("policy.risk")
        return (
            (risk == "read" or vouched)
            and assess(tool, {"*": "read"}, trusted=True, wary=True)[0] == "read"
            and suggest_risk(tool) in ("read", None)
            and _SENSITIVE.isdisjoint(words(tool.local_name))
            and toolbox.policy.decide(tool, LOCAL).action == "allow"
            and toolbox.sources[tool.server].status.state == "ready"
        )

    async def __call__(self, name: str, arguments: JsonObject) -> Result:
        tool = self._toolbox.catalog.get(name)
        if tool is None or not self.may_call(tool):
            return Result.of_error(f"{name} may write, so it was not called.", "not_read")
        key = name, compact(arguments)
        if key not in self._replies:
            if self.calls >= self._max_calls:
                self.refused += 1
                return Result.of_error("The limit of calls is reached.", "denied")
            is_read = self._toolbox.risk(tool) == "read"
            sent = self._toolbox.call(name, arguments, read_only=is_read, whole=True)
            self._replies[key] = asyncio.create_task(sent)
        return await self._replies[key]


@dataclass(frozen=True, slots=True)
class Findings:
    proposals: list[Proposal]
    operations: list[Operation]
    problems: list[str]


async def propose(
    tools: Catalog,
    reader: Reader,
    *,
    examples: Mapping[str, Sequence[Any]],
    runs: Sequence[Sequence[Call]] = (),
    model: ChatModel | None = None,
    taken: Collection[str] = (),
) -> Findings:
    """`taken` holds the names that other tools have."""
    operations = {tool.name: _operation(tool, reader) for tool in tools}
    surveys = {
        name: Survey([operations[tool.name] for tool in server.tools], reader, examples)
        for name, server in tools.servers.items()
        if server.tools
    }
    proposals: dict[str, Proposal] = {}
    problems = []

    async def consider(candidates: Iterable[Proposal]) -> None:
        for proposal in candidates:
            proposal.check()
            if twin := next((one for one in proposals.values() if _covers(one, proposal)), None):
                twin.times = max(twin.times, proposal.times)
                continue
            await _try(proposal, operations, reader)
            while proposal.name in proposals or proposal.name in taken:
                proposal.name += "_joined"
            proposals[proposal.name] = proposal

    for survey in surveys.values():
        await survey.run([call for run in reversed(runs) for call in run])
        await consider(from_ids(survey))
    await consider(await from_log(runs, surveys))
    for name, survey in surveys.items():
        known = [each for each in proposals.values() if each.status != "failed"]
        try:
            await consider(await from_model(model, survey, known) if model else ())
        except ModelError as error:
            problems.append(f"The model proposed nothing for {name}. {error}")
    order = ("works", "untried", "failed")
    ranked = sorted(proposals.values(), key=lambda each: order.index(each.status))
    return Findings(ranked, list(operations.values()), problems)


async def _try(proposal: Proposal, operations: Mapping[str, Operation], reader: Reader) -> None:
    if not proposal.reason:
        refused = reader.refused
        await try_out(proposal, operations, reader)
        if proposal.status == "failed" and reader.refused > refused:
            proposal.status, proposal.reason = "untried", "the limit of calls was reached"


def _operation(tool: Tool, reader: Reader) -> Operation:
    may_call = reader.may_call(tool)
    unmarked = assess(tool, {"*": "read"}, trusted=True)[0] == "read"
    return Operation(tool, may_call, may_call or (unmarked and suggest_risk(tool) == "read"))


def _covers(one: Proposal, other: Proposal) -> bool:
    """Whether it calls the same tools, and asks for as much. A twin differs only in its words."""
    if "failed" in (one.status, other.status) or one.origin == other.origin == "ids":
        return False
    ours, theirs = one.settings, other.settings
    needs = [len(each.input_schema["required"]) for each in (ours, theirs)]
    return {*ours.calls} == {*theirs.calls} and needs[0] == needs[1]


def file_text(proposals: Sequence[Proposal], *, serve_untried: bool) -> str:
    sections: dict[str, list[str]] = defaultdict(list)
    for each in proposals:
        if each.status != "failed":
            served = each.status == "works" or serve_untried
            verdict = "Tried live" if each.status == "works" else f"Untried: {each.reason}"
            text = yaml.dump({each.name: each.definition}, Dumper=UnaliasedDumper, **_DUMP)
            lines = [
                f"# {' '.join(verdict.split())}. From {ORIGINS[each.origin]}.",
                *text.split("\n"),
            ]
            block = "\n".join(f"  {line}" if line else "" for line in lines)
            sections["composites" if served else "untried"].append(block)
    parts = [
        "# Written by `toolsift propose`. A config takes it under `composite_files`.\n"
        f"version: {FORMAT_VERSION}\n"
    ]
    if served_ones := sections["composites"]:
        parts.append("composites:\n" + "\n".join(served_ones))
    if others := sections["untried"]:
        note = "# These are not served. Read one, then move it under `composites`."
        parts.append(f"{note}\nuntried:\n" + "\n".join(others))
    return "\n".join(parts)


ORIGINS = {"ids": "linked ids", "log": "the audit log", "model": "a model"}
_DUMP: dict[str, Any] = {"sort_keys": False, "width": 10**6, "default_flow_style": None}
