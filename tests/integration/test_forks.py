"""An embedder that forks: its children can use Hatchway, and keep nothing of its own alive."""

from pathlib import Path

from harness.host import is_alive, wait_until
from harness.operator import CRUN, DOCKER, on
from harness.python import EMBEDDERS, start_python


def start(operator, name):
    return start_python(operator, EMBEDDERS / "forking.py", name)


def test_workers_outlive_the_hatchway_of_their_parent(cli):
    process = start(cli, "workers")
    cli.wait_for_file("paused", process)
    cli.command("approvals", "list").expect(0)
    cli.resume()
    assert process.finish().expect(0).stdout.splitlines() == ["ok 45", "ok 45", "[0, 0]"]
    cli.command("audit", "verify").expect(0)


def test_a_fork_while_other_threads_write(cli):
    assert start(cli, "writing").finish().expect(0).stdout == "[0, 0, 0, 0]\n"
    cli.command("audit", "verify").expect(0)


@on(DOCKER, CRUN)
def test_locks_and_the_sandbox_end_with_their_process_though_its_child_lives(hatchway):
    process = start(hatchway, "orphan")
    hatchway.wait_for_file("paused", process)
    process.kill()
    process.wait()
    child = Path("/proc", (hatchway.folder / "child").read_text())
    assert not any("lock:" in path.read_text() for path in (child / "fdinfo").iterdir())

    def is_running(container):
        states = {container["Id"]: container["State"] for container in hatchway.engine.containers()}
        return hatchway.cgroup.processes(container) or states.get(container) == "running"

    wait_until(lambda: not any(map(is_running, hatchway.containers())), "the container's end")
    hatchway.command("gc").expect(0)
    assert hatchway.leftovers() == []
    *_, recovery = hatchway.command("audit", "show", "--json").json()
    assert [call["tool"] for call in recovery["unknown"]] == ["spawn"]
    hatchway.run("1", "--resume", recovery["run_id"]).expect("unresolved")
    assert child.exists()


def test_a_command_dies_with_its_host_though_a_forked_child_lives(cli):
    embedder = """
        import os, threading, time
        from hatchway import Hatchway

        hw = Hatchway({"pay": {"command": ["sh", "-c", "echo $$ > pid; mv pid tool; sleep 600"]}})
        threading.Thread(target=hw.run, args=["pay()"]).start()
        while not os.path.exists("tool"):
            time.sleep(0.02)
        if os.fork() == 0:
            open("paused", "w").close()
            while not os.path.exists("resume") and os.path.exists("paused"):
                time.sleep(0.02)
            os._exit(0)
        time.sleep(600)
    """
    process = start_python(cli, cli.write("embedder.py", embedder))
    cli.wait_for_file("paused", process)
    process.kill()
    process.wait()
    tool = int((cli.folder / "tool").read_text())
    wait_until(lambda: not is_alive(tool), "the tool's end")
    wait_until(lambda: cli.command("gc").expect(0) and not cli.leftovers(), "the clean-up")
