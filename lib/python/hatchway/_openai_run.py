"""What belongs to one Runner.run() of the Agents SDK, which gives its tools no public handle."""

from __future__ import annotations

import uuid
from typing import Any

from agents import RunContextWrapper
from agents.run_context import _ToolInvocationRecord
from agents.run_internal.agent_tool_configuration import _current_run

_PREFIX = "hatchway-run-"
_NO_DIGEST = "0" * 64


def identity(context: RunContextWrapper[Any]) -> str:
    """A random name for the run, which is the same after any pause and in any process.

    It is kept as the id of a call that never starts, because RunState saves the list of calls and
    has no other place for a tool's data. A model's own ids will not do: some servers number them.
    """
    calls = context._tool_invocations
    name = next((each for each in calls if each.startswith(_PREFIX)), None)
    if not name:
        name = _PREFIX + uuid.uuid4().hex
        calls[name] = _ToolInvocationRecord("function_call", _NO_DIGEST, _NO_DIGEST)
    return name


def is_in_runner() -> bool:
    """A realtime session is not, and neither is a direct call of the tool."""
    return _current_run.get() is not None


def notes() -> dict[object, Any]:
    """Shared by the tasks of the current run, and dropped with it."""
    run = _current_run.get()
    kept: dict[object, Any] = vars(run).setdefault("_hatchway", {}) if run else {}
    return kept
