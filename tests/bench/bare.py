"""The baselines with no daemon: an OCI runtime alone, on the bundle that Hatchway writes."""

from __future__ import annotations

import ctypes
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from plain import ECHO, MESSAGE, timed

CLONE_NEWNS, MS_REC, MS_SLAVE = 0x20000, 1 << 14, 1 << 19
HYBRID = b"/sys/fs/cgroup/unified"


Pipes = tuple[int, int]


def _cover_hybrid_mount() -> None:
    """For this thread's children, as Hatchway does for crun."""
    libc = ctypes.CDLL(None)
    if (
        libc.unshare(CLONE_NEWNS) == 0
        and libc.mount(None, b"/", None, MS_REC | MS_SLAVE, None) == 0
    ):
        libc.mount(b"tmpfs", HYBRID, b"tmpfs", 0, None)


class Runtime:
    def __init__(self, hatchway: Path, name: str) -> None:
        self.name = name
        self.folder = Path(tempfile.mkdtemp(dir="/dev/shm"))
        self.bundle = self.folder / "bundle"
        self.thread = ThreadPoolExecutor(
            1, initializer=_cover_hybrid_mount if name == "crun" else None
        )
        self._copy_bundle(hatchway)
        path = shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin") or name
        flags = ["--network=none"] if name == "runsc" else []
        self.command = [
            path,
            f"--root={self.folder}/state",
            *flags,
            "run",
            f"--bundle={self.bundle}",
        ]

    def _copy_bundle(self, hatchway: Path) -> None:
        live = self.folder / "live"
        live.mkdir()
        Path("wait.py").write_text("import time; print(); time.sleep(60)")
        with subprocess.Popen(
            [hatchway, "run", "wait.py", "--backend=oci", f"--set=sandbox.runtime={self.name}"],
            env={**os.environ, "HATCHWAY_RUNTIME_DIR": str(live)},
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        ) as run:
            assert run.stdout
            if not run.stdout.readline():
                sys.exit(f"the oci backend does not start under {self.name}; see hatchway doctor")
            (bundle,) = live.glob("oci-*")
            shutil.copytree(bundle, self.bundle, ignore=shutil.ignore_patterns("state"))
            text = (bundle / "config.json").read_text()
            run.terminate()
        (self.bundle / "input").mkdir()
        for folder in bundle, live / bundle.name.removeprefix("oci-"):
            text = text.replace(str(folder), str(self.bundle))
        self.spec = json.loads(text)

    def close(self) -> None:
        self.thread.shutdown()
        shutil.rmtree(self.folder)

    def _set_program(self, code: str) -> None:
        self.spec["process"]["args"][-1] = code
        (self.bundle / "config.json").write_text(json.dumps(self.spec))

    def run(self, code: str, prints: str) -> float:
        self._set_program(code)
        return self.thread.submit(timed, *self.command, "bare", prints=prints).result()

    @contextmanager
    def echoing(self) -> Iterator[Pipes]:
        """Pipes to a loop in the container. runc would copy the standard ones through its own."""
        command = [*self.command, "bare"]
        self._set_program(ECHO)
        if self.name == "runc":
            self._set_program(ECHO.replace("read(0", "read(3").replace("write(1", "write(4"))
            move = 'exec "$@" --preserve-fds=2 bare 3<&0 4>&1 </dev/null'
            command = ["sh", "-c", move, "sh", *self.command]
        pipe = subprocess.PIPE
        start = partial(subprocess.Popen, command, stdin=pipe, stdout=pipe)
        with self.thread.submit(start).result() as process:
            assert process.stdin
            assert process.stdout
            yield process.stdin.fileno(), process.stdout.fileno()


def echo_times(pipes: Pipes, count: int) -> list[float]:
    seconds = []
    for _ in range(count):
        started = time.perf_counter()
        os.write(pipes[0], MESSAGE)
        answer = os.read(pipes[1], len(MESSAGE))
        seconds.append(time.perf_counter() - started)
        if answer != MESSAGE:
            sys.exit(f"the echo came back as {answer!r}")
    return seconds
