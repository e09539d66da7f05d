# The config of both replicas in compose.yaml. Save a change, and they reload it.

mcpServers:  # Two of the demo's servers. Put yours in their place.
  shop:
    command: python
    args: [-P, -m, toolsift.demo.servers, shop]
    description: orders, customers, refunds
  tracker:
    command: python
    args: [-P, -m, toolsift.demo.servers, tracker]
    description: issues and projects

store:
  url: postgresql://toolsift@db/toolsift  # The password comes from PGPASSWORD.

auth:
  keys: true

policy:
  rules:
    - {groups: metrics, action: deny}  # The scraper's key needs no tools.
    - {risk: destructive, action: confirm}
