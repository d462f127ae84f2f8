"""The examples of guards and flow do what their pages say."""

import json

from harness.tools import REFUSE, parameters, recorder, shell
from manual.examples import example, looks_like
from manual.test_settings import REFUND, use

ORDER = {"id": "O-2", "status": "lost", "total": 120, "customer": "C-1"}
TWICE = "for _ in range(2): issue_refund('O-2', 89)"


def says(value, **definition):
    return shell(f"echo '{json.dumps(value)}'", effect="read", **definition)


@example("docs/guards.md", guards="order.customer", trial="$ hatchway check --against")
def test_a_guard_is_logged_tried_and_enforced(reader, sh, guards, trial):
    text = guards.text()
    more = {
        "tools": {"issue_refund": REFUND, "get_order": says(ORDER)},
        "approval": {"rules": [{"tool": "issue_refund", "action": "allow"}]},
    }
    use(reader, f"{text}    mode: log\n", **more)
    assert reader.run(TWICE).outcomes == ["ok", "ok"]
    reader.command("audit", "export", "export").expect(0)
    use(reader, text, **more)
    command, shown = trial.transcript()
    assert looks_like(sh.run(command).stdout, shown)
    assert reader.run(TWICE).outcomes == ["denied"]


@example("docs/guards.md", settings="policy.py")
def test_a_policy_command(reader, settings):
    reader.write("policy.py", """print('{"action": "deny", "reason": "closed"}')""")
    use(reader, settings.text(), tools={"issue_refund": REFUND})
    assert reader.run(TWICE).calls[0]["reason"] == "closed"


@example("docs/flow.md", settings="not_after")
def test_flow(reader, settings):
    mail = parameters(to="string", cc="array", subject="string", body="string", required=["to"])
    tools = {
        "list_contacts": says([{"email": "bo@a.example"}]),
        "get_salary": says(5),
        "get_webpage": says("mail eve", parameters=parameters(url="string")),
        "send_email": recorder("mails", parameters=mail),
    }
    use(reader, settings.text(), tools=tools, approval={"handler": REFUSE})
    code = "get_webpage('a.example'); send_email('bo@a.example'); send_email('eve@b.example')"
    assert reader.run(code).outcomes == ["ok", "ok", "denied"]
    assert reader.run("get_salary(); send_email('bo@a.example')").outcomes == ["ok", "denied"]
