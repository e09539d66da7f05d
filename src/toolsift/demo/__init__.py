"""A tour of toolsift on small, real MCP servers that ship with it."""
