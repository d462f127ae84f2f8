"""The baselines: plain Docker, by its command line and by its API."""

from __future__ import annotations

import http.client
import json
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

ECHO = "import os\nwhile data := os.read(0, 4096): os.write(1, data)"
SLEEP = "import time; time.sleep(3600)"
MESSAGE = b'{"tool":"echo","arguments":{"number":100}}\n'
FRAME_HEADER_SIZE = 8
LOAD_THREADS = 4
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


class Docker:
    def __init__(self, runtime: str, image: str) -> None:
        self.runtime = runtime
        self.image = image
        self.options = ["--rm", f"--runtime={runtime}", *HARDENING, image]
        host = output_of("docker", "context", "inspect", "--format={{.Endpoints.docker.Host}}")
        if not host.startswith("unix://"):
            sys.exit(f"the benchmark needs an engine on a local socket, not {host}")
        self.socket = host.removeprefix("unix://")

    def run(self, code: str, prints: str) -> float:
        return timed("docker", "run", *self.options, "python3", "-c", code, prints=prints)

    @contextmanager
    def running(self, code: str) -> Iterator[str]:
        options = ["--detach", "--interactive", "--log-driver=none", *self.options]
        container = output_of("docker", "run", *options, "python3", "-c", code)
        try:
            yield container
        finally:
            output_of("docker", "rm", "--force", container)

    def _connect(self) -> socket.socket:
        stream = socket.socket(socket.AF_UNIX)
        stream.connect(self.socket)
        return stream

    def attach(self, container: str) -> socket.socket:
        stream = self._connect()
        stream.sendall(
            f"POST /containers/{container}/attach?stream=1&stdin=1&stdout=1 HTTP/1.1\r\n"
            "Host: docker\r\nConnection: Upgrade\r\nUpgrade: tcp\r\n\r\n".encode()
        )
        head = b""
        while not head.endswith(b"\r\n\r\n"):
            head += stream.recv(1) or sys.exit("the engine refused to attach")
        return stream

    def _call(self, method: str, path: str, body: object = None) -> Any:
        connection = http.client.HTTPConnection("docker")
        with self._connect() as connection.sock:
            text = None if body is None else json.dumps(body)
            connection.request(method, path, text, {"Content-Type": "application/json"})
            response = connection.getresponse()
            reply = response.read()
        if response.status >= 300:
            sys.exit(f"{method} {path}: {reply!r}")
        return json.loads(reply or "null")

    def _cycle(self, waits: bool) -> None:
        host = {"Runtime": self.runtime, "NetworkMode": "none", "LogConfig": {"Type": "none"}}
        spec = {"Image": self.image, "Cmd": ["python3", "-c", "pass"], "NetworkDisabled": True}
        container = self._call("POST", "/containers/create", {**spec, "HostConfig": host})["Id"]
        self._call("POST", f"/containers/{container}/start")
        if waits:
            self._call("POST", f"/containers/{container}/wait")
        self._call("DELETE", f"/containers/{container}?force=1")

    def cycles(self, count: int, *, waits: bool) -> float:
        """Creates, starts and removes containers with no limit, mount, stream or network at all."""
        started = time.perf_counter()
        with ThreadPoolExecutor(LOAD_THREADS) as threads:
            list(threads.map(self._cycle, [waits] * count))
        return time.perf_counter() - started


def echo_times(stream: socket.socket, count: int) -> list[float]:
    seconds = []
    for _ in range(count):
        started = time.perf_counter()
        stream.sendall(MESSAGE)
        frame = stream.recv(FRAME_HEADER_SIZE + len(MESSAGE), socket.MSG_WAITALL)
        seconds.append(time.perf_counter() - started)
        if not frame.endswith(MESSAGE):
            sys.exit(f"the echo came back as {frame!r}")
    return seconds
