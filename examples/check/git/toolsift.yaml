# pipx install mcp-server-git
mcpServers:
  git: {command: mcp-server-git, args: [--repository, .], cwd: "${cwd}"}
