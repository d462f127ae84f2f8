"""Describes a program's exception, with its own lines and none of the runner's frames."""

from __future__ import annotations

import linecache
import sys
import threading
import traceback

RUNNER_FILES = "<hatchway>/"
MAX_TEXT = 16384


def _strip(summary: traceback.TracebackException) -> None:
    pending = [summary]
    while pending:
        current = pending.pop()
        current.stack[:] = [f for f in current.stack if not f.filename.startswith(RUNNER_FILES)]
        pending += filter(None, (current.__cause__, current.__context__))
        pending += getattr(current, "exceptions", None) or ()


def _clip(text: str, limit: int) -> str:
    text = text.encode("utf-8", "backslashreplace").decode()
    return text if len(text) <= limit else text[: limit // 2] + "\n[...]\n" + text[-limit // 2 :]


def format_error(error: BaseException, sources: dict[str, str]) -> str:
    for name, source in sources.items():
        lines = [line + "\n" for line in source.split("\n")]
        linecache.cache[name] = (len(source), None, lines, name)
    summary = traceback.TracebackException.from_exception(error)
    _strip(summary)
    return "".join(summary.format()).replace("hatchway_tools.", "").replace("hatchway_planned.", "")


def describe(error: BaseException, sources: dict[str, str], max_message: int) -> dict[str, str]:
    limit = min(MAX_TEXT, max_message // 16)
    try:
        message = str(error)
    except Exception:
        message = "(the exception's __str__ failed)"
    return {
        "type": type(error).__name__,
        "message": _clip(message, limit),
        "traceback": _clip(format_error(error, sources), limit),
    }


def print_thread_error(error: BaseException, sources: dict[str, str]) -> None:
    name = threading.current_thread().name
    sys.stderr.write(f"Exception in thread {name}:\n{format_error(error, sources)}")
