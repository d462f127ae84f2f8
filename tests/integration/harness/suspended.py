"""Runs that are suspended, and what an operator does with them."""

import json

from harness.host import wait_until
from harness.tools import ECHO, REFUND, recorder, shell

QUEUE = {"handler": "queue", "timeout": "2d"}
TOOLS = {
    "refund": REFUND,
    "echo": ECHO,
    "note": recorder("notes", effect="write", parameters=ECHO["parameters"]),
    # Another number each time that it really runs.
    "count": shell("echo 1 >> counts.log; wc -l < counts.log", effect="read"),
}
RULES = [{"tool": "note", "action": "allow"}]
# What no sandbox reads twice.
UNREPEATABLE = "import os; luck = os.getrandom(8).hex()\n"


def settings(approval=(), **more):
    return {"tools": TOOLS, "approval": QUEUE | {"rules": RULES} | dict(approval), **more}


def detach(operator, code, *flags):
    return operator.run(code, "--detach", *flags).expect("suspended")


def decide(operator, result, verb="approve", *flags):
    assert result.approvals
    for approval in result.approvals:
        operator.command("approvals", verb, approval["request_id"], *flags).expect(0)


def start_continuing(operator, run_id, *flags, **options):
    words = "runs", "continue", run_id, "--json", *operator.backend.flags, *flags
    return operator.spawn(operator.binary, *words, **options)


def go_on(operator, result, *flags):
    return start_continuing(operator, result.run_id, *flags).finish().result()


def approve_and_go_on(operator, result, *flags):
    decide(operator, result)
    return go_on(operator, result, *flags)


def statuses(operator):
    if not (operator.home / "state/state.db").exists():
        return []
    return [run["status"] for run in operator.command("runs", "list", "--json").expect(0).json()]


def wait_for_suspension(operator, count=1):
    wait_until(lambda: statuses(operator).count("suspended") == count, "the suspension")


def amounts(operator):
    return [refund["amount"] for refund in operator.logged("refunds")]


def records(operator, kind):
    *whole_lines, _torn = (operator.home / "state/journal.jsonl").read_bytes().split(b"\n")
    return [record for record in map(json.loads, whole_lines) if record["type"] == kind]
