"""Code mode for a Pydantic AI agent. Name a model: python pydantic_clerk.py openai:gpt-5"""

import sys

from pydantic_ai import Agent, DeferredToolRequests, Tool

from hatchway.pydantic_ai import CodeMode


def lost_orders() -> dict[str, int]:
    """The total of each lost order, by its id."""
    return {"O-1": 40, "O-2": 250}


def issue_refund(order_id: str, amount: int) -> None:
    print(f"Refunded {amount} for {order_id}.")


tools = [Tool(lost_orders), Tool(issue_refund, requires_approval=True)]
outputs = [str, DeferredToolRequests]
agent = Agent(sys.argv[1], tools=tools, output_type=outputs, capabilities=[CodeMode()])
result = agent.run_sync("Refund the lost orders.")
while isinstance(result.output, DeferredToolRequests):
    calls = result.output.approvals
    approvals = {c.tool_call_id: input(f"{c.tool_name} {c.args}? [y/N] ") == "y" for c in calls}
    answers = result.output.build_results(approvals=approvals)
    result = agent.run_sync(conversation=result.conversation, deferred_tool_results=answers)
print(result.output)
