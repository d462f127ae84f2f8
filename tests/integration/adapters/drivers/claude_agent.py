"""The Claude Agent SDK with its own Claude Code. Each turn resumes the session in a new process."""

import asyncio
import contextlib
import contextvars
import inspect
import json
import uuid
import warnings

from claude_agent_sdk import (
    CanUseToolShadowedWarning,
    ClaudeAgentOptions,
    PermissionResultAllow,
    PermissionResultDeny,
    ResultMessage,
    query,
    tool,
)
from claude_code import ClaudeCode
from protocol import Turn

from hatchway.claude_agent import HatchwayServer

CODE_TOOL = "mcp__shop__execute_code"
# The SDK has no run context. Its tools see the context variables of the task that made the query.
current_user = contextvars.ContextVar("user")
warnings.simplefilter("ignore", CanUseToolShadowedWarning)


def whoami() -> str:
    """Say who the user is."""
    return current_user.get()


def as_sdk_tool(function, **more):
    parameters = {n: p.annotation for n, p in inspect.signature(function).parameters.items()}

    @tool(function.__name__, function.__doc__ or "A tool.", parameters, **more)
    async def handler(arguments):
        value = function(**arguments)
        value = await value if inspect.isawaitable(value) else value
        return {"content": [{"type": "text", "text": json.dumps(value)}]}

    return handler


class Driver:
    saves_state = False

    def __init__(self, tools, guarded, **settings):
        self.server = HatchwayServer(
            "shop", map(as_sdk_tool, [*tools, *guarded, whoami]), **settings
        )
        self.allowed = [f"mcp__shop__{each.__name__}" for each in (*tools, whoami)]
        self.stack = contextlib.ExitStack()
        self.claude = self.stack.enter_context(ClaudeCode())
        self.sessions, self.waiting = {}, {}

    async def send(self, conversation, program, user="nobody"):
        turns = asyncio.Queue()
        task = asyncio.ensure_future(self.converse(conversation, program, user, turns))
        task.add_done_callback(lambda _: turns.put_nowait(None))
        return await self.next_turn(task, turns)

    async def resume(self, saved, approve, user="nobody"):
        task, turns, answer = self.waiting.pop(saved)
        answer.set_result(PermissionResultAllow() if approve else PermissionResultDeny())
        return await self.next_turn(task, turns)

    async def aclose(self):
        self.server.close()
        self.stack.close()

    async def next_turn(self, task, turns):
        try:
            return await turns.get() or task.result()
        except asyncio.CancelledError:
            task.cancel()
            await asyncio.wait([task])
            raise

    async def converse(self, conversation, program, user, turns):
        task, call_id = asyncio.current_task(), f"toolu_{uuid.uuid4().hex}"

        async def can_use_tool(name, arguments, _):
            saved, answer = uuid.uuid4().hex, asyncio.Future()
            self.waiting[saved] = task, turns, answer
            await turns.put(Turn(None, [(name.removeprefix("mcp__shop__"), arguments)], saved))
            return await answer

        current_user.set(user)
        options = ClaudeAgentOptions(
            tools=[],
            allowed_tools=self.allowed,
            can_use_tool=can_use_tool,
            resume=self.sessions.get(conversation),
        )
        prompt = self.claude.script([(CODE_TOOL, {"code": program}, call_id)])
        async for message in query(prompt=prompt, options=self.server.add_to(options)):
            if isinstance(message, ResultMessage):
                self.sessions[conversation] = message.session_id
        return Turn(self.claude.results[call_id])
