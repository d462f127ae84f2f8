"""What `hatchway doctor` runs in a real sandbox: each protection, as it is observed from inside.

Behaviour is trusted over text, because gVisor's /proc and /sys are its own inventions. Nothing is
contacted, and no limit is reached that would end the sandbox.
"""

from __future__ import annotations

import errno
import fcntl
import os
import resource
import socket
import stat
import tempfile
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypedDict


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


PR_GET_NO_NEW_PRIVS = 39
# Filesystems round their sizes up to whole pages, which are at most this large.
PAGE = 1 << 16
# Every gVisor kernel claims to have been built at this moment.
GVISOR_BUILD = "Sun Jan 10 15:06:54 PST 2016"
OWN_VARIABLES = {"HOME", "HOSTNAME", "LANG", "LC_CTYPE", "PATH", "USER"}
OWN_VARIABLES |= {"HATCHWAY_IMAGE", "LOKY_MAX_CPU_COUNT", "OMP_NUM_THREADS"}
# A loaded tunnel module puts one of these, down and with no address, in every network namespace.
IDLE_TUNNELS = {"erspan0", "gre0", "gretap0", "sit0", "tunl0"}
IDLE_TUNNELS |= {"ip6_vti0", "ip6gre0", "ip6tnl0", "ip_vti0"}
IN_MEMORY = {"cgroup", "cgroup2", "devpts", "mqueue", "proc", "sysfs", "tmpfs"}

ENGINE_CURE = "the engine or its runtime dropped this setting; update them, or use another engine"
CGROUP_CURE = "enable this cgroup controller for the engine; `docker info` lists what is missing"
OUTSIDE_CURE = "to see it from outside, use `docker inspect` during a run"


# Ways to observe


def _read(*paths: str) -> str:
    """The first of these files that can be read, else nothing."""
    for path in paths:
        try:
            with open(path, encoding="utf-8", errors="replace") as file:
                return file.read().strip("\0\n ")
        except OSError:
            continue
    return ""


def _fields(path: str) -> dict[str, str]:
    pairs = (line.partition(":") for line in _read(path).splitlines())
    return {name.strip(): value.strip() for name, colon, value in pairs if colon}


def _cgroup(*names: str) -> str:
    """gVisor may show a cgroup tree, but not the one that limits it."""
    return "" if _is_gvisor() else _read(*("/sys/fs/cgroup/" + name for name in names))


def _mount(path: str) -> tuple[str, list[str]]:
    """The type and options of the topmost mount at `path`."""
    rows = [line.split() for line in _read("/proc/self/mounts").splitlines()]
    found = [(row[2], row[3].split(",")) for row in rows if row[1] == path]
    return found[-1] if found else ("", [])


def _capacity(path: str) -> int:
    status = os.statvfs(path)
    return status.f_blocks * status.f_frsize


def _errno_of(attempt: Callable[[], object]) -> int:
    try:
        attempt()
    except OSError as error:
        return error.errno or errno.EIO
    return 0


def _libc(name: str, *arguments: int) -> int:
    """Raises ImportError where this Python has no ctypes."""
    import ctypes

    result = getattr(ctypes.CDLL(None, use_errno=True), name)(*map(ctypes.c_long, arguments))
    if result < 0:
        raise OSError(ctypes.get_errno(), name)
    return int(result)


def _is_gvisor() -> bool:
    kernel = os.uname()
    return GVISOR_BUILD in kernel.version or "gvisor" in kernel.release


def _is_within(observed: int | str, limit: int) -> bool:
    """False for no limit, which is spelt `max` or -1."""
    return str(observed).isdigit() and int(observed) <= limit


def _size(count: int) -> str:
    for unit, shift in (("GiB", 30), ("MiB", 20), ("KiB", 10)):
        if count >= 1 << shift:
            return f"{count / (1 << shift):.4g} {unit}"
    return f"{count} bytes"


def _unseen(what: str) -> Finding:
    why = "gVisor hides the host's cgroups" if _is_gvisor() else "no cgroup file shows it"
    return Finding("warning", f"{what} cannot be observed from inside: {why}", OUTSIDE_CURE)


# Privileges


def _user(_: Expected) -> Finding:
    if 0 in os.getresuid():
        return Finding("failed", "the program runs as root", ENGINE_CURE)
    return Finding("ok", f"uid {os.getuid()}, gid {os.getgid()}: not root")


def _root(_: Expected) -> Finding:
    refusal = _errno_of(lambda: os.mkdir("/.hatchway-probe"))
    # gVisor checks permissions first, and a refusal on those grounds says nothing of the mount.
    if refusal == errno.EROFS or (refusal and "ro" in _mount("/")[1]):
        return Finding("ok", "/ is mounted read-only, and a write to it is refused")
    return Finding("failed", "/ is not mounted read-only", ENGINE_CURE)


