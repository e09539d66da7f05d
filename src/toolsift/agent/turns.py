"""One turn of the loop, in each of the two ways that a model can ask for a tool.

A turn returns the answer, or None when there is more to do.
"""

from toolsift.agent import verbs
from toolsift.agent.actions import Actor
from toolsift.agent.chat import Message, Reply, ToolCall, closed_object, parse_object
from toolsift.agent.events import Selected, Stop
from toolsift.agent.meter import Meter
from toolsift.agent.schemas import fit_schema
from toolsift.agent.shelf import Shelf
from toolsift.agent.wording import NO_TOOL, full_text, takes_arguments
from toolsift.catalog import Tool
from toolsift.disclosure import listed_definition
from toolsift.jsonvalue import JsonObject
from toolsift.results.schema import READ_RESULT_TOOL

_FIRST_CHOICE = "Which tool fits the request best?"
_NEXT_CHOICE = f"Which tool does the request still need? Say {NO_TOOL} if all of it is done."
_ANSWER = "Now answer the request in plain words."


async def native_turn(meter: Meter, actor: Actor) -> str | None:
    """The provider's own tool calls."""
    shelf = meter.shelf
    reply = await meter.converse()
    calls = reply.message.calls
    if not calls:
        return _answer(reply)
    cut = calls[-1] if reply.ending == "length" else None
    actions = [verbs.read_call(c, shelf.catalog, shelf.rules, cut=c is cut) for c in calls]
    for action in actions:
        if action.name not in verbs.VERBS:
            shelf.emit(Selected(action.name))
    for returned in await actor.perform(actions):
        message = Message("tool", returned.text, call_id=returned.id, is_error=returned.is_error)
        shelf.conversation.add_result(message, returned.handle)
    return None


async def constrained_turn(meter: Meter, actor: Actor) -> str | None:
    """A name from a list, then arguments that fit a schema: the call cannot be malformed."""
    shelf, conversation = meter.shelf, meter.shelf.conversation
    choices = _choices(shelf, begun=actor.repeats.any_noted)
    if not choices:
        return _answer(await meter.converse())
    conversation.tell(_NEXT_CHOICE if actor.repeats.any_noted else _FIRST_CHOICE)
    reply = await meter.converse(
        closed_object(tool={"type": "string", "enum": [*choices, NO_TOOL]})
    )
    name = str((parse_object(reply.message.text) or {}).get("tool"))
    if name == NO_TOOL:
        conversation.tell(_ANSWER)
        return _answer(await meter.converse())
    if name not in choices:
        actor.repeats.note_cut(shelf.settings.reply_room)
        conversation.tell('Reply {"tool": "<name>"} with a listed name, and nothing else.')
        return None
    if name not in verbs.VERBS:
        shelf.emit(Selected(name))
    action = await _with_arguments(meter, name, choices[name])
    [returned] = await actor.perform([action])
    heading = f"{name} {'failed' if returned.is_error else 'returned'}:"
    conversation.add_result(Message("user", f"{heading}\n{returned.text}"), returned.handle)
    conversation.tell(f"Request: {conversation.requests[-1]}")
    return None


def _choices(shelf: Shelf, *, begun: bool) -> dict[str, Tool]:
    """Verbs are offered once they can help. A small model takes them for tools of the task."""
    choices = {tool.name: tool for tool in shelf.tools}
    if begun and shelf.settings.strategy != "all":
        choices[verbs.SEARCH] = _as_tool(verbs.search_tool(shelf.catalog))
    if shelf.conversation.has_handles:
        choices[verbs.READ] = _as_tool(READ_RESULT_TOOL)
    return choices


def _as_tool(definition: JsonObject) -> Tool:
    return Tool(definition["name"], "", definition, definition)


async def _with_arguments(meter: Meter, name: str, tool: Tool) -> verbs.Action:
    shelf = meter.shelf
    id = f"call_{meter.steps}"
    if not takes_arguments(tool):
        return verbs.Action(id, name, {})
    if name not in shelf.conversation.opened:
        shelf.conversation.tell(full_text(tool) if name in verbs.VERBS else shelf.open(tool))
    shelf.conversation.tell(f"Write the arguments of {name} for the request, as JSON.")
    reply = await meter.converse(fit_schema(listed_definition(tool)["inputSchema"], shelf.rules))
    call = ToolCall(id, name, reply.message.text)
    return verbs.read_call(call, shelf.catalog, shelf.rules, cut=reply.ending == "length")


def _answer(reply: Reply) -> str:
    if reply.ending == "length":
        detail = "The answer was cut at the limit of tokens for one reply. Raise it."
        raise Stop("truncated", detail, reply.message.text)
    return reply.message.text
