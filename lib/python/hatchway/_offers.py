"""The tools that a code tool offers, which a framework may change from one step to the next."""

from __future__ import annotations

import contextlib
import functools
import os
import threading
from collections.abc import Callable, Iterator, Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from . import _adapter
from ._errors import BusyError, ClosedError, ToolError, UsageError
from ._runtime import Hatchway, Session
from ._settings import Settings, Tools, split_tools
from ._tools import Convert, Implementation, implement

_MAX_DESCRIPTIONS = 256
_MAX_START_SECONDS = 120


@dataclass(frozen=True)
class Offer:
    """From CodeTool.offer(). A program that calls another step's tool is refused."""

    tools: Mapping[str, Implementation]
    description: str


#: Of the program that is running. Tools get a copy of their caller's context.
current_offer = ContextVar[Offer]("hatchway_offer")


def _call(name: str, is_async: bool, arguments: dict[str, Any]) -> object:
    offer = current_offer.get(None)
    tool = offer.tools.get(name) if offer else None
    if not tool:
        raise ToolError(f"{name} is not available now")
    return ((is_async and tool.call_async) or tool.call)(arguments)


def _judge(name: str, arguments: dict[str, Any]) -> object:
    offer = current_offer.get(None)
    tool = offer.tools.get(name) if offer else None
    if not tool:
        return {"action": "deny", "reason": f"{name} is not available now"}
    return tool.policy(arguments) if tool.policy else "allow"


class Offers:
    """Keeps a runtime that knows every tool offered so far, and calls the current offer's."""

    def __init__(
        self,
        convert: Convert | None,
        description: str | None,
        settings: Settings,
        given: Hatchway | Session | None = None,
    ) -> None:
        if (config := settings.get("config")) is not None:  # a reload reads it again
            settings = settings | {"config": os.path.abspath(config)}
        self._convert, self._description, self._settings = convert, description, settings
        self._given = given
        self._hatchway = given._hatchway if isinstance(given, Session) else given
        self._known: dict[str, Implementation] = {}
        self._entries: dict[str, object] = {}
        self._descriptions: dict[frozenset[str], str] = {}
        self._lock = threading.Lock()
        self._is_closed = False
        self._starting: set[object] = set()
        self._started = threading.Condition()

    @property
    def hatchway(self) -> Hatchway:
        if not self._hatchway:
            self.make(())
        assert self._hatchway
        return self._hatchway

    def make(self, tools: Tools) -> Offer:
        functions, entries = split_tools(tools)
        if self._given and (functions or entries):
            raise UsageError("tools: an open Hatchway has its tools already")
        offered: dict[str, Implementation] = {}
        for each in functions:
            made = implement(each, self._convert)
            if offered.setdefault(made.name, made) is not made:
                raise UsageError(f"tools: two are named {made.name}; rename one with tool(name=)")
        with self._lock:
            if self._is_closed:
                raise ClosedError("this code tool is closed")
            self._learn(offered, entries)
            return Offer(offered, self._description or self._describe(offered))

    @contextlib.contextmanager
    def applied(self, offer: Offer) -> Iterator[Callable[[], None]]:
        """Keeps the runtime at this offer's definitions. Call what it gives once the run has them.

        Another user's step may have defined a tool of the same name, with that user's data in it.
        """
        token = object()

        def release() -> None:
            with self._started:
                self._starting.discard(token)
                self._started.notify_all()

        with self._lock:
            self._learn(offer.tools, {})
            self._starting.add(token)
        try:
            yield release
        finally:
            release()

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
        if self._hatchway:
            self._hatchway.close()

    def _learn(self, offered: Mapping[str, Implementation], entries: dict[str, object]) -> None:
        changed = {
            name: self._stand_in(made) for name, made in offered.items() if self._lacks(made)
        }
        entries = self._entries | entries
        if self._hatchway and not changed and entries == self._entries:
            return
        if changed.keys() & self._known.keys():
            with self._started:
                if not self._started.wait_for(lambda: not self._starting, _MAX_START_SECONDS):
                    raise BusyError("a tool cannot be defined anew while a program waits to start")
        known = self._known | changed
        tools: dict[str, object] = {**known, **entries}
        if self._hatchway:
            self._hatchway._reload(tools, self._settings)
        else:
            self._hatchway = Hatchway(tools, **self._settings)
        self._known, self._entries = known, entries
        self._descriptions.clear()

    def _lacks(self, made: Implementation) -> bool:
        known = self._known.get(made.name)
        if not known or known.definition != made.definition:
            return True
        return bool(made.policy and not known.policy)

    def _stand_in(self, made: Implementation) -> Implementation:
        """Once it has a policy it keeps one, since a program of an earlier offer may yet start."""
        name = made.name
        has_policy = made.policy or self._known.get(name, made).policy
        return Implementation(
            name,
            made.definition,
            functools.partial(_call, name, False),
            functools.partial(_call, name, True),
            functools.partial(_judge, name) if has_policy else None,
        )

    def _describe(self, offered: Mapping[str, Implementation]) -> str:
        absent = frozenset(self._known.keys() - offered.keys())
        if absent not in self._descriptions:
            if len(self._descriptions) >= _MAX_DESCRIPTIONS:
                self._descriptions.clear()
            runner = self._given or self.hatchway
            names = [t.name for t in runner.tools() if t.name not in absent] if absent else None
            self._descriptions[absent] = _adapter.instructions(runner.describe(names))
        return self._descriptions[absent]
