"""A program's requests for approval as Pydantic AI's deferred tool calls, and their answers.

The framework pauses the code tool's call. It saves nothing about a pause in the messages, and never
tells a tool of a denial. So the application is shown each waiting call in that call's place, under
an id that names the request. An answer thus counts only for the request that was shown, even if the
same messages and answers are given twice.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from pydantic_ai import (
    DeferredToolRequests,
    DeferredToolResults,
    ToolApproved,
    ToolCallPart,
    ToolDenied,
)

from ._code_tool import Pause
from ._records import ApprovalRequest, Decision

_KEY = "hatchway"
_WAITING = "hatchway_waiting"
# An id is CODE_TOOL_CALL:hatchway:CALL:REQUEST.
_MARK = ":hatchway:"


@dataclass
class Answers:
    #: By request id.
    decisions: dict[str, Decision] = field(default_factory=dict)
    #: By call id, for the tool's `tool_call_metadata`.
    metadata: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Raised:
    """A tool's ApprovalRequired. The request that follows is for a new call, with a new id."""

    tool: str
    arguments: dict[str, Any]
    metadata: dict[str, Any]


def describe(
    request: ApprovalRequest, raised: Sequence[Raised], refusal: str | None = None
) -> dict[str, Any]:
    """A deferred call's metadata: what its tool raised, if anything, and the whole request."""
    document = {**request.raw, "refusal": refusal} if refusal else request.raw
    call = request.tool, request.arguments
    own = next((r.metadata for r in reversed(raised) if (r.tool, r.arguments) == call), {})
    return {**own, _KEY: document}


def metadata_for(pause: Pause, raised: Sequence[Raised]) -> dict[str, Any]:
    """For the code tool's ApprovalRequired."""
    refusals = pause.refusals
    return {_WAITING: [describe(r, raised, refusals.get(r.request_id)) for r in pause.requests]}


def id_for_tool(request: ApprovalRequest) -> str:
    return request.idempotency_key or request.call_id or ""


def add(requests: DeferredToolRequests, outer: ToolCallPart, metadata: dict[str, Any]) -> str:
    """Adds a call for what describe() gave, and gives its id."""
    request = ApprovalRequest(metadata[_KEY])
    name = f"{outer.tool_call_id}{_MARK}{id_for_tool(request)}:{request.request_id}"
    if request.tool:
        call = ToolCallPart(request.tool, request.arguments, name)
    else:  # it is about the whole program
        call = ToolCallPart(outer.tool_name, outer.args, name)
    requests.approvals.append(call)
    requests.metadata[name], requests.validated_args[name] = metadata, call.args_as_dict()
    return name


def unfold(requests: DeferredToolRequests, code_tool: str) -> None:
    """Replaces each paused call of the code tool with the calls that it waits for."""
    calls, requests.approvals = requests.approvals, []
    for call in calls:
        name = call.tool_call_id
        if call.tool_name != code_tool or _WAITING not in requests.metadata.get(name, ()):
            requests.approvals.append(call)
            continue
        requests.validated_args.pop(name, None)
        for metadata in requests.metadata.pop(name)[_WAITING]:
            add(requests, call, metadata)


def decision_in(results: DeferredToolResults, name: str) -> Decision | None:
    if name not in results.approvals:
        return None
    one = DeferredToolResults(approvals={name: results.approvals[name]})
    answer, who = one.to_tool_call_results()[name], results.answered_by.get(name)
    if isinstance(answer, ToolApproved):
        return Decision(True, reviewer_id=who, modified_arguments=answer.override_args)
    assert isinstance(answer, ToolDenied)
    return Decision(False, answer.message, who)


def fold(
    results: DeferredToolResults, calls: Sequence[ToolCallPart], code_tool: str
) -> DeferredToolResults:
    """The reverse of unfold(): each answered program goes on, with its answers as metadata."""
    tools = {call.tool_call_id: call.tool_name for call in calls}
    approvals, metadata = dict(results.approvals), dict(results.metadata)
    programs: dict[str, Answers] = {}
    for name in results.approvals:
        outer, mark, rest = name.rpartition(_MARK)
        if not mark or name in tools or tools.get(outer) != code_tool:
            continue
        call_id, _, request_id = rest.rpartition(":")
        decision = decision_in(results, name)
        assert decision
        answers = programs.setdefault(outer, Answers())
        answers.decisions[request_id] = decision
        answers.metadata[call_id] = metadata.pop(name, None)
        del approvals[name]
    for outer, answers in programs.items():
        approvals.setdefault(outer, True)
        metadata[outer] = {**metadata.get(outer, {}), _KEY: answers}
    return replace(results, approvals=approvals, metadata=metadata)


def answers_in(metadata: object) -> Answers:
    """What fold() has left in the code tool's `tool_call_metadata`."""
    answers = metadata.get(_KEY) if isinstance(metadata, dict) else None
    return answers if isinstance(answers, Answers) else Answers()
