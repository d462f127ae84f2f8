"""This build beside another, such as that of the last release."""

from __future__ import annotations

import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path

import guard_rows
from figures import Figure
from host import Host
from plain import timed
from rows import BETWEEN_RUNS_SECONDS, ONE_LINE, SETTLE_SECONDS, Bench, call_times, everywhere

MOST_SLOWDOWN = 1.05
RUNS_PER_ROUND = 4


def warm_run_times(host: Host) -> list[float]:
    host.do("warm")
    time.sleep(BETWEEN_RUNS_SECONDS)
    seconds = host.seconds_for(ONE_LINE)
    host.do("warm")  # or the other build would run while this one refills
    return [seconds]


def alternate(
    b: Bench, other: Path, measure: Callable[[Host], list[float]], rounds: int, **sandbox: object
) -> list[list[float]]:
    with ExitStack() as stack:
        hosts = []
        for build in b.build, other:
            # An older build refuses a newer one's database.
            state = f"HATCHWAY_STATE_DIR={stack.enter_context(tempfile.TemporaryDirectory())}"
            command = "env", state, str(build / "tests/bench/bench_host")
            hosts += [stack.enter_context(Host(build, b.settings(**sandbox), command))]
            measure(hosts[-1])
        times: list[list[float]] = [[], []]
        for number in range(rounds):
            for i in number % 2, 1 - number % 2:
                times[i] += measure(hosts[i])
        return times


def whole_run_times(b: Bench, other: Path) -> list[list[float]]:
    times: list[list[float]] = [[], []]
    with tempfile.TemporaryDirectory() as states:
        for number in range(2 * b.rounds + 1):
            for i in number % 2, 1 - number % 2:
                hatchway = (b.build, other)[i] / "bin/hatchway"
                # In one cache, each build would replace the other's bytecode.
                own = f"HATCHWAY_STATE_DIR={states}/{i}", f"XDG_CACHE_HOME={states}/cache-{i}"
                command = "env", *own, str(hatchway), "run", "-"
                time.sleep(SETTLE_SECONDS)
                times[i] += [timed(*command, *b.flags, stdin=ONE_LINE, prints="42")]
    # The first round only warms the caches.
    return [seconds[1:] for seconds in times]


def write_times(b: Bench, other: Path) -> list[list[float]]:
    """Our bench_host with each build's library, since an older one has no tool that writes."""
    with ExitStack() as stack:
        sides = []
        for build in b.build, other:
            state = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            host = guard_rows.open_host(b, state, {}, f"LD_LIBRARY_PATH={build / 'lib'}")
            stack.enter_context(host).seconds_for(ONE_LINE)
            if str(build / "lib") not in Path(f"/proc/{host.process.pid}/maps").read_text():
                sys.exit(f"bench_host has not loaded the library in {build / 'lib'}")
            sides += [guard_rows.Side(host, "pay", keys=1)]
        guard_rows.take_turns(b, sides)
        return [side.seconds for side in sides]


def compare(b: Bench, other: Path) -> Iterator[Figure]:
    targets = everywhere(MOST_SLOWDOWN)
    ours, theirs = whole_run_times(b, other)
    yield b.compare(("whole run", "the other build"), ours, theirs, targets)
    ours, theirs = alternate(b, other, warm_run_times, RUNS_PER_ROUND * b.rounds, pool=1)
    yield b.compare(("warm run", "the other build"), ours, theirs, targets)
    for transport in ["files", "stream"] if b.has_engine else ["socket"]:
        ours, theirs = alternate(b, other, call_times, b.rounds, transport=transport)
        yield b.compare((f"call over {transport}", "the other build"), ours, theirs, targets)
    ours, theirs = write_times(b, other)
    yield b.compare(("call that writes", "the other build"), ours, theirs, targets)
