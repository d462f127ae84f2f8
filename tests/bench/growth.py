"""Whether cost is linear: the processor time of a command, at one size and at ten times it."""

from __future__ import annotations

import json
import resource
import tempfile
from collections.abc import Iterator
from pathlib import Path

from figures import Figure, Reading
from loads import LOADS, Load, Scene
from rows import Bench

TIMES = 10
# Linear work gives 10, or a little more once caches no longer hold it. Quadratic work gives 100.
LARGEST_RATIO = 25
ROUNDS = 3
# A difference below this is noise, and dividing by it would say nothing.
RESOLUTION_MS = 10


def children_ms() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return 1000 * (usage.ru_utime + usage.ru_stime)


def cost_ms(bench: Bench, load: Load, size: int) -> float:
    """Of Hatchway and its tools, and of the program, whose value is its own time."""
    with tempfile.TemporaryDirectory() as folder:
        scene = Scene(bench.hatchway, Path(folder), bench.settings())
        arguments = load.prepare(scene, size)
        before = children_ms()
        output = scene.hatchway(*arguments)
        host = children_ms() - before
    return host + (1000 * float(json.loads(output)["value"]) if arguments[0] == "run" else 0)


def growth(bench: Bench) -> Iterator[Figure]:
    for load in LOADS:
        sizes = 1, load.size, TIMES * load.size
        rounds = [
            [cost_ms(bench, load, size) for size in sizes] for _ in range(min(bench.rounds, ROUNDS))
        ]
        # Whatever else the machine does can only add time.
        fixed, usual, large = (min(costs) for costs in zip(*rounds, strict=True))
        usual, large = usual - fixed, large - fixed
        subject = (
            f"{load.subject}: {load.size:,} take {usual:.0f} ms, ten times that {large:.0f} ms"
        )
        ratio = large / max(usual, RESOLUTION_MS)
        yield Reading(bench.backend, f"{subject}; ratio", ratio, LARGEST_RATIO)
