"""The verdict of gate 5: can every known prerequisite be brought about, all the way down?"""

from toolsift.authoring.check.observation import Observation
from toolsift.authoring.check.prerequisites import Known, gather
from toolsift.authoring.check.spotting.words import core
from toolsift.authoring.check.verdict import Status, Verdict
from toolsift.authoring.check.workflow import Workflow
from toolsift.base.jsonvalue import JsonObject

_QUOTES_SHOWN = 3


def reachability(workflow: Workflow, seen: Observation) -> Verdict:
    if seen.unreachable:
        return Verdict(5, "skip", ("The server could not be listed.",))
    known = gather(workflow, seen)
    problems = _problems(known, seen)
    entries = [_entry(one, problems.get(one), seen) for one in known]
    entries.sort(key=lambda entry: entry["reachable"])
    evidence = [line for entry in entries for line in _lines(entry)]
    answered = [exchange.tool for exchange in seen.exchanges.values() if exchange.result]
    status: Status = "fail" if problems else "pass" if known or answered else "skip"
    if not known:
        evidence.append("No prerequisite is known. List any under `prerequisites`.")
    if not answered:
        evidence.append("No payload was searched, as gates 2 and 3 gave none.")
    sources = ["the workflow", "the instructions", *(f"what {tool} returned" for tool in answered)]
    return Verdict(5, status, tuple(evidence), "no call", ", ".join(sources), tuple(entries))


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