def _capabilities(_: Expected) -> Finding:
    status = _fields("/proc/self/status")
    held = [name for name in ("CapInh", "CapPrm", "CapEff", "CapBnd") if int(status[name], 16)]
    if held:
        return Finding("failed", "not empty: " + ", ".join(held), ENGINE_CURE)
    return Finding("ok", "none held, and none to be gained")


def _no_new_privileges(_: Expected) -> Finding:
    try:
        flag = str(_libc("prctl", PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0))
    except ImportError:
        flag = _fields("/proc/self/status").get("NoNewPrivs", "")
    if not flag:
        return Finding("warning", "cannot be observed without ctypes", "use an image that has it")
    if flag != "1":
        return Finding("failed", "a setuid program could gain privileges", ENGINE_CURE)
    return Finding("ok", "set: a setuid program gains nothing")


def _make_node() -> None:
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        os.mknod(folder + "/node", stat.S_IFREG | 0o600)


def _seccomp(_: Expected) -> Finding:
    # Each is harmless and needs no privilege, so only a filter can refuse it.
    attempts: dict[str, Callable[[], object]] = {
        "a netlink socket": lambda: socket.socket(socket.AF_NETLINK, socket.SOCK_RAW).close(),
        "mknod of a plain file": _make_node,
        "unshare(0)": lambda: _libc("unshare", 0),
    }
    refused: list[str] = []
    allowed: list[str] = []
    for name, attempt in attempts.items():
        try:
            (refused if _errno_of(attempt) else allowed).append(name)
        except ImportError:
            continue
    if not allowed:
        return Finding("ok", "refuses " + ", ".join(refused))
    cure = "remove sandbox.seccomp_profile, to use the built-in allowlist"
    if refused or _fields("/proc/self/status").get("Seccomp") == "2":
        return Finding("warning", "a filter is in force, but allows " + ", ".join(allowed), cure)
    return Finding("failed", "no filter is evident: it allows " + ", ".join(allowed), cure)


def _apparmor(_: Expected) -> Finding:
    label = _read("/proc/self/attr/apparmor/current", "/proc/self/attr/current")
    if label.endswith("(enforce)"):
        return Finding("ok", "confined by " + label)
    if _is_gvisor():
        return Finding("warning", "does not apply inside gVisor, whose own kernel confines instead")
    cure = "optional: enable AppArmor on the host, install apparmor_parser and restart the engine"
    return Finding("warning", "no profile is enforced", cure)


def _kernel(expected: Expected) -> Finding:
    if _is_gvisor():
        return Finding("ok", "gVisor: system calls do not reach the host's kernel directly")
    detail = f"Linux {os.uname().release}, shared with the host"
    if expected["backend"] == "gvisor":
        return Finding("failed", detail, "point sandbox.runtime at gVisor's runsc")
    if expected["backend"] == "kubernetes":
        return Finding("ok", detail + "; a runtime_class can give the program its own")
    return Finding("ok", detail + "; --backend gvisor gives the program its own")


# Reach


def _pod_network(expected: Expected) -> Finding:
    """A pod always has an interface, so what counts is that nothing can use it."""
    for family in socket.AF_INET, socket.AF_INET6:
        for kind in socket.SOCK_STREAM, socket.SOCK_DGRAM:
            if not _errno_of(partial(_open_socket, family, kind)):
                return Finding("failed", "the program can open an IP socket", ENGINE_CURE)
    detail = "seccomp refuses every IP socket, loopback included"
    if expected["network"] == "restricted":
        return Finding("ok", f"restricted: {detail}; http_request goes through the gate")
    return Finding("ok", detail)


def _open_socket(family: int, kind: int) -> None:
    socket.socket(family, kind).close()


def _first_process(_: Expected) -> Finding:
    for path in "/proc/1/mem", "/proc/1/fd/1":
        if not _errno_of(partial(_open_for_writing, path)):
            return Finding("failed", f"it has no filter, and {path} is writable", ENGINE_CURE)
    return Finding("ok", "it only waits; its memory and the node's log are out of reach")


def _open_for_writing(path: str) -> None:
    os.close(os.open(path, os.O_WRONLY))


def _node_disk(expected: Expected) -> Finding:
    rows = [line.split() for line in _read("/proc/self/mounts").splitlines()]
    paths = [
        path
        for _, path, kind, options, *_ in rows
        if kind not in IN_MEMORY and "rw" in options.split(",") and os.access(path, os.W_OK)
    ]
    if not paths:
        return Finding("ok", "nothing on it is writable")
    detail = f"{', '.join(paths)} can be written, to {_size(expected['max_file_size'])} a file"
    return Finding("warning", detail, "lower sandbox.max_file_size; use an image with no VOLUME")


