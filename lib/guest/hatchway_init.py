"""The container's first process. It outlives the program, to reap it and to report how it died."""

from __future__ import annotations

import os
import select

import hatchway_runner
from hatchway_channel import Channel

PROTOCOL = 1

# `signal` would import `enum`.
_signal = __import__("_signal")


def _reap(runner: int) -> int | None:
    """Collects every dead child, and gives the runner's exit code if it is among them."""
    while True:
        pid, status = os.waitpid(-1, os.WNOHANG)
        if pid == 0:
            return None
        if pid == runner:
            return os.waitstatus_to_exitcode(status)


def _supervise(channel: Channel, runner: int) -> None:
    wake, waker = os.pipe2(os.O_NONBLOCK)
    _signal.set_wakeup_fd(waker, warn_on_full_buffer=False)
    _signal.signal(_signal.SIGCHLD, lambda *_: None)
    _signal.signal(_signal.SIGINT, _signal.SIG_IGN)
    poller = select.poll()
    poller.register(wake, select.POLLIN)
    poller.register(channel.input, select.POLLHUP)  # the runner does the reading
    while (code := _reap(runner)) is None:
        if any(fd == channel.input for fd, _ in poller.poll()):
            return
        os.read(wake, 4096)
    channel.send({"type": "flushed"}, channel.stderr)
    channel.send({"type": "exit", "code": code})


def main() -> None:
    channel = Channel()
    if channel.setup["protocol"] != PROTOCOL:
        raise SystemExit("the host speaks another version of the bridge protocol")
    if channel.setup["seccomp"]:
        from hatchway_seccomp import install

        install(channel.setup["seccomp"])
    runner = os.fork()
    if runner == 0:
        hatchway_runner.serve(channel)
    _supervise(channel, runner)
    os._exit(0)
