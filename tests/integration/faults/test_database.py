"""A damaged database stops what needs it, says so, and never lets a call be made twice."""

import random
import sqlite3
from contextlib import closing

import pytest

from harness.model import ModelServer
from harness.payment import payments
from harness.service import serving
from harness.tools import APPROVE, PAUSE, recorder

PAGE = 4096
SETTINGS = {
    "tools": {"pay": recorder("payments"), "pause": PAUSE},
    "approval": {"handler": APPROVE},
}
UNKNOWN_ID = "0" * 16


@pytest.fixture
def model():
    with ModelServer("```python\nfinal_answer(pay())\n```", key=None) as server:
        yield server


def noise(size):
    return random.Random(size).randbytes(size)


DAMAGE = {
    "garbage": lambda data: noise(len(data)),
    "truncated": lambda data: data[: PAGE + 100],
    "bad pages": lambda data: data[:PAGE] + noise(len(data) - PAGE),
    "emptied": lambda _: b"",
}


def damages(*names):
    first, *others = names
    cases = [first, *(pytest.param(name, marks=pytest.mark.long) for name in others)]
    return pytest.mark.parametrize("damage", cases)


def spoil(path, damage):
    """Returns a sound copy. The log is emptied first, or it would stand in for the pages."""
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    sound = path.read_bytes()
    path.write_bytes(DAMAGE[damage](sound))
    return sound


def restore(path, sound):
    for ending in ("-wal", "-shm"):
        path.with_name(path.name + ending).unlink(missing_ok=True)
    path.write_bytes(sound)


def check_refusal(finished, *words):
    assert finished.code in (3, 125), finished.stderr
    for word in words:
        assert word in finished.stderr + finished.stdout


@damages("bad pages", "garbage", "truncated", "emptied")
def test_every_verb_that_needs_state_db(cli, model, damage):
    cli.configure(**SETTINGS, model=model.settings())
    paid = cli.run("pay()").expect("ok")
    cli.run("pay()", "--plan=plan.json").expect("ok")
    path = cli.home / "state/state.db"
    sound = spoil(path, damage)

    for command in [
        cli.run_arguments("pay()"),
        cli.run_arguments("pay()", "--resume", paid.run_id),
        cli.run_arguments("pay()", "--plan=other.json"),
        ["apply", "plan.json"],
        ["ask", "Pay"],
        ["approvals", "list"],
        ["approvals", "approve", UNKNOWN_ID],
        ["approvals", "deny", UNKNOWN_ID],
        ["gc"],
    ]:
        check_refusal(cli.command(*command), str(path), "restore it")
    assert payments(cli) == 1
    assert not (cli.folder / "other.json").exists()
    cli.command("audit", "verify").expect(0)

    restore(path, sound)
    assert cli.run("pay()", "--resume", paid.run_id).expect("ok").outcomes == ["replayed"]
    cli.command("apply", "plan.json").expect(0)
    assert payments(cli) == 2


@damages("log cut short", "log has a bad page", "older backup")
def test_a_database_that_has_lost_a_call_is_refused(cli, damage):
    """To SQLite each of these is a sound database, in which the run has not yet paid."""
    cli.configure(**SETTINGS)
    path, log = cli.home / "state/state.db", cli.home / "state/state.db-wal"
    with cli.paused("pause(); pay()") as process:
        size = log.stat().st_size
        with closing(sqlite3.connect(path)) as live, closing(sqlite3.connect(":memory:")) as copy:
            live.backup(copy)
            backup = copy.serialize()
    run_id = process.finish().result().expect("ok").run_id

    whole = log.read_bytes()
    if damage == "older backup":
        restore(path, backup)
    else:
        rest = b"" if damage == "log cut short" else noise(PAGE) + whole[size + PAGE :]
        log.write_bytes(whole[:size] + rest)
    for _ in range(2):
        refused = cli.run_plainly("pay()", "--resume", run_id)
        check_refusal(refused, str(path), "state.db-mark")
    assert payments(cli) == 1

    (cli.home / "state/state.db-mark").unlink()
    cli.run("pay()").expect("ok")


def test_the_operator_learns_the_path_and_the_program_does_not(cli):
    cli.configure(**SETTINGS, budget={"max_tool_calls_per_day": 9})
    path = cli.home / "state/state.db"
    code = "pause()\ntry: pay()\nexcept ToolDenied as denial: print(denial)"
    with cli.paused(code) as process, closing(sqlite3.connect(path)) as database:
        database.execute("DROP TABLE spending")
    result = process.finish().result()
    assert (result.outcomes, payments(cli)) == (["ok", "denied"], 0)
    assert str(path) in result.calls[1]["reason"]
    assert "state folder" in result.stdout
    assert str(cli.home) not in result.stdout


@damages("garbage", "bad pages", "truncated")
def test_every_verb_that_needs_tokens(cli, damage):
    cli.command("token", "create", "ada").expect(0)
    path = cli.home / "state/state.db"
    sound = spoil(path, damage)
    for command in [
        ["token", "create", "bob"],
        ["token", "list"],
        ["token", "revoke", "ada"],
        ["serve", "--set=sandbox.pool=0"],
    ]:
        check_refusal(cli.command(*command), str(path), "restore it")
    restore(path, sound)
    assert "ada" in cli.command("token", "list").expect(0).stdout


@pytest.mark.long
def test_the_service_outlives_a_damaged_state_db(cli):
    path = cli.home / "state/state.db"
    with serving(cli, **SETTINGS) as service, closing(sqlite3.connect(path)) as database:
        database.execute("ALTER TABLE calls RENAME TO aside")
        result = service.operator.run("pay()").expect("stopped")
        assert "STATE/state.db" in result.error["message"]
        database.execute("ALTER TABLE runs RENAME TO apart")
        refused = service.operator.post("/v1/runs", {"code": "pay()"}).expect(500)
        assert str(path) not in refused.body.decode()
        assert payments(cli) == 0
        database.executescript(
            "ALTER TABLE aside RENAME TO calls; ALTER TABLE apart RENAME TO runs"
        )
        service.operator.run("pay()").expect("ok")
