"""The measurements. Each alternates with its baseline, so a busy machine slows both."""

from __future__ import annotations

import json
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import closing, nullcontext
from dataclasses import dataclass
from pathlib import Path

import bare
import plain
from figures import Comparison, Figure, Reading, Sample
from host import Host
from plain import output_of, timed

ONE_LINE = "print(6 * 7)"
CALLS_PER_ROUND = 200
STEPS_PER_ROUND = 20
RUNS_PER_LOAD = 16
POOL = 4
BETWEEN_RUNS_SECONDS = 0.04
SETTLE_SECONDS = 0.1
CROWD = 200
SOAK = 2000
PROGRAM = Path(__file__).with_name("program.py").read_text()

# What can be measured, and the engine's runtime whose `docker run` it is held against.
RUNTIMES = {"crun": "runc", "runc": "runc", "runsc": "runsc", "docker": "runc", "gvisor": "runsc"}
ENGINE_BACKENDS = {"runc": "docker", "runsc": "gvisor"}

# For crun and runc with no daemon, for runsc with none, for docker and for gvisor.
Targets = tuple[float | None, float | None, float | None, float | None]
COLUMNS = {"crun": 0, "runc": 0, "runsc": 1, "docker": 2, "gvisor": 3}


def everywhere(target: float) -> Targets:
    return target, target, target, target


@dataclass
class Bench:
    build: Path
    backend: str
    rounds: int
    load_seconds: float

    def __post_init__(self) -> None:
        self.hatchway = self.build / "bin/hatchway"
        built = output_of(self.hatchway, "image", "build", "--json", "--backend=docker")
        self.docker = plain.Docker(RUNTIMES[self.backend], json.loads(built)["image"])
        self.has_engine = self.backend in ENGINE_BACKENDS.values()
        oci = {"backend": "oci", "runtime": self.backend}
        self.sandbox = {"backend": self.backend} if self.has_engine else oci
        self.flags = [f"--set=sandbox.{key}={value}" for key, value in self.sandbox.items()]

    def settings(self, **sandbox: object) -> dict[str, object]:
        return {"sandbox": {**self.sandbox, **sandbox}, "max_tool_calls": 100_000}

    def host(self, **sandbox: object) -> Host:
        return Host(self.build, self.settings(**sandbox))

    def bare(self) -> closing[bare.Runtime]:
        return closing(bare.Runtime(self.hatchway, self.backend))

    def compare(
        self,
        names: tuple[str, str],
        ours: list[float],
        theirs: list[float],
        targets: Targets | None = None,
    ) -> Comparison:
        target = targets[COLUMNS[self.backend]] if targets else None
        return Comparison(self.backend, *names, Sample.of(ours), Sample.of(theirs), target)


def call_times(host: Host, count: int = CALLS_PER_ROUND) -> list[float]:
    return list(host.value_of(f"CALLS = {count}\n{PROGRAM}\none_by_one()"))


def whole_run(b: Bench) -> Iterator[Figure]:
    ours, theirs, alone = [], [], []
    with nullcontext() if b.has_engine else b.bare() as runtime:
        for _ in range(b.rounds + 1):
            theirs += [b.docker.run(ONE_LINE, "42")]
            # The kernel tears a container down after it has ended, and slows the next meanwhile.
            time.sleep(SETTLE_SECONDS)
            ours += [timed(b.hatchway, "run", "-", *b.flags, stdin=ONE_LINE, prints="42")]
            time.sleep(SETTLE_SECONDS)
            alone += [runtime.run(ONE_LINE, "42")] if runtime else []
    # The first round only warms the caches.
    yield b.compare(("whole run", "docker run"), ours[1:], theirs[1:], (0.25, 0.55, 0.65, 0.9))
    if alone:
        yield b.compare(
            ("whole run", "the bare runtime"), ours[1:], alone[1:], (1.35, 1.2, None, None)
        )


def warm_run(b: Bench) -> Iterator[Figure]:
    full, refilling, theirs = [], [], []
    with b.host(pool=POOL) as host:
        host.seconds_for(ONE_LINE)
        for _ in range(b.rounds):
            host.do("warm")
            theirs += [b.docker.run(ONE_LINE, "42")]
            time.sleep(BETWEEN_RUNS_SECONDS)
            full += [host.seconds_for(ONE_LINE)]
            for _ in range(POOL - 1):
                time.sleep(BETWEEN_RUNS_SECONDS)
                refilling += [host.seconds_for(ONE_LINE)]
    yield b.compare(
        ("warm run, pool full", "docker run"), full, theirs, (1 / 200, 1 / 100, 1 / 150, 1 / 100)
    )
    yield b.compare(("warm run, refilling", "docker run"), refilling, theirs)


def session_step(b: Bench) -> Iterator[Figure]:
    ours, theirs = [], []
    with b.host() as host, b.docker.running(plain.SLEEP) as container:
        host.do("steps", ONE_LINE, 1)
        for _ in range(b.rounds):
            ours += host.do("steps", ONE_LINE, STEPS_PER_ROUND)
            theirs += [timed("docker", "exec", container, "python3", "-c", ONE_LINE, prints="42")]
    yield b.compare(
        ("session step", "docker exec python3"), ours, theirs, (1 / 50, 1 / 30, 1 / 50, 1 / 30)
    )


