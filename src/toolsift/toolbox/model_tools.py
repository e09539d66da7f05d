"""The tools that toolsift itself gives a model: one table for the server, the agent and the bridge.

A row holds a tool's definition, the repair of its arguments, and its handler. Every word of a
definition is paid for in each conversation.
"""

import re
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

from toolsift.base.caller import Caller
from toolsift.base.errors import InputError, Refusal, ToolsiftError
from toolsift.base.jsonvalue import JsonObject, decode
from toolsift.catalog.hidden import strip_hidden
from toolsift.protocol.result import Result
from toolsift.search.hits import Hits
from toolsift.toolbox.instructions import ShownInstructions
from toolsift.toolbox.toolbox import Toolbox
from toolsift.toolbox.validation import coerce_arguments, unwrap_call

SEARCH = "search_tools"
DESCRIBE = "describe_tools"
CALL_READ = "call_read_tool"
CALL_WRITE = "call_write_tool"
READ_RESULT = "read_result"
CALL = "call_tool"
"""Hosts approve by tool name, so they get two call tools. A loop of our own needs only this one."""

FIVE = (SEARCH, DESCRIBE, CALL_READ, CALL_WRITE, READ_RESULT)
CALL_TOOLS = (CALL_READ, CALL_WRITE, CALL)

SEARCH_INSTRUCTIONS = (
    f"Many more tools sit behind {SEARCH}, which names their servers. Search before you use a "
    "shell or say that you cannot do something. Then run a hit with the call tool that it names."
)
DIRECT_INSTRUCTIONS = (
    "Each tool is named <server>__<tool>. A large result comes back shortened, with a `result` "
    f"handle: {READ_RESULT} reaches the rest."
)

Servers: TypeAlias = Sequence[tuple[str, str]]
"""The name and the description of each."""

_SCRIPT = (
    "Instead of name: Python, to pass data between tools, loop or sum in one step. Only its prints "
    "and last expression return. `await call(name, args)` gives a tool's whole value (JSON comes "
    "parsed, even from a file; else text); `await result(id)` a shortened one, whole; "
    "`rows(value)` the dicts of a table or CSV; `as_text(value)` its text. asyncio.gather works; "
    "no files or network."
)
_ONE_CALL = (
    "`arguments` must be an object, for one call. Nothing was sent. For many, send a `script`: "
    'for one in [{...}, {...}]: await call("<server>__<tool>", one)'
)

_SERVER_LINE_BYTES = 400
_NAME_CHARACTERS = 40
_ABOUT_CHARACTERS = 80


@dataclass
class Handlers:
    """Runs the table's tools for one caller. A face that shows hits in its own way overrides."""

    toolbox: Toolbox
    caller: Caller
    shown: ShownInstructions | None = None
    """Given where replies go to one reader, so that a server's instructions are sent once."""

    async def run(self, name: str, arguments: Any) -> Result:
        """Run a tool of the table, on arguments as a model sent them. A slip is an error result."""
        tool = TOOLS[name]
        try:
            return await tool.handler(self, tool.repair(arguments))
        except Refusal as refusal:
            return Result.of_error(str(refusal), refusal.failure)
        except InputError as error:
            return Result.of_error(str(error), "invalid_arguments")
        except ToolsiftError as error:
            return Result.of_error(str(error))

    async def hits(self, arguments: JsonObject, limit: int = 5) -> Hits:
        query, also, server = (arguments[key] for key in ("query", "also", "server"))
        return await self.toolbox.search(
            query, also=also, server=server, limit=limit, caller=self.caller
        )

    async def browse(self, arguments: JsonObject) -> Result:
        server, page = arguments["server"], arguments["page"]
        return Result.of_text(await self.toolbox.browse(server, page=page, caller=self.caller))

    async def search(self, arguments: JsonObject) -> Result:
        hits = await self.hits(arguments)
        return Result.of_text(self.toolbox.present(hits, caller=self.caller, shown=self.shown))

    async def describe(self, arguments: JsonObject) -> Result:
        return await self.toolbox.describe(arguments["names"], caller=self.caller, shown=self.shown)

    def call(self, arguments: JsonObject, *, read_only: bool = False) -> Awaitable[Result]:
        verb = self.toolbox.run if "script" in arguments else self.toolbox.call
        return verb(**arguments, read_only=read_only, caller=self.caller)

    async def read(self, arguments: JsonObject) -> Result:
        return await self.toolbox.read(**arguments, caller=self.caller)


