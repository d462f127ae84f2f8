"""The payroll job from Python: a model plans the raises, and one review covers them all.

Usage: python payroll_agent.py [MODEL]    such as openai:gpt-5-mini; else a script plays the model
"""

from __future__ import annotations

import asyncio
import sys
from pathlib import Path
from typing import Any

from langchain_core.tools import tool

import payroll
from hatchway import Approval, ApprovalRequest, Decision, Hatchway, ModelRequest

TASK = "Raise each engineering salary by rating: good 3%, strong 5%, outstanding 10%. Round down."
HOLD_LARGE_RAISES = {
    "tool": "give_raise",
    "when": {"amount": {"exclusiveMinimum": 8000}},
    "action": "deny",
    "reason": "a raise above 8000 is held for the pay committee",
}

# A copy, so that the example can run again.
STAFF = payroll.load()


@tool
def list_employees(department: str) -> list[str]:
    """List the ids of a department's employees."""
    return [key for key, employee in STAFF.items() if employee["department"] == department]


@tool
def get_employee(employee_id: str) -> dict[str, Any]:
    """Look up an employee: id, department, salary and rating."""
    return STAFF[employee_id]


@tool
async def give_raise(employee_id: str, amount: int) -> dict[str, Any]:
    """Add an amount to an employee's yearly salary."""
    STAFF[employee_id]["salary"] += amount
    return STAFF[employee_id]


async def review(request: ApprovalRequest) -> Decision:
    total = sum(call["arguments"]["amount"] for call in request.calls)
    print(f"review: {len(request.calls)} raises, {total} in all")
    return Decision(approved=request.kind == "plan" and total <= 200_000, reviewer_id="finance")


def scripted_model(request: ModelRequest) -> str:
    return f"```python\n{Path(__file__).with_name('program.py').read_text()}```"


def salaries() -> int:
    return sum(employee["salary"] for employee in STAFF.values())


async def main(model: str | None = None) -> None:
    before = salaries()
    async with Hatchway(
        tools=[list_employees, get_employee, give_raise],
        effects={"list_employees": "read", "get_employee": "read", "give_raise": "irreversible"},
        approval=Approval(rules=[HOLD_LARGE_RAISES], handler=review),
        max_tool_calls=81,
        model=model or scripted_model,
    ) as hw:
        planned = (await hw.aask(TASK, plan=True)).raise_for_status()
        print(f"planned: {planned.refused_calls} held, payroll up by {salaries() - before}")
        applied = (await hw.aapply(planned)).raise_for_status()
    print(f"applied: {applied.value['applied']} raises, payroll up by {salaries() - before}")


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:2]))
