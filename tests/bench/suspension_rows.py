"""Suspended runs: what they cost while they wait, and how soon they go on."""

from __future__ import annotations

import json
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from figures import Figure, Reading
from host import Host
from plain import output_of
from rows import BETWEEN_RUNS_SECONDS, ONE_LINE, POOL, SETTLE_SECONDS, Bench, Row, everywhere
from service import Service, exchange, wait_for
from service_rows import seconds_for

SUSPENDED = 10_000
WARM_UP_RUNS = 500
CLIENTS = 8
RUNS_PER_ROUND = 10
RECORDED_CALLS = 1000
MCP_CLOCK = Path(__file__).with_name("mcp_clock.py")
# It needs a reviewer, and gives the time.monotonic() at which its tool was called.
APPROVED_CALL = "clock_now()['seconds']"
# A continued program gets its earlier readings from time.monotonic(), but not from this.
REAL_CLOCK = "time.clock_gettime(time.CLOCK_MONOTONIC)"


def settings(b: Bench, **more: object) -> dict[str, object]:
    return b.settings(pool=POOL) | {
        "mcpServers": {"clock": {"command": sys.executable, "args": [str(MCP_CLOCK)]}},
        "approval": {
            "handler": "queue",
            "timeout": "2d",
            "rules": [{"tool": "clock.now", "action": "ask"}],
        },
        **more,
    }


def expect(status: str, result: Any) -> Any:
    if result["status"] != status:
        sys.exit(f"a run should be {status}: {json.dumps(result)[:1000]}")
    return result


class Client:
    def __init__(self, service: Service, token: dict[str, str]) -> None:
        self.service, self.token = service, token
        self.connection = service.connect()

    def close(self) -> None:
        self.connection.close()

    def ask(self, method: str, path: str, body: object = None) -> Any:
        status, text = exchange(self.connection, method, path, self.token, body)
        if status not in (200, 202):
            sys.exit(f"{method} {path} got {status}: {text}")
        return json.loads(text)

    def await_pool(self) -> None:
        self.service.await_pool(self.connection, self.token)

    def approve(self, request: Any) -> None:
        self.ask("POST", f"/v1/approvals/{request['request_id']}", {"approved": True})

    def value_of(self, run: Any) -> float:
        path = f"/v1/runs/{run['run_id']}"
        exchange(self.connection, "GET", f"{path}/events", self.token)  # which end with the run
        return float(expect("ok", self.ask("GET", path))["value"])


@contextmanager
def serving(b: Bench) -> Iterator[tuple[Client, Client, Path]]:
    """A caller, a reviewer, and the folder of the service's sandboxes."""
    with (
        tempfile.TemporaryDirectory(dir="/dev/shm") as folder,
        Service(b.hatchway, settings(b), {"HATCHWAY_RUNTIME_DIR": folder}) as service,
        closing(Client(service, service.token("app"))) as caller,
        closing(Client(service, service.token("reviewer", "--role=approve"))) as reviewer,
    ):
        yield caller, reviewer, Path(folder)


# ---- While they wait ----


def send_many(like: Client, count: int, body: object, status: str) -> list[Any]:
    def send(_: int) -> Any:
        with closing(Client(like.service, like.token)) as client:
            return expect(status, client.ask("POST", "/v1/runs", body))

    with ThreadPoolExecutor(CLIENTS) as threads:
        return list(threads.map(send, range(count)))


def at_rest(caller: Client, sandboxes: Path) -> dict[str, float]:
    """Used sandboxes and idle threads go in the background, so this waits until nothing changes."""
    with closing(Client(caller.service, caller.token)) as client:
        client.await_pool()
    tasks = Path(f"/proc/{caller.service.process.pid}/task")

    def look() -> dict[str, float]:
        time.sleep(2)
        children = "".join(path.read_text() for path in tasks.glob("*/children"))
        found = {
            "containers": len(list(sandboxes.glob("oci-*"))),
            "processes": len(children.split()),
        }
        return found | caller.service.usage()

    return wait_for(lambda: now if (now := look()) == look() else None, "the service to rest")


