"""A proposed composite, how one is put together, and its trial on the live server."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from pydantic import ValidationError

from toolsift.authoring.lint.reading.parameters import Parameter
from toolsift.authoring.propose.links import name_words
from toolsift.authoring.propose.operations import Operation, has_content, joined
from toolsift.authoring.propose.survey import Lookup, Read
from toolsift.base.jsonvalue import JsonObject
from toolsift.catalog.names import full_name
from toolsift.catalog.schema import references
from toolsift.config.sections.composites import CompositeSettings
from toolsift.protocol.result import Result
from toolsift.sources.composite import run_composite
from toolsift.text.clip import clip
from toolsift.text.words import spaced

_TRIALS = 8
_KEPT_KEYWORDS = ("enum", "items", "minimum", "maximum", "format", "pattern", "description")


@dataclass(eq=False)
class Proposal:
    name: str
    origin: Literal["ids", "log", "model"]
    definition: JsonObject
    """As a config holds it."""
    examples: Sequence[JsonObject] = ()
    """Real arguments to try it with. They may be personal data, so no file or model gets them."""
    status: Literal["works", "untried", "failed"] = "untried"
    reason: str = ""
    tried_with: JsonObject | None = None
    times: int = 0
    """How often the audit log has its calls in a row."""

    @cached_property
    def settings(self) -> CompositeSettings:
        return CompositeSettings.model_validate(self.definition)

    def check(self) -> None:
        """Fails it unless a config would take it."""
        try:
            _ = self.settings
        except ValidationError as error:
            self.fail(self.reason or error.errors()[0]["msg"].removeprefix("Value error, "))

    def fail(self, reason: str) -> None:
        self.status, self.reason, self.tried_with = "failed", reason, None


@dataclass
class Draft:
    """Holds a composite's parts as they are added, and keeps their names apart."""

    parameters: JsonObject = field(default_factory=dict)
    steps: JsonObject = field(default_factory=dict)
    returns: JsonObject = field(default_factory=dict)

    def parameter(self, name: str, schema: JsonObject) -> str:
        """Gives the expression that reads it."""
        name = _unused(name, self.parameters)
        self.parameters[name] = schema
        return f"params.{name}"

    def passed(self, parameter: Parameter, about: str = "") -> str:
        """A step's parameter, made the composite's own. Its default stays the server's."""
        kinds = sorted(parameter.types)
        schema: JsonObject = {"type": kinds[0] if len(kinds) == 1 else kinds} if kinds else {}
        schema |= {"description": about} if about else {}
        stated = {key: parameter.schema[key] for key in _KEPT_KEYWORDS if key in parameter.schema}
        schema |= {key: value for key, value in stated.items() if not references(value)}
        optional = {} if parameter.required else {"required": False}
        return self.parameter(parameter.name, schema | optional)

    def step(
        self, name: str, operation: Operation, arguments: Mapping[str, str], **keys: Any
    ) -> str:
        """`arguments` holds expressions. Gives the step's name."""
        name = _unused(name, [*self.steps, "params", "item", "result"])
        given = {key: f"{{{{ {value} }}}}" for key, value in arguments.items()}
        step = {"tool": operation.tool.name, "arguments": given, **keys}
        self.steps[name] = {key: value for key, value in step.items() if value}
        return name

    def look_up(self, lookup: Lookup, role: str, *, for_write: bool = False) -> str:
        """Adds a step that requires one match. Gives the expression for that record."""
        label, who = name_words(lookup.field)[-1], spaced(role)
        about = {"type": "string", "description": f"The {who}'s {label}."}
        wanted = self.parameter(f"{role}_{label}" if for_write else label, about)
        step = self.step(
            role,
            lookup.operation,
            {lookup.parameter: wanted} if lookup.parameter else {},
            keep=lookup.matches("result", wanted, exactly=for_write),
            require="length(result) == `1`",
            otherwise=f"No single {who} has the {label} {{{{ {wanted} }}}}. "
            f"Matches: {{{{ result[].{lookup.field} }}}}.",
        )
        return f"{step}[0]"

    def proposal(
        self,
        server: str,
        name: str,
        description: str,
        origin: Literal["ids", "log"],
        examples: Iterable[JsonObject] = (),
        replaces: Sequence[str] = (),
    ) -> Proposal:
        parts = {"description": description, **vars(self), "replaces": list(replaces)}
        definition = {key: part for key, part in parts.items() if part}
        return Proposal(full_name(server, identifier(name)), origin, definition, list(examples))


def identifier(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+|^(?=\d)|^$", "_", name)


def _unused(name: str, taken: Iterable[str]) -> str:
    name, taken = identifier(name), set(taken)
    numbered = (f"{name}_{number}" for number in range(2, len(taken) + 3))
    return next(each for each in (name, *numbered) if each not in taken)


def record_of(step: str, operation: Operation) -> str:
    """A list stays whole, so that it still says if there are more pages."""
    return step if operation.many else joined(step, operation.path)


async def try_out(proposal: Proposal, operations: Mapping[str, Operation], read: Read) -> None:
    """Sets its status. It works if, for real arguments, each step gave something to the answer."""
    settings = proposal.settings
    if unsure := [name for name in settings.calls if not operations[name].callable]:
        writes = [name for name in unsure if not operations[name].reads]
        proposal.reason = f"{writes[0]} may write" if writes else f"{unsure[0]} may not be called"
        return
    if not proposal.examples:
        proposal.reason = "no real arguments are known for it"
        return
    idle, most, reason = set(settings.steps), 1, "it returned nothing useful"
    for arguments in proposal.examples[:_TRIALS]:
        trace: list[JsonObject] = []
        notes: list[str] = []
        raw = await run_composite(
            proposal.name, settings, arguments, read, notes.append, trace.append
        )
        if (result := Result(raw)).is_error or notes:
            reason = clip((notes[0] if notes else result.text).splitlines()[0], 300)
            continue
        given = [step["step"] for step in trace if has_content(step.get("value"))]
        if len(given) > most and has_content(result.data or result.text):
            proposal.tried_with, most = arguments, len(given)
        idle -= {*given}
        if not idle and most > 1:
            proposal.status = "works"
            return
    if most > 1:
        reason = f"its step `{min(idle)}` never gave anything"
    proposal.fail(reason)
