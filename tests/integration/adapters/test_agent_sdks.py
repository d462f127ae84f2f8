"""What is particular to the OpenAI Agents SDK and to the Claude Agent SDK, and their examples."""

from pathlib import Path

import pytest

from harness.host import PATIENCE
from harness.python import FRAMEWORKS_PYTHON, start_python

HERE = Path(__file__).parent


def check(cli, script, *arguments):
    process = start_python(cli, HERE / script, *arguments, python=FRAMEWORKS_PYTHON)
    assert process.wait(5 * PATIENCE) is not None
    assert process.finish().expect(0).stdout == "all checked\n"


@pytest.mark.slow
def test_openai_agents(cli):
    check(cli, "openai_agents_checks.py")


@pytest.mark.slow
def test_claude_agent(cli):
    check(cli, "claude_agent_checks.py", "check_")


@pytest.mark.slow
@pytest.mark.long
def test_claude_agent_at_length(cli):
    check(cli, "claude_agent_checks.py", "long_check_")
