"""The files of a call: those that it takes, and those that come with its result.

Each moves in parts, so no file is ever held in memory. The host's bridge.h has the orders.
"""

from __future__ import annotations

import _thread
import binascii
import io
import os
import stat

import hatchway_wire as wire

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import IO, Any

    from hatchway_calls import Client

RESULTS = "/workspace/input/.tools"
# In a pod /workspace/input is a read-only view of this.
POD_INPUT = "/run/hatchway-input"
OWN_FOLDERS = ("/workspace/", "/tmp/", "/dev/shm/")
CHUNK_SIZE = 768 << 10
PIPE_PART_SIZE = 1 << 16

_unlink = os.unlink


class TransferError(Exception):
    """A file could not be moved. The message is the cause."""


def _read_parts(file: IO[bytes], size: int, part_size: int) -> Iterator[bytes]:
    while size:
        part = file.read(min(size, part_size))
        if not part:
            raise TransferError("it shrank while it was being sent")
        size -= len(part)
        yield part


def _is_own_file(path: str) -> bool:
    try:
        is_regular = stat.S_ISREG(os.stat(path).st_mode)
    except (OSError, ValueError):
        return False
    return is_regular and os.path.realpath(path).startswith(OWN_FOLDERS)


def _path_of_open(file: Any) -> object:
    """A descriptor, if it has no name."""
    if not getattr(file, "closed", True):
        inner = file
        for wrapped in "file", "buffer", "raw":
            inner = getattr(inner, wrapped, inner)
        if not isinstance(inner, io.FileIO):  # a compressor writes its end only when it is closed
            raise TransferError(f"this {type(file).__name__} is open; close it, and pass its path")
        file.flush()
    return getattr(file, "name", file)


def _replace(value: Any, place: Any, send: Any) -> Any:
    """`place` is where the tool's schema has files, within `value`."""
    if not place or value is None:
        return value
    if place.get("file") and (sent := send(value)) is not value:
        return sent
    members, others = place["members"], place["others"]
    if hasattr(type(value), "model_dump"):
        from hatchway_codec.models import with_types

        value = with_types(value)
    elif hasattr(type(value), "__dataclass_fields__"):
        from dataclasses import fields

        value = {field.name: getattr(value, field.name) for field in fields(value)}
    if isinstance(value, dict):
        return {k: _replace(v, members.get(k, others), send) for k, v in value.items()}
    if isinstance(value, (list, tuple, set, frozenset)):
        items = sorted(value, key=str) if isinstance(value, (set, frozenset)) else value
        return [_replace(v, members.get(str(i), others), send) for i, v in enumerate(items)]
    return value


