"""A shop whose refunds are guarded."""

import json

from harness.tools import REFUND, parameters, shell

ORDERS = {
    "O-1": {"id": "O-1", "status": "lost", "total": 120, "customer": "C-1"},
    "O-2": {"id": "O-2", "status": "damaged", "total": 120, "customer": "C-1"},
    "O-3": {"id": "O-3", "status": "delivered-7731", "total": 4242, "customer": "C-2"},
}
# Reads the order from a file, which a test may change. Any spelling of its id will do.
GET_ORDER = shell(
    """cat "orders/$(tee -a lookups.log | cut -d'"' -f4 | tr a-z A-Z | tr -d ' ')" """,
    effect="read",
    parameters=parameters(order="string"),
)
LOOKUP = {"found": {"tool": "get_order", "with": {"order": "order"}}}
ALLOW = [{"tool": "refund", "action": "allow"}]
ATTEMPT = """
def attempt(*arguments, tool=None):
    try:
        (tool or refund)(*arguments)
    except Exception as error:
        return str(error)
"""


def put_order(operator, name, **changes):
    operator.write(f"orders/{name}", json.dumps(ORDERS[name] | changes))


def total(**changes):
    return {"sum": "amount", "per": "order", "max": 120, "else": "deny"} | changes


def settings(*totals, refund=REFUND, approval=(), guard=(), **more):
    guards = [{"tool": "refund", **({"totals": list(totals)} if totals else {}), **dict(guard)}]
    return {
        "tools": {"refund": refund, "get_order": GET_ORDER},
        "approval": {"rules": ALLOW} | dict(approval),
        "guards": guards if totals or guard else [],
        **more,
    }


def open_shop(operator, *totals, **options):
    for name in ORDERS:
        put_order(operator, name)
    operator.configure(**settings(*totals, **options))


def refunds(operator, *amounts, order="O-1", flags=()):
    """The result of a program that tries each, and whose value is what it was told."""
    code = f"{ATTEMPT}[attempt({order!r}, amount) for amount in {list(amounts)!r}]"
    return operator.run(code, *flags)


def paid(operator):
    return [refund["amount"] for refund in operator.logged("refunds")]
