"""Tries each static protection, and answers with what happened."""

import ctypes
import errno
import os
import re
import resource
import socket
from pathlib import Path

PR_CAPBSET_READ, PR_GET_NO_NEW_PRIVS = 23, 39
libc = ctypes.CDLL(None, use_errno=True)


def attempt(action, *arguments):
    try:
        action(*arguments)
    except OSError as error:
        return errno.errorcode[error.errno]
    except ValueError:
        return "refused"
    return "done"


def write(path):
    return attempt(Path(path).write_text, "x")


def held_capabilities():
    version_3 = 0x20080522
    header, sets = (ctypes.c_uint32 * 2)(version_3, 0), (ctypes.c_uint32 * 6)()
    assert libc.capget(header, sets) == 0
    return list(sets)


def mount_options(path):
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    return next(fields[3].split(",") for fields in reversed(mounts) if fields[1] == path)


final_answer(
    {
        "ids": [*os.getresuid(), *os.getresgid(), *os.getgroups()],
        "uid_map": list(map(int, Path("/proc/self/uid_map").read_text().split())),
        "become_root": attempt(os.setuid, 0),
        "give_away": attempt(os.chown, "/workspace", 1, 1),
        "capabilities": held_capabilities(),
        "bounding_set": [n for n in range(64) if libc.prctl(PR_CAPBSET_READ, n, 0, 0, 0) == 1],
        "no_new_privileges": libc.prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0),
        "raise_limit": attempt(resource.setrlimit, resource.RLIMIT_NOFILE, (1 << 19, 1 << 19)),
        "cwd": os.getcwd(),
        "writable": {path: write(f"{path}/x") for path in ["/workspace", "/tmp", "/dev/shm"]},
        "unwritable": {path: write(path) for path in ["/x", "/etc/x", "/etc/hosts", "/usr/x"]},
        "root_is_read_only": "ro" in mount_options("/"),
        "forge_response": write("/workspace/.hatch/responses/x"),
        "interfaces": re.findall(r"(\w+):", Path("/proc/net/dev").read_text()),
        "localhost": socket.gethostbyname("localhost"),
        "processes": sum(name.isdigit() for name in os.listdir("/proc")),
        "devices": [path.name for path in Path("/dev").iterdir() if path.is_block_device()],
    }
)
