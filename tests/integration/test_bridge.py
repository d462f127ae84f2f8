"""The bridge under concurrency and volume."""

import os
import re
from pathlib import Path

import pytest

from harness.host import PLAIN_BUILD, mounts_under
from harness.operator import DOCKER_STREAM, GVISOR, on
from harness.tools import ECHO, PAUSE, parameters, shell

MIB = 1 << 20


def test_each_thread_gets_its_own_answer(hatchway):
    # No call returns until all have begun, so they must be served at the same time.
    script = """
        touch "began.$HATCHWAY_CALL_ID"
        until [ "$(ls began.* | wc -l)" -eq 10 ]; do sleep 0.1; done
        sleep "0.$(($$ % 4))"; cat
    """
    hatchway.configure(tools={"echo": shell(script, parameters=parameters(id={}), timeout=30)})
    assert hatchway.value_of("""
        from concurrent.futures import ThreadPoolExecutor
        [answer["id"] for answer in ThreadPoolExecutor(10).map(echo, range(10))]
    """) == list(range(10))


def test_calls_work_from_asyncio_and_child_processes(hatchway):
    hatchway.configure(tools={"echo": ECHO})
    result = hatchway.run("""
        import asyncio, multiprocessing

        def through(number):
            return echo(number)["value"]

        async def gathered():
            return await asyncio.gather(*(asyncio.to_thread(through, n) for n in range(6, 9)))

        first = through(0)
        with multiprocessing.Pool(3) as pool:
            forked = pool.map(through, range(1, 6), chunksize=1)
        [first, *forked, *asyncio.run(gathered())]
    """).expect("ok")
    assert result.value == list(range(9))
    assert len({call["call_id"] for call in result.calls}) == 9


def bytes_in_use(folder):
    """On the folder's filesystem and those beneath it, which counts files unlinked but open."""
    paths = {os.stat(path).st_dev: path for path in [folder, *mounts_under(folder)]}
    return sum((s.f_blocks - s.f_bfree) * s.f_frsize for s in map(os.statvfs, paths.values()))


@pytest.mark.long
@pytest.mark.slow
@on(GVISOR, DOCKER_STREAM)
def test_memory_stays_flat_over_many_large_calls(hatchway):
    """On each transport. runsc keeps unlinked files open, and with them what they still hold."""
    # AddressSanitizer holds on to freed memory.
    hatchway.binary = PLAIN_BUILD / "bin/hatchway"
    hatchway.configure(
        sandbox={"memory": "192MiB"}, max_tool_calls=801, tools={"echo": ECHO, "pause": PAUSE}
    )
    code = """
        text = "x" * (1 << 20)
        for _ in range(800):
            assert echo(text) == {"value": text}
        pause()
    """
    before = bytes_in_use(hatchway.runtime_dir)
    with hatchway.paused(code, "--timeout=15m", seconds=900) as process:
        pinned = bytes_in_use(hatchway.runtime_dir) - before
        status = Path(f"/proc/{process.pid}/status").read_text()
    result = process.finish().result().expect("ok")

    # Keeping one side of every call would take 800 MiB. Other tests share /dev/shm.
    assert pinned < 300 * MIB
    assert int(re.search(r"VmHWM:\s*(\d+) kB", status)[1]) * 1024 < 150 * MIB
    assert result.calls[0]["arguments_truncated"]
