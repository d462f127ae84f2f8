"""hatchway.langchain beyond the contract, and its example."""

from pathlib import Path

import pytest

from harness.host import CHECKOUT
from harness.python import FRAMEWORKS_PYTHON, start_python
from harness.tool_calling import calling_its_tool

pytestmark = pytest.mark.slow

PROGRAM = """
for order_id, amount in lost_orders().items():
    try: issue_refund(order_id=order_id, amount=amount)
    except ToolDenied: print("Kept", amount)
"""


@pytest.mark.long
def test_what_is_particular_to_the_framework(cli):
    cli.env["HATCHWAY_PROGRAM"] = str(cli.binary)
    checks = Path(__file__).with_name("langgraph_checks.py")
    process = start_python(cli, checks, python=FRAMEWORKS_PYTHON)
    assert process.finish().expect(0).stdout == "all checked\n"


def test_the_example(cli):
    example = CHECKOUT / "examples/langgraph/langgraph_clerk.py"
    assert len(example.read_text().splitlines()) < 30
    with calling_its_tool(PROGRAM) as variables:
        cli.env |= variables
        process = start_python(cli, example, "openai:gpt-5", python=FRAMEWORKS_PYTHON)
        printed = process.finish(b"y\nn\n").expect(0).stdout
    assert (printed.count("Refunded"), printed.count("[y/N]")) == (1, 2)
    assert "Refunded 40 for O-1" in printed
    assert "Kept 250" in printed
