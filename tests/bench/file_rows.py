"""A large file on its way from a tool to the program, and back."""

from __future__ import annotations

import os
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from figures import Figure
from host import Host
from rows import Bench, Row

MIB = 200
FILE = {"type": "string", "format": "file"}
PROGRAM = f"""import os, time
began = time.perf_counter()
path = export()
fetched = time.perf_counter()
assert upload(path) == os.path.getsize(path) == {MIB} << 20
fetched - began, time.perf_counter() - fetched"""


def seconds_for_cp(source: Path) -> float:
    copy = source.with_suffix(".copy")
    began = time.perf_counter()
    subprocess.run(["cp", "--reflink=never", source, copy], check=True)
    seconds = time.perf_counter() - began
    copy.unlink()
    return seconds


def large_file(b: Bench) -> Iterator[Figure]:
    """The file is in the page cache, on the disk that has the state folder."""
    source = Path.cwd().with_suffix(".export")  # a tool may not give a file of the state folder
    size = ["sh", "-c", 'stat -c %s "$(cut -d\'"\' -f4)"']
    tools = {
        "export": {"command": ["echo", str(source)], "effect": "read", "returns": FILE},
        "upload": {"command": size, "effect": "read", "parameters": {"properties": {"file": FILE}}},
    }
    fetching, sending, copying = [], [], []
    try:
        source.write_bytes(os.urandom(1 << 20) * MIB)
        with Host(b.build, b.settings() | {"tools": tools}) as host:
            for _ in range(max(1, b.rounds // 3)):
                fetched, sent = host.value_of(PROGRAM)
                fetching += [fetched]
                sending += [sent]
                copying += [seconds_for_cp(source)]
    finally:
        source.unlink()
    target = (3.0, None, None, None)
    yield b.compare((f"{MIB} MiB from a tool", "cp"), fetching, copying, target)
    yield b.compare((f"{MIB} MiB to a tool", "cp"), sending, copying, target)


USUAL: list[Row] = [large_file]
