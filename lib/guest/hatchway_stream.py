"""A caller's side of the `stream` transport: a line to the relay, and a line back."""

from __future__ import annotations

import _socket
import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from hatchway_channel import Channel

# Abstract, so that nothing a program does to its files can remove it.
ADDRESS = "\0hatchway"
READ_SIZE = 1 << 16
ASK_FOR_NAME = b"?"
# With its name, it fits in one frame, which no death or other writer can tear.
LARGEST_DIRECT_REQUEST = 4000


class Connection:
    def __init__(self) -> None:
        self.socket = _socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM)
        self.socket.settimeout(None)  # whatever default the program has set
        self.socket.connect(ADDRESS)
        self.uses = 0
        self.name = b""

    def ask(self, line: bytes) -> bytes:
        self.socket.sendall(line + b"\n")
        return self.read_line()

    def read_line(self) -> bytes:
        parts = [self.socket.recv(READ_SIZE)]
        while not parts[-1].endswith(b"\n"):
            if not parts[-1]:
                raise ConnectionResetError("the bridge has gone")
            parts.append(self.socket.recv(READ_SIZE))
        return b"".join(parts)


class Client:
    def __init__(self, channel: Channel) -> None:
        self.channel = channel
        self.idle: list[Connection] = []
        os.register_at_fork(after_in_child=self.idle.clear)

    def exchange(self, request: bytes) -> bytes:
        """Sends a JSON object and returns the host's answer. Safe in any thread or process."""
        try:
            connection = self.idle.pop()
        except IndexError:
            connection = Connection()
        connection.uses += 1
        # A name costs a round trip, and saves half of one on each call.
        if connection.uses == 2 and self.channel.stdout >= 0:
            connection.name = connection.ask(ASK_FOR_NAME).strip()
        if connection.name and len(request) <= LARGEST_DIRECT_REQUEST:
            self.channel.send_frame(b"Q", connection.name + b" " + request)
            response = connection.read_line()
        else:
            response = connection.ask(request)
        self.idle.append(connection)
        return response
