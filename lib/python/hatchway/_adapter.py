"""What the adapters share: a session for each conversation, and what they tell a model."""

from __future__ import annotations

import asyncio
import concurrent.futures
import contextlib
import contextvars
import threading
import time
import uuid
from collections import OrderedDict, deque
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

from ._errors import BusyError, ClosedError, SessionExpiredError, UsageError
from ._operation import Operation
from ._options import UNTRUSTED
from ._records import Result, StepResult
from ._runtime import Session
from ._threads import Background

T = TypeVar("T")

#: Yields operations, or seconds to sleep, so that drive() and adrive() can share one text.
Work = Generator[Operation[Any] | float, Any, T]
Opener = Callable[[], Session]

REOPENED = "The sandbox had been closed while idle: earlier variables, imports and files are gone."

_INSTRUCTIONS = """\
Run a Python program in a sandbox. You get what it prints and the value of its last expression. \
Variables stay for the next program of a conversation. A call that fails raises ToolError, and one \
that is refused raises ToolDenied."""

# Conversations whose session has ended are remembered, so that their model can be told.
_MAX_REMEMBERED = 10_000
_RETRY_SECONDS = 0.02


def instructions(tools: str) -> str:
    """The description of a tool that executes code, from that of its functions."""
    return f"{_INSTRUCTIONS} These functions are defined:\n\n{tools}" if tools else _INSTRUCTIONS


def runnable(code: str) -> str:
    """What a model got wrong is the program's error, and no reason to end the agent."""
    if "\0" in code:
        return "raise SyntaxError('the program has a NUL character')"
    try:
        code.encode()
    except UnicodeEncodeError:
        return "raise SyntaxError('the program has half of a surrogate pair')"
    return code


def untrusted(labels: Any) -> list[str]:
    """A model has read things that the gate never saw."""
    if isinstance(labels, str):
        raise UsageError(f"labels: must be a list, as in [{labels!r}]")
    return sorted({*(labels or ()), UNTRUSTED})


def conversation_name(adapter: str, key: object) -> str:
    """For the option `conversation`, from a framework's id of any length."""
    digest = uuid.uuid5(uuid.NAMESPACE_OID, str(key).encode(errors="backslashreplace").decode())
    return f"{adapter} {digest}"


def drive(work: Work[T]) -> T:
    value = None
    while True:
        try:
            wait = work.send(value)
        except StopIteration as end:
            return cast(T, end.value)
        if isinstance(wait, Operation):
            value = wait.wait()
        else:
            value = None
            time.sleep(wait)


async def adrive(work: Work[T]) -> T:
    value = None
    while True:
        try:
            wait = work.send(value)
        except StopIteration as end:
            return cast(T, end.value)
        value = await (wait.wait_async() if isinstance(wait, Operation) else asyncio.sleep(wait))


@dataclass(frozen=True)
class Step:
    result: Result
    #: It ran in a new session, since the conversation's last one had ended.
    is_reopened: bool = False
    #: No earlier program has left anything in its sandbox, and nothing else says so.
    is_first: bool = True
    #: If it had paused, another program has ended since, whose variables it has now replaced.
    is_overtaken: bool = False

    def for_model(self, *, max_bytes: int) -> str:
        text = self.result.for_model(max_bytes=max_bytes)
        return f"{REOPENED}\n{text}" if self.is_reopened else text


@dataclass(eq=False)
class _Conversation:
    session: Session | None = None
    #: The first has its turn, and it alone touches the other members.
    queue: deque[concurrent.futures.Future[None]] = field(default_factory=deque)
    has_variables: bool = False
    is_reopened: bool = False
    last_ended: str | None = None
    #: By the id of a run that has paused, `last_ended` as it was then.
    paused: dict[str, str | None] = field(default_factory=dict)

    def lose_session(self) -> Session | None:
        session, self.session = self.session, None
        self.is_reopened, self.has_variables = self.is_reopened or self.has_variables, False
        return session


# Tools get a copy of their caller's context, so this shows a step that is started within a step.
_entered = contextvars.ContextVar[tuple[_Conversation, ...]]("entered", default=())


