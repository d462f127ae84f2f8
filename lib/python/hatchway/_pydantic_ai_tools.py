"""A Pydantic AI agent's tools, as a program calls them: with their validators and hooks."""

from __future__ import annotations

import asyncio
import contextlib
import functools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from pydantic import ValidationError
from pydantic_ai import (
    AbstractToolset,
    ApprovalRequired,
    CallDeferred,
    DeferredToolRequests,
    ModelRetry,
    RunContext,
    ToolCallPart,
    ToolDefinition,
    ToolFailed,
    ToolReturn,
    ToolsetTool,
    UsageLimitExceeded,
    UserError,
)
from pydantic_ai.tool_manager import ToolManager

from . import _pydantic_ai_deferred as deferred
from ._callbacks import current_call
from ._code_tool import Implementation, framework_context, halt, plain_arguments
from ._codec.notes import Noted
from ._errors import NeedsApproval, OutcomeUnknown, ToolError
from ._records import ApprovalRequest, Decision

_NEEDS_APPROVAL = "the tool requires approval"


def can_be_called_by_program(tool: ToolDefinition) -> bool:
    return (
        tool.kind in ("function", "unapproved")
        and not (tool.annotations and tool.annotations.model_facing)
        # The provider may run its own in this one's place.
        and not tool.unless_native
        # Its text must not be passed off as the application's, in the code tool's description.
        and tool.description_authority == "operator"
    )


@dataclass(frozen=True)
class Signature:
    """What the gate is told of a tool."""

    name: str
    definition: dict[str, Any]
    needs_approval: bool

    @staticmethod
    def of(tool: ToolDefinition) -> Signature:
        definition: dict[str, Any] = {
            "description": tool.description or None,
            "parameters": tool.parameters_json_schema,
            "returns": tool.return_schema or None,
        }
        # An MCP server's own hints also stand in the metadata. They must not loosen the gate.
        is_trusted = "annotations" not in (tool.metadata or ())
        if hints := tool.annotations:
            if hints.read_only and is_trusted:
                definition["effect"] = "read"
            elif hints.destructive:
                definition["effect"] = "irreversible"
            if hints.idempotent and is_trusted:
                definition["idempotent"] = True
        return Signature(tool.name, definition, tool.kind == "unapproved")

    def implementation(self) -> Implementation:
        call = functools.partial(_call, self.name)
        policy = _ask if self.needs_approval else None
        return Implementation(self.name, self.definition, call, call, policy)


def _ask(_: object) -> dict[str, str]:
    return {"action": "ask", "reason": _NEEDS_APPROVAL}


async def _call(name: str, arguments: dict[str, Any]) -> object:
    dispatcher: Dispatcher = framework_context()
    return await dispatcher.call(name, arguments)


class Dispatcher:
    """Serves one call of the code tool, on the agent's event loop."""

    def __init__(
        self,
        toolset: AbstractToolset[Any],
        tools: dict[str, ToolsetTool[Any]],
        ctx: RunContext[Any],
    ) -> None:
        self._toolset, self._tools, self._ctx = toolset, tools, ctx
        self._calls_running = 0
        self.raised: list[deferred.Raised] = []
        #: By call id, what came with the approval.
        self.given_metadata: dict[str, Any] = {}

    @functools.cached_property
    def _manager(self) -> ToolManager[Any]:
        manager = ToolManager(self._toolset, self._ctx.root_capability, tools=self._tools)
        manager.ctx = replace(self._ctx, tool_manager=manager)
        return manager

    @functools.cached_property
    def _turn(self) -> contextlib.AbstractAsyncContextManager[Any]:
        """A program's threads must not make a `sequential` tool overlap with another."""
        if self._manager.get_parallel_execution_mode() == "sequential" or any(
            tool.tool_def.sequential for tool in self._tools.values()
        ):
            return asyncio.Lock()
        return contextlib.nullcontext()

    async def call(self, name: str, arguments: dict[str, Any]) -> object:
        info = current_call()
        call = ToolCallPart(name, plain_arguments(arguments), info.call_id)
        try:
            async with self._turn:
                with self._counted():
                    result = await self._execute(call, info.approved)
        except ApprovalRequired as request:
            as_json = {k: v.json if isinstance(v, Noted) else v for k, v in arguments.items()}
            self.raised.append(deferred.Raised(name, as_json, request.metadata or {}))
            raise NeedsApproval(_NEEDS_APPROVAL) from None
        except CallDeferred:
            raise OutcomeUnknown(
                "the tool gives its result later, and a program cannot wait"
            ) from None
        except (ModelRetry, ToolFailed) as error:
            # The framework hides the TimeoutError of a `timeout`, after which it may have acted.
            raise ToolError(error.message) from error.__cause__ or error.__context__
        except (UsageLimitExceeded, UserError) as error:
            halt(error)
        return result.return_value if isinstance(result, ToolReturn) else result

    async def review(self, request: ApprovalRequest) -> Decision | None:
        """Asks the agent's handlers of deferred tools."""
        ctx, requests = self._ctx, DeferredToolRequests()
        outer = ToolCallPart(ctx.tool_name or "", {"code": request.program}, ctx.tool_call_id or "")
        name = deferred.add(requests, outer, deferred.describe(request, self.raised))
        try:
            results = await self._manager.resolve_deferred_tool_calls(requests)
            if not results:
                return None
            self.given_metadata[deferred.id_for_tool(request)] = results.metadata.get(name)
            return deferred.decision_in(results, name)
        except Exception as error:
            halt(error)

    async def _execute(self, call: ToolCallPart, is_approved: bool) -> object:
        try:
            validated = await self._manager.validate_tool_call(
                call,
                approved=is_approved,
                metadata=self.given_metadata.get(call.tool_call_id),
                wrap_validation_errors=False,
            )
        except ValidationError as error:
            faults = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
            raise ToolError("; ".join(faults)) from None
        if self._tools[call.tool_name].tool_def.defer and not is_approved:
            raise ApprovalRequired
        return await self._manager.execute_tool_call(validated, wrap_validation_errors=False)

    @contextlib.contextmanager
    def _counted(self) -> Iterator[None]:
        """The framework counts a call once it has ended, but checks only those of the model."""
        limits, usage = self._ctx.usage_limits, self._ctx.usage
        self._calls_running += 1
        try:
            if limits and limits.tool_calls_limit is not None:
                # One more for the code tool's own call.
                count = usage.tool_calls + self._calls_running + 1
                limits.check_before_tool_call(replace(usage, tool_calls=count))
            yield
        finally:
            self._calls_running -= 1
