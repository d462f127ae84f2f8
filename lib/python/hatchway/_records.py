"""What the library reports, as objects. Each keeps its whole JSON document in `raw`."""

from __future__ import annotations

import base64
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeVar, overload

from ._errors import RunError

if TYPE_CHECKING:
    from typing_extensions import Self

T = TypeVar("T")

Effect = Literal["read", "write", "irreversible"]
Action = Literal["allow", "ask", "deny"]
Status = Literal[
    "ok",
    "unresolved",
    "error",
    "stopped",
    "out_of_memory",
    "timeout",
    "failed",
    "cancelled",
    "suspended",
]
Outcome = Literal[
    "ok", "error", "denied", "over_budget", "invalid", "replayed", "planned", "unknown"
]


class Member(Generic[T]):
    """An attribute that is read from `raw` on first use, so an unread one costs nothing."""

    def __init__(self, convert: Callable[[Any], T] | None = None, *, key: str = "") -> None:
        self._convert, self._key = convert, key

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    @overload
    def __get__(self, record: None, owner: type) -> Self: ...
    @overload
    def __get__(self, record: Record, owner: type) -> T: ...
    def __get__(self, record: Record | None, owner: type) -> object:
        if record is None:
            return self
        value = record.raw.get(self._key or self._name)
        record.__dict__[self._name] = value = self._convert(value) if self._convert else value
        return value


def _optional(convert: Callable[[Any], T]) -> Callable[[Any], T | None]:
    return lambda value: None if value is None else convert(value)


def _each(convert: Callable[[Any], T]) -> Callable[[Any], list[T]]:
    return lambda values: [convert(value) for value in values or ()]


class Record:
    _shown: tuple[str, ...] = ()

    def __init__(self, raw: dict[str, Any]) -> None:
        self.raw = raw

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and other.raw == self.raw

    def __repr__(self) -> str:
        members = ", ".join(f"{name}={getattr(self, name)!r}" for name in self._shown)
        return f"{type(self).__name__}({members})"


class Call(Record):
    """One request of a program, as the gate recorded it."""

    _shown = ("tool", "arguments", "outcome")
    call_id = Member[str]()
    tool = Member[str | None]()
    effect = Member[Effect | None]()
    arguments = Member[Any]()
    #: What the program asked for, if a reviewer changed it.
    requested_arguments = Member[dict[str, Any] | None]()
    outcome = Member[Outcome]()
    reason = Member[str | None]()
    reviewer_id = Member[str | None]()
    duration_ms = Member[float]()

    @property
    def refused(self) -> bool:
        return self.outcome in ("denied", "over_budget", "invalid")


class File(Record):
    """A file that a run created or changed. `data` is None past `sandbox.files.max_inline`."""

    _shown = ("path", "size")
    path = Member[str]()
    size = Member[int](key="bytes")
    sha256 = Member[str]()
    data = Member[bytes | None](_optional(base64.b64decode), key="base64")


class PendingApproval(Record):
    """A request that a suspended run waits for."""

    _shown = ("request_id", "tool", "arguments")
    request_id = Member[str]()
    kind = Member[str]()
    tool = Member[str | None]()
    arguments = Member[Any]()
    reason = Member[str]()
    expires_at = Member[str]()


class Failure(Record):
    """Why a run is not `ok`."""

    _shown = ("type", "message")
    type = Member[str]()
    message = Member[str]()
    traceback = Member[str | None]()

    def __str__(self) -> str:
        return f"{self.type}: {self.message}"


class Result(Record):
    """How a run, a session's step, a task or an apply ended."""

    _shown = ("status", "value", "error", "stdout", "calls", "files")
    run_id = Member[str]()
    status = Member[Status]()
    value = Member[Any]()
    error = Member[Failure | None](_optional(Failure))
    stdout = Member[str]()
    stderr = Member[str]()
    truncated = Member[bool](bool)
    calls = Member[list[Call]](_each(Call))
    refused_calls = Member[int]()
    edited_calls = Member[int]()
    unknown_calls = Member[list[Call]](_each(Call))
    #: What it started with and what its reads have set, such as "untrusted". Sorted.
    labels = Member[list[str]](_each(str))
    files = Member[list[File]](_each(File))
    timing = Member[dict[str, float]]()
    plan = Member[dict[str, Any] | None]()
    approvals = Member[list[PendingApproval]](_each(PendingApproval))
    #: Where its program took another path when it was continued: `expected` and `made`.
    diverged = Member[dict[str, Any] | None]()

    @property
    def ok(self) -> bool:
        """The program ended normally. It may have caught a refusal: see `refused_calls`."""
        return self.status == "ok"

    def raise_for_status(self) -> Self:
        if not self.ok:
            raise RunError(self)
        return self


