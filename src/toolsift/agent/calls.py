"""Reads a model's call into an action, and writes a result as text for that model."""

from dataclasses import dataclass

from toolsift.agent.chat import ToolCall, parse_object
from toolsift.agent.schemas import own_arguments
from toolsift.base.errors import Refusal
from toolsift.base.jsonvalue import JsonObject, as_object, compact
from toolsift.catalog import Catalog
from toolsift.catalog.providers import ProviderRules
from toolsift.protocol.result import Result
from toolsift.toolbox.model_tools import CALL_TOOLS, SEARCH, TOOLS


def search_tool(catalog: Catalog) -> JsonObject:
    servers = [(name, "") for name, server in catalog.servers.items() if server.tools]
    return TOOLS[SEARCH].definition(servers)


@dataclass(frozen=True, slots=True)
class Action:
    """One call that the model asked for: of toolsift's own tool, or a server's by its full name."""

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
    if name in CALL_TOOLS:
        try:
            target = TOOLS[name].repair(arguments)
        except Refusal as refusal:
            return Action(call.id, name, arguments, str(refusal))
        name, arguments = target["name"], target["arguments"]
    if name not in TOOLS and (tool := catalog.get(name)):
        name, arguments = tool.name, own_arguments(arguments, tool.input_schema, rules)
    return Action(call.id, name, arguments)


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
