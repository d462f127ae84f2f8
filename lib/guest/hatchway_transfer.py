"""Files in and out over the `stream` transport, as tar; see the host's tar_transfer.c.

This runs in the container's first process, so it still works when the program has died or is stuck.
The host judges everything again: the limits here only save sending what it would refuse.
"""

from __future__ import annotations

import os
import stat
import sys
import time

import hatchway_wire as wire
from hatchway_surroundings import NOT_OUTPUTS
from hatchway_workspace import WORKSPACE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

    from hatchway_channel import Channel

# In a pod /workspace/input is a read-only view of this, and the folder itself is root's.
POD_INPUT = "/run/hatchway-input"
INPUT = POD_INPUT if os.path.isdir(POD_INPUT) else "/workspace/input"
CHUNK_SIZE = 1 << 16
BLOCK_SIZE = 512
CLOCK_REALTIME_COARSE = 5
LONGEST_TICK_MS = 20
SIGKILL = 9

# The program may have written a `tarfile.py`, or a `copy.py`.
sys.path[:] = [entry for entry in sys.path if entry not in ("", WORKSPACE)]


class _Incoming:
    """The host's chunks, as the file that tarfile wants. An empty chunk ends them."""

    def __init__(self, receive: Callable[[], bytes]) -> None:
        self.chunks = iter(receive, b"")

    def read(self, _: int) -> bytes:
        return next(self.chunks, b"")


def _set_folder_modes(mode: int) -> None:
    for folder, _, _ in os.walk(INPUT):
        if folder != POD_INPUT:
            os.chmod(folder, mode)


def _remove_old(path: str) -> None:
    """SQLite would apply the log of an old database to the one that takes its place."""
    os.unlink(path)
    try:
        os.unlink(path + "-shm")
        os.unlink(path + "-wal")
    except OSError:
        pass


def _unpack(source: Any) -> None:
    import shutil
    import tarfile

    with tarfile.open(fileobj=source, mode="r|", bufsize=CHUNK_SIZE) as archive:
        for member in archive:
            path = os.path.join(INPUT, member.name)
            if os.path.isdir(path) and not os.path.islink(path):
                shutil.rmtree(path)
            elif os.path.lexists(path):
                _remove_old(path)
            contents = archive.extractfile(member)
            if contents is None:
                os.mkdir(path)
                continue
            with open(path, "xb") as file:
                shutil.copyfileobj(contents, file, CHUNK_SIZE)
                os.fchmod(file.fileno(), member.mode & 0o555)


def _take_inputs(receive: Callable[[], bytes]) -> Iterator[bytes]:
    """Yields what went wrong, if anything did."""
    source = _Incoming(receive)
    failure = ""
    try:
        _set_folder_modes(0o755)
        try:
            _unpack(source)
        finally:
            _set_folder_modes(0o555)
    except Exception as error:
        failure = str(error) or type(error).__name__
    for _ in source.chunks:
        pass
    yield failure.encode(errors="replace")


def _walk(folder: str, depth: int) -> Iterator[tuple[str, os.stat_result | None]]:
    """Gives no status for what cannot be read."""
    for name in sorted(os.listdir(os.path.join(WORKSPACE, folder))):
        path = os.path.join(folder, name)
        if path in NOT_OUTPUTS:
            continue
        try:
            status = os.lstat(os.path.join(WORKSPACE, path))
            yield path, status
            if stat.S_ISDIR(status.st_mode) and depth > 0:
                yield from _walk(path, depth - 1)
        except FileNotFoundError:
            pass
        except OSError:
            yield path, None


def _header(path: str, mode: int, size: int = 0, owner: str = "") -> bytes:
    import tarfile

    types = {
        stat.S_IFREG: tarfile.REGTYPE,
        stat.S_IFDIR: tarfile.DIRTYPE,
        stat.S_IFLNK: tarfile.SYMTYPE,
    }
    member = tarfile.TarInfo(path)
    member.type = types.get(stat.S_IFMT(mode), tarfile.FIFOTYPE)
    member.mode, member.size, member.uname = mode, size, owner
    return member.tobuf(tarfile.GNU_FORMAT, "utf-8", "surrogateescape")


def _contents(fd: int, size: int) -> Iterator[bytes]:
    left = size
    while left:
        try:
            chunk = os.read(fd, min(left, CHUNK_SIZE))
        except OSError:
            chunk = b""
        if not chunk:
            raise EOFError
        left -= len(chunk)
        yield chunk
    yield bytes(-size % BLOCK_SIZE)


class _Outputs:
    """Remembers the workspace from step to step, so as to send only what has changed."""

    def __init__(self) -> None:
        self.stamps: set[object] = set()
        self.newest = 0
        self.count_left = self.bytes_left = 0

    def pack(self, limits: Any) -> Iterator[bytes]:
        self.count_left, self.bytes_left = limits["count"], limits["bytes"]
        stamps: set[object] = set()
        try:
            for path, status in _walk("", limits["depth"]):
                if len(stamps) == limits["names"]:
                    raise OverflowError
                stamp = self._stamp(path, status)
                stamps.add(stamp)
                if stamp not in self.stamps:
                    yield from self._member(path, status)
        except EOFError:  # a file shrank: the host sees that the stream is cut short
            return
        except (OSError, OverflowError):
            yield _header(".", stat.S_IFREG)
        self.stamps = stamps
        if not limits["last"]:
            self._settle()
        yield bytes(2 * BLOCK_SIZE)

    def _settle(self) -> None:
        """Times of change are coarse. This waits, for a tick at most, until any would show."""
        for _ in range(LONGEST_TICK_MS):
            if time.clock_gettime_ns(CLOCK_REALTIME_COARSE) > self.newest:
                break
            time.sleep(0.001)

    def _stamp(self, path: str, status: os.stat_result | None) -> object:
        if status is None or stat.S_ISDIR(status.st_mode):
            return path, status is None
        self.newest = max(self.newest, status.st_ctime_ns)
        return path, status.st_ino, status.st_size, status.st_ctime_ns

    def _member(self, path: str, status: os.stat_result | None) -> Iterator[bytes]:
        if status and not stat.S_ISREG(status.st_mode):
            yield _header(path, status.st_mode)
            return
        size = status.st_size if status else 0
        fd = self._open(path) if status and self.count_left and size <= self.bytes_left else None
        if status is None or fd is None:
            yield _header(path, stat.S_IFREG, owner=f"withheld:{size}")
            return
        try:
            self.count_left -= 1
            self.bytes_left -= size
            yield _header(path, status.st_mode, size)
            yield from _contents(fd, size)
        finally:
            os.close(fd)

    @staticmethod
    def _open(path: str) -> int | None:
        flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
        try:
            return os.open(os.path.join(WORKSPACE, path), flags)
        except OSError:
            return None


_outputs = _Outputs()


def _halt_program() -> None:
    try:  # noqa: SIM105
        os.kill(-1, SIGKILL)  # every process in the container but this one
    except OSError:
        pass


def carry_out(text: bytes, channel: Channel, receive: Callable[[], bytes]) -> None:
    """Answers an order in messages that bear its name. An empty one is the last."""
    order = wire.decode(text)
    name = order["name"].encode()
    if order.get("halt"):
        _halt_program()
    room = channel.setup["max_message"]
    for chunk in _take_inputs(receive) if order["way"] == "in" else _outputs.pack(order):
        for start in range(0, len(chunk), room):
            channel.send_text(name + chunk[start : start + room], kind=b"Q")
    channel.send_text(name, kind=b"Q")
