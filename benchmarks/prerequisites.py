"""How well gate 5 spots prerequisites in wordings that its rules were not written for.

Usage: python benchmarks/prerequisites.py [FOLDER...]

The payloads are model-written. Keep them out of the tests, and do not tune the rules on them.
Each document under a FOLDER is given as a tool's whole reply, and should raise nothing.
"""

import json
import sys
from pathlib import Path
from typing import Any

from toolsift.authoring.check.extraction import Context, in_result
from toolsift.protocol.result import Result

CONTEXT = Context(frozenset({"inspect_order", "ship_order"}), frozenset({"ship_order"}))
STATED = [
    "Order inspected. A customs declaration is needed before it ships.",
    "Shipping can't start until the address has been validated.",
    "Generate a packing list, then try again.",
    "We won't ship this without an export licence.",
    "Carrier not selected.",
    "There is no shipping label yet.",
    "Next: book a pickup.",
    "The parcel has to be weighed first.",
    "You need to choose a warehouse.",
    "Call reserve_stock before ship_order.",
    "Could not find customs_form.pdf.",
    "The order ships once payment is captured.",
    "Insurance has not been arranged.",
    "It's over to compliance now; nothing ships till they say so.",
    "Sort out the paperwork and come back.",
    "Blocker: hazmat certificate expired",
    "Still to do:\n1. print the label\n2. book a pickup",
    "International orders require a commercial invoice.",
    {"next_action": "Print the shipping label"},
    {"missing_fields": ["postcode"]},
    {"customs_form": {"state": "absent"}},
    {"shippable": False, "reason": "address unverified"},
    {"status": "LABEL_REQUIRED"},
    {"pendingSteps": [{"id": "weigh_parcel"}]},
    {"needs_customs_form": True},
    {"problems": [{"text": "No carrier has been chosen"}]},
    {"notice": "An export licence must be on file."},
    {"error": {"detail": "weight is required"}},
    {"readiness": {"label_printed": False}},
    {"advice": "Reserve stock before shipping."},
]
ORDINARY = [
    "Order inspected: 3 items, 2.4 kg.",
    "The order shipped on Tuesday.",
    "Delivery is expected on Friday.",
    "No damage reported.",
    "A label has been printed.",
    "Address validated. No signature needed.",
    "Stock was reserved before the sale ended.",
    "First order from this customer.",
    "The export licence is valid until June.",
    "Next pickup is at 16:00.",
    "Gift wrapping is optional.",
    "Shipping is free above 50.",
    "Returns are accepted unless the seal is broken.",
    "4 of 90 orders are late.",
    "Saved to orders.csv.",
    {"status": "open", "shipped": False, "shipped_at": None},
    {"items": [{"name": "The Missing Piece", "quantity": 1}]},
    {"customer": {"name": "Ann", "verified": True}},
    {"next_pickup": "2026-04-01", "late": False},
    {"customs_form": {"state": "approved"}},
    {"gift_message": "You must try these!"},
    {"events": [{"status": "awaiting_pickup"}, {"status": "collected"}]},
    {"signature_required": False},
    {"warnings": ["The parcel is heavier than usual."]},
    {"links": {"next": "/orders?after=o_9"}},
    {"comments": ["Please call before you ship."]},
    {"ready": True, "missing_items": []},
    {"returnable": False, "weight": "2.4 kg"},
    {"message": "Order retrieved."},
    {"carrier": "post", "tracking": None, "parcels": []},
]


def raises(payload: Any) -> bool:
    text = payload if isinstance(payload, str) else json.dumps({"order_id": "o-1", **payload})
    return bool(in_result(Result.of_text(text), "inspect_order", {}, CONTEXT))


def main() -> None:
    print(f"found: {sum(map(raises, STATED))} of {len(STATED)} stated prerequisites")
    print(f"false alarms: {sum(map(raises, ORDINARY))} of {len(ORDINARY)} ordinary payloads")
    files = [
        path
        for folder in sys.argv[1:]
        for path in Path(folder).rglob("*")
        if path.suffix in (".md", ".json", ".txt", ".yml") and path.is_file()
        if path.stat().st_size < 100_000
    ]
    if files:
        alarms = sum(raises(path.read_text(errors="replace")) for path in files)
        print(f"false alarms: {alarms} of {len(files)} documents")


if __name__ == "__main__":
    main()
