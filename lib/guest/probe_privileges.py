"""The probe's checks of who the program is, and what it may ask of the kernel."""

from __future__ import annotations

import errno
import os
import socket
import stat
import tempfile
from collections.abc import Callable

from probe_observe import (
    ENGINE_CURE,
    Expected,
    Finding,
    call_libc,
    errno_of,
    is_gvisor,
    mount_at,
    read_fields,
    read_first,
)

PR_GET_NO_NEW_PRIVS = 39


def check_user(_: Expected) -> Finding:
    mapping = read_first("/proc/self/uid_map").split()
    if os.getresuid() == (0, 0, 0) and mapping[::2] == ["0", "1"] and mapping[1] != "0":
        return Finding("ok", f"uid 0 of its own namespace, which on the host is uid {mapping[1]}")
    if 0 in os.getresuid():
        return Finding("failed", "the program runs as root", ENGINE_CURE)
    return Finding("ok", f"uid {os.getuid()}, gid {os.getgid()}: not root")


def check_root(_: Expected) -> Finding:
    refusal = errno_of(lambda: os.mkdir("/.hatchway-probe"))
    # gVisor checks permissions first, and a refusal on those grounds says nothing of the mount.
    if refusal == errno.EROFS or (refusal and "ro" in mount_at("/")[1]):
        return Finding("ok", "/ is mounted read-only, and a write to it is refused")
    return Finding("failed", "/ is not mounted read-only", ENGINE_CURE)


def check_capabilities(_: Expected) -> Finding:
    status = read_fields("/proc/self/status")
    held = [name for name in ("CapInh", "CapPrm", "CapEff", "CapBnd") if int(status[name], 16)]
    if held:
        return Finding("failed", "not empty: " + ", ".join(held), ENGINE_CURE)
    return Finding("ok", "none held, and none to be gained")


def check_no_new_privileges(_: Expected) -> Finding:
    try:
        flag = str(call_libc("prctl", PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0))
    except ImportError:
        flag = read_fields("/proc/self/status").get("NoNewPrivs", "")
    if not flag:
        return Finding("warning", "cannot be observed without ctypes", "use an image that has it")
    if flag != "1":
        return Finding("failed", "a setuid program could gain privileges", ENGINE_CURE)
    return Finding("ok", "set: a setuid program gains nothing")


def _make_node() -> None:
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        os.mknod(folder + "/node", stat.S_IFREG | 0o600)


def check_seccomp(_: Expected) -> Finding:
    # Each is harmless and needs no privilege, so only a filter can refuse it.
    attempts: dict[str, Callable[[], object]] = {
        "a netlink socket": lambda: socket.socket(socket.AF_NETLINK, socket.SOCK_RAW).close(),
        "mknod of a plain file": _make_node,
        "unshare(0)": lambda: call_libc("unshare", 0),
    }
    refused: list[str] = []
    allowed: list[str] = []
    for name, attempt in attempts.items():
        try:
            (refused if errno_of(attempt) else allowed).append(name)
        except ImportError:
            continue
    if not allowed:
        return Finding("ok", "refuses " + ", ".join(refused))
    cure = "remove sandbox.seccomp_profile, to use the built-in allowlist"
    if refused or read_fields("/proc/self/status").get("Seccomp") == "2":
        return Finding("warning", "a filter is in force, but allows " + ", ".join(allowed), cure)
    return Finding("failed", "no filter is evident: it allows " + ", ".join(allowed), cure)


def check_apparmor(expected: Expected) -> Finding:
    label = read_first("/proc/self/attr/apparmor/current", "/proc/self/attr/current")
    if label.endswith("(enforce)"):
        return Finding("ok", "confined by " + label)
    if is_gvisor():
        return Finding("warning", "does not apply inside gVisor, whose own kernel confines instead")
    if label.endswith("(complain)"):
        return Finding("warning", label + " only logs", "optional: enforce it, with aa-enforce")
    if label.endswith("(mixed)"):
        detail = f"under {label}, of which the kernel does not show which are enforced"
        return Finding("warning", detail, "optional: look the profile up with aa-status")
    if read_first("/sys/module/apparmor/parameters/enabled") != "Y":
        cure = "optional: enable AppArmor in the host's kernel, unless it uses SELinux instead"
        return Finding("warning", "no profile is enforced: the kernel has AppArmor off", cure)
    if expected["backend"] in ("oci", "kubernetes"):
        cure = "optional: load a profile on the host, and name it in sandbox.apparmor_profile"
        return Finding("warning", "AppArmor is on, but no profile is applied by default", cure)
    if read_first("/proc/self/uid_map").split()[:2] != ["0", "0"]:
        return Finding("warning", "AppArmor is on, but a rootless engine cannot load a profile")
    cure = "optional: install apparmor_parser and restart the engine"
    return Finding("warning", "AppArmor is on, but the engine applies no profile", cure)


def check_kernel(expected: Expected) -> Finding:
    if is_gvisor():
        return Finding("ok", "gVisor: system calls do not reach the host's kernel directly")
    detail = f"Linux {os.uname().release}, shared with the host"
    if expected["backend"] == "gvisor":
        return Finding("failed", detail, "point sandbox.runtime at gVisor's runsc")
    if expected["backend"] == "kubernetes":
        return Finding("ok", detail + "; a runtime_class can give the program its own")
    if expected["backend"] == "oci":
        return Finding("ok", detail + "; sandbox.runtime: runsc gives the program its own")
    return Finding("ok", detail + "; --backend gvisor gives the program its own")
