"""The Agents SDK's function tools for programs, with the checks that its runner would make."""

from __future__ import annotations

import contextlib
import copy
import inspect
from collections.abc import Awaitable
from typing import Any, NoReturn, TypeVar

from agents import (
    FunctionTool,
    RunContextWrapper,
    ToolInputGuardrailData,
    ToolInputGuardrailTripwireTriggered,
    ToolOutputGuardrailData,
    ToolOutputGuardrailTripwireTriggered,
    ToolOutputText,
    ToolTimeoutError,
)
from agents.agent_tool_state import consume_agent_tool_run_result, get_agent_tool_state_scope
from agents.tool import (
    default_tool_timeout_error_message,
    invoke_function_tool,
    maybe_invoke_function_tool_failure_error_function,
    set_function_tool_failure_error_function,
)
from agents.tool_context import ToolContext
from agents.util._approvals import evaluate_function_tool_approval
from openai.types.responses import ResponseFunctionToolCall

from ._callbacks import current_call
from ._code_tool import Implementation, framework_context, halt
from ._codec.notes import bare
from ._errors import NeedsApproval, OutcomeUnknown, ToolError, UsageError
from ._tools import Tool, implement
from ._values import encode

T = TypeVar("T")

# The SDK's timeout is to come first, since the tool says what is to happen then.
_TIMEOUT_MARGIN_SECONDS = 5


async def _settled(value: T | Awaitable[T]) -> T:
    return await value if inspect.isawaitable(value) else value


async def is_enabled(target: object, context: RunContextWrapper[Any], agent: Any) -> bool:
    setting = target.is_enabled if isinstance(target, FunctionTool) else True
    return bool(await _settled(setting(context, agent)) if callable(setting) else setting)


def convert(target: object) -> Implementation | None:
    if not isinstance(target, FunctionTool):
        if type(target).__module__.startswith("agents."):
            raise UsageError(
                f"tools: a program can call function tools, and no {type(target).__name__}"
            )
        return None
    # The SDK gives a server's error as a result, which the gate would record as a success.
    if target._mcp_tool_binding:
        raise UsageError(
            f"tools: {target.name} is an MCP server's; give the server in mcp_servers="
        )
    if "programmatic" not in (target.allowed_callers or ["programmatic"]):
        raise UsageError(f"tools: the allowed_callers of {target.name} leave out programs")
    wrapped = _Wrapped(target)
    return Implementation(target.name, wrapped.definition(), wrapped.call, policy=wrapped.policy)


def _halt_after_acting(error: Exception) -> NoReturn:
    """As a plain failure, the call could be made again with no review."""
    try:
        halt(error)
    except ToolError as ended:
        raise OutcomeUnknown(f"the tool ran, and then {ended}") from error


