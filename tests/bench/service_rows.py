"""`hatchway serve`: what HTTP adds to a run, and how the service bears load."""

from __future__ import annotations

import itertools
import json
import os
import random
import re
import socket
import statistics
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPException
from pathlib import Path
from typing import Any

from figures import Figure, Reading
from plain import output_of
from rows import BETWEEN_RUNS_SECONDS, ONE_LINE, POOL, Bench, Row
from service import Service, exchange

IDLE_SECONDS = 1
CLIENTS = 50
TOKENS = 5
WARM_UP_SHARE = 0.2
ENGINE = Path(__file__).resolve().parents[2] / "scripts/engine"


def seconds_for(channel: socket.socket, authorization: str) -> float:
    """On the bare socket, because Python's HTTP client would add time of its own."""
    body = json.dumps({"code": ONE_LINE})
    head = f"Host: localhost\r\nAuthorization: {authorization}\r\nContent-Length: {len(body)}"
    request = f"POST /v1/runs HTTP/1.1\r\n{head}\r\n\r\n{body}".encode()
    answer = b""
    started = time.perf_counter()
    channel.sendall(request)
    while not answer.endswith(b"}"):
        answer += channel.recv(65536) or sys.exit("the service hung up")
    seconds = time.perf_counter() - started
    if json.loads(answer.partition(b"\r\n\r\n")[2]).get("stdout") != "42\n":
        sys.exit(f"the service answered {answer!r}")
    return seconds


def http_run(b: Bench) -> Iterator[Figure]:
    """On loopback, with a token, over a connection that is kept alive."""
    with (
        Service(b.hatchway, b.settings(pool=POOL)) as service,
        b.host(pool=POOL) as host,
        closing(service.connect()) as connection,
    ):
        headers = service.token("bench")

        def settle(seconds: float) -> None:
            host.do("warm")
            service.await_pool(connection, headers)
            time.sleep(seconds)

        for when, idle in ("", BETWEEN_RUNS_SECONDS), (", idle", IDLE_SECONDS):
            ours, theirs = [], []
            for _ in range(b.rounds + 1):
                settle(idle)
                ours.append(seconds_for(connection.sock, headers["Authorization"]))
                settle(idle)
                theirs.append(host.seconds_for(ONE_LINE))
            # The first round only warms the caches.
            yield b.compare((f"run over HTTP{when}", "the same from C"), ours[1:], theirs[1:])
            added = statistics.median(ours[1:]) - statistics.median(theirs[1:])
            yield Reading(b.backend, f"ms that HTTP adds to a warm run{when}", 1000 * added, 0.5)


class Crowd:
    """Clients whose every run pays under a number of its own. Some hang up, and some ask twice."""

    def __init__(self, service: Service) -> None:
        self.service = service
        self.tokens = [service.token(f"team{n}") for n in range(TOKENS)]
        self.numbers = itertools.count()
        self.results: dict[int, Any] = {}
        self.refusals: list[int] = []
        self.faults: list[str] = []

    def post(self, headers: dict[str, str], body: object) -> Any:
        """Gives a result, or None after a clear refusal."""
        with closing(self.service.connect()) as connection:
            status, text = exchange(connection, "POST", "/v1/runs", headers, body)
        answer = json.loads(text)
        if status == 200 and (answer["status"] == "ok" or answer["error"]["message"]):
            return answer
        if status != 429 or not answer["detail"]:
            raise ValueError(f"{status} {text}")
        self.refusals.append(status)
        return None

    def pay(self, token: dict[str, str], number: int) -> None:
        headers = {**token, "Idempotency-Key": str(number)}
        body = {"code": f"pay(number={number})\nimport time; time.sleep(0.05)"}
        if number % 5 == 1:
            with closing(self.service.connect()) as connection:
                connection.request("POST", "/v1/runs", json.dumps(body), headers)
        while not (result := self.post(headers, body)):
            time.sleep(random.uniform(1, 2))
        self.results[number] = result
        if number % 5 != 2:
            return
        again = self.post(headers, body)
        if not result["protections"]:  # it never had a sandbox, so its key is still free
            self.results[number] = again or result
        elif again != result:
            raise ValueError("a repeated request got another result")

    def client(self, token: dict[str, str], enough: threading.Event) -> None:
        while not enough.is_set():
            number = next(self.numbers)
            try:
                self.pay(token, number)
            except (OSError, HTTPException, LookupError, TypeError, ValueError) as error:
                self.faults.append(f"request {number}: {error!r}")
            if self.results.get(number, {}).get("status") != "ok":
                time.sleep(0.5)

    @contextmanager
    def pressing(self) -> Iterator[None]:
        enough = threading.Event()
        with ThreadPoolExecutor(CLIENTS) as threads:
            tokens = itertools.islice(itertools.cycle(self.tokens), CLIENTS)
            clients = [threads.submit(self.client, token, enough) for token in tokens]
            try:
                yield
            finally:
                enough.set()
            for client in clients:
                client.result()

    def audit(self, ledger: Path) -> tuple[int, int]:
        """How many payments were made twice, and how many results are wrong about theirs."""
        paid = Counter(map(int, re.findall(r"\d+", ledger.read_text())))
        wrong = 0
        for number, result in self.results.items():
            outcomes = [call["outcome"] for call in result["calls"]]
            wrong += "unknown" not in outcomes and outcomes.count("ok") != paid[number]
        return sum(count > 1 for count in paid.values()), wrong