def call_with_no_daemon(b: Bench) -> Iterator[Figure]:
    ours, echoes = [], []
    with b.host() as host, b.bare() as runtime, runtime.echoing() as stream:
        for _ in range(b.rounds):
            ours += call_times(host)
            echoes += bare.echo_times(stream, CALLS_PER_ROUND)
    yield b.compare(("call over socket", "echo over pipes"), ours, echoes, everywhere(3))


def bridged_call(b: Bench) -> Iterator[Figure]:
    if not b.has_engine:
        yield from call_with_no_daemon(b)
        return
    files, stream, echoes, execs = [], [], [], []
    with (
        b.host(transport="files") as over_files,
        b.host(transport="stream") as over_stream,
        b.docker.running(plain.ECHO) as container,
        b.docker.attach(container) as attached,
    ):
        for _ in range(b.rounds):
            files += call_times(over_files)
            stream += call_times(over_stream)
            echoes += plain.echo_times(attached, CALLS_PER_ROUND)
            execs += [timed("docker", "exec", container, "true")]
    yield b.compare(
        ("call over files", "docker exec true"), files, execs, (None, None, 1 / 200, 1 / 60)
    )
    yield b.compare(("call over files", "attach echo"), files, echoes, (None, None, 2, 8))
    yield b.compare(("call over stream", "attach echo"), stream, echoes, everywhere(2))


def parallel_calls(b: Bench) -> Iterator[Figure]:
    with b.host() as host:
        pairs = host.value_of(f"{PROGRAM}\n[(at_once(50), at_once(1)) for _ in range({b.rounds})]")
    many, one = map(list, zip(*pairs, strict=True))
    yield b.compare(("50 calls of 100 ms", "one such call"), many, one, (2, 3, 2, 3))


def sustained_with_no_daemon(b: Bench) -> Iterator[Figure]:
    ours: list[float] = []
    theirs: list[float] = []
    other = ENGINE_BACKENDS[b.docker.runtime]
    with b.host() as host, Host(b.build, {"sandbox": {"backend": other}}) as engine:
        for _ in range(max(1, b.rounds // 6) + 1):
            for each, seconds in (host, ours), (engine, theirs):
                seconds += [each.do("load", ONE_LINE, RUNS_PER_LOAD) / RUNS_PER_LOAD]
    names = "sustained, each run", f"our {other} backend"
    yield b.compare(names, ours[1:], theirs[1:], (1 / 5, 1 / 2, None, None))


def sustained_runs(b: Bench) -> Iterator[Figure]:
    """As the time for each run, so 0.85 of the baseline's rate is 1 / 0.85 of its time."""
    if not b.has_engine:
        yield from sustained_with_no_daemon(b)
        return
    ours, started, finished = [], [], []
    with b.host() as host:
        host.seconds_for(ONE_LINE)
        for _ in range(max(1, b.rounds // 6)):
            ours += [host.do("load", ONE_LINE, RUNS_PER_LOAD) / RUNS_PER_LOAD]
            started += [b.docker.cycles(RUNS_PER_LOAD, waits=False) / RUNS_PER_LOAD]
            finished += [b.docker.cycles(RUNS_PER_LOAD, waits=True) / RUNS_PER_LOAD]
    subject = "sustained, each run"
    yield b.compare((subject, "create, start, remove"), ours, started, everywhere(1 / 0.85))
    yield b.compare((subject, "the same, Python ends"), ours, finished)


def long_run(b: Bench) -> Iterator[Figure]:
    with b.host(timeout="10m") as host:
        few = [seconds for _ in range(5) for seconds in call_times(host, 1000)]
        many = call_times(host, 100_000)
    yield b.compare(("a call among 100,000", "a call among 1,000"), many, few, everywhere(1.2))
    drift = statistics.median(many[-10_000:]) / statistics.median(many[:10_000])
    yield Reading(b.backend, "the last tenth of those calls against the first", drift)


def crowd(b: Bench) -> Iterator[Figure]:
    if b.backend not in ("docker", "crun"):
        return
    with b.host(timeout="10m") as host:
        host.do("crowd", "meet()", CROWD)
        resident, descriptors = host.resident_mib, host.descriptors()
        host.exchange(b"\n")
    during = f"with {CROWD} runs at once"
    yield Reading(b.backend, f"MiB resident {during}", resident, 30 + 0.5 * CROWD)
    yield Reading(b.backend, f"descriptors {during}, from a soft limit of 1024", len(descriptors))
    yield Reading(b.backend, f"inotify instances {during}", descriptors.count("anon_inode:inotify"))


def soak(b: Bench) -> Iterator[Figure]:
    if b.backend not in ("docker", "crun"):
        return
    with b.host(pool=POOL) as host:

        def usage_after(runs: int) -> tuple[float, int]:
            host.do("load", "echo(1)", runs)
            host.do("warm")
            return host.resident_mib, len(host.descriptors())

        before, after = usage_after(SOAK // 4), usage_after(SOAK)
    yield Reading(b.backend, f"MiB resident after {SOAK // 4} runs", before[0])
    yield Reading(b.backend, f"MiB gained over {SOAK} more", after[0] - before[0], 1)
    yield Reading(b.backend, f"descriptors gained over {SOAK} more", after[1] - before[1], 0)


Row = Callable[[Bench], Iterator[Figure]]

USUAL: list[Row] = [whole_run, warm_run, session_step, bridged_call, parallel_calls, sustained_runs]
SCALE: list[Row] = [long_run, crowd, soak]
