"""The tools of a HatchwayServer, each behind the permission checks of the program that calls it."""

from __future__ import annotations

import asyncio
import base64
import dataclasses
import inspect
import json
from typing import Any

from claude_agent_sdk import SdkMcpTool, _build_input_schema

from ._claude_permissions import Permissions
from ._claude_rules import full_name
from ._code_tool import Implementation, framework_context
from ._codec.notes import bare
from ._errors import NeedsApproval, ToolError
from ._tools import Tool, implement
from ._values import decode, encode


def governed(server: str, given: object) -> tuple[str, Implementation]:
    """Also gives the name that Claude Code's rules have for it."""
    target = Tool(given, {}).target
    is_sdk_tool = isinstance(target, SdkMcpTool)
    made = implement(given, _convert)
    name = full_name(server, target.name if is_sdk_tool else made.name)
    is_read = made.definition.get("effect") == "read"

    def policy(arguments: dict[str, Any]) -> object:
        permissions: Permissions = framework_context()
        return permissions.judge(name, _json(arguments), is_read=is_read)

    async def call(arguments: dict[str, Any]) -> object:
        permissions: Permissions = framework_context()
        plain = _json(arguments)
        await permissions.confirm(name, plain)
        try:
            if is_sdk_tool:
                blocks = _blocks_of(await target.handler(_json(arguments)))
            else:
                value = await asyncio.to_thread(made.call_async or made.call, arguments)
                value = await value if inspect.isawaitable(value) else value
        except NeedsApproval:
            raise
        except Exception as error:
            await permissions.after_failure(name, plain, str(error))
            raise
        if is_sdk_tool:
            return _value_of(await permissions.after(name, plain, blocks))
        return await permissions.after(name, plain, value)

    return name, dataclasses.replace(made, call=call, call_async=None, policy=policy)


def _convert(target: object) -> Implementation | None:
    if not isinstance(target, SdkMcpTool):
        return None
    definition = {"description": target.description, "parameters": _build_input_schema(target)}
    if target.annotations and target.annotations.read_only_hint:
        definition["effect"] = "read"
    return Implementation(target.name, definition, target.handler)


def _json(arguments: dict[str, Any]) -> dict[str, Any]:
    """A copy, as the SDK would have read it from a model."""
    text = encode({name: bare(value) for name, value in arguments.items()}, "the arguments")
    copied: dict[str, Any] = json.loads(text)
    return copied


def _blocks_of(result: dict[str, Any]) -> list[dict[str, Any]]:
    blocks: list[dict[str, Any]] = result.get("content", [])
    if result.get("is_error"):
        raise ToolError("\n".join(b["text"] for b in blocks if "text" in b) or "the tool failed")
    return blocks


def _value_of(content: object) -> object:
    """As for an MCP server's result. A hook may have put anything in place of the blocks."""
    if not isinstance(content, list):
        return content
    values = [_block_value(block) for block in content]
    return values[0] if len(values) == 1 else values or None


def _block_value(block: Any) -> object:
    try:
        part = block.get("resource", block)
        if "text" not in part:
            return base64.b64decode(part.get("blob") or part["data"])
        text = part["text"]
    except (AttributeError, KeyError, TypeError, ValueError):
        return block
    try:
        json.loads(text, parse_constant=int)  # decode() takes NaN, and what only begins as JSON
        return decode(text.strip().encode())
    except (TypeError, ValueError, RecursionError):
        return text
