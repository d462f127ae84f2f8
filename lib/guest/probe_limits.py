"""The probe's checks of how much the program may use."""

from __future__ import annotations

import errno
import fcntl
import os
import resource
import tempfile

from probe_observe import (
    CGROUP_CURE,
    ENGINE_CURE,
    Expected,
    Finding,
    capacity_of,
    errno_of,
    is_gvisor,
    is_within,
    mount_at,
    read_cgroup,
    read_fields,
    size_text,
    unseen,
)

# Filesystems round their sizes up to whole pages, which are at most this large.
PAGE = 1 << 16


def check_memory(expected: Expected) -> Finding:
    limit = read_cgroup("memory.max", "memory/memory.limit_in_bytes")
    if is_gvisor():
        # runsc reports its cgroup's limit as the machine's memory, where it could read it.
        total = int(read_fields("/proc/meminfo")["MemTotal"].split()[0]) << 10
        limit = str(total) if abs(total - expected["memory"]) < PAGE else ""
    if not limit:
        return unseen(f"the limit of {size_text(expected['memory'])}", expected)
    if not is_within(limit, expected["memory"]):
        return Finding("failed", f"not limited to {size_text(expected['memory'])}", CGROUP_CURE)
    return Finding("ok", "limited to " + size_text(int(limit)))


def check_swap(expected: Expected) -> Finding:
    alone, with_memory = (
        read_cgroup("memory.swap.max"),
        read_cgroup("memory/memory.memsw.limit_in_bytes"),
    )
    if alone == "0" or is_within(with_memory, expected["memory"]):
        return Finding("ok", "none beyond the memory limit")
    if alone or with_memory:
        return Finding("failed", "the program can swap beyond its memory limit", CGROUP_CURE)
    if not is_gvisor() and read_fields("/proc/meminfo").get("SwapTotal") == "0 kB":
        return Finding("ok", "the host has none")
    return unseen("the ban on swap", expected)


def check_cpu(expected: Expected) -> Finding:
    wanted = f"{expected['millicpus'] / 1000:g} CPU"
    words = read_cgroup("cpu.max").split() or [
        read_cgroup(f"cpu/cpu.cfs_{part}_us", f"cpu,cpuacct/cpu.cfs_{part}_us")
        for part in ("quota", "period")
    ]
    if not all(words):
        return unseen(f"the limit of {wanted}", expected)
    quota, period = words
    if not is_within(quota, expected["millicpus"] * int(period) // 1000):
        return Finding("failed", f"not limited to {wanted}", CGROUP_CURE)
    return Finding("ok", f"limited to {int(quota) / int(period):g} CPU")


def _fork() -> None:
    if (child := os.fork()) == 0:
        os._exit(0)
    os.waitpid(child, 0)


def _enforces_nproc() -> bool:
    """Tried at a lowered limit: the real one is too near to that which kills a gVisor sandbox."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NPROC)
    resource.setrlimit(resource.RLIMIT_NPROC, (1, hard))
    try:
        return errno_of(_fork) == errno.EAGAIN
    finally:
        resource.setrlimit(resource.RLIMIT_NPROC, (soft, hard))


def check_processes(expected: Expected) -> Finding:
    wanted = expected["pids"]
    if is_gvisor() or expected["backend"] == "kubernetes":
        hard = resource.getrlimit(resource.RLIMIT_NPROC)[1]
        how = "which gVisor enforces" if is_gvisor() else "on a uid that is this pod's own"
        if is_within(hard, wanted) and _enforces_nproc():
            return Finding("ok", f"limited to {hard} by RLIMIT_NPROC, {how}")
        cure = "update runsc" if is_gvisor() else ENGINE_CURE
        return Finding("failed", f"not limited to {wanted}", cure)
    limit = read_cgroup("pids.max", "pids/pids.max")
    if not limit:
        return unseen(f"the limit of {wanted}", expected)
    if not is_within(limit, wanted):
        return Finding("failed", f"not limited to {wanted}", CGROUP_CURE)
    return Finding("ok", f"limited to {limit}")


def check_open_files(expected: Expected) -> Finding:
    wanted = expected["open_files"]
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    refusal = errno_of(lambda: os.close(fcntl.fcntl(0, fcntl.F_DUPFD, wanted)))
    if is_within(hard, wanted) and refusal:
        return Finding("ok", f"limited to {hard}; one more is refused")
    return Finding("failed", f"not limited to {wanted}", ENGINE_CURE)


def check_file_size(expected: Expected) -> Finding:
    wanted = expected["max_file_size"]
    hard = resource.getrlimit(resource.RLIMIT_FSIZE)[1]
    with tempfile.TemporaryFile(dir="/tmp") as file:  # sparse, should the write succeed
        refusal = errno_of(lambda: os.pwrite(file.fileno(), b"x", wanted))
    if is_within(hard, wanted) and refusal == errno.EFBIG:
        return Finding("ok", f"limited to {size_text(hard)}; one more byte is refused")
    return Finding("failed", f"not limited to {size_text(wanted)}", ENGINE_CURE)


def check_workspace(expected: Expected) -> Finding:
    with tempfile.TemporaryFile(dir="/workspace", buffering=0) as file:
        file.write(b"x")
    kind = mount_at("/workspace")[0]
    if kind != "tmpfs" and not is_gvisor():
        cure = "point $HATCHWAY_RUNTIME_DIR at a folder on a tmpfs"
        return Finding("failed", f"on {kind or 'the root filesystem'}, not a tmpfs", cure)
    what = "a tmpfs" if kind == "tmpfs" else "a host mount (gVisor hides its type)"
    capacity = capacity_of("/workspace")
    if 0 < capacity < expected["workspace"] + PAGE:
        return Finding("ok", f"{what} of {size_text(capacity)}, writable")
    return Finding(
        "warning",
        f"{what} with no size of its own, as this user may not mount: the memory limit bounds it",
        "for sandbox.workspace to apply, run Hatchway with the right to mount",
    )


def check_scratch(path: str, expected: Expected) -> Finding:
    wanted = expected["tmp"]
    if mount_at(path)[0] != "tmpfs":
        return Finding("failed", "not a tmpfs", ENGINE_CURE)
    if 0 < (capacity := capacity_of(path)) < wanted + PAGE:
        return Finding("ok", f"a tmpfs of {size_text(capacity)}")
    if not is_gvisor():
        return Finding("failed", f"not limited to {size_text(wanted)}", ENGINE_CURE)

    # Some runsc builds enforce a size that they do not report.
    if wanted > expected["memory"] // 4:
        return Finding("warning", "a tmpfs whose size gVisor hides, and too large to try safely")
    with tempfile.TemporaryFile(dir=path) as file:
        refusal = errno_of(lambda: os.posix_fallocate(file.fileno(), 0, wanted + PAGE))
    if refusal == errno.ENOSPC:
        return Finding("ok", f"a tmpfs that refuses more than {size_text(wanted)}")
    detail = "a tmpfs whose size this runsc ignores: the memory limit bounds it"
    return Finding("warning", detail, "update runsc")
