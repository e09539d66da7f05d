"""MCP Apps, for a client that shows them: the tools that a view may call, and under what names.

A view calls its server's tools by their own names, and a host lets it call only what is listed as
visible to apps. So each is listed once more, under its own name, for apps alone. The host takes the
gateway for one server, so all else is marked as the model's: no view may reach it.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping

from toolsift.base.jsonvalue import JsonObject, as_object
from toolsift.catalog import Tool
from toolsift.catalog.names import SEPARATOR, alias_of
from toolsift.server import uris


def view_owners(tools: Iterable[Tool]) -> dict[str, str]:
    """The server that each view's URI leads to: the first that names it."""
    owners: dict[str, str] = {}
    for tool in tools:
        if tool.view:
            owners.setdefault(tool.view, tool.server)
    return owners


def callable_by_views(
    tools: Iterable[Tool], servers: Collection[str], taken: Collection[str]
) -> dict[str, Tool]:
    """By own name. A call does not say which view made it, so a shared name goes to neither."""
    offered = [t for t in tools if t.server in servers and "app" in t.visibility and not t.hidden]
    claims = Counter(tool.local_name for tool in offered)
    return {
        name: tool
        for tool in offered
        if claims[name := tool.local_name] == 1 and name not in taken
        # With a separator of its own, it could pass for another server's tool.
        if SEPARATOR not in name and alias_of(name) == name
    }


def with_ui(definition: JsonObject, **fields: object) -> JsonObject:
    meta = as_object(definition.get("_meta"))
    return {**definition, "_meta": {**meta, "ui": {**as_object(meta.get("ui")), **fields}}}


def with_own_view(definition: JsonObject, tool: Tool, owners: Mapping[str, str]) -> JsonObject:
    """Where two servers name a view alike, the later one's URI says whose it is."""
    if not tool.view or owners.get(tool.view) == tool.server:
        return definition
    uri = uris.qualified(tool.server, tool.view)
    definition = with_ui(definition, resourceUri=uri)
    if "ui/resourceUri" in definition["_meta"]:
        definition["_meta"]["ui/resourceUri"] = uri
    return definition
