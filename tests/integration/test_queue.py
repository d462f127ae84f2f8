"""The queue: a run waits, and another process decides."""

import json
import os
import pwd
import signal
import sqlite3
import time
from contextlib import closing

import pytest

from harness.host import json_values, wait_until
from harness.tools import PAUSE, REFUND, parameters

PAY = "refund('O-2', 890)"
PAY_AND_GO_ON = f"""
    try:
        {PAY}
    except ToolDenied:
        pass
    pause()
"""


def configure(operator, **approval):
    operator.configure(tools={"refund": REFUND, "pause": PAUSE}, approval=approval)


def waiting(operator, count=1):
    wait_until(lambda: len(operator.queue()) >= count, "a request")
    return operator.queue()


def decide(operator, verb, request, *flags):
    return operator.command("approvals", verb, request["request_id"], *flags)


def endings(operator):
    journal = json_values((operator.home / "state/journal.jsonl").read_text())
    return [record for record in journal if record["type"] == "approval"]


def stored_ids(operator):
    with closing(sqlite3.connect(operator.home / "state/state.db")) as database:
        return [row[0] for row in database.execute("SELECT id FROM approval_requests")]


def test_run_without_a_terminal_waits_for_the_queue(cli):
    configure(cli)
    assert cli.queue() == []
    process = cli.spawn(cli.binary, *cli.run_arguments(PAY))
    (request,) = waiting(cli)
    assert request["arguments"] == {"order": "O-2", "amount": 890}
    assert cli.logged("refunds") == []

    edit = {"order": "O-2", "amount": 89}
    decide(cli, "approve", request, "--reason=a typo", "--arguments", json.dumps(edit)).expect(0)
    process.finish().expect(0, request["request_id"])
    assert cli.logged("refunds") == [edit]
    assert cli.queue() == []
    decide(cli, "deny", request).expect(1, "already approved")
    expected = {
        "request_id": request["request_id"],
        "call_id": request["call_id"],
        "decision": "approved",
        "reviewer_id": pwd.getpwuid(os.getuid()).pw_name,
        "reviewer_reason": "a typo",
        "modified_arguments": edit,
    }
    (record,) = endings(cli)
    assert {key: record[key] for key in expected} == expected


def test_edit_that_does_not_fit_leaves_the_request_waiting(cli):
    schema = parameters(order="string", amount="number", by="string")
    refund = REFUND | {"parameters": schema, "bind": {"by": "caller", "shop": "caller"}}
    cli.configure(tools={"refund": refund})
    process = cli.start(PAY)
    (request,) = waiting(cli)
    slips = {
        "amuont": {"order": "O-2", "amount": 890, "amuont": 89},
        "order": {"amount": 89},
        "number": {"order": "O-2", "amount": "89"},
    }
    for words, edit in slips.items():
        decide(cli, "approve", request, "--arguments", json.dumps(edit)).expect(2, words)
    assert cli.queue() == [request]

    edit = {"order": "O-2", "amount": 89, "shop": 1}
    decide(cli, "approve", request, "--arguments", json.dumps(edit)).expect(0)
    process.finish().result().expect("ok")
    assert cli.logged("refunds") == [edit | {"by": "default", "shop": "default"}]


def test_edit_with_a_mask_is_checked_by_its_names(cli):
    configure(cli, redact=["amount"])
    process = cli.start(PAY)
    (request,) = waiting(cli)
    masked = {"amount": request["arguments"]["amount"]}
    for words, edit in {"ordr": masked | {"ordr": "O-3"}, "order: is required": masked}.items():
        decide(cli, "approve", request, "--arguments", json.dumps(edit)).expect(2, words)
    decide(cli, "approve", request, "--arguments", json.dumps(masked | {"order": "O-3"})).expect(0)
    process.finish().result().expect("ok")
    assert cli.logged("refunds") == [{"order": "O-3", "amount": 890}]


