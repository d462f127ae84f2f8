"""LangChain's create_agent(), on a graph whose checkpoints travel in `saved`."""

import base64
import pickle
from dataclasses import dataclass

from langchain.agents import create_agent
from langchain.tools import ToolRuntime, tool
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from protocol import Turn

from hatchway.langchain import HatchwayTool


class Script(BaseChatModel):
    """Runs each part of the user's message as a program. Like some models, it reuses its ids."""

    _llm_type = "script"

    def bind_tools(self, tools, **_):
        return self

    def _generate(self, messages, *_, **__):
        programs = messages[-1].content.split("\n---\n") if messages[-1].type == "human" else ()
        calls = [
            {"name": "execute_code", "args": {"code": code}, "id": f"call_{i}"}
            for i, code in enumerate(programs)
        ]
        return ChatResult(generations=[ChatGeneration(message=AIMessage("", tool_calls=calls))])


@dataclass
class Context:
    user: str


@tool
def whoami(runtime: ToolRuntime[Context]) -> str:
    """Name the user."""
    return runtime.context.user


class Driver:
    saves_state = True

    def __init__(self, tools, guarded, **settings):
        interrupt_on = {function.__name__: True for function in guarded}
        tools = [whoami, *map(tool, tools + guarded)]
        self.tool = HatchwayTool(tools, interrupt_on=interrupt_on, **settings)
        self.saver = InMemorySaver()
        self.agent = create_agent(
            Script(), [self.tool], checkpointer=self.saver, context_schema=Context
        )

    async def send(self, conversation, program, user="nobody"):
        return await self.run(conversation, {"messages": [("user", program)]}, user)

    async def resume(self, saved, approve, user="nobody"):
        conversation, storage, writes, blobs = pickle.loads(base64.b64decode(saved))
        self.saver.delete_thread(conversation)
        self.saver.storage[conversation][""].update(storage)
        self.saver.writes.update(writes)
        self.saver.blobs.update(blobs)
        return await self.run(conversation, Command(resume=approve), user)

    async def aclose(self):
        self.tool.close()

    async def run(self, conversation, given, user):
        config = {"configurable": {"thread_id": conversation}}
        state = await self.agent.ainvoke(given, config, context=Context(user))
        if "__interrupt__" not in state:
            return Turn(state["messages"][-2].content)
        (interrupt,) = state["__interrupt__"]
        waiting = [(each["name"], each["args"]) for each in interrupt.value["action_requests"]]
        tables = [
            {key: value for key, value in table.items() if key[0] == conversation}
            for table in (self.saver.writes, self.saver.blobs)
        ]
        saved = pickle.dumps((conversation, self.saver.storage[conversation][""], *tables))
        return Turn(waiting=waiting, saved=base64.b64encode(saved).decode())
