# npm install --global @modelcontextprotocol/server-memory
mcpServers:
  memory:
    command: mcp-server-memory
    env: {MEMORY_FILE_PATH: "${cwd}/graph.jsonl"}
