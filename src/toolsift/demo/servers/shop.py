"""An online shop: orders, customers, products and coupons."""

from typing import Annotated, Literal

from toolsift.demo.servers.kit import PEOPLE, DemoServer, Row, Table, about

server = DemoServer("shop", "An online shop: orders, refunds, customers, stock and coupons.")

_GOODS = ("Desk lamp", "Notebook", "Kettle", "Backpack", "Headphones", "Water bottle", "Umbrella")
_STATES = ("paid", "shipped", "unpaid", "shipped", "paid")

customers = Table("cus", ({"name": p.title(), "email": f"{p}@example.com"} for p in PEOPLE))
products = Table(
    "sku", ({"name": name, "price": 9.5 + 7 * n, "stock": 6 * n} for n, name in enumerate(_GOODS))
)
orders = Table(
    "ord",
    (
        {
            "status": _STATES[n % 5],
            "amount": (9.5 + 7 * (n % 7)) * (n % 3 + 1),
            "customer": f"cus_{n % 6 + 1}",
            "placed": f"2026-{n // 104 + 1:02}-{n % 104 // 4 + 1:02}",
            "lines": [{"product": f"sku_{n % 7 + 1}", "quantity": n % 3 + 1}],
            "address": {"street": f"{n % 90 + 1} Harbour Road", "city": "Exampleton"},
        }
        for n in range(1240)
    ),
)
coupons = Table("cpn", [{"code": "WELCOME", "percent": 10}])

OrderId = Annotated[str, about("The order's id, from list_orders.", "ord_7")]
CustomerId = Annotated[str, about("The customer's id, from search_customers.", "cus_2")]
ProductId = Annotated[str, about("The product's id, from search_products.", "sku_3")]
Status = Literal["unpaid", "paid", "shipped", "refunded", "cancelled"]


@server.reads
def list_orders(
    status: Annotated[Status | None, about("Only orders in this state.", "unpaid")] = None,
    customer_id: Annotated[str | None, about("Only this customer's orders.")] = None,
) -> Row:
    """List the shop's orders, such as all that are unpaid or shipped.

    Use when: you need many orders, or do not know an order's id.
    Do not use when: you have the id; use get_order.
    Limitations: it has no paging, so the reply can be very long.
    """
    return {"orders": orders.where(status=status, customer=customer_id)}


@server.reads
def get_order(order_id: OrderId) -> Row:
    """Get one order with its lines, amount and delivery address.

    Use when: you have an order's id.
    """
    return orders.get(order_id)


@server.writes
def create_order(
    customer_id: CustomerId,
    product_id: ProductId,
    quantity: Annotated[int, about("How many pieces to buy.", 2)] = 1,
) -> Row:
    """Place a new order for a customer.

    Limitations: one product an order. It stays unpaid until the customer pays.
    """
    return orders.add(
        status="unpaid",
        amount=products.get(product_id)["price"] * quantity,
        customer=customers.get(customer_id)["id"],
        lines=[{"product": product_id, "quantity": quantity}],
    )


@server.destroys
def cancel_order(order_id: OrderId) -> Row:
    """Cancel an order so that it is never delivered.

    Do not use when: the customer has paid and wants the money back; use refund_order.
    """
    return orders.change(order_id, status="cancelled")


@server.destroys
def refund_order(
    order_id: OrderId, reason: Annotated[str, about("Why, for the receipt.", "Arrived broken")]
) -> Row:
    """Refund an order: give the customer their money back.

    Use when: goods are returned, lost or damaged.
    Limitations: always the whole amount. It cannot be undone.
    """
    return orders.change(order_id, status="refunded", refund_reason=reason)


@server.writes
def ship_order(
    order_id: OrderId,
    carrier: Annotated[Literal["post", "courier"], about("Who delivers.", "post")],
) -> Row:
    """Hand an order's parcel to a carrier, and mark it as shipped."""
    return orders.change(order_id, status="shipped", carrier=carrier)


@server.reads
def sales_report(month: Annotated[str, about("The month, as YYYY-MM.", "2026-03")]) -> Row:
    """Add up the revenue of one month.

    Limitations: counts only paid and shipped orders.
    """
    sold = orders.where(status="paid") + orders.where(status="shipped")
    amounts = [order["amount"] for order in sold if order.get("placed", "").startswith(month)]
    return {"month": month, "orders": len(amounts), "revenue": sum(amounts)}


@server.reads
def search_customers(text: Annotated[str, about("Part of a name or an email.", "ada")]) -> Row:
    """Find customers by name or email address."""
    return {"customers": customers.containing(text)}


@server.writes
def update_customer(
    customer_id: CustomerId,
    name: Annotated[str | None, about("The new name.")] = None,
    email: Annotated[str | None, about("The new email address.", "bo@example.org")] = None,
) -> Row:
    """Change a customer's name or email address. Fields that are left out stay as they are."""
    return customers.change(customer_id, name=name, email=email)


@server.destroys
def delete_customer(customer_id: CustomerId) -> Row:
    """Erase a customer's personal data for good.

    Limitations: their orders are kept for the accounts.
    """
    return customers.delete(customer_id)


@server.reads
def search_products(text: Annotated[str, about("Part of a product's name.", "lamp")]) -> Row:
    """Find products by name, with their price and stock."""
    return {"products": products.containing(text)}


@server.reads
def list_low_stock(below: Annotated[int, about("Fewer pieces than this is low.", 10)] = 10) -> Row:
    """List the products that are sold out or running low in the warehouse.

    Use when: deciding what to reorder from suppliers.
    """
    return {"products": [product for product in products.where() if product["stock"] < below]}


@server.writes
def adjust_stock(
    product_id: ProductId, change: Annotated[int, about("Pieces to add; negative removes.", 20)]
) -> Row:
    """Correct a product's inventory after a delivery or a count."""
    return products.change(product_id, stock=products.get(product_id)["stock"] + change)


@server.writes
def set_price(product_id: ProductId, price: Annotated[float, about("With tax.", 19.5)]) -> Row:
    """Change what a product costs.

    Do not use when: the reduction is for a while only; use create_coupon.
    """
    return products.change(product_id, price=price)


@server.writes
def create_coupon(
    code: Annotated[str, about("What customers type at the checkout.", "SPRING")],
    percent: Annotated[int, about("The discount, from 1 to 100.", 15)],
) -> Row:
    """Create a discount code for a promotion."""
    return coupons.add(code=code, percent=percent)