class StepResult(Result):
    """`final` says that the value is from final_answer(). After "lost", variables are gone."""

    final = Member[bool](bool)
    state = Member[Literal["kept", "lost"]](lambda session: session["state"], key="session")


class AskResult(Result):
    """`usage` counts turns and tokens. `steps` has each turn's program and its result."""

    usage = Member[dict[str, Any]]()
    steps = Member[list[dict[str, Any]]]()


class ToolInfo(Record):
    """A tool as a program sees it."""

    _shown = ("name", "signature", "effect")
    name = Member[str]()
    function = Member[str]()
    signature = Member[str]()
    doc = Member[str]()
    effect = Member[Effect]()
    parameters = Member[dict[str, Any] | None]()
    returns = Member[dict[str, Any] | None]()


class ApprovalRequest(Record):
    """What a reviewer is asked. Only a request about one call has `tool` and `arguments`."""

    _shown = ("kind", "tool", "arguments", "reason")
    request_id = Member[str]()
    kind = Member[Literal["call", "plan", "escalation"]]()
    reason = Member[str]()
    run_id = Member[str]()
    task_id = Member[str | None]()
    caller = Member[str]()
    context = Member[Any]()
    program = Member[str]()
    expires_at = Member[str]()
    call_id = Member[str | None]()
    tool = Member[str | None]()
    effect = Member[Effect | None]()
    arguments = Member[dict[str, Any]](lambda arguments: arguments or {})
    #: The call that this one could repeat, or that a reviewer did not approve.
    earlier_call = Member[Call | None](_optional(Call))
    plan_id = Member[str | None]()
    calls = Member[list[dict[str, Any]]](lambda calls: calls or [])
    totals = Member[list[dict[str, Any]]](lambda totals: totals or [])
    task = Member[str | None]()
    description = Member[str | None]()
    #: Of `program`, from 1, by the program's own account.
    line = Member[int | None]()
    earlier_calls = Member[list[dict[str, Any]]](lambda calls: calls or [])
    labels = Member[list[str]](_each(str))
    #: The guards and flow rules that ask, by their settings, each with its figure or None.
    objections = Member[dict[str, Any]](lambda objections: objections or {})
    #: `reason` without the values that the host looked up, so that a model may read it.
    advice = Member[str | None]()


class PolicyRequest(Record, Mapping[str, Any]):
    """What a policy is asked. `request.tool` and `request["tool"]` are the same."""

    _shown = ("tool", "arguments", "action", "labels")
    tool = Member[str]()
    effect = Member[Effect]()
    arguments = Member[dict[str, Any]]()
    call_id = Member[str]()
    run_id = Member[str]()
    caller = Member[str]()
    context = Member[Any]()
    task = Member[str | None]()
    #: What the rules, guards and flow have decided. A policy can only tighten it.
    action = Member[Action]()
    labels = Member[list[str]](_each(str))
    #: The results of the guards' lookups, by name.
    lookups = Member[dict[str, Any]](lambda lookups: lookups or {})
    #: Earlier calls, each with `call_id`, `tool`, `arguments` and `outcome`.
    calls = Member[list[dict[str, Any]]](lambda calls: calls or [])

    def __getitem__(self, key: str) -> Any:
        return self.raw[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self.raw)

    def __len__(self) -> int:
        return len(self.raw)


@dataclass(frozen=True)
class Decision:
    """A reviewer's answer. `modified_arguments` replaces the call's arguments."""

    approved: bool
    reason: str | None = None
    reviewer_id: str | None = None
    modified_arguments: Mapping[str, Any] | None = None


class ModelRequest(Record):
    """One turn for a model. Each message has `role` and `content`."""

    _shown = ("messages",)
    system = Member[str]()
    messages = Member[list[dict[str, str]]]()
    stop = Member[list[str]]()
    max_tokens = Member[int | None]()
    temperature = Member[float | None]()


@dataclass(frozen=True)
class ModelReply:
    """A model's answer, where there is more to say than its text."""

    text: str
    input_tokens: int | None = None
    output_tokens: int | None = None
    finish: Literal["complete", "cut_off", "refused"] = "complete"
    total_tokens: int | None = None


@dataclass(frozen=True)
class Event:
    """The types "stdout" and "stderr" have the program's untrusted `text`; others have `data`."""

    type: str
    data: Mapping[str, Any]
    text: str = ""
