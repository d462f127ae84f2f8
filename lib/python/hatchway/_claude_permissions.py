"""Claude Code's permission flow for the calls of one program, which Claude Code does not see.

The order is its own: hooks, rules that deny, rules that ask, the mode, rules that allow, and then
`can_use_tool`.
"""

from __future__ import annotations

import asyncio
import contextlib
import copy
import hashlib
import json
from collections import Counter
from collections.abc import Mapping
from functools import cached_property, partial
from typing import Any

from claude_agent_sdk import (
    ClaudeAgentOptions,
    HookMatcher,
    PermissionResultAllow,
    PermissionResultDeny,
    PreToolUseHookInput,
    ToolPermissionContext,
)

from ._callbacks import current_call
from ._claude_rules import Rules, full_name, hook_matches
from ._claude_session import Additions
from ._code_tool import halt
from ._errors import OutcomeUnknown, ToolError
from ._operation import log
from ._records import ApprovalRequest, Decision
from ._values import encode

#: The tool's name in a request that is no call, such as whether to go on past a budget.
ESCALATION = "hatchway_escalation"
_REVIEWER = "claude-agent"
_HOOK_TIMEOUT_SECONDS = 60


class StopError(Exception):
    """A hook or `can_use_tool` wants the agent to stop, and not only the call."""


class OwnMatcher(HookMatcher):
    """One that add_to() has added."""


def _verdict(action: str, reason: str) -> dict[str, str]:
    return {"action": action, "reason": reason}


