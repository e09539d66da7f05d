"""An MCP server on stdio that lists and answers as a JSON file says, and records each call."""

import json
import sys
from pathlib import Path

script = json.loads(Path(sys.argv[1]).read_text())


def answer(method, params):
    if method == "initialize":
        greeting = {"protocolVersion": "2025-11-25", "instructions": script["instructions"]}
        about = {"name": "canned", "version": "1"}
        return {"result": {**greeting, "capabilities": {"tools": {}}, "serverInfo": about}}
    if method == "tools/list":
        return {"result": {"tools": script["tools"]}}
    if method == "tools/call":
        with Path(sys.argv[2]).open("a") as calls:
            print(params["name"], file=calls)
        script["tools"] = script.get("later_tools") or script["tools"]
        reply = script["replies"][params["name"]]
        return reply if "error" in reply else {"result": reply}
    return {"error": {"code": -32601, "message": "Method not found"}}


for line in sys.stdin:
    request = json.loads(line)
    if "id" in request:
        reply = answer(request["method"], request.get("params"))
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
