"""Threads for work that its waiter must be able to walk away from.

A thread inside the library cannot take a KeyboardInterrupt, and the library cannot interrupt a
callback. So the main thread waits here for its runs, and the library's threads for their tools.
"""

from __future__ import annotations

import asyncio
import functools
import os
import signal
import threading
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any

_MAX_IDLE = 32
_idle: list[SimpleQueue[Background]] = []
_loop_lock = threading.Lock()


class Background:
    """Calls a function on a thread of its own. Lighter than a Future, as each call needs one."""

    __slots__ = ("_error", "_function", "_pending", "_value")

    def __init__(self, function: Callable[[], object]) -> None:
        self._function = function
        self._error: BaseException | None = None
        self._pending = threading.Lock()
        self._pending.acquire()
        try:
            inbox = _idle.pop()
        except IndexError:
            inbox = SimpleQueue()
            _start_thread(functools.partial(_serve, inbox))
        inbox.put(self)

    def wait(self, seconds: float) -> bool:
        """True once, when the function has ended."""
        return self._pending.acquire(timeout=seconds)

    def result(self) -> Any:
        if self._error:
            raise self._error
        return self._value

    def _perform(self) -> None:
        try:
            self._value = self._function()
        except BaseException as error:
            self._error = error


def _serve(inbox: SimpleQueue[Background]) -> None:
    stays = True
    while stays:
        work = inbox.get()
        work._perform()
        if stays := len(_idle) < _MAX_IDLE:
            _idle.append(inbox)
        work._pending.release()
        del work


def _start_thread(function: Callable[[], object]) -> None:
    def main() -> None:
        # The library's threads block every signal, which a tool's subprocess would inherit.
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
        function()

    threading.Thread(target=main, name="hatchway", daemon=True).start()


@functools.cache
def _start_loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    _start_thread(loop.run_forever)
    return loop


def background_loop() -> asyncio.AbstractEventLoop:
    """For coroutines of a caller without a loop. Always the same, as clients are tied to theirs."""
    with _loop_lock:
        return _start_loop()


def _forget_threads() -> None:
    global _loop_lock
    _loop_lock = threading.Lock()
    _idle.clear()
    _start_loop.cache_clear()


os.register_at_fork(after_in_child=_forget_threads)
