"""One long-lived runtime, through host.c."""

from __future__ import annotations

import ctypes
import json
import os
import re
import resource
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

USUAL_DESCRIPTOR_LIMIT = 1024


def _limit_descriptors() -> None:
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (USUAL_DESCRIPTOR_LIMIT, hard))


def _words() -> Iterator[str]:
    word = bytearray()
    while byte := sys.stdin.buffer.read(1):
        if byte == b"\0":
            yield word.decode()
            word.clear()
        else:
            word += byte


def requests() -> Iterator[tuple[str, int, str]]:
    """For what stands in for host.c: the verb, number and code of each Host.do()."""
    words = _words()
    for verb, number, code in zip(words, words, words, strict=True):
        yield verb, int(number), code


class Host:
    def __init__(
        self, build: Path, settings: dict[str, object], command: Sequence[str] = ()
    ) -> None:
        """`command` stands in for host.c."""
        self.process = subprocess.Popen(
            [*(command or [str(build / "tests/bench/bench_host")]), json.dumps(settings)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            preexec_fn=_limit_descriptors,
        )

    def __enter__(self) -> Host:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.communicate()

    def exchange(self, data: bytes) -> Any:
        assert self.process.stdin
        assert self.process.stdout
        self.process.stdin.write(data)
        self.process.stdin.flush()
        return json.loads(self.process.stdout.readline() or sys.exit("bench_host has ended"))

    def do(self, verb: str, code: str = "", number: int = 0) -> Any:
        return self.exchange(f"{verb}\0{number}\0{code}\0".encode())

    def seconds_for(self, code: str) -> float:
        return float(self.do("run", code)["seconds"])

    def value_of(self, code: str) -> Any:
        return self.do("run", code)["result"]["value"]

    @property
    def resident_mib(self) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.findall(r"VmRSS:\s*(\d+)", status)[0]) / 1024

    @property
    def processor_seconds(self) -> float:
        """Of all its threads, past and present."""
        clock = ctypes.c_int()
        if error := ctypes.CDLL(None).clock_getcpuclockid(self.process.pid, ctypes.byref(clock)):
            raise OSError(error, os.strerror(error))
        return time.clock_gettime(clock.value)

    def descriptors(self) -> list[str]:
        folder = Path(f"/proc/{self.process.pid}/fd")
        return [os.readlink(path) for path in folder.iterdir()]