class Permissions:
    def __init__(
        self,
        options: ClaudeAgentOptions,
        server: str,
        names: Mapping[str, str],
        event: PreToolUseHookInput,
        additions: Additions,
    ) -> None:
        """`event` is that of the program. `names` has Claude Code's name for each of its tools."""
        self._options, self._server, self._names, self._event = options, server, names, event
        self._additions = additions
        self._mode = event.get("permission_mode") or options.permission_mode
        self._counts = Counter[str]()
        self._asked_tools: set[str] = set()
        self._granted_calls: set[str | None] = set()

    @property
    def can_ask(self) -> bool:
        return bool(self._options.can_use_tool or self._matchers("PermissionRequest"))

    @cached_property
    def _rules(self) -> Rules:
        added = partial(self._additions.of, self._event["session_id"])
        return Rules(self._options, self._server, self._event.get("agent_type"), added)

    def judge(self, name: str, arguments: dict[str, Any], *, is_read: bool) -> object:
        """As a tool's policy."""
        try:
            denial = self._rules.denial(name)
        except ValueError as error:
            denial = str(error)
        if denial:
            return _verdict("deny", denial)
        self._counts[_digest(name, arguments)] += 1
        if self._matchers("PreToolUse", name):
            return self._judge_with_hooks(name, arguments, is_read)
        return self._apply_rules(name, is_read, {})

    async def review(self, request: ApprovalRequest) -> Decision:
        """As a reviewer, also of what only Hatchway's own rules ask about."""
        is_call = request.kind == "call" and request.tool
        tool = request.tool if is_call else None
        name = self._names.get(tool or "") or full_name(self._server, tool or ESCALATION)
        shown = json.loads(encode(request.arguments if is_call else request.raw, "the request"))
        answer = await self._ask(name, shown, request.reason)
        if isinstance(answer, PermissionResultDeny):
            return Decision(False, answer.message or None, _REVIEWER)
        self._granted_calls.add(request.call_id)
        is_edited = is_call and answer.updated_input not in (None, shown)
        return Decision(True, None, _REVIEWER, answer.updated_input if is_edited else None)

    async def confirm(self, name: str, arguments: dict[str, Any]) -> None:
        """Another reviewer's yes is not that of `can_use_tool`, which may be a rule."""
        call = current_call()
        if (
            name not in self._asked_tools
            or not call.approved
            or call.call_id in self._granted_calls
        ):
            return
        answer = await self._ask(name, arguments, f"{name} needs permission")
        if isinstance(answer, PermissionResultDeny):
            raise ToolError(answer.message or f"permission to use {name} was denied")
        if answer.updated_input not in (None, arguments):
            raise ToolError("can_use_tool cannot change a call that another reviewer has approved")

    async def after(self, name: str, arguments: dict[str, Any], response: object) -> object:
        """The response, or what a hook has put in its place."""
        try:
            outputs = await self._run_hooks("PostToolUse", name, arguments, tool_response=response)
        except ToolError as error:
            raise OutcomeUnknown(f"the tool ran, and then {error}") from error
        for output in outputs:
            specific = output.get("hookSpecificOutput") or {}
            response = specific.get("updatedMCPToolOutput", response)
            response = specific.get("updatedToolOutput", response)
        blocks = (each.get("reason", "") for each in outputs if each.get("decision") == "block")
        reason = next(blocks, None)
        return response if reason is None else f"A hook has withheld the result: {reason}"

    async def after_failure(self, name: str, arguments: dict[str, Any], error: str) -> None:
        await self._run_hooks("PostToolUseFailure", name, arguments, error=error)

    async def _judge_with_hooks(
        self, name: str, arguments: dict[str, Any], is_read: bool
    ) -> object:
        try:
            outputs = await self._run_hooks("PreToolUse", name, arguments)
        except ToolError as error:
            return _verdict("deny", str(error))
        said: dict[object, str] = {}
        for output in outputs:
            specific = output.get("hookSpecificOutput") or {}
            if specific.get("updatedInput", arguments) != arguments:
                return _verdict("deny", "a hook cannot change a program's call; can_use_tool can")
            said[specific.get("permissionDecision")] = specific.get("permissionDecisionReason", "")
            if output.get("decision") == "block":
                said["deny"] = output.get("reason", "")
        if refusals := said.keys() - {None, "allow", "ask"}:  # also "defer", and what is misspelt
            return _verdict("deny", said[refusals.pop()] or f"a hook denies {name}")
        return self._apply_rules(name, is_read, said)

    def _apply_rules(self, name: str, is_read: bool, hooks_said: Mapping[object, str]) -> object:
        must_ask = "ask" in hooks_said or self._rules.asks(name)
        must_ask = must_ask or (self._mode == "plan" and not is_read)
        is_allowed = "allow" in hooks_said or self._mode == "bypassPermissions"
        if not must_ask and (is_allowed or self._rules.allows(name)):
            return "allow"
        if self._mode == "dontAsk" or not self.can_ask:
            return _verdict("deny", f"{name} needs permission, and nobody can be asked for it")
        if self._mode == "auto" and not self._options.ask_when_auto_mode_cannot_check:
            return _verdict("deny", f"{name} needs permission, which auto mode cannot check here")
        self._asked_tools.add(name)
        return _verdict("ask", hooks_said.get("ask") or f"{name} needs permission")

    async def _ask(
        self, name: str, arguments: dict[str, Any], reason: str
    ) -> PermissionResultAllow | PermissionResultDeny:
        answer = None
        if self._mode != "dontAsk":
            answer = _decision_in(await self._run_hooks("PermissionRequest", name, arguments))
            if not answer and self._options.can_use_tool:
                use_id = self._use_id(name, arguments)
                self._additions.note_call(use_id, self._event["session_id"])
                context = ToolPermissionContext(
                    tool_use_id=use_id,
                    agent_id=self._event.get("agent_id"),
                    decision_reason=reason,
                    auto_mode_unchecked=self._mode == "auto",
                )
                answer = await self._options.can_use_tool(name, copy.deepcopy(arguments), context)
        if isinstance(answer, PermissionResultDeny) and answer.interrupt:
            with contextlib.suppress(ToolError):  # the denial is still to be recorded
                halt(StopError(answer.message or f"permission to use {name} was denied"))
        if isinstance(answer, (PermissionResultAllow, PermissionResultDeny)):
            return answer
        return PermissionResultDeny(message=f"nobody gave permission to use {name}")

    def _use_id(self, name: str, arguments: dict[str, Any]) -> str:
        """The same for each event of a call, although a policy is not told the gate's id."""
        digest = _digest(name, arguments)
        return f"{self._event['tool_use_id']}_{digest}_{self._counts[digest]}"

    def _matchers(self, event: Any, name: str | None = None) -> list[HookMatcher]:
        matchers = (self._options.hooks or {}).get(event, ())
        matchers = [each for each in matchers if not isinstance(each, OwnMatcher)]
        return [each for each in matchers if not name or hook_matches(each.matcher, name)]

    async def _run_hooks(
        self, event: str, name: str, arguments: dict[str, Any], **more: object
    ) -> list[dict[str, Any]]:
        """Raises ToolError if one fails, whatever its `on_failure` says."""
        outputs: list[dict[str, Any]] = []
        for matcher in self._matchers(event, name):
            use_id = self._use_id(name, arguments)
            for hook in matcher.hooks:
                given: Any = {**self._event, **more, "hook_event_name": event, "tool_name": name}
                given |= {"tool_input": copy.deepcopy(arguments), "tool_use_id": use_id}
                timeout = matcher.timeout or _HOOK_TIMEOUT_SECONDS
                try:
                    output = await asyncio.wait_for(hook(given, use_id, {"signal": None}), timeout)
                    outputs.append(dict(output if matcher.on_failure == "block" else output or {}))
                except Exception:
                    log.exception("hatchway: a %s hook failed", event)
                    raise ToolError(f"a {event} hook failed") from None
        for each in outputs:
            if False in (each.get("continue_"), each.get("continue")):
                halt(StopError(each.get("stopReason") or f"a {event} hook stopped the agent"))
        return outputs


def _digest(name: str, arguments: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps([name, arguments], sort_keys=True).encode()).hexdigest()[:12]


def _decision_in(
    outputs: list[dict[str, Any]],
) -> PermissionResultAllow | PermissionResultDeny | None:
    """That of PermissionRequest hooks. One denial is enough."""
    answer = None
    for output in outputs:
        if decision := (output.get("hookSpecificOutput") or {}).get("decision"):
            if decision.get("behavior") != "allow":
                message, interrupt = decision.get("message", ""), bool(decision.get("interrupt"))
                return PermissionResultDeny(message=message, interrupt=interrupt)
            answer = PermissionResultAllow(updated_input=decision.get("updatedInput"))
    return answer
