"""A call to a stdio MCP server: from a program through the gate, and made directly."""

from __future__ import annotations

import json
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from figures import Figure, Reading
from host import Host
from rows import Bench

# It does next to nothing, so that its own time hides none of ours.
SERVER = [sys.executable, str(Path(__file__).with_name("mcp_echo.py"))]
CALLS_PER_ROUND = 100
PROGRAM = Path(__file__).with_name("program.py").read_text()
META = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {},
}


def _direct(server: subprocess.Popen[bytes]) -> list[float]:
    assert server.stdin
    assert server.stdout
    seconds = []
    for number in range(CALLS_PER_ROUND):
        started = time.perf_counter()
        params = {"name": "echo", "arguments": {"number": number}, "_meta": META}
        request = {"jsonrpc": "2.0", "id": number, "method": "tools/call", "params": params}
        server.stdin.write(json.dumps(request).encode() + b"\n")
        server.stdin.flush()
        answer = json.loads(server.stdout.readline())["result"]["structuredContent"]
        seconds.append(time.perf_counter() - started)
        assert answer == {"number": number}
    return seconds


def call_times(b: Bench) -> tuple[list[float], list[float]]:
    """The seconds of each bridged call, and of each direct one. Their rounds alternate."""
    settings: dict[str, object] = {
        "sandbox": b.sandbox,
        "max_tool_calls": CALLS_PER_ROUND,
        "mcpServers": {"s": {"command": SERVER}},
    }
    code = f"CALLS = {CALLS_PER_ROUND}\necho = s_echo\n{PROGRAM}\none_by_one()"
    bridged: list[float] = []
    direct: list[float] = []
    pipe = subprocess.PIPE
    with (
        Host(b.build, settings) as host,
        subprocess.Popen(SERVER, stdin=pipe, stdout=pipe) as server,
    ):
        for _ in range(b.rounds):
            bridged += host.value_of(code)
            direct += _direct(server)
    return bridged, direct


def mcp_call(b: Bench) -> Iterator[Figure]:
    both = b.compare(("MCP call", "made directly"), *call_times(b))
    yield both
    added = both.hatchway.median_ms - both.baseline.median_ms
    yield Reading(
        b.backend, "ms added to an MCP call", added, 0.5 if b.docker.runtime == "runc" else None
    )
