"""Installs the host's seccomp filter, where the runtime will not."""

from __future__ import annotations

import binascii
import os

try:
    import ctypes
except ImportError:
    raise SystemExit(
        "its Python has no ctypes, with which to install the seccomp filter; "
        "use another image, or register runsc with --oci-seccomp"
    ) from None

PR_SET_NO_NEW_PRIVS = 38
SECCOMP_SET_MODE_FILTER = 1
SECCOMP_FILTER_FLAG_TSYNC = 1
SYS_SECCOMP = {"x86_64": 317, "aarch64": 277}
INSTRUCTION_SIZE = 8


class _Program(ctypes.Structure):
    _fields_ = (("length", ctypes.c_ushort), ("instructions", ctypes.c_char_p))


def install(encoded: str) -> None:
    code = binascii.a2b_base64(encoded)
    program = _Program(len(code) // INSTRUCTION_SIZE, code)
    libc = ctypes.CDLL(None, use_errno=True)
    word = ctypes.c_long
    if libc.prctl(PR_SET_NO_NEW_PRIVS, word(1), word(0), word(0), word(0)) or libc.syscall(
        word(SYS_SECCOMP[os.uname().machine]),
        word(SECCOMP_SET_MODE_FILTER),
        word(SECCOMP_FILTER_FLAG_TSYNC),
        ctypes.byref(program),
    ):
        raise SystemExit("the seccomp filter was refused: " + os.strerror(ctypes.get_errno()))
