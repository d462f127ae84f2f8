"""One call of a code tool by a framework, from its program to a reply or a pause."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, NoReturn, TypeVar

from . import _adapter, _injected, _native
from ._adapter import Step, Work
from ._callbacks import encode_decision
from ._errors import HatchwayError, NotFoundError, ToolError, UsageError
from ._offers import Offer, Offers, current_offer
from ._operation import AbandonedError, Operation, log
from ._records import ApprovalRequest, Decision, Result
from ._run import Run
from ._runtime import Hatchway, Session
from ._threads import Background
from ._values import decode

T = TypeVar("T")

Answer = Decision | bool
#: None leaves the request unanswered.
Reviewer = Callable[[ApprovalRequest], Answer | Awaitable[Answer | None] | None]

# How often a program that waits for no request, such as for a paused tool, is tried again.
_RETRY_SECONDS = 0.5
_NO_VARIABLES = "This program ran in a new sandbox, without the variables of earlier programs."
_OVERTAKEN = (
    "Other programs ended while this one waited. Their calls stand, but the variables are now as "
    "this program left them: what the others assigned is gone."
)
_CANNOT_PAUSE = (
    "A call needs approval, and this program cannot wait for one: {why}. It was stopped before "
    "that call, and its variables are gone. Make the call from a new, short program."
)


@dataclass(frozen=True)
class Invocation:
    """What a framework knows of one call. After a pause, give the same again with `answers`."""

    code: str
    #: The framework's id. Its programs share a session. With None, each has a new sandbox.
    conversation: object = None
    #: Names this call within its conversation, the same in every process. With the code, and the
    #: options `caller` and `context`, it is the run's idempotency key: a second invocation gives
    #: what became of the first. Models reuse their ids, so add the id of the step or message.
    call: str | None = None
    #: The framework's run context. Tools get it from framework_context(), and the program never.
    context: object = None
    #: Those of Hatchway.run(), such as `caller`, `task`, `on_event` and `cancel`.
    options: Mapping[str, Any] = field(default_factory=dict)
    #: The tools of this step, if they are not those that the CodeTool was made with.
    offer: Offer | None = None
    #: A request that no `approval.handler` of the application's takes then gives a Pause.
    can_pause: bool = False
    #: By request id, from the state that the framework saved. Ids that do not wait are ignored.
    answers: Mapping[str, Answer] = field(default_factory=dict)
    #: Of the Pause. The program is then never started, and an unknown run raises NotFoundError.
    run_id: str | None = None
    #: The same for a framework that knows of the pause, but has not kept the run's id.
    is_followup: bool = False
    #: Is asked before any pause. Without `can_pause`, no answer is a denial.
    reviewer: Reviewer | None = None


@dataclass(frozen=True)
class Reply:
    """The program has ended, well or not. `text` is for the model."""

    text: str
    result: Result


@dataclass(frozen=True)
class Pause:
    """The run is suspended in the state folder, and waits for at least one request."""

    run_id: str
    requests: Sequence[ApprovalRequest]
    result: Result
    #: By request id, why an answer did not count, such as an edit that does not fit the tool.
    refusals: Mapping[str, str]


_current = ContextVar["Course"]("hatchway_course")


def halt(error: BaseException) -> NoReturn:
    """For a tool, its policy or a reviewer: cancels the run, and has invoke() raise `error`."""
    course = _current.get(None)
    if not course:
        raise error
    course.halt(error)
    raise ToolError("the agent's run has ended") from error


class Course:
    """The state of one Invocation. steps() may start over in another session."""

    def __init__(
        self,
        offers: Offers,
        invocation: Invocation,
        offer: Offer,
        options: dict[str, Any],
        key: str | None,
    ) -> None:
        self._offers, self._invocation, self._offer = offers, invocation, offer
        self._options, self._key = options, key
        self._defers = bool(invocation.can_pause or invocation.reviewer)
        self._run_id: str | None = None
        self._operation: Operation[Any] | None = None
        self._halted: BaseException | None = None
        self._cannot_pause: str | None = None
        self._waits_in_sandbox = not invocation.can_pause
        self._requests: list[ApprovalRequest] = []
        self._refusals: dict[str, str] = {}
        self._seen: set[str] = set()  # the requests that the reviewer has been asked
        self._queued: list[str] = []  # those of the current operation that it has not

    @contextlib.contextmanager
    def entered(self) -> Iterator[None]:
        course, offer = _current.set(self), current_offer.set(self._offer)
        context = _injected.framework.set(self._invocation.context)
        try:
            yield
        finally:
            _injected.framework.reset(context)
            current_offer.reset(offer)
            _current.reset(course)

    def halt(self, error: BaseException) -> None:
        self._halted = self._halted or error
        if self._operation:
            self._operation.cancel()

    def conclude(self, step: Step, max_bytes: int) -> Reply | Pause:
        result = step.result
        if self._halted:
            raise self._halted
        if self._requests:
            return Pause(result.run_id, self._requests, result, self._refusals)
        text = step.for_model(max_bytes=max_bytes)
        if step.is_overtaken and (self._invocation.run_id or self._invocation.is_followup):
            text += "\n" + _OVERTAKEN
        if self._cannot_pause:
            text += "\n" + _CANNOT_PAUSE.format(why=self._cannot_pause)
        elif step.is_first and result.error and result.error.type == "NameError":
            text += "\n" + _NO_VARIABLES
        return Reply(text, result)

    def steps(self, runner: Hatchway | Session) -> Work[Result]:
        invocation = self._invocation
        if not self._run_id and (invocation.run_id or invocation.is_followup):
            self._run_id = yield self._query(self._find)
        result: Result | None = None
        if not self._run_id:
            result = yield self._watched(self._start(runner))
            assert result
            if result.status != "suspended" or self._options.get("detach"):
                return self._ended(runner, result)
            self._run_id = result.run_id
        while True:
            if invocation.answers:
                yield self._query(self._record_answers)
            result = yield self._watched(self._continue(runner))
            assert result
            if result.status != "suspended":
                return self._ended(runner, result)
            waiting = yield self._query(self._waiting)
            if self._is_cancelled():
                yield self._query(self._cancel_run)
            elif invocation.reviewer and any(r.request_id not in self._seen for r in waiting):
                yield self._consulting(waiting)
            elif waiting and invocation.can_pause:
                self._requests = waiting
                return result
            else:
                yield _RETRY_SECONDS

    # Operations

    def _query(self, function: Callable[[int], T]) -> Operation[T]:
        return Operation(self._offers.hatchway._handle, lambda runtime, _: function(runtime))

    def _start(self, runner: Hatchway | Session) -> Operation[Any]:
        invocation = self._invocation
        options: Any = {"idempotency_key": self._key, **self._options}
        if self._defers:
            options["defer_review"] = True
            if not invocation.can_pause:
                options.setdefault("detach", False)
        return self._with_offer(runner._run(_adapter.runnable(invocation.code), options))

    def _continue(self, runner: Hatchway | Session) -> Operation[Result]:
        assert self._run_id
        options: Any = {key: self._options.get(key) for key in ("on_event", "cancel")}
        return self._with_offer(runner._continue(self._run_id, options))

    def _with_offer(self, operation: Operation[T]) -> Operation[T]:
        action = operation._action
        notices = operation.notices

        def perform(pointer: int, hooks: _native.Hooks) -> T:
            with self._offers.applied(self._offer) as release:
                notices["start"] = notices["continued"] = lambda _: release()
                return action(pointer, hooks)

        # The events are chosen by name before the action begins.
        notices["start"] = notices["continued"] = lambda _: None
        operation._action = perform
        return operation

    def _watched(self, operation: Operation[T]) -> Operation[T]:
        self._operation, self._queued = operation, []
        if self._halted:
            operation.cancel()
        if self._defers and not self._options.get("detach"):
            operation.notices |= {"approval": self._on_request, "cannot_detach": self._on_stuck}
        return operation

    def _consulting(self, requests: list[ApprovalRequest]) -> Operation[None]:
        def action(runtime: int, _: object) -> None:
            for request in requests:
                if request.request_id not in self._seen:
                    self._consult(operation, runtime, request, must_answer=False)

        operation = Operation(
            self._offers.hatchway._handle, action, cancel=self._options.get("cancel")
        )
        return self._watched(operation)

    def _is_cancelled(self) -> bool:
        switch = self._options.get("cancel")
        return bool(self._halted or (switch and switch.triggered))

    def _ended(self, runner: Hatchway | Session, result: Result) -> Result:
        if self._cannot_pause and isinstance(runner, Session):
            runner._is_spent = True  # none of its later steps could pause either
        return result

    # What they do

    def _find(self, runtime: int) -> str:
        given = self._invocation.run_id
        if given and not self._key:
            return Run(_native.runtime_get(runtime, _native.text(given, "the run's id"))).id
        with contextlib.suppress(NotFoundError):
            found = Run(_native.runtime_find(runtime, (self._key or "").encode())).id
            if given in (None, found):
                return found
        raise NotFoundError(
            "the paused program is not in the state folder, and is not run again. Resume with the "
            "same HATCHWAY_STATE_DIR, conversation, caller and context, within state.retention"
        )

    def _cancel_run(self, runtime: int) -> None:
        assert self._run_id
        Run(_native.runtime_get(runtime, self._run_id.encode())).cancel()

    def _waiting(self, runtime: int) -> list[ApprovalRequest]:
        return [each for each in _queue(runtime) if each.run_id == self._run_id]

    def _record_answers(self, runtime: int) -> None:
        for request in self._waiting(runtime):
            answer = self._invocation.answers.get(request.request_id)
            if answer is not None and request.request_id not in self._seen:
                self._seen.add(request.request_id)
                self._decide(runtime, request, answer)

    def _decide(self, runtime: int, request: ApprovalRequest, answer: object) -> bool:
        """Whether the answer counted. It is no failure that another's came first."""
        folder, name = _native.runtime_state_dir(runtime), request.request_id
        try:
            if _native.approvals_decide(folder, name.encode(), encode_decision(answer)) == 0:
                return True
            why = "it needs more votes"
        except NotFoundError:
            return True
        except (UsageError, PermissionError) as refusal:
            why = str(refusal)
        log.warning("hatchway: the answer to request %s does not count: %s", name, why)
        self._refusals[name] = why
        return False

    def _consult(
        self, operation: Operation[Any], runtime: int, request: ApprovalRequest, must_answer: bool
    ) -> None:
        reviewer = self._invocation.reviewer
        assert reviewer
        self._seen.add(request.request_id)
        try:
            answer = operation.invoke(functools.partial(reviewer, request), operation.is_over)
            if answer is not None and self._decide(runtime, request, answer):
                return
        except AbandonedError:
            return
        except Exception:
            if not self._halted:  # which its caller is told of
                log.exception("the reviewer failed, so the request is denied")
            must_answer = True
        if must_answer or not self._invocation.can_pause:
            why = self._refusals.get(request.request_id, "the reviewer gave no answer")
            self._decide(runtime, request, Decision(False, why))

    # Events of a run that waits in its sandbox

    def _on_request(self, event: dict[str, Any]) -> None:
        if event["handler"] != "queue":
            return
        self._queued.append(event["request_id"])
        if self._invocation.reviewer and self._waits_in_sandbox:
            self._consult_in_place()

    def _on_stuck(self, event: dict[str, Any]) -> None:
        if self._invocation.reviewer:
            self._waits_in_sandbox = True
            self._consult_in_place()
        elif self._queued and self._operation:
            log.warning("hatchway: a program cannot pause, so it is stopped: %s", event["message"])
            self._cannot_pause = event["message"]
            self._operation.cancel()

    def _consult_in_place(self) -> None:
        operation, wanted, self._queued = self._operation, self._queued, []
        assert operation

        def consult(runtime: int) -> None:
            for request in _queue(runtime):
                if request.request_id in wanted:
                    self._consult(operation, runtime, request, must_answer=True)

        def perform() -> None:
            try:
                self._query(consult).wait()
            except HatchwayError as error:
                self.halt(error)

        Background(perform)  # the run's other events must not wait for it


def _queue(runtime: int) -> list[ApprovalRequest]:
    listed = decode(_native.approvals_list(_native.runtime_state_dir(runtime)))
    return [ApprovalRequest(each) for each in listed]
