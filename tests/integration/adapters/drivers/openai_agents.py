"""The OpenAI Agents SDK, with its own scripted model."""

import json
import uuid

from agents import Agent, RunContextWrapper, Runner, RunState, function_tool
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call
from protocol import Turn

from hatchway.openai_agents import HatchwayTool


def whoami(context: RunContextWrapper[dict]) -> str:
    """Say who the user is."""
    return context.context["user"]


def calls(*programs):
    """One turn of the model. Like some servers, it numbers its calls from 0 in each run."""
    return [
        function_call("execute_code", {"code": code}, call_id=f"call_{i}", item_id=uuid.uuid4().hex)
        for i, code in enumerate(programs)
    ]


#: A turn that repeats the last result.
ECHO = ModelStep.respond(lambda call: [assistant_message(call.input[-1]["output"])])


class Driver:
    saves_state = True

    def __init__(self, tools, guarded, **settings):
        own = [function_tool(f, needs_approval=f in guarded) for f in (*tools, *guarded, whoami)]
        self.tool = HatchwayTool(own, conversation=lambda ctx: ctx.context["chat"], **settings)

    def agent(self, *turns):
        return Agent("clerk", tools=[self.tool], model=ScriptedModel([*turns, ECHO]))

    async def send(self, conversation, program, user="nobody"):
        context = {"chat": conversation, "user": user}
        return turn_of(await Runner.run(self.agent(calls(program)), "Go.", context=context))

    async def resume(self, saved, approve, user="nobody"):
        agent = self.agent()
        state = await RunState.from_string(agent, saved)
        for item in state.get_interruptions():
            (state.approve if approve else state.reject)(item)
        context = json.loads(saved)["context"]["context"] | {"user": user}
        return turn_of(await Runner.run(agent, state, context=context))

    async def aclose(self):
        self.tool.close()


def turn_of(result):
    if not result.interruptions:
        return Turn(result.final_output)
    waiting = [(item.name, json.loads(item.arguments)) for item in result.interruptions]
    return Turn(waiting=waiting, saved=result.to_state().to_string())
