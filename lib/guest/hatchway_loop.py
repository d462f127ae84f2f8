"""The event loop for `await` outside a function. A session's steps share it."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import inspect
import os
import sys
import threading
from collections.abc import Iterator
from types import CodeType, TracebackType
from typing import Any

import hatchway_awaited as awaited

# For cancelled tasks to clean up. An interrupted step has little time to report.
CLEANUP_SECONDS = 0.25


@contextlib.contextmanager
def _outside_task(running: asyncio.AbstractEventLoop) -> Iterator[None]:
    task = asyncio.current_task()
    if task:
        asyncio.tasks._leave_task(running, task)
    try:
        yield
    finally:
        if task:
            asyncio.tasks._enter_task(running, task)


class _Loop(asyncio.SelectorEventLoop):
    """May be run from inside itself, since programs mix `await` with `asyncio.run()`."""

    def run_until_complete(self, future: Any) -> Any:
        if asyncio._get_running_loop() is not self:
            return super().run_until_complete(future)
        private: Any = self
        future = asyncio.ensure_future(future, loop=self)
        expected = len(private._ready)
        try:
            with _outside_task(self):
                while not future.done():
                    private._run_once()
        finally:
            for _ in range(expected):  # the outer round has counted on so many
                self.call_soon(int)
        return future.result()


loop: _Loop | None = None
_is_always_used = False
#: Tasks that would not be cancelled. To collect one would run its `finally` blocks.
_abandoned: list[object] = []
_real_run = asyncio.run
_real_run_until_complete = asyncio.BaseEventLoop.run_until_complete


def _shared_loop() -> _Loop:
    global loop
    if not loop or loop.is_closed():
        loop = _Loop()
    asyncio.set_event_loop(loop)
    return loop


def apply(*_: object) -> None:
    """What nest_asyncio's does: lets `asyncio.run()` be called from a coroutine."""
    global _is_always_used
    _is_always_used = True
    _shared_loop()


@functools.wraps(_real_run)
def _run(main: Any, **options: Any) -> Any:
    if loop and asyncio._get_running_loop() is loop:
        return loop.run_until_complete(main)
    if _is_always_used and threading.current_thread() is threading.main_thread():
        return _shared_loop().run_until_complete(main)
    return _real_run(main, **options)


@functools.wraps(_real_run_until_complete)
def _run_until_complete(other: Any, future: Any) -> Any:
    """The program does not know that it runs in a loop, and may start another."""
    shared = loop
    if not shared or asyncio._get_running_loop() is not shared:
        return _real_run_until_complete(other, future)
    with _outside_task(shared):
        asyncio._set_running_loop(None)
        try:
            return _real_run_until_complete(other, future)
        finally:
            asyncio._set_running_loop(shared)


def _forget() -> None:
    global loop
    loop = None


asyncio.run = _run
asyncio.BaseEventLoop.run_until_complete = _run_until_complete  # type: ignore[method-assign, assignment]
os.register_at_fork(after_in_child=_forget)


async def _evaluate(parts: list[CodeType], namespace: dict[str, object]) -> Any:
    """Returns the value and the exception. A task would take some exceptions for its own."""
    value = None
    try:
        for part in parts:
            value = eval(part, namespace)
            if part.co_flags & inspect.CO_COROUTINE:
                value = await value
        await awaited.finish_calls()
    except BaseException as error:
        return None, error
    return value, None


def run(parts: list[CodeType], namespace: dict[str, object]) -> object:
    shared = _shared_loop()
    task = shared.create_task(_evaluate(parts, namespace))
    try:
        value, error = shared.run_until_complete(task)
    except KeyboardInterrupt as interrupt:
        raise _where_it_waits(interrupt, task.get_coro()) from None
    if error:
        raise error
    return value


def _where_it_waits(interrupt: KeyboardInterrupt, coroutine: Any) -> KeyboardInterrupt:
    """The loop was idle, so the traceback would have none of the program's lines."""
    frames = []
    while frame := getattr(coroutine, "cr_frame", None):
        frames.append(frame)
        coroutine = coroutine.cr_await
    trace = interrupt.__traceback__
    for frame in reversed(frames):
        trace = TracebackType(trace, frame, frame.f_lasti, frame.f_lineno)
    return interrupt.with_traceback(trace)


def finish_step(*, keep: bool, fail: bool) -> bool:
    """Returns whether tasks are left. Those of a failed step must make no call in a later one."""
    tasks = asyncio.all_tasks(loop) if loop and not loop.is_running() else set()
    # The step's own code is among them if a task has called exit().
    fail |= any(getattr(task.get_coro(), "cr_code", None) is _evaluate.__code__ for task in tasks)
    if not loop or not tasks or (keep and not fail):
        return bool(tasks)
    for task in tasks:
        if not fail and not getattr(task, "cancelling", int)():
            name = getattr(task.get_coro(), "__qualname__", "a task")
            print(f"{name}() was not awaited, and was cancelled at the end", file=sys.stderr)
        task.cancel()
    stubborn: Any = tasks
    try:
        _, stubborn = loop.run_until_complete(asyncio.wait(tasks, timeout=CLEANUP_SECONDS))
    finally:
        if stubborn or asyncio.all_tasks(loop):
            _abandoned.extend(asyncio.all_tasks(loop))
            _forget()
    return False
