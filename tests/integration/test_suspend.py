"""Suspending a run that waits for a reviewer, and continuing it, from the command line."""

import json
import signal
import time

import pytest

from harness.clock import set_clock
from harness.host import wait_until
from harness.suspended import (
    TOOLS,
    UNREPEATABLE,
    amounts,
    approve_and_go_on,
    decide,
    detach,
    go_on,
    records,
    settings,
    start_continuing,
    statuses,
    wait_for_suspension,
)
from harness.tools import REFUND

PAY = "refund('O-1', 5)"
ATTEMPT = f"try:\n    {PAY}\nexcept ToolDenied as denial:\n    print(denial)\n"


@pytest.fixture
def op(cli):
    cli.configure(**settings())
    return cli


def test_a_run_goes_on_in_another_process_and_repeats_nothing(hatchway):
    hatchway.configure(**settings())
    program = """
        seen = count()
        note(seen)
        print("before")
        open("report", "w").write(open("input/order").read() + customer)
        refund("O-1", seen)
        print("between")
        refund("O-2", count())
        seen
    """
    order = hatchway.write("order", "O-1 of ")
    first = detach(hatchway, program, "--input=order", '--var=customer="Ada"', "--output=out")
    assert (first.stdout, first.outcomes) == ("before\n", ["ok", "ok"])
    assert [(a["tool"], a["kind"]) for a in first.approvals] == [("refund", "call")]
    assert hatchway.leftovers() == []
    assert go_on(hatchway, first).expect("suspended").approvals == first.approvals
    order.write_text("changed since")

    second = approve_and_go_on(hatchway, first).expect("suspended")
    last = approve_and_go_on(hatchway, second).expect("ok")
    assert (last.run_id, last.value, last.stdout) == (first.run_id, 1, "before\nbetween\n")
    assert [call["call_id"] for call in last.calls] == [f"{last.run_id}-{n}" for n in range(1, 6)]
    assert (amounts(hatchway), hatchway.logged("notes")) == ([1, 2], [{"value": 1}])
    assert (hatchway.folder / "out/report").read_text() == "O-1 of Ada"
    assert [r["status"] for r in records(hatchway, "run_end")] == ["suspended", "suspended", "ok"]
    assert [r["decision"] for r in records(hatchway, "approval")] == ["approved"] * 2
    assert go_on(hatchway, first).expect("ok").value == 1
    assert amounts(hatchway) == [1, 2]
    assert not list(hatchway.home.glob("state/runs/*/suspended"))
    hatchway.command("audit", "verify").expect(0)


def test_output_is_shown_once(op):
    program = f"import sys; print('one'); print('ett', file=sys.stderr); {PAY}; print('two')"
    first = op.run_plainly(program, "--detach").expect(75, "ett", "runs continue")
    (request,) = op.queue()
    assert request["request_id"] in first.stderr
    op.command("approvals", "approve", request["request_id"]).expect(0)
    second = op.command("runs", "continue", request["run_id"]).expect(0)
    assert (first.stdout, second.stdout, "ett" in second.stderr) == ("one\n", "two\n", False)


def test_chance_time_and_hash_order_are_the_same_the_second_time(hatchway):
    hatchway.configure(**settings())
    program = """
        import datetime, os, random, secrets, tempfile, time, uuid
        from datetime import date
        values = [random.random(), random.Random().random(), random.SystemRandom().random(),
                  uuid.uuid4(), uuid.uuid1(), secrets.token_hex(), os.urandom(4), tempfile.mktemp(),
                  time.time(), time.time_ns(), time.monotonic(), time.perf_counter(),
                  time.strftime("%s"), datetime.datetime.now(), date.today(),
                  datetime.datetime.now(datetime.timezone.utc), set("abcdefghijklmnop")]
        refund(repr(values), 1)
        [[repr(value) for value in values], repr(values), time.time()]
    """
    first, other = detach(hatchway, program), detach(hatchway, program)
    asked = [request["arguments"]["order"] for request in hatchway.queue()]
    continued_at = time.time()
    ours, theirs = (approve_and_go_on(hatchway, r).expect("ok").value for r in (first, other))
    assert [ours[1], theirs[1]] == asked
    assert all(a != b for a, b in zip(ours[0][:10], theirs[0][:10], strict=True))
    assert ours[2] > continued_at


def test_parallel_calls_may_come_back_in_any_order(op):
    program = """
        import os, time, uuid
        from concurrent.futures import ThreadPoolExecutor

        def settle(n):
            time.sleep(os.getrandom(1)[0] / 8000)
            note([n, str(uuid.uuid4())])
            return refund(f"O-{n} {time.time()}", echo(n)["value"])["amount"]

        list(ThreadPoolExecutor(6).map(settle, range(6)))
    """
    result = detach(op, program)
    while result.status == "suspended":
        result.approvals = result.approvals[-4:]
        result = approve_and_go_on(op, result)
    assert (result.expect("ok").value, sorted(amounts(op))) == ([*range(6)], [*range(6)])
    assert len(op.logged("notes")) == len(records(op, "approval")) == 6
    assert not hasattr(result, "diverged")


