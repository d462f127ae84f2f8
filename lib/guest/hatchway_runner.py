"""Runs each step that the host sends, in one namespace, and reports its result."""

from __future__ import annotations

import _ast
import _thread
import io
import os
import sys

import hatchway_repeatable as repeatable
import hatchway_wire as wire
import hatchway_workspace as workspace
from hatchway_tools import EXCEPTIONS, Tools

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn

    from hatchway_channel import Channel

# How long a program that has caught its own final_answer() may carry on.
UNWIND_SECONDS = 1
GVISOR_BUILD = "Sun Jan 10 15:06:54 PST 2016"

_signal = __import__("_signal")  # `signal` would import `enum`
_sources: dict[str, str] = {}


class _Finished(BaseException):
    """Unwinds the program after final_answer(), past `except Exception`."""


class _Output(io.FileIO):
    """Unbuffered, so that a kill loses nothing. With `-u`, gVisor's short writes would."""

    def write(self, data: Any) -> int:
        whole = rest = memoryview(data).cast("B")
        while rest:
            rest = rest[super().write(rest) or 0 :]
        return len(whole)


def _unbuffer_output() -> None:
    for fd, name in ((1, "stdout"), (2, "stderr")):
        raw = _Output(fd, "w", closefd=False)
        raw.name = f"<{name}>"
        stream = io.TextIOWrapper(raw, "utf-8", getattr(sys, name).errors, write_through=True)
        setattr(sys, name, stream)
        setattr(sys, f"__{name}__", stream)


def _on_thread_error(failure: Any) -> None:
    if not isinstance(failure.exc_value, (_Finished, SystemExit)):
        from hatchway_errors import print_thread_error

        print_thread_error(failure.exc_value, _sources)


def _refuse_unused_map(statements: list[Any], filename: str, *, is_top: bool = True) -> None:
    """Written for its effects, it has none. On the last line, it is refused as the value."""
    for node in statements[:-1] if is_top and isinstance(statements[-1], _ast.Expr) else statements:
        call = node.value if isinstance(node, _ast.Expr) else None
        if isinstance(call, _ast.Call) and getattr(call.func, "id", None) == "map":
            where = (filename, node.lineno, node.col_offset + 1, None)
            raise SyntaxError("map() is lazy, so nothing in it would run; use a for loop", where)
        for part in "body", "orelse", "finalbody", "handlers":
            _refuse_unused_map(getattr(node, part, []), filename, is_top=False)


def _evaluate(source: str, filename: str, namespace: dict[str, object]) -> object:
    """Runs a program, and returns the value of its last statement if that is an expression."""
    tree: Any = compile(source, filename, "exec", _ast.PyCF_ONLY_AST, dont_inherit=True)
    if tree.body and "map(" in source:
        _refuse_unused_map(tree.body, filename)
    last = None
    if tree.body and isinstance(tree.body[-1], _ast.Expr):
        expression = _ast.Expression(tree.body.pop().value)
        last = compile(expression, filename, "eval", dont_inherit=True)
    exec(compile(tree, filename, "exec", dont_inherit=True), namespace)
    return eval(last, namespace) if last else None


def _wind_down() -> None:
    """What the interpreter would do at exit: wait for threads, and run exit handlers."""
    if "threading" in sys.modules:
        sys.modules["threading"]._shutdown()
    if "atexit" in sys.modules:
        sys.modules["atexit"]._run_exitfuncs()


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        try:  # noqa: SIM105
            stream.flush()
        except Exception:
            pass


