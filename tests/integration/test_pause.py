"""Pauses: what they stop, how soon, and for how long."""

import getpass
from pathlib import Path

from harness.host import wait_until
from harness.service import serving
from harness.tools import APPROVE, ECHO, PAUSE, REFUND

TOOLS = {"echo": ECHO, "refund": REFUND | {"effect": "write"}, "wait": PAUSE}
ALLOW = {"rules": [{"tool": "refund", "action": "allow"}], "handler": APPROVE}
TRY = """
def attempt(call):
    try:
        call()
    except ToolDenied:
        pass
"""
BOTH = TRY + "attempt(lambda: echo(1)); attempt(lambda: refund('O-1', 5))"


def answer(cli, *words):
    return cli.command(*words, "--json").expect(0).json()


def selectors(pauses):
    return [(pause["tool"], pause["caller"]) for pause in pauses]


def test_a_pause_stops_what_it_selects_until_it_is_lifted(cli):
    cli.configure(tools=TOOLS, approval=ALLOW)
    answer(cli, "pause", "--tool=ref*", "--reason=the bank is down")
    answer(cli, "pause", "--caller=eve")
    denied = cli.run(BOTH)
    assert denied.outcomes == ["ok", "denied"]
    assert "ref*" in denied.calls[1]["reason"]
    assert "the bank is down" in denied.calls[1]["reason"]
    assert cli.run(BOTH, "--caller=eve").outcomes == ["denied", "denied"]

    answer(cli, "pause")
    assert selectors(answer(cli, "pauses")) == [("ref*", None), ("*", "eve"), ("*", None)]
    cli.command("unpause", "--tool=refund").expect(1, "hatchway pauses")
    report = answer(cli, "unpause", "--tool=*")
    assert selectors(report["remaining"]) == [("ref*", None), ("*", "eve")]
    assert len(answer(cli, "unpause")["lifted"]) == 2
    assert answer(cli, "pauses") == []

    # It is not held against the call, as a reviewer's no would be.
    assert cli.run(BOTH, "--resume", denied.run_id).outcomes == ["ok", "ok"]
    assert (len(cli.logged("refunds")), cli.logged("reviews")) == (1, [])
    records = [r for r in answer(cli, "audit", "show") if "pause" in r["type"]]
    assert [r["type"] for r in records] == ["pause"] * 3 + ["unpause"] * 2
    assert {r["by"] for r in records} == {getpass.getuser()}
    assert answer(cli, "audit", "verify")["notes"] == []


def test_a_run_under_way_and_a_call_that_was_approved_meanwhile(cli):
    cli.configure(tools=TOOLS | {"refund": REFUND}, approval={"handler": "queue"})
    process = cli.start(TRY + "attempt(lambda: refund('O-1', 5)); attempt(lambda: echo(1))")
    wait_until(cli.queue, "the request")
    answer(cli, "pause")
    cli.command("approvals", "approve", cli.queue()[0]["request_id"]).expect(0)
    assert process.finish().result().outcomes == ["denied", "denied"]
    assert cli.logged("refunds") == []


def test_an_apply_stops_and_goes_on(cli):
    cli.configure(tools=TOOLS | {"wait": PAUSE | {"effect": "write"}}, approval=ALLOW)
    cli.run("wait(); refund('O-1', 5)", "--plan=plan.json").expect("ok")
    applying = cli.spawn(cli.binary, "apply", "plan.json", "--json")
    cli.wait_for_file("paused", applying)
    answer(cli, "pause", "--tool=refund")
    cli.resume()
    assert applying.finish().result().expect("stopped").outcomes == ["ok", "denied"]
    cli.command("apply", "plan.json").expect(3, "paused")
    assert (cli.logged("refunds"), len(cli.logged("reviews"))) == ([], 1)
    answer(cli, "unpause")
    assert answer(cli, "apply", "plan.json")["value"]["applied"] == 1


def test_faults_and_bad_input_leave_calls_paused(cli):
    cli.configure(tools=TOOLS, approval=ALLOW)
    state = Path(cli.env["HATCHWAY_STATE_DIR"])
    cli.command("unpause").expect(2, "no state folder")
    cli.command("pause", "--reason", "x" * 257).expect(2, "reason")
    state.mkdir(exist_ok=True)
    answer(cli, "pause", "--tool=other")
    (state / "pauses.json").write_text('[{"tool": "oth')
    assert cli.run(BOTH).outcomes == ["denied", "denied"]
    cli.command("pauses").expect(125, "damaged")
    answer(cli, "unpause")
    assert answer(cli, "pauses") == []

    (state / "journal.jsonl").write_text("")
    cli.command("pause").expect(125, "holds", "not journalled")
    cli.command("unpause").expect(125, "no pause is lifted")
    assert selectors(answer(cli, "pauses")) == [("*", None)]


def test_over_http(cli):
    with serving(cli, tools=TOOLS, approval=ALLOW) as service:
        admin, app = service.client("root", "admin"), service.client("app", "delegate,approve")
        app.get("/v1/pauses").expect(403)
        for path in "/v1/pause", "/v1/unpause":
            app.post(path, {}).expect(403)
            admin.post(path, {"by": "another"}).expect(400)
            admin.post(path, {"tool": ""}).expect(400)
        pause = admin.post("/v1/pause", {"tool": "refund", "caller": "app"}).expect(200).json()
        assert pause["by"] == "root"
        assert admin.get("/v1/pauses").json() == answer(cli, "pauses") == [pause]
        assert app.run(BOTH).outcomes == ["ok", "denied"]
        admin.post("/v1/unpause", {"tool": "refund"}).expect(404)
        assert service.operator.post("/v1/unpause").expect(200).json()["lifted"] == [pause]
        assert app.run(BOTH).outcomes == ["ok", "ok"]
    assert answer(cli, "audit", "show", "--tool=refund")[0]["by"] == "root"
