"""A scripted model that speaks the four APIs of the real hosts, on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Model(ThreadingHTTPServer):
    """Makes the calls of `script`, one a turn. The number of results in a request is the step.

    A call is a tool's name with its arguments, or a function from the results so far to that.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.play([])
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def play(self, script):
        self.script, self.requests, self.results = script, [], []

    def reply(self, path, request):
        results_in, events = next(api for mark, api in _APIS.items() if mark in path)
        if not _offers_tools(request):  # A side request, such as for the chat's title.
            return events(None, 0)
        self.requests.append(request)
        self.results = [_text(result) for result in results_in(request)]
        step = len(self.results)
        call = self.script[step] if step < len(self.script) else None
        return events(call(self.results) if callable(call) else call, step)

    def listed(self):
        """The names of the tools in the first request."""
        first = self.requests[0]
        added = [one for one in first.get("input", ()) if one.get("type") == "additional_tools"]
        return set(_names([first.get("tools", []), added]))


def _offers_tools(request):
    return bool(request.get("tools")) or "input" in request


def _names(value, namespace=""):
    if isinstance(value, list):
        return [name for one in value for name in _names(one, namespace)]
    for key in ("tools", "functionDeclarations", "function"):
        if key in value:
            is_server = value.get("name", "").startswith("mcp__")
            return _names(value[key], f"{value['name']}__" if is_server else "")
    return [namespace + value["name"]] if "name" in value else []


def _text(value):
    if isinstance(value, list):
        return "\n".join(map(_text, value))
    if isinstance(value, dict):
        return _text([value[key] for key in ("text", "output", "error") if key in value])
    return str(value)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if "count" in self.path.lower() or not any(mark in self.path for mark in _APIS):
            return self.send_error(404)
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in self.server.reply(self.path, request):
            name = f"event: {event['type']}\n" if "type" in event and event != "[DONE]" else ""
            data = event if event == "[DONE]" else json.dumps(event)
            self.wfile.write(f"{name}data: {data}\n\n".encode())
        return None

    def log_message(self, *_):
        pass


def _anthropic_results(request):
    blocks = [
        b for m in request["messages"] if isinstance(m["content"], list) for b in m["content"]
    ]
    return [block.get("content", "") for block in blocks if block["type"] == "tool_result"]


def _anthropic_events(call, step):
    block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "done"}
    if call:
        block = {"type": "tool_use", "id": f"toolu_{step}", "name": call[0], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call[1])}
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {
        "id": f"msg_{step}",
        "role": "assistant",
        "model": "m",
        "content": [],
        "usage": usage,
    }
    ending = {"stop_reason": "tool_use" if call else "end_turn"}
    return [
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": ending, "usage": usage},
        {"type": "message_stop"},
    ]


def _responses_results(request):
    return [one["output"] for one in request["input"] if one.get("type", "").endswith("_output")]


def _responses_events(call, step):
    text = [{"type": "output_text", "text": "done"}]
    item = {"type": "message", "role": "assistant", "content": text}
    if call and isinstance(call[1], str):
        item = {"type": "custom_tool_call", "namespace": "functions", "name": call[0]}
        item |= {"call_id": f"call_{step}", "input": call[1]}
    elif call:
        server, _, name = call[0].removeprefix("mcp__").partition("__")
        item = {"type": "function_call", "namespace": f"mcp__{server}", "name": name}
        item |= {"call_id": f"call_{step}", "arguments": json.dumps(call[1])}
    return [
        {"type": "response.created", "response": {"id": f"r{step}"}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": f"r{step}"}},
    ]


def _chat_results(request):
    return [message["content"] for message in request["messages"] if message["role"] == "tool"]


def _chat_events(call, step):
    delta = {"role": "assistant", "content": "done"}
    if call:
        function = {"name": call[0], "arguments": json.dumps(call[1])}
        one = {"index": 0, "id": f"call_{step}", "type": "function", "function": function}
        delta = {"role": "assistant", "tool_calls": [one]}
    chunk = {"id": f"c{step}", "object": "chat.completion.chunk", "model": "m"}
    last = {"index": 0, "delta": {}, "finish_reason": "tool_calls" if call else "stop"}
    usage = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
    return [
        chunk | {"choices": [{"index": 0, "delta": delta}]},
        chunk | {"choices": [last], "usage": usage},
        "[DONE]",
    ]


def _gemini_results(request):
    parts = [part for content in request["contents"] for part in content["parts"]]
    return [part["functionResponse"]["response"] for part in parts if "functionResponse" in part]


def _gemini_events(call, step):
    part = {"functionCall": {"name": call[0], "args": call[1]}} if call else {"text": "done"}
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    return [{"candidates": [candidate], "usageMetadata": {"totalTokenCount": 2}}]


_APIS = {
    "/v1/messages": (_anthropic_results, _anthropic_events),
    "/v1/responses": (_responses_results, _responses_events),
    "/v1/chat/completions": (_chat_results, _chat_events),
    ":streamGenerateContent": (_gemini_results, _gemini_events),
}
