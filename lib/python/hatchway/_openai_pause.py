"""Requests for review as the Agents SDK's interruptions.

The SDK lets one kind of tool pause after it has started: an agent used as a tool. So the requests
are put by an agent that has no real model and no real tools. Its first turn "calls" what waits, the
SDK interrupts and saves it like any other, and its second turn reports the answers.

Each pause is a new run of that agent, so `always_approve` cannot reach a request that came later.
"""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import Any, NamedTuple, NoReturn

from agents import Agent, FunctionTool, Model, ModelResponse, RunConfig, Usage
from agents.agent_tool_state import (
    drop_agent_tool_run_result,
    get_agent_tool_state_scope,
    peek_agent_tool_run_result,
)
from agents.tool_context import ToolContext
from openai.types.responses import ResponseFunctionToolCall, ResponseOutputMessage

from ._code_tool import Pause
from ._records import Decision
from ._values import encode

#: The name of an interruption that is no call, such as whether to go on past a budget.
ESCALATION = "hatchway_escalation"
_REVIEWER = "openai-agents"


def _yes(request_id: str) -> str:
    return f"approved {request_id}"


async def _say_yes(context: ToolContext[Any], _: str) -> str:
    return _yes(context.tool_call_id)


class _Asker(Model):
    async def get_response(
        self, system_instructions: Any, input: Any, *_: Any, **__: Any
    ) -> ModelResponse:
        asked = json.loads(input[0]["content"])
        outputs = {item["call_id"]: item["output"] for item in input if "output" in item}
        if not outputs:
            calls: list[Any] = [ResponseFunctionToolCall(**call) for call in asked["calls"]]
            return ModelResponse(calls, Usage(), None)
        text = json.dumps({"run_id": asked["run_id"], "outputs": outputs})
        content: Any = [{"type": "output_text", "text": text, "annotations": []}]
        message = ResponseOutputMessage(
            id="answers", type="message", role="assistant", status="completed", content=content
        )
        return ModelResponse([message], Usage(), None)

    def stream_response(self, *_: Any, **__: Any) -> NoReturn:
        raise NotImplementedError  # as_tool() streams only for `on_stream`


class Answers(NamedTuple):
    #: Of the paused program, if there is one.
    run_id: str | None
    decisions: dict[str, Decision]


class Interruptions:
    def __init__(self, name: str, tools: Iterable[str]) -> None:
        self._names = {*tools, ESCALATION}
        stand_ins: list[Any] = [
            FunctionTool(each, "", {}, _say_yes, strict_json_schema=False, needs_approval=True)
            for each in sorted(self._names)
        ]
        agent = Agent[Any](name, model=_Asker(), tools=stand_ins)
        # Its own RunConfig keeps the application's `model` and filters away from it.
        self._tool = agent.as_tool(
            name, "", run_config=RunConfig(tracing_disabled=True), failure_error_function=None
        )
        #: With these, the SDK saves and restores the agent's run as part of the code tool's call.
        self.tool_fields: dict[str, Any] = {
            "_is_agent_tool": True,
            "_agent_instance": agent,
            "_use_default_failure_error_function": False,
        }

    async def ask(self, context: ToolContext[Any], pause: Pause) -> None:
        """The agent's run is interrupted once the tool returns."""
        calls = []
        for request in pause.requests:
            is_call = request.kind == "call" and request.tool in self._names
            shown = request.arguments if is_call else request.raw
            problem = pause.refusals.get(request.request_id)
            calls.append(
                {
                    "type": "function_call",
                    "call_id": request.request_id,
                    "name": request.tool if is_call else ESCALATION,
                    "arguments": encode(shown, "the request").decode(),
                    "reason": f"{request.reason}; {problem}" if problem else request.reason,
                }
            )
        asked = json.dumps({"run_id": pause.run_id, "calls": calls})
        await self._tool.on_invoke_tool(context, json.dumps({"input": asked}))

    async def answers(self, context: ToolContext[Any]) -> Answers | None:
        """None while some are missing."""
        call, scope = context.tool_call, get_agent_tool_state_scope(context)
        if not call or not peek_agent_tool_run_result(call, scope_id=scope):
            return Answers(None, {})
        text = await self._tool.on_invoke_tool(context, '{"input": ""}')
        if text is None:
            return None
        drop_agent_tool_run_result(call, scope_id=scope)
        answered = json.loads(text)
        decisions = {
            request_id: Decision(True, None, _REVIEWER)
            if output == _yes(request_id)
            else Decision(False, output, _REVIEWER)
            for request_id, output in answered["outputs"].items()
        }
        return Answers(answered["run_id"], decisions)
