"""The tools that these examples share. Swap in `Toolbox.from_config(...)` for MCP servers."""

from toolsift import Toolbox, tool

ORDERS = {"ord_1": {"status": "paid", "amount": 120.5}, "ord_2": {"status": "open", "amount": 18}}


@tool(risk="read")
def get_order(order_id: str) -> dict:
    """Get the status and amount of one order.

    Args:
        order_id: Such as ord_1.
    """
    return ORDERS[order_id]


@tool(risk="destructive")
def refund_order(order_id: str) -> str:
    """Refund a paid order in full. Do not use it on an open order."""
    ORDERS[order_id]["status"] = "refunded"
    return f"{order_id} is refunded."


@tool(risk="read")
def opening_hours() -> str:
    """Say when the shop is open."""
    return "Monday to Friday, 9:00 to 17:00."


def shop():
    return Toolbox.from_functions([get_order, refund_order, opening_hours])
