"""Answer five questions with the 15 endpoint tools, then with the 4 outcome tools.

No model is involved. Each side makes the fewest calls that gather the answer, and calls that do
not depend on each other share a turn, so the endpoint tools are shown at their best.
"""

import asyncio
import json
import sys
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from toolsift import Toolbox, estimate_tokens, load_config

Call = tuple[str, dict[str, Any]]


def compact(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


@dataclass
class Conversation:
    toolbox: Toolbox
    turns: int = 0
    calls: int = 0
    tokens: int = 0
    learned: list[Any] = field(default_factory=list)

    async def turn(self, *calls: Call) -> list[Any]:
        answers = []
        for name, arguments in calls:
            result = await self.toolbox.call(f"orders__{name}", arguments)
            if result.is_error:
                raise RuntimeError(result.text)
            answers.append(result.data)
            # Both sides are counted as compact JSON, so that indentation is not the saving.
            self.tokens += estimate_tokens(compact([f"orders__{name}", arguments, result.data]))
        self.turns += 1
        self.calls += len(calls)
        self.learned += answers
        return answers


async def track(chat: Conversation) -> None:
    (shipment,) = await chat.turn(("get_shipment", {"order_id": "ord_7"}))
    await chat.turn(("list_tracking_events", {"shipment_id": shipment["id"]}))


async def contents(chat: Conversation) -> None:
    wanted = {"order_id": "ord_2"}
    order, lines = await chat.turn(("get_order", wanted), ("list_order_lines", wanted))
    products = [("get_product", {"product_id": line["product_id"]}) for line in lines["data"]]
    await chat.turn(("get_customer", {"customer_id": order["customer_id"]}), *products)


async def payments(chat: Conversation) -> None:
    (found,) = await chat.turn(("search_customers", {"email": "c1@example.com"}))
    (orders,) = await chat.turn(
        ("list_orders", {"customer_id": found["data"][0]["id"], "limit": 3})
    )
    await chat.turn(*(("get_payment", {"order_id": order["id"]}) for order in orders["data"]))


async def stock(chat: Conversation) -> None:
    (found,) = await chat.turn(("search_products", {"query": "lamp"}))
    await chat.turn(*(("list_stock", {"product_id": product["id"]}) for product in found["data"]))


async def cancel(chat: Conversation) -> None:
    wanted = {"order_id": "ord_11"}
    shipment, payment = await chat.turn(("get_shipment", wanted), ("get_payment", wanted))
    await chat.turn(("cancel_shipment", {"shipment_id": shipment["id"]}))
    refund = {"payment_id": payment["id"], "amount": payment["amount"], "reason": "asked"}
    _, order = await chat.turn(
        ("create_refund", refund), ("update_order", {**wanted, "status": "cancelled"})
    )
    await chat.turn(("send_email", {"customer_id": order["customer_id"], "subject": "Cancelled"}))


@dataclass(frozen=True)
class Question:
    text: str
    by_endpoints: Callable[[Conversation], Awaitable[None]]
    by_outcome: Call
    facts: tuple[str, ...]
    """What either side must have learned."""


QUESTIONS = (
    Question(
        "Where is order ord_7?", track, ("order_status", {"order_id": "ord_7"}), ("DHL", "Helsinki")
    ),
    Question(
        "What is in ord_2, and who ordered it?",
        contents,
        ("order_status", {"order_id": "ord_2"}),
        ("Floor lamp", "Oak shelf", "Rug", "Customer 2"),
    ),
    Question(
        "Are c1@example.com's last orders paid?",
        payments,
        ("customer_orders", {"email": "c1@example.com"}),
        ("ord_9", "ord_5", "ord_1", "captured"),
    ),
    Question(
        "Which lamps are in stock?",
        stock,
        ("product_availability", {"name": "lamp"}),
        ("Desk lamp", "Floor lamp"),
    ),
    Question(
        "Cancel and refund ord_11.",
        cancel,
        ("cancel_order", {"order_id": "ord_11"}),
        ("cancelled", "248", "c3@example.com"),
    ),
)


def open_shop(*, outcomes: bool) -> Toolbox:
    config = load_config(Path(__file__).with_name("toolsift.yaml"))
    server = config.servers["orders"].model_copy(update={"command": sys.executable})
    composites = config.composites if outcomes else {}
    update = {"servers": {"orders": server}, "composites": composites}
    return Toolbox(config.model_copy(update=update))


async def answer_all(toolbox: Toolbox, *, outcomes: bool) -> list[Conversation]:
    chats = []
    for question in QUESTIONS:
        chats.append(chat := Conversation(toolbox))
        await (chat.turn(question.by_outcome) if outcomes else question.by_endpoints(chat))
        if missed := [fact for fact in question.facts if fact not in compact(chat.learned)]:
            raise RuntimeError(f"{question.text} was answered without {missed}")
    return chats


def print_row(label: str, before: list[Conversation], after: list[Conversation]) -> None:
    cells = (
        " → ".join(f"{sum(getattr(chat, name) for chat in side):,}" for side in (before, after))
        for name in ("calls", "turns", "tokens")
    )
    print(f"| {label} | {' | '.join(cells)} |")


async def main() -> None:
    sides, listings = [], []
    for outcomes in (False, True):
        async with open_shop(outcomes=outcomes) as toolbox:
            await toolbox.ready(index=False)
            tools = list(toolbox.tools())
            listed = [
                {"name": t.name, "description": t.description, "inputSchema": t.input_schema}
                for t in tools
            ]
            tokens = sum(estimate_tokens(compact(definition)) for definition in listed)
            listings.append(f"{len(tools)} tools, {tokens:,} tokens")
            sides.append(await answer_all(toolbox, outcomes=outcomes))
    print("| question | calls | turns | tokens |\n|---|---|---|---|")
    for question, before, after in zip(QUESTIONS, *sides, strict=True):
        print_row(question.text, [before], [after])
    print_row("all five", *sides)
    print(f"\nDefinitions, paid on every turn: {' → '.join(listings)}")


if __name__ == "__main__":
    asyncio.run(main())
