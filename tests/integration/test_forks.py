"""An embedder that forks: its children can use Hatchway, and keep nothing of its own alive."""

from pathlib import Path

from harness.host import wait_until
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


def test_locks_and_the_sandbox_end_with_their_process_though_its_child_lives(cli):
    process = start(cli, "orphan")
    cli.wait_for_file("paused", process)
    process.kill()
    process.wait()
    child = Path("/proc", (cli.folder / "child").read_text())
    assert not any("lock:" in path.read_text() for path in (child / "fdinfo").iterdir())

    def is_running(container):
        return container["Id"] in mine and container["State"] == "running"

    mine = cli.containers()
    wait_until(lambda: not any(map(is_running, cli.engine.containers())), "the container's end")
    cli.command("gc").expect(0)
    assert cli.leftovers() == []
    *_, recovery = cli.command("audit", "show", "--json").json()
    assert [call["tool"] for call in recovery["unknown"]] == ["spawn"]
    cli.run("1", "--resume", recovery["run_id"]).expect("unresolved")
    assert child.exists()