def test_denial_gives_the_program_its_reason(cli):
    configure(cli, handler="queue")
    process = cli.start(PAY)
    (request,) = waiting(cli)
    decide(cli, "approve", {"request_id": "0" * 16}).expect(1, "no request")
    decide(cli, "deny", request, "--reason=too much").expect(0)
    assert process.finish().result().expect("error").calls[0]["reason"] == "too much"
    assert cli.logged("refunds") == []


def test_one_of_many_decisions_wins(cli):
    configure(cli)
    process = cli.start(PAY)
    (request,) = waiting(cli)
    verbs = ["approve", "deny"] * 4
    racers = [cli.spawn(cli.binary, "approvals", verb, request["request_id"]) for verb in verbs]
    codes = [racer.finish().code for racer in racers]
    assert sorted(codes) == [0] + [1] * 7
    outcome = "ok" if verbs[codes.index(0)] == "approve" else "denied"
    assert process.finish().result().outcomes == [outcome]


@pytest.mark.slow
def test_accepted_decision_stands_though_the_run_sees_it_late(cli):
    configure(cli, timeout=5)
    process = cli.start(PAY)
    (request,) = waiting(cli)
    process.send_signal(signal.SIGSTOP)
    decide(cli, "approve", request).expect(0)
    time.sleep(5)
    process.send_signal(signal.SIGCONT)
    assert process.finish().result().outcomes == ["ok"]


def test_expired_request_is_void(cli):
    configure(cli, timeout=0.2)
    with cli.paused(PAY_AND_GO_ON) as process:
        (record,) = endings(cli)
        assert record["decision"] == "timeout"
        assert cli.queue() == []
        decide(cli, "approve", record).expect(1, "expired")
    assert process.finish().result().outcomes == ["denied", "ok"]


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL], ids=["cancelled", "killed"])
def test_request_of_an_ended_run_is_void(cli, how):
    configure(cli)
    process = cli.start(PAY)
    (request,) = waiting(cli)
    process.send_signal(how)
    process.finish()
    assert cli.queue() == []
    decide(cli, "approve", request).expect(1, "ended")
    assert cli.logged("refunds") == []
    if how == signal.SIGINT:
        assert [record["decision"] for record in endings(cli)] == ["void"]
    cli.command("gc").expect(0)


def test_further_calls_wait_their_turn(cli):
    configure(cli, max_pending=2)
    process = cli.start("""
        from concurrent.futures import ThreadPoolExecutor
        list(ThreadPoolExecutor(4).map(refund, "abcd", range(4)))
    """)
    for left in 4, 3, 2, 1:
        requests = waiting(cli, min(left, 2))
        assert len(requests) == min(left, 2)
        decide(cli, "approve", requests[0]).expect(0)
    assert process.finish().result().outcomes == ["ok"] * 4


def test_slip_does_not_use_up_a_plans_request(cli):
    configure(cli, redact=["order"])
    cli.run(PAY, "--plan=plan.json").expect("ok")
    process = cli.spawn(cli.binary, "apply", "plan.json", "--json")
    (request,) = waiting(cli)
    assert request["redacted"] == ["$calls[0].order"]
    assert "O-2" not in json.dumps(request["calls"])
    decide(cli, "approve", request, "--arguments={}").expect(2, "`call`")
    decide(cli, "approve", request).expect(0)
    process.finish().result().expect("ok")
    assert cli.logged("refunds") == [{"order": "O-2", "amount": 890}]


def test_old_requests_are_purged(cli):
    configure(cli, timeout=0.05)
    cli.run(PAY).expect("error")
    cli.run(PAY).expect("error")
    assert len(stored_ids(cli)) == 2
    time.sleep(1)
    cli.run(PAY, "--set=state.retention=1s").expect("error")
    assert stored_ids(cli) == [endings(cli)[-1]["request_id"]]

    cli.command("gc").expect(0)
    assert len(stored_ids(cli)) == 1
    time.sleep(1)
    cli.command("gc", "--set=state.retention=1s").expect(0)
    assert stored_ids(cli) == []
