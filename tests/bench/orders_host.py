"""One task in a Pydantic AI agent, done in four ways. Prints each one's transcript, as JSON.

The scripted models know only what their messages hold, as a real one would.
"""

from __future__ import annotations

import json
import sys
from collections.abc import Callable
from typing import Any, Literal

from pydantic import BaseModel
from pydantic_ai import Agent, ModelMessage, ModelResponse, TextPart, ToolCallPart, UsageLimits
from pydantic_ai.messages import ToolReturnPart
from pydantic_ai.models.function import AgentInfo, FunctionModel

from hatchway.pydantic_ai import CodeMode

TASK = "Refund in full each of this week's orders that was lost or damaged. How many, and how much?"
LOOK = "ids = list_orders()\nprint(len(ids), get_order(order_id=ids[0]))"
PROGRAM = """\
count = total = 0
for order_id in list_orders():
    order = get_order(order_id=order_id)
    if order["status"] in ("lost", "damaged"):
        issue_refund(order_id=order_id, amount=order["total"])
        count += 1
        total += order["total"]
print(f"Refunded {count} orders, for {total} in all.")
"""

Status = Literal["delivered", "shipped", "lost", "damaged"]
Call = tuple[str, dict[str, Any]]
#: From the results so far, by tool: the next calls, or the answer.
Script = Callable[[dict[str, list[str]]], list[Call] | str]


class Order(BaseModel):
    id: str
    customer: str
    placed: str
    status: Status
    total: int


FAULTS: dict[int, Status] = {3: "lost", 5: "shipped", 8: "damaged"}
ORDERS = {
    f"O-{n}": Order(
        id=f"O-{n}",
        customer=("Ada Byrne", "Grace Okafor", "Edsger Lind")[n % 3],
        placed=f"2026-03-0{2 + n % 7}",
        status=FAULTS.get(n % 10, "delivered"),
        total=15 + n * 37 % 400,
    )
    for n in range(1, 51)
}
refunds: list[tuple[str, int]] = []


def list_orders() -> list[str]:
    """The ids of this week's orders."""
    return list(ORDERS)


def get_order(order_id: str) -> Order:
    """One order."""
    return ORDERS[order_id]


def issue_refund(order_id: str, amount: int) -> str:
    """Pays an amount back to the customer."""
    refunds.append((order_id, amount))
    return "refunded"


def in_parallel(results: dict[str, list[str]]) -> list[Call] | str:
    """Makes every call that it can make."""
    if not results["list_orders"]:
        return [("list_orders", {})]
    orders = [json.loads(text) for text in results["get_order"]]
    if unread := json.loads(results["list_orders"][0])[len(orders) :]:
        return [("get_order", {"order_id": each}) for each in unread]
    due = [order for order in orders if order["status"] in ("lost", "damaged")]
    if unpaid := due[len(results["issue_refund"]) :]:
        return [("issue_refund", {"order_id": o["id"], "amount": o["total"]}) for o in unpaid]
    return f"Refunded {len(due)} orders, for {sum(order['total'] for order in due)} in all."


def one_at_a_time(results: dict[str, list[str]]) -> list[Call] | str:
    reply = in_parallel(results)
    return reply if isinstance(reply, str) else reply[:1]


def programs(*codes: str) -> Script:
    def script(results: dict[str, list[str]]) -> list[Call] | str:
        outputs = results["execute_code"]
        if len(outputs) < len(codes):
            return [("execute_code", {"code": codes[len(outputs)]})]
        return next(line for line in outputs[-1].splitlines() if line.startswith("Refunded"))

    return script


def as_chat(message: ModelMessage) -> list[dict[str, Any]]:
    """In the format of Chat Completions."""
    if isinstance(message, ModelResponse):
        calls = [
            {
                "id": call.tool_call_id,
                "type": "function",
                "function": {"name": call.tool_name, "arguments": call.args_as_json_str()},
            }
            for call in message.tool_calls
        ]
        return [{"role": "assistant", "content": message.text, "tool_calls": calls or None}]
    return [
        {"role": "tool", "tool_call_id": part.tool_call_id, "content": part.model_response_str()}
        if isinstance(part, ToolReturnPart)
        else {"role": "user", "content": vars(part)["content"]}
        for part in message.parts
    ]


def perform(script: Script, *capabilities: CodeMode[None]) -> list[dict[str, Any]]:
    turns: list[dict[str, Any]] = []

    def model(messages: list[ModelMessage], info: AgentInfo) -> ModelResponse:
        results: dict[str, list[str]] = {tool.name: [] for tool in info.function_tools}
        for part in (part for message in messages for part in message.parts):
            if isinstance(part, ToolReturnPart):
                results[part.tool_name].append(part.model_response_str())
        reply, made = script(results), sum(map(len, results.values()))
        response = ModelResponse(
            [TextPart(reply)]
            if isinstance(reply, str)
            else [ToolCallPart(*call, f"call{n:05}") for n, call in enumerate(reply, made)]
        )
        system = [{"role": "system", "content": info.instructions}] if info.instructions else []
        functions = [
            {"name": t.name, "description": t.description, "parameters": t.parameters_json_schema}
            for t in info.function_tools
        ]
        turns.append(
            {
                "messages": system + [each for message in messages for each in as_chat(message)],
                "tools": [{"type": "function", "function": each} for each in functions],
                "reply": as_chat(response)[0],
            }
        )
        return response

    refunds.clear()
    tools: list[Callable[..., Any]] = [list_orders, get_order, issue_refund]
    agent = Agent(FunctionModel(model), tools=tools, capabilities=capabilities)
    answer = agent.run_sync(TASK, usage_limits=UsageLimits(request_limit=None)).output
    due = [(o.id, o.total) for o in ORDERS.values() if o.status in ("lost", "damaged")]
    assert sorted(refunds) == sorted(due), refunds
    assert answer == f"Refunded {len(due)} orders, for {sum(total for _, total in due)} in all."
    return turns


def main() -> None:
    with CodeMode[None](**json.loads(sys.argv[1])) as code_mode:
        ways = {
            "tool calls, one at a time": perform(one_at_a_time),
            "tool calls, in parallel": perform(in_parallel),
            "code mode": perform(programs(PROGRAM), code_mode),
            "code mode, after a look at one order": perform(programs(LOOK, PROGRAM), code_mode),
        }
    json.dump(ways, sys.stdout)


if __name__ == "__main__":
    main()
