mcpServers:
  shop: {command: released-shop, cwd: /, trust: false, protocol: legacy}
search: {model: none, multilingual: none}
results: {keep_hours: 876000}
audit: {keep_days: 36500}
