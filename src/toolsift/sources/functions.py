"""Plain Python functions as tools, described by their hints and docstrings."""

import functools
import inspect
import typing
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import anyio.to_thread
import docstring_parser
import pydantic
import pydantic_core
from pydantic.json_schema import GenerateJsonSchema

from toolsift.base.errors import InputError
from toolsift.base.jsonvalue import JsonObject, compact
from toolsift.catalog import Server, Tool
from toolsift.config.sections.policy import Risk
from toolsift.protocol.result import Result
from toolsift.sources.framework_tools import FrameworkTool, framework_tool, is_context, required
from toolsift.sources.source import CallContext, Source

SERVER_NAME = "python"

Function = TypeVar("Function")

_OPTIONS = "__toolsift__"
_ANNOTATIONS: dict[str, JsonObject] = {
    "read": {"readOnlyHint": True},
    "write": {"readOnlyHint": False, "destructiveHint": False},
    "destructive": {"readOnlyHint": False, "destructiveHint": True},
}


def tool(*, name: str | None = None, risk: Risk | None = None) -> Callable[[Function], Function]:
    """State a function's risk, or give it another name. The function itself is unchanged."""
    if risk is not None and risk not in _ANNOTATIONS:
        raise InputError(f"{risk!r} is not a risk. Use read, write or destructive.")

    def mark(function: Function) -> Function:
        setattr(function, _OPTIONS, {"name": name, "risk": risk})
        return function

    return mark


