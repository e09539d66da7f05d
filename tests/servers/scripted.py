"""An MCP server on stdio that misbehaves to order. Standard library only, so it starts at once.

Usage: python -S scripted.py OPTIONS_AS_JSON. `tests.servers.scripted_entry` builds the command.

Options:
    era           "legacy" (default), "modern" or "both"
    revision      what `initialize` answers
    tools         definitions to list in place of the built-in tools; a call to one echoes
    extra_tools   definitions to list after the built-in tools
    file          a JSON file of further options, read again at every start and listing
    record        a file that gets a JSON line for each start and each message received
    page_size     entries on each page; `last_cursor` is put on the last one
    probe         what a legacy server does with `server/discover`: "error", "silent", "crash",
                  "deaf" (stops reading) or "noisy" (fills stderr first)
    start_delay, start_stderr, exit_at_start, junk, stubborn (ignores SIGTERM and end of input)
    list_changed  false to declare no notices; `ttl_ms`; `restless` announces after each listing
    fail          {method: "error" | "hang" | the error to send}
    extras        true to offer prompts, resources and completion; `instructions`
    prompts, resources, resourceTemplates    entries to list in place of the built-in ones
    roots         "once" asks for them after `initialized`; "follow" also after each change
    view          the HTML of any `ui://` resource, none of which is listed

A further tool, `job`, runs as a task: see `tool_job`.
A further tool, `hang_up`, ends every listen stream. It is listed only through `extra_tools`.
"""

import itertools
import json
import os
import signal
import sys
import threading
import time

META = "io.modelcontextprotocol/"
MODERN = "2026-07-28"
READ = {"readOnlyHint": True}
WRITE = {"readOnlyHint": False, "destructiveHint": False}
BUILT_IN = {
    "echo": ("Return the arguments as they came.", READ),
    "write": ("Record a note.", WRITE),
    "reply": ("Return `result` as the whole result, or `error` as a JSON-RPC error.", READ),
    "sleep": ("Wait for `seconds`, in `steps` that each report progress.", READ),
    "hang": ("Never answer. With `freeze`, stop reading too.", READ),
    "hang_write": ("Take effect and never answer.", WRITE),
    "crash": ("Exit before answering; only the first time if `once` names a file.", READ),
    "crash_write": ("Take effect, then exit before answering.", WRITE),
    "flood": ("Write `stderr` bytes, `junk` lines and `logs` notices, then `size` bytes.", READ),
    "change": ("Add the tool `add` or remove the tool `remove`, and announce it.", WRITE),
    "ask": ("Put the request `method` with `params` to the client, after `delay`.", READ),
    "log": ("Send a log message with `text` at each of `levels`, after `delay`.", READ),
    "touch": ("Announce that the resource `uri` was updated.", READ),
    "about": ("Return the process id, environment, folder and client capabilities.", READ),
    "spawn": ("Start a worker, in its own session with `detach`, and return its id.", READ),
}
QUESTION = {
    "message": "Which colour?",
    "requestedSchema": {"type": "object", "properties": {"colour": {"type": "string"}}},
}


class Refused(Exception):
    pass


def text(value):
    shown = value if isinstance(value, str) else json.dumps(value)
    return {"content": [{"type": "text", "text": shown}]}


def forever():
    threading.Event().wait()


