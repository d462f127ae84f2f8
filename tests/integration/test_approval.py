"""The command handler: only a timely, well-formed yes runs a call."""

import signal

import pytest

from harness.host import is_alive, json_values, wait_until
from harness.tools import APPROVE, ECHO, REFUND, REFUSE, WAIT_FOR_RESUME, reviewer, shell

PAY = "refund('O-2', 890.0)"
YES = {"approved": True}


def configure(operator, handler, **approval):
    operator.configure(tools={"refund": REFUND}, approval={"handler": handler, **approval})


def at_once(count, call):
    """A program that makes the call from so many threads, and ignores what becomes of it."""
    return f"""
        from concurrent.futures import ThreadPoolExecutor
        with ThreadPoolExecutor({count}) as pool:
            for n in range({count}):
                pool.submit(lambda n: {call}, n)
    """


def test_reviewer_sees_the_call_that_then_runs(cli):
    configure(cli, APPROVE)
    result = cli.run(PAY, "--caller=ada", '--context={"tenant": "acme"}').expect("ok")
    (request,) = cli.logged("reviews")
    expected = {
        "kind": "call",
        "run_id": result.run_id,
        "call_id": result.calls[0]["call_id"],
        "caller": "ada",
        "context": {"tenant": "acme"},
        "program": PAY,
        "tool": "refund",
        "effect": "irreversible",
        "arguments": {"order": "O-2", "amount": 890.0},
    }
    assert {key: request[key] for key in expected} == expected
    assert all(request[key] for key in ["request_id", "reason", "expires_at"])
    assert repr(cli.logged("refunds")) == repr([request["arguments"]])


def test_anything_but_a_clear_yes_denies(cli):
    answers = [
        """echo '{"approved": "false"}'""",
        """echo '{"approved": "true"}'""",
        """echo '{"approved": 1}'""",
        """echo '{"Approved": true}'""",
        """echo '{"approved": false, "approved": true}'""",
        """echo '{"approved": true} no'""",
        """echo '{"approved": true}'; exit 1""",
        """echo '{"approved": true}'; kill -KILL $$""",
        "echo true",
        "echo yes",
        "",
    ]
    for number, answer in enumerate(answers):
        cli.write(f"answer{number}", answer)
    configure(cli, shell('n=$(ls | grep -c ^asked); touch "asked$n"; . "./answer$n"'))
    result = cli.run(f"""
        for number in range({len(answers)}):
            try:
                refund("O-2", number)
            except ToolDenied:
                pass
    """).expect("ok")
    assert len(list(cli.folder.glob("asked*"))) == len(answers)
    assert result.outcomes == ["denied"] * len(answers)
    assert cli.logged("refunds") == []


@pytest.mark.parametrize(
    ("amount", "ran"),
    [(100, True), ("all of it", False), (5000, False)],
    ids=["fits", "breaks the schema", "meets a deny rule"],
)
def test_changed_arguments_are_checked_again(cli, amount, ran):
    changed = {"order": "O-2", "amount": amount}
    too_much = {"tool": "refund", "when": {"amount": {"minimum": 1000}}, "action": "deny"}
    configure(cli, reviewer({**YES, "modified_arguments": changed}), rules=[too_much])
    cli.run(PAY).expect("ok" if ran else "error")
    assert cli.logged("refunds") == ([changed] if ran else [])


@pytest.mark.slow
def test_programs_clock_stops_during_a_review(hatchway):
    configure(hatchway, reviewer(YES, before="sleep 5"))
    result = hatchway.run(PAY, "--timeout=2s").expect("ok")
    assert result.timing["waiting_ms"] >= 5000 > result.timing["run_ms"]
    journal = json_values((hatchway.home / "state/journal.jsonl").read_text())
    (outcome,) = [record for record in journal if record["type"] == "outcome"]
    assert 0 < outcome["duration_ms"] <= result.calls[0]["duration_ms"] < 5000


def test_lifetime_holds_during_a_review(hatchway):
    configure(hatchway, reviewer(YES, before=WAIT_FOR_RESUME))
    result = hatchway.run(PAY, "--set=sandbox.max_lifetime=4s").expect("timeout")
    assert "max_lifetime" in result.error["message"]
    assert hatchway.logged("refunds") == []