@dataclass(frozen=True, slots=True)
class ModelTool:
    name: str
    description: str
    parameters: JsonObject
    """The first is required, unless a `script` may stand in its place."""
    annotations: JsonObject
    repair: Callable[[Any], JsonObject]
    """From what a model sent to what the handler takes. Raises `InputError` or `Refusal`."""
    handler: Callable[[Handlers, JsonObject], Awaitable[Result]]

    def definition(self, servers: Servers = (), *, scripts: bool = True) -> JsonObject:
        """As MCP lists it. The search tool names the servers, so that a model thinks of it."""
        scope = f" of {server_line(servers)}" if servers and self.name == SEARCH else ""
        parameters = {
            key: one for key, one in self.parameters.items() if scripts or key != "script"
        }
        required = {} if "script" in parameters else {"required": list(parameters)[:1]}
        return {
            "name": self.name,
            "description": self.description.replace("{scope}", scope),
            "inputSchema": {"type": "object", "properties": parameters, **required},
            "annotations": self.annotations,
        }


def _repair_search(given: Any) -> JsonObject:
    arguments = coerce_arguments(given)
    queries = [*_strings(arguments, "query"), *_strings(arguments, "also")]
    server = arguments.get("server") or None
    if not isinstance(server, str | None):
        raise InputError("`server` must be the name of one server")
    if server and all(query.strip() == "*" for query in queries):
        if not re.fullmatch(r"[0-9]{1,6}(\.0)?", page := str(arguments.get("page") or 1)):
            raise InputError("`page` must be a whole number, from 1")
        return {"query": "", "also": [], "server": server, "page": int(float(page))}
    if not queries:
        raise InputError(
            f'{SEARCH} needs `query`, a few words: {{"query": "create issue"}}. '
            "To list one server's tools, give `server`."
        )
    return {"query": queries[0], "also": queries[1:], "server": server}


def _repair_describe(given: Any) -> JsonObject:
    if not (names := _strings(coerce_arguments(given), "names")):
        raise InputError(f'{DESCRIBE} needs `names`: {{"names": ["server__tool"]}}')
    return {"names": names}


def _repair_call(given: Any) -> JsonObject:
    outer = dict(coerce_arguments(given))
    if (script := _script_in(outer)) is not None:
        return {"script": script}
    name, arguments = unwrap_call(outer)
    return {"name": name, "arguments": arguments}


def _script_in(outer: JsonObject) -> str | None:
    """Takes the script out. Models that must fill in every parameter send an empty one."""
    name, arguments = outer.get("name"), outer.get("arguments")
    if name in (None, "", "script") and isinstance(arguments, dict) and [*arguments] == ["script"]:
        outer["script"], name, arguments = outer.get("script") or arguments["script"], None, None
    script = outer.pop("script", None)
    if isinstance(script, list) and all(isinstance(line, str) for line in script):
        script = "\n".join(script)
    if not isinstance(script, str | None):
        raise Refusal("invalid_arguments", "`script` must be Python, as text. Nothing was run.")
    if not (script and script.strip()):
        if isinstance(arguments, list) or "calls" in outer:
            raise Refusal("invalid_arguments", _ONE_CALL)
        return None
    if arguments not in (None, "", {}, "{}") or (name and str(name) not in f"script {script}"):
        raise Refusal(
            "invalid_arguments",
            "Send `script` alone, or `name` and `arguments`. Nothing was run. If `script` is a "
            "parameter of that tool, it must go inside `arguments`.",
        )
    return script


def _repair_read(given: Any) -> JsonObject:
    arguments = coerce_arguments(given)
    if ours := arguments.keys() & {"caller", "self"}:  # The reader names any other unknown one.
        taken = ", ".join(TOOLS[READ_RESULT].parameters)
        raise InputError(f"{READ_RESULT} has no `{min(ours)}`. It takes only: {taken}.")
    return {"result": "", **arguments}


def _strings(arguments: JsonObject, key: str) -> list[str]:
    """A list of strings, which a model may also give as one string or as JSON text."""
    value = arguments.get(key)
    if isinstance(value, str) and value.lstrip().startswith("["):
        with suppress(ValueError):
            parsed = decode(value)
            value = parsed if all(isinstance(item, str) for item in parsed) else value
    items = [] if value is None else value if isinstance(value, list) else [value]
    if not all(isinstance(item, str) for item in items):
        raise InputError(f"`{key}` takes only text")
    return [item for item in items if item.strip()]