class Server:
    def __init__(self, options):
        self.given = options
        self.lock = threading.Lock()
        self.ids = itertools.count(1)
        self.answers = {}
        self.streams = {}
        self.subscribed = set()
        self.added, self.removed = {}, set()
        self.capabilities = None
        self.roots, self.tasks = None, {}
        self.read_options()

    def read_options(self):
        self.options = dict(self.given)
        if os.path.exists(self.given.get("file", "")):  # noqa: PTH110
            with open(self.given["file"]) as file:  # noqa: PTH123
                self.options.update(json.load(file))

    def record(self, event):
        if path := self.options.get("record"):
            with self.lock, open(path, "a") as file:  # noqa: PTH123
                file.write(json.dumps(event) + "\n")

    def write(self, line):
        with self.lock:
            sys.stdout.write(line + "\n")
            sys.stdout.flush()

    def send(self, **message):
        if self.options.get("junk"):
            self.write("Server is running on stdio {")
        self.write(json.dumps({"jsonrpc": "2.0", **message}))

    def announce(self, method, wanted, **params):
        if self.capabilities is not None:
            self.send(method=method, params=params)
        for stream, notices in list(self.streams.items()):
            if wanted(notices):
                self.send(
                    method=method, params={**params, "_meta": {META + "subscriptionId": stream}}
                )

    def tools_changed(self):
        self.announce("notifications/tools/list_changed", lambda n: n.get("toolsListChanged"))

    def run(self):
        self.record({"method": "start", "pid": os.getpid()})
        if self.options.get("stubborn"):
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
        print(self.options.get("start_stderr", ""), end="", file=sys.stderr, flush=True)
        if "exit_at_start" in self.options:
            os._exit(self.options["exit_at_start"])
        time.sleep(self.options.get("start_delay", 0))
        for line in sys.stdin:
            message = json.loads(line)
            self.record(message)
            self.receive(message)
        if self.options.get("stubborn"):
            forever()
        os._exit(0)

    def receive(self, message):
        method, params = message.get("method"), message.get("params") or {}
        asks_on = ["notifications/initialized", "notifications/roots/list_changed"]
        if method in asks_on[: {"once": 1, "follow": 2}.get(self.options.get("roots"), 0)]:
            self.send(id="roots", method="roots/list")
        elif message.get("id") == "roots":
            self.roots = message["result"]["roots"]
        elif method is None:
            self.answers[message["id"]].update(message)
            self.answers[message["id"]]["done"].set()
        elif method == "notifications/cancelled":
            self.streams.pop(params["requestId"], None)
        elif "id" not in message or self.options.get("fail", {}).get(method) == "hang":
            pass
        elif (
            method == "tools/call" and params["name"] not in ("echo", "write")
        ) or method == "tasks/result":
            if params.get("arguments", {}).get("freeze"):
                forever()
            threading.Thread(target=self.answer, args=(message,), daemon=True).start()
        else:
            self.answer(message)

    def answer(self, message):
        params = message.get("params") or {}
        modern = META + "protocolVersion" in params.get("_meta", {})
        try:
            result = self.handle(message["method"], params, message["id"], modern)
        except Refused as refusal:
            self.send(id=message["id"], error=refusal.args[0])
            return
        if result is not None:
            stamp = {"resultType": "complete"} if modern else {}
            self.send(id=message["id"], result={**stamp, **result})
        if message["method"] == "tools/list" and self.options.get("restless"):
            self.tools_changed()

    def handle(self, method, params, request_id, modern):
        era = self.options.get("era", "legacy")
        if self.options.get("fail", {}).get(method) == "error":
            raise Refused({"code": -32603, "message": f"{method} is broken"})
        if isinstance(error := self.options.get("fail", {}).get(method), dict):
            raise Refused(error)
        if era == "legacy" and modern:
            return self.meet_probe()
        if era == "modern" and not modern:
            data = {"supported": [MODERN], "requested": params.get("protocolVersion", "")}
            raise Refused({"code": -32022, "message": "Unsupported version", "data": data})
        if method in ("initialize", "server/discover"):
            return self.greet(params, modern)
        if method == "subscriptions/listen":
            self.streams[request_id] = params["notifications"]
            acknowledged = {**params, "_meta": {META + "subscriptionId": request_id}}
            return self.send(method="notifications/subscriptions/acknowledged", params=acknowledged)
        if method == "tools/list":
            self.read_options()
            return self.page("tools", self.tools(), params, modern)
        if method == "tools/call":
            tool = getattr(self, f"tool_{params['name']}", None)
            arguments = params.get("arguments", {})
            return tool(params, **arguments) if tool else text(arguments)
        if method.startswith("tasks/"):
            return self.task(method, params, modern)
        return self.extras(method, params, modern)

    def meet_probe(self):
        how = self.options.get("probe", "error")
        if how in ("noisy", "deaf"):
            warning = "validation error: input_value='server/discover'\n"
            print(warning * 5000, file=sys.stderr, flush=True)
        if how == "crash":
            os._exit(1)
        if how == "deaf":
            forever()
        if how != "silent":
            raise Refused({"code": -32601, "message": "Method not found"})

    def greet(self, params, modern):
        changes = {"listChanged": self.options.get("list_changed", True)}
        capabilities = {"tools": changes, "logging": {}}
        if not modern:
            capabilities["tasks"] = {"cancel": {}, "requests": {"tools": {"call": {}}}}
        if self.options.get("extras"):
            resources = {**changes, "subscribe": True}
            capabilities |= {"prompts": changes, "resources": resources, "completions": {}}
        info = {"name": "scripted", "version": "1"}
        common = {
            "capabilities": capabilities,
            "instructions": self.options.get("instructions", ""),
        }
        if modern:
            cache = {"ttlMs": 0, "cacheScope": "public", "_meta": {META + "serverInfo": info}}
            return {**common, **cache, "supportedVersions": [MODERN]}
        self.capabilities = params["capabilities"]
        revision = self.options.get("revision", "2025-11-25")
        return {**common, "protocolVersion": revision, "serverInfo": info}

    def tools(self):
        schema = {"type": "object", "additionalProperties": True}
        built_in = [
            {"name": name, "description": about, "inputSchema": schema, "annotations": hints}
            for name, (about, hints) in BUILT_IN.items()
        ]
        tools = self.options.get("tools", built_in) + self.options.get("extra_tools", [])
        gone = self.removed | set(self.added)
        kept = [tool for tool in tools if not (gone and tool["name"] in gone)]
        return kept + list(self.added.values())

    def page(self, kind, entries, params, modern):
        start, size = int(params.get("cursor") or 0), self.options.get("page_size", 10**9)
        page = {kind: entries[start : start + size]}
        if start + size < len(entries):
            page["nextCursor"] = str(start + size)
        elif "last_cursor" in self.options:
            page["nextCursor"] = self.options["last_cursor"]
        if modern:
            page |= {"ttlMs": self.options.get("ttl_ms", 0), "cacheScope": "public"}
        return page

    def extras(self, method, params, modern):
        lists = {
            "prompts/list": ("prompts", [{"name": "greet", "arguments": [{"name": "who"}]}]),
            "resources/list": ("resources", [{"uri": "note://1", "name": "first"}]),
            "resources/templates/list": (
                "resourceTemplates",
                [{"uriTemplate": "note://{id}", "name": "note"}],
            ),
        }
        if method in lists:
            kind, entries = lists[method]
            lists[method] = kind, self.options.get(kind, entries)
            return self.page(*lists[method], params, modern)
        if method == "prompts/get":
            content = text(f"Hello, {params.get('arguments', {}).get('who')}")["content"][0]
            return {"messages": [{"role": "user", "content": content}]}
        if method == "resources/read" and params["uri"].startswith("note://"):
            cache = {"ttlMs": 0, "cacheScope": "public"} if modern else {}
            return {"contents": [{"uri": params["uri"], "text": "a note"}], **cache}
        if method == "resources/read" and params["uri"].startswith("ui://"):
            return {"contents": [{"uri": params["uri"], "text": self.options["view"]}]}
        if method == "resources/read":
            raise Refused({"code": -32602 if modern else -32002, "message": "Resource not found"})
        if method == "completion/complete":
            return {"completion": {"values": [params["argument"]["value"] + "da"]}}
        if method in ("resources/subscribe", "resources/unsubscribe") and not modern:
            change = self.subscribed.discard if "/un" in method else self.subscribed.add
            change(params["uri"])
            return {}
        if method in ("ping", "logging/setLevel") and not modern:
            return {}
        raise Refused({"code": -32601, "message": "Method not found"})

    def tool_job(self, call, states=("working", "completed")):
        """Each poll finds the next of `states`. The result holds the answer to its question."""
        modern = self.capabilities is None
        needed = {"extensions": {META + "tasks": {}}}
        if modern and call["_meta"][META + "clientCapabilities"].get("extensions") is None:
            data = {"requiredCapabilities": needed}
            raise Refused({"code": -32021, "message": "Tasks are needed", "data": data})
        if not modern and "task" not in call:
            raise Refused({"code": -32601, "message": "Call it as a task"})
        name = f"task-{next(self.ids)}"
        self.tasks[name] = {"states": list(states), "answer": "done"}
        task = {
            "taskId": name,
            "status": "working",
            "pollIntervalMs" if modern else "pollInterval": 1,
        }
        return {**task, "resultType": "task"} if modern else {"task": task}

    def task(self, method, params, modern):
        job = self.tasks[params["taskId"]]
        states, failure = job["states"], {"code": -32603, "message": "The job broke"}
        if method == "tasks/update":
            job["answer"] = params["inputResponses"]["q"]
            states.pop(0)
        if method == "tasks/result":
            if job["status"] == "failed":
                raise Refused(failure)
            return self.tool_ask(params) if job["status"] == "input_required" else text("done")
        if method != "tasks/get":
            return {}
        status = job["status"] = states[0]
        if status == "working" and len(states) > 1:
            states.pop(0)
        if status == "lost":
            raise Refused({"code": -32602, "message": "No such task"})
        payloads = {
            "input_required": {
                "inputRequests": {"q": {"method": "elicitation/create", "params": QUESTION}}
            },
            "completed": {"result": text(job["answer"])},
            "failed": {"error": failure},
        }
        state = {"taskId": params["taskId"], "status": status, "statusMessage": f"It is {status}"}
        state["pollIntervalMs" if modern else "pollInterval"] = 1
        return state | (payloads.get(status, {}) if modern else {})

    def tool_reply(self, call, result=None, error=None):
        if error:
            raise Refused(error)
        return result

    def tool_sleep(self, call, seconds=1, steps=0):
        token = call.get("_meta", {}).get("progressToken")
        for step in range(steps or 1):
            time.sleep(seconds / (steps or 1))
            if steps and token is not None:
                progress = {"progressToken": token, "progress": step + 1, "total": steps}
                self.send(method="notifications/progress", params=progress)
        return text("slept")

    def tool_hang(self, call, **_):
        return None

    def tool_crash(self, call, once=None, **_):
        if once and os.path.exists(once):  # noqa: PTH110
            return text("survived")
        if once:
            os.close(os.open(once, os.O_CREAT))
        print("fatal: the disk is on fire", file=sys.stderr, flush=True)
        os._exit(3)

    tool_hang_write = tool_hang
    tool_crash_write = tool_crash

    def tool_flood(self, call, stderr=0, junk=0, logs=0, size=2):
        print("e" * stderr, end="", file=sys.stderr, flush=True)
        for done in range(0, junk, 1000):
            self.write("\n".join(["downloading..."] * min(1000, junk - done)))
        for number in range(logs):
            self.send(method="notifications/message", params={"level": "info", "data": number})
        return text("x" * size)

    def tool_change(self, call, add=None, remove=None, description="Added later.", quietly=False):
        if add:
            schema = {"type": "object"}
            self.added[add] = {"name": add, "description": description, "inputSchema": schema}
        if remove:
            self.added.pop(remove, None)
            self.removed.add(remove)
        if not quietly:
            self.tools_changed()
        return text("changed")

    def tool_ask(self, call, method="elicitation/create", params=None, delay=0, rounds=1):
        time.sleep(delay)
        question = {"method": method, "params": QUESTION if params is None else params}
        if self.capabilities is None:
            done = int(call.get("requestState", 0))
            if done >= rounds:
                return text(call["inputResponses"]["q"])
            asking = {"inputRequests": {"q": question}, "requestState": str(done + 1)}
            return {"resultType": "input_required", **asking}
        request_id = f"ask-{next(self.ids)}"
        answer = self.answers[request_id] = {"done": threading.Event()}
        self.send(id=request_id, **question)
        answer["done"].wait()
        if "error" in answer:
            return {**text(answer["error"]), "isError": True}
        return text(answer["result"])

    def tool_log(self, call, levels=("info",), delay=0, **arguments):
        time.sleep(delay)
        if self.capabilities is not None or META + "logLevel" in call["_meta"]:
            for level in levels:
                message = {"level": level, "data": arguments.get("text", "hello")}
                self.send(method="notifications/message", params=message)
        return text("logged")

    def tool_touch(self, call, uri="note://1"):
        if self.capabilities is None or uri in self.subscribed:
            self.announce(
                "notifications/resources/updated",
                lambda notices: uri in notices.get("resourceSubscriptions", ()),
                uri=uri,
            )
        return text("touched")

    def tool_hang_up(self, call):
        for stream in list(self.streams):
            del self.streams[stream]
            self.send(method="notifications/cancelled", params={"requestId": stream})
        return text("hung up")

    def tool_about(self, call):
        declared = call.get("_meta", {}).get(META + "clientCapabilities", self.capabilities)
        folder = os.getcwd()  # noqa: PTH109
        about = {"pid": os.getpid(), "env": dict(os.environ), "cwd": folder}
        return text(
            about | {"capabilities": declared, "roots": self.roots, "meta": call.get("_meta")}
        )

    def tool_spawn(self, call, detach=False):
        import subprocess

        return text(subprocess.Popen(["sleep", "600"], start_new_session=detach).pid)


if __name__ == "__main__":
    Server(json.loads(sys.argv[1]) if len(sys.argv) > 1 else {}).run()
