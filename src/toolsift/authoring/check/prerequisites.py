"""Gathers the known prerequisites: the file's, and those that the server states."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from toolsift.authoring.check import spotting
from toolsift.authoring.check.observation import Observation
from toolsift.authoring.check.spotting import Context, Mention
from toolsift.authoring.check.spotting.words import (
    READING_VERBS,
    core,
    is_artifact,
    same_thing,
    words,
)
from toolsift.authoring.check.workflow import Prerequisite, Workflow

MAX_STATED = 200

_READING = tuple(READING_VERBS.split())


@dataclass(eq=False)
class Known:
    name: str
    declared: Prerequisite | None = None
    mentions: list[Mention] = field(default_factory=list)
    requires: list["Known"] = field(default_factory=list)

    @property
    def tool(self) -> str | None:
        """The file's word on the transition, or else the server's."""
        if self.declared and self.declared.has_way:
            return self.declared.tool
        named = [mention.tool for mention in self.mentions if mention.tool]
        return min(named, key=lambda tool: tool.startswith(_READING), default=None)

    @property
    def is_call(self) -> bool:
        """Whether the server asks for nothing but a call, which even a read then satisfies."""
        return bool(self.mentions) and all(
            mention.is_call and mention.tool == self.tool for mention in self.mentions
        )


def gather(workflow: Workflow, seen: Observation) -> list[Known]:
    known = _declared(workflow)
    context = Context(frozenset(seen.tools), frozenset(need.tool for need in workflow.needs))
    room = len(known) + MAX_STATED
    for mention in _stated(seen, context):
        _file(_as_step(mention, context), known, room)
    general, specific = _instructed(workflow, seen, context)
    for mention in general:
        _file(_as_step(mention, context), known, room)
    followed: set[str] = set()
    for one in known:  # It grows as each transition's own prerequisites are found.
        if (name := one.tool) in seen.tools and name and name not in followed:
            followed.add(name)
            described = spotting.in_description(seen.tools[name], context)
            described = [replace(said, where=f"the description of {name}") for said in described]
            for mention in (*described, *(said for said in specific if name in said.blocks)):
                _file(mention, known, room)
    for one in known:
        one.requires += [other for other in known if _waits_for(one, other)]
    return known


def _declared(workflow: Workflow) -> list[Known]:
    entries = workflow.all_prerequisites()
    by_name: dict[str, Known] = {}
    for entry in entries:
        one = by_name.setdefault(entry.name.lower(), Known(entry.name, entry))
        if entry.has_way:
            one.declared = entry
    for entry in entries:
        by_name[entry.name.lower()].requires += [by_name[r.name.lower()] for r in entry.requires]
    return list(by_name.values())


def _stated(seen: Observation, context: Context) -> Iterator[Mention]:
    for exchange in seen.exchanges.values():
        if result := exchange.result:
            source = f"the {'error' if result.is_error else 'result'} of {exchange.tool}"
            for one in spotting.in_result(result, exchange.tool, exchange.arguments, context):
                yield replace(one, where=f"{source}, at {one.where}" if one.where else source)


def _instructed(
    workflow: Workflow, seen: Observation, context: Context
) -> tuple[list[Mention], list[Mention]]:
    """What the instructions ask of this workflow, and what they ask only of other tools."""
    used = context.needed.union(exchange.tool for exchange in seen.exchanges.values())
    general, specific = [], []
    for one in spotting.in_instructions(seen.server.instructions, context):
        mention = replace(one, where="the server's instructions")
        if workflow.needs and one.blocks and used.isdisjoint(one.blocks):
            specific.append(mention)
        else:
            general.append(mention)
    return general, specific


def _as_step(mention: Mention, context: Context) -> Mention:
    """A line such as "next, publish it" names a step of the workflow, not a thing in its way."""
    if mention.tool or is_artifact(mention.name):
        return mention
    verb = _verb(mention.name)
    tool = next((tool for tool in sorted(context.needed) if _verb(tool) == verb), None)
    return replace(mention, name=tool, tool=tool, is_call=True) if tool else mention


def _verb(text: str) -> list[str]:
    return words(text)[:1]


def _file(mention: Mention, known: list[Known], room: int) -> None:
    said = core(mention.name)
    matches = [one for one in known if _is_about(mention, one)]
    if matches:
        home = max(matches, key=lambda one: len(said & core(one.name)))
    elif len(known) < room or (len(known) == room and not mention.is_call):
        known.append(home := Known(mention.name))
    else:
        return
    if len(home.mentions) < MAX_STATED or mention.is_call != home.mentions[-1].is_call:
        home.mentions.append(mention)


def _is_about(mention: Mention, one: Known) -> bool:
    if mention.tool and mention.tool == one.tool:
        return True
    if same_thing(mention.name, one.name):
        return True
    return bool(one.tool and core(mention.name)) and core(mention.name) == core(one.tool or "")


def _waits_for(one: Known, other: Known) -> bool:
    if other in one.requires or not any(one.tool in said.blocks for said in other.mentions):
        return False
    # "save_plan stores the plan that is required" is no cycle.
    return other is not one or not same_thing(one.name, one.tool or "")
