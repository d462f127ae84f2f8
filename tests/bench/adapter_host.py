"""Times a step through each adapter, and through a plain tool of that framework over a Session.

Usage: adapter_host.py SETTINGS COUNT [NAME...]. Prints both lists of seconds by name, as JSON.
Each side is a whole run of an agent with a scripted model, where the framework can do that in this
process, so that what an adapter does between its calls counts too.
"""

from __future__ import annotations

import asyncio
import itertools
import json
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any, TypedDict

from hatchway import Hatchway, Session

CODE = "print(6 * 7)"
WARM_UP = 20
ids = (f"call_{n}" for n in itertools.count())

#: Gives what the model was told.
Step = Callable[[], Awaitable[object]]
#: With the adapter, and with the plain tool.
Sides = AsyncIterator[tuple[Step, Step]]


def get_order(order_id: str) -> str:
    """One order."""
    return order_id


def plain_tool(session: Session) -> Callable[[str], Awaitable[str]]:
    async def execute_code(code: str) -> str:
        """Run a program."""
        return (await session.arun(code)).for_model()

    return execute_code


async def pydantic_ai(session: Session, settings: Any) -> Sides:
    from pydantic_ai import Agent, ModelResponse, TextPart, ToolCallPart
    from pydantic_ai.models.function import FunctionModel

    from hatchway.pydantic_ai import CodeMode

    async def model(messages: list[Any], _: object) -> ModelResponse:
        if len(messages) == 1:
            return ModelResponse([ToolCallPart("execute_code", {"code": CODE}, next(ids))])
        return ModelResponse([TextPart(messages[-1].parts[0].content)])

    def side(**members: Any) -> Step:
        agent = Agent(FunctionModel(model), name="bench", **members)

        async def step() -> object:
            return (await agent.run("Go.", conversation_id="one")).output

        return step

    async with CodeMode[None](**settings) as mode:
        yield (
            side(tools=[get_order], capabilities=[mode]),
            side(tools=[get_order, plain_tool(session)]),
        )


async def openai_agents(session: Session, settings: Any) -> Sides:
    from agents import Agent, RunConfig, Runner, function_tool
    from agents.testing import ScriptedModel, assistant_message, function_call

    from hatchway.openai_agents import HatchwayTool

    def side(tool: Any) -> Step:
        async def step() -> object:
            call = function_call("execute_code", {"code": CODE}, call_id=next(ids))
            model = ScriptedModel([[call], [assistant_message("Done.")]])
            agent = Agent("bench", tools=[tool], model=model)
            result = await Runner.run(agent, "Go.", run_config=RunConfig(tracing_disabled=True))
            return getattr(result.new_items[1], "output", None)

        return step

    tools = [function_tool(get_order)]
    async with HatchwayTool(tools, conversation=lambda _: "one", **settings) as tool:
        yield side(tool), side(function_tool(plain_tool(session)))


async def claude_agent(session: Session, settings: Any) -> Sides:
    """The hooks and the MCP call, without Claude Code's process, which would send them."""
    from claude_agent_sdk import tool
    from mcp import Client, types
    from mcp.server import Server

    from hatchway.claude_agent import HatchwayServer

    @tool("get_order", "One order.", {"order_id": str})
    async def own(arguments: dict[str, Any]) -> dict[str, Any]:
        return {"content": [{"type": "text", "text": get_order(**arguments)}]}

    # The SDK's own server would flatter the adapter: it checks the schema anew for each call.
    async def listed(*_: object) -> types.ListToolsResult:
        code_tool = types.Tool(name="execute_code", input_schema={"type": "object"})
        return types.ListToolsResult(tools=[code_tool])

    async def called(_: object, params: Any) -> types.CallToolResult:
        text = await plain_tool(session)(params.arguments["code"])
        return types.CallToolResult(content=[types.TextContent(text=text)])

    def side(client: Any, hooks: list[Any]) -> Step:
        async def step() -> object:
            name = next(ids)
            event = {
                "cwd": ".",
                "permission_mode": "default",
                "session_id": "one",
                "tool_input": {"code": CODE},
                "tool_name": "mcp__shop__execute_code",
                "tool_use_id": name,
            }
            for hook in hooks:
                await hook(event, name, {})
            meta = {"claudecode/toolUseId": name}
            return (await client.call_tool("execute_code", {"code": CODE}, meta=meta)).content

        return step

    async with HatchwayServer("shop", [own], **settings) as server:
        options: Any = server.add_to()
        async with (
            Client(options.mcp_servers["shop"]["instance"]) as ours,
            Client(Server("shop", on_list_tools=listed, on_call_tool=called)) as theirs,
        ):
            hooks = [hook for each in options.hooks["PreToolUse"] for hook in each.hooks]
            yield side(ours, hooks), side(theirs, [])


class State(TypedDict):
    messages: list[Any]


async def langgraph(session: Session, settings: Any) -> Sides:
    """A graph of one ToolNode, with a checkpointer, so that the program could pause."""
    from langchain_core.messages import AIMessage
    from langchain_core.tools import tool
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.graph import START, StateGraph
    from langgraph.prebuilt import ToolNode

    from hatchway.langchain import HatchwayTool

    def side(tool: Any) -> Step:
        saver = InMemorySaver()
        builder = StateGraph(State).add_node("tools", ToolNode([tool])).add_edge(START, "tools")
        graph: Any = builder.compile(saver)

        async def step() -> object:
            saver.delete_thread("one")
            call = {"name": "execute_code", "args": {"code": CODE}, "id": next(ids)}
            given = State(messages=[AIMessage("", tool_calls=[call])])
            state = await graph.ainvoke(given, {"configurable": {"thread_id": "one"}})
            return state["messages"][-1].content

        return step

    with HatchwayTool([tool(get_order)], **settings) as ours:
        yield side(ours), side(tool(plain_tool(session)))


async def smolagents(session: Session, settings: Any) -> Sides:
    """An executor is called directly, so the other side is the session alone."""
    from hatchway.smolagents import HatchwayExecutor

    with HatchwayExecutor([get_order], **settings) as executor:

        async def ours() -> object:
            return executor(CODE).logs

        async def theirs() -> object:
            return session.run(CODE).stdout

        yield ours, theirs


ADAPTERS = pydantic_ai, openai_agents, claude_agent, langgraph, smolagents


async def alternate(sides: tuple[Step, Step], count: int) -> list[list[float]]:
    seconds: list[list[float]] = [[], []]
    for turn in range(WARM_UP + count):
        for side in (0, 1) if turn % 2 else (1, 0):
            began = time.perf_counter()
            told = await sides[side]()
            seconds[side].append(time.perf_counter() - began)
            assert "42" in str(told), told
    return [each[WARM_UP:] for each in seconds]


async def main(settings: Any, count: int, names: list[str]) -> None:
    report = {}
    for adapter in ADAPTERS:
        if names and adapter.__name__ not in names:
            continue
        with Hatchway([get_order], **settings) as hatchway, hatchway.session() as session:
            async with asynccontextmanager(adapter)(session, settings) as sides:
                report[adapter.__name__] = await alternate(sides, count)
    json.dump(report, sys.stdout)


if __name__ == "__main__":
    asyncio.run(main(json.loads(sys.argv[1]), int(sys.argv[2]), sys.argv[3:]))
