"""The guest's side of the `socket` transport; the host's socket.c has the protocol."""

from __future__ import annotations

import _socket
import os
import sys
from _thread import allocate_lock

import hatchway_stream

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from hatchway_channel import Channel

# With its header, this fits in one frame.
LARGEST_REQUEST = 4000
DESCRIPTOR_SIZE = 4
GO_AHEAD = b"{}\n"


def obtain(channel: Channel) -> tuple[int, ...]:
    """The pipe for requests, and that for responses. Under gVisor they are sent."""
    pipes: tuple[int, ...] = (3, 4)
    if not channel.setup["inherits"]:
        via = _socket.socket(fileno=os.dup(channel.input))
        ((_, _, numbers),) = via.recvmsg(1, _socket.CMSG_SPACE(2 * DESCRIPTOR_SIZE))[1]
        via.close()
        parts = numbers[:DESCRIPTOR_SIZE], numbers[DESCRIPTOR_SIZE:]
        pipes = tuple(int.from_bytes(part, sys.byteorder) for part in parts)
    for fd in pipes:
        os.set_inheritable(fd, False)
        os.set_blocking(fd, True)
    return pipes


class Client:
    """Made before any program runs, so that it sees every fork."""

    def __init__(self, channel: Channel) -> None:
        self.requests, self.responses = channel.pipes
        self.largest = min(LARGEST_REQUEST, channel.setup["max_message"])
        self.send_frame = channel.send_frame
        self.in_use = allocate_lock()
        self.relayed = hatchway_stream.Client(channel).exchange
        os.register_at_fork(after_in_child=self._leave)

    def _leave(self) -> None:
        self.largest = 0

    def exchange(self, request: bytes) -> bytes:
        """Sends a JSON object and returns the host's answer. Safe in any thread or process."""
        if len(request) > self.largest or not self.in_use.acquire(blocking=False):
            return self.relayed(request)
        try:
            self.send_frame(b"Q", request, self.requests)
            response = self._read_line()
        except BaseException:
            self._abandon()
            raise
        self.in_use.release()
        return response

    def pipe(self, request: bytes, parts: Iterable[bytes]) -> bytes:
        """The same for a request that bare bytes follow. Gives nothing if the pipe is in use."""
        if len(request) > self.largest or not self.in_use.acquire(blocking=False):
            return b""
        self.send_frame(b"Q", request, self.requests)
        response = self._read_line()
        if response == GO_AHEAD:
            for part in parts:
                while part:
                    part = part[os.write(self.requests, part) :]
            response = self._read_line()
        self.in_use.release()  # not after a failure: a request would be taken for data
        return response

    def _read_line(self) -> bytes:
        parts = [os.read(self.responses, hatchway_stream.READ_SIZE)]
        while not parts[-1].endswith(b"\n"):
            if not parts[-1]:
                raise ConnectionResetError("the bridge has gone")
            parts.append(os.read(self.responses, hatchway_stream.READ_SIZE))
        return b"".join(parts)

    def _abandon(self) -> None:
        """The answer may yet come, so the pipes stay in use. The host must not wait to send it."""
        try:  # noqa: SIM105
            self.send_frame(b"Q", b"", self.requests)
        except OSError:
            pass