class _Wrapped:
    """Reads the tool's guards at each call, as applications set them after making it."""

    def __init__(self, tool: FunctionTool) -> None:
        self._tool = tool
        self._function = getattr(tool, "__wrapped__", None)
        self._defaults = self._find_defaults()
        # The SDK turns a failure into a result, and the gate must see it as what it is.
        self._raising = set_function_tool_failure_error_function(copy.copy(tool), None)
        self._raising.timeout_behavior = "raise_exception"

    def _find_defaults(self) -> dict[str, Any]:
        """A strict schema requires every parameter, and drops a default of None."""
        known = inspect.signature(self._function).parameters if self._function else {}
        return {
            name: schema.get("default")
            for name, schema in self._tool.params_json_schema.get("properties", {}).items()
            if name in known and ("default" in schema or known[name].default is None)
        }

    def definition(self) -> dict[str, Any]:
        tool, schema = self._tool, copy.deepcopy(self._tool.params_json_schema)
        for name, default in self._defaults.items():
            schema["properties"][name]["default"] = default
            with contextlib.suppress(KeyError, ValueError):
                schema["required"].remove(name)
        returns = tool.output_json_schema
        if self._function and not returns:
            plain = implement(Tool(self._function, {"name": tool.name, "parameters": schema}))
            returns = plain.definition["returns"]
        made = {"description": tool.description or None, "parameters": schema, "returns": returns}
        if tool.timeout_seconds:
            return made | {"timeout": tool.timeout_seconds + _TIMEOUT_MARGIN_SECONDS}
        return made

    def policy(self, arguments: dict[str, Any]) -> object:
        outer: ToolContext[Any] = framework_context()
        if self._tool.needs_approval is False:
            return "allow"
        return self._judge(self._context(outer, outer.tool_call_id, arguments))

    async def call(self, arguments: dict[str, Any]) -> object:
        context = self._context(framework_context(), current_call().call_id, arguments)
        if (rejection := await self._guard_input(context)) is not None:
            raise ToolError(rejection)
        self._raising.timeout_seconds = self._tool.timeout_seconds
        try:
            output = await invoke_function_tool(
                function_tool=self._raising,
                context=context,
                arguments=context.tool_arguments,
            )
        except (ToolError, OutcomeUnknown, NeedsApproval):
            raise
        except Exception as error:
            message = await self._guard_output(context, await self._explain(context, error))
            raise ToolError(str(message)) from error
        assert context.tool_call
        scope = get_agent_tool_state_scope(context)
        nested = consume_agent_tool_run_result(context.tool_call, scope_id=scope)
        if nested and nested.interruptions:
            raise OutcomeUnknown(
                f"the agent {self._tool.name} stopped for an approval, which it cannot get when "
                "a program calls it"
            )
        output = await self._guard_output(context, output)
        return output.text if isinstance(output, ToolOutputText) else output

    def _context(
        self, outer: ToolContext[Any], call_id: str, arguments: dict[str, Any]
    ) -> ToolContext[Any]:
        """With the defaults, as a model would send them: `needs_approval` expects all."""
        given = self._defaults | {name: bare(value) for name, value in arguments.items()}
        call = ResponseFunctionToolCall(
            type="function_call",
            call_id=call_id,
            name=self._tool.name,
            arguments=encode(given, "the arguments").decode(),
        )
        namespace = self._tool.qualified_name.removesuffix(call.name).removesuffix(".")
        return ToolContext.from_agent_context(
            outer, call_id, call, tool_namespace=namespace or None
        )

    async def _judge(self, context: ToolContext[Any]) -> object:
        tool = self._tool
        try:
            verdict = await evaluate_function_tool_approval(
                tool, context, context.tool_arguments, context.tool_call_id
            )
        except Exception as error:
            halt(error)
        if verdict.outcome == "invoke":
            return "allow"
        execution = context.run_config.tool_execution if context.run_config else None
        if execution and execution.pre_approval_tool_input_guardrails:
            rejection = await self._guard_input(context)
            if rejection is not None:
                return {"action": "deny", "reason": rejection}
        return {"action": "ask", "reason": f"{tool.name} has needs_approval"}

    async def _guard_input(self, context: ToolContext[Any]) -> str | None:
        """Why the call is rejected, if it is."""
        agent: Any = context.agent
        try:
            for guardrail in self._tool.tool_input_guardrails or ():
                verdict = await guardrail.run(ToolInputGuardrailData(context, agent))
                if verdict.behavior["type"] == "raise_exception":
                    raise ToolInputGuardrailTripwireTriggered(guardrail, verdict)
                if verdict.behavior["type"] == "reject_content":
                    return verdict.behavior["message"]
        except Exception as error:
            halt(error)
        return None

    async def _guard_output(self, context: ToolContext[Any], output: object) -> object:
        """A rejection replaces the result and is no failure, since the tool has acted."""
        agent: Any = context.agent
        try:
            for guardrail in self._tool.tool_output_guardrails or ():
                verdict = await guardrail.run(ToolOutputGuardrailData(context, agent, output))
                if verdict.behavior["type"] == "raise_exception":
                    raise ToolOutputGuardrailTripwireTriggered(guardrail, verdict)
                if verdict.behavior["type"] == "reject_content":
                    return verdict.behavior["message"]
        except Exception as error:
            _halt_after_acting(error)
        return output

    async def _explain(self, context: ToolContext[Any], error: Exception) -> str:
        """What the SDK would tell the model. Where it would end the run, so does this."""
        tool, message = self._tool, None
        try:
            if not isinstance(error, ToolTimeoutError):
                message = await maybe_invoke_function_tool_failure_error_function(
                    function_tool=tool, context=context, error=error
                )
            elif tool.timeout_behavior == "error_as_result" and tool.timeout_error_function:
                message = await _settled(tool.timeout_error_function(context, error))
            elif tool.timeout_behavior == "error_as_result":
                message = default_tool_timeout_error_message(
                    tool_name=tool.name, timeout_seconds=error.timeout_seconds
                )
        except Exception as another:
            halt(another)
        if message is None:
            halt(error)
        return message
