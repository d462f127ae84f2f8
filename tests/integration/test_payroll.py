"""The payroll example, as its README runs it."""

import csv
import shutil
from pathlib import Path

import pytest

from harness.host import CHECKOUT, output_of

EXAMPLE = CHECKOUT / "examples/payroll"
HELD = {"E-24": 8400, "E-32": 9200, "E-40": 10000}


@pytest.fixture
def payroll(cli):
    shutil.copytree(EXAMPLE, cli.folder, dirs_exist_ok=True)
    # Over a hundred tools start, and a version manager's shim would slow each of them.
    python = Path(output_of("python3", "-c", "import sys; print(sys.executable)"))
    cli.env["PATH"] = f"{python.parent}:{cli.env['PATH']}"
    return cli


def salaries(folder):
    with open(folder / "employees.csv") as file:
        return {row["id"]: int(row["salary"]) for row in csv.DictReader(file)}


def check_raises(operator, answer):
    before, after = salaries(EXAMPLE), salaries(operator.folder)
    raises = {key: after[key] - before[key] for key in before if after[key] != before[key]}
    assert set(raises) == {f"E-{number:02}" for number in range(1, 41)} - set(HELD)
    assert answer == {"raised": 37, "total": sum(raises.values()), "held": HELD}


def reviews(operator):
    return (operator.folder / "reviews.log").read_text().splitlines()


def test_plain_run_needs_a_review_for_each_raise(payroll):
    result = payroll.command("run", "program.py", "--json").result().expect("ok")
    check_raises(payroll, result.value)
    assert len(reviews(payroll)) == 37


def test_plan_needs_one_review(payroll):
    planned = payroll.command("run", "program.py", "--plan", "raises.json", "--json").result()
    assert planned.expect("ok").outcomes.count("planned") == 37
    assert salaries(payroll.folder) == salaries(EXAMPLE)

    payroll.command("apply", "raises.json").expect(0)
    payroll.command("apply", "raises.json").expect(0, "already been applied")
    check_raises(payroll, planned.value)
    assert reviews(payroll) == [f"approved 37 for {planned.value['total']} in all"]
    payroll.command("audit", "verify").expect(0)
