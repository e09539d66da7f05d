"""A turn of the loop through the provider's own tool calls."""

from toolsift.agent import calls
from toolsift.agent.actions import Actor
from toolsift.agent.chat import Message, Reply
from toolsift.agent.events import Selected, Stop
from toolsift.agent.meter import Meter
from toolsift.toolbox.model_tools import (
    TOOLS,
)


async def native_turn(meter: Meter, actor: Actor) -> str | None:
    """The answer, or None when there is more to do."""
    disclosed = meter.disclosed
    reply = await meter.converse()
    asked = reply.message.calls
    if not asked:
        return answer_of(reply)
    cut = asked[-1] if reply.ending == "length" else None
    actions = [calls.read_call(c, disclosed.catalog, disclosed.rules, cut=c is cut) for c in asked]
    for action in actions:
        if action.name not in TOOLS:
            disclosed.emit(Selected(action.name))
    for returned in await actor.perform(actions):
        message = Message("tool", returned.text, call_id=returned.id, is_error=returned.is_error)
        disclosed.conversation.add_result(message, returned.handle)
    return None


def answer_of(reply: Reply) -> str:
    if reply.ending == "length":
        detail = "The answer was cut at the limit of tokens for one reply. Raise it."
        raise Stop("truncated", detail, reply.message.text)
    if not reply.message.text.strip():
        detail = "The model replied with nothing. If it is a small one, try a constrained run."
        raise Stop("empty", detail)
    return reply.message.text
