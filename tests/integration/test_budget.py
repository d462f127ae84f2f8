"""Budgets for a run, and for a caller's day."""

import signal
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pytest

from harness.host import json_values
from harness.tools import APPROVE, ECHO, REFUND, REFUSE, WAIT_FOR_RESUME, recorder, reviewer, shell

TOOLS = {
    "echo": ECHO,
    "refund": REFUND,
    "note": recorder("notes", cost=0.1),
    "free": recorder("free", cost=0),
    "fail": shell("exit 1"),
    "meet": shell("touch at.$$; until [ $(ls at.* | wc -l) = 8 ]; do sleep 0.1; done", cost=0),
}


def configure(cli, *, handler=APPROVE, **budget):
    """With the day's end far off, whenever the test runs."""
    hour = (datetime.now(UTC).hour + 12) % 24
    budget = {"daily_reset_hour_utc": hour} | budget
    cli.configure(tools=TOOLS, approval={"handler": handler}, budget=budget)


def attempts(*calls):
    """A program that makes each call, and carries on whatever becomes of it."""
    steps = (f"try: {call}\nexcept (BudgetExceeded, ToolError): pass\n" for call in calls)
    return "".join(steps) + "print('finished')"


def notes(count):
    return attempts(*(f"note(n={n})" for n in range(count)))


def state_file(cli, name):
    return Path(cli.env["HATCHWAY_STATE_DIR"]) / name


def journalled_warnings(cli):
    records = json_values(state_file(cli, "journal.jsonl").read_text())
    return [record["message"] for record in records if record["type"] == "warning"]


def expect_over_budget(result, setting):
    result.expect("stopped")
    assert result.error["type"] == "BudgetExceeded"
    assert f"budget.{setting}" in result.error["message"]
    return result


def test_cost_is_exact_and_deny_lets_the_program_carry_on(cli):
    configure(cli, max_cost_per_run=0.3)
    result = cli.run(attempts(*(f"note(n={n})" for n in range(4)), "free()"))
    expect_over_budget(result, "max_cost_per_run")
    assert result.outcomes == ["ok", "ok", "ok", "over_budget", "ok"]
    assert result.stdout == "finished\n"
    assert len(cli.logged("notes")) == 3


def test_stop_ends_the_program(cli):
    configure(cli, max_tool_calls_per_run=1, on_exceeded="stop")
    result = cli.run(notes(2) + "\nimport time; time.sleep(600)")
    assert expect_over_budget(result, "max_tool_calls_per_run").outcomes == ["ok", "over_budget"]


def test_no_reviewer_is_asked_about_a_call_past_the_budget(cli):
    configure(cli, max_irreversible_per_run=0)
    result = cli.run(attempts("refund('a', 1)", "note()"))
    assert expect_over_budget(result, "max_irreversible_per_run").outcomes == ["over_budget", "ok"]
    assert cli.logged("reviews") == []


@pytest.mark.parametrize("setting", ["max_tool_calls_per_run", "max_tool_calls_per_day"])
def test_only_calls_that_ran_are_charged(cli, setting):
    configure(cli, handler=REFUSE, **{setting: 2})
    result = cli.run(attempts("refund('a', 1)", "refund(1, 1)", "fail()", "note()", "echo(1)"))
    assert result.outcomes == ["denied", "invalid", "error", "ok", "over_budget"]


def test_day_is_kept_for_each_caller_and_warned_of_once(cli):
    configure(cli, max_tool_calls_per_day=5)
    told = cli.run_plainly(notes(4), "--caller", "ann").expect(0, "80%", "max_tool_calls_per_day")
    assert cli.run(notes(2), "--caller", "ann").outcomes == ["ok", "over_budget"]
    assert cli.run(notes(2), "--caller", "bob").outcomes == ["ok", "ok"]
    (warning,) = journalled_warnings(cli)
    assert warning in told.stderr


