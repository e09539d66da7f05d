"""Gate 5: can every known prerequisite, the file's or the server's, be brought about?"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from toolsift.authoring.check import extraction
from toolsift.authoring.check.extraction.mention import Context, Mention
from toolsift.authoring.check.extraction.words import core, is_artifact, same_thing
from toolsift.authoring.check.gates import GateVerdict, Observation, Status
from toolsift.authoring.check.workflow import Prerequisite, Workflow
from toolsift.authoring.classifier import Classifier
from toolsift.base.jsonvalue import JsonObject
from toolsift.text.verbs import READING_VERBS
from toolsift.text.words import words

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


def gather(workflow: Workflow, seen: Observation, classifier: Classifier) -> list[Known]:
    known = _declared(workflow)
    needed = frozenset(need.tool for need in workflow.needs)
    context = Context(frozenset(seen.tools), needed, classifier)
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
            described = extraction.in_description(seen.tools[name], context)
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
    for probe_call in seen.exchanges.values():
        if result := probe_call.result:
            source = f"the {'error' if result.is_error else 'result'} of {probe_call.tool}"
            for one in extraction.in_result(result, probe_call.tool, probe_call.arguments, context):
                yield replace(one, where=f"{source}, at {one.where}" if one.where else source)


def _instructed(
    workflow: Workflow, seen: Observation, context: Context
) -> tuple[list[Mention], list[Mention]]:
    """What the instructions ask of this workflow, and what they ask only of other tools."""
    used = context.needed.union(probe_call.tool for probe_call in seen.exchanges.values())
    general, specific = [], []
    for one in extraction.in_instructions(seen.server.instructions, context):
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


_QUOTES_SHOWN = 3


def reachability(workflow: Workflow, seen: Observation, classifier: Classifier) -> GateVerdict:
    if seen.unreachable:
        return GateVerdict(5, "skip", ("The server could not be listed.",))
    known = gather(workflow, seen, classifier)
    problems = _problems(known, seen)
    entries = [_entry(one, problems.get(one), seen) for one in known]
    entries.sort(key=lambda entry: entry["reachable"])
    evidence = [line for entry in entries for line in _lines(entry)]
    answered = [probe_call.tool for probe_call in seen.exchanges.values() if probe_call.result]
    status: Status = "fail" if problems else "pass" if known or answered else "skip"
    if not known and answered:
        evidence.append(
            f"Nothing stands in the way: the workflow lists no prerequisite, and none is stated in "
            f"the instructions or in what {' or '.join(answered)} returned."
        )
    elif not known:
        evidence.append("No prerequisite is known. List any under `prerequisites`.")
    if not answered:
        evidence.append("No payload was searched, as gates 2 and 3 gave none.")
    sources = ["the workflow", "the instructions", *(f"what {tool} returned" for tool in answered)]
    return GateVerdict(5, status, tuple(evidence), "no call", ", ".join(sources), tuple(entries))


def _problems(known: list[Known], seen: Observation) -> dict[Known, str]:
    own = {one: problem for one in known if (problem := _own_problem(one, seen))}
    stuck = set(known)
    while freed := {one for one in stuck if one not in own and stuck.isdisjoint(_needs(one))}:
        stuck -= freed
    return {one: own.get(one) or _inherited(one, stuck, own) for one in known if one in stuck}


def _needs(one: Known) -> list[Known]:
    return [] if one.declared and one.declared.ignore else one.requires


def _own_problem(one: Known, seen: Observation) -> str | None:
    if one.declared and (one.declared.owner or one.declared.ignore):
        return None
    if (tool := one.tool) is None:
        return "No person owns it, and no tool is known to bring it about."
    if tool not in seen.tools:
        return seen.absence(tool)
    if tool in seen.barred:
        return f"{tool} cannot be called: {seen.barred[tool]}."
    if tool in seen.readers and not one.is_call:
        return f"{tool} only reads, so it cannot bring it about."
    return None


def _inherited(start: Known, stuck: set[Known], own: dict[Known, str]) -> str:
    trail, here = [start], start
    while here not in own:
        here = next(other for other in here.requires if other in stuck)
        if here in trail:
            cycle = " → ".join(one.name for one in (*trail, here))
            return f"Its prerequisites form a cycle: {cycle}."
        trail.append(here)
    return (
        f"It needs {', which needs '.join(one.name for one in trail[1:])}, which is out of reach."
    )


def _entry(one: Known, problem: str | None, seen: Observation) -> JsonObject:
    declared = one.declared
    return {
        "name": one.name,
        "reachable": problem is None,
        "why": problem or _way(one),
        "declared": declared is not None,
        "owner": declared.owner if declared else None,
        "tool": one.tool,
        "requires": [other.name for other in one.requires],
        "suggestions": _suggestions(one, seen) if _own_problem(one, seen) else [],
        "stated": _quotes(one),
    }


def _quotes(one: Known) -> list[JsonObject]:
    places: dict[str, str] = {}
    for mention in one.mentions:
        places.setdefault(mention.quote, mention.where)
    return [{"quote": quote, "where": where} for quote, where in places.items()][:_QUOTES_SHOWN]


def _way(one: Known) -> str:
    if one.declared and one.declared.ignore:
        return f"The workflow does not need it: {one.declared.ignore}"
    if one.declared and one.declared.owner:
        return f"A person owns it ({one.declared.owner})."
    if one.declared and one.declared.tool:
        return f"{one.tool} brings it about."
    return f"The server names {one.tool} for it, which can be called."


def _suggestions(one: Known, seen: Observation) -> list[str]:
    wanted = core(one.name)
    scores = {
        name: 2 * len(wanted & core(name)) + len(wanted & core(tool.description[:300]))
        for name, tool in seen.tools.items()
        if name not in seen.readers and name not in seen.barred and wanted & core(name)
    }
    return sorted(scores, key=lambda name: -scores[name])[:3]


def _lines(entry: JsonObject) -> list[str]:
    standing = "is within reach" if entry["reachable"] else "is out of reach"
    lines = [f"“{entry['name']}” {standing}. {entry['why']}"]
    lines += [f"Stated in {said['where']}: “{said['quote']}”" for said in entry["stated"]]
    if entry["suggestions"]:
        lines.append(
            f"Suggestion: {' or '.join(entry['suggestions'])} may bring it about. It counts once "
            "the workflow file confirms it, with `tool:` under `prerequisites`."
        )
    elif not entry["reachable"] and not entry["tool"] and not entry["requires"]:
        lines.append("If a person does this, add it to `prerequisites` with `owner: human`.")
    return lines