@pytest.mark.parametrize(("on_timeout", "status"), [("deny", "error"), ("stop", "stopped")])
def test_silent_reviewer_denies(cli, on_timeout, status):
    configure(cli, reviewer(YES, before=WAIT_FOR_RESUME), timeout=0.5, on_timeout=on_timeout)
    assert cli.run(PAY).expect(status).outcomes == ["denied"]
    assert cli.logged("refunds") == []


def test_yes_after_cancellation_runs_nothing(hatchway):
    stubborn = f"trap '' INT TERM; echo $$ > pid; {WAIT_FOR_RESUME}"
    configure(hatchway, reviewer(YES, before=stubborn))
    with hatchway.paused(PAY) as process:
        process.send_signal(signal.SIGINT)
        wait_until(lambda: not hatchway.containers(), "the sandbox's end")
    process.finish().result().expect("cancelled")

    pid = (hatchway.folder / "pid").read_text().strip()
    wait_until(lambda: not is_alive(pid), "the reviewer's end")
    assert hatchway.logged("refunds") == []


def test_terminal_handler_without_a_terminal_denies(cli):
    configure(cli, "terminal")
    result = cli.run(PAY).expect("error")
    assert result.outcomes == ["denied"]
    assert "approval.handler" in result.calls[0]["reason"]
    assert cli.logged("refunds") == []


def test_denied_call_is_asked_about_only_so_often(cli):
    configure(cli, REFUSE, max_retries_after_deny=1)
    result = cli.run("""
        for amount in 890, 890.0, 890, 891:
            try:
                refund("O-2", amount)
            except ToolDenied:
                pass
    """).expect("ok")
    assert result.outcomes == ["denied"] * 4
    assert [r["arguments"]["amount"] for r in cli.logged("reviews")] == [890, 890, 891]
    assert "approval.max_retries_after_deny" in result.calls[2]["reason"]


@pytest.mark.parametrize(
    ("decision", "reviews", "outcome"), [({"approved": False}, 2, "denied"), (YES, 8, "ok")]
)
def test_concurrent_calls_get_no_more_retries(cli, decision, reviews, outcome):
    configure(cli, reviewer(decision, before="sleep 0.2"), max_retries_after_deny=1)
    assert cli.run(at_once(8, PAY)).expect("ok").outcomes == [outcome] * 8
    assert len(cli.logged("reviews")) == reviews


def test_concurrent_calls_do_not_repeat_a_refused_escalation(cli):
    cli.configure(
        tools={"echo": ECHO},
        approval={"handler": reviewer({"approved": False}, before="sleep 0.2")},
        budget={"max_tool_calls_per_run": 0, "on_exceeded": "escalate"},
    )
    assert cli.run(at_once(8, "echo(n)")).expect("stopped").outcomes == ["over_budget"] * 8
    assert len(cli.logged("reviews")) == 1


@pytest.mark.parametrize(
    ("handler", "ending", "status"),
    [
        (APPROVE, "approved", "ok"),
        (reviewer({**YES, "modified_arguments": {}}), "error", "stopped"),
        (reviewer(YES, before=WAIT_FOR_RESUME), "timeout", "stopped"),
    ],
    ids=["yes", "an edit denies", "silence stops the run"],
)
def test_escalation(cli, handler, ending, status):
    timeout = 1 if ending == "timeout" else 60
    cli.configure(
        tools={"echo": ECHO},
        approval={"handler": handler, "timeout": timeout, "on_timeout": "stop"},
        budget={"max_tool_calls_per_run": 1, "on_exceeded": "escalate"},
    )
    result = cli.run("echo(1); echo(2)").expect(status)
    (request,) = cli.logged("reviews")
    assert (request["kind"], request["arguments"]) == ("escalation", {"value": 2})
    assert (result.outcomes == ["ok", "ok"]) == (ending == "approved")
    journal = json_values((cli.home / "state/journal.jsonl").read_text())
    (record,) = [record for record in journal if record["type"] == "approval"]
    assert (record["kind"], record["decision"]) == ("escalation", ending)
    if ending == "timeout":
        assert result.error["type"] == "ApprovalTimeout"
