"""The exceptions. A program that fails is not among them: its result says what happened."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._records import Result


class HatchwayError(Exception):
    """The base of every exception that this package defines."""


class UsageError(HatchwayError, ValueError):
    """A setting, a tool's definition or an argument is wrong. Nothing has run."""


class ClosedError(HatchwayError):
    """The Hatchway or session was closed, or belongs to the process that this one forked from."""


class SessionExpiredError(ClosedError):
    """The session was idle for `sessions.idle_timeout`, and its state is gone."""


class BusyError(HatchwayError):
    """The session is running another step, `sessions.max` are open, or the run has not ended."""


class NotFoundError(HatchwayError, LookupError):
    """The run is unknown or has expired, or what was asked for was not kept with it."""


class ToolError(HatchwayError):
    """Raise it in a tool to give the program a ToolError with exactly this message."""


class OutcomeUnknown(HatchwayError):
    """Raise it in a tool that may have acted. The call is not repeated without a reviewer."""


class NeedsApproval(HatchwayError):
    """Raise it in a tool that has not acted yet. After a reviewer's yes, it is called again."""


class RunError(HatchwayError):
    """From Result.raise_for_status()."""

    def __init__(self, result: Result) -> None:
        super().__init__(result)
        self.result = result

    def __str__(self) -> str:
        return f"{self.result.status}: {self.result.error}"
