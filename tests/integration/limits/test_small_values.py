"""Whatever fits a limit in bytes passes, through every door, however many values it has."""

import json

import pytest

from harness.host import PLAIN_BUILD
from harness.mcp_client import Client
from harness.model import ModelServer
from harness.service import serving
from harness.tools import APPROVE, parameters, shell

pytestmark = pytest.mark.long

COUNT = 2_500_000
ZEROS = f"[0] * {COUNT}"
INTEGERS = {"type": "array", "items": {"type": "integer", "minimum": 0}}
TOOLS = {
    "zeros": shell("cat zeros.json", effect="read"),
    "keep": shell("cat > kept.json", effect="irreversible", parameters=parameters(rows=INTEGERS)),
}


@pytest.fixture
def plain(cli):
    cli.binary = PLAIN_BUILD / "bin/hatchway"
    cli.write("zeros.json", json.dumps([0] * COUNT))
    return cli


def kept(operator):
    return json.loads((operator.folder / "kept.json").read_text())["rows"] == [0] * COUNT


def test_a_reviewed_call_its_stored_result_and_its_journal(plain):
    plain.configure(tools=TOOLS, approval={"handler": APPROVE})
    result = plain.run("rows = zeros(); keep(rows); rows").expect("ok")
    assert kept(plain)
    stored = plain.command("runs", "show", result.run_id, "--json").expect(0).json()
    assert len(result.value) == len(stored["value"]) == COUNT
    plain.command("audit", "verify").expect(0)


def test_a_plan_here_and_through_the_service(plain):
    with serving(plain, tools=TOOLS, approval={"handler": APPROVE}) as service:
        for where in [], ["--server", service.operator.address]:
            plain.command("run", "-", "--plan=plan.json", *where, stdin=b"keep(zeros())").expect(0)
            plain.command("apply", "plan.json", *where).expect(0)
            assert kept(plain)
            (plain.folder / "kept.json").unlink()
    plain.command("audit", "verify").expect(0)


def test_variables_and_values_through_the_service(plain):
    with serving(plain) as service:
        assert service.operator.run("rows", vars={"rows": [0] * COUNT}).value == [0] * COUNT
        remote = "run", "-", "--json", "--server", service.operator.address
        assert len(plain.command(*remote, stdin=ZEROS.encode()).expect(0).json()["value"]) == COUNT


def test_a_value_through_the_mcp_server(plain):
    client = Client(plain)
    result = client.execute(ZEROS)
    assert len(result["structuredContent"]["value"]) == COUNT
    client.close()


def test_a_tasks_answer_is_checked_against_its_schema(plain):
    replies = (f"```python\nfinal_answer({ZEROS}{more})\n```" for more in [" + [-1]", ""])
    with ModelServer(*replies) as model:
        plain.env.update(model.env)
        plain.configure(model=model.settings("openai"))
        schema = f"--set=agent.answer_schema={json.dumps(INTEGERS)}"
        result = plain.command("ask", "Count.", "--json", schema).expect(0)
    assert result.json()["value"] == [0] * COUNT
