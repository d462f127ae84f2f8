"""Limits on time, memory, processes, files and output, each run into."""

import pytest

from harness.host import program
from harness.operator import only
from harness.tools import ECHO, PAUSE


def test_timeout_ends_a_program_that_ignores_signals(hatchway):
    code = """
        import signal
        for number in signal.SIGTERM, signal.SIGINT, signal.SIGALRM:
            signal.signal(number, signal.SIG_IGN)
        print("started")
        while True:
            pass
    """
    result = hatchway.run(code, "--timeout=2s").expect("timeout")
    assert result.stdout == "started\n"
    assert "timeout" in result.error["message"]


def test_running_out_of_memory_harms_no_other_run(hatchway):
    hatchway.configure(tools={"pause": PAUSE})
    with hatchway.paused("pause(); 'unharmed'") as neighbour:
        hog = "[b'x' * (1 << 20) for _ in range(1024)] and None"
        result = hatchway.run(hog, "--set=sandbox.memory=128m").expect("out_of_memory")
    assert "sandbox.memory" in result.error["message"]
    assert neighbour.finish().result().value == "unharmed"


@pytest.mark.not_on_pods(reason="inspects Docker; test_pods.py has its like")
def test_cpu_is_throttled(hatchway):
    hatchway.configure(sandbox={"cpus": 0.25}, tools={"pause": PAUSE})
    with hatchway.paused("sum(range(10_000_000)); pause()") as process:
        container = hatchway.inspect_container()["Id"]
        stats = hatchway.engine.get(f"/containers/{container}/stats?stream=0&one-shot=1")
    process.finish().expect(0)
    assert stats["cpu_stats"]["throttling_data"]["throttled_periods"] > 0


def test_process_limit_is_an_error_that_the_program_survives(hatchway):
    hatchway.configure(sandbox={"pids": 32})
    started = hatchway.value_of("""
        import os, signal
        for started in range(100):
            try:
                if os.fork() == 0:
                    signal.pause()
            except BlockingIOError:
                final_answer(started)
    """)
    assert started in range(16, 33)


def test_open_files_and_file_size(hatchway):
    hatchway.configure(sandbox={"open_files": 64, "max_file_size": "4MiB", "max_message": "1MiB"})
    too_large, too_many = hatchway.value_of(
        program("fill")
        + """
too_large = fill("large", 16)
opened = []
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
    code = program("fill") + "fill('big', 64), echo('x' * 100_000) == {'value': 'x' * 100_000}"
    (error, written), echoed = hatchway.value_of(code)
    assert error == "ENOSPC"
    assert written in {7, 8}
    assert echoed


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
    assert result.expect("ok").truncated is truncated
    assert (result.stdout == "x" * (size - 1) + "\n") is not truncated


def test_flood_of_output_keeps_head_and_tail(hatchway):
    code = """
        import sys
        for stream in sys.stdout, sys.stderr:
            print("head", "é" * 2_000_000, "tail", file=stream)
    """
    result = hatchway.run(code, "--set=sandbox.max_output=4KiB").expect("ok")
    assert result.truncated
    for text in result.stdout, result.stderr:
        assert text.startswith("head é")
        assert text.endswith("é tail\n")
        assert len(text.encode()) < 4096 + 200
