"""Listing the calls whose outcome is unknown, and what a resolution decides."""

import json
import sqlite3
from contextlib import closing

from harness.bank import open_bank
from harness.host import wait_until
from harness.mcp_servers import scripted
from harness.service import serving
from harness.tools import APPROVE, PAUSE, REFUSE, WAIT_FOR_RESUME, recorder, shell

ALLOW = {"rules": [{"tool": "pay", "action": "allow"}], "handler": REFUSE}
PAY = "pay('O-1', 42)"


def listed(operator):
    return operator.command("calls", "list", "--outcome", "unknown", "--json").expect(0).json()


def resolve(operator, call, *flags):
    return operator.command("calls", "resolve", call["call_id"], *flags)


def resolutions(operator):
    records = operator.command("audit", "show", "--json").expect(0).json()
    return [record for record in records if record["type"] == "resolved"]


def apply(operator):
    return operator.command("apply", "plan.json", "--json").result()


def test_what_happened_is_replayed_with_its_result(cli):
    with open_bank(502) as bank:
        cli.configure(tools={"pay": bank.tool()}, approval=ALLOW)
        first = cli.run(PAY, "--caller", "ada").expect("error")
        (call,) = listed(cli)
        assert call.items() >= first.unknown_calls[0].items()
        assert (call["call_id"], call["caller"]) == (bank.keys[0], "ada")
        assert call["call_id"] in cli.command("calls", "list").expect(0).stdout

        for flags in [], ["--happened", "--did-not-happen"], ["--did-not-happen", "--result=1"]:
            resolve(cli, call, *flags).expect(2, "--happened")
        resolve(cli, call, "--happened", "--result={").expect(2, "--result")
        cli.command("calls", "list", "--outcome=ok").expect(2, "unknown")
        cli.env["BANK_TOKEN"] = "t0ken-of-the-bank"
        flags = "--result", '{"id": 9007199254740993}', "--reason", "seen with t0ken-of-the-bank"
        answer = resolve(cli, call, "--happened", "--json", *flags).expect(0).json()
        resolve(cli, call, "--did-not-happen").expect(1, call["call_id"])

        resumed = cli.run(PAY, "--caller", "ada", "--resume", first.run_id).expect("ok")
    assert (resumed.outcomes, resumed.value) == (["replayed"], {"id": 9007199254740993})
    assert (bank.amounts, cli.logged("reviews"), listed(cli)) == ([42], [], [])
    (record,) = resolutions(cli)
    assert (record["resolution"], record["call_id"]) == ("happened", call["call_id"])
    assert record["resolved_by"] == answer["resolved_by"]
    shown = cli.command("audit", "show", first.run_id).expect(0).stdout
    assert "seen with" in shown
    assert "t0ken" not in shown
    assert record["sig"]
    cli.command("audit", "verify").expect(0)


def test_what_did_not_happen_takes_the_ordinary_way(cli):
    with open_bank(502) as bank:
        cli.configure(tools={"pay": bank.tool()}, approval=ALLOW)
        first = cli.run(PAY).expect("error")
        resolve(cli, listed(cli)[0], "--did-not-happen").expect(0)
        cli.run(f"pay('O-2', 7); {PAY}", "--resume", first.run_id).expect("ok")
    assert (bank.amounts, cli.logged("reviews")) == ([42, 7, 42], [])
    assert bank.keys[2] == bank.keys[0]


def test_a_call_is_in_doubt_after_a_kill_and_not_while_it_runs(cli):
    slow = shell(f"printf $HATCHWAY_CALL_ID > id; cat >> paid.log; {WAIT_FOR_RESUME}")
    cli.configure(tools={"pay": slow}, approval=ALLOW)
    with cli.paused("pay(n=1)") as process:
        call = {"call_id": (cli.folder / "id").read_text()}
        assert listed(cli) == []
        resolve(cli, call, "--did-not-happen").expect(1, "running")
        process.kill()
        process.wait()
    (found,) = listed(cli)
    assert (found["call_id"], found["arguments"]) == (call["call_id"], {"n": 1})

    # The resume has read the ledger by now, and a reviewer then says yes.
    resume = cli.start("pay(n=1)", "--resume", found["run_id"], "--set=approval.handler=queue")
    wait_until(cli.queue, "the request")
    resolve(cli, call, "--happened", "--result=5").expect(0)
    cli.command("approvals", "approve", cli.queue()[0]["request_id"]).expect(0)
    resumed = resume.finish().result().expect("ok")
    assert (resumed.outcomes, resumed.value, cli.logged("paid")) == (["replayed"], 5, [{"n": 1}])
    assert len(resolutions(cli)) == 1


def test_a_call_is_in_doubt_once_its_tool_has_ended_though_its_run_goes_on(cli):
    cli.configure(tools={"pay": shell("kill -9 $$"), "pause": PAUSE})
    with cli.paused("try: pay()\nexcept ToolError: pause()") as process:
        assert len(listed(cli)) == 1
    process.finish()


def test_a_call_that_later_programs_have_copied_is_one_call(cli):
    with (
        open_bank(502, 502, 502) as bank,
        serving(cli, tools={"pay": bank.tool()}, approval={"handler": APPROVE}) as service,
    ):
        client = service.operator
        tries = [client.run(PAY, conversation="c").expect("error") for _ in range(2)]
        (call,) = listed(cli)
        assert (call["call_id"], call["run_id"]) == (bank.keys[0], tries[1].run_id)
        resolve(cli, call, "--happened").expect(0)
        assert client.run(PAY, conversation="c").expect("ok").outcomes == ["replayed"]
        for run in tries:
            assert client.run(PAY, resume=run.run_id).expect("ok").outcomes == ["replayed"]
        assert len(bank.amounts) == 2

        client.run(PAY, conversation="d").expect("error")
        (call,) = listed(cli)
        client.run(PAY, conversation="d").expect("ok")
        assert listed(cli) == []
        resolve(cli, call, "--did-not-happen").expect(1)


