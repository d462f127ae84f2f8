"""Every run is stored, and any process can show it, fetch its files or cancel it."""

import json
import signal
import sqlite3
import threading
from contextlib import closing

import pytest

from harness.driver import Driver
from harness.host import CHECKOUT, PATIENCE, PLAIN_BUILD, output_of, wait_until
from harness.mcp_client import Client
from harness.model import ModelServer
from harness.payment import payments, proxied, wait_for_clean_up
from harness.service import serving
from harness.tools import APPROVE, ECHO, PAUSE, REFUND, parameters, recorder
from hatchway import Hatchway, NotFoundError, UsageError, tool

TOOLS = {"echo": ECHO, "pause": PAUSE, "pay": recorder("payments")}
REPORT = """
import os
os.mkdir("a b")
open("a b/é.bin", "wb").write(bytes(range(256)) * 400)
print("done")
echo(7)
"""


@pytest.fixture
def embedded(cli, monkeypatch):
    for name, value in cli.env.items():
        monkeypatch.setenv(name, value)


def runs(operator, *flags):
    return operator.command("runs", "list", "--json", *flags).expect(0).json()


def show(operator, run_id):
    return operator.command("runs", "show", run_id, "--json").expect(0).json()


def test_files_are_kept_without_an_output(hatchway):
    hatchway.configure(tools=TOOLS)
    result = hatchway.run(REPORT).expect("ok")
    shown = show(hatchway, result.run_id)
    assert {name: shown[name] for name in vars(result)} == vars(result)
    assert shown["program"] == REPORT

    fetch = "runs", "files", result.run_id, "--json"
    assert hatchway.command(*fetch).expect(0).json() == result.files
    hatchway.command(*fetch, "--output=out").expect(0)
    file = hatchway.folder / "out/a b/é.bin"
    assert file.read_bytes() == bytes(range(256)) * 400
    file.write_text("mine")
    hatchway.command(*fetch, "--output=out").expect(1, "--overwrite")
    assert file.read_text() == "mine"
    hatchway.command(*fetch, "--output=out", "--overwrite").expect(0)
    assert file.stat().st_size == 102400


def test_each_door_stores_its_runs(cli, embedded):
    cli.run("'cli'")
    with Hatchway() as hw:
        hw.run("'python'")
        with hw.session() as session:
            session.run("'step'")
    client = Client(cli)
    client.execute("'mcp'")
    client.close()
    with serving(cli) as service:
        service.operator.run("'http'")
        assert len(service.operator.runs()) == 5
        assert service.client("ada").runs() == []
    values = [show(cli, run["run_id"])["value"] for run in runs(cli)]
    assert values == ["http", "mcp", "step", "python", "cli"]
    assert runs(cli, "--limit=2") == runs(cli)[:2]
    cli.command("runs", "list", "--limit=0").expect(2, "--limit")
    for verb in "show", "files", "cancel":
        cli.command("runs", verb, "0" * 16).expect(1)
        cli.command("runs", verb, "../keys").expect(1)


def test_one_process_shows_and_cancels_anothers_run(cli):
    cli.configure(tools=TOOLS)
    with cli.paused("pay(); pause(); pay()") as process:
        (run,) = runs(cli)
        assert show(cli, run["run_id"])["status"] == "running"
        cli.command("runs", "files", run["run_id"]).expect(1)
        assert cli.command("audit", "erase", run["run_id"]).code != 0
        ended = cli.command("runs", "cancel", run["run_id"], "--json").expect(0).json()
    assert ended["status"] == process.finish().result().status == "cancelled"
    assert payments(cli) == 1

    finished = cli.run("1").run_id
    assert cli.command("runs", "cancel", finished, "--json").expect(0).json()["status"] == "ok"


def test_the_run_of_a_killed_process_has_failed_and_resumes(cli):
    cli.configure(tools=TOOLS)
    with cli.paused("pay(); pause()") as process:
        process.kill()
        process.finish()
    (run,) = runs(cli)
    assert (run["status"], show(cli, run["run_id"])["error"]["type"]) == ("failed", "Interrupted")
    calls = [(call["tool"], call["outcome"]) for call in show(cli, run["run_id"])["calls"]]
    assert (run["call_count"], calls) == (None, [("pay", "ok"), ("pause", "unknown")])
    assert cli.run("pay()", "--resume", run["run_id"]).outcomes == ["replayed"]
    cli.command("gc").expect(0)
    wait_for_clean_up(cli)


