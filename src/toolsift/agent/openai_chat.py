"""OpenAI's Chat Completions, which Ollama, llama.cpp, vLLM and OpenRouter speak too."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

from toolsift.agent.chat import Ending, Message, OnText, Prompt, Reply, ToolCall, Usage
from toolsift.agent.endpoint import Adapter, Endpoint
from toolsift.agent.openai_responses import OpenAIResponses
from toolsift.agent.schemas import chat_tool
from toolsift.base.jsonvalue import JsonObject, as_object, compact, digest
from toolsift.catalog.providers import RULES

_ENDINGS: dict[str, Ending] = {"length": "length", "content_filter": "refusal"}
# Where compatible servers put reasoning. DeepSeek and OpenRouter refuse a history without it.
_REASONING = ("reasoning_content", "reasoning", "reasoning_details", "thinking_blocks")


class OpenAIChat(Adapter):
    rules = RULES["openai"]

    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint, endpoint.connect("AsyncOpenAI"))
        self._hosted = endpoint.host.endswith((".openai.com", ".azure.com"))
        self._successor: OpenAIResponses | None = None

    async def _stream(self, prompt: Prompt, on_text: OnText) -> Reply:
        import openai

        if self._successor:
            return await self._successor._stream(prompt, on_text)
        try:
            opened = await self._client.chat.completions.create(**self.body(prompt))
        except (openai.BadRequestError, openai.NotFoundError) as error:
            # OpenAI's own refusal, through Azure or a proxy, names the API that the model needs.
            if "v1/responses" not in error.message:
                raise
            self._successor = OpenAIResponses(self._endpoint, self._client)
            return await self._stream(prompt, on_text)
        draft = _Draft()
        async with opened as stream:
            async for chunk in stream:
                on_text(draft.add(chunk))
        if draft.ending is None:
            raise self._endpoint.unfinished()
        return Reply(draft.message(), draft.ending, draft.usage)

    def body(self, prompt: Prompt) -> JsonObject:
        system = [{"role": "system", "content": prompt.system}] if prompt.system else []
        body: JsonObject = {
            "model": self.name,
            "messages": [*system, *chat_messages(prompt.messages)],
            "stream": True,
            "stream_options": {"include_usage": True},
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
        if self._endpoint.effort:
            body["reasoning_effort"] = self._endpoint.effort
        return self._endpoint.with_options(body)


def chat_messages(messages: Sequence[Message]) -> list[JsonObject]:
    """Only a user's message takes images, so those of a turn's results follow in one."""
    written: list[JsonObject] = []
    for are_results, group in groupby(messages, lambda message: message.role == "tool"):
        turn = list(group)
        written += map(_message, turn)
        images = tuple(image for message in turn for image in message.images)
        if are_results and images:
            written.append(_message(Message("user", "The images of those results:", images=images)))
    return written


def _message(message: Message) -> JsonObject:
    if message.role == "tool":
        return {"role": "tool", "tool_call_id": message.call_id, "content": message.text}
    if message.images:
        images = [{"type": "image_url", "image_url": {"url": image}} for image in message.images]
        return {"role": "user", "content": [{"type": "text", "text": message.text}, *images]}
    reasoning = {key: message.native[key] for key in _REASONING if key in message.native}
    if not message.calls:
        return {"role": message.role, "content": message.text, **reasoning}
    calls = [
        {
            "id": call.id,
            "type": "function",
            "function": {"name": call.name, "arguments": compact(call.replayable_arguments)},
            **message.native.get(call.id, {}),
        }
        for call in message.calls
    ]
    return {"role": "assistant", "content": message.text or None, "tool_calls": calls, **reasoning}


def _add_reasoning(whole: JsonObject, key: str, piece: Any) -> None:
    """Text comes in pieces, and so does each block of a list. Encrypted blocks come whole."""
    if isinstance(piece, str):
        whole[key] = whole.get(key, "") + piece
    for block in map(as_object, piece) if isinstance(piece, list) else ():
        blocks = whole.setdefault(key, [])
        last = blocks[-1] if blocks else {}
        same = all(last.get(name) == block.get(name) for name in ("type", "index"))
        if not (blocks and same) or "data" in block or last.get("signature"):
            blocks.append(dict(block))
            continue
        for name, value in block.items():
            is_text = name in ("text", "summary", "thinking")
            last[name] = (
                (last.get(name) or "") + (value or "")
                if is_text
                else value or last.get(name, value)
            )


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
    reasoning: JsonObject = field(default_factory=dict)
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
        for key in _REASONING:
            _add_reasoning(self.reasoning, key, getattr(delta, key, None))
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
        native = dict(self.reasoning)
        for call in self.calls:
            id = call.id if call.id and call.id not in calls else f"call_{os.urandom(6).hex()}"
            calls[id] = ToolCall(id, call.name, call.arguments)
            if call.extra:
                native[id] = call.extra
        return Message("assistant", self.text, tuple(calls.values()), native=native)
