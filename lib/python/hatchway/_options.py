"""The keyword arguments of runs, steps and tasks, and their JSON."""

from __future__ import annotations

import base64
import os
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, TypedDict

from ._operation import Cancel
from ._records import Event
from ._values import encode

StrPath = str | os.PathLike[str]

# The adapters' programs start with it, since their model has read things that the gate never saw.
UNTRUSTED = "untrusted"


class WatchOptions(TypedDict, total=False):
    on_event: Callable[[Event], object] | None
    cancel: Cancel | None


class _CallerOptions(TypedDict, total=False):
    caller: str | None
    context: Any
    tools: Sequence[str] | None


class SessionOptions(_CallerOptions, total=False):
    #: Any name. Runs and steps that share it replay the changes that a failed one has finished.
    conversation: str | None
    labels: Sequence[str] | None


class _DataOptions(WatchOptions, total=False):
    vars: Mapping[str, Any] | None
    #: Paths; or names, each with its bytes or a path.
    inputs: Iterable[StrPath] | Mapping[str, bytes | os.PathLike[str]] | None
    output: StrPath | None
    overwrite: bool
    inline_files: bool
    #: Any of `timeout`, `max_tool_calls` and `max_output`, each no looser than its setting.
    limits: Mapping[str, float | str] | None
    #: To start with, such as "untrusted" for a program whose author has read untrusted text.
    labels: Sequence[str] | None


class StepOptions(_DataOptions, total=False):
    filename: str | None
    #: What the user asked, in their own words. Reviewers see it, and the set `task` reads it.
    task: str | None
    resume: str | None
    conversation: str | None


class RunOptions(StepOptions, _CallerOptions, total=False):
    plan: bool
    #: Gives a result whose status is "suspended" rather than wait for a decision from the queue.
    detach: bool


class AskOptions(_DataOptions, _CallerOptions, total=False):
    plan: bool
    detach: bool
    resume: str | None
    pattern: Literal["code-action", "steps"] | None
    model: str | None
    instructions: str | None
    max_repairs: int | None
    max_steps: int | None
    answer_schema: Mapping[str, Any] | None
    #: True accepts the answer. Text, or an exception, tells the model why not.
    check_answer: Callable[[Any], bool | str | Awaitable[bool | str]] | None


class ApplyOptions(WatchOptions, total=False):
    caller: str | None
    recheck: bool
    detach: bool


class ContinueOptions(WatchOptions, total=False):
    #: True by default. False waits for reviewers.
    detach: bool
    #: Needed again by a task that was given one.
    check_answer: Callable[[Any], bool | str | Awaitable[bool | str]] | None


def _input(name: str, source: object) -> dict[str, object]:
    if isinstance(source, (bytes, bytearray, memoryview)):
        return {"name": name, "base64": base64.b64encode(source).decode()}
    if isinstance(source, os.PathLike):
        return {"name": name, "path": source}
    # Text that was meant as contents must never be opened as a path on the host.
    raise TypeError(f"inputs[{name!r}] must be bytes or a Path, not {type(source).__name__}")


def _inputs(inputs: Any) -> list[object]:
    if isinstance(inputs, Mapping):
        return [_input(name, source) for name, source in inputs.items()]
    return [inputs] if isinstance(inputs, (str, os.PathLike)) else list(inputs)


def split(options: Mapping[str, Any], *hooks: str) -> tuple[bytes, dict[str, Any]]:
    """The options that the library reads, and the named ones that stay in Python."""
    given = {key: value for key, value in options.items() if value is not None}
    kept = {key: given.pop(key) for key in hooks if key in given}
    if "inputs" in given:
        given["inputs"] = _inputs(given["inputs"])
    return encode(given, "the options"), kept
