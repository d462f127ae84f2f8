"""What the probe's checks share: their input, their findings, and ways to observe.

Behaviour is trusted over text, because gVisor's /proc and /sys are its own inventions. Nothing is
contacted, and no limit is reached that would end the sandbox.
"""

from __future__ import annotations

import errno
import os
from collections.abc import Callable
from typing import NamedTuple, TypedDict


class Expected(TypedDict):
    """The settings that the sandbox was started with. Sizes are in bytes."""

    backend: str
    network: str
    memory: int
    millicpus: int
    pids: int
    open_files: int
    workspace: int
    tmp: int
    max_file_size: int
    env: list[str]


class Finding(NamedTuple):
    status: str
    detail: str
    cure: str | None = None


# Every gVisor kernel claims to have been built at this moment.
GVISOR_BUILD = "Sun Jan 10 15:06:54 PST 2016"

ENGINE_CURE = "the engine or its runtime dropped this setting; update them, or use another engine"
CGROUP_CURE = "enable this cgroup controller for the engine; `docker info` lists what is missing"
OUTSIDE_CURE = "with an engine, `docker inspect` shows it during a run"


def read_first(*paths: str) -> str:
    """The first of these files that can be read, else nothing."""
    for path in paths:
        try:
            with open(path, encoding="utf-8", errors="replace") as file:
                return file.read().strip("\0\n ")
        except OSError:
            continue
    return ""


def read_fields(path: str) -> dict[str, str]:
    pairs = (line.partition(":") for line in read_first(path).splitlines())
    return {name.strip(): value.strip() for name, colon, value in pairs if colon}


def read_cgroup(*names: str) -> str:
    """gVisor may show a cgroup tree, but not the one that limits it."""
    return "" if is_gvisor() else read_first(*("/sys/fs/cgroup/" + name for name in names))


def mount_at(path: str) -> tuple[str, list[str]]:
    """The type and options of the topmost mount at `path`."""
    rows = [line.split() for line in read_first("/proc/self/mounts").splitlines()]
    found = [(row[2], row[3].split(",")) for row in rows if row[1] == path]
    return found[-1] if found else ("", [])


def capacity_of(path: str) -> int:
    status = os.statvfs(path)
    return status.f_blocks * status.f_frsize


def errno_of(attempt: Callable[[], object]) -> int:
    try:
        attempt()
    except OSError as error:
        return error.errno or errno.EIO
    return 0


def call_libc(name: str, *arguments: int) -> int:
    """Raises ImportError where this Python has no ctypes."""
    import ctypes

    result = getattr(ctypes.CDLL(None, use_errno=True), name)(*map(ctypes.c_long, arguments))
    if result < 0:
        raise OSError(ctypes.get_errno(), name)
    return int(result)


def is_gvisor() -> bool:
    kernel = os.uname()
    return GVISOR_BUILD in kernel.version or "gvisor" in kernel.release


def is_within(observed: int | str, limit: int) -> bool:
    """False for no limit, which is spelt `max` or -1."""
    return str(observed).isdigit() and int(observed) <= limit


def size_text(count: int) -> str:
    for unit, shift in (("GiB", 30), ("MiB", 20), ("KiB", 10)):
        if count >= 1 << shift:
            return f"{count / (1 << shift):.4g} {unit}"
    return f"{count} bytes"


def unseen(what: str, expected: Expected) -> Finding:
    if expected["backend"] == "oci":
        return Finding("ok", f"{what} was read back from the host's cgroup")
    why = "gVisor hides the host's cgroups" if is_gvisor() else "no cgroup file shows it"
    return Finding("warning", f"{what} cannot be observed from inside: {why}", OUTSIDE_CURE)
