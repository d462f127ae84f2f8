"""The container's first process. It outlives the program, to reap it and to report how it died."""

from __future__ import annotations

import os
import select

import hatchway_runner
from hatchway_channel import HEADER_SIZE, Channel
from hatchway_inbox import Inbox

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from hatchway_relay import Relay

PROTOCOL = 1
PROOF = "/workspace/.hatch/requests/.proof"
RESPONSES = "/workspace/.hatch/responses"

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


def _ran_out() -> bool:
    """Whether the kernel has killed for memory here. A cluster tells only of a whole pod's end."""
    for name in "memory.events", "memory/memory.oom_control":
        try:
            with open("/sys/fs/cgroup/" + name, "rb") as file:
                words = file.read().split()
            return int(words[words.index(b"oom_kill") + 1]) > 0
        except (OSError, ValueError):
            continue
    return False


def _serve_until(inbox: Inbox, wake: int) -> bool:
    """Returns True once `wake` is readable, and False if the host has gone."""
    while wake not in select.select([wake, inbox.host], [], [])[0]:
        if not inbox.receive():
            return False
    return True


def _transfer_files(channel: Channel, inbox: Inbox, order: bytearray) -> None:
    from hatchway_transfer import carry_out

    carry_out(bytes(order[HEADER_SIZE:]), channel, lambda: inbox.wait_for(b"D"))


def _supervise(channel: Channel, inbox: Inbox, runner: int, relay: Relay | None) -> None:
    for fd in channel.input, *channel.pipes:
        os.close(fd)
    inbox.handlers[ord("I")] = lambda _: os.kill(runner, _signal.SIGINT)
    inbox.handlers[ord("F")] = lambda order: _transfer_files(channel, inbox, order)
    wake, waker = os.pipe2(os.O_NONBLOCK)
    _signal.set_wakeup_fd(waker, warn_on_full_buffer=False)
    _signal.signal(_signal.SIGCHLD, lambda *_: None)
    _signal.signal(_signal.SIGINT, _signal.SIG_IGN)
    while (code := _reap(runner)) is None:
        if not (relay.serve_until(wake) if relay else _serve_until(inbox, wake)):
            return
        os.read(wake, 4096)
    channel.send({"type": "flushed"}, channel.stderr)
    channel.send({"type": "exit", "code": code, "oom": code == -_signal.SIGKILL and _ran_out()})
    while relay and inbox.receive():  # the workspace would go with the container
        pass


def _sees_proof() -> bool:
    """Looks in both ways that a call does, since a runtime may cache either."""
    return os.path.exists(RESPONSES + "/.proof") & (".proof" in os.listdir(RESPONSES))


def _open_transport(channel: Channel, inbox: Inbox) -> Relay | None:
    if channel.setup["transport"] != "files":
        import hatchway_relay

        return hatchway_relay.Relay(channel, inbox)
    looked = PROOF + "-looked"
    inbox.handlers[ord("L")] = lambda _: os.rename(looked, f"{PROOF}-{_sees_proof():d}")
    try:
        _sees_proof()
        os.rename(PROOF, looked)
    except OSError:
        pass  # the host will see that it is still there
    return None


def main(compile_runner: Callable[[], bytes]) -> None:
    channel = Channel()
    if channel.setup["protocol"] != PROTOCOL:
        raise SystemExit("the host speaks another version of the bridge protocol")
    if channel.setup["transport"] == "socket":
        from hatchway_socket import obtain

        channel.pipes = obtain(channel)
    if channel.setup["bytecode"]:
        from binascii import b2a_base64

        channel.send({"bytecode": b2a_base64(compile_runner(), newline=False).decode()})
    if channel.setup["seccomp"]:
        from hatchway_seccomp import install

        install(channel.setup["seccomp"])
    inbox = Inbox(channel)
    relay = _open_transport(channel, inbox)
    runner = os.fork()
    if runner == 0:
        inbox.leave()
        if relay:
            relay.leave()
        hatchway_runner.serve(channel)
    _supervise(channel, inbox, runner, relay)
    os._exit(0)
