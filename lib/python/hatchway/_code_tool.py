"""One tool that runs a model's programs over other tools. Each framework's adapter wraps it."""

from __future__ import annotations

import asyncio
import functools
import hashlib
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from . import _adapter, _report
from ._errors import UsageError
from ._injected import framework_context
from ._invocation import Course, Invocation, Pause, Reply, halt
from ._offers import Offer, Offers
from ._runtime import Hatchway, Session
from ._settings import Settings, Tools
from ._tools import Convert, Implementation, plain_arguments
from ._values import decode, encode

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

__all__ = [
    "SCHEMA",
    "CodeTool",
    "Implementation",
    "Invocation",
    "Offer",
    "Pause",
    "Reply",
    "framework_context",
    "halt",
    "plain_arguments",
]

#: Of the code tool's arguments. It is also valid as a provider's strict schema.
SCHEMA: Mapping[str, Any] = {
    "type": "object",
    "properties": {"code": {"type": "string", "description": "The Python program."}},
    "required": ["code"],
    "additionalProperties": False,
}

# A session keeps these options for life, so each combination gets its own.
_STANDING = ("caller", "context", "delegated", "submitter", "tools")


class CodeTool:
    """Holds a runtime, and a session for each conversation. Safe from any thread or task.

    `tools` and `settings` are those of Hatchway. With None there is no runtime until offer(). An
    open Hatchway or Session takes no settings, and close() closes it too.

    `convert` turns one of the framework's tools into an Implementation, and gives None for
    anything else. It gets the tool without any `hatchway.tool(...)` around it.
    """

    def __init__(
        self,
        tools: Tools | Hatchway | Session | None = None,
        *,
        convert: Convert | None = None,
        name: str = "execute_code",
        description: str | None = None,
        max_output_length: int = _report.MAX_BYTES,
        **settings: Unpack[Settings],
    ) -> None:
        self.name, self.max_output_length = name, max_output_length
        self._session = tools if isinstance(tools, Session) else None
        if isinstance(tools, (Hatchway, Session)):
            if settings:
                raise UsageError(f"{min(settings)}: an open Hatchway has its settings already")
            self._offers = Offers(convert, description, settings, tools)
            tools = ()
        else:
            self._offers = Offers(convert, description, settings)
        self._conversations = _adapter.Conversations(self._session)
        self._default = None if tools is None else self.offer(tools)

    @property
    def hatchway(self) -> Hatchway:
        return self._offers.hatchway

    @property
    def description(self) -> str:
        """For the model, with the tools that the constructor was given."""
        return self._default_offer().description

    def offer(self, tools: Tools) -> Offer:
        """The tools of one step, for `Invocation.offer`, and the description that goes with them.

        It is cheap for definitions that it has seen. A new one blocks while the runtime reloads;
        sessions keep their variables.
        """
        return self._offers.make(tools)

    def invoke(self, invocation: Invocation) -> Reply | Pause:
        """Runs the program, or goes on with it. Ctrl-C and the option `cancel` cancel the run."""
        course, session_name, opener = self._prepare(invocation)
        with course.entered():
            if session_name is None:
                step = _adapter.Step(_adapter.drive(course.steps(self.hatchway)))
            else:
                step = self._conversations.perform(session_name, opener, course.steps)
        return course.conclude(step, self.max_output_length)

    async def ainvoke(self, invocation: Invocation) -> Reply | Pause:
        """As invoke(). Coroutine tools run on this loop. Cancelling the task cancels the run."""
        course, session_name, opener = self._prepare(invocation)
        with course.entered():
            if session_name is None:
                step = _adapter.Step(await _adapter.adrive(course.steps(self.hatchway)))
            else:
                step = await self._conversations.aperform(session_name, opener, course.steps)
        return course.conclude(step, self.max_output_length)

    def close(self) -> None:
        """Cancels what is running. Paused programs stay in the state folder."""
        self._conversations.close()
        if not self._session:
            self._offers.close()

    async def aclose(self) -> None:
        await asyncio.to_thread(self.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _default_offer(self) -> Offer:
        self._default = self._default or self.offer(())
        return self._default

    def _prepare(self, invocation: Invocation) -> tuple[Course, str | None, Callable[[], Session]]:
        """Also gives the name of its session, if it has one, and how to open that."""
        offer = invocation.offer or self._default_offer()
        options = {key: value for key, value in invocation.options.items() if value is not None}
        options["labels"] = _adapter.untrusted(options.get("labels"))
        named = invocation.conversation is not None
        name = _adapter.conversation_name(self.name, invocation.conversation) if named else None
        standing: dict[str, Any]
        if self._session:
            standing, name = dict(self._session._options), name or self.name
            session_name: str | None = name
            if not standing.get("conversation"):
                # Its labels and finished calls outlast a session that expires.
                options.setdefault("conversation", f"{self._session.id} {name}")
        else:
            standing = {key: options[key] for key in _STANDING if key in options}
            options.setdefault("conversation", name)
            session_name = None if options.get("plan") or not name else name + _digest(standing)
            if session_name:
                options = {key: value for key, value in options.items() if key not in standing}
                options.pop("plan", None)
        key = options.pop("idempotency_key", None)
        if key is None and invocation.call is not None:
            who = [standing.get(each) for each in ("caller", "context")]
            key = _digest(name, invocation.call, _adapter.runnable(invocation.code), who)
        course = Course(self._offers, invocation, offer, options, key)
        return course, session_name, functools.partial(self.hatchway.session, **standing)


def _digest(*parts: object) -> str:
    """Sorted, since a context that an application has stored may come back in another order."""
    text = encode(_sorted(decode(encode(parts, "the options"))), "the options")
    return hashlib.sha256(text).hexdigest()[:40]


def _sorted(value: object) -> object:
    if isinstance(value, dict):
        return {key: _sorted(value[key]) for key in sorted(value)}
    return [_sorted(item) for item in value] if isinstance(value, list) else value


class CodeToolOwner:
    """The base of an adapter's public class, which is closed as its CodeTool is."""

    _code_tool: CodeTool

    def close(self) -> None:
        """Cancels what is running. Programs that wait for approval stay in the state folder."""
        self._code_tool.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._code_tool.aclose()
