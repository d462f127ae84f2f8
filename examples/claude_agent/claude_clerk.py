"""Code mode in the Claude Agent SDK. Needs hatchway[claude-agent] and ANTHROPIC_API_KEY."""

import asyncio
from typing import Any

import claude_agent_sdk as sdk

from hatchway.claude_agent import HatchwayServer


@sdk.tool("refund", "Refund an order.", {"order": str})
async def refund(args: dict[str, Any]) -> dict[str, Any]:
    return {"content": [{"type": "text", "text": f"refunded {args['order']}"}]}


async def ask(name: str, args: dict[str, Any], _: object) -> sdk.PermissionResult:
    is_approved = await asyncio.to_thread(input, f"{name} {args!a}? ") == "y"
    return sdk.PermissionResultAllow() if is_approved else sdk.PermissionResultDeny()


async def main() -> None:
    with HatchwayServer("shop", [refund]) as shop:
        options = shop.add_to(sdk.ClaudeAgentOptions(tools=[], can_use_tool=ask))
        async for message in sdk.query(prompt="Refund orders A-1 to A-3.", options=options):
            if isinstance(message, sdk.ResultMessage):
                print(message.result)


asyncio.run(main())
