"""A payroll, as command tools: arguments as JSON on stdin, the result on stdout.

Usage: payroll.py list | get | raise
"""

from __future__ import annotations

import csv
import fcntl
import json
import os
import sys
from pathlib import Path
from typing import Any, Callable

PAYROLL = Path(__file__).resolve().with_name("employees.csv")


def load() -> dict[str, dict[str, Any]]:
    with PAYROLL.open(newline="") as file:
        return {row["id"]: {**row, "salary": int(row["salary"])} for row in csv.DictReader(file)}


def list_employees(department: str) -> list[str]:
    return [key for key, employee in load().items() if employee["department"] == department]


def get_employee(employee_id: str) -> dict[str, Any]:
    return load().get(employee_id) or sys.exit(f"there is no employee {employee_id}")


def give_raise(employee_id: str, amount: int) -> dict[str, Any]:
    # Calls can run at the same time. The lock lasts until this process exits.
    fcntl.flock(os.open(PAYROLL.parent, os.O_RDONLY), fcntl.LOCK_EX)
    employee = get_employee(employee_id)
    employee["salary"] += int(amount)

    draft = PAYROLL.with_suffix(".draft")
    with draft.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(employee), lineterminator="\n")
        writer.writeheader()
        writer.writerows({**load(), employee_id: employee}.values())
    draft.replace(PAYROLL)
    return employee


TOOLS: dict[str, Callable[..., object]] = {
    "list": list_employees,
    "get": get_employee,
    "raise": give_raise,
}

if __name__ == "__main__":
    tool = TOOLS.get(" ".join(sys.argv[1:])) or sys.exit(__doc__)
    print(json.dumps(tool(**json.load(sys.stdin))))
