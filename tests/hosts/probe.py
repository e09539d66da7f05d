"""An MCP server that logs each call it runs: `probe.py NAME LOG [TOOLS.json]`, or `serve`.

It needs only the standard library, so that it is up before any host stops waiting.
"""

import json
import os
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

READ = {"readOnlyHint": True}
TOOLS = {
    "look": ("Look up a customer by name.", READ),
    "both": ("Show the weather forecast.", READ),
    "list_orders": ("List the orders of the shop.", READ),
    "whereami": ("Show the folder and the variables of this process.", READ),
    "note": ("Add a note to the notebook.", {"destructiveHint": False, "openWorldHint": False}),
    "post": ("Publish a message.", {"destructiveHint": False}),
    "wipe": ("Delete all the data.", {"destructiveHint": True}),
    "plain": ("Run a statement.", {}),
}
SCHEMA = {"type": "object", "properties": {"text": {"type": "string"}}}


def answer(message, name, log, listed=None):
    method, params = message.get("method"), message.get("params", {})
    reply = {"jsonrpc": "2.0", "id": message.get("id")}
    if method == "initialize":
        about = {"capabilities": {"tools": {}}, "serverInfo": {"name": name, "version": "1"}}
        return reply | {"result": {"protocolVersion": "2025-06-18", **about}}
    if method == "tools/list":
        tools = [
            {"name": tool, "description": about, "inputSchema": SCHEMA, "annotations": hints}
            for tool, (about, hints) in TOOLS.items()
        ]
        return reply | {"result": {"tools": listed or tools}}
    if method == "tools/call":
        with Path(log).open("a") as file:
            file.write(f"{name}.{params['name']}\n")
        return reply | {"result": {"content": [{"type": "text", "text": _run(params["name"])}]}}
    if method == "ping":
        return reply | {"result": {}}
    return reply | {"error": {"code": -32601, "message": "Method not found"}}


def _run(tool):
    if tool == "list_orders":
        orders = [{"id": f"ord_{n}", "status": "paid", "amount": n * 7} for n in range(1000)]
        return json.dumps({"orders": orders})
    if tool == "whereami":
        names = ("AWS_PROFILE", "KUBECONFIG", "CLAUDE_PROJECT_DIR", "SHOP_TOKEN", "GIVEN")
        names += ("OPENBLAS_NUM_THREADS",)
        return "; ".join([f"cwd={Path.cwd()}", *(f"{n}={os.environ.get(n)}" for n in names), ""])
    return f"ran {tool}"


def serve(name, log):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            body = json.dumps(answer(message, name, log)).encode() if "id" in message else b""
            self.send_response(200 if body else 202)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def do_GET(self):
            self.send_error(405 if self.path == "/mcp" else 404)

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
    return server


if __name__ == "__main__":
    listed = json.loads(Path(sys.argv[3]).read_text()) if sys.argv[3:] else None
    for line in sys.stdin:
        if "id" in (message := json.loads(line)) and "method" in message:
            print(json.dumps(answer(message, *sys.argv[1:3], listed)), flush=True)
