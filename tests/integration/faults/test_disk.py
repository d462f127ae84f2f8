"""A full or read-only disk stops calls, and loses nothing."""

import errno
import json
import os

import pytest

from harness.host import AS_ROOT, output_of, wait_until
from harness.service import serving
from harness.tools import PAUSE, REFUSE, WAIT_FOR_RESUME, parameters, shell

PAYMENTS = 200
RECORD_EFFECT = 'read -r given; echo "$HATCHWAY_CALL_ID $given" >> effects'
ARGUMENTS = parameters(number="integer", memo="string")
TOOLS = {
    "pause": PAUSE,
    "pay": shell(RECORD_EFFECT, parameters=ARGUMENTS),
    "pay_slowly": shell(f"{RECORD_EFFECT}; {WAIT_FOR_RESUME}", parameters=ARGUMENTS),
}

# It carries on whatever happens, so only the host can have stopped its calls.
PROGRAM = """
    for number in range({count}):
        try:
            if number == 3:
                {fourth}
            else:
                pay(number, "x" * 2000)
        except Exception:
            pass
"""
MOMENTS = {
    "between calls": 'pause(); pay(number, "")',
    "during a call": 'pay_slowly(number, "")',
}


@pytest.fixture
def disk(cli):
    """A small filesystem that holds the state folder."""
    cli.engine.require_private("mounting a tmpfs")
    folder = cli.home / "disk"
    folder.mkdir()
    options = f"size=16m,mode=0700,uid={os.geteuid()}"
    output_of(*AS_ROOT, "mount", "-t", "tmpfs", "-o", options, "tmpfs", folder)
    cli.env["HATCHWAY_STATE_DIR"] = str(folder / "state")
    cli.configure(tools=TOOLS, max_tool_calls=2 * PAYMENTS, approval={"handler": REFUSE})
    cli.write("effects", "")
    yield folder
    output_of(*AS_ROOT, "umount", "--lazy", folder)


def fill(disk):
    with open(disk / "filler", "ab", buffering=0) as filler:
        try:
            while True:
                filler.write(bytes(65536))
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise


def effects(cli):
    """(call id, number) for each time that a tool really acted."""
    lines = (line.split(" ", 1) for line in (cli.folder / "effects").read_text().splitlines())
    return [(call_id, json.loads(given)["number"]) for call_id, given in lines]


def check_journal(cli):
    cli.command("audit", "verify").expect(0)
    records = cli.command("audit", "show", "--json").expect(0).json()
    intents = {r["call_id"] for r in records if r["type"] == "intent"}
    successes = {r["call_id"] for r in records if r["type"] == "outcome" and r["outcome"] == "ok"}
    assert {call_id for call_id, _ in effects(cli)} <= intents & successes
    return records


def check_refusal(finished):
    assert finished.code in (3, 125), finished.stderr
    assert "No space left" in finished.stderr or "disk is full" in finished.stderr


@pytest.mark.parametrize("moment", MOMENTS)
def test_disk_fills_during_a_run(cli, disk, moment):
    code = PROGRAM.format(count=PAYMENTS, fourth=MOMENTS[moment])
    with cli.paused(code) as process:
        fill(disk)
    stopped = process.finish()
    check_refusal(stopped)
    run_id = stopped.result().run_id
    before = effects(cli)
    assert 3 <= len(before) < PAYMENTS
    last = check_journal(cli)[-1]
    assert (last["type"], last["run_id"]) == ("run_end", run_id)

    # The run may have given back room that it had set aside.
    fill(disk)
    check_refusal(cli.run_plainly("pay(-1, 'x' * 2000)"))
    assert effects(cli) == before
    check_journal(cli)

    (disk / "filler").unlink()
    resumed = cli.run(code, "--resume", run_id)
    in_doubt = {c["arguments"]["number"] for c in resumed.calls if c["outcome"] == "denied"}
    resumed.expect("unresolved" if in_doubt else "ok")
    numbers = [number for _, number in effects(cli)]
    assert len(numbers) == len(set(numbers))
    assert set(numbers) | in_doubt == set(range(PAYMENTS))
    assert len(in_doubt) <= 1
    check_journal(cli)


