"""Where tools run: MCP servers, Python functions and composites."""
