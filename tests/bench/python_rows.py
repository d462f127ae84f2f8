"""The Python package, on the main thread, against the same work from C."""

from __future__ import annotations

import statistics
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import peers
from figures import Figure
from host import Host
from rows import (
    BETWEEN_RUNS_SECONDS,
    CALLS_PER_ROUND,
    ONE_LINE,
    POOL,
    Bench,
    Row,
    call_times,
    everywhere,
)

HERE = Path(__file__).resolve().parent


def python_command(b: Bench, python: str | Path, script: str) -> list[str]:
    """Runs a script of this folder with the checkout's package and the build's library."""
    variables = [
        f"PYTHONPATH={HERE.parents[1] / 'lib/python'}",
        f"HATCHWAY_LIBRARY={b.build / 'lib/libhatchway.so'}",
    ]
    return ["env", *variables, str(python), str(HERE / script)]


def python_host(b: Bench, **sandbox: object) -> Host:
    command = python_command(b, sys.executable, "python_host.py")
    return Host(b.build, b.settings(**sandbox), command)


def python_warm_run(b: Bench) -> Iterator[Figure]:
    ours: list[float] = []
    theirs: list[float] = []
    with python_host(b, pool=POOL) as python, b.host(pool=POOL) as c:
        for _ in range(b.rounds + 1):
            for host, seconds in (python, ours), (c, theirs):
                python.do("warm")
                c.do("warm")
                time.sleep(BETWEEN_RUNS_SECONDS)
                seconds.append(host.seconds_for(ONE_LINE))
    # The first round only warms the caches.
    yield b.compare(
        ("warm run from Python", "the same from C"), ours[1:], theirs[1:], everywhere(1.3)
    )


def python_call(b: Bench) -> Iterator[Figure]:
    ours, theirs = [], []
    with python_host(b) as python, b.host() as c:
        for _ in range(b.rounds):
            ours += call_times(python)
            theirs += call_times(c)
    yield b.compare(
        ("call to a Python tool", "the same to a C tool"), ours, theirs, (None, None, 2, 2)
    )


def monty(b: Bench) -> Iterator[Figure]:
    """Monty is an interpreter for a subset of Python, with no container, gate or journal."""
    command = [str(peers.install(b.build, "monty")), str(HERE / "monty_host.py")]
    our_calls, their_calls, our_runs, their_runs = [], [], [], []
    with python_host(b, pool=1) as ours, Host(b.build, {}, command) as theirs:
        for _ in range(b.rounds):
            ours.do("warm")
            time.sleep(BETWEEN_RUNS_SECONDS)
            their_runs += [theirs.seconds_for(ONE_LINE)]
            time.sleep(BETWEEN_RUNS_SECONDS)
            our_runs += [ours.seconds_for(ONE_LINE)]
    with python_host(b) as ours, Host(b.build, {}, command) as theirs:
        for _ in range(b.rounds):
            our_calls += [statistics.fmean(call_times(ours))]
            their_calls += [theirs.do("calls", number=CALLS_PER_ROUND)]
    yield b.compare(
        ("call to a Python tool", "Monty's"), our_calls, their_calls, (1, None, None, None)
    )
    yield b.compare(("warm run from Python", "Monty's fresh session"), our_runs, their_runs)


USUAL: list[Row] = [python_warm_run, python_call, monty]
