"""Applies what a pod spec cannot, then becomes the guest. Short, as it travels in a URL."""

import ctypes
import json
import os
import resource
import socket
import struct
import sys
import time


def read(size: int) -> bytes:
    data = b""
    while len(data) < size:
        data += os.read(0, size - len(data)) or sys.exit(1)
    return data


def meet_keeper() -> None:
    with socket.socket(socket.AF_UNIX) as keeper:
        while keeper.connect_ex("\0hatchway-keeper"):
            time.sleep(0.005)
        keeper.sendall(b"%d" % os.getpid())
        keeper.recv(1)
    try:
        os.open("/proc/1/mem", os.O_RDWR)
    except OSError:
        return
    sys.exit("its first process is within the program's reach; use another runtime")


def install(code: bytes) -> None:
    buffer = ctypes.create_string_buffer(code)
    program = struct.pack("HP", len(code) // 8, ctypes.addressof(buffer))
    prctl = ctypes.CDLL(None).prctl
    # PR_SET_NO_NEW_PRIVS, then PR_SET_SECCOMP
    if prctl(38, 1, 0, 0, 0) or prctl(22, 2, program, 0, 0):
        sys.exit("the node's kernel refused the seccomp filter")


order = json.loads(read(int.from_bytes(read(4), "big")))
meet_keeper()
for name, limit in order["limits"].items():
    try:
        resource.setrlimit(getattr(resource, name), (limit, limit))
    except (OSError, ValueError):
        sys.exit(f"the node does not allow {name} to be {limit}; lower that setting")
for code in order["filters"].get(os.uname().machine) or sys.exit("no filter fits the node's CPU"):
    install(bytes.fromhex(code))
env = {k: v for k, v in os.environ.items() if not k.startswith("KUBERNETES_")}
env.update(entry.split("=", 1) for entry in order["env"])
os.execve(sys.executable, [sys.executable, *order["arguments"]], env)
