"""The first chart in a fresh sandbox, against the same where matplotlib builds its font cache."""

from __future__ import annotations

import json
from collections.abc import Iterator

from figures import Figure, Reading
from plain import output_of
from rows import Bench, everywhere

PACKAGES = ["matplotlib==3.11.2"]
MOST_ROUNDS = 10
CHART = """
import glob, io, logging, os, time

messages = []
logger = logging.getLogger("matplotlib.font_manager")
logger.setLevel(logging.INFO)
logger.addFilter(lambda record: messages.append(record.msg))
start = time.perf_counter()
import matplotlib

for path in [] if HAS_CACHE else glob.glob(matplotlib.get_cachedir() + "/fontlist*"):
    os.remove(path)
import matplotlib.pyplot as plt

plt.plot([1, 3, 2])
plt.savefig(io.BytesIO())
plt.close()
time.perf_counter() - start, messages.count("generated new fontManager")
"""


def first_chart(b: Bench) -> Iterator[Figure]:
    output_of(
        b.hatchway, "image", "build", *b.flags, f"--set=sandbox.packages={json.dumps(PACKAGES)}"
    )
    ours, theirs = [], []
    with b.host(packages=PACKAGES) as host:
        for _ in range(min(b.rounds, MOST_ROUNDS)):
            ours.append(host.value_of("HAS_CACHE = True" + CHART))
            theirs.append(host.value_of("HAS_CACHE = False" + CHART))
    if not all(built for _, built in theirs):
        raise SystemExit("the baseline of first_chart built no font cache")
    yield Reading(b.backend, "font caches built for first charts", sum(n for _, n in ours), 0)
    times = ([seconds for seconds, _ in side] for side in (ours, theirs))
    yield b.compare(
        ("first chart", "building the font cache"), next(times), next(times), everywhere(1)
    )
