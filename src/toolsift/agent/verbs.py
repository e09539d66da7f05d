"""The toolbox's verbs as tools for a model, and the reading of a model's calls."""

from dataclasses import dataclass

from toolsift.agent.chat import ToolCall, parse_object
from toolsift.agent.schemas import own_arguments
from toolsift.base.caller import Caller
from toolsift.base.errors import InputError, Refusal
from toolsift.base.jsonvalue import JsonObject, as_object, compact
from toolsift.catalog import Catalog
from toolsift.catalog.providers import ProviderRules
from toolsift.protocol.result import Result
from toolsift.results.schema import READ_RESULT_TOOL
from toolsift.toolbox import Toolbox
from toolsift.toolbox.validation import unwrap_call

SEARCH, DESCRIBE, CALL, READ = "search_tools", "describe_tools", "call_tool", "read_result"
VERBS = (SEARCH, DESCRIBE, CALL, READ)

# The toolbox's own messages name the gateway's two call tools.
_CALLS = (CALL, "call_read_tool", "call_write_tool")
_MAX_NAMED_SERVERS = 20
_TEXT = {"type": "string"}
_TEXTS = {"type": "array", "items": _TEXT}

DESCRIBE_TOOL: JsonObject = {
    "name": DESCRIBE,
    "description": "Get the parameters of the tools that you chose, before you call them.",
    "inputSchema": {"type": "object", "properties": {"names": _TEXTS}, "required": ["names"]},
}
CALL_TOOL: JsonObject = {
    "name": CALL,
    "description": "Call one of the listed tools by its full name.",
    "inputSchema": {
        "type": "object",
        "properties": {
            "name": _TEXT,
            "arguments": {"type": "object", "additionalProperties": True},
        },
        "required": ["name", "arguments"],
    },
}


def search_tool(catalog: Catalog) -> JsonObject:
    servers = [name for name, server in catalog.servers.items() if server.tools]
    more = ", and more" if len(servers) > _MAX_NAMED_SERVERS else ""
    return {
        "name": SEARCH,
        "description": f"Find more tools of {', '.join(servers[:_MAX_NAMED_SERVERS])}{more}. "
        "Give a few English words of action and object. Put each further need in `also`.",
        "inputSchema": {
            "type": "object",
            "properties": {"query": _TEXT, "also": _TEXTS},
            "required": ["query"],
        },
    }


@dataclass(frozen=True, slots=True)
class Action:
    """One thing that the model asked for: a verb, or a tool by its full name."""

    id: str
    name: str
    arguments: JsonObject
    problem: str = ""
    """Why it cannot be run, in words for the model."""
    cut: bool = False
    chooses: bool = False
    """It names a tool whose parameters the model has yet to see, so it only selects."""


def read_call(call: ToolCall, catalog: Catalog, rules: ProviderRules, *, cut: bool) -> Action:
    """`cut` says that the reply hit its token limit within this call."""
    arguments = parse_object(call.arguments.strip() or "{}")
    if cut or arguments is None:
        cause = "were cut off by the output limit" if cut else "are not one whole JSON object"
        problem = f"Not run: the arguments {cause}. Send the call again, shorter."
        return Action(call.id, call.name, {}, problem, cut=True)
    name = call.name
    if name in _CALLS:
        try:
            name, arguments = unwrap_call(arguments)
        except Refusal as refusal:
            return Action(call.id, name, arguments, str(refusal))
    if name not in VERBS and (tool := catalog.get(name)):
        name, arguments = tool.name, own_arguments(arguments, tool.input_schema, rules)
    return Action(call.id, name, arguments)


def queries_of(arguments: JsonObject) -> list[str]:
    queries = [*texts_of(arguments, "query"), *texts_of(arguments, "also")]
    if not queries:
        raise InputError(f'{SEARCH} takes {{"query": "a few words"}}.')
    return queries


def texts_of(arguments: JsonObject, key: str) -> list[str]:
    """A list of texts, which a model may also write as one."""
    value = arguments.get(key)
    values = value if isinstance(value, list) else [value]
    return [text for text in values if isinstance(text, str) and text.strip()]


def result_text(result: Result) -> str:
    """A result for a model that reads text, with a word on each block that is not."""
    lines = [result.text] if result.text else []
    for block in result.content:
        body = as_object(block.get("resource", block))
        if not isinstance(body.get("text"), str):
            facts = (block.get("type"), body.get("mimeType"), body.get("uri"))
            lines.append(f"[not shown: {' '.join(str(fact) for fact in facts if fact)}]")
    if not result.text and result.raw.get("structuredContent") is not None:
        lines.append(compact(result.data))
    return "\n".join(lines) or "The tool returned nothing."


def gist(result: Result) -> str:
    """A result without what differs each time that the same one is stored."""
    if result.handle and isinstance(envelope := result.data, dict):
        fresh = ("result", "cursor", "collected")
        kept = compact({key: value for key, value in envelope.items() if key not in fresh})
        return kept.replace(result.handle, "")
    return result_text(result)


async def read(toolbox: Toolbox, arguments: JsonObject, caller: Caller) -> Result:
    known = READ_RESULT_TOOL["inputSchema"]["properties"]
    if not isinstance(arguments.get("result"), str) or not arguments.keys() <= known.keys():
        raise InputError(f"{READ} needs `result`, and takes only: {', '.join(known)}.")
    return await toolbox.read(caller=caller, **arguments)
