# The servers that Cursor reaches through toolsift. Edit freely.
# `toolsift doctor` checks them, and `toolsift init --undo` gives them back to the host.
mode: search  # `direct` lists the tools themselves
mcpServers:
  shop:
    command: released-shop
    cwd: ${cwd}
