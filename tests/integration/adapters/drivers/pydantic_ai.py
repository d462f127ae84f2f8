"""A Pydantic AI agent whose model takes its prompt for the program."""

import json

from protocol import Turn
from pydantic_ai import (
    Agent,
    DeferredToolRequests,
    DeferredToolResults,
    ModelMessagesTypeAdapter,
    ModelResponse,
    RunContext,
    TextPart,
    Tool,
    ToolCallPart,
)
from pydantic_ai.models.function import FunctionModel

from hatchway.pydantic_ai import CodeMode


def reply_to(messages, _):
    last = messages[-1].parts[-1]
    if last.part_kind == "user-prompt":
        return ModelResponse([ToolCallPart("execute_code", {"code": last.content}, "call_0")])
    return ModelResponse([TextPart(last.model_response_str())])


def whoami(ctx: RunContext[str]) -> str:
    return ctx.deps


class Driver:
    saves_state = True

    def __init__(self, tools, guarded, **settings):
        self.code_mode, self.histories = CodeMode(**settings), {}
        self.agent = Agent(
            FunctionModel(reply_to),
            deps_type=str,
            tools=[*tools, whoami, *(Tool(each, requires_approval=True) for each in guarded)],
            output_type=[str, DeferredToolRequests],
            capabilities=[self.code_mode],
        )

    async def send(self, conversation, program, user="nobody"):
        history = self.histories.get(conversation)
        result = await self.agent.run(program, message_history=history, deps=user)
        return self.conclude(conversation, result)

    async def resume(self, saved, approve, user="nobody"):
        conversation, messages, ids = json.loads(saved)
        result = await self.agent.run(
            message_history=ModelMessagesTypeAdapter.validate_json(messages),
            deferred_tool_results=DeferredToolResults(approvals=dict.fromkeys(ids, approve)),
            deps=user,
        )
        return self.conclude(conversation, result)

    def conclude(self, conversation, result):
        self.histories[conversation] = result.all_messages()
        if isinstance(result.output, str):
            return Turn(result.output)
        calls = result.output.approvals
        ids = [call.tool_call_id for call in calls]
        saved = json.dumps([conversation, result.all_messages_json().decode(), ids])
        return Turn(waiting=[(call.tool_name, call.args_as_dict()) for call in calls], saved=saved)

    async def aclose(self):
        self.code_mode.close()
