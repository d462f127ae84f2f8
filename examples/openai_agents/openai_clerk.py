"""Code mode in the OpenAI Agents SDK. Needs hatchway[openai-agents] and OPENAI_API_KEY."""

from agents import Agent, Runner, function_tool

from hatchway.openai_agents import HatchwayTool


@function_tool
def days_late() -> dict[str, int]:
    """How many days late each order is."""
    return {"A-1": 0, "A-2": 9, "A-3": 2}


@function_tool(needs_approval=True)
def refund(order: str) -> str:
    """Refund an order."""
    return f"refunded {order}"


with HatchwayTool([days_late, refund]) as code:
    agent = Agent("Clerk", tools=[code])
    result = Runner.run_sync(agent, "Refund each order that is over a week late.")
    while result.interruptions:
        state = result.to_state()  # state.to_string() can wait for another process
        for call in result.interruptions:
            is_approved = input(f"{call.name} {call.arguments!a}? ") == "y"
            (state.approve if is_approved else state.reject)(call)
        result = Runner.run_sync(agent, state)
    print(result.final_output)
