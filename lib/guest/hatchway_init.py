"""The container's first process. It outlives the program, to reap it and to report how it died."""

from __future__ import annotations

import os
import select

import hatchway_runner
from hatchway_channel import Channel

TYPE_CHECKING = False
if TYPE_CHECKING:
    from hatchway_relay import Relay

PROTOCOL = 1
PROOF = "/workspace/.hatch/requests/.proof"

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


def _wait(channel: Channel, wake: int) -> bool:
    """Returns True once `wake` is readable, and False if the host has gone."""
    poller = select.poll()
    poller.register(wake, select.POLLIN)
    poller.register(channel.input, select.POLLHUP)  # the runner does the reading
    return all(fd == wake for fd, _ in poller.poll())


def _supervise(channel: Channel, runner: int, relay: Relay | None) -> None:
    wake, waker = os.pipe2(os.O_NONBLOCK)
    _signal.set_wakeup_fd(waker, warn_on_full_buffer=False)
    _signal.signal(_signal.SIGCHLD, lambda *_: None)
    _signal.signal(_signal.SIGINT, _signal.SIG_IGN)
    while (code := _reap(runner)) is None:
        if not (relay.serve_until(wake) if relay else _wait(channel, wake)):
            return
        os.read(wake, 4096)
    channel.send({"type": "flushed"}, channel.stderr)
    channel.send({"type": "exit", "code": code})


def _open_transport(channel: Channel) -> Relay | None:
    if channel.setup["transport"] == "stream":
        import hatchway_relay

        return hatchway_relay.Relay(channel)
    try:  # noqa: SIM105
        os.unlink(PROOF)
    except OSError:
        pass  # the host will see that it is still there
    return None


def main() -> None:
    channel = Channel()
    if channel.setup["protocol"] != PROTOCOL:
        raise SystemExit("the host speaks another version of the bridge protocol")
    if channel.setup["seccomp"]:
        from hatchway_seccomp import install

        install(channel.setup["seccomp"])
    relay = _open_transport(channel)
    runner = os.fork()
    if runner == 0:
        if relay:
            relay.leave()
        hatchway_runner.serve(channel)
    _supervise(channel, runner, relay)
    os._exit(0)