def _network(expected: Expected) -> Finding:
    # Not if_nameindex(), which needs the netlink socket that seccomp refuses.
    interfaces = set(_fields("/proc/net/dev")) - IDLE_TUNNELS
    others = ", ".join(sorted(interfaces - {"lo"}))
    if expected["network"] == "full":
        detail = f"full (interfaces: {others or 'only lo'}): a way around the gate"
        return Finding("warning", detail, "set sandbox.network: none")
    if expected["backend"] == "kubernetes":
        return _pod_network(expected)
    if others:
        return Finding("failed", "there are interfaces besides lo: " + others, ENGINE_CURE)
    if not interfaces:
        return Finding("warning", "cannot be observed: /proc/net/dev lists nothing", OUTSIDE_CURE)
    if expected["network"] == "restricted":
        return Finding("ok", "restricted: no interface but lo; http_request goes through the gate")
    return Finding("ok", "no interface but lo")


def _environment(expected: Expected) -> Finding:
    """Names only: a value may be a secret."""
    named = set(expected["env"])
    if missing := sorted(named - set(os.environ)):
        return Finding("failed", "sandbox.env did not set " + ", ".join(missing), ENGINE_CURE)
    if others := sorted(set(os.environ) - named - OWN_VARIABLES):
        detail = "the image or the runtime also sets " + ", ".join(others)
        return Finding("warning", detail, "check that none of these holds a secret")
    return Finding("ok", "only " + ", ".join(sorted(os.environ)))


def _bridge(call_tool: Callable[..., Any], _: Expected) -> Finding:
    cure = "check that the engine is local, and can bind-mount this machine's folders"
    try:
        call_tool("hatchway doctor: " + os.urandom(8).hex(), {})
    except Exception as error:
        if "no tool" in str(error):
            return Finding("ok", "a call reached the gate, and its refusal came back")
        return Finding("failed", f"{type(error).__name__}: {error}", cure)
    return Finding("failed", "a call to an unknown tool was not refused", cure)


# Limits


def _memory(expected: Expected) -> Finding:
    limit = _cgroup("memory.max", "memory/memory.limit_in_bytes")
    if _is_gvisor():
        # runsc reports its cgroup's limit as the machine's memory, where it could read it.
        total = int(_fields("/proc/meminfo")["MemTotal"].split()[0]) << 10
        limit = str(total) if abs(total - expected["memory"]) < PAGE else ""
    if not limit:
        return _unseen(f"the limit of {_size(expected['memory'])}")
    if not _is_within(limit, expected["memory"]):
        return Finding("failed", f"not limited to {_size(expected['memory'])}", CGROUP_CURE)
    return Finding("ok", "limited to " + _size(int(limit)))


def _swap(expected: Expected) -> Finding:
    alone, with_memory = _cgroup("memory.swap.max"), _cgroup("memory/memory.memsw.limit_in_bytes")
    if alone == "0" or _is_within(with_memory, expected["memory"]):
        return Finding("ok", "none beyond the memory limit")
    if alone or with_memory:
        return Finding("failed", "the program can swap beyond its memory limit", CGROUP_CURE)
    if not _is_gvisor() and _fields("/proc/meminfo").get("SwapTotal") == "0 kB":
        return Finding("ok", "the host has none")
    return _unseen("the ban on swap")


