"""The file of tasks that `toolsift eval tasks` runs, format version 1."""

import re
from pathlib import Path
from typing import Any, Self

import jmespath
from pydantic import Field, field_validator, model_validator

from toolsift.base.errors import InputError
from toolsift.base.files import is_version, parse_yaml, read_text
from toolsift.config.document import Document, Fault, dig, read_document
from toolsift.config.keys import validate
from toolsift.config.sections import Section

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
