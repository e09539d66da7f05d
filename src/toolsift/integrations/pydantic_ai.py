"""A pydantic-ai toolset. A confirmation is a deferred tool approval."""

from dataclasses import replace
from functools import partial
from typing import Any

from toolsift.agent.actions import result_images, result_text
from toolsift.base.caller import LOCAL
from toolsift.base.jsonvalue import JsonObject, as_object
from toolsift.integrations.calls import NOT_AGAIN, Call, Calls, Question, Who, needs
from toolsift.protocol.result import Result
from toolsift.toolbox import Toolbox
from toolsift.toolbox.model_tools import CALL_WRITE, SEARCH_INSTRUCTIONS

with needs("pydantic-ai"):
    from pydantic_ai import ApprovalRequired, BinaryContent, FunctionToolset, Tool, ToolFailed

__all__ = ["toolset"]

# pydantic-ai answers a denied call itself, so the model cannot be told this at the time.
_DENIALS = (
    "If a script or a tool of several steps is denied, what it did before it asked stays done."
)


def toolset(toolbox: Toolbox, *, caller: Who = LOCAL) -> "FunctionToolset[Any]":
    """The five tools, for `Agent(toolsets=[...])`. `caller` may be a function of `RunContext`."""
    calls = Calls(toolbox, caller)
    tools = [_tool(calls, definition) for definition in calls.definitions()]
    return FunctionToolset(tools, id="toolsift", instructions=f"{SEARCH_INSTRUCTIONS} {_DENIALS}")


def _tool(calls: Calls, definition: JsonObject) -> Any:
    name = definition["name"]

    async def run(context: Any, /, **arguments: Any) -> Any:
        result = await _run(calls, name, arguments, context)
        text = result_text(result, with_images=not result.is_error)
        if result.is_error:
            raise ToolFailed(text)
        images = [BinaryContent.from_data_uri(image) for image in result_images(result)]
        return [text, *images] if images else text

    async def note_unstarted(context: Any, /, **arguments: Any) -> None:
        # The program may want approval of its own, so that the call first runs in a resumed run.
        if not context.tool_call_approved:
            await calls.note(_key(calls, context, context.tool_call_id), {"asked": False})

    tool = Tool.from_schema(
        run,
        name,
        definition["description"],
        definition["inputSchema"],
        takes_ctx=True,
        args_validator=note_unstarted if name == CALL_WRITE else None,
    )
    tool.strict = False
    if name == CALL_WRITE:
        tool.prepare = partial(_drop_denied, calls)
    return tool


async def _run(calls: Calls, name: str, arguments: JsonObject, context: Any) -> Result:
    key = _key(calls, context, context.tool_call_id)
    if (call := await _started(calls, key, name, arguments, context)) is None:
        return NOT_AGAIN
    if not isinstance(outcome := await call.outcome(), Question):
        return outcome
    asked = outcome.confirmation
    if asked.restartable:
        call.cancel()
        await calls.note(key, {"asked": True})
    else:
        calls.park(key, call)
    facts = {"tool": asked.tool, "arguments": asked.arguments, "risk": asked.risk}
    raise ApprovalRequired({**facts, "message": asked.message, "question": outcome.id})


async def _started(
    calls: Calls, key: str, name: str, arguments: JsonObject, context: Any
) -> Call | None:
    # The yes was to toolsift's question, not to one that a function behind it might ask.
    inner = replace(context, tool_call_approved=False)
    if context.tool_call_approved and (call := calls.unpark(key, inner)):
        answered = as_object(context.tool_call_metadata).get("question")
        if call.question and answered in (None, call.question.id):
            call.answer(True)
        return call
    note = await calls.take(key) if context.tool_call_approved or name == CALL_WRITE else None
    if context.tool_call_approved and note is None and name == CALL_WRITE:
        return None
    call = calls.begin(name, arguments, inner)
    if context.tool_call_approved and note and note["asked"]:
        await call.agree_to_start()
    return call


def _key(calls: Calls, context: Any, id: str) -> str:
    """Some servers number their calls from 0, so the model's arguments count too."""
    parts = (part for message in reversed(context.messages) for part in message.parts)
    own = (part for part in parts if part.part_kind == "tool-call" and part.tool_call_id == id)
    return calls.key(context, id, next((part.args_as_dict() for part in own), None))


def _drop_denied(calls: Calls, context: Any, definition: Any) -> Any:
    """A call that has its reply in the history will not be resumed."""
    for part in context.messages[-1].parts if calls.parked and context.messages else ():
        if part.part_kind == "tool-return":
            calls.drop(_key(calls, context, part.tool_call_id))
    return definition