def test_a_handle_in_python(cli, embedded):
    may_return = threading.Event()

    def hold():
        return may_return.wait(PATIENCE)

    with Hatchway([tool(hold, effect="read")]) as hw:
        with pytest.raises(UsageError):
            hw.start("1", tools=["absent"])
        with pytest.raises(NotFoundError):
            hw.get("0" * 16)
        run = hw.start("print('a', end='', flush=True); open('f', 'w').write('x'); hold()")
        events = run.events()
        assert [next(events).type for _ in range(2)] == ["start", "stdout"]
        assert run.status == hw.get(run.id).status == show(cli, run.id)["status"] == "running"
        with pytest.raises(TimeoutError):
            run.wait(0.01)
        may_return.set()
        assert [event.type for event in events] == ["call"]
        assert run.wait().value is True

        endless = hw.start("import time; time.sleep(600)")
        hw.get(endless.id).cancel()
        assert endless.wait().status == "cancelled"
        left = hw.start("import time; time.sleep(600)")
    assert left.wait().status == "cancelled"

    with Hatchway() as later:
        found = later.get(run.id)
        assert (found.wait().value, found.wait().stdout) == (True, "a")
        assert [event.type for event in found.events()] == ["start", "stdout", "call"]
        assert [file.path for file in found.files(cli.folder / "out")] == ["f"]
    assert (cli.folder / "out/f").read_text() == "x"


def test_a_handle_waits_for_another_process(cli, embedded):
    cli.configure(tools=TOOLS)
    with Hatchway() as hw:
        with cli.paused("pause(); 42") as process:
            run = hw.get(runs(cli)[0]["run_id"])
            assert run.status == "running"
        assert run.wait(PATIENCE).value == 42
    process.finish().expect(0)


def test_runs_expire_by_age_and_by_size(cli):
    def stored():
        cli.command("gc").expect(0)
        return [run["run_id"] for run in runs(cli)]

    cli.configure(state={"max_history": "1MiB"})
    large = "open('f', 'w').write('x' * 400_000)"
    cli.run(large, "--set=state.retention=1ms").expect("ok")
    assert stored() == []
    ids = [cli.run(large).expect("ok").run_id for _ in range(4)]
    assert [run["run_id"] for run in runs(cli)] == stored() == [ids[3], ids[2]]
    assert {path.name for path in cli.home.glob("state/runs/*")} == {ids[2], ids[3]}
    cli.command("runs", "files", ids[0]).expect(1)

    oversize = cli.run("print('x' * 2_000_000); open('f', 'w').write('x' * 2_000_000)")
    assert "state.max_history" in oversize.files_left_out[0]["reason"]
    assert stored() == [oversize.run_id, ids[3], ids[2]]
    assert show(cli, oversize.run_id)["error"]["type"] == "ResultNotKept"


def everything_kept(operator):
    return b"".join(p.read_bytes() for p in operator.home.glob("state/**/*") if p.is_file())


def test_erasing_a_run_takes_what_is_stored_of_it(cli):
    large = cli.run("print('personal' * 9999); open('f', 'w').write('personal')").run_id
    small = cli.run("print('personal')").run_id
    for run_id in large, small:
        cli.command("audit", "erase", run_id).expect(0)
        assert "personal" not in json.dumps(show(cli, run_id))
    assert b"personal" not in everything_kept(cli)


def test_a_tasks_program_stands_for_the_task(cli):
    with ModelServer("```python\n'personal'\n```", key=None) as model:
        cli.configure(model=model.settings())
        task = cli.command("ask", "Do it", "--json").expect(0).result()
    program_id = task.steps[0]["result"]["run_id"]
    assert show(cli, program_id)["run_id"] == task.run_id != program_id
    cli.command("audit", "erase", program_id).expect(0)
    assert b"personal" not in everything_kept(cli)


