"""An MCP server that commits the fault which each call names, and keeps a ledger of its calls.

Usage: python -S server.py FOLDER legacy|modern|http. `http` prints its port.
A call's tag goes into FOLDER/ledger before anything else happens, so the ledger outlives a crash.
"""

import json
import os
import sys
import threading
import time

META = "io.modelcontextprotocol/"
LATE_SECONDS = 2.3
"""Just past the gateway's timeout."""
FOLDER, KIND = sys.argv[1:]
LEDGER = os.open(f"{FOLDER}/ledger", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
SCHEMA = {
    "type": "object",
    "properties": {"tag": {"type": "string"}, "fault": {"type": "string"}},
    "required": ["tag"],
}


class State:
    changes = 0
    sessions = 0


def tool(name, about, *, read):
    hints = {"readOnlyHint": read, "destructiveHint": False}
    return {"name": name, "description": about, "inputSchema": SCHEMA, "annotations": hints}


def tools():
    """`fickle` comes, is reworded and goes. Each change also brings a name never seen before."""
    listed = [tool("read", "Read.", read=True), tool("write", "Write.", read=False)]
    if State.changes % 3 != 2:
        listed.append(tool("fickle", f"Write, version {State.changes}.", read=False))
    return [*listed, tool(f"new_{os.getpid()}_{State.changes}", "New.", read=True)]


def line(**message):
    return json.dumps({"jsonrpc": "2.0", **message})


def answer(message, text):
    result = {"content": [{"type": "text", "text": text}], "resultType": "complete"}
    return line(id=message["id"], result=result)


def is_first_time(tag):
    try:
        os.close(os.open(f"{FOLDER}/once-{tag}", os.O_CREAT | os.O_EXCL))
    except FileExistsError:
        return False
    return True


def start_call(message, send):
    """Take effect, say so, and return the tag and the fault. A call sent again is spared it."""
    params = message["params"]
    tag, fault = params["arguments"]["tag"], params["arguments"].get("fault")
    os.write(LEDGER, f"{tag}\n".encode())
    if fault:
        progress = {"progressToken": params["_meta"]["progressToken"], "progress": 1}
        send(line(method="notifications/progress", params={**progress, "message": tag}))
    return tag, fault if fault and is_first_time(tag) else None


def chatter(message, fault, tag, send, listening=None):
    """The faults that end in an answer. Returns that answer."""
    if fault == "change":
        State.changes += 1
        mark = {} if listening is None else {"_meta": {META + "subscriptionId": listening}}
        send(line(method="notifications/tools/list_changed", params=mark))
    elif fault == "notices":
        for count in range(200):
            send(line(method="notifications/message", params={"level": "info", "data": count}))
    elif fault == "large":
        return answer(message, "\n".join(f"{tag} line {count}" for count in range(5000)))
    elif fault == "error":
        return line(id=message["id"], error={"code": -32000, "message": f"{tag} went wrong"})
    return answer(message, tag)


def own_result(message):
    offer = {"capabilities": {"tools": {"listChanged": True}}}
    cache = {"ttlMs": 0, "cacheScope": "public", "resultType": "complete"}
    info = {"protocolVersion": "2025-11-25", "serverInfo": {"name": "faults", "version": "1"}}
    results = {
        "initialize": {**offer, **info},
        "server/discover": {**offer, **cache, "supportedVersions": ["2026-07-28"]},
        "tools/list": {"tools": tools(), **cache},
    }
    return line(id=message["id"], result=results.get(message["method"], {}))


class Stdio:
    def __init__(self):
        self.lock = threading.Lock()
        self.listening = None

    def send(self, text, end="\n"):
        with self.lock:
            sys.stdout.write(text + end)
            sys.stdout.flush()

    def run(self):
        for message in map(json.loads, sys.stdin):
            if message["method"] == "tools/call":
                self.call(message)
            elif message["method"] == "subscriptions/listen":
                self.listening = message["id"]
                params = {**message["params"], "_meta": {META + "subscriptionId": message["id"]}}
                self.send(line(method="notifications/subscriptions/acknowledged", params=params))
            elif "id" in message:
                self.send(own_result(message))
        os._exit(0)

    def call(self, message):
        tag, fault = start_call(message, self.send)
        reply = chatter(message, fault, tag, self.send, self.listening)
        if fault in ("crash", "torn", "orphan"):
            if fault == "orphan" and os.fork() == 0:
                os.setsid()
                time.sleep(300)
            self.send(reply[:40] if fault == "torn" else "", end="")
            os._exit(3)
        if fault == "freeze":
            time.sleep(300)
        elif fault in ("slow", "late"):
            threading.Timer(0.02 if fault == "slow" else LATE_SECONDS, self.send, [reply]).start()
        elif fault == "junk":
            sys.stderr.write("e" * 200_000)
            self.send("downloading... {\n" * 2000 + reply)
        elif fault == "twice":
            self.send("\n".join([reply, reply, answer({"id": "nobody"}, "<stray>")]))
        elif fault != "hang":
            self.send(reply)


def serve_http():
    from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def log_message(self, *_):
            pass

        def respond(self, status, *messages, torn=False):
            body = "".join(f"data: {message}\n\n" for message in messages).encode()
            self.send_response(status)
            self.send_header("content-type", "text/event-stream")
            self.send_header("content-length", len(body))
            self.send_header("mcp-session-id", State.sessions)
            self.end_headers()
            self.wfile.write(body[:-20] if torn else body)

        def do_GET(self):
            self.respond(405)

        do_DELETE = do_GET

        def do_POST(self):
            message = json.loads(self.rfile.read(int(self.headers["content-length"])))
            if self.headers.get("mcp-session-id", str(State.sessions)) != str(State.sessions):
                self.respond(404)
            elif message["method"] == "tools/call":
                self.call(message)
            elif "id" in message:
                self.respond(200, own_result(message))
            else:
                self.respond(202)

        def call(self, message):
            events = []
            tag, fault = start_call(message, events.append)
            events.append(chatter(message, fault, tag, events.append))
            time.sleep({"slow": 0.02, "late": LATE_SECONDS}.get(fault, 0))
            self.close_connection = fault in ("cut", "torn")
            if fault == "status":
                self.respond(503)
            elif fault != "cut":
                self.respond(200, *events, torn=fault == "torn")
            State.sessions += fault == "forget"

    class Server(ThreadingHTTPServer):
        request_queue_size = 256

        def handle_error(self, *_):
            """The gateway hangs up on a late answer."""

    server = Server(("127.0.0.1", 0), Handler)
    print(server.server_port, flush=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    sys.stdin.read()


serve_http() if KIND == "http" else Stdio().run()
