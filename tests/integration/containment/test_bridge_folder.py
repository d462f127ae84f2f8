"""The bridge's own places, deleted or filled: folders over `files`, and the relay over `stream`."""

import signal

import pytest

from harness.host import program, wait_until
from harness.operator import only
from harness.tools import ECHO, shell

MIB = 1 << 20


def test_tools_work_after_the_program_empties_its_workspace(hatchway):
    hatchway.configure(tools={"echo": ECHO})
    assert hatchway.value_of("""
        import shutil
        echo(1)
        shutil.rmtree("/workspace", ignore_errors=True)
        echo(2)
    """) == {"value": 2}


@only(transport="files")
def test_bridge_cannot_be_removed_or_replaced(hatchway):
    """An ordinary user's guest owns these folders, so only the mounts protect them."""
    hatchway.become_ordinary_user()
    hatchway.configure(tools={"echo": ECHO})
    moved, echoed = hatchway.value_of("""
        import contextlib, os, shutil
        moved = []
        for path in ".hatch/requests", ".hatch/responses", ".hatch":
            with contextlib.suppress(OSError):
                os.rename(path, path + "-aside")
            shutil.rmtree(path, ignore_errors=True)
            if not os.path.exists(path):
                moved.append(path)
        moved, moved or echo(1)
    """)
    assert (moved, echoed) == ([], {"value": 1})


@only(transport="files")
def test_full_request_folder_holds_up_only_its_own_program(hatchway):
    """It has 64 MiB and four messages."""
    hatchway.become_root()
    hatchway.configure(sandbox={"max_message": "1MiB"}, tools={"echo": ECHO})
    code = """
filled = fill(".hatch/requests/.filler", 80)
os.truncate(".hatch/requests/.filler", 0)
filled, echo(1)
"""
    assert hatchway.value_of(program("fill") + code) == [["ENOSPC", 68], {"value": 1}]


@pytest.mark.long
@only(transport="files")
def test_responses_that_are_never_read_stay_within_their_allowance(hatchway):
    large = shell("head -c 1000000 /dev/zero | tr '\\0' x", effect="read")
    hatchway.configure(sandbox={"max_message": "1MiB"}, tools={"large": large}, max_tool_calls=90)
    code = """
for number in range(90):
    post(f"r{number}", b'{"tool": "large"}')
time.sleep(100)
"""
    process = hatchway.start(program("by_hand") + code)
    seen, counts = set(), []

    def all_were_answered():
        held = list(hatchway.runtime_dir.glob("*/hatch/responses/r*"))
        seen.update(held)
        counts.append(len(held))
        return len(seen) == 90

    wait_until(all_were_answered, "the last response")
    process.send_signal(signal.SIGINT)
    process.finish().result().expect("cancelled")
    assert max(counts) * 1_000_000 <= 68 * MIB


@only(has_relay=True)
def test_relay_outlasts_callers_that_never_finish(hatchway):
    """They take all its descriptors, and each leaves half a request."""
    hatchway.configure(sandbox={"open_files": 64}, tools={"echo": ECHO})
    result = hatchway.run("""
        import os, signal, socket
        children = []
        for _ in range(3):
            if (child := os.fork()) == 0:
                callers = [socket.socket(socket.AF_UNIX) for _ in range(30)]
                for caller in callers:
                    caller.connect("\\0hatchway")
                    caller.send(b'{"tool": "echo", "argu')
                os.kill(os.getpid(), signal.SIGSTOP)
            os.waitpid(child, os.WUNTRACED)
            children.append(child)
        for child in children:
            os.kill(child, signal.SIGKILL)
        echo(1)
    """).expect("ok")
    assert (result.value, result.outcomes) == ({"value": 1}, ["ok"])