def test_runs_from_outside_a_server_are_not_its_clients_to_see(cli):
    cli.configure(tools={"refund": REFUND}, approval={"handler": APPROVE})
    run_id = cli.run("refund('O-1', 1)").expect("ok").run_id
    client = Client(cli)
    assert client.call("get_result", {"run_id": run_id})["isError"]
    client.close()
    with serving(cli) as service:
        reviewer = service.client("rita", "approve")
        assert reviewer.runs() == []
        reviewer.get(f"/v1/runs/{run_id}").expect(404)
        service.operator.get(f"/v1/runs/{run_id}").expect(200)


def test_what_the_journal_masks_is_masked_in_a_stored_run(cli):
    login = {"command": ["true"], "effect": "read", "parameters": parameters(password="string")}
    cli.configure(tools={"login": login})
    result = cli.run("login('hunter2-' + 'hunter2'); 1").expect("ok")
    assert result.calls[0]["arguments"] == {"password": "hunter2-hunter2"}
    shown = show(cli, result.run_id)
    assert (shown["value"], shown["calls"][0]["arguments"]) == (1, {"password": "[redacted]"})
    with Driver(cli, tools={"login": login}) as driver:
        driver.do("open")
        driver.step("word = 'hunter2-' + 'hunter2'; login(word)").expect("ok")
        driver.step("raise ValueError(word)").expect("error")
    cli.run("1", "--plan=plan.json", '--context={"token": "hunter2-hunter2"}').expect("ok")
    assert b"hunter2-hunter2" not in everything_kept(cli)


def test_a_run_that_never_started_frees_its_key_and_can_be_resumed(docker):
    body, key = {"code": "pay()"}, {"Idempotency-Key": "k"}
    with proxied(docker) as proxy, serving(docker, tools=TOOLS) as service:
        proxy.die()
        never = service.operator.post("/v1/runs", body, key).result().expect("failed")
        proxy.recover()
        first = service.operator.post("/v1/runs", body, key).result().expect("ok")
        again = service.operator.post("/v1/runs", body, key).result()
        assert never.run_id != first.run_id == again.run_id
        assert payments(docker) == 1
        assert service.operator.run("pay()", resume=never.run_id).outcomes == ["ok"]


def test_a_result_does_not_wait_for_the_sweep(docker):
    released = threading.Event()
    with proxied(docker) as proxy:
        proxy.at("sweep", lambda: released.wait(PATIENCE))
        try:
            result = docker.run("42", "--set=sandbox.engine_timeout=1h")
            assert (proxy.requests["sweep"], proxy.struck.is_set()) == (1, False)
        finally:
            released.set()
    assert result.expect("ok").value == 42


def test_a_cancel_ends_the_wait_for_the_database(cli):
    """That would otherwise last for 30 s."""
    cli.configure(tools=TOOLS)
    state = cli.home / "state"
    cli.run("1")
    with closing(sqlite3.connect(state / "state.db")) as database:
        with cli.paused("pause(); pay()") as process:
            database.execute("BEGIN IMMEDIATE")
        wait_until(lambda: '"tool":"pay"' in (state / "journal.jsonl").read_text(), "the call")
        process.send_signal(signal.SIGINT)
        wait_until(lambda: process.poll() is not None, "the run's end", seconds=29)
    process.finish().result().expect("cancelled")
    assert payments(cli) == 0


def test_storing_a_run_puts_no_sync_on_its_path(cli):
    shim = cli.home / "writes.so"
    output_of("cc", "-shared", "-fPIC", CHECKOUT / "tests/integration/writes.c", "-o", shim)
    log = cli.write("syncs", "")
    cli.env |= {"LD_PRELOAD": str(shim), "SYNC_LOG": str(log)}
    with Driver(cli, {"pool": 1}, build=PLAIN_BUILD, tools=TOOLS) as driver:
        driver.run("1").expect("ok")
        at_first = log.read_text()
        assert at_first  # of the new state folder
        for _ in range(5):
            driver.run(REPORT).expect("ok")
        assert log.read_text() == at_first
    del cli.env["LD_PRELOAD"]
    assert len(runs(cli)) == 6
