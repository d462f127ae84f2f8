"""A result in words, for the model that wrote the program."""

from __future__ import annotations

from ._records import Call, Result, StepResult
from ._values import encode

_MAX_CALLS_LISTED = 20
_MAX_ARGUMENTS_LENGTH = 400
_DONE = ("ok", "replayed")
_REPLAYS = (
    "A corrected program may make the finished calls again with exactly the same arguments: each "
    "then returns its earlier result, and does not happen twice."
)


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


def _request(call: Call) -> str:
    arguments = encode(call.requested_arguments or call.arguments, "a call").decode()
    return f"{call.tool} {shorten(arguments, _MAX_ARGUMENTS_LENGTH)}"


def _note(call: Call, succeeded: bool) -> str | None:
    if call.outcome == "unknown":
        return f"Call to {_request(call)}: unknown; it may have had its effect ({call.reason})"
    if call.refused:
        return f"Call to {call.tool}: {call.outcome} ({call.reason})"
    changed = ", with arguments that a reviewer changed" if call.requested_arguments else ""
    if call.outcome == "replayed":
        return f"Call to {_request(call)}: replayed; an earlier program had made it{changed}"
    if call.outcome == "ok" and (changed or not (succeeded or call.effect == "read")):
        return f"Call to {_request(call)}: finished{changed}"
    return None


def notes(result: Result) -> list[str]:
    """What the program may have caught or could not know, from the gate's record."""
    lines = [note for call in result.calls if (note := _note(call, result.ok))]
    if len(lines) > _MAX_CALLS_LISTED:
        lines[_MAX_CALLS_LISTED:] = [f"And {len(lines) - _MAX_CALLS_LISTED} more such calls."]
    if not result.ok and any(c.outcome in _DONE and c.effect != "read" for c in result.calls):
        lines.append(_REPLAYS)
    if isinstance(result, StepResult) and result.state == "lost":
        lines.append("The sandbox was lost: earlier variables, imports and files are gone.")
    return lines


def still_unknown(earlier: list[Call], result: Result) -> list[Call]:
    """A call stops being unknown once it has been made again, and has succeeded."""
    settled = {call.raw.get("idempotency_key") for call in result.calls if call.outcome == "ok"}
    calls = {call.call_id: call for call in (*earlier, *result.unknown_calls)}
    return [call for key, call in calls.items() if key not in settled]


def doubt(calls: list[Call]) -> str:
    listed = "; ".join(map(_request, calls[:_MAX_CALLS_LISTED]))
    return f"These calls may or may not have had their effect: {listed}."
