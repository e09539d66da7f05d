"""Does the model pick the right tool, write the right arguments, and abstain when it should?

Each query goes through the real loop, which is stopped before any tool runs.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from toolsift.agent.chat import ChatModel, Usage
from toolsift.agent.events import Calling, Event, Replied, Selected, Shown, Text
from toolsift.agent.loop import Agent
from toolsift.authoring.evaluate.queries import Query, with_catalog_names
from toolsift.authoring.evaluate.runs import Journal, Level, Outcome, measure
from toolsift.base.errors import InputError
from toolsift.base.files import parse_json
from toolsift.base.jsonvalue import JsonObject, as_object, compact, digest
from toolsift.catalog import Catalog
from toolsift.catalog.names import SEPARATOR, UNNAMED_SERVER, full_name
from toolsift.catalog.references import resolve
from toolsift.config import Config
from toolsift.toolbox import Toolbox
from toolsift.toolbox.validation import Validator


class _Known(Exception):
    """Stops the run once it has shown all that is judged."""


@dataclass
class Observed:
    needs_arguments: bool = False
    constrained: bool = False
    shown: set[str] = field(default_factory=set)
    selected: str | None = None
    call: Calling | None = None
    stopped: str = ""
    steps: int = 0
    usage: Usage = field(default_factory=Usage)

    def watch(self, event: Event) -> None:
        if isinstance(event, Shown):
            self.shown.update(event.tools)
        elif isinstance(event, Replied):
            self.steps += 1
            self.usage += event.usage
        elif isinstance(event, Selected):
            self.selected = self.selected or event.tool
            if not self.needs_arguments:
                raise _Known
        elif isinstance(event, Calling):
            self.call = event
            raise _Known
        elif isinstance(event, Text) and self.constrained:
            raise _Known  # It chose no tool, and the answer itself is not judged.


async def evaluate_selection(
    catalog: Catalog,
    queries: Sequence[Query],
    model: ChatModel,
    *,
    config: Config | None = None,
    journal: Journal | None = None,
    on_outcome: Callable[[Outcome], None] | None = None,
    **settings: Any,
) -> list[Outcome]:
    """One outcome for each query, in their order. `settings` are the agent's."""
    async with Toolbox(isolated(config or Config()), catalog=catalog) as toolbox:
        agent = Agent(toolbox, model, **settings)
        await toolbox.ready(index=agent.settings.strategy != "all")
        labelled = with_catalog_names(queries, toolbox.catalog)
        cases = [(str(query.id), _fingerprint(query), query) for query in labelled]
        return await measure(cases, lambda query: select(agent, query), journal, on_outcome)


def isolated(config: Config) -> Config:
    """A config under which nothing is learned or audited, so that runs repeat."""
    search = config.search.model_copy(update={"learn": False})
    audit = config.audit.model_copy(update={"enabled": False})
    return config.model_copy(update={"search": search, "audit": audit})


async def select(agent: Agent, query: Query) -> Outcome:
    seen = Observed(expected_arguments(query) is not None, agent.settings.constrained)
    try:
        answer = await agent.run(query.query, on_event=seen.watch)
        seen.stopped = answer.detail
    except _Known:
        pass
    tool = agent.toolbox.catalog.get(seen.call.tool) if seen.call else None
    level, detail = judge(query, seen, tool.input_schema if tool else {})
    facts = {"selected": seen.selected, "shown": len(seen.shown), "kind": _kind(query)}
    facts |= {"asked": _asked(query)} | stand_in_facts(query)
    return Outcome(str(query.id), level, detail, seen.steps, seen.usage, facts)


def judge(query: Query, seen: Observed, schema: JsonObject) -> tuple[Level | None, str]:
    """The level at which it failed, if it did, and how."""
    right = frozenset().union(*query.relevant)
    chose = f"chose {seen.selected}" if seen.selected else seen.stopped or "chose no tool"
    if not right:
        failed = seen.selected or seen.stopped
        return ("selection", f"no tool fits; {chose}") if failed else (None, "")
    if seen.selected not in right:
        wanted = " or ".join(sorted(right))
        if not right & seen.shown:
            return "discovery", f"{wanted} was not shown; {chose}"
        return "selection", f"wanted {wanted}; {chose}"
    if (expected := expected_arguments(query)) is None:
        return None, ""
    if seen.call is None or seen.call.tool not in right:
        return "invocation", seen.stopped or f"{chose} but did not call it"
    if seen.call.tool in query.stand_ins:
        expected = {k: v for k, v in expected.items() if k in as_object(schema.get("properties"))}
    written = seen.call.arguments
    problems = Validator(schema).problems(written) + [
        f"{name} should be {compact(value)}, not {compact(written.get(name))}"
        for name, value in expected.items()
        if not holds(written.get(name), value)
    ]
    return ("invocation", problems[0]) if problems else (None, "")


def holds(actual: Any, expected: Any) -> bool:
    """Equal, except that an object may have more keys than are expected."""
    if isinstance(expected, dict) and isinstance(actual, dict):
        return all(holds(actual.get(key), value) for key, value in expected.items())
    if isinstance(expected, list) and isinstance(actual, list):
        return len(actual) == len(expected) and all(map(holds, actual, expected))
    return bool(actual == expected) and isinstance(actual, bool) == isinstance(expected, bool)


def expected_arguments(query: Query) -> JsonObject | None:
    value = query.extra.get("arguments")
    if isinstance(value, str):
        value = parse_json(value, f"The arguments of query {query.id}") if value.strip() else None
    if value is not None and not isinstance(value, dict):
        raise InputError(f'Query {query.id}: "arguments" must be an object.')
    return value


def _kind(query: Query) -> str:
    if not query.relevant:
        return "abstention"
    return "tool" if expected_arguments(query) is None else "arguments"


def _fingerprint(query: Query, rename: Callable[[str], str] = str) -> str:
    labels = sorted(sorted(map(rename, need)) for need in query.relevant)
    return digest([query.query, labels, expected_arguments(query)])[:16]


def _asked(query: Query) -> str:
    """The same whatever the server is called, and whichever composites stand in."""
    labelled = replace(query, relevant=tuple(need - query.stand_ins for need in query.relevant))
    return _fingerprint(labelled, lambda name: short_name(name).lower())


def identities(queries: Sequence[Query], catalog: Catalog) -> dict[str, set[str]]:
    """Each way in which a saved run may know these cases. The first release kept full names."""
    tools = resolve(
        (name for query in queries for need in query.relevant for name in need), catalog
    )
    spellings: tuple[Callable[[str], str], ...] = (
        str,
        lambda name: tools[name].name if name in tools else name,
        lambda name: full_name(UNNAMED_SERVER, short_name(name)),
    )
    return {str(q.id): {_asked(q), *(_fingerprint(q, way) for way in spellings)} for q in queries}


def stand_in_facts(query: Query) -> JsonObject:
    return {"stand_ins": sorted(query.stand_ins)} if query.stand_ins else {}


def short_name(name: str) -> str:
    return name.partition(SEPARATOR)[2] or name
