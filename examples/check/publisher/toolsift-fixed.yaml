mcpServers:
  publisher: {command: python, args: [server.py, --with-save]}