@pytest.mark.parametrize(
    ("program", "missed"),
    [("refund(luck, 5)", "refund"), (f"note(luck); {PAY}", "note")],
)
def test_a_program_that_takes_another_path_is_stopped(op, program, missed):
    first = detach(op, UNREPEATABLE + program)
    notes = op.logged("notes")
    result = approve_and_go_on(op, first).expect("stopped")
    assert (result.error["type"], amounts(op), op.logged("notes")) == ("Diverged", [], notes)
    expected, made = result.diverged["expected"], result.diverged["made"]
    assert (expected["call_id"], expected["tool"]) == (f"{first.run_id}-1", missed)
    assert (made["tool"], made["line"]) == (missed, 2)
    assert made["arguments"] != expected["arguments"]
    assert [r["decision"] for r in records(op, "approval")] == ["void"]
    assert op.queue() == []


def test_another_read_is_no_harm_but_is_reported(op):
    result = approve_and_go_on(op, detach(op, f"{UNREPEATABLE}echo(luck); {PAY}")).expect("ok")
    assert (amounts(op), result.diverged["expected"]["tool"]) == ([5], "echo")


def test_a_program_that_skips_the_approved_call_does_not_pass_for_done(op):
    op.configure(**settings(tools=TOOLS | {"count": TOOLS["note"] | TOOLS["count"]}))
    program = f"{UNREPEATABLE}if count(luck) == 1: {PAY}"
    result = approve_and_go_on(op, detach(op, program)).expect("stopped")
    assert (result.error["type"], amounts(op)) == ("Diverged", [])


@pytest.mark.slow
def test_with_threads_another_path_is_asked_about(op):
    program = f"""{UNREPEATABLE}import threading
thread = threading.Thread(target=lambda: (note(luck), {PAY})); thread.start(); thread.join()"""
    again = approve_and_go_on(op, detach(op, program)).expect("suspended")
    (request,) = op.queue()
    assert (request["tool"], len(op.logged("notes")), amounts(op)) == ("note", 1, [])
    assert "diverged" in request["reason"]
    op.command("runs", "cancel", again.run_id).expect(0)


def test_a_denial_an_edit_and_an_expiry(op):
    denied, edited, expired = (detach(op, ATTEMPT) for _ in range(3))
    decide(op, denied, "deny", "--reason=not today")
    assert "not today" in go_on(op, denied).expect("ok").stdout
    decide(op, edited, "approve", "--arguments", json.dumps({"order": "O-1", "amount": 4}))
    assert go_on(op, edited).expect("ok").outcomes == ["ok"]
    set_clock(op, int(time.time()) + 2 * 86400 + 60)
    assert op.queue() == []
    assert go_on(op, expired).expect("ok").outcomes == ["denied"]
    assert amounts(op) == [4]


@pytest.mark.parametrize(
    ("changed", "outcomes"),
    [
        (settings({"rules": [{"tool": "refund", "action": "deny"}]}), ["denied"]),
        (settings(budget={"max_irreversible_per_day": 0}), ["over_budget"]),
        (settings({"reviewers": [{"tool": "refund", "groups": ["finance"]}]}), None),
        (settings(tools=TOOLS | {"refund": REFUND | {"command": ["tee", "elsewhere"]}}), None),
    ],
    ids=["rule", "budget", "reviewers", "tool"],
)
def test_an_approved_call_is_judged_again(op, changed, outcomes):
    first = detach(op, ATTEMPT)
    decide(op, first)
    op.configure(**changed)
    result = go_on(op, first)
    if outcomes:
        assert (result.outcomes, op.queue()) == (outcomes, [])
    else:
        assert result.expect("suspended").approvals != first.approvals
        assert len(op.queue()) == 1
    assert amounts(op) == []


def test_what_a_run_has_spent_still_counts(op):
    op.configure(**settings(budget={"max_irreversible_per_run": 1, "max_runs_per_day": 1}))
    result = approve_and_go_on(op, detach(op, f"{PAY}; refund('O-2', 6)"))
    assert (result.outcomes, amounts(op)) == (["ok", "over_budget"], [5])


def test_an_escalation_and_the_approval_after_it(op):
    op.configure(**settings(budget={"max_irreversible_per_run": 0, "on_exceeded": "escalate"}))
    first = detach(op, PAY)
    second = approve_and_go_on(op, first).expect("suspended")
    assert [r.approvals[0]["kind"] for r in (first, second)] == ["escalation", "call"]
    approve_and_go_on(op, second).expect("ok")
    assert amounts(op) == [5]


