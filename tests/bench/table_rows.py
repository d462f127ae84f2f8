"""Tables between a Python tool and a program, against the same conversion within the host."""

from __future__ import annotations

from collections.abc import Iterator

from figures import Figure, Reading
from host import Host
from python_rows import HERE, python_command
from rows import Bench

PYTHON = HERE.parents[1] / "build/frameworks/bin/python"
FETCH = """
table = None
began = time.perf_counter()
table = fetch()
seconds = time.perf_counter() - began
assert table.shape == (1_000_000, 5)
seconds
"""
SEND = """
began = time.perf_counter()
assert count(table[:100_000]) == 100_000
time.perf_counter() - began
"""


def tables(b: Bench) -> Iterator[Figure]:
    if not PYTHON.exists():
        yield Reading(b.backend, "tables: needs `scripts/setup test`")
        return
    fetched, arrow, sent, rows = [], [], [], []
    with Host(b.build, b.settings(), python_command(b, PYTHON, "table_host.py")) as host:
        host.do("run", "import time, pandas, pyarrow")
        for _ in range(b.rounds + 1):
            fetched += [host.do("run", FETCH)]
            arrow += [host.do("arrow")["value"]]
        for _ in range(min(b.rounds, 5)):
            sent += [host.do("run", SEND)["value"]]
            rows += [host.do("json")["value"]]
    # The first round only warms the caches.
    seconds = [each["value"] for each in fetched[1:]]
    yield b.compare(("a million rows", "Arrow on the host"), seconds, arrow[1:], (3, 3, None, None))
    extra = max(each["extra"] for each in fetched)
    yield Reading(b.backend, "the host's extra memory, in sizes of that table", extra, 2)
    yield b.compare(("100,000 rows as JSON", "json on the host"), sent, rows)
