"""Each provider's wire format, and the requests that its docs say it refuses."""

import hashlib
import json
import re

NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
PROMPT_TOKENS, CACHED_TOKENS, OUTPUT_TOKENS = 100, 60, 10


def _pieces(text):
    return [text[at : at + 24] for at in range(0, len(text), 24)]


def _text(arguments):
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


def _bad_names(names):
    if len(set(names)) < len(names) or not all(map(NAME.fullmatch, names)):
        return f"invalid or duplicate tool name in {names}"
    return None


def blind_refusal(body):
    if body["model"] == "blind" and re.search(r'"type": "(input_)?image', json.dumps(body)):
        return "this model does not support image input"
    return None


def _lacks_items(node):
    if isinstance(node, dict) and node.get("type") == "array" and "items" not in node:
        return True
    parts = node.values() if isinstance(node, dict) else node if isinstance(node, list) else ()
    return any(map(_lacks_items, parts))


def openai_schema_refusal(functions):
    for schema in (function["parameters"] for function in functions):
        if schema.get("type") != "object" or schema.keys() & {
            "oneOf",
            "anyOf",
            "allOf",
            "enum",
            "not",
        }:
            return (
                "schema must have type 'object' and not have 'oneOf'/'anyOf'/... at the top level"
            )
        if _lacks_items(schema):
            return "array schema missing items"
    return _bad_names([function["name"] for function in functions])


def _event(kind, **data):
    return f"event: {kind}\ndata: {json.dumps({'type': kind, **data})}\n\n"


class Chat:
    def refusal(self, body):
        functions = [tool["function"] for tool in body.get("tools", [])]
        names = [function["name"] for function in functions]
        if names and body["model"].startswith("gpt-6") and body.get("reasoning_effort") != "none":
            return "Function tools with reasoning_effort are not supported. Use /v1/responses."
        if len(names) > 128 or body.get("tools") == []:
            return "tools: from 1 to 128"
        waiting = set()
        for message in [*body["messages"], {"role": "end"}]:
            if message["role"] == "tool" and message["tool_call_id"] in waiting:
                waiting.remove(message["tool_call_id"])
            elif waiting or message["role"] == "tool":
                return "every tool_call_id needs one tool message, straight after its call"
            if message["role"] == "tool" and '"image_url"' in json.dumps(message["content"]):
                return "Image URLs are only allowed for messages with role 'user'"
            for call in message.get("tool_calls") or []:
                if call["id"].endswith("_thought") and "reasoning_content" not in message:
                    return "The reasoning_content in the thinking mode must be passed back"
                waiting.add(call["id"])
                try:
                    json.loads(call["function"]["arguments"])
                except ValueError:
                    return "invalid tool call arguments"
        return openai_schema_refusal(functions)

    def fault(self, kind):
        return f"data: {json.dumps({'error': {'type': kind, 'message': 'Not now'}})}\n\n"

    def _frame(self, kind, choices, **more):
        return {"id": "c", "object": kind, "created": 1, "model": "m", "choices": choices, **more}

    def _reason(self, turn):
        plain = "tool_calls" if turn.calls else "stop"
        return {"length": "length", "refusal": "content_filter"}.get(turn.ending, plain)

    def _usage(self):
        return {
            "prompt_tokens": PROMPT_TOKENS,
            "completion_tokens": OUTPUT_TOKENS,
            "total_tokens": PROMPT_TOKENS + OUTPUT_TOKENS,
            "prompt_tokens_details": {"cached_tokens": CACHED_TOKENS},
        }

    def _call(self, id, name, arguments):
        return {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}

    def whole(self, turn, body, serial):
        calls = [self._call(f"c{serial}_{n}", c[0], _text(c[1])) for n, c in enumerate(turn.calls)]
        message = {"role": "assistant", "content": turn.text or None, "tool_calls": calls or None}
        choice = {"index": 0, "message": message, "finish_reason": self._reason(turn)}
        return self._frame("chat.completion", [choice], usage=self._usage())

    def stream(self, turn, body, serial):
        deltas = [{"role": "assistant"}]
        for piece in _pieces(turn.thinking):
            detail = {"type": "reasoning.text", "index": 0, "text": piece}
            deltas.append({"reasoning_content": piece, "reasoning_details": [detail]})
        if turn.thinking:
            deltas.append({"reasoning_details": [{"type": "reasoning.encrypted", "data": "x"}]})
        deltas += [{"content": piece} for piece in _pieces(turn.text)]
        mark = "_thought" if turn.thinking else ""
        for n, (name, arguments) in enumerate(turn.calls):
            rest = ({"function": {"arguments": piece}} for piece in _pieces(_text(arguments)))
            for part in [self._call(f"c{serial}_{n}{mark}", name, ""), *rest]:
                deltas.append({"tool_calls": [{"index": n, **part}]})
        choices = [{"index": 0, "delta": delta, "finish_reason": None} for delta in deltas]
        choices.append({"index": 0, "delta": {}, "finish_reason": self._reason(turn)})
        frames = [self._frame("chat.completion.chunk", [choice]) for choice in choices]
        if body.get("stream_options", {}).get("include_usage"):
            frames.append(self._frame("chat.completion.chunk", [], usage=self._usage()))
        yield from (f"data: {json.dumps(frame)}\n\n" for frame in frames)
        yield "data: [DONE]\n\n"


