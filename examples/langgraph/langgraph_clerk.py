"""Code mode for a LangGraph agent. Name a model: python langgraph_clerk.py openai:gpt-5"""

import sys

from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from hatchway.langchain import HatchwayTool


def lost_orders() -> dict[str, int]:
    """The total of each lost order, by its id."""
    return {"O-1": 40, "O-2": 250}


def issue_refund(order_id: str, amount: int) -> None:
    print(f"Refunded {amount} for {order_id}.")


with HatchwayTool([lost_orders, issue_refund], interrupt_on={"issue_refund": True}) as code:
    agent = create_agent(sys.argv[1], [code], checkpointer=InMemorySaver()).with_config(thread_id=1)
    state = agent.invoke({"messages": [{"role": "user", "content": "Refund the lost orders."}]})
    while "__interrupt__" in state:
        calls = state["__interrupt__"][0].value["action_requests"]
        state = agent.invoke(Command(resume=input(f"{calls}? [y/N] ") == "y"))
print(state["messages"][-1].text)
