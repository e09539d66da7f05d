"""Tools for LangChain and LangGraph. A confirmation is a LangGraph `interrupt`.

On a resume LangGraph runs the whole node again, with every call in it. So each call leaves a note
in the store before it starts, and a write that has ended is answered from its note.
"""

import asyncio
from typing import Any
from weakref import WeakValueDictionary

from toolsift.agent.actions import result_images, result_text
from toolsift.base.caller import LOCAL
from toolsift.base.jsonvalue import JsonObject, as_object, digest
from toolsift.integrations.calls import NOT_AGAIN, Call, Calls, Question, Who, needs
from toolsift.protocol.result import Result
from toolsift.toolbox import Toolbox
from toolsift.toolbox.model_tools import CALL_TOOLS, CALL_WRITE, Handlers

with needs("langchain"):
    from langchain_core.tools import StructuredTool, ToolException
    from langgraph.errors import GraphInterrupt
    from langgraph.prebuilt import ToolRuntime
    from langgraph.types import interrupt

__all__ = ["tools"]


def tools(toolbox: Toolbox, *, caller: Who = LOCAL) -> list["StructuredTool"]:
    """The five tools, for an agent or a `ToolNode`. `caller` may be a function of the runtime."""
    face = _Face(toolbox, caller)
    return [_tool(face, definition) for definition in face.definitions()]


def _tool(face: "_Face", definition: JsonObject) -> Any:
    async def run(runtime: ToolRuntime = None, **arguments: Any) -> Any:
        # Outside a graph nothing is injected, and what bears that name is the model's.
        runtime = runtime if isinstance(runtime, ToolRuntime) else None
        result = await face.run(definition["name"], arguments, runtime)
        text = result_text(result, with_images=not result.is_error)
        if result.is_error:
            raise ToolException(text)
        images = [_image_block(image) for image in result_images(result)]
        return [{"type": "text", "text": text}, *images] if images else text

    return StructuredTool(
        name=definition["name"],
        description=definition["description"],
        args_schema=definition["inputSchema"],
        coroutine=run,
        handle_tool_error=True,
    )


def _image_block(url: str) -> JsonObject:
    kind, _, data = url.removeprefix("data:").partition(";base64,")
    return {"type": "image", "mime_type": kind, "base64": data}


class _Face(Calls):
    """Also holds a lock for each call and node in use: an interrupt leaves other calls running."""

    def __init__(self, toolbox: Toolbox, caller: Who) -> None:
        super().__init__(toolbox, caller)
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def run(self, name: str, arguments: JsonObject, runtime: Any) -> Result:
        if runtime is None or name not in CALL_TOOLS:
            return await Handlers(self.toolbox, self.caller(runtime)).run(name, arguments)
        place = runtime.config.get("configurable", {})
        node = self.key(runtime, str(place.get("thread_id")), place.get("checkpoint_ns"))
        key = digest([node, runtime.tool_call_id, name, arguments])
        async with self._locks.setdefault(key, asyncio.Lock()):
            if (call := self.unpark(key, runtime)) is None:
                if name == CALL_WRITE and not await self.claim(key):
                    ended = await self.read(key)
                    return Result(ended) if ended else NOT_AGAIN
                call = self.begin(name, arguments, runtime)
            result = await self._finish(call, key, node)
            if name == CALL_WRITE:
                await self.note(key, result.raw)
            return result

    async def _finish(self, call: Call, key: str, node: str) -> Result:
        while isinstance(outcome := await call.outcome(), Question):
            try:
                async with self._locks.setdefault(node, asyncio.Lock()):
                    call.answer(await self._verdict(node, f"{key}:{outcome.id}", outcome))
            except BaseException:
                if outcome.confirmation.restartable:
                    call.cancel()
                    await self.take(key)
                else:
                    self.park(key, call)
                raise
        return outcome

    async def _verdict(self, node: str, id: str, question: Question) -> bool:
        """Raises `GraphInterrupt` until the question has its answer.

        LangGraph hands out a node's answers in the order of asking, which calls that run side by
        side do not keep. So a node has one open question, and a new answer belongs to that one.
        """
        state = await self.read(node) or {"open": None, "answers": 0, "verdicts": {}}
        if len(answers := _answers_so_far()) > state["answers"]:
            if state["open"]:
                state["verdicts"][state["open"]["id"]] = _is_yes(answers[-1])
            state |= {"open": None, "answers": len(answers)}
        if id not in state["verdicts"]:
            state["open"] = state["open"] or {"id": id, "request": _request(question)}
        await self.note(node, state)
        if id not in state["verdicts"]:
            interrupt(state["open"]["request"])
        return bool(state["verdicts"][id])


def _answers_so_far() -> list[Any]:
    answers = []
    try:
        while True:
            answers.append(interrupt(None))
    except GraphInterrupt:
        return answers


def _request(question: Question) -> JsonObject:
    """As LangChain's own human-in-the-loop middleware asks, so that its front ends can show it."""
    asked = question.confirmation
    action = {"name": asked.tool, "args": asked.arguments, "description": asked.message}
    review = {"action_name": asked.tool, "allowed_decisions": ["approve", "reject"]}
    return {"action_requests": [action], "review_configs": [review]}


def _is_yes(answer: Any) -> bool:
    decisions = as_object(answer).get("decisions", [answer])
    return answer is True or [as_object(one).get("type") for one in decisions] == ["approve"]
