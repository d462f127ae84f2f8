"""Python tools, reviewers, policies and models as C callbacks.

ctypes drops an exception that leaves a callback, and a tool would then seem to have returned null.
So each of these catches everything.
"""

from __future__ import annotations

import functools
from collections.abc import Awaitable, Callable, Mapping
from contextvars import ContextVar
from typing import Any, cast, get_args

from . import _native
from ._errors import OutcomeUnknown, UsageError
from ._operation import AbandonedError, describe, log, running
from ._outcomes import may_have_acted
from ._records import Action, ApprovalRequest, Decision, ModelReply, ModelRequest, PolicyRequest
from ._tools import Implementation
from ._values import decode, encode

Reviewer = Callable[[ApprovalRequest], Decision | bool | Awaitable[Decision | bool]]
_Verdict = Action | Mapping[str, Any]
Policy = Callable[[PolicyRequest], _Verdict | Awaitable[_Verdict]]
Model = Callable[[ModelRequest], ModelReply | str | Awaitable[ModelReply | str]]


class CallInfo:
    """What a tool may know of its call, and the program may not choose."""

    __slots__ = ("_call_id", "_caller", "_context", "cancelled", "tool")

    def __init__(self, tool: str, call: int) -> None:
        self.tool = tool
        #: The run has ended or the tool's timeout has passed, so nobody waits for the result.
        self.cancelled = False
        # Copies, because the tool may outlive the call.
        self._call_id: bytes = _native.call_id(call)
        self._caller: bytes = _native.call_caller(call)
        self._context: bytes = _native.call_context(call)

    @property
    def call_id(self) -> str:
        """An idempotency key: a call that is made again has the id of its first try."""
        return self._call_id.decode()

    @property
    def caller(self) -> str:
        return self._caller.decode()

    @property
    def context(self) -> Any:
        return decode(self._context)


_current: ContextVar[CallInfo] = ContextVar("hatchway_call")


def current_call() -> CallInfo:
    """The call that the running tool serves."""
    try:
        return _current.get()
    except LookupError:
        raise UsageError("current_call() works only in a tool that a program has called") from None


def _encode_answer(answer: object, kind: type[Decision | ModelReply], short: type) -> bytes:
    """`answer` is a `kind`, or a `short` that stands for one with only its first member."""
    whole: object = cast(Any, kind)(answer) if isinstance(answer, short) else answer
    if not isinstance(whole, kind):
        raise TypeError(
            f"it must return a {kind.__name__} or a {short.__name__}, not {type(answer).__name__}"
        )
    members = {name: value for name, value in vars(whole).items() if value is not None}
    return encode(members, f"the {kind.__name__}")


def _call_tool(tool: Implementation, call: int) -> object:
    operation = running[_native.call_run_data(call)]
    info, arguments = CallInfo(tool.name, call), _native.call_arguments(call)
    function = (operation.loop and tool.call_async) or tool.call

    def perform() -> object:
        _current.set(info)
        return function(decode(arguments))

    try:
        return operation.invoke(perform, lambda: _native.call_is_cancelled(call))
    except AbandonedError:
        info.cancelled = True
        raise


def _return(tool: Implementation, call: int, value: object) -> None:
    try:
        text = encode(value, f"the result of {tool.name} cannot enter the sandbox")
    except BaseException as error:
        log.error("%s", error)
        _native.call_fail_unknown(call, _native.message(f"the tool ran, but {error}"))
    else:
        _native.call_return(call, text)


def _fail(call: int, error: BaseException) -> None:
    why = describe(error).removeprefix("ToolError: ").removeprefix("OutcomeUnknown: ")
    try:
        is_unknown = isinstance(error, OutcomeUnknown) or (
            _native.call_effect(call) != b"read" and may_have_acted(error)
        )
    except BaseException:  # from a property of the tool's exception
        is_unknown = True
    (_native.call_fail_unknown if is_unknown else _native.call_fail)(call, _native.message(why))


def for_tool(tool: Implementation) -> object:
    def serve(call: int, _: object) -> None:
        try:
            value = _call_tool(tool, call)
        except AbandonedError:
            if _native.call_is_cancelled(call):
                _native.call_fail(call, b"the tool had not ended when its time was up")
            else:
                _native.call_fail_unknown(
                    call, b"the tool's task was cancelled before it had ended"
                )
        except BaseException as error:
            _fail(call, error)
            log.info("the tool %s failed", tool.name, exc_info=True)
        else:
            _return(tool, call, value)

    return _native.Callback(serve)


def _for_review(
    name: str, judge: Callable[[Any], object], kind: type, encode_answer: Callable[[object], bytes]
) -> object:
    def serve(review: int, _: object) -> None:
        try:
            request = kind(decode(_native.review_request(review)))
            answer = running[_native.review_run_data(review)].invoke(
                functools.partial(judge, request), lambda: _native.review_is_void(review)
            )
            _native.review_decide(review, encode_answer(answer))
        except AbandonedError:
            pass
        except BaseException:
            log.exception("the %s failed, so the request is denied", name)

    return _native.Callback(serve)


def for_reviewer(reviewer: Reviewer) -> object:
    return _for_review(
        "reviewer", reviewer, ApprovalRequest, lambda answer: _encode_answer(answer, Decision, bool)
    )


def _encode_verdict(answer: object) -> bytes:
    verdict = answer if isinstance(answer, Mapping) else {"action": answer}
    if verdict.get("action") not in get_args(Action):
        raise TypeError('it must return "allow", "ask" or "deny", alone or as a dict\'s "action"')
    return encode(dict(verdict), "the policy's answer")


def for_policy(policy: Policy) -> object:
    return _for_review("policy", policy, PolicyRequest, _encode_verdict)


def for_model(model: Model) -> object:
    def serve(turn: int, _: object) -> None:
        try:
            request = ModelRequest(decode(_native.turn_request(turn)))
            answer = running[_native.turn_run_data(turn)].invoke(
                functools.partial(model, request), lambda: _native.turn_is_cancelled(turn)
            )
            _native.turn_reply(turn, _encode_answer(answer, ModelReply, str))
        except AbandonedError:
            _native.turn_fail(turn, b"the model had not answered when its time was up")
        except BaseException as error:
            _native.turn_fail(turn, _native.message(describe(error)))
            log.info("the model failed", exc_info=True)

    return _native.Callback(serve)