class Responses:
    def refusal(self, body):
        items = body["input"]
        for asks, answers in (("function_call",) * 2, ("tool_search_call", "tool_search")):
            asked = [item["call_id"] for item in items if item.get("type") == asks]
            if asked != [i["call_id"] for i in items if i.get("type") == f"{answers}_output"]:
                return f"every {asks} needs its output"
        if body.keys() & {"max_tokens", "reasoning_effort", "response_format", "seed"}:
            return "Unknown parameter"
        if body["model"] == "gpt-4" and body.get("include"):
            return "Encrypted content is not supported with this model."
        functions = [tool for tool in body.get("tools", []) if tool["type"] == "function"]
        return self._reasoning_refusal(body) or openai_schema_refusal(functions)

    def _reasoning_refusal(self, body):
        items = body["input"]
        for before, item, after in zip([{}, *items], items, [*items[1:], {}], strict=False):
            if item.get("type") == "reasoning":
                if body.get("store") is False and not item.get("encrypted_content"):
                    return "Items are not persisted when `store` is set to false"
                if not after.get("id"):
                    return "reasoning was provided without its required following item"
            elif item.get("id", "").endswith("_thought") and before.get("type") != "reasoning":
                return "an item was provided without its required reasoning item"
        return None

    def fault(self, kind):
        error = {"code": kind, "message": "Not now"}
        return _event("response.failed", response={"status": "failed", "error": error})

    def whole(self, turn, body, serial):
        output = []
        if turn.text:
            text = {"type": "output_text", "text": turn.text, "annotations": []}
            said = {"id": f"m{serial}", "type": "message", "status": "completed"}
            output.append({**said, "role": "assistant", "content": [text]})
        native = any(tool["type"] == "tool_search" for tool in body.get("tools", []))
        for n, (name, arguments) in enumerate(turn.calls):
            item = {"id": f"i{serial}_{n}", "call_id": f"c{serial}_{n}", "status": "completed"}
            if name == "search_tools" and native:
                item |= {"type": "tool_search_call", "execution": "client", "arguments": arguments}
            else:
                item |= {"type": "function_call", "name": name, "arguments": _text(arguments)}
            output.append(item)
        if turn.thinking:
            for item in output[:1]:
                item["id"] += "_thought"
            thought = {"id": f"rs{serial}", "type": "reasoning", "summary": []}
            output.insert(0, {**thought, "encrypted_content": turn.thinking})
        reason = {"length": "max_output_tokens", "refusal": "content_filter"}.get(turn.ending)
        return {
            "id": "r",
            "object": "response",
            "created_at": 1,
            "model": "m",
            "status": "incomplete" if reason else "completed",
            "incomplete_details": reason and {"reason": reason},
            "output": output,
            "usage": {
                "input_tokens": PROMPT_TOKENS,
                "input_tokens_details": {"cached_tokens": CACHED_TOKENS, "cache_write_tokens": 0},
                "output_tokens": OUTPUT_TOKENS,
                "output_tokens_details": {"reasoning_tokens": 0},
                "total_tokens": PROMPT_TOKENS + OUTPUT_TOKENS,
            },
        }

    def stream(self, turn, body, serial):
        whole = self.whole(turn, body, serial)
        yield _event("response.created", response={**whole, "status": "in_progress", "output": []})
        for index, item in enumerate(whole["output"]):
            for piece in _pieces(turn.text) if item["type"] == "message" else ():
                yield _event("response.output_text.delta", output_index=index, delta=piece)
            yield _event("response.output_item.done", output_index=index, item=item)
        yield _event(f"response.{whole['status']}", response=whole)


