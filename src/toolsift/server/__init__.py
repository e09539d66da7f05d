"""The toolbox as an MCP server, in both protocol eras, on stdio and Streamable HTTP."""