def test_disk_is_full_before_the_first_run(cli, disk):
    fill(disk)
    check_refusal(cli.run_plainly("pay(1, '')"))
    assert effects(cli) == []

    # No half-written key or database may be in the way afterwards.
    (disk / "filler").unlink()
    assert cli.run("pay(1, '')").expect("ok").outcomes == ["ok"]
    assert [number for _, number in effects(cli)] == [1]
    check_journal(cli)


def test_the_service_refuses_what_it_cannot_record_and_recovers(cli, disk):
    key, body = {"Idempotency-Key": "k"}, {"code": "pay(1, ''); pause()"}
    with serving(cli, tools=TOOLS) as service:
        operator = service.operator
        run_id = operator.post("/v1/runs", {**body, "wait": False}, key).json()["run_id"]
        wait_until(lambda: effects(cli), "the payment")
        # After one, the log holds a single page.
        wait_until(lambda: (disk / "state/state.db-wal").stat().st_size < 8192, "a checkpoint")
        with operator.stream(f"/v1/runs/{run_id}/events") as events:
            fill(disk)
            cli.resume()
            events.next("result")
        operator.post("/v1/runs", {"code": "pay(2, '')"}).expect(500)
        assert "full" in service.log("failure")[0]["message"]

        (disk / "filler").unlink()
        wait_until(lambda: operator.runs()[0]["status"] == "failed", "the run to be marked")
        again = operator.post("/v1/runs", body, key).result()
        assert (again.run_id, again.error["type"]) == (run_id, "Interrupted")
        operator.run("pay(3, '')").expect("ok")
    assert [number for _, number in effects(cli)] == [1, 3]


def remount(disk, options):
    output_of(*AS_ROOT, "mount", "-o", f"remount,{options}", disk)


def test_a_read_only_disk_stops_every_write_and_no_audit(cli, disk):
    remount(disk, "ro")
    cli.run_plainly("pay(1, '')").expect(125, "Read-only file system")
    remount(disk, "rw")
    run_id = cli.run("pay(1, '')").expect("ok").run_id
    cli.run("pay(2, '')", "--plan=plan.json").expect("ok")
    cli.command("token", "create", "ada").expect(0)

    remount(disk, "ro")
    for command in [
        cli.run_arguments("pay(1, '')"),
        cli.run_arguments("pay(1, '')", "--resume", run_id),
        ["apply", "plan.json"],
        ["serve", "--set=sandbox.pool=0"],
        ["token", "revoke", "ada"],
        ["gc"],
    ]:
        cli.command(*command).expect(125, str(disk), "Read-only file system")
    check_journal(cli)

    remount(disk, "rw")
    assert cli.run("pay(1, '')", "--resume", run_id).expect("ok").outcomes == ["replayed"]
    assert [number for _, number in effects(cli)] == [1]


@pytest.mark.long
def test_each_file_of_a_first_run_may_be_the_one_too_many(cli, disk):
    status = os.statvfs(disk)
    for count in range(status.f_files - status.f_ffree + 1, 40):
        remount(disk, f"nr_inodes={count}")
        finished = cli.run_plainly("pay(1, '')")
        if finished.code == 0:
            break
        check_refusal(finished)
        assert effects(cli) == []
    assert count > 5
    assert [number for _, number in effects(cli)] == [1]
    check_journal(cli)


@pytest.mark.parametrize("is_root", [True, False], ids=["root", "ordinary user"])
def test_a_full_runtime_folder_is_named_and_is_no_timeout(docker, is_root):
    docker.engine.require_private("mounting a tmpfs")
    docker.configure(tools=TOOLS)
    folder = docker.runtime_dir
    output_of(*AS_ROOT, "mount", "-t", "tmpfs", "-o", "size=8m,mode=1777", "tmpfs", folder)
    try:
        docker.become_root() if is_root else docker.become_ordinary_user()
        program = "import os, time\nwhile not os.path.exists('go'): time.sleep(0.01)\npay(1, '')"
        process = docker.start(program, "--timeout=50s")
        wait_until(lambda: docker.containers(), "the sandbox")
        fill(folder)
        output_of(*AS_ROOT, "sh", "-c", 'cd "$0"/*/workspace && touch go', folder)
        during = process.finish().result().expect("failed")
        fill(folder)
        before = docker.run("1").expect("failed")
        for result in during, before:
            assert "HATCHWAY_RUNTIME_DIR" in result.error["message"]
    finally:
        output_of(*AS_ROOT, "umount", "--lazy", folder)
