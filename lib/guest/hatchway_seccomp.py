"""Installs the host's seccomp filter, where the runtime will not.

This is on the path of every start under gVisor, where importing all of `ctypes` costs ten times as
much as the filter itself, so it uses only the extension module beneath it.
"""

from __future__ import annotations

import os
import sys

try:
    _ctypes = __import__("_ctypes")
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

_Pointer = type("Pointer", (_ctypes._SimpleCData,), {"_type_": "z"})


def _call(function: str, *arguments: object) -> None:
    if _ctypes.call_function(_ctypes.dlsym(_ctypes.dlopen(None), function), arguments) != 0:
        raise SystemExit("the sandbox's kernel refused the seccomp filter")


def install(hexadecimal: str) -> None:
    code = bytes.fromhex(hexadecimal)
    length = (len(code) // INSTRUCTION_SIZE).to_bytes(2, sys.byteorder)
    sock_fprog = length + bytes(6) + bytes(_Pointer(code))
    _call("prctl", PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    number = SYS_SECCOMP[os.uname().machine]
    _call("syscall", number, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, sock_fprog)
