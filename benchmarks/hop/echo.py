"""An MCP server on stdio that costs next to nothing, in both eras.

Usage: python -S echo.py [TOOLS_FILE]. Every tool returns its `text` argument.
"""

import json
import sys
from pathlib import Path

ECHO = {
    "name": "echo",
    "description": "Return the text.",
    "inputSchema": {
        "type": "object",
        "properties": {
            "text": {"type": "string", "maxLength": 1000},
            "times": {"type": "integer", "minimum": 1},
        },
        "required": ["text"],
        "additionalProperties": False,
    },
    "annotations": {"readOnlyHint": True},
}
TOOLS = json.loads(Path(sys.argv[1]).read_text()) if sys.argv[1:] else [ECHO]
OFFER = {"capabilities": {"tools": {}}, "serverInfo": {"name": "echo", "version": "1"}}
CACHE = {"ttlMs": 3_600_000, "cacheScope": "public"}


def result_of(method, params):
    if method == "tools/call":
        return {"content": [{"type": "text", "text": params["arguments"]["text"]}]}
    if method == "tools/list":
        return {"tools": TOOLS, **CACHE}
    if method == "initialize":
        return {"protocolVersion": params["protocolVersion"], **OFFER}
    if method == "server/discover":
        return {"supportedVersions": ["2026-07-28"], **OFFER, **CACHE}
    return {} if method == "ping" else None


for line in sys.stdin:
    message = json.loads(line)
    if "id" in message:
        result = result_of(message["method"], message.get("params"))
        reply = {"jsonrpc": "2.0", "id": message["id"]}
        if result is None:
            reply["error"] = {"code": -32601, "message": "Method not found"}
        else:
            reply["result"] = {**result, "resultType": "complete"}
        sys.stdout.write(json.dumps(reply) + "\n")
        sys.stdout.flush()
