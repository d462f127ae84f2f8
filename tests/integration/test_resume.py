"""Resuming a run repeats none of its effects."""

import sqlite3
import stat
import time
from contextlib import closing
from pathlib import Path

from harness.host import PLAIN_BUILD
from harness.tools import (
    APPROVE,
    PAUSE,
    REFUND,
    REFUSE,
    WAIT_FOR_RESUME,
    parameters,
    recorder,
    reviewer,
    shell,
)

ALLOW = {"rules": [{"tool": "refund", "action": "allow"}], "handler": REFUSE}
PAYS_THEN_CRASHES = 'refund("O-1", 42); refund("O-2", 7); 1 / 0'


def attempt(call):
    return f"try:\n    {call}\nexcept ToolError:\n    pass\n"


def amounts(operator):
    return [refund["amount"] for refund in operator.logged("refunds")]


def test_finished_calls_are_replayed_without_a_second_approval(cli):
    cli.configure(tools={"refund": REFUND}, approval={"handler": APPROVE})
    first = cli.run(PAYS_THEN_CRASHES).expect("error")
    fixed = '[refund(amount=42.0, order="O-1"), refund("O-2", 7), refund("O-3", 1)]'
    second = cli.run(fixed, "--resume", first.run_id).expect("ok")

    assert second.outcomes == ["replayed", "replayed", "ok"]
    assert second.value[0] == {"order": "O-1", "amount": 42}
    assert amounts(cli) == [42, 7, 1]
    assert len(cli.logged("reviews")) == 3


def test_resumes_share_one_ledger_and_count_occurrences(cli):
    cli.configure(tools={"refund": REFUND}, approval=ALLOW)
    first = cli.run('refund("O-1", 1); refund("O-1", 1)').expect("ok")
    thrice = 'for _ in range(3): refund("O-1", 1)'
    second = cli.run(thrice, "--resume", first.run_id)
    assert second.outcomes == ["replayed", "replayed", "ok"]
    for run in (first, second):
        assert cli.run(thrice, "--resume", run.run_id).outcomes == ["replayed"] * 3
    assert amounts(cli) == [1, 1, 1]


def test_reads_and_failed_calls_are_made_afresh(cli):
    flaky = shell("[ -e mended ] && echo done", effect="write")
    cli.configure(tools={"look": recorder("looks", effect="read"), "flaky": flaky})
    first = cli.run("look(); flaky()").expect("error")
    cli.write("mended", "")
    assert cli.run("look(); flaky()", "--resume", first.run_id).outcomes == ["ok", "ok"]
    assert len(cli.logged("looks")) == 2


def test_different_call_goes_to_a_reviewer_until_earlier_effects_are_replayed(cli):
    cli.configure(tools={"refund": REFUND}, approval=ALLOW)
    first = cli.run('refund("O-1", 42)').expect("ok")
    changed = attempt('refund("o-1", 42)') + 'refund("O-1", 42); refund("O-2", 42)'
    second = cli.run(changed, "--resume", first.run_id)

    assert second.outcomes == ["denied", "replayed", "ok"]
    (review,) = cli.logged("reviews")
    assert "earlier run" in review["reason"]


def test_a_resume_needs_the_same_context(cli):
    refund = recorder("refunds", parameters=parameters(n="number"), bind={"tenant": "context.t"})
    cli.configure(tools={"refund": refund}, approval=ALLOW)
    first = cli.run("refund(1)", "--context", '{"t": "a"}').expect("ok")
    resume = "refund(1)", "--resume", first.run_id, "--context"
    cli.run_plainly(*resume, '{"t": "b"}').expect(2, "context")
    assert cli.run(*resume, '{ "t":"a" }').outcomes == ["replayed"]


def test_call_in_flight_at_a_kill_goes_to_a_reviewer(cli):
    slow = shell(f"cat >> refunds.log; echo $HATCHWAY_RUN_ID > run_id; {WAIT_FOR_RESUME}")
    cli.configure(tools={"refund": REFUND, "slow": slow}, approval=ALLOW)
    program = 'refund("O-1", 1); slow(amount=2)'
    with cli.paused(program) as process:
        run_id = (cli.folder / "run_id").read_text().strip()
        cli.run_plainly(program, "--resume", run_id).expect(2, "still running")
        process.kill()
        process.wait()

    assert cli.run(program, "--resume", run_id).outcomes == ["replayed", "denied"]
    assert amounts(cli) == [1, 2]
    assert "unknown" in cli.logged("reviews")[0]["reason"]


def test_edited_call_whose_end_was_not_seen_is_not_repeated_by_rule(cli):
    dies = shell("cat >> refunds.log; kill -9 $$", parameters=parameters(amount="number"))
    cli.configure(
        tools={"refund": dies},
        approval={
            "rules": [{"tool": "refund", "when": {"amount": {"maximum": 100}}, "action": "allow"}],
            "handler": reviewer({"approved": True, "modified_arguments": {"amount": 50}}),
        },
    )
    cli.run(attempt("refund(890)") + attempt("refund(50)")).expect("unresolved")
    assert "unknown" in cli.logged("reviews")[1]["reason"]


def test_resume_is_refused_for_strangers_and_after_retention(cli):
    cli.configure(tools={"refund": REFUND, "pause": PAUSE}, approval=ALLOW)
    secret = 'refund("kept-until-expiry", 1)'
    first = cli.run(secret, "--caller", "ada", "--set", "state.retention=1h").expect("ok")
    cli.run_plainly("1", "--resume", first.run_id).expect(2, "another caller")
    cli.run_plainly("1", "--resume", "nonesuch").expect(2, "no such run", "hatchway apply")

    brief = cli.run(secret, "--set", "state.retention=1ms").expect("ok")
    time.sleep(0.01)
    cli.run_plainly(secret, "--resume", brief.run_id).expect(2, "state.retention")
    assert amounts(cli) == [1, 1]

    files = list(Path(cli.env["HATCHWAY_STATE_DIR"]).glob("state.db*"))
    assert {stat.S_IMODE(path.stat().st_mode) for path in files} == {0o600}


def test_unusable_state_folder_stops_the_run_before_it_starts(cli):
    cli.configure(tools={"refund": REFUND}, approval=ALLOW)
    cli.env["HATCHWAY_STATE_DIR"] = str(cli.write("a-file", "") / "state")
    result = cli.run('refund("O-1", 1)').expect("failed")
    assert "HATCHWAY_STATE_DIR" in result.error["message"]
    assert amounts(cli) == []


def test_expired_ledgers_are_not_in_a_runs_way(cli):
    """So many that purging them outlasts the run."""
    cli.run("1").expect("ok")
    with closing(sqlite3.connect(cli.home / "state/state.db")) as database:

        def expired():
            return database.execute("SELECT count(*) FROM lineages WHERE id LIKE 'old%'").fetchone()

        with database:
            rows = ((f"old{n}",) for n in range(50_000))
            database.executemany("INSERT INTO lineages VALUES (?, '', '', 0, 0, NULL, NULL)", rows)
        cli.run("1").expect("ok")
        assert 0 < expired()[0] < 50_000
        cli.binary = PLAIN_BUILD / "bin/hatchway"
        cli.command("gc").expect(0)
        assert expired() == (0,)
