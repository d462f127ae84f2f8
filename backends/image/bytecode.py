"""Compiles the sources of a manifest (see survey.py), which arrives on standard input.

Each result is written as the size of its path and of its contents (native 32-bit numbers), the
path, a NUL that the first size includes, and the contents. A folder has no contents.
"""

from __future__ import annotations

import json
import marshal
import multiprocessing
import os
import struct
import sys
import warnings
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from importlib.util import MAGIC_NUMBER, cache_from_source, source_hash

# PEP 552: such a file is used without a look at its source, so no timestamp has to match.
UNCHECKED_HASH = struct.pack("<I", 0b01)
MAX_WORKERS = 8


def read(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


def cached_code(path: str) -> bytes | None:
    """The host's own bytecode for a source file, if it is there and up to date."""
    try:
        status = os.stat(path)
        cached = read(cache_from_source(path))
    except OSError:
        return None
    stamp = struct.pack("<III", 0, int(status.st_mtime) & 0xFFFFFFFF, status.st_size)
    header = MAGIC_NUMBER + stamp
    return cached[len(header) :] if cached.startswith(header) else None


def bytecode(entry: dict[str, str]) -> bytes:
    path = "/" + entry["path"]
    source = read(entry["source"]) if "source" in entry else entry["text"].encode()
    # Bytecode holds the path of its source, so a file that moves is compiled again.
    code = cached_code(path) if entry.get("source") == path else None
    code = code or marshal.dumps(compile(source, path, "exec", dont_inherit=True))
    return MAGIC_NUMBER + UNCHECKED_HASH + source_hash(source) + code


def emit(path: str, contents: bytes) -> None:
    name = path.encode() + b"\0"
    sys.stdout.buffer.write(struct.pack("=II", len(name), len(contents)) + name + contents)


def try_bytecode(entry: dict[str, str]) -> bytes | None:
    try:
        return bytecode(entry)
    except (SyntaxError, ValueError, RecursionError):  # a stray file that nobody could import
        return None


def is_worth_compiling(entry: dict[str, str]) -> bool:
    """Half the files of pandas and NumPy are their own tests."""
    is_file = "source" in entry or "text" in entry
    return is_file and entry["path"].endswith(".py") and "/tests/" not in entry["path"]


def compile_all(entries: list[dict[str, str]]) -> Iterator[bytes | None]:
    workers = min(len(os.sched_getaffinity(0)), MAX_WORKERS)
    try:
        pool = ProcessPoolExecutor(workers, multiprocessing.get_context("fork"))
    except (OSError, NotImplementedError):  # no semaphores on this host
        yield from map(try_bytecode, entries)
        return
    with pool:
        yield from pool.map(try_bytecode, entries, chunksize=32)


def main() -> None:
    warnings.simplefilter("ignore")
    entries = list(filter(is_worth_compiling, json.load(sys.stdin.buffer)["entries"]))
    folders = set()
    for entry, contents in zip(entries, compile_all(entries)):
        path = cache_from_source(entry["path"])
        if os.path.dirname(path) not in folders:
            folders.add(os.path.dirname(path))
            emit(os.path.dirname(path), b"")
        if contents:
            emit(path, contents)


if __name__ == "__main__":
    main()
