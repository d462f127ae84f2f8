"""A pause as LangGraph's interrupt, in the form of LangChain's HumanInTheLoopMiddleware.

LangGraph runs a node again on each resume, and matches answers to interrupt() calls by their order.
A program does not ask its earlier questions again, and the tool calls of one node race. So an
answer counts only for the requests in the interrupt that the checkpointer has saved.
"""

from __future__ import annotations

import dataclasses
import sys
import threading
import traceback
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NoReturn

from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import var_child_runnable_config

from ._callbacks import current_call
from ._code_tool import Pause
from ._errors import NeedsApproval, ToolError, UsageError
from ._operation import interrupt_check
from ._records import Decision

# What LangGraph puts in a node's config, and the channels of its saved writes.
_CHECKPOINTER, _SCRATCHPAD = "__pregel_checkpointer", "__pregel_scratchpad"
_RESUMING, _SEND, _TASK_ID = "__pregel_resuming", "__pregel_send", "__pregel_task_id"
_INTERRUPT, _RESUME = "__interrupt__", "__resume__"
# The task under which LangGraph saves an answer that names no interrupt.
_NO_TASK = "00000000-0000-0000-0000-000000000000"

_PACKAGES = ("langgraph.", "langchain.", "langchain_core.")

DECISIONS = ("approve", "edit", "reject")


class Node:
    """One call of the code tool, in a graph that has a checkpointer."""

    def __init__(self, config: RunnableConfig, call_id: str, state: object) -> None:
        self._config, self._given = config, config["configurable"]
        self.call = f"{_place_of(call_id, state) or self._given[_TASK_ID]} {call_id}"
        #: The rest is known after read().
        self.run_id: str | None = None
        self.answers: dict[str, Decision] = {}
        self.answer: object = None
        self._error: str | None = None

    @staticmethod
    def can_pause(config: RunnableConfig) -> bool:
        return bool(config.get("configurable", {}).get(_CHECKPOINTER))

    def read(self) -> None:
        if wanted := self._checkpoint():
            self._take_answer(self._given[_CHECKPOINTER].get_tuple(wanted))

    async def aread(self) -> None:
        if wanted := self._checkpoint():
            self._take_answer(await self._given[_CHECKPOINTER].aget_tuple(wanted))

    def forget_answer(self) -> None:
        """Before a pause. LangGraph keeps the last answer, and invoke(None) would give it again."""
        saver = self._given[_CHECKPOINTER]
        if _has_answer(saved := saver.get_tuple(self._place(""))):
            saver.put_writes(saved.config, [(_RESUME, None)], _NO_TASK)

    async def aforget_answer(self) -> None:
        saver = self._given[_CHECKPOINTER]
        if _has_answer(saved := await saver.aget_tuple(self._place(""))):
            await saver.aput_writes(saved.config, [(_RESUME, None)], _NO_TASK)

    def pause(self, pause: Pause, allowed: Mapping[str, Sequence[str]]) -> NoReturn:
        actions, reviews = [], []
        for request in pause.requests:
            name = request.tool if request.kind == "call" and request.tool else request.kind
            choices = allowed.get(
                name, DECISIONS if name == request.tool else ("approve", "reject")
            )
            actions.append({"name": name, "args": request.arguments, "description": request.reason})
            reviews.append({"action_name": name, "allowed_decisions": list(choices)})
        own = {
            "call": self.call,
            "run_id": pause.run_id,
            "requests": [request.raw for request in pause.requests],
            "error": self._error or "; ".join(pause.refusals.values()) or None,
        }
        value = {"action_requests": actions, "review_configs": reviews, "hatchway": own}
        pad = self._given[_SCRATCHPAD]
        self._interrupt(value, len(pad.resume), resume=list(pad.resume), get_null_resume=_nothing)
        raise AssertionError("interrupt() has returned without an answer")

    def _checkpoint(self) -> RunnableConfig | None:
        """The node's own, unless this is sure to be its first run."""
        given, pad = self._given, self._given[_SCRATCHPAD]
        if not given.get(_RESUMING) and not pad.resume and pad.get_null_resume(False) is None:
            return None
        return self._place(given["checkpoint_ns"].rpartition("|")[0])

    def _place(self, namespace: str) -> RunnableConfig:
        """Of the current checkpoint of this graph or one around it. The outermost has no name."""
        place = {
            "thread_id": str(self._given["thread_id"]),
            "checkpoint_ns": namespace,
            "checkpoint_id": self._given["checkpoint_map"].get(namespace),
        }
        return {"configurable": {**self._given, **place}}

    def _take_answer(self, saved: Any) -> None:
        from langgraph.errors import GraphInterrupt

        writes = _writes(saved, self._given[_TASK_ID])
        shown = next(filter(self._is_ours, (i.value for i in writes.get(_INTERRUPT, ()))), None)
        if not shown:
            return
        self.run_id = shown["hatchway"]["run_id"]
        try:
            self.answer = self._interrupt(shown, len(writes.get(_RESUME, ())))
            self.answers = _decisions(self.answer, shown)
        except GraphInterrupt:  # the graph was resumed without an answer for this node
            pass
        except UsageError as error:
            self._error = str(error)

    def _is_ours(self, value: object) -> bool:
        own = value.get("hatchway") if isinstance(value, dict) else None
        return isinstance(own, dict) and own.get("call") == self.call

    def _interrupt(self, value: object, position: int, **changes: Any) -> Any:
        from langgraph.types import interrupt

        pad = self._given[_SCRATCHPAD]
        pad = dataclasses.replace(pad, interrupt_counter=lambda: position, **changes)
        with using(_patched(self._config, {_SCRATCHPAD: pad})):
            return interrupt(value)


