"""One `hatchway serve` on loopback, with a state folder of its own."""

from __future__ import annotations

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from http.client import HTTPConnection
from pathlib import Path
from typing import TypeVar

PATIENCE = 180

Found = TypeVar("Found")


def wait_for(look: Callable[[], Found | None], what: str) -> Found:
    deadline = time.monotonic() + PATIENCE
    while not (found := look()):
        if time.monotonic() > deadline:
            sys.exit(f"gave up waiting for {what}")
        time.sleep(0.02)
    return found


def exchange(
    connection: HTTPConnection, method: str, path: str, headers: dict[str, str], body: object = None
) -> tuple[int, str]:
    connection.request(method, path, None if body is None else json.dumps(body).encode(), headers)
    response = connection.getresponse()
    return response.status, response.read().decode()


class Service:
    def __init__(
        self, hatchway: Path, settings: dict[str, object], variables: dict[str, str] | None = None
    ) -> None:
        self.hatchway = hatchway
        self.folder = Path(tempfile.mkdtemp(dir=".")).resolve()
        self.env = {**os.environ, **(variables or {}), "HATCHWAY_STATE_DIR": str(self.folder)}
        self.log = self.folder / "log"
        config = self.folder / "settings.json"
        config.write_text(json.dumps(settings))
        with self.log.open("w") as log:
            command = [str(hatchway), "serve", "--listen=127.0.0.1:0", f"--config={config}"]
            self.process = subprocess.Popen(command, env=self.env, stderr=log)
        self.port = int(wait_for(self.announcement, "the service to listen")[1])

    def announcement(self) -> re.Match[str] | None:
        if self.process.poll() is not None:
            sys.exit(f"the service has ended:\n{self.log.read_text()}")
        return re.search(r'"http://127\.0\.0\.1:(\d+)"', self.log.read_text())

    def __enter__(self) -> Service:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.terminate()
        try:
            code = self.process.wait(PATIENCE)
        finally:
            self.process.kill()
        if code != 0:
            sys.exit(f"the service exited with {code}:\n{self.log.read_text()[-4000:]}")

    def token(self, name: str, *flags: str) -> dict[str, str]:
        """The header for a new one."""
        command = [str(self.hatchway), "token", "create", name, *flags]
        token = subprocess.check_output(command, env=self.env, text=True).strip()
        return {"Authorization": f"Bearer {token}"}

    def connect(self) -> HTTPConnection:
        return HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)

    def await_pool(self, connection: HTTPConnection, headers: dict[str, str]) -> None:
        def is_full() -> bool:
            _, metrics = exchange(connection, "GET", "/metrics", headers)
            size, ready = re.findall(r"^\w+_pool_(?:size|ready) (\d+)", metrics, re.MULTILINE)
            return bool(size == ready)

        wait_for(is_full, "the pool to fill")

    def usage(self) -> dict[str, float]:
        folder = Path(f"/proc/{self.process.pid}")
        resident = re.findall(r"VmRSS:\s*(\d+)", (folder / "status").read_text())[0]
        return {
            "descriptors": len(os.listdir(folder / "fd")),
            "threads": len(os.listdir(folder / "task")),
            "MiB resident": int(resident) / 1024,
        }
