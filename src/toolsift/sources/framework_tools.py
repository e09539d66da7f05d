"""An agent framework's own tools, as functions. No framework is imported before it has been met."""

import inspect
import typing
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from toolsift.base.errors import InputError
from toolsift.base.jsonvalue import JsonObject, compact
from toolsift.protocol.result import Result

_CONTEXTS = {"pydantic_ai.RunContext", "agents.RunContextWrapper", "langgraph.ToolRuntime"}


@dataclass(frozen=True, slots=True)
class FrameworkTool:
    definition: JsonObject
    function: Any
    """The function inside it, which may state its risk."""
    run: Callable[[JsonObject, Any], Awaitable[Any]]
    """Takes the arguments and the framework's context."""


def _lineage(kind: Any) -> set[str]:
    bases = getattr(typing.get_origin(kind) or kind, "__mro__", ())
    return {f"{base.__module__.partition('.')[0]}.{base.__name__}" for base in bases}


def is_context(hint: Any) -> bool:
    return bool(_lineage(hint) & _CONTEXTS)


def required(context: Any) -> Any:
    if context is None:
        raise InputError("it takes its framework's context, so it runs only in that framework.")
    return context


def framework_tool(tool: Any) -> FrameworkTool | None:
    lineage = _lineage(type(tool))
    if "pydantic_ai.Tool" in lineage:
        return _of_pydantic_ai(tool)
    if "agents.FunctionTool" in lineage:
        return _of_openai_agents(tool)
    return _of_langchain(tool) if "langchain_core.BaseTool" in lineage else None


def _definition(tool: Any, schema: JsonObject, *, asks: Any = False, **guards: Any) -> JsonObject:
    """Only the framework's own loop applies a tool's guards, so here they would lapse."""
    if stated := [name for name, guard in guards.items() if guard]:
        raise InputError(
            f"{tool.name} sets {', '.join(stated)}, which would not apply behind toolsift. Give "
            "the tool to the agent itself, or say the same in a policy rule."
        )
    schema = {key: value for key, value in schema.items() if key not in ("title", "description")}
    meta = {"_meta": {"anthropic/requiresUserInteraction": True}} if asks else {}
    return {"name": tool.name, "description": tool.description or "", "inputSchema": schema, **meta}


def _of_pydantic_ai(tool: Any) -> FrameworkTool:
    schema = tool.function_schema

    async def run(arguments: JsonObject, context: Any) -> Any:
        import anyio

        parsed = schema.validator.validate_python(arguments)
        with anyio.fail_after(tool.timeout):
            value = await schema.call(parsed, required(context) if tool.takes_ctx else None)
        return getattr(value, "return_value", value)

    guards = {"prepare": tool.prepare, "args_validator": tool.args_validator}
    definition = _definition(tool, schema.json_schema, asks=tool.requires_approval, **guards)
    return FrameworkTool(definition, tool.function, run)


def _of_openai_agents(tool: Any) -> FrameworkTool:
    import copy

    from agents.tool import invoke_function_tool, set_function_tool_failure_error_function
    from agents.tool_context import ToolContext

    # By default it answers an exception with text, which a script would take for a result.
    raising = copy.copy(tool)
    if getattr(tool, "_use_default_failure_error_function", False):
        set_function_tool_failure_error_function(raising, None)

    async def run(arguments: JsonObject, context: Any) -> Any:
        given = compact(arguments)
        own = (
            copy.copy(context)
            if context
            else ToolContext(None, tool_name="", tool_call_id="", tool_arguments="")
        )
        own.tool_name, own.tool_arguments = tool.name, given
        return await invoke_function_tool(function_tool=raising, context=own, arguments=given)

    definition = _definition(
        tool,
        _optional_again(tool.params_json_schema),
        asks=tool.needs_approval,
        is_enabled=tool.is_enabled is not True,
        tool_input_guardrails=tool.tool_input_guardrails,
        tool_output_guardrails=tool.tool_output_guardrails,
    )
    return FrameworkTool(definition, getattr(tool, "__wrapped__", None), run)


def _optional_again(schema: JsonObject) -> JsonObject:
    """Its strict mode calls every parameter required, also one that has a default."""
    properties = schema.get("properties", {})
    needed = [
        name for name in schema.get("required", ()) if "default" not in properties.get(name, {})
    ]
    return {**schema, "required": needed}


def _of_langchain(tool: Any) -> FrameworkTool:
    from langchain_core.messages import ToolMessage
    from langchain_core.utils.function_calling import convert_to_openai_function

    function = getattr(tool, "coroutine", None) or getattr(tool, "func", None)
    hints = typing.get_type_hints(function, include_extras=True) if function else {}
    if inspect.isclass(tool.args_schema):
        hints |= typing.get_type_hints(tool.args_schema, include_extras=True)

    async def run(arguments: JsonObject, runtime: Any) -> Any:
        injected = {
            name: value for name, hint in hints.items() for value in _injected(hint, runtime)
        }
        id = getattr(runtime, "tool_call_id", None) or "toolsift"
        call = {"type": "tool_call", "id": id, "name": tool.name, "args": arguments | injected}
        message = await tool.ainvoke(call, getattr(runtime, "config", None))
        if not isinstance(message, ToolMessage):
            raise InputError("it ran, but its Command cannot pass through toolsift to the graph.")
        return Result.of_error(message.text) if message.status == "error" else message.content

    schema = convert_to_openai_function(tool).get("parameters", {"type": "object"})
    return FrameworkTool(
        _definition(tool, {"additionalProperties": False, **schema}), function, run
    )


def _injected(hint: Any, runtime: Any) -> list[Any]:
    """What LangGraph would give a parameter of this hint, if anything."""
    if is_context(hint):
        return [required(runtime)]
    for mark in getattr(hint, "__metadata__", ()):
        lineage = _lineage(mark if inspect.isclass(mark) else type(mark))
        if "langgraph.InjectedStore" in lineage:
            return [required(runtime).store]
        if "langgraph.InjectedState" in lineage:
            state, field = required(runtime).state, getattr(mark, "field", None)
            if not field:
                return [state]
            return [state[field] if isinstance(state, dict) else getattr(state, field)]
    return []
