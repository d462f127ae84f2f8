"""Times the calls of guard_rows.py as a program sees them. The sandbox defines the tools."""

# ruff: noqa: F821
import time


def timed(tool, each):
    # Not perf_counter(), whose readings are recorded with the next call, and so would add to it.
    seconds = []
    for arguments in each:
        started = time.clock_gettime(time.CLOCK_MONOTONIC)
        answer = tool(**arguments)
        seconds.append(time.clock_gettime(time.CLOCK_MONOTONIC) - started)
        assert answer == arguments
    return seconds


def refusal(arguments):
    try:
        pay(**arguments)
    except ToolDenied as error:
        return str(error)
    return None
