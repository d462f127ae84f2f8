"""Times tool calls as a program sees them. rows.py defines CALLS, and the sandbox the tools."""

# ruff: noqa: F821
import threading
import time
from functools import partial

# Not perf_counter(), whose readings are recorded with the next call, and so would add to it.
now = partial(time.clock_gettime, time.CLOCK_MONOTONIC)


def one_by_one():
    seconds = []
    for number in range(CALLS):
        started = now()
        answer = echo(number)
        seconds.append(now() - started)
        assert answer == {"number": number}
    return seconds


def at_once(count):
    """From before the first thread is made until the last has its answer."""
    answers = []
    threads = [threading.Thread(target=lambda n=n: answers.append(nap(n))) for n in range(count)]
    started = now()
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    seconds = now() - started
    assert len(answers) == count
    return seconds
