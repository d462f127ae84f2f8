"""A result in words, for the model that wrote the program."""

from __future__ import annotations

from ._records import Result, StepResult

_MAX_CALLS_LISTED = 20


def shorten(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    return f"{text[: limit // 2]}\n[{len(text) - limit} characters left out]\n{text[-limit // 2 :]}"


def failure(result: Result) -> str:
    if not result.error:
        return result.status
    if result.status == "error":
        return result.error.traceback or str(result.error)
    return f"{result.status}: {result.error}"


def notes(result: Result) -> list[str]:
    """What the program may have caught or could not know, from the gate's record."""
    doubtful = [call for call in result.calls if call.refused or call.outcome == "unknown"]
    lines = [f"Call to {call.tool}: {call.outcome} ({call.reason})" for call in doubtful]
    if len(lines) > _MAX_CALLS_LISTED:
        lines[_MAX_CALLS_LISTED:] = [f"And {len(lines) - _MAX_CALLS_LISTED} more such calls."]
    if isinstance(result, StepResult) and result.state == "lost":
        lines.append("The sandbox was lost: earlier variables, imports and files are gone.")
    return lines
