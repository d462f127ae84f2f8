"""Run: the handle of a stored run."""

from __future__ import annotations

import ctypes
import math
import os
import weakref
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from . import _native, _options
from ._file import File
from ._handle import Handle
from ._operation import EventReader, Operation
from ._options import StrPath
from ._records import AskResult, Event, Result, StepResult
from ._values import decode

T = TypeVar("T")

_NO_LIMIT = -1


def result_of(text: bytes) -> Result:
    raw = decode(text)
    kind = AskResult if "steps" in raw else StepResult if "session" in raw else Result
    return kind(raw)


class Run:
    """From Hatchway.start() or get(). It may be another process's, and outlives its Hatchway."""

    def __init__(self, pointer: int) -> None:
        self.id: str = _native.run_id(pointer).decode()
        self._handle = Handle("run", pointer, _native.run_free)
        weakref.finalize(self, self._handle.close)

    def __repr__(self) -> str:
        return f"Run({self.id!r})"

    @property
    def status(self) -> str:
        """The word "queued", "running" or "suspended", and at its end the status of its result."""
        return str(decode(self._call(lambda run, _: _native.run_describe(run)).wait())["status"])

    def wait(self, timeout: float | None = None) -> Result:
        """After `timeout` seconds this raises TimeoutError. Like Ctrl-C, that leaves it running."""
        return self._waiting(timeout).wait()

    async def await_result(self, timeout: float | None = None) -> Result:
        """As wait(), for a coroutine."""
        return await self._waiting(timeout).wait_async()

    def cancel(self) -> None:
        """Does not wait for its end. Calls that it has made stay made."""
        self._call(lambda run, _: _native.run_cancel(run)).wait()

    def events(self) -> Iterator[Event]:
        """All of them, from the first until the run has ended."""
        position, reader = ctypes.c_uint64(), EventReader()
        batch: list[tuple[bytes, bytes]] = []
        callback = _native.EventCallback(
            lambda kind, data, size, _: batch.append((kind, ctypes.string_at(data, size)))
        )

        def read(run: int, stop: int) -> int:
            return _native.run_events(run, position, _NO_LIMIT, stop, callback, None)

        while self._call(read).wait():
            yield from (reader.read(kind.decode(), data) for kind, data in batch)
            batch.clear()

    def files(self, output: StrPath | None = None, *, overwrite: bool = False) -> list[File]:
        """Lists the files that were kept with it, and writes them to a folder or an archive."""
        path = None if output is None else _native.text(os.fspath(output), "the output")
        listed = self._call(lambda run, _: _native.run_files(run, path, overwrite)).wait()
        return [File._listed(entry, _options.output_folder(output)) for entry in decode(listed)]

    def _waiting(self, timeout: float | None) -> Operation[Result]:
        endless = timeout is None or timeout == math.inf
        ms = _NO_LIMIT if endless else max(0, math.ceil((timeout or 0) * 1000))
        return self._call(lambda run, stop: result_of(_native.run_wait(run, ms, stop)))

    def _call(self, function: Callable[[int, Any], T]) -> Operation[T]:
        def action(pointer: int, hooks: _native.Hooks, owner: object = self) -> T:
            """`owner` keeps the handle open."""
            return function(pointer, hooks.cancel)

        return Operation(self._handle, action)
