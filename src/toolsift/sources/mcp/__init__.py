"""An MCP server as a source of tools, on any transport and revision."""

from toolsift.sources.mcp.source import McpSource

__all__ = ["McpSource"]
