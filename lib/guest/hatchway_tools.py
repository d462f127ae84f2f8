"""The functions and exceptions that a program finds among its globals."""

from __future__ import annotations

import sys

import hatchway_repeatable as repeatable
import hatchway_wire as wire

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from hatchway_channel import Channel


class ToolError(Exception):
    """A tool call failed. `tool` and `outcome` say which, and how; `data` is the tool's own."""

    tool: str | None = None
    outcome: str | None = None
    data: Any = None


class ToolDenied(ToolError):
    """A rule or a reviewer refused the call, and the tool did not run."""


class ToolArgumentError(ToolError, TypeError):
    """The call named no tool, or did not fit its parameters; the tool did not run."""


class BudgetExceeded(Exception):
    """The run may make no more calls. Not a ToolError: trying again cannot help."""


EXCEPTIONS = (ToolError, ToolDenied, ToolArgumentError, BudgetExceeded)
_RAISED = {"denied": ToolDenied, "invalid": ToolArgumentError}


def _connect(channel: Channel) -> Callable[[bytes], bytes]:
    if channel.setup["transport"] == "socket":
        import hatchway_socket

        return hatchway_socket.Client(channel).exchange
    if channel.setup["transport"] == "stream":
        import hatchway_stream

        return hatchway_stream.Client(channel).exchange
    import hatchway_files

    return hatchway_files.Client(channel.setup["max_message"]).exchange


def _is_idle(frame: Any) -> bool:
    """Whether it is a worker of a thread pool that has nothing in hand, and nothing queued."""
    if not frame or frame.f_globals.get("__name__") != "concurrent.futures.thread":
        return False
    queue = frame.f_locals.get("work_queue")
    return queue is not None and queue.empty() and "work_item" not in frame.f_locals


def _calling_line(filename: str) -> int:
    """The innermost line of the step that led here; 0 in a thread that only runs a tool."""
    frame: Any = sys._getframe(2)
    while frame and frame.f_code.co_filename != filename:
        frame = frame.f_back
    return int(frame.f_lineno or 0) if frame else 0


class Tools:
    def __init__(self, channel: Channel) -> None:
        self.channel = channel
        self.before_call: Callable[[], None] = lambda: None
        self.step = 0
        self.filename = ""
        #: Threads that a failed step left behind. What is queued for them must not happen later.
        self._barred: list[object] = []
        self._exchange: Callable[[bytes], bytes] | None = None
        self._made: tuple[list[Any], dict[str, object]] = [], {}
        if channel.pipes:
            self.connect()

    def connect(self) -> Callable[[bytes], bytes]:
        self._exchange = self._exchange or _connect(self.channel)
        return self._exchange

    def begin_step(self, step: int, filename: str, *, after_failure: bool) -> None:
        if after_failure and "threading" in sys.modules:
            threading = sys.modules["threading"]
            frames = sys._current_frames()
            self._barred = [
                thread
                for thread in threading.enumerate()
                if thread is not threading.main_thread() and not _is_idle(frames.get(thread.ident))
            ]
        self.step, self.filename = step, filename

    def call_tool(self, name: str, arguments: dict[str, Any] | None = None) -> Any:
        """Calls any tool by its exact name."""
        self.before_call()
        request: dict[str, object] = {
            "tool": name,
            "arguments": {} if arguments is None else arguments,
            "line": _calling_line(self.filename),
        }
        # Read first: once the step has moved on, the threads are barred already.
        request["step"] = self.step
        if self._barred and sys.modules["threading"].current_thread() in self._barred:
            raise ToolDenied(
                f"{name}: this thread was still busy when an earlier step failed; start a new one"
            )
        text = wire.encode(request, for_tool=True)  # first, since that may raise
        response = wire.decode(self.connect()(text[:-1] + repeatable.note_call() + b"}"))
        outcome = response["outcome"]
        if "files" in response:
            import hatchway_attachments

            hatchway_attachments.save(response["files"])
        if "value" in response:
            return response["value"]
        if outcome == "planned":
            from hatchway_planned import PlannedResult

            return PlannedResult(name, response["reason"])
        if outcome == "over_budget":
            raise BudgetExceeded(response["reason"])
        message = response.get("message", response["reason"])
        error = _RAISED.get(outcome, ToolError)(f"{name}: {message}")
        error.tool, error.outcome, error.data = name, outcome, response.get("data")
        raise error

    def functions(self, tools: list[Any]) -> dict[str, object]:
        """A session's steps mostly have the same tools."""
        if tools != self._made[0]:
            self._made = tools, self._make(tools)
        return self._made[1]

    def _make(self, tools: list[Any]) -> dict[str, object]:
        stubs: dict[str, Any] = {}
        source = "".join(f"def {tool['function']}{tool['signature']}: ...\n" for tool in tools)
        exec(source, stubs)  # inherits this module's postponed annotations
        return {tool["function"]: self._function(tool, stubs[tool["function"]]) for tool in tools}

    def _function(self, tool: Any, stub: Any) -> object:
        """The stub only shows the signature. The host judges arguments, so that faults count."""
        keys = {argument["name"]: argument["key"] for argument in tool["arguments"]}
        optional = {argument["key"] for argument in tool["arguments"] if argument["omit_none"]}

        def function(*args: object, **kwargs: object) -> object:
            if len(args) > len(keys):
                raise TypeError(
                    f"{stub.__name__}() takes {len(keys)} positional arguments "
                    f"but {len(args)} were given"
                )
            given = dict(zip(keys.values(), args))
            for name, value in kwargs.items():
                key = keys.get(name, name)
                if key in given:
                    raise TypeError(f"{stub.__name__}() got multiple values for argument '{name}'")
                given[key] = value
            arguments = {k: v for k, v in given.items() if v is not None or k not in optional}
            return self.call_tool(tool["name"], arguments)

        function.__name__ = function.__qualname__ = stub.__name__
        function.__module__ = "__main__"  # where pickle, and so multiprocessing, looks for it
        function.__doc__ = tool["doc"]
        function.__annotations__ = stub.__annotations__
        function.__dict__["__wrapped__"] = stub
        return function