def test_a_caller_that_waits_goes_on_waiting(op):
    op.configure(
        **settings({"suspend_after": "0s"}, sandbox={"max_lifetime": "3s", "timeout": "2s"})
    )
    process = op.start(f"print(count()); {PAY}; print(count())")
    wait_for_suspension(op)
    assert op.leftovers() == []
    op.command("approvals", "approve", op.queue()[0]["request_id"]).expect(0)
    result = process.finish().result().expect("ok")
    assert (result.stdout, amounts(op)) == ("1\n2\n", [5])


@pytest.mark.parametrize("after", ["0s", "1h"])
@pytest.mark.parametrize(
    ("number", "status"), [(signal.SIGTERM, "suspended"), (signal.SIGINT, "cancelled")]
)
def test_a_shutdown_suspends_and_ctrl_c_cancels(op, after, number, status):
    op.configure(**settings({"suspend_after": after}))
    process = op.start(PAY)
    wait_until(op.queue, "the request")
    wait_for_suspension(op, int(after == "0s"))
    process.send_signal(number)
    result = process.finish().result().expect(status)
    assert (statuses(op), len(op.queue())) == ([status], status == "suspended")
    if status == "suspended":
        approve_and_go_on(op, result).expect("ok")


def test_a_cancel_withdraws_the_request_and_the_run_can_be_resumed(op):
    first = detach(op, f"note(1); {PAY}")
    op.run_plainly("1", "--resume", first.run_id).expect(2, "runs continue")
    op.command("runs", "cancel", first.run_id).expect(0)
    assert (op.queue(), go_on(op, first).status) == ([], "cancelled")
    assert op.run("note(1)", "--resume", first.run_id).outcomes == ["replayed"]
    op.command("runs", "continue", "0123456789abcdef").expect(1)


def test_a_sandbox_that_cannot_start_leaves_it_suspended(op):
    first = detach(op, PAY)
    decide(op, first)
    broken = "--set=sandbox.backend=docker", "--set=sandbox.image=no-such-image:1"
    start_continuing(op, first.run_id, *broken).finish().expect(125, "stays suspended")
    go_on(op, first).expect("ok")
    assert amounts(op) == [5]


def test_a_pause_holds_it_back_and_costs_no_approval(op):
    first = detach(op, PAY)
    decide(op, first)
    op.command("pause", "--tool=refund", "--reason=the bank is down").expect(0)
    start_continuing(op, first.run_id).finish().expect(75, "the bank is down")
    waiting = start_continuing(op, first.run_id, "--wait")
    assert b"the bank is down" in waiting.stderr.readline()
    op.command("unpause").expect(0)
    waiting.finish().result().expect("ok")
    assert amounts(op) == [5]


def test_a_restore_does_not_let_an_approval_be_spent_twice(op):
    first = detach(op, PAY)
    decide(op, first)
    op.command("backup", "state.bak").expect(0)
    go_on(op, first).expect("ok")
    report = op.command("restore", "state.bak", "--json").expect(0).json()
    assert [call["tool"] for call in report["forgotten"]] == ["refund"]
    op.command("unpause").expect(0)
    go_on(op, first).expect("suspended")
    (request,) = op.queue()
    assert ("backup" in request["reason"], amounts(op)) == (True, [5])


def test_an_erasure_takes_a_suspended_run_and_all_that_it_stored(op):
    op.write("letter", "Dear Zebulon")
    program = "note(1); open('input/letter').read(); refund('O-1', len(name))"
    detach(op, program, "--caller=eve", "--input=letter", '--var=name="Zebulon"')
    op.command("audit", "erase", "--caller=eve").expect(0)
    assert (statuses(op), op.queue()) == (["cancelled"], [])
    stored = [path for path in op.home.glob("state/**/*") if path.is_file()]
    assert [path for path in stored if b"Zebulon" in path.read_bytes()] == []


def test_a_plan_waits_for_its_approval_as_a_suspended_run(op):
    op.run(f"{PAY}; refund('O-2', 6)", "--plan=plan.json").expect("ok")
    first = op.command("apply", "plan.json", "--detach", "--json").result().expect("suspended")
    assert [approval["kind"] for approval in first.approvals] == ["plan"]
    approve_and_go_on(op, first).expect("ok")
    assert amounts(op) == [5, 6]


def test_a_run_that_cannot_be_suspended_waits_in_its_sandbox(op):
    op.configure(**settings(state={"max_history": "1MiB"}))
    op.write("large", b"x" * 2**20)
    process = op.start(PAY, "--detach", "--input=large")
    assert any(b"max_history" in line for line in process.stderr)
    op.command("approvals", "approve", op.queue()[0]["request_id"]).expect(0)
    process.finish().result().expect("ok")
