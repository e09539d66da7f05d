"""The loop: from a request, through the toolbox, to an answer."""

import asyncio
from collections.abc import AsyncIterator
from dataclasses import replace
from functools import partial
from typing import Unpack

from toolsift.agent import intent
from toolsift.agent.actions import Actor
from toolsift.agent.chat import ChatModel
from toolsift.agent.conversation import Conversation
from toolsift.agent.disclosed import DisclosedTools
from toolsift.agent.events import Answer, Event, OnEvent, Stop
from toolsift.agent.meter import Meter
from toolsift.agent.settings import AgentOptions, AgentSettings
from toolsift.agent.turns import ConstrainedTurns, native_turn
from toolsift.base.caller import LOCAL, Caller, with_stopped_clock
from toolsift.base.errors import InputError
from toolsift.toolbox import Toolbox


class Agent:
    """Holds no state of any run, so one agent serves many at once."""

    def __init__(
        self, toolbox: Toolbox, model: ChatModel, **settings: Unpack[AgentOptions]
    ) -> None:
        self.toolbox = toolbox
        self.model = model
        self.settings = AgentSettings(**settings)

    async def run(
        self,
        request: str,
        *,
        conversation: Conversation | None = None,
        caller: Caller = LOCAL,
        on_event: OnEvent | None = None,
    ) -> Answer:
        """A limit ends the run with its reason. A model that cannot be used is a `ModelError`."""
        if not request.strip():
            raise InputError("The request is empty. Say what you want done.")
        emit = on_event or (lambda event: None)
        conversation = conversation or Conversation()
        clock = asyncio.timeout(self.settings.max_seconds)
        has_call_tool = not self.settings.constrained and self.settings.placement != "tools"
        caller = replace(
            with_stopped_clock(caller, clock),
            scripts=has_call_tool,
            reply_tokens=max(1, self.settings.prompt_room // 8),
        )
        disclosed = DisclosedTools(
            self.toolbox, self.settings, self.model.rules, conversation, caller, emit
        )
        meter = Meter(self.model, disclosed)
        try:
            async with clock:
                text = await _converse(request, meter)
            answer = Answer(text, "answered", "", meter.steps, meter.usage)
        except Stop as stop:
            answer = Answer(stop.text, stop.reason, stop.detail, meter.steps, meter.usage)
        except TimeoutError:
            if not clock.expired():
                raise
            detail = f"No answer came in {self.settings.max_seconds:g} s. Raise the limit."
            answer = Answer("", "max_seconds", detail, meter.steps, meter.usage)
        finally:
            conversation.close_open_calls()
        emit(answer)
        return answer

    async def stream(
        self, request: str, *, conversation: Conversation | None = None, caller: Caller = LOCAL
    ) -> AsyncIterator[Event]:
        """The events of a run as they happen, ending with its `Answer`."""
        events: asyncio.Queue[Event | None] = asyncio.Queue()
        run = asyncio.create_task(
            self.run(request, conversation=conversation, caller=caller, on_event=events.put_nowait)
        )
        run.add_done_callback(lambda _: events.put_nowait(None))
        try:
            while event := await events.get():
                yield event
            await run
        finally:
            run.cancel()
            await asyncio.gather(run, return_exceptions=True)


async def _converse(request: str, meter: Meter) -> str:
    disclosed = meter.disclosed
    settings, conversation = disclosed.settings, disclosed.conversation
    conversation.requests.append(request)
    if settings.strategy == "all":
        tools = await disclosed.show_all()
    else:
        tools = await disclosed.search(await _queries(meter))
    if settings.placement == "system" and conversation.shown:
        conversation.system_tools = "\n".join(filter(None, [conversation.system_tools, tools]))
        tools = ""
    conversation.tell(f"{tools}\n\nRequest: {request}" if tools else request)
    actor = Actor(disclosed)
    constrained = ConstrainedTurns(meter, actor)
    turn = constrained.next if settings.constrained else partial(native_turn, meter, actor)
    while (answer := await turn()) is None:
        pass
    return answer


async def _queries(meter: Meter) -> list[str]:
    settings, requests = meter.disclosed.settings, meter.disclosed.conversation.requests
    if settings.writes_intent:
        prompt = intent.intent_prompt(
            requests, settings.reply_room, constrained=settings.constrained
        )
        reply = await meter.ask(prompt)
        if queries := intent.read_intent(reply.message.text):
            return queries
    return intent.plain_queries(requests)
