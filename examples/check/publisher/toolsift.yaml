mcpServers:
  publisher: {command: python, args: [server.py]}