def _text(description: str = "") -> JsonObject:
    return {"type": "string", "description": description} if description else {"type": "string"}


def _call_tool(
    name: str, description: str, annotations: JsonObject, script: str = _SCRIPT
) -> ModelTool:
    parameters = {
        "name": _text(f"Full name from {SEARCH}"),
        "arguments": {"type": "object", "additionalProperties": True},
        "script": _text(script),
    }
    handler = partial(Handlers.call, read_only=annotations is _READS)
    return ModelTool(name, description, parameters, annotations, _repair_call, handler)


_TEXTS = {"type": "array", "items": _text()}
_READS = {"readOnlyHint": True}
_DESTROYS = {"destructiveHint": True}

_TABLE = (
    ModelTool(
        SEARCH,
        "Find tools{scope}. Query with a few English words, action and object: "
        '"create issue". One query for each need; put further ones in `also`.',
        {
            "query": _text(),
            "also": _TEXTS,
            "server": _text("Only this server. With an empty query, lists its tools"),
            "page": {"type": "integer"},
        },
        _READS,
        _repair_search,
        lambda handlers, given: (handlers.search if given["query"] else handlers.browse)(given),
    ),
    ModelTool(
        DESCRIBE,
        "Get the full schema and notes of found tools, by full name.",
        {"names": _TEXTS},
        _READS,
        _repair_describe,
        lambda handlers, arguments: handlers.describe(arguments),
    ),
    _call_tool(CALL_READ, "Run a found tool that only reads.", _READS),
    _call_tool(
        CALL_WRITE,
        "Run a found tool that may change or delete something.",
        _DESTROYS,
        f"As in {CALL_READ}, for any tools",
    ),
    _call_tool(CALL, "Call one of the listed tools by its full name.", _DESTROYS),
    ModelTool(
        READ_RESULT,
        "Read more of a shortened `result`, without calling its tool again.",
        {
            "result": _text(),
            "cursor": _text(),
            "id": _text("One whole item"),
            "path": _text("a.b[0]"),
            "find": _text("Plain text"),
            "filter": _text("status=paid and amount>100"),
            "sort": _text("Field; -field descends"),
            "count": _text("Group by a,b; sums fields"),
            "fields": _text("To show: a,b"),
            "line": {"type": "integer", "description": "Read text from here"},
            "column": {"type": "integer"},
            "limit": {"type": "integer", "description": "Most items or lines"},
            "context": {"type": "integer", "description": "Lines around a match"},
            "plain": {"type": "boolean"},
        },
        _READS,
        _repair_read,
        lambda handlers, arguments: handlers.read(arguments),
    ),
)
TOOLS = {tool.name: tool for tool in _TABLE}


def five_tools(servers: Servers, *, scripts: bool = True) -> list[JsonObject]:
    return [TOOLS[name].definition(servers, scripts=scripts) for name in FIVE]


def server_line(servers: Servers) -> str:
    """The servers in a bounded line: with their descriptions if all fit, else by name alone."""
    names = [_plain(name, _NAME_CHARACTERS) for name, _ in servers]
    notes = [_plain(about, _ABOUT_CHARACTERS).rstrip(".") for _, about in servers]
    entries = (
        f"{name} ({note})" if note else name for name, note in zip(names, notes, strict=True)
    )
    if _size(described := ", ".join(entries)) <= _SERVER_LINE_BYTES:
        return described
    shown: list[str] = []
    for name in names:
        if _size(", ".join([*shown, name])) > _SERVER_LINE_BYTES:
            return f"{', '.join(shown)} and {len(names) - len(shown)} more servers"
        shown.append(name)
    return ", ".join(shown)


def _size(text: str) -> int:
    """Bytes, weighed up for what tends to take a token of its own, or several."""
    extra = 3 * len(re.findall(r"\d|[^\w\s,]|_", text)) + 2 * len(re.findall("[A-Z,]", text))
    extra += sum(3 * (sign > "\u052f") + 4 * (sign > "\uffff") for sign in text)
    return len(text.encode(errors="replace")) + extra


def _plain(text: str, limit: int) -> str:
    line = " ".join(strip_hidden(text).split())
    return line if len(line) <= limit else f"{line[: limit - 1]}…"
