"""The guest's side of the `socket` transport; docs/bridge.md has the protocol."""

from __future__ import annotations

import _socket
import os
import sys
from _thread import allocate_lock

import hatchway_stream

TYPE_CHECKING = False
if TYPE_CHECKING:
    from hatchway_channel import Channel

PACKET_SIZE = 1 << 15
DESCRIPTOR_SIZE = 4


def obtain(channel: Channel) -> int:
    """Under gVisor the host sends our end on standard input. Otherwise we send it the other."""
    handover = channel.setup["handover"]
    via = _socket.socket(fileno=handover or os.dup(channel.input))
    if handover:
        ours, theirs = _socket.socketpair(_socket.AF_UNIX, _socket.SOCK_SEQPACKET)
        number = theirs.fileno().to_bytes(DESCRIPTOR_SIZE, sys.byteorder)
        via.sendmsg([b"S"], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, number)])
        theirs.close()
        fd = ours.detach()
    else:
        ((_, _, number),) = via.recvmsg(1, _socket.CMSG_SPACE(DESCRIPTOR_SIZE))[1]
        fd = int.from_bytes(number, sys.byteorder)
        os.set_inheritable(fd, False)
        os.set_blocking(fd, True)
    via.close()
    return fd


class Client:
    """Made before any program runs, so that it sees every fork."""

    def __init__(self, channel: Channel) -> None:
        self.fd = channel.socket
        self.largest = min(PACKET_SIZE, channel.setup["max_message"])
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
            os.write(self.fd, request)
            parts = [os.read(self.fd, PACKET_SIZE)]
            while not parts[-1].endswith(b"\n"):
                if not parts[-1]:
                    raise ConnectionResetError("the bridge has gone")
                parts.append(os.read(self.fd, PACKET_SIZE))
        except BaseException:
            self._abandon()
            raise
        self.in_use.release()
        return b"".join(parts)

    def _abandon(self) -> None:
        """The answer may yet come. No later call must take it, nor the host wait to send it."""
        try:
            socket = _socket.socket(fileno=self.fd)
            try:
                socket.shutdown(_socket.SHUT_RDWR)
            finally:
                socket.close()
        except OSError:
            pass
