"""The refund job from Python: LangChain tools, an async reviewer, and a model that writes the code.

Usage: python refund_agent.py [MODEL]    such as openai:gpt-5-mini; else a script plays the model
"""

from __future__ import annotations

import asyncio
import sys
from pathlib import Path
from typing import Any

from langchain_core.tools import tool

import orders
from hatchway import Approval, ApprovalRequest, Decision, Hatchway, ModelRequest

# A copy, so that the example can run again.
BOOK = orders.load()


@tool
def list_orders() -> list[str]:
    """List the ids of all orders."""
    return list(BOOK)


@tool
def get_order(order_id: str) -> dict[str, Any]:
    """Look up an order: its customer, total, status, and the amount refunded so far."""
    return BOOK[order_id]


@tool
async def issue_refund(order_id: str, amount: float) -> dict[str, Any]:
    """Refund an amount of an order."""
    order = BOOK[order_id]
    if not 0 < amount <= order["total"] - order["refunded"]:
        raise ValueError("the amount must be above 0 and at most what is owed")
    order["refunded"] += amount
    return order


async def review(request: ApprovalRequest) -> Decision:
    """This runs on main()'s event loop, where it could await a person's answer."""
    print(f"review: {request.tool} {request.arguments}")
    return Decision(approved=False, reason="a manager must see this", reviewer_id="desk")


def scripted_model(request: ModelRequest) -> str:
    return f"```python\n{Path(__file__).with_name('program.py').read_text()}```"


async def main(model: str | None = None) -> None:
    small = {"amount": {"minimum": 0, "maximum": 100}}
    # With `run`, because each run has its own copy of the book. A real one would leave it out.
    total = {"sum": "amount", "per": ["run", "order_id"], "max": 100}
    async with Hatchway(
        tools=[list_orders, get_order, issue_refund],
        effects={"list_orders": "read", "get_order": "read", "issue_refund": "irreversible"},
        approval=Approval(
            rules=[{"tool": "issue_refund", "when": small, "action": "allow"}], handler=review
        ),
        guards=[{"tool": "issue_refund", "totals": [total]}],
        model=model or scripted_model,
    ) as hw:
        result = await hw.aask("Refund what is owed on every order that was not delivered.")
    print(f"answer: {result.raise_for_status().value!r}")
    for order_id, order in BOOK.items():
        print(f"{order_id}: total {order['total']}, refunded {order['refunded']:g}")


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:2]))