class Step:
    def __init__(self, channel: Channel, message: Any) -> None:
        self.channel = channel
        self.message = message
        self.pid = os.getpid()
        self.thread = _thread.get_ident()
        self.answer: bytes | None = None
        self.running = False
        self.spare_fd = os.dup(0)
        self.reporting = _thread.allocate_lock()

    def final_answer(self, value: object = None) -> NoReturn:
        """Ends the program, with this as its value."""
        if os.getpid() != self.pid:
            raise RuntimeError("final_answer() works only in the program's first process")
        self.stop_if_answered()
        self.answer = wire.encode(value, allow_nan=False)
        if _thread.get_ident() == self.thread:
            self._unwind()
        if self.message["last"]:
            self.report()
        else:  # the next step needs the first thread back
            _signal.pthread_kill(self.thread, _signal.SIGINT)
        raise _Finished

    def _unwind(self) -> NoReturn:
        _signal.signal(_signal.SIGALRM, lambda *_: self.report())
        _signal.alarm(UNWIND_SECONDS)
        raise _Finished

    def _interrupt(self, *_: object) -> None:
        if self.running and self.answer is not None:
            self._unwind()
        if self.running:
            raise KeyboardInterrupt

    def stop_if_answered(self) -> None:
        if self.answer is not None:
            raise _Finished

    def _value_of(self, source: str, filename: str, namespace: dict[str, object]) -> bytes:
        try:
            self.running = True
            value = _evaluate(source, filename, namespace)
            return wire.encode(value, lenient=True, allow_nan=False)
        finally:
            self.running = False

    def run(self, namespace: dict[str, object]) -> None:
        filename = self.message["filename"]
        source = _sources[filename] = self.message["code"].replace("\r\n", "\n").replace("\r", "\n")
        sys.argv = [filename]
        namespace["__file__"] = filename
        error: BaseException | None = None
        value = b"null"
        if not self.message["last"]:
            _signal.signal(_signal.SIGINT, self._interrupt)
        try:
            value = self._value_of(source, filename, namespace)
        except SystemExit as request:
            error = request if request.code else None
        except BaseException as failure:
            error = failure
        if os.getpid() != self.pid:  # a fork that ran off the end of the program
            code = getattr(error, "code", 1) if error is not None else 0
            os._exit(code if isinstance(code, int) else 1)
        if self.message["last"] and error is None:
            _wind_down()
        _signal.alarm(0)
        self.report(value, error)

    def _describe(self, error: BaseException, limit: int) -> dict[str, str]:
        """The program may have used up its descriptors, or written a `traceback.py`."""
        path = sys.path
        try:
            sys.path = [entry for entry in path if entry not in ("", "/workspace")]
            from hatchway_errors import describe

            return describe(error, _sources, limit)
        except BaseException:
            return {"type": type(error).__name__, "message": "(it could not be described)"}
        finally:
            sys.path = path

    def report(self, value: bytes = b"null", error: BaseException | None = None) -> None:
        if not self.reporting.acquire(blocking=False):
            return
        os.closerange(self.spare_fd, self.spare_fd + 1)
        limit = self.channel.setup["max_message"]
        if self.answer is not None:
            value, error = self.answer, None
        if len(value) > limit:
            error = ValueError(f"the value takes {len(value)} bytes; raise sandbox.max_message")
        described = None
        if error is not None:
            value, described = b"null", self._describe(error, limit)
        files = workspace.finish_step(draw=not isinstance(error, KeyboardInterrupt))
        _flush()
        facts: dict[str, object] = {
            "final": self.answer is not None,
            "busy": self.running,
            "error": described,
        }
        if not self.message["last"]:
            facts.update(alone=repeatable.is_alone(), clock=repeatable.take_readings())
        head = wire.encode(
            {"type": "result", "step": self.message["step"], "files": files, **facts}
        )
        self.channel.send({"type": "flushed"}, self.channel.stderr)
        self.channel.send_text(head[:-1] + b',"value":' + value + b"}")


def _prefer_fork() -> None:
    """Python 3.14 starts processes afresh, and a fresh one could not import the program."""
    if sys.hexversion >= 0x030E0000:
        context = __import__("multiprocessing").context
        context._default_context._default_context = context._concrete_contexts["fork"]


def _preload(modules: list[str]) -> None:
    for name in modules:
        try:
            __import__(name)
        except Exception as error:
            print(f"sandbox.preload: cannot import {name!r}: {error}", file=sys.stderr)
            os._exit(1)


def _warm_up(tools: Tools) -> None:
    """While nobody waits: what a first step would import, and the pages that it would touch."""
    __import__("hatchway_errors")
    tools.connect()
    tools.functions([{"name": "f", "function": "f", "signature": "()", "doc": "", "arguments": []}])
    wire.decode(wire.encode(_evaluate("x = [str(1), {}]\nx", "<warm-up>", {})))


def _read_status(path: str) -> bytes:
    with open(path, "rb", buffering=0) as file:
        return file.read(8192)


def _observe() -> dict[str, object]:
    """What this sandbox really got, for the host to hold against what it asked for."""
    kernel = os.uname()
    is_gvisor = GVISOR_BUILD in kernel.version or "gvisor" in kernel.release
    return {
        "gvisor": is_gvisor,
        "seccomp": b"\nSeccomp:\t2" in _read_status("/proc/self/status"),
        # runsc gives its cgroup's limit as the machine's memory.
        "memory": int(_read_status("/proc/meminfo").split()[1]) << 10 if is_gvisor else None,
    }


def serve(channel: Channel) -> NoReturn:
    main = sys.modules["__main__"] = type(sys)("__main__")
    tools = Tools(channel)
    seen = _observe()
    _unbuffer_output()
    _prefer_fork()
    # `threading` takes its hook from here, whenever it is first imported.
    _thread.__dict__["_excepthook"] = _on_thread_error
    if "threading" in sys.modules:
        sys.modules["threading"].__dict__["excepthook"] = _on_thread_error
    workspace.watch_imports()
    repeatable.install()
    _preload(channel.setup["preload"])
    if channel.setup["spare"]:
        _warm_up(tools)
    channel.send({"type": "ready", "seen": seen})
    while True:
        message = channel.receive()
        step = Step(channel, message)
        repeatable.begin_step(message, channel.setup["max_message"])
        tools.before_call = step.stop_if_answered
        tools.begin_step(
            message["step"], message["filename"], after_failure=message["after_failure"]
        )
        main.__dict__.update(
            tools.functions(message["tools"]),
            **{exception.__name__: exception for exception in EXCEPTIONS},
            call_tool=tools.call_tool,
            final_answer=step.final_answer,
        )
        main.__dict__.update(message.get("vars", ()))
        step.run(main.__dict__)
