"""Whole tasks on live servers: their file (format version 1), their runs and their checks."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import jmespath
from pydantic import Field, field_validator, model_validator

from toolsift.agent.chat import ChatModel
from toolsift.agent.events import Calling, Event, Returned, Selected, Shown
from toolsift.agent.loop import Agent
from toolsift.authoring.evaluate.queries import Query, with_catalog_names
from toolsift.authoring.evaluate.runs import Journal, Level, Outcome, measure
from toolsift.authoring.evaluate.selection import holds, isolated, short_name, stand_in_facts
from toolsift.base.caller import Caller, Confirmation
from toolsift.base.errors import InputError, SourceError
from toolsift.base.files import is_version, parse_yaml, read_text
from toolsift.base.jsonvalue import compact, digest
from toolsift.catalog import Catalog
from toolsift.config import Config
from toolsift.config.document import Document, Fault, dig, read_document
from toolsift.config.keys import validate
from toolsift.config.sections import Section
from toolsift.protocol.result import Result
from toolsift.sources.source import SavedSource
from toolsift.text.clip import clip
from toolsift.toolbox import Toolbox

FORMAT_VERSION = 1


class Expectation(Section):
    """Every test that is given must hold."""

    contains: tuple[str, ...] = ()
    lacks: tuple[str, ...] = ()
    regex: re.Pattern[str] | None = None
    equals: Any = None

    @property
    def is_empty(self) -> bool:
        return not (self.contains or self.lacks or self.regex or "equals" in self.model_fields_set)


class Step(Section):
    tool: str
    arguments: dict[str, Any] = Field(default={})


class StateCheck(Step, Expectation):
    path: str | None = None

    @field_validator("path")
    @classmethod
    def _compiles(cls, path: str | None) -> str | None:
        try:
            jmespath.compile(path or "@")
        except jmespath.exceptions.JMESPathError:
            raise ValueError("should be JMESPath, such as orders[0].status") from None
        return path

    @model_validator(mode="after")
    def _tests_something(self) -> Self:
        if self.is_empty:
            raise ValueError("should have one of equals, contains, lacks and regex")
        return self


class Task(Section):
    id: str
    request: str = Field(pattern=r"\S")
    setup: tuple[Step, ...] = ()
    tools: tuple[str | tuple[str, ...], ...] = ()
    """What the task needs; a list within it means any one of those. It places a failure."""
    answer: Expectation = Field(default_factory=Expectation)
    state: tuple[StateCheck, ...] = ()

    @model_validator(mode="after")
    def _can_fail(self) -> Self:
        if self.answer.is_empty and not self.state:
            raise ValueError("should have a check under `answer` or `state`")
        return self


class _TaskFile(Section):
    version: int = FORMAT_VERSION
    tasks: tuple[Task, ...] = Field(min_length=1)


def read_tasks(path: Path) -> list[Task]:
    if not isinstance(parse_yaml(read_text(path), str(path)), dict):
        raise InputError(f"{path} is not a file of tasks. Start it with `tasks:`, then list them.")
    document = read_document(path)
    try:
        return _tasks_in(document)
    except Fault as fault:
        raise InputError(document.explain(fault).replace("the config", "the file")) from None


def _tasks_in(document: Document) -> list[Task]:
    version = dig(document.data, "version")
    if version is not None and not is_version(version, FORMAT_VERSION):
        raise Fault(("version",), f"this release cannot read version {version}. Upgrade toolsift.")
    tasks: dict[str, Task] = {}
    for position, task in enumerate(validate(_TaskFile, document.data, document).tasks):
        if tasks.setdefault(task.id, task) is not task:
            raise Fault(("tasks", position), f"the id {task.id!r} is used twice. Change one.")
    return list(tasks.values())


_QUOTED = 120


@dataclass
class Trail:
    shown: set[str] = field(default_factory=set)
    selected: set[str] = field(default_factory=set)
    succeeded: set[str] = field(default_factory=set)
    errors: dict[str, str] = field(default_factory=dict)
    calls: list[str] = field(default_factory=list)

    def watch(self, event: Event) -> None:
        if isinstance(event, Shown):
            self.shown.update(event.tools)
        elif isinstance(event, Selected):
            self.selected.add(event.tool)
        elif isinstance(event, Calling):
            self.calls.append(event.tool)
        elif isinstance(event, Returned) and event.is_error:
            self.errors[event.tool] = clip(event.text, _QUOTED)
        elif isinstance(event, Returned) and event.tool in self.calls:
            self.succeeded.add(event.tool)


async def evaluate_tasks(
    config: Config,
    tasks: Sequence[Task],
    model: ChatModel,
    *,
    distractors: Catalog | None = None,
    journal: Journal | None = None,
    on_outcome: Callable[[Outcome], None] | None = None,
    **settings: Any,
) -> list[Outcome]:
    """Each task gets freshly launched servers. Distractors can be chosen, and then fail."""
    others = [
        s for s in (distractors or Catalog()).servers.values() if s.name not in config.servers
    ]

    async def attempt(task: Task) -> Outcome:
        sources = [SavedSource(server, trusted=True) for server in others]
        async with Toolbox(isolated(config), sources=sources) as toolbox:
            agent = Agent(toolbox, model, **settings)
            await toolbox.ready(index=agent.settings.strategy != "all")
            for name, source in toolbox.sources.items():
                if source.status.failed:
                    raise SourceError(f"{name} cannot be used: {source.status.reason}")
            return await _attempt(agent, task)

    cases = [(task.id, _fingerprint(task), task) for task in tasks]
    return await measure(cases, attempt, journal, on_outcome)


def _fingerprint(task: Task) -> str:
    return digest(task.model_dump(mode="json"))[:16]


def _asked(task: Task) -> str:
    """What decides success, whatever the servers are called."""
    stated = task.model_dump(mode="json", exclude={"tools"})
    for step in (*stated["setup"], *stated["state"]):
        step["tool"] = short_name(step["tool"])
    return digest(stated)[:16]


def identities(tasks: Sequence[Task]) -> dict[str, set[str]]:
    """Each way in which a saved run may know these tasks."""
    return {task.id: {_asked(task), _fingerprint(task)} for task in tasks}


async def _attempt(agent: Agent, task: Task) -> Outcome:
    toolbox = agent.toolbox
    needs = tuple(frozenset([need] if isinstance(need, str) else need) for need in task.tools)
    [labelled] = with_catalog_names([Query(task.id, task.request, needs)], toolbox.catalog)
    for step in task.setup:
        if (result := await _run_step(toolbox, task, step)).is_error:
            raise InputError(f"Task {task.id}: its setup failed. {clip(result.text, 400)}")
    trail = Trail()
    answer = await agent.run(task.request, on_event=trail.watch)
    wrong_state = [
        f"{check.tool} {problem}"
        for check in task.state
        if (problem := _state_problem(check, await _run_step(toolbox, task, check)))
    ]
    wrong_answer = answer.detail or (
        (problem := unmet(task.answer, answer.text)) and f"the answer {problem}"
    )
    level, detail = place(labelled.relevant, trail, wrong_state, wrong_answer)
    facts = toolbox.masker.value({"answer": answer.text, "calls": trail.calls})
    facts |= {"asked": _asked(task)} | stand_in_facts(labelled)
    return Outcome(task.id, level, toolbox.masker.text(detail), answer.steps, answer.usage, facts)


async def _written_by_the_user(confirmation: Confirmation) -> bool:
    return True


async def _run_step(toolbox: Toolbox, task: Task, step: Step) -> Result:
    """A step that never reaches its server says nothing about the model."""
    caller = Caller(confirm=_written_by_the_user)
    result = await toolbox.call(step.tool, step.arguments, whole=True, caller=caller)
    if result.failure:
        error = SourceError if result.failure in ("unavailable", "outcome_unknown") else InputError
        raise error(f"Task {task.id}: {clip(result.text, 400)}")
    return result


def _state_problem(check: StateCheck, result: Result) -> str:
    if result.is_error:
        return f"failed: {clip(result.text, _QUOTED)}"
    if check.path is None:
        whole = result.data if isinstance(check.equals, dict | list) else result.text or result.data
        return unmet(check, whole)
    try:
        problem = unmet(check, jmespath.search(check.path, result.data))
    except jmespath.exceptions.JMESPathError:
        return f"has nothing at {check.path}"
    return problem and f"at {check.path} {problem}"


def unmet(expectation: Expectation, value: Any) -> str:
    """The first test that the value fails. Words are looked for in any letter case."""
    text = value.strip() if isinstance(value, str) else compact(value)
    for wanted in expectation.contains:
        if wanted.casefold() not in text.casefold():
            return f"lacks {wanted!r}"
    for unwanted in expectation.lacks:
        if unwanted.casefold() in text.casefold():
            return f"holds {unwanted!r}"
    if expectation.regex and not expectation.regex.search(text):
        return f"does not match /{expectation.regex.pattern}/"
    equals = expectation.equals
    spelled = equals.strip() if isinstance(equals, str) else compact(equals)
    if "equals" in expectation.model_fields_set and not (holds(value, equals) or text == spelled):
        return f"is {clip(text, _QUOTED)}, not {spelled}"
    return ""


def place(
    needs: Sequence[frozenset[str]], trail: Trail, wrong_state: Sequence[str], wrong_answer: str
) -> tuple[Level | None, str]:
    """Only the checks decide success. A failure goes to the earliest level that explains it."""
    if not (failure := next(iter(wrong_state), wrong_answer)):
        return None, ""
    stages: tuple[tuple[Level, set[str], str], ...] = (
        ("discovery", trail.shown | trail.selected, "was never shown"),
        ("selection", trail.selected, "was shown but not chosen"),
        ("invocation", trail.succeeded, "never ran without an error"),
    )
    for level, reached, what in stages:
        if need := next((need for need in needs if not need & reached), None):
            errors = "".join(f" ({trail.errors[name]})" for name in need if name in trail.errors)
            return level, f"{' or '.join(sorted(need))} {what}{errors}; {failure}"
    if wrong_state:
        return "invocation" if trail.calls else "selection", failure
    return "answer", failure