@contextmanager
def own_engine() -> Iterator[str]:
    folder = tempfile.mkdtemp(prefix="hatchway-engine.", dir="/tmp")
    try:
        output_of(ENGINE, "start", folder)
        yield folder
    finally:
        output_of(ENGINE, "stop", folder)


def traces(engine: str, workspaces: str) -> dict[str, float]:
    containers = output_of("docker", "--host", f"unix://{engine}/docker.sock", "ps", "-aq")
    return {
        "containers": len(containers.split()),
        "mounts": Path("/proc/mounts").read_text().count(f" {workspaces}/"),
        "workspaces": len(os.listdir(workspaces)),
    }


def at_rest(crowd: Crowd, engine: str, workspaces: str) -> dict[str, float]:
    """Used sandboxes go in the background, so this waits a while for only the pool to be left."""
    with closing(crowd.service.connect()) as connection:
        crowd.service.await_pool(connection, crowd.tokens[0])
    for _ in range(30):
        time.sleep(1)
        found = traces(engine, workspaces)
        if found["containers"] == found["workspaces"] == POOL:
            break
    return found | crowd.service.usage()


def service_load(b: Bench) -> Iterator[Figure]:
    if b.backend != "docker":
        return
    pay = {"command": ["tee", "-a", "ledger"], "effect": "write"}
    # A queue shorter than the crowd, so that some are turned away.
    settings = b.settings(pool=POOL) | {"tools": {"pay": pay}, "server": {"max_queued": 24}}
    with own_engine() as engine, tempfile.TemporaryDirectory(dir="/dev/shm") as workspaces:
        variables = {"DOCKER_HOST": f"unix://{engine}/docker.sock"}
        variables["HATCHWAY_RUNTIME_DIR"] = workspaces
        with Service(b.hatchway, settings, variables) as service:
            crowd = Crowd(service)
            with crowd.pressing():
                time.sleep(WARM_UP_SHARE * b.load_seconds)
            before = at_rest(crowd, engine, workspaces)
            with crowd.pressing():
                time.sleep(b.load_seconds / 2)
                output_of(ENGINE, "restart", engine)
                restarted = next(crowd.numbers)
                time.sleep(b.load_seconds / 2)
            crowd.pay(crowd.tokens[0], last := next(crowd.numbers))
            after = at_rest(crowd, engine, workspaces)
            doubled, misreported = crowd.audit(service.folder / "ledger")
        left = traces(engine, workspaces)

    for fault in crowd.faults[:10]:
        print(fault, file=sys.stderr)
    errors = Counter(r["error"]["message"][:70] for r in crowd.results.values() if r["error"])
    ok = [number for number, result in crowd.results.items() if result["status"] == "ok"]
    readings: list[tuple[str, float, float | None]] = [
        (f"runs that were ok, from {CLIENTS} clients", len(ok), None),
        ("of those, sent after the engine's restart", sum(n > restarted for n in ok), None),
        *((f"runs that ended with '{text}'", n, None) for text, n in errors.most_common(8)),
        ("requests turned away with 429", len(crowd.refusals), None),
        ("requests with neither a result nor a clear error", len(crowd.faults), 0),
        ("runs that failed once all was quiet again", int(last not in ok), 0),
        ("effects that were doubled", doubled, 0),
        ("results that misreport their effect", misreported, 0),
        *((f"{k} gained", after[k] - before[k], 8 if k == "MiB resident" else 0) for k in before),
        *((f"{kind} left after SIGTERM", count, 0) for kind, count in left.items()),
    ]
    yield from (Reading(b.backend, *reading) for reading in readings)


USUAL: list[Row] = [http_run]
