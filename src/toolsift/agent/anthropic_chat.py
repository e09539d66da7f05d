"""Anthropic's Messages API."""

from dataclasses import dataclass, field
from typing import Any

from toolsift.agent.chat import (
    Ending,
    Message,
    OnText,
    Prompt,
    Reply,
    ToolCall,
    UnusableReply,
    Usage,
)
from toolsift.agent.endpoint import Adapter, Endpoint
from toolsift.agent.schemas import anthropic_tool
from toolsift.base.jsonvalue import JsonObject, compact, digest
from toolsift.catalog.providers import RULES

_ENDINGS: dict[str, Ending] = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "refusal",
}
_CACHED = {"cache_control": {"type": "ephemeral"}}
_THINKING = ("thinking", "redacted_thinking")
_DELTA_FIELDS = {
    "text_delta": "text",
    "input_json_delta": "partial_json",
    "thinking_delta": "thinking",
    "signature_delta": "signature",
}


class AnthropicChat(Adapter):
    """Never forces `tool_choice`, which newer models refuse."""

    rules = RULES["anthropic"]

    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint, endpoint.connect("AsyncAnthropic"))

    async def _stream(self, prompt: Prompt, on_text: OnText) -> Reply:
        turns, prefix = _turns(prompt)
        body = self._endpoint.with_options(self._body(prompt, turns))
        draft = _Draft()
        # Raw events: the SDK's own accumulator mends cut JSON, which would hide the cut.
        async with await self._client.messages.create(**body) as stream:
            async for event in stream:
                on_text(draft.add(event))
        if draft.stop_reason is None:
            raise self._endpoint.unfinished()
        if draft.stop_reason == "schema_enforcement_failed":
            raise UnusableReply(f"The reply of {self.name} did not keep to its schema. Try again.")
        return Reply(
            draft.message(prefix), _ENDINGS.get(draft.stop_reason, "complete"), draft.usage()
        )

    def _body(self, prompt: Prompt, turns: list[JsonObject]) -> JsonObject:
        # One marker ends what every request shares; the other moves with the conversation.
        turns[-1]["content"][-1] |= _CACHED
        body: JsonObject = {
            "model": self.name,
            "max_tokens": prompt.max_tokens,
            "messages": turns,
            "stream": True,
        }
        if self._endpoint.effort:
            body["output_config"] = {"effort": self._endpoint.effort}
        if prompt.system:
            body["system"] = [{"type": "text", "text": prompt.system, **_CACHED}]
        if prompt.tools:
            body["tools"] = [anthropic_tool(definition) for definition in prompt.tools]
        if prompt.schema is not None:
            import anthropic

            try:
                schema = anthropic.transform_schema(prompt.schema)
            except (ValueError, AssertionError):
                return body  # It has no strict form. The prompt states it, and the caller checks.
            body.setdefault("output_config", {})["format"] = {
                "type": "json_schema",
                "schema": schema,
            }
        return body


def _turns(prompt: Prompt) -> tuple[list[JsonObject], str]:
    """The messages, and a digest of all that a reply to them would follow.

    A thinking block is bound to its prefix, so it is left out once that has changed.
    """
    turns: list[JsonObject] = []
    prefix = digest([prompt.system, prompt.tools])
    for message in prompt.messages:
        blocks = _blocks(message)
        if message.native.get("prefix") == prefix:
            blocks = [dict(block) for block in message.native["blocks"]]
        prefix = digest([prefix, blocks])
        role = "assistant" if message.role == "assistant" else "user"
        if turns and turns[-1]["role"] == role:
            turns[-1]["content"] += blocks
        elif blocks:
            turns.append({"role": role, "content": blocks})
    return turns, prefix


def tool_result(message: Message) -> JsonObject:
    content = _content(message) if message.images else message.text
    result = {"type": "tool_result", "tool_use_id": message.call_id, "content": content}
    return {**result, "is_error": message.is_error}


def _blocks(message: Message) -> list[JsonObject]:
    if message.role == "tool":
        return [tool_result(message)]
    return [*_content(message), *map(_tool_use, message.calls)]


def _content(message: Message) -> list[JsonObject]:
    blocks: list[JsonObject] = (
        [{"type": "text", "text": message.text}] if message.text.strip() else []
    )
    for image in message.images:
        kind, _, data = image.removeprefix("data:").partition(";base64,")
        blocks.append(
            {"type": "image", "source": {"type": "base64", "media_type": kind, "data": data}}
        )
    return blocks


def _tool_use(call: ToolCall) -> JsonObject:
    input = call.replayable_arguments
    return {"type": "tool_use", "id": call.id, "name": call.name, "input": input}


def _call(block: JsonObject) -> ToolCall:
    arguments = block.get("partial_json") or compact(block.get("input") or {})
    return ToolCall(block["id"], block["name"], arguments)


@dataclass
class _Draft:
    """A reply while it streams."""

    blocks: dict[int, JsonObject] = field(default_factory=dict)
    counts: dict[str, int] = field(default_factory=dict)
    stop_reason: str | None = None

    def add(self, event: Any) -> str:
        if event.type == "message_start":
            self._count(event.message.usage)
        elif event.type == "message_delta":
            self._count(event.usage)
            self.stop_reason = event.delta.stop_reason or "end_turn"
        elif event.type == "content_block_start":
            self.blocks[event.index] = event.content_block.to_dict(exclude_none=True)
        elif event.type == "content_block_delta" and event.delta.type in _DELTA_FIELDS:
            key, block = _DELTA_FIELDS[event.delta.type], self.blocks.get(event.index, {})
            piece: str = getattr(event.delta, key) or ""
            block[key] = block.get(key, "") + piece
            return piece if key == "text" else ""
        return ""

    def _count(self, usage: Any) -> None:
        stated = usage.to_dict() if usage else {}
        self.counts |= {key: count for key, count in stated.items() if isinstance(count, int)}

    def usage(self) -> Usage:
        fresh, written, read, output = (
            self.counts.get(f"{kind}_tokens", 0)
            for kind in ("input", "cache_creation_input", "cache_read_input", "output")
        )
        return Usage(fresh + written + read, output, read)

    def message(self, prefix: str) -> Message:
        text, calls, replayed = "", [], []
        for block in self.blocks.values():
            if block["type"] == "tool_use":
                calls.append(_call(block))
                replayed.append(_tool_use(calls[-1]))
            elif block["type"] == "text":
                text += block.get("text", "")
                replayed += _blocks(Message("assistant", block.get("text", "")))
            elif block["type"] in _THINKING and (block.get("signature") or block.get("data")):
                replayed.append(block)
        thought = any(block["type"] in _THINKING for block in replayed)
        native = {"prefix": prefix, "blocks": replayed} if thought else {}
        return Message("assistant", text, tuple(calls), native=native)
