"""What code mode saves an agent, and what each framework's adapter adds to a run."""

from __future__ import annotations

import json
import statistics
import subprocess
from collections.abc import Iterator

import peers
from figures import Figure, Reading
from python_rows import HERE, python_command
from rows import STEPS_PER_ROUND, Bench
from table_rows import PYTHON

MOST_ADDED_MS = 1
NO_TELEMETRY = (
    "LANGSMITH_TRACING=false",
    "PYDANTIC_AI_NO_BANNER=1",
    "PYDANTIC_AI_NO_VERSION_CHECK=1",
)


def host_command(b: Bench, script: str) -> list[str]:
    return ["env", *NO_TELEMETRY, *python_command(b, PYTHON, script)]


def orders(b: Bench) -> Iterator[Figure]:
    if b.backend != "crun":  # the transcripts are alike on every backend
        return
    if not PYTHON.exists():
        yield Reading(b.backend, "orders: needs `scripts/setup test`")
        return
    command = host_command(b, "orders_host.py")
    transcripts = subprocess.check_output([*command, json.dumps(b.settings())])
    counter = [peers.install(b.build, "tokens"), HERE / "token_count.py"]
    for way, counts in json.loads(subprocess.check_output(counter, input=transcripts)).items():
        for subject, count in counts.items():
            yield Reading(b.backend, f"50 orders by {way}: {subject}", count)


def adapters(b: Bench) -> Iterator[Figure]:
    if not PYTHON.exists():
        yield Reading(b.backend, "adapters: needs `scripts/setup test`")
        return
    command = host_command(b, "adapter_host.py")
    arguments = [json.dumps(b.settings()), str(b.rounds * STEPS_PER_ROUND)]
    for name, (ours, bare) in json.loads(subprocess.check_output([*command, *arguments])).items():
        yield b.compare((f"step by {name}", "a plain tool, same step"), ours, bare)
        added = 1000 * statistics.median(x - y for x, y in zip(ours, bare, strict=True))
        yield Reading(b.backend, f"ms added by {name}", added, MOST_ADDED_MS)