class Conversations:
    """Gives each conversation a session of its own, from any thread or task.

    A conversation's programs run one at a time, in order of arrival. A session that has expired is
    opened anew. At `sessions.max` the one that has been idle longest is closed, or else the program
    waits for one to be. `first` goes to the first conversation, and only close() closes it.
    """

    def __init__(self, first: Session | None = None) -> None:
        self._first = self._unclaimed = first
        self._all: OrderedDict[str, _Conversation] = OrderedDict()  # by last use
        self._lock = threading.Lock()
        self._opening = threading.Lock()
        self._is_closed = False

    def perform(self, name: str, opener: Opener, work: Callable[[Session], Work[Result]]) -> Step:
        """`work` starts over in a new session, if its own turns out to have expired."""
        with self._queued(name) as (conversation, turn):
            turn.result()
            while True:
                if session := conversation.session or self._open(conversation, opener):
                    with self._retrying(conversation):
                        return self._conclude(conversation, drive(work(session)))
                time.sleep(_RETRY_SECONDS)

    async def aperform(
        self, name: str, opener: Opener, work: Callable[[Session], Work[Result]]
    ) -> Step:
        with self._queued(name) as (conversation, turn):
            if not turn.done():
                await asyncio.wrap_future(turn)
            while True:
                session = conversation.session
                if session := session or await asyncio.to_thread(self._open, conversation, opener):
                    with self._retrying(conversation):
                        return self._conclude(conversation, await adrive(work(session)))
                await asyncio.sleep(_RETRY_SECONDS)

    def has_variables(self, name: str) -> bool:
        """For work that has its turn."""
        return self._all[name].has_variables

    def prepare(self, name: str, opener: Opener) -> None:
        """Starts a conversation's sandbox ahead of its first program, if there is room."""
        with self._queued(name) as (conversation, turn):
            if turn.done():
                self._open(conversation, opener)

    def close(self) -> None:
        with self._opening, self._lock:
            self._is_closed = True
            sessions = [self._first, *(each.session for each in self._all.values())]
        for session in filter(None, sessions):
            session.close()

    @contextlib.contextmanager
    def _queued(self, name: str) -> Iterator[tuple[_Conversation, concurrent.futures.Future[None]]]:
        turn: concurrent.futures.Future[None] = concurrent.futures.Future()
        turn.set_running_or_notify_cancel()  # so that asyncio cannot cancel it
        with self._lock:
            conversation = self._all.setdefault(name, _Conversation())
            if conversation.queue and conversation in _entered.get():
                raise BusyError("a tool cannot run a program in the conversation that called it")
            self._all.move_to_end(name)
            conversation.queue.append(turn)
            if len(conversation.queue) == 1:
                turn.set_result(None)
            if len(self._all) > _MAX_REMEMBERED:
                ended = (key for key, c in self._all.items() if not (c.session or c.queue))
                self._all.pop(next(ended, ""), None)
        token = _entered.set((*_entered.get(), conversation))
        try:
            yield conversation, turn
        finally:
            with self._lock:
                conversation.queue.remove(turn)
                if conversation.queue and not conversation.queue[0].done():
                    conversation.queue[0].set_result(None)
                self._all.move_to_end(name)
            _entered.reset(token)

    @contextlib.contextmanager
    def _retrying(self, conversation: _Conversation) -> Iterator[None]:
        """Swallows the failures after which nothing has run, and another try may succeed."""
        try:
            yield
        except SessionExpiredError:
            session = conversation.lose_session()
            if session is self._first:  # its owner may have run steps in it
                conversation.is_reopened = True
            elif session:
                with self._opening:
                    session.close()
        except BusyError:
            if conversation.session is not self._first:  # which its owner may be using
                raise

    def _open(self, conversation: _Conversation, opener: Opener) -> Session | None:
        """None while every session that may be closed is in use."""
        with self._opening:
            if self._is_closed:
                raise ClosedError("this session is closed")
            if not conversation.session:
                conversation.session, self._unclaimed = self._unclaimed, None
            while self._close_idlest(Session._has_expired):
                pass
            while not conversation.session:
                try:
                    conversation.session = opener()
                except BusyError:
                    if all(each in _entered.get() for each in self._closable()):  # or none at all
                        raise
                    if not self._close_idlest(lambda _: True):
                        return None
            return conversation.session

    def _closable(self) -> list[_Conversation]:
        with self._lock:
            return [each for each in self._all.values() if each.session not in (None, self._first)]

    def _close_idlest(self, is_due: Callable[[Session], bool]) -> bool:
        idlest = next((each for each in self._closable() if not each.queue), None)
        session = idlest and idlest.session
        if not idlest or not session or not is_due(session):
            return False
        with self._lock:
            if idlest.queue or idlest.session is not session:
                return False
            idlest.lose_session()
        session.close()
        return True

    def _conclude(self, conversation: _Conversation, result: Result) -> Step:
        is_first = not (conversation.has_variables or conversation.is_reopened)
        run, last, is_overtaken = result.run_id, conversation.last_ended, False
        if result.status == "suspended":
            conversation.paused.setdefault(run, last)
        else:
            is_overtaken = last not in (conversation.paused.pop(run, None), run)
            conversation.last_ended = run
        step = Step(result, conversation.is_reopened, is_first, is_overtaken)
        conversation.is_reopened = False
        conversation.has_variables = isinstance(result, StepResult) and result.state == "kept"
        if (session := conversation.session) and session._is_spent:
            conversation.session, conversation.has_variables = None, False
            if session is not self._first:
                Background(session.close)
        return step
