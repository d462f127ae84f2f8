"""Embedders that fork without an exec. The argument names the one to be."""

import multiprocessing
import os
import sys
import threading
import time
import warnings
from pathlib import Path

from hatchway import Hatchway, tool

warnings.filterwarnings("ignore", ".*fork", DeprecationWarning)
FORK = multiprocessing.get_context("fork")
WORKERS = 2


def wait_for(name):
    while not Path(name).exists():
        time.sleep(0.02)


@tool(effect="write")
def note(number: int):
    return number


def make():
    return Hatchway([note, spawn], approval={"default": "allow"})


def work(number):
    with make() as own:
        own.run("note(0)")
        Path(f"ready{number}").touch()
        wait_for("resume")
        result = own.run("sum(note(i) for i in range(10))")
    print(result.status, result.value, flush=True)


def workers():
    """The workers outlive their parent's Hatchway, and then another process opens the database."""
    with make() as parents:
        parents.run("note(0)")
        children = [FORK.Process(target=work, args=[n]) for n in range(WORKERS)]
        for child in children:
            child.start()
        for number in range(WORKERS):
            wait_for(f"ready{number}")
        assert parents.run("note(1)").value == 1
    Path("paused").touch()
    for child in children:
        child.join()
    print([child.exitcode for child in children])


def write_once():
    """A run that is not admitted has still used the database and the journal."""
    with Hatchway(budget={"max_runs_per_day": 0}) as own:
        assert own.run("1").status == "stopped"


def writing():
    """Forks while other threads keep the database and the journal busy."""
    with Hatchway([note], approval={"default": "allow"}, max_tool_calls=1_000_000) as parents:
        code = "while note(1):\n    pass"
        threading.Thread(target=parents.run, args=[code], daemon=True).start()
        journal = Path(os.environ["HATCHWAY_STATE_DIR"], "journal.jsonl")
        while not journal.exists() or b'"outcome"' not in journal.read_bytes():
            time.sleep(0.02)
        children = [FORK.Process(target=write_once) for _ in range(4)]
        for child in children:
            child.start()
        for child in children:
            child.join()
    print([child.exitcode for child in children])


def linger():
    os.closerange(0, 3)
    Path("child").write_text(str(os.getpid()))
    Path("paused").touch()
    while Path("paused").exists() and not Path("resume").exists():
        time.sleep(0.02)


@tool(effect="write")
def spawn():
    child = FORK.Process(target=linger)
    child.start()
    child.join()


def orphan():
    """To be killed while its tool's child lives."""
    make().run("spawn()")


{"workers": workers, "writing": writing, "orphan": orphan}[sys.argv[1]]()
