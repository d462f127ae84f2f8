"""The floor for any call over the standard streams: bytes to a container and straight back."""

from __future__ import annotations

import socket
import subprocess
import sys
import time

ECHO = "import os\nwhile data := os.read(0, 4096): os.write(1, data)"
MESSAGE = b'{"tool":"echo","arguments":{"number":100}}\n'
FRAME_HEADER_SIZE = 8


def open_to(container: str) -> socket.socket:
    inspect = ["docker", "context", "inspect", "--format={{.Endpoints.docker.Host}}"]
    host = subprocess.check_output(inspect, text=True).strip()
    if not host.startswith("unix://"):
        sys.exit(f"the benchmark needs an engine on a local socket, not {host}")
    stream = socket.socket(socket.AF_UNIX)
    stream.connect(host.removeprefix("unix://"))
    stream.sendall(
        f"POST /containers/{container}/attach?stream=1&stdin=1&stdout=1 HTTP/1.1\r\n"
        "Host: docker\r\nConnection: Upgrade\r\nUpgrade: tcp\r\n\r\n".encode()
    )
    head = b""
    while not head.endswith(b"\r\n\r\n"):
        head += stream.recv(1) or sys.exit("the engine refused to attach")
    return stream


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
