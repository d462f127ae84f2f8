"""Two ways to make calls that the seccomp profile must refuse. Both give each call's errno."""

import ctypes
import errno
import os
import platform
import signal
import socket

CLONE_NEWUSER = 0x10000000
libc = ctypes.CDLL(None, use_errno=True)
zeros = ctypes.create_string_buffer(256)

# Name: number on x86-64, number on arm64, arguments. Most need no privilege, so that only the
# filter stands between them and success.
CALLS = {
    "ptrace": (101, 117, [0, 0, 0, 0]),
    "process_vm_readv": (310, 270, [os.getpid(), 0, 0, 0, 0, 0]),
    "unshare": (272, 97, [CLONE_NEWUSER]),
    "clone": (56, 220, [CLONE_NEWUSER | signal.SIGCHLD, 0, 0, 0, 0]),
    "setns": (308, 268, [-1, 0]),
    "mount": (165, 40, [0, 0, 0, 0, 0]),
    "bpf": (321, 280, [-1, zeros, 8]),
    "io_uring_setup": (425, 425, [1, zeros]),
    "keyctl": (250, 219, [0, -2, 1]),
    "perf_event_open": (298, 241, [zeros, 0, -1, -1, 0]),
    "userfaultfd": (323, 282, [1]),
    "AF_PACKET": (41, 198, [socket.AF_PACKET, socket.SOCK_RAW, 0]),
    "AF_ALG": (41, 198, [socket.AF_ALG, socket.SOCK_SEQPACKET, 0]),
    "AF_VSOCK": (41, 198, [socket.AF_VSOCK, socket.SOCK_STREAM, 0]),
}


def attempt(x86_64, arm64, arguments):
    """In a child, which also shows that the filter is inherited."""
    child = os.fork()
    if child == 0:
        number = x86_64 if platform.machine() == "x86_64" else arm64
        words = [ctypes.c_long(a) if isinstance(a, int) else a for a in [number, *arguments]]
        os._exit(ctypes.get_errno() if libc.syscall(*words) == -1 else 0)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    return errno.errorcode[code] if code else "done"


def in_earnest():
    return {name: attempt(*call) for name, call in CALLS.items()}


def with_nonsense(numbers):
    """Every argument is -1, so that a call does nothing even if it gets through."""
    arguments = [ctypes.c_long(-1)] * 6
    return [
        errno.errorcode[ctypes.get_errno()]
        if libc.syscall(ctypes.c_long(number), *arguments) == -1
        else "done"
        for number in numbers
    ]
