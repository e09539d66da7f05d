"""Settings of composite tools, and the checks that their steps hold together."""

import re
from collections.abc import Iterable, Mapping
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from toolsift.config.expressions import Reference, shape_references, template_references
from toolsift.config.sections import Section

_RESERVED = ("params", "item", "result")

_Names = Annotated[
    tuple[str, ...], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
]


class StepSettings(Section):
    tool: str = Field(min_length=1)
    arguments: dict[str, Any] = Field(default={}, repr=False)
    """Literal values, with expressions inside `{{ }}`."""
    require: str | None = None
    """If it is false, null or empty, the composite fails before this step. One that reads
    `result`, the step's own value, is tested after the call."""
    otherwise: str | None = Field(default=None, min_length=1)
    """What the caller is told when `require` fails, with expressions inside `{{ }}`."""
    when: str | None = None
    for_each: str | None = None
    """A list: the tool is called once for each `item`."""
    max_items: int = Field(default=50, ge=1, le=1000)
    keep: Any = None
    """What to keep of each call's `result`."""
    after: _Names = ()
    """Steps to wait for though their results are not read."""
    optional: bool = False
    """An error from the tool itself gives null, and the composite goes on."""

    @cached_property
    def references(self) -> set[Reference]:
        """What it reads of the parameters and other steps."""
        each = {"item"} if self.for_each else set()
        own = each | {"result"}
        return (
            shape_references(self.for_each)
            | {name for name in shape_references(self.require) if name[0] not in own}
            | {name for name in template_references(self.otherwise) if name[0] not in own}
            | {name for name in shape_references(self.when) if name[0] not in each}
            | {name for name in template_references(self.arguments) if name[0] not in each}
            | {name for name in shape_references(self.keep) if name[0] not in own}
        )

    @cached_property
    def requires_result(self) -> bool:
        return any(name == "result" for name, _ in shape_references(self.require))

    @cached_property
    def needs(self) -> frozenset[str]:
        return frozenset({name for name, _ in self.references} - {"params"} | {*self.after})

    @field_validator("require", "when", "for_each", mode="before")
    @classmethod
    def _not_blank(cls, value: Any) -> Any:
        # Taken as absent, a blank `when` would let a guarded write run every time.
        if value is None or isinstance(value, bool) or value == "":
            raise ValueError("write an expression here, or remove the key")
        return value

    @model_validator(mode="after")
    def _expressions_parse(self) -> Self:
        _ = self.references
        if self.otherwise and not self.require:
            raise ValueError("`otherwise` is the message for a failed `require`, so add one")
        return self


class CompositeSettings(Section):
    description: str = Field(min_length=1)
    parameters: dict[str, dict[str, Any]] = Field(default={})
    """A JSON Schema for each. One is required unless it has a `default` or `required: false`."""
    steps: dict[str, StepSettings] = Field(default={})
    script: str | None = Field(default=None, min_length=1, repr=False)
    """In place of `steps`. It sees the arguments as `params`."""
    tools: _Names = ()
    """The full names of the tools that `script` may call."""
    returns: Any = None
    """An expression, or a mapping of them. Without it, every step's result under its name."""
    replaces: _Names = ()
    """Names or patterns of tools that only composites may call from now on."""

    @property
    def calls(self) -> tuple[str, ...]:
        """The tools that it may call."""
        return tuple(dict.fromkeys([*self.tools, *(step.tool for step in self.steps.values())]))

    @property
    def defaults(self) -> dict[str, Any]:
        return {name: one["default"] for name, one in self.parameters.items() if "default" in one}

    @cached_property
    def input_schema(self) -> dict[str, Any]:
        properties, required = {}, []
        for name, stated in self.parameters.items():
            schema = properties[name] = dict(stated)
            # A list under `required` is JSON Schema's own, about an object's fields.
            flag = schema.pop("required") if isinstance(schema.get("required"), bool) else None
            if flag or (flag is None and "default" not in schema):
                required.append(name)
        schema = {"type": "object", "properties": properties, "required": required}
        return {**schema, "additionalProperties": False}

    @field_validator("parameters", mode="before")
    @classmethod
    def _expand_bare_types(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        if value.get("type") == "object" and isinstance(value.get("properties"), dict):
            raise ValueError("list each parameter by name, without `type: object` and `properties`")
        return {name: {"type": s} if isinstance(s, str) else s for name, s in value.items()}

    @model_validator(mode="after")
    def _holds_together(self) -> Self:
        self._check_kind()
        _check_parameters(self.input_schema["properties"])
        for name, step in self.steps.items():
            if name in _RESERVED or not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
                raise ValueError(
                    f"`{name}` cannot name a step: use letters, digits and _, "
                    f"and none of {', '.join(_RESERVED)}"
                )
            if unknown := [other for other in step.after if other not in self.steps]:
                raise ValueError(f"`after` of step `{name}` names `{unknown[0]}`, which is no step")
            self._check_names(f"step `{name}`", step.references)
        self._check_names("`returns`", shape_references(self.returns))
        _refuse_cycle("steps", {name: step.needs for name, step in self.steps.items()})
        return self

    def _check_kind(self) -> None:
        if bool(self.steps) == bool(self.script):
            raise ValueError("give either `steps`, with at least one, or a `script`")
        if bool(self.script) != bool(self.tools):
            raise ValueError("`script` and `tools` go together: list the tools that it may call")
        if self.script and self.returns is not None:
            raise ValueError("a script's answer is its last expression, so remove `returns`")
        if patterns := [name for name in self.tools if re.search(r"[*?\[]", name)]:
            raise ValueError(f"`tools` takes full names, and `{patterns[0]}` is a pattern")

    def _check_names(self, where: str, references: set[Reference]) -> None:
        for name, field in sorted(references, key=str):
            if name != "params" and name not in self.steps:
                raise ValueError(
                    f"{where} names `{name}`, which is neither `params` nor a step "
                    f"({', '.join(self.steps)}); literal text goes in 'single quotes'"
                )
            if name == "params" and field is not None and field not in self.parameters:
                known = ", ".join(self.parameters) or "there are none"
                raise ValueError(f"{where} reads `params.{field}`, which is no parameter ({known})")


def _check_parameters(schemas: Mapping[str, dict[str, Any]]) -> None:
    import jsonschema_rs

    for name, schema in schemas.items():
        try:
            validator = jsonschema_rs.validator_for(schema, retriever=_refuse_remote)
        except (ValueError, jsonschema_rs.ReferencingError) as error:
            reason = str(error).splitlines()[0]
            raise ValueError(f"parameter `{name}` is not a valid JSON Schema: {reason}") from None
        if schema.get("default") is not None and not validator.is_valid(schema["default"]):
            raise ValueError(f"the default of parameter `{name}` does not fit its own schema")


def _refuse_remote(uri: str) -> Any:
    raise ValueError("a parameter's schema cannot refer to another document")


def _refuse_cycle(what: str, graph: Mapping[str, Iterable[str]]) -> None:
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        circle = " -> ".join(reversed(error.args[1]))
        raise ValueError(f"{what} need each other in a circle ({circle}); remove a link") from None


def check_composites(composites: Mapping[str, CompositeSettings]) -> Mapping[str, Any]:
    calls = {name: one.calls for name, one in composites.items()}
    _refuse_cycle("composites", calls)
    return composites


Composites = Annotated[dict[str, CompositeSettings], AfterValidator(check_composites)]
