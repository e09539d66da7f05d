"""A server whose users get search, bounded results and a confirmation, with no gateway.

python inside_fastmcp.py
"""

from fastmcp import FastMCP
from helpdesk import delete_ticket, get_company, get_ticket, list_tickets

from toolsift.integrations.fastmcp import attach

server = FastMCP("Helpdesk")
for read in (get_ticket, list_tickets, get_company):
    server.tool(read, annotations={"readOnlyHint": True})
server.tool(delete_ticket)

attach(server, {"policy": {"rules": [{"risk": "destructive", "action": "confirm"}]}})

if __name__ == "__main__":
    server.run()
