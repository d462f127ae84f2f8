"""What a reviewer sees of a large argument or a file, through each door, and gets of the rest."""

import hashlib
import json

from harness.file_tools import FILE, uploader
from harness.host import wait_until
from harness.mcp_client import Client
from harness.receiver import receiving
from harness.service import serving
from harness.terminal import Terminal
from harness.tools import APPROVE, parameters, recorder

TOOLS = {
    "send": recorder("sent", effect="irreversible"),
    "upload": uploader(effect="irreversible", parameters=parameters(report=FILE, key=FILE)),
}
ROWS = [{"id": n, "name": f"row-{n}"} for n in range(2000)]
SEND = "send(rows=[{'id': n, 'name': f'row-{n}'} for n in range(2000)], to='ada')"
UPLOAD = """
open('a.html', 'w').write('<script>1</script>')
open('k.pem', 'w').write('k')
upload('a.html', 'k.pem')
"""


def digest(value):
    return hashlib.sha256(json.dumps(value, separators=(",", ":")).encode()).hexdigest()


def check_summary(text):
    joined = text.replace("\r", "").replace("\n  |     ... ", "")
    facts = ["2,000 rows and 2 columns (id, name)", digest(ROWS), "1,995 rows", 'to = "ada"']
    assert [fact for fact in facts if fact not in joined] == [], text
    shown = [n for n in range(2000) if f'"row-{n}"' in joined]
    assert shown == [0, 1, 2, 1998, 1999]


def test_at_the_terminal(cli):
    cli.configure(tools=TOOLS)
    with Terminal(cli, cli.run_arguments(SEND)) as terminal:
        terminal.wait_for_prompt()
        check_summary(terminal.screen)
        terminal.type("v\n")
        terminal.wait_for_prompt(2)
        whole = terminal.screen.replace("\r", "").replace("\n  |     ... ", "")
        assert json.dumps(ROWS, separators=(",", ":")) in whole
        terminal.type("y\n")
        assert terminal.finish() == 0
    assert cli.logged("sent") == [{"rows": ROWS, "to": "ada"}]


def test_in_the_queue_a_question_and_the_record(cli):
    cli.configure(tools=TOOLS)
    client = Client(cli, elicits=True)
    (question,) = client.execute(SEND.replace("'ada'", "'a' + 'da'"))["inputRequests"].values()
    check_summary(question["params"]["message"])
    request_id = cli.queue()[0]["request_id"]
    for words in ["list"], ["show", request_id]:
        shown = cli.command("approvals", *words).expect(0).stdout
        assert digest(ROWS) in "".join(line.split()[-1] for line in shown.splitlines() if line)
        assert ('"row-1999"' in shown, '"row-1000"' in shown) == (True, False)
    whole = cli.command("approvals", "show", request_id, "--json").expect(0).json()
    assert whole["arguments"]["rows"] == ROWS
    cli.command("approvals", "show", "0" * 16).expect(1)
    client.close()

    cli.configure(tools=TOOLS, approval={"handler": APPROVE})
    (call,) = cli.run(SEND.replace("2000", "9000")).expect("ok").calls
    assert "a table of 9,000 rows" in call["arguments"]["rows"]


def test_it_is_of_the_masked_value_also_in_a_plan_and_a_notification(cli):
    code = "send(rows=[{'id': n, 'pin': 'hush', 'password': 'hunter2'} for n in range(900)])"
    with receiving() as receiver:
        approval = {"notify": {"url": receiver.url}}
        with serving(cli, tools=TOOLS, approval=approval | {"redact": ["pin"]}) as service:
            client = service.operator
            run_id = client.start(code)
            request = client.approval()
            receiver.wait_for(1)
            client.delete(f"/v1/runs/{run_id}")
    (summary,) = request["summaries"]
    assert summary["sha256"] == digest(request["arguments"]["rows"])
    assert "hush" not in json.dumps(summary)
    told = json.loads(receiver.posts[0].body)["large_arguments"]["rows"]
    assert (told["sha256"], told["first"]["id"], told["last"]["id"]) == (summary["sha256"], 0, 899)
    assert b"hunter2" not in receiver.posts[0].body

    cli.configure(tools=TOOLS)
    cli.run(SEND, "--plan=plan.json").expect("ok")
    with Terminal(cli, ["apply", "plan.json"]) as terminal:
        terminal.wait_for_prompt()
        assert '"row-1000"' not in terminal.screen
        assert "a table of 2,000 rows" in terminal.screen
        terminal.type("n\n")
        terminal.finish()


def test_a_reviewer_of_the_service_gets_a_file_while_its_request_waits(cli):
    with serving(cli, tools=TOOLS, approval={"redact": ["key"]}) as service:
        ada, rex = service.client("ada"), service.client("rex", "approve")
        run_id = ada.start(UPLOAD)
        request = rex.approval()
        path = f"/v1/approvals/{request['request_id']}/files/"
        report = path + request["arguments"]["report"]["sha256"]
        reply = rex.get(report).expect(200)
        assert reply.body == b"<script>1</script>"
        assert reply.headers["Content-Type"] == "application/octet-stream"
        assert reply.headers["Content-Disposition"] == "attachment"
        ada.get(report).expect(403)
        rex.get(path + hashlib.sha256(b"k").hexdigest()).expect(404)
        rex.get(path + "0" * 64).expect(404)
        assert request["files"][0]["path"] in cli.command("approvals", "list").stdout
        rex.decide(request, approved=False).expect(200)
        ada.finish(run_id)
        wait_until(lambda: rex.get(report).status in {404, 409}, "the request to be gone")
