"""The `stream` transport, in the container's first process; see the host's stream.c.

Every caller talks to this one relay, so no thread or process that dies halfway can tear the stream.
"""

from __future__ import annotations

import _socket
import os
import select

from hatchway_channel import HEADER_SIZE, Channel
from hatchway_inbox import Inbox
from hatchway_stream import ADDRESS, ASK_FOR_NAME, READ_SIZE

# The host refuses what goes beyond its own allowance, so callers wait here instead.
CALLS_IN_FLIGHT = 64
MESSAGES_IN_FLIGHT = 4
NAMED_CALLERS = 64


class Caller:
    def __init__(self, fd: int) -> None:
        self.fd = fd
        self.name = b""
        self.request = bytearray()
        self.response = memoryview(b"")


class Relay:
    def __init__(self, channel: Channel, inbox: Inbox) -> None:
        self.channel = channel
        self.limit = channel.setup["max_message"]
        self.inbox = inbox
        inbox.handlers[ord("R")] = self._deliver
        self.listener = _socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM)
        self.listener.bind(ADDRESS)
        self.listener.listen(1024)
        self.poller = select.poll()
        self.callers: dict[int, Caller] = {}
        self.named: dict[bytes, Caller] = {}  # these send small requests to the host themselves
        self.waiting: list[Caller] = []
        self.in_flight: dict[bytes, tuple[Caller, int]] = {}
        self.bytes_in_flight = 0
        self.serial = 0

    def leave(self) -> None:
        """In the runner, which must not hold what is the relay's."""
        self.listener.close()

    def serve_until(self, wake: int) -> bool:
        """Returns True once `wake` is readable, and False if the host has gone."""
        for fd in (wake, self.inbox.host, self.listener.fileno()):
            self.poller.register(fd, select.POLLIN)
        while True:
            for fd, _ in self.poller.poll():
                if fd == self.inbox.host:
                    if not self.inbox.receive():
                        return False
                elif fd in self.callers:
                    self._attend(self.callers[fd])
                elif fd == wake:
                    return True
                elif fd == self.listener.fileno():
                    self._accept()
            self._forward()

    def _accept(self) -> None:
        try:
            fd = self.listener._accept()[0]  # type: ignore[attr-defined]
        except OSError:  # out of descriptors, until a caller leaves
            self.poller.modify(self.listener.fileno(), 0)
            return
        os.set_blocking(fd, False)
        self.callers[fd] = Caller(fd)
        self.poller.register(fd, select.POLLIN)

    def _attend(self, caller: Caller) -> None:
        try:
            if caller.response:
                caller.response = caller.response[os.write(caller.fd, caller.response) :]
            elif not self._read_request(caller):
                return
        except BlockingIOError:
            pass
        except OSError:
            self._dismiss(caller)
            return
        self.poller.register(caller.fd, select.POLLOUT if caller.response else select.POLLIN)

    def _read_request(self, caller: Caller) -> bool:
        """Returns False once it is the host's turn."""
        data = os.read(caller.fd, READ_SIZE)
        if not data:
            raise ConnectionResetError
        whole = data.endswith(b"\n")
        # One byte too many is enough for the host to refuse it.
        caller.request += data[: min(len(data) - whole, self.limit + 1 - len(caller.request))]
        if whole and caller.request == ASK_FOR_NAME:
            self._name(caller)
            return True
        if whole:
            self.poller.unregister(caller.fd)
            self.waiting.append(caller)
        return not whole

    def _name(self, caller: Caller) -> None:
        if not caller.name and len(self.named) < NAMED_CALLERS:
            self.serial += 1
            caller.name = b"%d" % self.serial
            self.named[caller.name] = caller
        caller.request = bytearray()
        caller.response = memoryview(caller.name + b"\n")

    def _dismiss(self, caller: Caller) -> None:
        self.named.pop(caller.name, None)
        del self.callers[caller.fd]
        self.poller.register(caller.fd)
        self.poller.unregister(caller.fd)
        os.close(caller.fd)
        self.poller.modify(self.listener.fileno(), select.POLLIN)

    def _forward(self) -> None:
        while self.waiting and len(self.in_flight) < CALLS_IN_FLIGHT:
            size = len(self.waiting[0].request)
            if self.bytes_in_flight + size > MESSAGES_IN_FLIGHT * self.limit:
                return
            caller = self.waiting.pop(0)
            self.serial += 1
            name = b"%d" % self.serial
            self.in_flight[name] = caller, size
            self.bytes_in_flight += size
            self.channel.send_text(name + b" " + caller.request, kind=b"Q")
            caller.request = bytearray()

    def _deliver(self, message: bytearray) -> None:
        space = message.index(b" ", HEADER_SIZE)
        name = bytes(message[HEADER_SIZE:space])
        caller = self.named.get(name)
        if name in self.in_flight:
            caller, size = self.in_flight.pop(name)
            self.bytes_in_flight -= size
        if caller and self.callers.get(caller.fd) is caller:  # else gone, or a frame was forged
            caller.response = memoryview(message)[space + 1 :]
            self._attend(caller)
