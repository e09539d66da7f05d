"""A model server that plays a script, in OpenAI's and Anthropic's formats, over real HTTP.

    with ScriptedEndpoint(call("shop__get_order", id="1"), say("It is paid.")) as endpoint:
        model = endpoint.model("anthropic")        # or: --base-url endpoint.url + "/v1"

A step is a `Turn`, a `Failure`, or a function from the request's body to one of them. The last
step repeats. A request that the provider is known to refuse gets a 400.
"""

import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.agent import formats
from toolsift.agent.models import chat_model


@dataclass
class Turn:
    text: str = ""
    calls: list = field(default_factory=list)
    """Pairs of a name and arguments: an object, or text to send as it is."""
    ending: str = "complete"
    thinking: str = ""
    hang_up: bool = False
    fault: str = ""
    """The type of an error that breaks into the stream, before its last events."""


@dataclass
class Failure:
    status: int
    message: str = "scripted"


def say(text, **more):
    return Turn(text if isinstance(text, str) else json.dumps(text), **more)


def call(tool, /, **arguments):
    return Turn(calls=[(tool, arguments)])


def through(tool, /, **arguments):
    return call("call_tool", name=tool, arguments=arguments)


class ScriptedEndpoint:
    def __init__(self, *steps):
        self.play(*steps)

    def play(self, *steps):
        self.steps, self.requests = list(steps), []
        return self

    def __enter__(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.endpoint = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self._server.shutdown()
        self._server.server_close()

    def base_url(self, provider="openai"):
        return self.url if provider == "anthropic" else f"{self.url}/v1"

    def model(self, provider="openai", name="scripted", **options):
        return chat_model(f"{provider}:{name}", base_url=self.base_url(provider), **options)

    def next_step(self, body):
        step = self.steps[min(len(self.requests), len(self.steps) - 1)]
        self.requests.append(body)
        return step(body) if callable(step) else step

    def sent(self, position=-1):
        """One request as text, to look for words in."""
        return json.dumps(self.requests[position], ensure_ascii=False).replace('\\"', '"')


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        api = formats.APIS.get(self.path.partition("?")[0])
        endpoint = self.server.endpoint
        if api is None:
            step = Failure(404)
        elif refusal := formats.blind_refusal(body) or api.refusal(body):
            step = Failure(400, refusal)
        else:
            step = endpoint.next_step(body)
        if isinstance(step, Failure):
            error = {"type": "error", "error": {"type": "api_error", "message": step.message}}
            return self._send(step.status, "application/json", json.dumps(error))
        serial = len(endpoint.requests)
        if not body.get("stream"):
            return self._send(200, "application/json", json.dumps(api.whole(step, body, serial)))
        events = list(api.stream(step, body, serial))
        if step.fault:
            events = [*events[:-3], api.fault(step.fault)]
        return self._send(200, "text/event-stream", "".join(events[: 2 if step.hang_up else None]))

    def _send(self, status, content_type, text):
        try:
            self.send_response(status)
            self.send_header("content-type", content_type)
            self.send_header("retry-after-ms", "1")
            self.end_headers()
            self.wfile.write(text.encode())
        except ConnectionError:
            pass  # The run was stopped, and its client has left.

    def log_message(self, *arguments):
        pass
