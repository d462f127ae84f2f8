"""The host's messages, as the container's first process takes them off its standard input."""

from __future__ import annotations

import os

from hatchway_channel import HEADER_SIZE, Channel

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

READ_SIZE = 1 << 16  # more would make malloc map and unmap memory for each read


class Inbox:
    """The runner may be too busy to read, and a message to interrupt it must still be heard."""

    def __init__(self, channel: Channel) -> None:
        """Before the fork: from now on the runner gets its messages through a pipe."""
        self.host = channel.input
        channel.input, self.runner = os.pipe()
        self.received = bytearray()
        self.handlers: dict[int, Callable[[bytearray], None]] = {}

    def leave(self) -> None:
        """In the runner, which must not hold what is the first process's."""
        os.close(self.host)
        os.close(self.runner)

    def receive(self) -> bool:
        """Deals with what has come. False if the host has gone."""
        is_open = self._read()
        while message := self._take():
            self._handle(message)
        return is_open

    def wait_for(self, kind: bytes) -> bytes:
        """For a handler that needs what follows: gives the body of the next message of a kind."""
        while True:
            message = self._take()
            if message.startswith(kind):
                return bytes(memoryview(message)[HEADER_SIZE:])
            if message:
                self._handle(message)
            elif not self._read():
                os._exit(0)  # the host has gone

    def _read(self) -> bool:
        data = os.read(self.host, READ_SIZE)
        self.received += data
        return bool(data)

    def _take(self) -> bytearray:
        """The next message; empty until all of it has come."""
        end = HEADER_SIZE + int.from_bytes(self.received[1:HEADER_SIZE], "big")
        if len(self.received) < end:
            return bytearray()
        message = self.received[:end]
        del self.received[:end]
        return message

    def _handle(self, message: bytearray) -> None:
        self.handlers.get(message[0], self._pass_on)(message)

    def _pass_on(self, message: bytearray) -> None:
        rest = memoryview(message)
        try:
            while rest:
                rest = rest[os.write(self.runner, rest) :]
        except BrokenPipeError:
            pass  # its death is about to be reported
