"""The two agent SDKs' examples in docs/frameworks.md."""

import textwrap

import pytest

from harness.host import CHECKOUT
from harness.python import FRAMEWORKS_PYTHON, start_python
from manual.examples import example

pytestmark = pytest.mark.long

COMMON = f"""
import asyncio, sys
sys.path.append({str(CHECKOUT / "tests/integration/adapters")!r})
PROGRAM = "issue_refund(order_id='O-1', amount=get_order(order_id='O-1'))"

def get_order(order_id: str) -> int:
    return 42

def issue_refund(order_id: str, amount: int) -> str:
    return f"refunded {{amount}}"
"""

OPENAI = """
from agents import function_tool
from drivers.openai_agents import ECHO, ScriptedModel, calls

get_order, issue_refund = function_tool(get_order), function_tool(issue_refund, needs_approval=True)
model = ScriptedModel([calls(PROGRAM), ECHO])
"""

CLAUDE = """
from drivers.claude_agent import CODE_TOOL, ClaudeCode, PermissionResultAllow, as_sdk_tool

get_order, issue_refund = as_sdk_tool(get_order), as_sdk_tool(issue_refund)

async def ask(name, *_):
    print("asked", name)
    return PermissionResultAllow()

async def main():
{}
with ClaudeCode() as claude:
    claude.script([(CODE_TOOL, dict(code=PROGRAM))])
    asyncio.run(main())
"""


def run(reader, source):
    script = reader.write("fragment.py", COMMON + source)
    return start_python(reader, script, python=FRAMEWORKS_PYTHON).finish().expect(0).stdout


@example("docs/frameworks.md", fragment="RunState.from_string")
def test_openai_agents(reader, fragment):
    printed = run(reader, OPENAI + fragment.text() + "print('asked', call.name)")
    assert "refunded 42" in printed
    assert printed.endswith("asked issue_refund\n")


@example("docs/frameworks.md", fragment="HatchwayServer(")
def test_claude_agent(reader, fragment):
    printed = run(reader, CLAUDE.format(textwrap.indent(fragment.text(), "    ")))
    assert "refunded 42" in printed
    asked = [line for line in printed.splitlines() if line.startswith("asked")]
    assert asked == ["asked mcp__shop__issue_refund"]
