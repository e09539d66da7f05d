"""One turn of the loop: through the provider's own tool calls, or constrained by JSON schemas."""

from dataclasses import dataclass, field

from toolsift.agent.actions import Action, Actor, read_call
from toolsift.agent.chat import Message, Reply, ToolCall, closed_object, parse_object
from toolsift.agent.events import Selected, Stop
from toolsift.agent.intent import parts_of, shortened
from toolsift.agent.meter import Meter
from toolsift.agent.schemas import fit_schema
from toolsift.agent.wording import NO_TOOL, full_text, search_tool, takes_arguments
from toolsift.base.jsonvalue import JsonObject, digest
from toolsift.catalog import Tool
from toolsift.search.disclosure import listed_definition
from toolsift.toolbox.model_tools import (
    READ_RESULT,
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
    actions = [read_call(c, disclosed.catalog, disclosed.rules, cut=c is cut) for c in asked]
    for action in actions:
        if action.name not in TOOLS:
            disclosed.emit(Selected(action.name))
    for returned in await actor.perform(actions):
        images = actor.images.pop(returned.id, ())
        message = Message("tool", returned.text, (), returned.id, returned.is_error, images=images)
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


@dataclass
class ConstrainedTurns:
    """Turns for a small model: a name from a list, then arguments that fit a schema.

    Such a model cannot tell what is left of a request, and copies its last reply. So search finds
    the parts that are left, and a repeated call is read as having nothing more to do.
    """

    meter: Meter
    actor: Actor
    _made: dict[str, str] = field(default_factory=dict)
    """The tool of each call that has succeeded, by the call's digest."""
    _parts_asked: set[str] = field(default_factory=set)
    _finished: bool = False
    """Only a part that is left stands between here and the answer."""

    async def next(self) -> str | None:
        """The answer, or None when there is more to do."""
        disclosed = self.meter.disclosed
        part = await self._part_left() if self._made else None
        choices = {} if self._finished and not part else self._choices()
        name = await self._choose(choices, part) if choices else NO_TOOL
        if name == NO_TOOL and part:
            self._finished = True
        elif name == NO_TOOL:
            if choices or self._made:
                disclosed.conversation.tell(
                    f"Now answer in plain words: {shortened(self._request)}"
                )
            return answer_of(await self.meter.converse())
        elif name not in choices:
            self.actor.repeats.note_cut(disclosed.settings.reply_room)
            disclosed.conversation.tell('Reply {"tool": "<name>"} with a listed name, and no more.')
        else:
            if name not in TOOLS:
                disclosed.emit(Selected(name))
            action = await self._with_arguments(choices[name], part or self._request)
            await self._perform(action, for_part=part is not None)
        return None

    @property
    def _request(self) -> str:
        return self.meter.disclosed.conversation.requests[-1]

    async def _part_left(self) -> str | None:
        """A part of the request whose best tool is on show and has not been used."""
        disclosed = self.meter.disclosed
        if disclosed.settings.strategy == "all":
            return None
        unused = disclosed.conversation.shown.keys() - self._made.values()
        for part in parts_of(self._request):
            if part not in self._parts_asked:
                self._parts_asked.add(part)
                hits = await disclosed.toolbox.search(part, limit=1, caller=disclosed.caller)
                if hits.fits and hits[0].name in unused:
                    return part
        return None

    def _choices(self) -> dict[str, Tool]:
        """Verbs are offered once they can help. A small model takes them for tools of the task."""
        disclosed = self.meter.disclosed
        tools = disclosed.tools
        if self.actor.repeats.any_noted and disclosed.settings.strategy != "all":
            tools.append(_as_tool(search_tool(disclosed.catalog)))
        if disclosed.conversation.has_handles:
            tools.append(_as_tool(TOOLS[READ_RESULT].definition()))
        return {tool.name: tool for tool in tools}

    async def _choose(self, choices: dict[str, Tool], part: str | None) -> str:
        names, question = list(choices), "Which tool fits the request best?"
        if part:
            names = [name for name in names if name not in (*self._made.values(), *TOOLS)]
            question = f"Next: {part}\nWhich tool fits that best: {', '.join(names)}?"
        elif self._made:
            question = f"Which tool is still needed? Say {NO_TOOL} if this answers the request."
        self.meter.disclosed.conversation.tell(question)
        schema = closed_object(tool={"type": "string", "enum": [*names, NO_TOOL]})
        reply = await self.meter.converse(schema)
        return str((parse_object(reply.message.text) or {}).get("tool"))

    async def _with_arguments(self, tool: Tool, need: str) -> Action:
        disclosed, name = self.meter.disclosed, tool.name
        id = f"call_{self.meter.steps}"
        if not takes_arguments(tool):
            return Action(id, name, {})
        if name not in disclosed.conversation.opened:
            disclosed.conversation.tell(full_text(tool) if name in TOOLS else disclosed.open(tool))
        # Said again, or the model copies the values of the schema's examples.
        disclosed.conversation.tell(
            f"Write the arguments of {name} as JSON, for: {shortened(need)}"
        )
        schema = fit_schema(listed_definition(tool)["inputSchema"], disclosed.rules)
        reply = await self.meter.converse(schema)
        call = ToolCall(id, name, reply.message.text)
        return read_call(call, disclosed.catalog, disclosed.rules, cut=reply.ending == "length")

    async def _perform(self, action: Action, *, for_part: bool) -> None:
        call = digest([action.name, action.arguments])
        if call in self._made and not action.cut:
            self._finished = True
            return
        [returned] = await self.actor.perform([action])
        heading = f"{action.name} {'failed' if returned.is_error else 'returned'}:"
        images = self.actor.images.pop(returned.id, ())
        message = Message("user", f"{heading}\n{returned.text}", images=images)
        self.meter.disclosed.conversation.add_result(message, returned.handle)
        if not returned.is_error:
            self._made[call] = action.name
        self._finished = for_part and not returned.is_error


def _as_tool(definition: JsonObject) -> Tool:
    return Tool(definition["name"], "", definition, definition)
