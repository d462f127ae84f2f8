"""Tracing that is off, and collectors in each state, against a process with no OTEL_ variable."""

from __future__ import annotations

import random
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import TypeVar

from builds import MOST_SLOWDOWN, RUNS_PER_ROUND, warm_run_times
from figures import Figure
from host import Host
from plain import timed
from python_rows import python_command
from rows import ONE_LINE, SETTLE_SECONDS, Bench, Row, call_times, everywhere

T = TypeVar("T")

UNTRACED, OFF, LIVE = "no variable", "off", "live"
LOOPBACK = "127.0.0.1", 0


class Accepting(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        with suppress(ConnectionError):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")


def cases(stack: ExitStack) -> dict[str, list[str]]:
    """The variables of each."""
    live = stack.enter_context(ThreadingHTTPServer(LOOPBACK, Accepting))
    threading.Thread(target=live.serve_forever).start()
    stack.callback(live.shutdown)
    dead = stack.enter_context(socket.socket())
    dead.bind(LOOPBACK)
    hanging = stack.enter_context(socket.create_server(LOOPBACK, backlog=4096))
    # With its one place taken, the kernel drops each new connection, as a firewall would.
    silent = stack.enter_context(socket.create_server(LOOPBACK, backlog=0))
    stack.enter_context(socket.create_connection(silent.getsockname()))
    sockets = {LIVE: live.socket, "dead": dead, "hanging": hanging, "silent": silent}
    found = {
        name: [f"OTEL_EXPORTER_OTLP_ENDPOINT=http://127.0.0.1:{each.getsockname()[1]}"]
        for name, each in sockets.items()
    }
    return {UNTRACED: [], OFF: [*found[LIVE], "OTEL_SDK_DISABLED=true"], **found}


def take_turns(
    sides: dict[str, T], measure: Callable[[T], list[float]], rounds: int
) -> dict[str, list[float]]:
    chance = random.Random(0)
    times: dict[str, list[float]] = {name: [] for name in sides}
    for side in sides.values():
        measure(side)  # warms the caches
    for _ in range(rounds):
        for name in chance.sample(list(sides), len(sides)):
            times[name] += measure(sides[name])
    return times


def report(b: Bench, what: str, times: dict[str, list[float]]) -> Iterator[Figure]:
    """Spans cost something to make. What a broken collector adds to that must be nothing."""
    for name, seconds in times.items():
        against = UNTRACED if name in (OFF, LIVE) else LIVE
        targets = None if name == LIVE else everywhere(MOST_SLOWDOWN)
        if name != UNTRACED:
            yield b.compare((f"{what}, {name}", against), seconds, times[against], targets)


def tracing(b: Bench) -> Iterator[Figure]:
    def whole_run(variables: list[str]) -> list[float]:
        time.sleep(SETTLE_SECONDS)
        command = "env", *variables, str(b.hatchway), "run", "-", *b.flags
        return [timed(*command, stdin=ONE_LINE, prints="42")]

    if b.backend != "crun":
        return
    with ExitStack() as stack:
        variables = cases(stack)
        yield from report(b, "whole run", take_turns(variables, whole_run, 2 * b.rounds))
        program = str(b.build / "tests/bench/bench_host")
        hosts = {
            name: stack.enter_context(Host(b.build, b.settings(pool=1), ["env", *each, program]))
            for name, each in variables.items()
        }
        runs = take_turns(hosts, warm_run_times, RUNS_PER_ROUND * b.rounds)
        yield from report(b, "warm run", runs)
        yield from report(b, "call", take_turns(hosts, call_times, b.rounds))


def python_tracing(b: Bench) -> Iterator[Figure]:
    """Off, as under a framework that imports OpenTelemetry when the application sets no tracer."""
    if b.backend != "crun":
        return
    command = python_command(b, b.build / "frameworks/bin/python", "trace_host.py")
    with ExitStack() as stack:
        hosts = {
            name: stack.enter_context(Host(b.build, b.settings(pool=1), [*command, name]))
            for name in (UNTRACED, OFF, LIVE)
        }
        runs = take_turns(hosts, warm_run_times, RUNS_PER_ROUND * b.rounds)
        yield from report(b, "Python run", runs)
        yield from report(b, "Python call", take_turns(hosts, call_times, b.rounds))


USUAL: list[Row] = [tracing, python_tracing]
