# npm install --global @modelcontextprotocol/server-filesystem
mcpServers:
  filesystem: {command: mcp-server-filesystem, args: [notes]}
