"""Programs that go in circles or keep failing, and ordinary ones that only look so."""

from pathlib import Path

import pytest

from harness.host import json_values
from harness.tools import APPROVE, ECHO, REFUSE, recorder, reviewer, shell

TOOLS = {
    "echo": ECHO | {"command": ["sed", 's/^{"value"://; s/}$//']},  # the bare value
    "note": recorder("notes"),
    "save": shell("echo null"),
    "find": shell("echo []", effect="read"),
    "fail": shell("exit 1"),
}
FAILURES = "for n in range(12):\n  try: fail(n=n)\n  except ToolError: pass"


def configure(cli, reaction, handler=APPROVE):
    health = {"on_anomaly": reaction}
    cli.configure(tools=TOOLS, max_tool_calls=200, approval={"handler": handler}, health=health)


def anomalies(cli):
    journal = Path(cli.env["HATCHWAY_STATE_DIR"]) / "journal.jsonl"
    return [r["kind"] for r in json_values(journal.read_text()) if r["type"] == "anomaly"]


ANOMALIES = {
    "stuck": ("note(a=1, b=2); note(b=2, a=1); note(a=1.0, b=2)", 2, "stuck_threshold"),
    "loop": ("for _ in range(9): echo(1); echo(2)", 5, "loop_min_repeats"),
    "empty": ("for v in None, '', [], {}, None, 1: echo(v)", 5, "empty_threshold"),
    "error_rate": (FAILURES, 10, "error_rate"),
}


@pytest.mark.parametrize("kind", ANOMALIES)
def test_stop_refuses_the_call_and_ends_the_program(cli, kind):
    program, calls_that_run, setting = ANOMALIES[kind]
    configure(cli, "stop")
    result = cli.run(program).expect("stopped")
    assert result.error["type"] == "Anomaly"
    assert f"health.{setting}" in result.error["message"]
    assert result.outcomes.index("denied") == calls_that_run
    assert anomalies(cli) == [kind]


def test_ordinary_loops_raise_no_alarm(cli):
    configure(cli, "stop")
    cli.value_of("""
        for n in range(12): save(n=n)
        for n in range(12): echo(n); echo("settings")
        for n in range(12): echo(n); find()
        for n in range(12): find(n=n) or save(n=n)
        for n in range(3): echo(0); echo(False); echo([n])
    """)
    assert anomalies(cli) == []


def test_planned_and_replayed_calls_are_not_empty_or_errors(cli):
    configure(cli, "stop")
    program = "for n in range(12): find(n=n); save(n=n)"
    assert cli.run(program, "--plan", "plan.json").expect("ok").outcomes.count("planned") == 12
    first = cli.run(program).expect("ok")
    assert cli.run(program, "--resume", first.run_id).expect("ok").outcomes.count("replayed") == 12
    assert anomalies(cli) == []


def test_reviewed_plan_may_repeat_itself(cli):
    configure(cli, "log")
    cli.value_of("for _ in range(4): note()", "--plan", "plan.json")
    configure(cli, "stop")
    cli.command("apply", "plan.json").expect(0)
    assert len(cli.logged("notes")) == 4


def test_log_is_the_default_and_warns_once_an_episode(cli):
    cli.configure(tools=TOOLS)
    finished = cli.run_plainly("for n in [1] * 9 + [2] * 9: echo(n)").expect(0)
    assert finished.stderr.count("health.stuck_threshold") == 2
    assert anomalies(cli) == ["stuck"] * 2


def test_warnings_are_bounded_for_each_kind(cli):
    configure(cli, "log")
    cli.value_of("for n in range(60): echo(n // 3)\n" + FAILURES)
    assert anomalies(cli) == ["stuck"] * 5 + ["error_rate"]


def test_yes_starts_the_detector_afresh(cli):
    configure(cli, "escalate")
    assert cli.run("for _ in range(8): note()").expect("ok").outcomes == ["ok"] * 8
    requests = cli.logged("reviews")
    assert [request["kind"] for request in requests] == ["escalation"] * 2
    assert "the same call 3 times" in requests[1]["reason"]


def test_no_stops_the_run(cli):
    configure(cli, "escalate", REFUSE)
    result = cli.run("for _ in range(8): note()").expect("stopped")
    assert (result.error["type"], result.outcomes) == ("Anomaly", ["ok", "ok", "denied"])
    assert "over the limit" in result.error["message"]


def test_other_calls_wait_for_the_answer(cli):
    configure(cli, "escalate", reviewer({"approved": False}, before="sleep 1"))
    cli.run("""
        from concurrent.futures import ThreadPoolExecutor
        note(); note()
        with ThreadPoolExecutor(6) as pool:
            for _ in range(6):
                pool.submit(note)
    """).expect("stopped")
    assert (len(cli.logged("notes")), len(cli.logged("reviews"))) == (2, 1)
