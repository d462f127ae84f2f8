"""Control messages over the container's standard streams; the host's channel.h has the format."""

from __future__ import annotations

import os
import select

import hatchway_wire as wire

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# A pipe never mixes a write of this size with another's.
FRAME_SIZE = 4096
FRAME_OVERHEAD = 4
HEADER_SIZE = 5


def _read(fd: int, size: int) -> bytes:
    parts = []
    while size:
        part = os.read(fd, min(size, 1 << 20))
        if not part:
            os._exit(0)  # the host has gone
        parts.append(part)
        size -= len(part)
    return b"".join(parts)


class Channel:
    """Keeps the real streams to itself, so that the program may do as it likes with 0, 1 and 2."""

    def __init__(self) -> None:
        self.pipes: tuple[int, ...] = ()  # of the `socket` transport
        self.input, self.stdout, self.stderr = os.dup(0), os.dup(1), os.dup(2)
        empty = os.open(os.devnull, os.O_RDONLY)
        os.dup2(empty, 0)
        os.close(empty)
        self.setup = self.receive()
        self.mark = b"\xff" + self.setup["mark"].encode()

    def receive(self) -> Any:
        size = int.from_bytes(_read(self.input, HEADER_SIZE)[1:], "big")
        return wire.decode(_read(self.input, size))

    def send(self, message: dict[str, object], fd: int | None = None) -> None:
        self.send_text(wire.encode(message), fd)

    def send_text(self, text: bytes, fd: int | None = None, kind: bytes = b"C") -> None:
        room = FRAME_SIZE - len(self.mark) - FRAME_OVERHEAD
        for start in range(0, len(text), room):
            part = text[start : start + room]
            flags = (start == 0) | (start + room >= len(text)) << 1
            frame = self.mark + kind + bytes([flags]) + len(part).to_bytes(2, "big") + part
            self._write(self.stdout if fd is None else fd, frame)

    def send_frame(self, kind: bytes, text: bytes, fd: int | None = None) -> None:
        """A whole message that fits in one."""
        frame = self.mark + kind + b"\3" + len(text).to_bytes(2, "big") + text
        self._write(self.stdout if fd is None else fd, frame)

    @staticmethod
    def _write(fd: int, frame: bytes) -> None:
        while frame:
            try:
                frame = frame[os.write(fd, frame) :]
            except BlockingIOError:  # the program made its output non-blocking
                select.select([], [fd], [])