class _WithoutTitles(GenerateJsonSchema):
    """A title only repeats the parameter's name, at the model's cost."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


@dataclass(frozen=True, slots=True)
class _Described:
    function: Callable[..., Any]
    parameters: tuple[inspect.Parameter, ...]
    arguments: type[pydantic.BaseModel]
    definition: JsonObject

    async def run(self, arguments: JsonObject, context: Any) -> Any:
        parsed = self.arguments.model_validate(arguments)
        positional, named = [], dict(parsed.model_extra or {})
        for position, parameter in enumerate(self.parameters):
            takes_context = is_context(parameter.annotation)
            value = required(context) if takes_context else getattr(parsed, f"field_{position}")
            if parameter.kind is parameter.POSITIONAL_ONLY:
                positional.append(value)
            else:
                named[parameter.name] = value
        bound = functools.partial(self.function, *positional, **named)
        if inspect.iscoroutinefunction(self.function):
            return await bound()
        value = await anyio.to_thread.run_sync(bound, abandon_on_cancel=True)
        return await value if inspect.isawaitable(value) else value


def _describe(function: Any) -> _Described | FrameworkTool:
    if own := framework_tool(function):
        options = getattr(function, _OPTIONS, None) or getattr(own.function, _OPTIONS, {})
        return replace(own, definition=_as_stated(own.definition, options))
    if not callable(function):
        raise InputError(f"{function!r} is not a function, so it cannot be a tool.")
    inner = function.func if isinstance(function, functools.partial) else function
    options = getattr(function, _OPTIONS, None) or getattr(inner, _OPTIONS, {})
    name = options.get("name") or getattr(inner, "__name__", type(inner).__name__)
    if name == "<lambda>":
        raise InputError("A lambda has no name to be called by. Use def, or tool(name=...).")
    docstring = docstring_parser.parse(inspect.getdoc(inner) or "")
    try:
        parameters, arguments = _arguments_model(function, docstring)
        schema = arguments.model_json_schema(schema_generator=_WithoutTitles)
    except (NameError, ValueError, pydantic.PydanticUserError) as error:
        reason = str(error).splitlines()[0]
        raise InputError(
            f"The parameters of {name} cannot be described as JSON: {reason} "
            "Hint them with JSON types, dataclasses or pydantic models."
        ) from None
    del schema["title"]
    definition = {"name": name, "description": _description(docstring), "inputSchema": schema}
    return _Described(function, parameters, arguments, _as_stated(definition, options))


def _as_stated(definition: JsonObject, options: JsonObject) -> JsonObject:
    risk = {"annotations": dict(_ANNOTATIONS[options["risk"]])} if options.get("risk") else {}
    return {**definition, "name": options.get("name") or definition["name"], **risk}


def _arguments_model(
    function: Callable[..., Any], docstring: docstring_parser.Docstring
) -> tuple[tuple[inspect.Parameter, ...], type[pydantic.BaseModel]]:
    every = inspect.signature(function, eval_str=True).parameters.values()
    # What a partial fixes, such as a key or a tenant, is not the model's to see or change.
    fixed = function.keywords if isinstance(function, functools.partial) else {}
    parameters = tuple(
        parameter
        for parameter in every
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        and parameter.name not in fixed
    )
    notes = {note.arg_name: note.description for note in docstring.params}
    # Fields go by position, so that a parameter may be called `schema`, `json` or `_id`.
    fields: dict[str, Any] = {
        f"field_{position}": _field(parameter, notes.get(parameter.name))
        for position, parameter in enumerate(parameters)
        if not is_context(parameter.annotation)
    }
    takes_more = not fixed and any(parameter.kind is parameter.VAR_KEYWORD for parameter in every)
    config = pydantic.ConfigDict(extra="allow" if takes_more else "forbid")
    return parameters, pydantic.create_model("Arguments", __config__=config, **fields)


def _field(parameter: inspect.Parameter, note: str | None) -> tuple[Any, Any]:
    hint = Any if parameter.annotation is parameter.empty else parameter.annotation
    inline = [text for text in getattr(hint, "__metadata__", ()) if isinstance(text, str)]
    stated: dict[str, Any] = {"alias": parameter.name}
    if description := note or " ".join(inline):
        stated["description"] = " ".join(description.split())
    default = ... if parameter.default is parameter.empty else parameter.default
    return typing.Annotated[hint, pydantic.Field(**stated)], default


def _description(docstring: docstring_parser.Docstring) -> str:
    parts = [(docstring.description or "").strip()]
    if docstring.returns and docstring.returns.description:
        parts.append(f"Returns: {docstring.returns.description}")
    for example in docstring.examples:
        parts.append(f"Example: {example.snippet or ''} {example.description or ''}".strip())
    return "\n\n".join(part for part in parts if part)


def _as_result(value: Any) -> JsonObject:
    if isinstance(value, Result):
        return value.raw
    plain = pydantic_core.to_jsonable_python(
        value, bytes_mode="base64", inf_nan_mode="strings", fallback=str
    )
    return Result.of_text(plain if isinstance(plain, str) else compact(plain)).raw


class FunctionSource(Source):
    """Its tools are named `python__<function>`."""

    def __init__(self, functions: Iterable[Callable[..., Any]], name: str = SERVER_NAME) -> None:
        if not isinstance(functions, Iterable):
            raise InputError("Give the functions as a list, even if there is only one.")
        self._functions: dict[str, _Described | FrameworkTool] = {}
        for described in map(_describe, functions):
            local_name = described.definition["name"]
            if local_name in self._functions:
                raise InputError(
                    f"Two functions are named {local_name}. Rename one with tool(name=...)."
                )
            self._functions[local_name] = described
        definitions = (described.definition for described in self._functions.values())
        self.server = Server(name).with_definitions(definitions)

    async def call(self, tool: Tool, arguments: JsonObject, context: CallContext) -> JsonObject:
        function, run_context = self._functions[tool.local_name], context.caller.run_context
        try:
            return _as_result(await function.run(arguments, run_context and run_context()))
        except pydantic.ValidationError as error:
            problems = (
                f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}"
                for problem in error.errors()
            )
            return Result.of_error(f"{tool.name} failed: {'; '.join(problems)}").raw
        except Exception as error:
            return Result.of_error(f"{tool.name} failed: {type(error).__name__}: {error}").raw
