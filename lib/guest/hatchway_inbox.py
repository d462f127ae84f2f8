"""The host's messages, as the container's first process takes them off its standard input."""

from __future__ import annotations

import os

from hatchway_channel import HEADER_SIZE, Channel

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

READ_SIZE = 1 << 18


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
        data = os.read(self.host, READ_SIZE)
        received = self.received
        received += data
        while len(received) >= HEADER_SIZE:
            end = HEADER_SIZE + int.from_bytes(received[1:HEADER_SIZE], "big")
            if len(received) < end:
                break
            self.handlers.get(received[0], self._pass_on)(received[:end])
            del received[:end]
        return bool(data)

    def _pass_on(self, message: bytearray) -> None:
        rest = memoryview(message)
        try:
            while rest:
                rest = rest[os.write(self.runner, rest) :]
        except BrokenPipeError:
            pass  # its death is about to be reported