def suspended_runs(b: Bench) -> Iterator[Figure]:
    """Each really runs, in a container of its own, which only crun does soon enough."""
    if b.backend != "crun":
        return
    with serving(b) as (caller, reviewer, sandboxes), serving(b) as (other, other_reviewer, _):
        for each in other, caller:
            send_many(each, WARM_UP_RUNS, {"code": ONE_LINE}, "ok")
        before = at_rest(caller, sandboxes)
        runs = send_many(caller, SUSPENDED, {"code": APPROVED_CALL, "detach": True}, "suspended")
        after = at_rest(caller, sandboxes)

        for each in caller, other:
            each.connection.connect()
        times: dict[Client, list[float]] = {caller: [], other: []}
        for number in range(RUNS_PER_ROUND * b.rounds):
            for measured in (caller, other) if number % 2 else (other, caller):
                reviewer.await_pool()
                other_reviewer.await_pool()
                time.sleep(BETWEEN_RUNS_SECONDS)
                channel = measured.connection.sock
                times[measured] += [seconds_for(channel, measured.token["Authorization"])]
        _, metrics = exchange(caller.connection, "GET", "/metrics", caller.token)
        if f"_approvals_pending {SUSPENDED}\n" not in metrics:
            sys.exit(f"the service does not count {SUSPENDED} waiting requests:\n{metrics}")
        for run in runs[0], runs[-1]:  # they can still go on
            reviewer.approve(run["approvals"][0])
            caller.value_of(run)

    for kind, count in before.items():
        limit = 20 if kind == "MiB resident" else 0
        subject = f"{kind} gained with {SUSPENDED:,} suspended runs, from {count:.3g}"
        yield Reading(b.backend, subject, after[kind] - count, limit)
    names = "a run beside those", "one in another service"
    yield b.compare(names, times[caller], times[other], everywhere(1.05))


# ---- Going on ----


def decision_to_call(b: Bench) -> Iterator[Figure]:
    """From before the decision is sent until the tool has its call."""
    suspended, waiting, warm = [], [], []
    with serving(b) as (caller, reviewer, _), b.host(pool=POOL) as host:

        def settle() -> None:
            host.do("warm")
            caller.await_pool()
            time.sleep(SETTLE_SECONDS)

        def seconds_until_call(**options: bool) -> float:
            run = caller.ask("POST", "/v1/runs", {"code": APPROVED_CALL, **options})
            (request,) = wait_for(lambda: reviewer.ask("GET", "/v1/approvals"), "the request")
            settle()
            status = "suspended" if "detach" in options else "running"
            expect(status, caller.ask("GET", f"/v1/runs/{run['run_id']}"))
            time.sleep(BETWEEN_RUNS_SECONDS)
            decided = time.monotonic()
            reviewer.approve(request)
            time.sleep(SETTLE_SECONDS)  # or asking for the result would compete with the run
            return caller.value_of(run) - decided

        for _ in range(b.rounds + 1):
            suspended += [seconds_until_call(detach=True)]
            waiting += [seconds_until_call(wait=False)]
            settle()
            warm += [host.seconds_for(ONE_LINE)]
    # The first round only warms the caches.
    del suspended[0], waiting[0], warm[0]
    yield b.compare(("decision to call", "a warm run"), suspended, warm, everywhere(2))
    yield b.compare(("the same, unsuspended", "a warm run"), waiting, warm)
    added = statistics.median(suspended) - statistics.median(waiting)
    yield Reading(b.backend, "warm runs that a suspension adds", added / statistics.median(warm))


def replay_times(b: Bench, host: Host, tool: str) -> tuple[float, float, float]:
    """Of the calls, of their replay, and of the whole continuation up to the approved call."""
    program = f"""import time
started = {REAL_CLOCK}
for number in range({RECORDED_CALLS}):
    assert {tool}(number) == {{"number": number}}
seconds = {REAL_CLOCK} - started
print(seconds)
seconds, {APPROVED_CALL}"""
    host.do("warm")
    first = expect("suspended", host.do("detach", program))
    output_of(b.hatchway, "approvals", "approve", first["approvals"][0]["request_id"])
    host.do("warm")
    time.sleep(SETTLE_SECONDS)
    continued = time.monotonic()
    replayed, called = expect("ok", host.do("continue", first["run_id"]))["value"]
    return float(first["stdout"]), replayed, called - continued


def replay(b: Bench) -> Iterator[Figure]:
    parameters = {"type": "object", "properties": {"number": {"type": "integer"}}}
    cat = {"command": ["cat"], "effect": "read", "parameters": parameters}
    with Host(b.build, settings(b, tools={"cat": cat})) as host:
        for tool, kind in ("cat", "a command"), ("echo", "a C tool"):
            rounds = [replay_times(b, host, tool) for _ in range(max(1, b.rounds // 2))]
            made, replayed, whole = map(list, zip(*rounds, strict=True))
            against = f"{RECORDED_CALLS:,} calls to {kind}"
            yield b.compare(("replay", against), replayed, made, everywhere(0.5))
            yield b.compare(("continue to next call", against), whole, made)


USUAL: list[Row] = [decision_to_call, replay]
SCALE: list[Row] = [suspended_runs]
