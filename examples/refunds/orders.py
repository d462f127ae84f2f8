"""A shop's order book, as command tools: arguments as JSON on stdin, the result on stdout.

Usage: orders.py list | get | refund | report
"""

from __future__ import annotations

import fcntl
import json
import os
import sys
from pathlib import Path
from typing import Any, Callable

BOOK = Path(__file__).resolve().with_name("orders.json")


def load() -> dict[str, dict[str, Any]]:
    orders: dict[str, dict[str, Any]] = json.loads(BOOK.read_text())
    return orders


def list_orders() -> list[str]:
    return list(load())


def get_order(order_id: str) -> dict[str, Any]:
    # A non-zero exit reaches the program as a ToolError.
    return load().get(order_id) or sys.exit(f"there is no order {order_id}")


def issue_refund(order_id: str, amount: float) -> dict[str, Any]:
    # Calls can run at the same time. The lock lasts until this process exits.
    fcntl.flock(os.open(BOOK.parent, os.O_RDONLY), fcntl.LOCK_EX)
    order = get_order(order_id)
    owed = order["total"] - order["refunded"]
    if not 0 < amount <= owed:
        sys.exit(f"the amount must be above 0 and at most {owed}")
    order["refunded"] += amount

    draft = BOOK.with_suffix(".draft")
    draft.write_text(json.dumps({**load(), order_id: order}, indent=2) + "\n")
    draft.replace(BOOK)
    return order


def report() -> None:
    for order_id, order in load().items():
        print(f"{order_id}: total {order['total']}, refunded {order['refunded']}")


TOOLS: dict[str, Callable[..., object]] = {
    "list": list_orders,
    "get": get_order,
    "refund": issue_refund,
}

if __name__ == "__main__":
    verb = " ".join(sys.argv[1:])
    if verb == "report":
        report()
    elif verb in TOOLS:
        print(json.dumps(TOOLS[verb](**json.load(sys.stdin))))
    else:
        sys.exit(__doc__)
