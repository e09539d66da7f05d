"""Tools for the OpenAI Agents SDK. A confirmation is an interruption, through `needs_approval`.

The SDK asks once for each call, and only before it starts. So a question from inside a script or a
composite pauses it, and the model is told to send the call in question with a `resume` token. The
person approves that call, and the script goes on.
"""

import secrets
from contextlib import suppress
from functools import partial
from typing import Any

from toolsift.agent.actions import result_images, result_text
from toolsift.agent.chat import parse_object
from toolsift.base.caller import LOCAL
from toolsift.base.errors import InputError, Refusal
from toolsift.base.jsonvalue import JsonObject, compact
from toolsift.integrations.calls import NOT_AGAIN, Call, Calls, Question, Who, needs
from toolsift.protocol.result import Result
from toolsift.toolbox import Toolbox
from toolsift.toolbox.model_tools import CALL_READ, CALL_TOOLS, CALL_WRITE, TOOLS
from toolsift.toolbox.validation import Validator, coerce_arguments

with needs("openai-agents"):
    from agents import FunctionTool, ToolOutputImage, ToolOutputText

__all__ = ["tools"]


def tools(toolbox: Toolbox, *, caller: Who = LOCAL) -> list["FunctionTool"]:
    """The five tools, for `Agent(tools=...)`. `caller` may be a function of the run's context."""
    face = _Face(toolbox, caller)
    return [
        FunctionTool(
            (name := definition["name"]),
            definition["description"],
            definition["inputSchema"],
            partial(face.invoke, name),
            strict_json_schema=False,
            is_enabled=face.drop_rejected if name == CALL_WRITE else True,
            needs_approval=partial(face.needs_approval, name) if name in CALL_TOOLS else False,
        )
        for definition in face.definitions()
    ]


class _Face(Calls):
    """Also holds, for each parked call that a person is being asked about, the SDK's call."""

    def __init__(self, toolbox: Toolbox, caller: Who) -> None:
        super().__init__(toolbox, caller)
        self._asking: dict[str, tuple[str, str]] = {}

    async def needs_approval(self, name: str, context: Any, arguments: JsonObject, id: str) -> bool:
        if "resume" in arguments:
            if waits := self._waiting(arguments, context):
                self._asking[waits] = name, id
            return waits is not None
        if asks := await self._policy_asks(name, arguments, context):
            await self.note(self.key(context, id, arguments), {})
        return asks

    def drop_rejected(self, context: Any, agent: Any) -> bool:
        """The SDK calls this at each turn. It never tells a tool of a rejection."""
        for key, asked in list(self._asking.items()):
            if key not in self.parked or context.is_tool_approved(*asked) is False:
                self.drop(key)
                del self._asking[key]
        return True

    async def invoke(self, name: str, context: Any, given: str) -> Any:
        started = await self._started(name, context, given)
        outcome = await started.outcome() if isinstance(started, Call) else started
        if isinstance(outcome, Question) and isinstance(started, Call):
            return self._paused(name, context, started, outcome)
        assert isinstance(outcome, Result)
        text = result_text(outcome, with_images=True)
        images = [ToolOutputImage(image_url=image) for image in result_images(outcome)]
        return [ToolOutputText(text=text), *images] if images else text

    async def _started(self, name: str, context: Any, given: str) -> Call | Result:
        arguments, id = parse_object(given) or {}, context.tool_call_id
        approved = context.is_tool_approved(context.tool_name, id) is True
        if "resume" in arguments and name in CALL_TOOLS:
            key = self._waiting(arguments, context)
            if key and (call := self.unpark(key, context)):
                call.answer(approved)
                return call
            if self.key(context, arguments["resume"]) in self.parked:
                return Result.of_error("Not run: send `name` and `arguments` exactly as given.")
            return NOT_AGAIN
        if approved and name == CALL_WRITE and not _always_approved(context):
            asks = await self._policy_asks(name, arguments, context)
            if await self.take(self.key(context, id, arguments)) is None and asks:
                return NOT_AGAIN
        call = self.begin(name, given, context)
        if approved:
            await call.agree_to_start()
        return call

    def _paused(self, name: str, context: Any, call: Call, question: Question) -> str:
        token, asked = secrets.token_hex(6), question.confirmation
        self.park(self.key(context, token), call)
        step = {"name": asked.tool, "arguments": asked.arguments, "resume": token}
        return (
            f"Paused: {asked.tool} needs the user's approval. What ran before it stays done, so do "
            f"not start again. To ask the user and go on, call {name} with exactly: {compact(step)}"
        )

    def _waiting(self, arguments: JsonObject, context: Any) -> str | None:
        """The key of the parked call, if what the person is shown is what it asks about."""
        key = self.key(context, arguments["resume"])
        question = self.parked[key][0].question if key in self.parked else None
        shown = arguments.get("name"), arguments.get("arguments", {})
        asked = question and (question.confirmation.tool, question.confirmation.arguments)
        return key if shown == asked else None

    async def _policy_asks(self, name: str, arguments: JsonObject, context: Any) -> bool:
        """A call that is sure to be refused is not worth a person's time."""
        toolbox, caller = self.toolbox, self.caller(context)
        with suppress(InputError, Refusal):
            target = TOOLS[name].repair(arguments)
            if caller.confirm or "name" not in target:
                return False
            await toolbox.ready(index=False, servers=[target["name"].partition("__")[0]])
            tool = toolbox.tools(caller).get(target["name"])
            if tool is None or (name == CALL_READ and toolbox.risk(tool) != "read"):
                return False
            inner = coerce_arguments(target["arguments"])
            asks = toolbox.policy.decide(tool, caller, inner).action == "confirm"
            return asks and not Validator(tool.input_schema).problems(inner)
        return False


def _always_approved(context: Any) -> bool:
    """Then the SDK has not called `needs_approval`, so there is no note."""
    return context.is_tool_approved(context.tool_name, "any other call") is True
