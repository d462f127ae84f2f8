"""Floods of time, memory, processes, threads, files, inodes and output."""

import pytest

from harness.host import program
from harness.operator import for_an_ordinary_user, only
from harness.tools import ECHO, PAUSE


def test_timeout_ends_a_program_that_ignores_signals(hatchway):
    code = """
        import signal, time
        for number in signal.SIGTERM, signal.SIGINT, signal.SIGALRM:
            signal.signal(number, signal.SIG_IGN)
        print("started")
        end = time.monotonic() + 8
        while time.monotonic() < end:
            pass
    """
    result = hatchway.run(code, "--timeout=2s").expect("timeout")
    assert result.stdout == "started\n"
    assert "timeout" in result.error["message"]


def test_flood_of_memory_ends_the_run(hatchway):
    hog = "[b'x' * (1 << 20) for _ in range(192)] and None"
    result = hatchway.run(hog, "--set=sandbox.memory=128m").expect("out_of_memory")
    assert "sandbox.memory" in result.error["message"]


def cpu_use(operator):
    (container,) = operator.containers()
    if operator.backend.name == "oci":
        return operator.cgroup.cpu_use(container)
    stats = operator.engine.get(f"/containers/{container}/stats?stream=0&one-shot=1")["cpu_stats"]
    return stats["throttling_data"]["periods"], stats["cpu_usage"]["total_usage"]


@pytest.mark.not_on_pods(reason="inspects Docker; test_pods.py has its like")
def test_cpu_is_throttled(hatchway):
    hatchway.configure(sandbox={"cpus": 0.25}, tools={"pause": PAUSE})
    with hatchway.paused("sum(range(10_000_000)); pause()") as process:
        periods, used_ns = cpu_use(hatchway)
    process.finish().expect(0)
    # Not a count of throttlings: on a busy machine, the program may never get as much as its share.
    assert periods > 0
    # A period is 100 ms. The runtime does some work before it sets the quota.
    assert used_ns <= (periods + 4) * 25_000_000


@pytest.mark.parametrize(
    "start",
    ["os.fork() or signal.pause()", "threading.Thread(target=signal.pause, daemon=True).start()"],
    ids=["processes", "threads"],
)
def test_flood_of_tasks_is_an_error_that_the_program_survives(hatchway, start):
    hatchway.configure(sandbox={"pids": 32})
    started = hatchway.value_of(f"""
        import os, signal, threading
        for started in range(48):
            try:
                {start}
            except (BlockingIOError, RuntimeError):
                break
        started
    """)
    assert started in range(16, 33)


def test_open_files_and_file_size(hatchway):
    hatchway.configure(sandbox={"open_files": 64, "max_file_size": "4MiB", "max_message": "1MiB"})
    too_large, too_many = hatchway.value_of(
        program("fill")
        + """
too_large = fill("large", 16)
opened, too_many = [], "no limit"
try:
    while len(opened) < 200:
        opened.append(open("/dev/null"))
except OSError as error:
    too_many = errno.errorcode[error.errno]
opened.clear()
too_large, too_many
"""
    )
    assert too_large == ["EFBIG", 4]
    assert too_many == "EMFILE"


def test_full_workspace_leaves_tools_working(hatchway):
    hatchway.become_root()
    hatchway.configure(sandbox={"workspace": "8MiB"}, tools={"echo": ECHO})
    code = program("fill") + "fill('big', 16), echo('x' * 100_000) == {'value': 'x' * 100_000}"
    (error, written), echoed = hatchway.value_of(code)
    assert error == "ENOSPC"
    assert written in {7, 8}
    assert echoed


@only(transport="files")
def test_workspace_has_only_so_many_inodes(hatchway):
    """One for each 4 KiB, and 4,096 to spare."""
    hatchway.become_root()
    hatchway.configure(sandbox={"workspace": "1MiB"}, tools={"echo": ECHO})
    result = hatchway.run(program("fill") + "litter('.', 5000), echo(1)").expect("ok")
    (error, made), echoed = result.value
    assert error == "ENOSPC"
    assert len(result.files) == made <= 256 + 4096
    assert echoed == {"value": 1}


@pytest.mark.long
@pytest.mark.parametrize("folder", ["/workspace", "/tmp"])
@for_an_ordinary_user
def test_memory_limit_bounds_inodes_where_nothing_else_does(hatchway, folder):
    """Each takes about 1 KiB of the kernel's memory."""
    hatchway.become_ordinary_user()
    code = program("fill") + f"litter({folder!r}, 150_000)"
    hatchway.run(code, "--set=sandbox.memory=48m").expect("out_of_memory")


@only(transport="files")
def test_memory_limit_bounds_an_ordinary_users_workspace(hatchway):
    hatchway.become_ordinary_user()
    hatchway.configure(sandbox={"memory": "128MiB"})
    hatchway.run(program("fill") + "fill('big', 200)").expect("out_of_memory")


def test_temporary_folders_are_small(hatchway):
    hatchway.configure(sandbox={"tmp": "4MiB"})
    filled = hatchway.value_of(program("fill") + "fill('/tmp/big', 32), fill('/dev/shm/big', 32)")
    assert [error for error, _ in filled] == ["ENOSPC", "ENOSPC"]


@pytest.mark.parametrize(("size", "truncated"), [(4096, False), (4097, True)])
def test_output_limit_is_exact(hatchway, size, truncated):
    result = hatchway.run(f"print('x' * {size - 1})", "--set=sandbox.max_output=4KiB")
    assert result.expect("stopped" if truncated else "ok").truncated is truncated
    assert (result.stdout == "x" * (size - 1) + "\n") is not truncated


def test_flood_of_output_keeps_head_and_tail(hatchway):
    code = """
        import sys
        for stream in sys.stdout, sys.stderr:
            print("head", "é" * 2_000_000, "tail", file=stream)
    """
    result = hatchway.run(code, "--set=sandbox.max_output=4KiB")
    assert result.truncated
    result.expect("stopped")
    for text in result.stdout, result.stderr:
        assert text.startswith("head é")
        assert text.endswith("é tail\n")
        assert len(text.encode()) < 4096 + 200