def for_tools(config: RunnableConfig, answer: object) -> RunnableConfig:
    """A config under which a tool's own interrupt() is a request for approval of its call."""
    given = config.get("configurable", {})
    if _SCRATCHPAD not in given:
        return config
    answered: weakref.WeakSet[Any] = weakref.WeakSet()
    send: Callable[[list[Any]], None] = given[_SEND]

    def count() -> int:
        call = current_call()
        if not call.approved:
            raise NeedsApproval("the tool calls interrupt()")
        if call in answered:
            raise ToolError("a tool that a program calls may call interrupt() only once")
        answered.add(call)
        return 0

    pad = dataclasses.replace(
        given[_SCRATCHPAD],
        interrupt_counter=count,
        resume=[True if answer is None else answer],
        get_null_resume=_nothing,
    )
    return _patched(
        config,
        {_SCRATCHPAD: pad, _SEND: lambda writes: send([w for w in writes if w[0] != _RESUME])},
    )


@contextmanager
def using(config: RunnableConfig) -> Iterator[None]:
    token = var_child_runnable_config.set(config)
    try:
        yield
    finally:
        var_child_runnable_config.reset(token)


@contextmanager
def heeding_ctrl_c() -> Iterator[None]:
    """A graph's invoke() runs tools on threads, and after Ctrl-C only waits for them to end."""
    token = interrupt_check.set(_raise_if_interrupted)
    try:
        yield
    finally:
        interrupt_check.reset(token)


def _raise_if_interrupted() -> None:
    """The main thread waits for its workers while it is handling the KeyboardInterrupt."""
    main = threading.main_thread()
    handled = sys._current_exceptions().get(main.ident)  # type: ignore[attr-defined]
    error = handled[1] if isinstance(handled, tuple) else handled  # a tuple before Python 3.12
    if isinstance(error, KeyboardInterrupt) and threading.current_thread() is not main:
        frames = traceback.walk_tb(error.__traceback__)
        # Any other Ctrl-C is the application's own affair: it may want its workers to finish.
        if any(str(frame.f_globals.get("__name__")).startswith(_PACKAGES) for frame, _ in frames):
            raise KeyboardInterrupt


def _patched(config: RunnableConfig, changes: dict[str, Any]) -> RunnableConfig:
    return {**config, "configurable": config["configurable"] | changes}


def _writes(saved: Any, task: str) -> dict[str, Any]:
    return {key: value for by, key, value in (saved and saved.pending_writes) or () if by == task}


def _has_answer(saved: Any) -> bool:
    return _writes(saved, _NO_TASK).get(_RESUME) is not None


def _nothing(_consumes: bool = False) -> None:
    return None


def messages_in(state: object) -> list[Any]:
    found = state.get("messages") if isinstance(state, dict) else getattr(state, "messages", state)
    return found if isinstance(found, list) else []


def _place_of(call_id: str, state: object) -> str | None:
    """Names the message with the call. Unlike a task's id, that stays if the graph is forked."""
    messages = messages_in(state)
    for position in reversed(range(len(messages))):
        message = messages[position]
        if any(call["id"] == call_id for call in getattr(message, "tool_calls", ())):
            return f"{position} {message.id}" if message.id else None
    return None


def _decisions(answer: Any, shown: Mapping[str, Any]) -> dict[str, Decision]:
    requests = shown["hatchway"]["requests"]
    if isinstance(answer, bool):
        answer = {"type": "approve" if answer else "reject"}
    is_listed = isinstance(answer, dict) and "decisions" in answer
    listed = answer["decisions"] if is_listed else [answer] * len(requests)
    if not isinstance(listed, list) or len(listed) != len(requests):
        raise UsageError(f"decisions must be a list of {len(requests)}, one for each request")
    return {
        request["request_id"]: _decision(each, review)
        for request, each, review in zip(requests, listed, shown["review_configs"], strict=True)
    }


def _decision(given: Any, review: Mapping[str, Any]) -> Decision:
    kind = given.get("type") if isinstance(given, dict) else None
    if kind not in review["allowed_decisions"]:
        allowed = ", ".join(review["allowed_decisions"])
        raise UsageError(f'resume with True, False, or a dict whose "type" is one of: {allowed}')
    arguments = None
    if kind == "edit":
        edit, name = given.get("edited_action"), review["action_name"]
        arguments = edit.get("args") if isinstance(edit, dict) else None
        if not isinstance(arguments, dict) or edit.get("name", name) != name:
            raise UsageError(f'an edit needs an "edited_action" with "args" for {name}')
    return Decision(kind != "reject", given.get("message"), given.get("reviewer_id"), arguments)
