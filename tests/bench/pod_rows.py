"""The kubernetes backend, on the private cluster that `scripts/bench --kubernetes` starts."""

from __future__ import annotations

import os
import statistics
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from figures import Comparison, Figure, Reading, Sample
from host import Host
from rows import CALLS_PER_ROUND, ONE_LINE, call_times

NAME = "pods"
TEARDOWN_SECONDS = 120
CONTROL_PLANE = {"etcd", "kube-apiserver", "kube-scheduler"}


def _cpu_seconds(pid: int) -> float:
    """With that of the children which it has reaped."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


class Cluster:
    def __init__(self, build: Path) -> None:
        folder = os.environ.get("HATCHWAY_TEST_CLUSTER") or sys.exit("use scripts/bench")
        self.build, self.folder = build, Path(folder)

    def host(self, pool: int) -> Host:
        sandbox = {
            "backend": "kubernetes",
            "image": (self.folder / "image").read_text().strip(),
            "pool": pool,
            "kubernetes": {"kubeconfig": str(self.folder / "user.yaml")},
        }
        return Host(self.build, {"sandbox": sandbox, "max_tool_calls": CALLS_PER_ROUND})

    def _processes(self) -> dict[int, str]:
        """All that descend from the cluster's first, by name."""
        names, parents = {}, {}
        for path in Path("/proc").glob("[0-9]*/stat"):
            try:
                head, _, rest = path.read_text().rpartition(")")
            except OSError:
                continue
            pid = int(path.parent.name)
            names[pid], parents[pid] = head.partition("(")[2], int(rest.split()[1])
        family = {int((self.folder / "pid").read_text())}
        while more := {pid for pid, parent in parents.items() if parent in family} - family:
            family |= more
        return {pid: names[pid] for pid in family}

    def cpu_seconds(self) -> dict[str, float]:
        """Once the node has finished with every pod."""
        deadline = time.monotonic() + TEARDOWN_SECONDS
        while "containerd-shim" in (processes := self._processes()).values():
            if time.monotonic() > deadline:
                sys.exit("the node still has pods")
            time.sleep(0.5)
        used = {"control plane": 0.0, "node": 0.0}
        for pid, name in processes.items():
            used["control plane" if name in CONTROL_PLANE else "node"] += _cpu_seconds(pid)
        return used


def warm_run(cluster: Cluster, rounds: int) -> Iterator[Figure]:
    warm, cold = [], []
    with cluster.host(pool=2) as pooled, cluster.host(pool=0) as plain:
        pooled.seconds_for(ONE_LINE)
        for _ in range(rounds):
            pooled.do("warm")
            cold += [plain.seconds_for(ONE_LINE)]
            warm += [pooled.seconds_for(ONE_LINE)]
        calls = call_times(pooled)
    yield Comparison(NAME, "warm run", "cold pod", Sample.of(warm), Sample.of(cold), 1 / 50)
    yield Reading(NAME, "median ms of a bridged call", 1000 * statistics.median(calls))


def cost_of_a_pod(cluster: Cluster, rounds: int) -> Iterator[Figure]:
    """Processor time, which a busy machine changes less than it does a rate."""
    before = cluster.cpu_seconds()
    with cluster.host(pool=0) as host:
        host.seconds_for(ONE_LINE)
        start = _cpu_seconds(host.process.pid)
        for _ in range(rounds):
            host.seconds_for(ONE_LINE)
        ours = _cpu_seconds(host.process.pid) - start
    yield Reading(NAME, "CPU ms a pod, Hatchway", 1000 * ours / rounds)
    for part, seconds in cluster.cpu_seconds().items():
        yield Reading(NAME, f"CPU ms a pod, {part}", 1000 * (seconds - before[part]) / (rounds + 1))


def sustained_runs(cluster: Cluster, rounds: int) -> Iterator[Figure]:
    with cluster.host(pool=0) as host:
        yield Reading(NAME, "cold runs a second", rounds / host.do("load", ONE_LINE, rounds))


def measure(build: Path, rounds: int) -> Iterator[Figure]:
    for row in warm_run, cost_of_a_pod, sustained_runs:
        yield from row(Cluster(build), rounds)