class Attachments:
    """Those of one call."""

    def __init__(self, client: Client, setup: Any) -> None:
        self.client = client
        self.part_size = min(CHUNK_SIZE, setup["max_message"] // 2)
        self.transport = setup["transport"]
        self.sent: list[dict[str, Any]] = []

    def _check(self, reply: bytes) -> Any:
        answer = wire.decode(reply)
        if "reason" in answer:
            raise TransferError(answer["reason"])
        return answer

    def _order(self, verb: str, **fields: object) -> Any:
        return self._check(self.client.exchange(wire.encode({"transfer": {"do": verb, **fields}})))

    # ---- To the host ----

    def send(self, source: str | bytes | IO[bytes], name: str) -> dict[str, Any]:
        """Gives the reference that stands for the file among the arguments."""
        if isinstance(source, str):
            with open(source, "rb", buffering=0) as file:
                return self.send(file, name)
        source = io.BytesIO(source) if isinstance(source, bytes) else source
        size = source.seek(0, os.SEEK_END)
        source.seek(0)
        try:
            reply = self._order("send", name=name, bytes=size)
            self.sent.append({"id": reply["id"]})
            if size:
                reply = self._send_by_pipe(reply["id"], source, size) or self._send_in_parts(
                    reply["id"], source, size
                )
        except TransferError as cause:
            raise TransferError(f"the file {name!r} cannot be sent: {cause}") from None
        reference: dict[str, Any] = reply["file"]
        self.sent[-1] = {"file": reference}
        return reference

    def _send_by_pipe(self, upload: str, file: IO[bytes], size: int) -> Any:
        pipe = getattr(self.client, "pipe", None)
        if not pipe or size < PIPE_PART_SIZE:
            return None
        request = wire.encode({"transfer": {"do": "pipe", "id": upload}})
        reply = pipe(request, _read_parts(file, size, PIPE_PART_SIZE))
        return reply and self._check(reply)

    def _send_in_parts(self, upload: str, file: IO[bytes], size: int) -> Any:
        exchange: Any = self.client.exchange
        head = b'{"transfer":{"do":"write","id":"%s"' % upload.encode()
        for part in _read_parts(file, size, self.part_size):
            if self.transport == "files":
                reply = self._check(exchange(head + b"}}", part))
            else:
                text = binascii.b2a_base64(part, newline=False)
                reply = self._check(exchange(b'%s,"base64":"%s"}}' % (head, text)))
        return reply

    def _send_if_file(self, value: Any) -> Any:
        """Anything else stays as it is, for the host to refuse."""
        if isinstance(value, (bytes, bytearray, memoryview)):
            return self.send(bytes(value), "file")
        if isinstance(value, io.StringIO):
            return self.send(value.getvalue().encode(), "file")
        if isinstance(value, io.BytesIO):
            return self.send(value.getvalue(), os.path.basename(getattr(value, "name", "file")))
        path = _path_of_open(value) if hasattr(value, "flush") else value
        if isinstance(path, int) and path is not value:
            return self.send(f"/proc/self/fd/{path}", "file")
        if not isinstance(path, (str, os.PathLike)) or not _is_own_file(os.fsdecode(path)):
            return value
        return self.send(os.fsdecode(path), os.path.basename(os.fsdecode(path)))

    def send_declared(self, arguments: Any, places: Any) -> Any:
        """Gives the arguments with a reference for each file that the tool's schema asks for."""
        return _replace(arguments, places, self._send_if_file)

    def abandon(self) -> None:
        """For a call that is not made after all."""
        for upload in self.sent:
            self._order("abandon", **upload)

    # ---- From the host ----

    def _let_remove_release(self) -> None:
        """The folder may be read-only, and the host must hear of it in any case."""
        if os.unlink is not _unlink:
            return

        def remove(path: Any, *, dir_fd: int | None = None) -> None:
            whole = os.path.abspath(os.fsdecode(path)) if dir_fd is None else ""
            if os.path.dirname(os.path.dirname(whole)) == RESULTS and os.path.isfile(whole):
                self.release(whole)
            else:
                _unlink(path, dir_fd=dir_fd)

        os.supports_dir_fd.add(remove)
        os.remove = os.unlink = remove

    def fetch(self, files: list[Any]) -> None:
        self._let_remove_release()
        for file in files:
            try:
                if not self._order("fetch", id=file["id"])["ready"]:
                    self._copy(file)
            except (TransferError, OSError) as cause:
                raise TransferError(
                    f"the tool ran, but its file {file['name']!r} cannot be had: {cause}"
                ) from None

    def _copy(self, file: Any) -> None:
        """Where the host shares no folder."""
        folder = os.path.join(_writable_results(), file["id"])
        try:
            os.mkdir(folder)
            with open(os.path.join(folder, file["name"]), "xb") as copy:
                os.fchmod(copy.fileno(), 0o444)
                reply: Any = {"ready": False}
                while not reply["ready"]:
                    reply = self._order("read", id=file["id"])
                    copy.write(binascii.a2b_base64(reply["base64"]))
        except BaseException:
            self.release(f"{RESULTS}/{file['id']}/{file['name']}")
            raise

    def release(self, path: str) -> None:
        """Gives back a result's file, once it is in memory. It must not be mapped."""
        download, name = path.split("/")[-2:]
        self._order("release", id=download)
        if self.transport == "stream" and os.path.exists(path):
            folder = os.path.join(_writable_results(), download)
            os.chmod(folder, 0o755)
            _unlink(os.path.join(folder, name))
            os.rmdir(folder)


def _writable_results() -> str:
    inputs = POD_INPUT if os.path.isdir(POD_INPUT) else os.path.dirname(RESULTS)
    results = os.path.join(inputs, os.path.basename(RESULTS))
    if not os.path.isdir(results):
        if inputs != POD_INPUT:
            os.chmod(inputs, 0o755)
        os.makedirs(results, exist_ok=True)
        if inputs != POD_INPUT:
            os.chmod(inputs, 0o555)
    os.chmod(results, 0o755)
    return results


def save(files: dict[str, str]) -> None:
    """An MCP tool's: paths, which the host chose, and base64. Two calls may bring the same file."""
    for path, encoded in files.items():
        os.makedirs(os.path.dirname(path), exist_ok=True)
        draft = f"{path}.{os.getpid()}-{_thread.get_ident()}"
        try:
            with open(draft, "wb") as file:
                file.write(binascii.a2b_base64(encoded + "=" * (-len(encoded) % 4)))
            os.replace(draft, path)
        finally:
            if os.path.exists(draft):
                os.unlink(draft)
