"""The tools that the frameworks' examples share. Swap in `mcpServers` for real servers."""

from toolsift import Toolbox, tool

TICKETS = {n: {"id": n, "subject": f"Printer {n} is jammed", "org": n % 2} for n in range(900)}
COMPANIES = [{"name": "Acme", "plan": "free"}, {"name": "Globex", "plan": "enterprise"}]


@tool(risk="read")
def get_ticket(id: int) -> dict:
    """Get one support ticket by its number."""
    return TICKETS[id]


@tool(risk="read")
def list_tickets() -> list:
    """List every support ticket."""
    return list(TICKETS.values())


@tool(risk="read")
def get_company(org: int) -> dict:
    """Look up a company's name and plan."""
    return COMPANIES[org]


@tool(risk="destructive")
def delete_ticket(id: int) -> str:
    """Delete a support ticket for good."""
    return f"Deleted: {TICKETS.pop(id)['subject']}"


def helpdesk():
    config = {"policy": {"rules": [{"risk": "destructive", "action": "confirm"}]}}
    return Toolbox.from_config(
        config, functions=[get_ticket, list_tickets, get_company, delete_ticket]
    )


def agrees(question):
    return input(f"{question}\n[y/N] ").strip().lower() == "y"