def test_the_result_of_an_mcp_tool_comes_back_as_it_was_given(cli):
    cli.configure(mcpServers={"s": scripted()}, approval={"default": "allow"})
    first = cli.run("s_act(die=1)").expect("error")
    resolve(cli, listed(cli)[0], "--happened", '--result={"value": 1}').expect(0)
    assert cli.value_of("s_act(die=1)", "--resume", first.run_id) == {"value": 1}


def test_a_second_apply_skips_or_makes_the_call(cli):
    with open_bank(502, 502) as bank:
        cli.configure(tools={"pay": bank.tool()}, approval={"handler": APPROVE})
        cli.run("for n in 1, 2, 3: pay('O', n)", "--plan=plan.json").expect("ok")
        first = apply(cli).expect("error")
        (call,) = listed(cli)
        assert (call["call_id"], call["tool"]) == (bank.keys[0], "pay")
        assert (call["arguments"]["amount"], call["run_id"]) == (1, first.run_id)
        assert "502" in call["reason"]
        resolve(cli, call, "--happened").expect(0)
        apply(cli).expect("error")
        resolve(cli, listed(cli)[0], "--did-not-happen").expect(0)
        apply(cli).expect("ok")
    assert (bank.amounts, listed(cli)) == ([1, 2, 2, 3], [])
    assert {call["state"] for call in cli.logged("reviews")[-1]["calls"]} == {"pending"}


def test_an_apply_that_is_killed_and_one_that_waits_during_the_resolution(cli):
    slow = shell(f"cat >> paid.log; {WAIT_FOR_RESUME}")
    cli.configure(tools={"pay": slow}, approval={"handler": APPROVE})
    cli.run("pay(n=1); pay(n=2)", "--plan=plan.json").expect("ok")
    process = cli.spawn(cli.binary, "apply", "plan.json")
    cli.wait_for_file("paused", process)
    assert listed(cli) == []
    process.kill()
    process.wait()
    cli.resume()

    second = cli.spawn(cli.binary, "apply", "plan.json", "--json", "--set=approval.handler=queue")
    wait_until(cli.queue, "the request")
    resolve(cli, listed(cli)[0], "--happened").expect(0)
    cli.command("approvals", "approve", cli.queue()[0]["request_id"]).expect(0)
    assert second.finish().result().expect("ok").value["applied"] == 1
    assert cli.logged("paid") == [{"n": 1}, {"n": 2}]


def test_it_outlasts_its_ledger_until_it_is_resolved(cli):
    cli.configure(tools={"note": recorder("notes"), "pay": shell("kill -9 $$")})
    first = cli.run("note(a=1); pay()", "--set=state.retention=1ms").expect("error")

    def stored():
        with closing(sqlite3.connect(cli.home / "state/state.db")) as database, database:
            database.execute("UPDATE lineages SET expires_ms = 0")
            database.commit()
            cli.command("gc").expect(0)
            return [tool for (tool,) in database.execute("SELECT tool FROM calls")]

    assert stored() == ["pay"]
    cli.run_plainly("1", "--resume", first.run_id).expect(2, "expired")
    resolve(cli, listed(cli)[0], "--happened").expect(0)
    assert stored() == []


def test_nothing_is_resolved_without_its_record(cli):
    cli.configure(tools={"pay": shell("kill -9 $$")})
    cli.run("pay()").expect("error")
    journal = cli.home / "state/journal.jsonl"
    journal.unlink()
    journal.mkdir()
    resolve(cli, listed(cli)[0], "--happened").expect(125, "journal")
    assert len(listed(cli)) == 1


def test_over_http_only_another_admin_resolves(cli):
    with serving(cli, tools={"pay": shell("kill -9 $$")}) as service:
        ada, root = service.client("ada", "admin"), service.client("root", "admin")
        other = service.client("rita", "run,approve")
        ada.run("pay()", caller="a tenant").expect("error")
        plan = ada.post("/v1/plans", {"code": "pay()"}).result().plan
        applying = ada.post("/v1/plans/apply", {"plan": plan, "wait": False}).json()["run_id"]
        root.decide(root.approval(), approved=True).expect(200)
        ada.finish(applying).expect("error")

        other.get("/v1/calls").expect(403)
        root.get("/v1/calls?outcome=ok").expect(400, "unknown")
        assert len(root.get("/v1/calls?limit=1").json()) == 1
        calls = ada.get("/v1/calls?outcome=unknown").expect(200).json()
        assert [call["own"] for call in calls] == [True, True]
        for call in calls:
            path = f"/v1/calls/{call['call_id']}"
            other.post(path, {"happened": True}).expect(403, "admin")
            ada.post(path, {"happened": True}).expect(403, "own")
            deep = json.loads("[" * 105 + "]" * 105)
            for body, named in [
                ({}, "happened"),
                ({"happened": False, "result": 1}, "result"),
                ({"happened": True, "result": "x" * 2**20}, "1MiB"),
                ({"happened": True, "result": deep}, "result"),
                ({"happened": True, "reason": 1}, "reason"),
                ({"happened": True, "resutl": 1}, "resutl"),
            ]:
                root.post(path, body).expect(400, named)
            root.post(path, {"happened": True, "resolved_by": "rita"}).expect(200)
            root.post(path, {"happened": False}).expect(404)
    assert [record["resolved_by"] for record in resolutions(cli)] == ["root", "root"]
