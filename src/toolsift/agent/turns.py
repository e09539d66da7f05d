"""A turn of the loop through the provider's own tool calls."""

from toolsift.agent import verbs
from toolsift.agent.actions import Actor
from toolsift.agent.chat import Message, Reply
from toolsift.agent.events import Selected, Stop
from toolsift.agent.meter import Meter


async def native_turn(meter: Meter, actor: Actor) -> str | None:
    """The answer, or None when there is more to do."""
    shelf = meter.shelf
    reply = await meter.converse()
    calls = reply.message.calls
    if not calls:
        return answer_of(reply)
    cut = calls[-1] if reply.ending == "length" else None
    actions = [verbs.read_call(c, shelf.catalog, shelf.rules, cut=c is cut) for c in calls]
    for action in actions:
        if action.name not in verbs.VERBS:
            shelf.emit(Selected(action.name))
    for returned in await actor.perform(actions):
        message = Message("tool", returned.text, call_id=returned.id, is_error=returned.is_error)
        shelf.conversation.add_result(message, returned.handle)
    return None


def answer_of(reply: Reply) -> str:
    if reply.ending == "length":
        detail = "The answer was cut at the limit of tokens for one reply. Raise it."
        raise Stop("truncated", detail, reply.message.text)
    if not reply.message.text.strip():
        detail = "The model replied with nothing. If it is a small one, try a constrained run."
        raise Stop("empty", detail)
    return reply.message.text
