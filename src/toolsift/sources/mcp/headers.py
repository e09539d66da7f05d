"""The HTTP headers that mirror a request, by the SDK's rules."""

from typing import Any

from mcp.shared import inbound

from toolsift.base.jsonvalue import JsonObject, as_object
from toolsift.catalog import Tool
from toolsift.protocol.revisions import VERSION_KEY


def headers_for(
    method: str, params: JsonObject, revision: str, tool: Tool | None
) -> dict[str, str]:
    modern = as_object(params.get("_meta")).get(VERSION_KEY)
    if modern is None:
        return {inbound.MCP_PROTOCOL_VERSION_HEADER: revision} if revision else {}
    headers = {inbound.MCP_PROTOCOL_VERSION_HEADER: modern, inbound.MCP_METHOD_HEADER: method}
    if isinstance(name := params.get(inbound.NAME_BEARING_METHODS.get(method, "")), str):
        headers[inbound.MCP_NAME_HEADER] = inbound.encode_header_value(name)
    if tool is not None:
        mirrored = inbound.x_mcp_header_map(tool.original.get("inputSchema"))
        headers |= inbound.mcp_param_headers(mirrored, params["arguments"])
    return headers


def sendable_tools(entries: list[Any]) -> tuple[list[Any], list[str]]:
    """The tools whose `x-mcp-header` annotations are valid, and why each other one is left out."""
    kept, dropped = [], []
    for entry in entries:
        flaw = inbound.find_invalid_x_mcp_header(as_object(entry).get("inputSchema"))
        if flaw is None:
            kept.append(entry)
        else:
            dropped.append(f"{entry.get('name')} is left out: {flaw}")
    return kept, dropped
