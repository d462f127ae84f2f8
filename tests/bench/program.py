"""Times tool calls as a program sees them. rows.py defines CALLS, and the sandbox the tools."""

# ruff: noqa: F821
import threading
import time


def one_by_one():
    seconds = []
    for number in range(CALLS):
        started = time.perf_counter()
        answer = echo(number)
        seconds.append(time.perf_counter() - started)
        assert answer == {"number": number}
    return seconds


def at_once(count):
    """From before the first thread is made until the last has its answer."""
    answers = []
    threads = [threading.Thread(target=lambda n=n: answers.append(nap(n))) for n in range(count)]
    started = time.perf_counter()
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    seconds = time.perf_counter() - started
    assert len(answers) == count
    return seconds
