"""A caller's side of the `stream` transport: a line to the relay, and a line back."""

from __future__ import annotations

import _socket
import os

# Abstract, so that nothing a program does to its files can remove it.
ADDRESS = "\0hatchway"
READ_SIZE = 1 << 16


class Client:
    def __init__(self) -> None:
        self.idle: list[_socket.socket] = []
        os.register_at_fork(after_in_child=self.idle.clear)

    def exchange(self, request: bytes) -> bytes:
        """Sends a JSON object and returns the host's answer. Safe in any thread or process."""
        try:
            connection = self.idle.pop()
        except IndexError:
            connection = _socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM)
            connection.settimeout(None)  # whatever default the program has set
            connection.connect(ADDRESS)
        connection.sendall(request + b"\n")
        parts = [connection.recv(READ_SIZE)]
        while not parts[-1].endswith(b"\n"):
            if not parts[-1]:
                raise ConnectionResetError("the bridge has gone")
            parts.append(connection.recv(READ_SIZE))
        self.idle.append(connection)
        return b"".join(parts)
