"""Measure Hatchway beside plain Docker. Exits 1 if a ratio misses its target.

Each measurement alternates with its baseline, so a busy machine slows both and the ratio holds.
"""

from __future__ import annotations

import argparse
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

import attach

HERE = Path(__file__).resolve().parent
ONE_LINE = "print(6 * 7)"
CALLS_PER_ROUND = 200
STREAM_TARGET = 2
HARDENING = [
    "--network=none",
    "--read-only",
    "--cap-drop=ALL",
    "--security-opt=no-new-privileges",
    "--user=65532:65532",
    "--memory=1g",
    "--memory-swap=1g",
    "--cpus=1",
    "--pids-limit=128",
    "--tmpfs=/tmp",
]


@dataclass(frozen=True)
class Backend:
    name: str
    runtime: str
    run_target: float
    call_target: float


BACKENDS = {
    "docker": Backend("docker", "runc", run_target=0.7, call_target=1 / 200),
    "gvisor": Backend("gvisor", "runsc", run_target=0.9, call_target=1 / 60),
}


@dataclass(frozen=True)
class Sample:
    count: int
    median_ms: float
    p99_ms: float

    @staticmethod
    def of(seconds: list[float]) -> Sample:
        p99 = sorted(seconds)[math.ceil(0.99 * len(seconds)) - 1]
        return Sample(len(seconds), 1000 * statistics.median(seconds), 1000 * p99)


@dataclass(frozen=True)
class Comparison:
    backend: str
    subject: str
    against: str
    hatchway: Sample
    baseline: Sample
    target: float

    @property
    def ratio(self) -> float:
        return self.hatchway.median_ms / self.baseline.median_ms

    @property
    def met(self) -> bool:
        return self.ratio <= self.target


def output_of(*command: str | Path, stdin: str = "") -> str:
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=600)
    if done.returncode != 0:
        sys.exit(f"{command[0]} {command[1]} exited with {done.returncode}:\n{done.stderr}")
    return done.stdout.strip()


def timed(*command: str | Path, stdin: str = "", prints: str = "") -> float:
    started = time.perf_counter()
    output = output_of(*command, stdin=stdin)
    seconds = time.perf_counter() - started
    if output != prints:
        sys.exit(f"{command[0]} printed {output!r}, not {prints!r}")
    return seconds


class Bench:
    def __init__(self, build: Path, backend: Backend, rounds: int) -> None:
        self.hatchway = build / "bin/hatchway"
        self.callback = build / "tests/bench/bench_callback"
        self.backend = backend
        self.rounds = rounds
        image = json.loads(output_of(self.hatchway, "image", "build", "--json"))["image"]
        self.container = ["--rm", f"--runtime={backend.runtime}", *HARDENING, image]

    def whole_run(self) -> Comparison:
        hatchway = [str(self.hatchway), "run", "-", "--backend", self.backend.name]
        docker = ["docker", "run", *self.container, "python3", "-c", ONE_LINE]
        ours, theirs = [], []
        for _ in range(self.rounds + 1):
            ours.append(timed(*hatchway, stdin=ONE_LINE, prints="42"))
            theirs.append(timed(*docker, prints="42"))
        # The first round only warms the caches.
        samples = Sample.of(ours[1:]), Sample.of(theirs[1:])
        name, target = self.backend.name, self.backend.run_target
        return Comparison(name, "whole run", "docker run", *samples, target)

    def bridged_call(self) -> Comparison:
        ours, theirs = [], []
        with self.container_running("import time; time.sleep(3600)") as container:
            for _ in range(self.rounds):
                ours += self.call_times("files")
                theirs.append(timed("docker", "exec", container, "true"))
        name, target = self.backend.name, self.backend.call_target
        return Comparison(
            name, "files call", "docker exec", Sample.of(ours), Sample.of(theirs), target
        )

    def streamed_call(self) -> Comparison:
        ours, theirs = [], []
        with self.container_running(attach.ECHO) as container, attach.open_to(container) as stream:
            for _ in range(self.rounds):
                ours += self.call_times("stream")
                theirs += attach.echo_times(stream, CALLS_PER_ROUND)
        samples = Sample.of(ours), Sample.of(theirs)
        return Comparison(self.backend.name, "stream call", "attach echo", *samples, STREAM_TARGET)

    def call_times(self, transport: str) -> list[float]:
        sandbox = {"backend": self.backend.name, "transport": transport}
        settings = {"sandbox": sandbox, "max_tool_calls": CALLS_PER_ROUND}
        program = f"CALLS = {CALLS_PER_ROUND}\n" + (HERE / "program.py").read_text()
        result = json.loads(output_of(self.callback, json.dumps(settings), program))
        if result["status"] != "ok":
            sys.exit(f"the program ended as {result['status']}: {result['error']}")
        return [float(seconds) for seconds in result["value"]]

    @contextmanager
    def container_running(self, code: str) -> Iterator[str]:
        options = ["--detach", "--interactive", "--log-driver=none", *self.container]
        container = output_of("docker", "run", *options, "python3", "-c", code)
        try:
            yield container
        finally:
            output_of("docker", "rm", "--force", container)


def print_table(comparisons: list[Comparison]) -> None:
    def ratio(value: float) -> str:
        return f"{value:.2f}" if value >= 0.1 else f"1/{1 / value:.0f}"

    def times(sample: Sample) -> tuple[str, str]:
        return f"{sample.median_ms:.3f}", f"{sample.p99_ms:.3f}"

    row = "{:8}{:12}{:>10}{:>10}   {:12}{:>10}{:>10}{:>8}{:>8}  {}"
    columns = "median ms", "p99 ms"
    print(row.format("backend", "Hatchway", *columns, "baseline", *columns, "ratio", "target", ""))
    for c in comparisons:
        sides = c.subject, *times(c.hatchway), c.against, *times(c.baseline)
        verdict = ratio(c.ratio), ratio(c.target), "met" if c.met else "MISSED"
        print(row.format(c.backend, *sides, *verdict))


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("--backend", choices=BACKENDS, help="measure only this one")
    parser.add_argument("--rounds", type=int, default=30, help="default: %(default)s")
    parser.add_argument("--build", type=Path, default=HERE.parents[1] / "build", metavar="DIR")
    parser.add_argument("--json", type=Path, metavar="FILE", help="default: bench.json in DIR")
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    build = options.build.resolve()
    report = (options.json or build / "bench.json").resolve()

    comparisons = []
    with tempfile.TemporaryDirectory() as scratch:
        # Default settings, and none of the user's own state.
        os.chdir(scratch)
        os.environ.pop("HATCHWAY_CONFIG", None)
        os.environ["HATCHWAY_STATE_DIR"] = scratch
        for name in [options.backend] if options.backend else BACKENDS:
            print(f"Measuring {name}, {options.rounds} rounds", file=sys.stderr)
            bench = Bench(build, BACKENDS[name], options.rounds)
            comparisons += [bench.whole_run(), bench.bridged_call(), bench.streamed_call()]

    print_table(comparisons)
    rows = [{**asdict(c), "ratio": c.ratio, "met": c.met} for c in comparisons]
    report.write_text(json.dumps(rows, indent=2) + "\n")
    print(f"Written to {report}", file=sys.stderr)
    return 0 if all(c.met for c in comparisons) else 1


if __name__ == "__main__":
    sys.exit(main())