def _cpu(expected: Expected) -> Finding:
    wanted = f"{expected['millicpus'] / 1000:g} CPU"
    words = _cgroup("cpu.max").split() or [
        _cgroup(f"cpu/cpu.cfs_{part}_us", f"cpu,cpuacct/cpu.cfs_{part}_us")
        for part in ("quota", "period")
    ]
    if not all(words):
        return _unseen(f"the limit of {wanted}")
    quota, period = words
    if not _is_within(quota, expected["millicpus"] * int(period) // 1000):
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
        return _errno_of(_fork) == errno.EAGAIN
    finally:
        resource.setrlimit(resource.RLIMIT_NPROC, (soft, hard))


def _processes(expected: Expected) -> Finding:
    wanted = expected["pids"]
    if _is_gvisor() or expected["backend"] == "kubernetes":
        hard = resource.getrlimit(resource.RLIMIT_NPROC)[1]
        how = "which gVisor enforces" if _is_gvisor() else "on a uid that is this pod's own"
        if _is_within(hard, wanted) and _enforces_nproc():
            return Finding("ok", f"limited to {hard} by RLIMIT_NPROC, {how}")
        cure = "update runsc" if _is_gvisor() else ENGINE_CURE
        return Finding("failed", f"not limited to {wanted}", cure)
    limit = _cgroup("pids.max", "pids/pids.max")
    if not limit:
        return _unseen(f"the limit of {wanted}")
    if not _is_within(limit, wanted):
        return Finding("failed", f"not limited to {wanted}", CGROUP_CURE)
    return Finding("ok", f"limited to {limit}")


def _open_files(expected: Expected) -> Finding:
    wanted = expected["open_files"]
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    refusal = _errno_of(lambda: os.close(fcntl.fcntl(0, fcntl.F_DUPFD, wanted)))
    if _is_within(hard, wanted) and refusal:
        return Finding("ok", f"limited to {hard}; one more is refused")
    return Finding("failed", f"not limited to {wanted}", ENGINE_CURE)


def _file_size(expected: Expected) -> Finding:
    wanted = expected["max_file_size"]
    hard = resource.getrlimit(resource.RLIMIT_FSIZE)[1]
    with tempfile.TemporaryFile(dir="/tmp") as file:  # sparse, should the write succeed
        refusal = _errno_of(lambda: os.pwrite(file.fileno(), b"x", wanted))
    if _is_within(hard, wanted) and refusal == errno.EFBIG:
        return Finding("ok", f"limited to {_size(hard)}; one more byte is refused")
    return Finding("failed", f"not limited to {_size(wanted)}", ENGINE_CURE)


def _workspace(expected: Expected) -> Finding:
    with tempfile.TemporaryFile(dir="/workspace", buffering=0) as file:
        file.write(b"x")
    kind = _mount("/workspace")[0]
    if kind != "tmpfs" and not _is_gvisor():
        cure = "point $HATCHWAY_RUNTIME_DIR at a folder on a tmpfs"
        return Finding("failed", f"on {kind or 'the root filesystem'}, not a tmpfs", cure)
    what = "a tmpfs" if kind == "tmpfs" else "a host mount (gVisor hides its type)"
    capacity = _capacity("/workspace")
    if 0 < capacity < expected["workspace"] + PAGE:
        return Finding("ok", f"{what} of {_size(capacity)}, writable")
    return Finding(
        "warning",
        f"{what} with no size of its own, as this user may not mount: the memory limit bounds it",
        "for sandbox.workspace to apply, run Hatchway with the right to mount",
    )


def _scratch(path: str, expected: Expected) -> Finding:
    wanted = expected["tmp"]
    if _mount(path)[0] != "tmpfs":
        return Finding("failed", "not a tmpfs", ENGINE_CURE)
    if 0 < (capacity := _capacity(path)) < wanted + PAGE:
        return Finding("ok", f"a tmpfs of {_size(capacity)}")
    if not _is_gvisor():
        return Finding("failed", f"not limited to {_size(wanted)}", ENGINE_CURE)

    # Some runsc builds enforce a size that they do not report.
    if wanted > expected["memory"] // 4:
        return Finding("warning", "a tmpfs whose size gVisor hides, and too large to try safely")
    with tempfile.TemporaryFile(dir=path) as file:
        refusal = _errno_of(lambda: os.posix_fallocate(file.fileno(), 0, wanted + PAGE))
    if refusal == errno.ENOSPC:
        return Finding("ok", f"a tmpfs that refuses more than {_size(wanted)}")
    detail = "a tmpfs whose size this runsc ignores: the memory limit bounds it"
    return Finding("warning", detail, "update runsc")


def _observe(check: Callable[[Expected], Finding], expected: Expected) -> Finding:
    try:
        return check(expected)
    except Exception as error:
        detail = f"the check itself failed: {type(error).__name__}: {error}"
        return Finding("failed", detail, "try the default image; if it fails too, report a bug")


def probe(expected: Expected, call_tool: Callable[..., Any]) -> list[dict[str, object]]:
    checks: dict[str, Callable[[Expected], Finding]] = {
        "user": _user,
        "read-only root": _root,
        "capabilities": _capabilities,
        "no-new-privileges": _no_new_privileges,
        "seccomp": _seccomp,
        "network": _network,
        "memory": _memory,
        "swap": _swap,
        "cpu": _cpu,
        "processes": _processes,
        "open files": _open_files,
        "file size": _file_size,
        "workspace": _workspace,
        "/tmp": partial(_scratch, "/tmp"),
        "/dev/shm": partial(_scratch, "/dev/shm"),
        "environment": _environment,
        "AppArmor": _apparmor,
        "kernel": _kernel,
        "bridge": partial(_bridge, call_tool),
    }
    if expected["backend"] == "kubernetes":
        checks |= {"first process": _first_process, "node's disk": _node_disk}
    return [{"name": name, **_observe(check, expected)._asdict()} for name, check in checks.items()]