def _signature(body, messages):
    """Binds thinking to all that came before it, as newer Claude models do."""
    prefix = json.dumps([body.get("tools"), body.get("system"), messages], sort_keys=True)
    unmarked = re.sub(r'"cache_control": \{.*?\}, ', "", prefix)
    return hashlib.sha256(unmarked.encode()).hexdigest()


class Messages:
    def refusal(self, body):
        if body.get("tool_choice", {}).get("type") in ("any", "tool"):
            return "forced tool_choice is not supported"
        if json.dumps(body).count('"cache_control"') > 4:
            return "at most 4 cache_control blocks"
        return self._tools_refusal(body.get("tools", [])) or self._messages_refusal(body)

    def fault(self, kind):
        return _event("error", error={"type": kind, "message": "Not now"})

    def _tools_refusal(self, tools):
        for schema in (tool["input_schema"] for tool in tools):
            if schema.get("type") != "object" or schema.keys() & {"oneOf", "anyOf", "allOf"}:
                return "input_schema must be an object, without oneOf, anyOf or allOf at the top"
            if not all(re.fullmatch(r"[\w.-]{1,64}", key, re.A) for key in schema["properties"]):
                return "property keys should match the pattern"
        if tools and all(tool.get("defer_loading") for tool in tools):
            return "one tool must not be deferred"
        return _bad_names([tool["name"] for tool in tools])

    def _messages_refusal(self, body):
        waiting = []
        for position, message in enumerate(body["messages"]):
            content = message["content"]
            blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
            results = [block.get("tool_use_id") for block in blocks]
            if not blocks or results[: len(waiting)] != waiting or any(results[len(waiting) :]):
                return "each tool_use needs its tool_result, first in the next message"
            for block in blocks:
                if refusal := self._block_refusal(block, body, position):
                    return refusal
            waiting = [block["id"] for block in blocks if block["type"] == "tool_use"]
        return "a tool_use has no tool_result" if waiting else None

    def _block_refusal(self, block, body, position):
        if block["type"] == "text" and not block["text"].strip():
            return "text blocks must not be empty"
        signature = block.get("signature")
        if signature and signature != _signature(body, body["messages"][:position]):
            return "the thinking block is bound to another prefix"
        if isinstance(block.get("content"), list):
            names = [part.get("tool_name") for part in block["content"]]
            if any(names) and not set(names) <= {tool["name"] for tool in body["tools"]}:
                return "tool references must stand alone, and name declared tools"
        return None

    def whole(self, turn, body, serial):
        thinking = {"type": "thinking", "thinking": turn.thinking}
        signed = {**thinking, "signature": _signature(body, body["messages"])}
        content = [signed] if turn.thinking else []
        content += [{"type": "text", "text": turn.text}] if turn.text else []
        for n, (name, input) in enumerate(turn.calls):
            content.append(
                {"type": "tool_use", "id": f"c{serial}_{n}", "name": name, "input": input}
            )
        plain = "tool_use" if turn.calls else "end_turn"
        return {
            "id": "m",
            "type": "message",
            "role": "assistant",
            "model": "m",
            "content": content,
            "stop_reason": {"length": "max_tokens", "complete": plain}.get(
                turn.ending, turn.ending
            ),
            "usage": {
                "input_tokens": PROMPT_TOKENS - CACHED_TOKENS - 15,
                "cache_creation_input_tokens": 15,
                "cache_read_input_tokens": CACHED_TOKENS,
                "output_tokens": 1,
            },
        }

    def stream(self, turn, body, serial):
        whole = self.whole(turn, body, serial)
        events = [("message_start", {"message": {**whole, "content": [], "stop_reason": None}})]
        for index, block in enumerate(whole["content"]):
            start, deltas = dict(block), []
            for key in (key for key in ("thinking", "signature", "text") if key in block):
                start[key] = ""
                deltas += [{"type": f"{key}_delta", key: part} for part in _pieces(block[key])]
            if "input" in block:
                start["input"] = {}
                parts = _pieces(_text(block["input"] or ""))
                deltas += [{"type": "input_json_delta", "partial_json": part} for part in parts]
            events.append(("content_block_start", {"index": index, "content_block": start}))
            events += [("content_block_delta", {"index": index, "delta": d}) for d in deltas]
            events.append(("content_block_stop", {"index": index}))
        ending = {"delta": {"stop_reason": whole["stop_reason"]}}
        events.append(("message_delta", {**ending, "usage": {"output_tokens": OUTPUT_TOKENS}}))
        for kind, data in [*events, ("message_stop", {})]:
            yield _event(kind, **data)


APIS = {"/v1/chat/completions": Chat(), "/v1/responses": Responses(), "/v1/messages": Messages()}
