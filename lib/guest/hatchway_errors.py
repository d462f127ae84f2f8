"""Describes a program's exception, with its own lines and none of the runner's frames."""

from __future__ import annotations

import linecache
import sys
import threading
import traceback

from hatchway_advice import advice_for
from hatchway_frames import without_ours, without_schedulers
from hatchway_source import share_lines, sources

MAX_TEXT = 16384
WORD_ENDS = " \t\n\"'"


def _strip(summary: traceback.TracebackException) -> None:
    pending = [summary]
    while pending:
        current = pending.pop()
        current.stack[:] = without_schedulers(without_ours(current.stack))
        pending += filter(None, (current.__cause__, current.__context__))
        pending += getattr(current, "exceptions", None) or ()


def _clip(text: str, limit: int) -> str:
    """Cuts between words, since the host could not recognise a part of a secret to mask it."""
    text = text.encode("utf-8", "backslashreplace").decode()
    if len(text) <= limit:
        return text
    head, tail = text[: limit // 2], text[-limit // 2 :]
    end = max(map(head.rfind, WORD_ENDS)) + 1
    start = min((tail.index(mark) for mark in WORD_ENDS if mark in tail), default=len(tail))
    return f"{head[:end]}\n[...]\n{tail[start:]}"


def format_error(error: BaseException) -> str:
    share_lines(linecache)  # the program may have cleared them
    if isinstance(error, SyntaxError) and error.filename in sources and not error.text:
        error.text = linecache.getline(error.filename, error.lineno or 0) or None
    summary = traceback.TracebackException.from_exception(error)
    _strip(summary)
    text = "".join(summary.format()).replace("hatchway_planned.", "")
    advice = advice_for(error)
    return f"{text}{advice}\n" if advice else text


def describe(error: BaseException, max_message: int) -> dict[str, str]:
    limit = min(MAX_TEXT, max_message // 16)
    try:
        message = str(error)
    except Exception:
        message = "(the exception's __str__ failed)"
    advice = advice_for(error)
    if advice:
        message = f"{message.rstrip('. ')}. {advice}"
    return {
        "type": type(error).__name__,
        "message": _clip(message, limit),
        "traceback": _clip(format_error(error), limit),
    }


def print_thread_error(error: BaseException) -> None:
    name = threading.current_thread().name
    sys.stderr.write(f"Exception in thread {name}:\n{format_error(error)}")


def print_ignored_error(error: BaseException, heading: str | None, place: object) -> None:
    where = "" if place is None else f": {place!r}"
    sys.stderr.write(f"{heading or 'Exception ignored in'}{where}\n{format_error(error)}")