def test_day_starts_at_the_configured_hour(cli):
    before = datetime.now(UTC).timestamp()
    hours = 0, 23
    for hour in hours:
        configure(cli, max_runs_per_day=1, daily_reset_hour_utc=hour)
        cli.value_of("1", "--caller", str(hour))
    after = datetime.now(UTC).timestamp()
    with closing(sqlite3.connect(state_file(cli, "state.db"))) as database:
        days = dict(database.execute("SELECT caller, day FROM spending"))
    for hour in hours:
        assert days[str(hour)] in {(now - hour * 3600) // 86400 for now in (before, after)}


def test_eight_processes_race_for_the_last_ten_calls(cli):
    configure(cli, max_cost_per_day=1)
    processes = [cli.start("meet()\n" + notes(5)) for _ in range(8)]
    outcomes = [o for process in processes for o in process.finish().result().outcomes[1:]]
    assert (outcomes.count("ok"), outcomes.count("over_budget")) == (10, 30)
    assert len(cli.logged("notes")) == 10
    assert len(journalled_warnings(cli)) == 1


def test_threads_race_for_the_last_calls(cli):
    configure(cli, max_tool_calls_per_run=7)
    result = cli.run("""
        from concurrent.futures import ThreadPoolExecutor
        with ThreadPoolExecutor(10) as pool:
            for n in range(30):
                pool.submit(echo, n)
    """)
    assert sorted(result.outcomes) == ["ok"] * 7 + ["over_budget"] * 23


def test_yes_lets_one_call_through_and_it_is_counted(cli):
    configure(cli, max_tool_calls_per_day=1, on_exceeded="escalate")
    assert cli.run(notes(3)).expect("ok").outcomes == ["ok"] * 3
    first, second = cli.logged("reviews")
    assert first["kind"] == "escalation"
    assert "budget.max_tool_calls_per_day is 1, with 1 used" in first["reason"]
    assert "with 2 used" in second["reason"]


def test_no_stands_for_the_rest_of_the_run(cli):
    configure(cli, handler=REFUSE, max_tool_calls_per_run=1, on_exceeded="escalate")
    result = expect_over_budget(cli.run(notes(3)), "max_tool_calls_per_run")
    assert result.outcomes == ["ok", "over_budget", "over_budget"]
    assert "over the limit" in result.calls[1]["reason"]
    assert len(cli.logged("reviews")) == 1


def test_run_past_the_days_limit_does_not_start(cli):
    configure(cli, max_runs_per_day=1)
    cli.value_of("1")
    assert expect_over_budget(cli.run("print('ran')"), "max_runs_per_day").stdout == ""
    assert cli.value_of("2", "--set", "budget.on_exceeded=escalate") == 2
    assert [request["kind"] for request in cli.logged("reviews")] == ["escalation"]


def test_run_that_waits_for_admission_can_be_cancelled(cli):
    handler = reviewer({"approved": True}, before=WAIT_FOR_RESUME)
    configure(cli, handler=handler, max_runs_per_day=0, on_exceeded="escalate")
    with cli.paused("print('ran')") as process:
        process.send_signal(signal.SIGINT)
        assert process.finish().result().expect("cancelled").stdout == ""


def test_plan_is_charged_when_it_is_applied(cli):
    configure(cli, max_tool_calls_per_day=2)
    assert cli.run(notes(3), "--plan", "plan.json").expect("ok").outcomes == ["planned"] * 3
    cli.command("apply", "plan.json").expect(3, "budget.max_tool_calls_per_day")
    assert len(cli.logged("notes")) == 2


def test_replayed_calls_cost_nothing(cli):
    configure(cli, max_tool_calls_per_day=2)
    first = cli.run(notes(1))
    assert cli.run(notes(2), "--resume", first.run_id).outcomes == ["replayed", "ok"]


def test_failing_store_refuses_the_call(cli):
    configure(cli, max_tool_calls_per_day=9)
    cli.value_of("echo(1)")
    with closing(sqlite3.connect(state_file(cli, "state.db"))) as database:
        database.execute("DROP TABLE spending")
    result = cli.run(notes(1))
    assert result.outcomes == ["denied"]
    assert "daily budget" in result.calls[0]["reason"]
    assert cli.logged("notes") == []
