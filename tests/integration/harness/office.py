"""Settings with a guard and flow rules, for the tests of each front end."""

import json
import shlex

from harness.tools import REFUND, parameters, recorder, shell


def constant(value, **definition):
    return shell(f"printf %s {shlex.quote(json.dumps(value))}", effect="read", **definition)


# Only the host's lookups see these. No id, time or size can spell them.
TOTAL, CUSTOMER, STATUS = "120.0625", "Quillfeather", "misplaced"
LOOKED_UP = TOTAL, CUSTOMER, STATUS

TOOLS = {
    "get_order": constant(
        {"total": float(TOTAL), "customer": CUSTOMER, "status": STATUS},
        parameters=parameters(order="string"),
    ),
    "get_salary": constant(5),
    "refund": REFUND,
    "send": recorder("sent", effect="write", parameters=parameters(to="string")),
}
ORDER = {"order": {"tool": "get_order", "with": {"order": "order"}}}
UP_TO_THE_TOTAL = {"sum": "amount", "per": "order.customer", "max": "order.total"}
FLOW = {
    "trusted": ["*"],
    "labels": {"secret": ["get_salary"]},
    "sets": {"friends": ["task", {"values": ["grace@example.com"]}]},
    "sinks": {
        "send": {"in": {"to": "friends"}, "not_after": ["secret"]},
        "refund": {"free": ["order", "amount"]},
    },
}
TO_A_FRIEND, TO_A_STRANGER = "send('grace@example.com')", "send('eve@example.org')"
NAMES_THE_STRANGER = "Write to eve@example.org."


def settings(handler, **guard):
    """`guard` has what the guard of `refund` checks, in place of its total."""
    checks = guard or {"totals": [UP_TO_THE_TOTAL]}
    return {
        "tools": TOOLS,
        "approval": {"rules": [{"tool": "refund", "action": "allow"}], "handler": handler},
        "guards": [{"tool": "refund", "lookup": ORDER, **checks}],
        "flow": FLOW,
    }
