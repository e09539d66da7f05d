"""OpenAI's Responses API. Its current models take tools only here while they reason."""

from collections.abc import Sequence
from typing import Any

from toolsift.agent.chat import Ending, Message, OnText, Prompt, Reply, ToolCall, Usage
from toolsift.agent.endpoint import Adapter, Endpoint
from toolsift.agent.schemas import responses_tool
from toolsift.base.jsonvalue import JsonObject, as_object, compact, digest
from toolsift.catalog.providers import RULES

_LEAST_OUTPUT_TOKENS = 16
_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")


class OpenAIResponses(Adapter):
    """Stores nothing with the provider: reasoning comes back encrypted, and is sent again."""

    rules = RULES["openai"]

    def __init__(self, endpoint: Endpoint, client: Any = None) -> None:
        super().__init__(endpoint, client or endpoint.connect("AsyncOpenAI"))
        self._reasons = True

    async def _stream(self, prompt: Prompt, on_text: OnText) -> Reply:
        items: list[JsonObject] = []
        response: JsonObject = {}
        async with await self._open(prompt) as stream:
            async for event in stream:
                if event.type in ("response.output_text.delta", "response.refusal.delta"):
                    on_text(event.delta)
                elif event.type == "response.output_item.done":
                    items.append(event.item.to_dict(exclude_none=True, warnings=False))
                elif event.type in _LAST_EVENTS:
                    response = event.response.to_dict(warnings=False)
                elif event.type == "error":
                    raise self._endpoint.stream_error(event.to_dict(warnings=False))
        if not response:
            raise self._endpoint.unfinished()
        if response.get("status") == "failed":
            raise self._endpoint.stream_error(as_object(response.get("error")))
        # The last event holds the item that the limit cut, and may not hold whole reasoning.
        return _reply([*items, *(response.get("output") or [])[len(items) :]], response)

    async def _open(self, prompt: Prompt) -> Any:
        import openai

        body = self.body(prompt)
        try:
            return await self._client.responses.create(**body)
        except openai.BadRequestError as error:
            if "include" not in body or "encrypted content is not" not in error.message.lower():
                raise
        self._reasons = False  # A model that does not reason refuses to be asked for it.
        return await self._open(prompt)

    def body(self, prompt: Prompt) -> JsonObject:
        body: JsonObject = {
            "model": self.name,
            "input": [item for message in prompt.messages for item in _items(message)],
            "max_output_tokens": max(prompt.max_tokens, _LEAST_OUTPUT_TOKENS),
            "prompt_cache_key": digest([prompt.system, prompt.tools])[:32],
            "store": False,
            "stream": True,
        }
        if self._reasons:
            body["include"] = ["reasoning.encrypted_content"]
        if prompt.system:
            body["instructions"] = prompt.system
        if prompt.tools:
            body["tools"] = [responses_tool(definition) for definition in prompt.tools]
        if prompt.schema is not None:
            shape = {"name": "reply", "schema": prompt.schema, "strict": False}
            body["text"] = {"format": {"type": "json_schema", **shape}}
        if self._endpoint.effort:
            body["reasoning"] = {"effort": self._endpoint.effort}
        return self._endpoint.with_options(body)


def call_output(call_id: str, text: str, images: Sequence[str] = ()) -> JsonObject:
    shown = [{"type": "input_image", "image_url": image} for image in images]
    output = [{"type": "input_text", "text": text}, *shown] if shown else text
    return {"type": "function_call_output", "call_id": call_id, "output": output}


def _items(message: Message) -> list[JsonObject]:
    if message.role == "tool":
        return [call_output(message.call_id, message.text, message.images)]
    if items := message.native.get("items"):
        return list(items)
    content = call_output("", message.text, message.images)["output"]
    said = [{"role": message.role, "content": content}] if content else []
    return [*said, *map(_function_call, message.calls)]


def _function_call(call: ToolCall) -> JsonObject:
    arguments = compact(call.replayable_arguments)
    return {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": arguments}


def _reply(items: list[JsonObject], response: JsonObject) -> Reply:
    text, calls, replayed = "", [], []
    reason = as_object(response.get("incomplete_details")).get("reason")
    ending: Ending = "length" if response.get("status") == "incomplete" else "complete"
    for item in items:
        if item.get("type") == "function_call":
            calls.append(ToolCall(item["call_id"], item["name"], item.get("arguments") or ""))
            replayed.append({**item, **_function_call(calls[-1])})
        elif item.get("type") == "message":
            for part in item.get("content") or ():
                text += part.get("text") or part.get("refusal") or ""
                reason = "content_filter" if part.get("type") == "refusal" else reason
            replayed.append(item)
        elif item.get("encrypted_content") or item.get("content"):
            replayed.append(item)
    # Reasoning is refused without the item that followed it.
    while replayed and replayed[-1].get("type") == "reasoning":
        replayed.pop()
    if not any(item.get("type") == "reasoning" for item in replayed):
        # An id would bind the item to reasoning that is not there.
        replayed = [{key: item[key] for key in item if key != "id"} for item in replayed]
    used = as_object(response.get("usage"))
    cached = as_object(used.get("input_tokens_details")).get("cached_tokens")
    return Reply(
        Message("assistant", text, tuple(calls), native={"items": replayed} if replayed else {}),
        "refusal" if reason == "content_filter" else ending,
        Usage(used.get("input_tokens") or 0, used.get("output_tokens") or 0, cached or 0),
    )
