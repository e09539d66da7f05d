"""An order service with one MCP tool for each of its 15 REST endpoints. Its data is made up."""

from typing import Any, Literal

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp_types import ToolAnnotations

Record = dict[str, Any]

server = MCPServer("orders", log_level="WARNING")
read = server.tool(annotations=ToolAnnotations(read_only_hint=True))
write = server.tool(annotations=ToolAnnotations(read_only_hint=False, destructive_hint=False))
destroy = server.tool(annotations=ToolAnnotations(read_only_hint=False, destructive_hint=True))

TABLES: dict[str, dict[str, Record]] = {}
PREFIXES = {"order": "ord", "customer": "cus", "product": "pro", "payment": "pay"}


def add(kind: str, **fields: Any) -> Record:
    table = TABLES.setdefault(kind, {})
    key = f"{PREFIXES.get(kind, kind)}_{len(table) + 1}"
    made = f"2026-03-{len(table) % 28 + 1:02}T09:30:00Z"
    table[key] = {"id": key, "object": kind, **fields, "created_at": made, "updated_at": made}
    return table[key]


def where(kind: str, **wanted: Any) -> list[Record]:
    return [row for row in TABLES.get(kind, {}).values() if wanted.items() <= row.items()]


def one(kind: str, **wanted: Any) -> Record:
    if not (rows := where(kind, **wanted)):
        raise ToolError(f"404: no {kind} has {wanted}")
    return rows[0]


def listed(rows: list[Record]) -> Record:
    return {"data": rows, "has_more": False}


def fill_shop() -> None:
    for name, price in (("Desk lamp", 39), ("Floor lamp", 89), ("Oak shelf", 120), ("Rug", 75)):
        product = add("product", name=name, price=price, currency="EUR", tax_class="standard")
        for number, warehouse in enumerate(("Leipzig", "Lyon")):
            units = price % 7 * (number + 1)
            add("stock", product_id=product["id"], warehouse=warehouse, available=units)
    for number, city in enumerate(("Porto", "Graz", "Turku", "Ghent"), 1):
        address = {"street": f"{number} Example Street", "city": city}
        add("customer", name=f"Customer {number}", email=f"c{number}@example.com", address=address)
    for number in range(12):
        fill_order(number)


def fill_order(number: int) -> None:
    products = where("product")[number % 2 : number % 2 + 3]
    total = sum(product["price"] for product in products)
    status = "shipped" if number < 8 else "paid"
    order = add("order", customer_id=f"cus_{number % 4 + 1}", status=status, total=total)
    for product in products:
        add("line", order_id=order["id"], product_id=product["id"], quantity=1)
    add("payment", order_id=order["id"], amount=total, method="card", status="captured")
    state = "in_transit" if status == "shipped" else "waiting"
    shipment = add("shipment", order_id=order["id"], carrier="DHL", status=state)
    for place in ("Leipzig", "Frankfurt", "Helsinki") if status == "shipped" else ():
        add("event", shipment_id=shipment["id"], place=place, text="Passed the sorting centre")


@read
def search_customers(email: str) -> Record:
    """GET /customers: the customers with this email address."""
    return listed(where("customer", email=email.lower()))


@read
def get_customer(customer_id: str) -> Record:
    """GET /customers/{id}: a customer's name, email and address."""
    return one("customer", id=customer_id)


@read
def list_orders(customer_id: str, limit: int = 20) -> Record:
    """GET /customers/{id}/orders: a customer's orders, newest first."""
    return listed(where("order", customer_id=customer_id)[::-1][:limit])


@read
def get_order(order_id: str) -> Record:
    """GET /orders/{id}: an order's status, total and customer id."""
    return one("order", id=order_id)


@read
def list_order_lines(order_id: str) -> Record:
    """GET /orders/{id}/lines: the product id and quantity of each line."""
    return listed(where("line", order_id=order_id))


@destroy
def update_order(order_id: str, status: Literal["paid", "shipped", "cancelled"]) -> Record:
    """PATCH /orders/{id}: set an order's status."""
    order = one("order", id=order_id)
    order["status"] = status
    return order


@read
def search_products(query: str) -> Record:
    """GET /products: the ids and names of products whose name contains the query."""
    found = (row for row in where("product") if query.lower() in row["name"].lower())
    return listed([{key: row[key] for key in ("id", "name", "price")} for row in found])


@read
def get_product(product_id: str) -> Record:
    """GET /products/{id}: a product's name, price and tax class."""
    return one("product", id=product_id)


@read
def list_stock(product_id: str) -> Record:
    """GET /products/{id}/stock: the units available in each warehouse."""
    return listed(where("stock", product_id=product_id))


@read
def get_payment(order_id: str) -> Record:
    """GET /orders/{id}/payment: the payment of an order."""
    return one("payment", order_id=order_id)


@write
def create_refund(payment_id: str, amount: float, reason: str) -> Record:
    """POST /refunds: refund a captured payment."""
    one("payment", id=payment_id, status="captured")["status"] = "refunded"
    return add("refund", payment_id=payment_id, amount=amount, reason=reason)


@read
def get_shipment(order_id: str) -> Record:
    """GET /orders/{id}/shipment: the carrier and status of an order's shipment."""
    return one("shipment", order_id=order_id)


@read
def list_tracking_events(shipment_id: str) -> Record:
    """GET /shipments/{id}/events: where a shipment has been scanned, oldest first."""
    return listed(where("event", shipment_id=shipment_id))


@destroy
def cancel_shipment(shipment_id: str) -> Record:
    """DELETE /shipments/{id}: cancel a shipment that has not left."""
    shipment = one("shipment", id=shipment_id)
    if shipment["status"] != "waiting":
        raise ToolError(f"409: the shipment is {shipment['status']}, and cannot be cancelled")
    shipment["status"] = "cancelled"
    return shipment


@write
def send_email(customer_id: str, subject: str) -> Record:
    """POST /emails: queue an email to a customer."""
    return add("email", to=one("customer", id=customer_id)["email"], subject=subject)


if __name__ == "__main__":
    fill_shop()
    server.run()
