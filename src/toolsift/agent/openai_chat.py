"""OpenAI's Chat Completions, which Ollama, llama.cpp, vLLM and OpenRouter speak too."""

import os
from dataclasses import dataclass, field
from typing import Any

from toolsift.agent.chat import Ending, Message, OnText, Prompt, Reply, ToolCall, Usage
from toolsift.agent.endpoint import Endpoint
from toolsift.agent.schemas import chat_tool
from toolsift.base.jsonvalue import JsonObject, compact, digest
from toolsift.catalog.providers import RULES

_ENDINGS: dict[str, Ending] = {"length": "length", "content_filter": "refusal"}


class OpenAIChat:
    rules = RULES["openai"]

    def __init__(self, endpoint: Endpoint) -> None:
        self.name = endpoint.model
        self._endpoint = endpoint
        self._client = endpoint.connect("AsyncOpenAI")
        self._hosted = self._client.base_url.host.endswith((".openai.com", ".azure.com"))

    async def complete(self, prompt: Prompt, on_text: OnText | None = None) -> Reply:
        draft = _Draft()
        with self._endpoint.explained():
            async with await self._client.chat.completions.create(**self.body(prompt)) as stream:
                async for chunk in stream:
                    if (text := draft.add(chunk)) and on_text:
                        on_text(text)
        if draft.ending is None:
            raise self._endpoint.unfinished()
        return Reply(draft.message(), draft.ending, draft.usage)

    def body(self, prompt: Prompt) -> JsonObject:
        system = [{"role": "system", "content": prompt.system}] if prompt.system else []
        body: JsonObject = {
            "model": self.name,
            "messages": [*system, *map(_message, prompt.messages)],
            "stream": True,
            "stream_options": {"include_usage": True},
            "extra_body": self._endpoint.options,
        }
        if prompt.tools:
            body["tools"] = [chat_tool(definition) for definition in prompt.tools]
        if prompt.schema is not None:
            shape = {"name": "reply", "schema": prompt.schema, "strict": False}
            body["response_format"] = {"type": "json_schema", "json_schema": shape}
        # OpenAI's reasoning models refuse the older name, and Ollama ignores the newer.
        body["max_completion_tokens" if self._hosted else "max_tokens"] = prompt.max_tokens
        if self._hosted:
            body["prompt_cache_key"] = digest([prompt.system, prompt.tools])[:32]
        return body

    async def aclose(self) -> None:
        await self._client.close()


def _message(message: Message) -> JsonObject:
    if message.role == "tool":
        return {"role": "tool", "tool_call_id": message.call_id, "content": message.text}
    if not message.calls:
        return {"role": message.role, "content": message.text}
    calls = [
        {
            "id": call.id,
            "type": "function",
            "function": {"name": call.name, "arguments": compact(call.replayable_arguments)},
            **message.native.get(call.id, {}),
        }
        for call in message.calls
    ]
    return {"role": "assistant", "content": message.text or None, "tool_calls": calls}


@dataclass
class _DraftCall:
    id: str
    index: int | None
    name: str = ""
    arguments: str = ""
    extra: JsonObject = field(default_factory=dict)
    """Fields of the server's own, such as Gemini's thought signature, which it wants back."""


@dataclass
class _Draft:
    """A reply while it streams."""

    text: str = ""
    calls: list[_DraftCall] = field(default_factory=list)
    ending: Ending | None = None
    usage: Usage = field(default_factory=Usage)

    def add(self, chunk: Any) -> str:
        if used := chunk.usage:
            cached = used.prompt_tokens_details and used.prompt_tokens_details.cached_tokens
            self.usage = Usage(used.prompt_tokens or 0, used.completion_tokens or 0, cached or 0)
        if not chunk.choices:
            return ""
        choice = chunk.choices[0]
        if choice.finish_reason and self.ending != "refusal":
            self.ending = _ENDINGS.get(choice.finish_reason, "complete")
        if (delta := choice.delta) is None:
            return ""
        if delta.refusal:
            self.ending = "refusal"
        for piece in delta.tool_calls or ():
            self._add_to_call(piece)
        text: str = delta.content or delta.refusal or ""
        self.text += text
        return text

    def _add_to_call(self, piece: Any) -> None:
        call = next((call for call in reversed(self.calls) if call.index == piece.index), None)
        # Some servers number every call 0, and only a new id tells them apart.
        named = piece.function and piece.function.name
        if call is None or (named and piece.id and piece.id != call.id):
            self.calls.append(call := _DraftCall(piece.id or "", piece.index))
        call.extra.update(piece.model_extra or {})
        if piece.function:
            call.name = piece.function.name or call.name
            arguments = piece.function.arguments or ""
            call.arguments += arguments if isinstance(arguments, str) else compact(arguments)

    def message(self) -> Message:
        calls: dict[str, ToolCall] = {}
        native = {}
        for call in self.calls:
            id = call.id if call.id and call.id not in calls else f"call_{os.urandom(6).hex()}"
            calls[id] = ToolCall(id, call.name, call.arguments)
            if call.extra:
                native[id] = call.extra
        return Message("assistant", self.text, tuple(calls.values()), native=native)
