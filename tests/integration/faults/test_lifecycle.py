"""However a run ends, nothing is left. The fixtures check that after every test."""

import os
import signal
import socket
import time

import pytest

from harness.clock import set_clock
from harness.host import PATIENCE, is_alive, wait_until
from harness.images import import_empty_image
from harness.tools import PAUSE, shell

SLEEP = "import time; print('asleep'); time.sleep(600)"
# Under gVisor this freezes the runner, so the container cannot end by itself.
FREEZE_RUNNER = "import os, signal; os.kill(1, signal.SIGSTOP)\n"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=lambda number: number.name)
def test_signal_cancels_the_run(hatchway, number):
    process = hatchway.spawn(hatchway.binary, *hatchway.run_arguments(SLEEP))
    # Reading this line also shows that output arrives as it is written.
    assert process.stdout.readline() == b"asleep\n"
    process.send_signal(number)
    process.finish().expect(130, "cancelled")


def test_cancelling_during_start_up(hatchway):
    process = hatchway.start(SLEEP)
    wait_until(hatchway.containers, "the container")
    process.send_signal(signal.SIGINT)
    process.finish().result().expect("cancelled")


def test_reader_of_the_output_goes_away(hatchway):
    code = "import time\nwhile True: print('x' * 100); time.sleep(0.01)"
    process = hatchway.spawn(hatchway.binary, *hatchway.run_arguments(code))
    process.stdout.readline()
    process.stdout.close()
    assert process.wait(PATIENCE) == 130
    assert process.stderr.read().count(b"standard output takes no more") == 1
    assert hatchway.leftovers() == []


def test_next_run_cleans_up_after_kill_9(hatchway):
    script = "sleep 100 & echo $$ $! > pids; touch started; wait"
    started = shell("until [ -e started ]; do sleep 0.05; done")
    hatchway.configure(tools={"work": shell(script), "started": started})
    code = "import threading; threading.Thread(target=work).start(); started()\n"
    process = hatchway.spawn(hatchway.binary, *hatchway.run_arguments(code + FREEZE_RUNNER + SLEEP))
    assert process.stdout.readline() == b"asleep\n"
    assert hatchway.leftovers()
    process.kill()
    process.wait()

    assert hatchway.value_of("6 * 7") == 42
    # Another test's run may have got to the container first, and still be removing it.
    wait_until(lambda: not hatchway.leftovers(), "the clean-up", seconds=10)
    pids = (hatchway.folder / "pids").read_text().split()
    wait_until(lambda: not any(map(is_alive, pids)), "the tool's end", seconds=10)


@pytest.mark.not_on_pods(reason="kills through Docker; test_pods.py has its like")
def test_container_removed_from_outside_fails_the_run(hatchway):
    hatchway.configure(tools={"pause": PAUSE})
    with hatchway.paused("pause(); " + SLEEP) as process:
        hatchway.kill_container(*hatchway.containers())
    process.finish().result().expect("failed")


def test_gc_removes_only_what_is_abandoned(newcomer):
    engine = newcomer.engine
    import_empty_image(engine, "empty")

    def create(name, owner, deadline, *more):
        labels = f"--label=hatchway.owner={owner}", f"--label=hatchway.deadline={deadline}", *more
        engine.docker("create", f"--name={name}", *labels, "empty", "/none")

    newcomer.configure(tools={"pause": PAUSE})
    with newcomer.paused("pause()") as live:
        container = newcomer.inspect_container()
        host, boot, namespace, pid, start = container["Config"]["Labels"]["hatchway.owner"].split(
            ":"
        )
        assert int(pid) == live.pid

        future, past = int(time.time()) + 3600, int(time.time()) - 3600
        create("pid-reused", f"{host}:{boot}:{namespace}:{os.getpid()}:{start}", future)
        create("foreign-expired", "elsewhere:other-boot:1:1:1", past)
        long_up = "--label=hatchway.uptime-deadline=1"
        create("foreign", "elsewhere:other-boot:1:1:1", future, long_up)
        create("unseen-expired", f"{host}:{boot}:1:1:1", future, long_up)
        engine.docker("create", "--name=unrelated", "empty", "/none")

        assert newcomer.command("gc", "--json").json() == {"containers": 3, "workspaces": 0}
        names = {name for c in engine.containers() for name in c["Names"]}
        assert names == {container["Name"], "/foreign", "/unrelated"}
        live.kill()
        live.wait()

    assert newcomer.command("gc", "--json").json()["workspaces"] == 1
    assert newcomer.leftovers() == []


def test_a_jump_of_the_clock_takes_no_sandbox_from_its_run(newcomer):
    newcomer.configure(tools={"pause": PAUSE})
    with newcomer.paused("pause(); 42") as live:
        set_clock(newcomer, int(time.time()) + 25 * 3600)
        assert newcomer.command("gc", "--json").json() == {"containers": 0, "workspaces": 0}
    assert live.finish().result().expect("ok").value == 42


def test_no_engine(docker):
    docker.env["DOCKER_HOST"] = f"unix://{docker.home}/missing.sock"
    docker.run_plainly("1").expect(125, "missing.sock", "DOCKER_HOST")
    assert "missing.sock" in docker.run("1").expect("failed").error["message"]


def test_no_right_to_the_socket(docker):
    docker.become_ordinary_user()
    locked = docker.home / "locked.sock"
    with socket.create_server(str(locked), family=socket.AF_UNIX):
        locked.chmod(0)
        docker.env["DOCKER_HOST"] = f"unix://{locked}"
        docker.run_plainly("1").expect(125, "locked.sock", "group")
