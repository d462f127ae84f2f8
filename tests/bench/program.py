"""Times tool calls as a program sees them. bench.py defines CALLS, and the sandbox `echo`."""

# ruff: noqa: F821
import time

seconds = []
for number in range(CALLS):
    started = time.perf_counter()
    answer = echo(number)
    seconds.append(time.perf_counter() - started)
    assert answer == {"number": number}

final_answer(seconds)
