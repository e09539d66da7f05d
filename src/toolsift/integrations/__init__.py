"""toolsift inside another agent framework or MCP server: one module for each, named after it."""
