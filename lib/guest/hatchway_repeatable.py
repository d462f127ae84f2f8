"""Lets a program that is run again, after a suspension, see the same clock and random numbers.

Random bytes come from a seed. Readings of the clock go to the host with the next call, and come
back with the program. Each is known by its place: the thread or task, how many calls that has made,
and the line. So threads may be scheduled otherwise, and a loop that polls the clock shifts nothing.

None of this is a protection: the host matches each call by its arguments.
"""

from __future__ import annotations

import _thread
import os
import sys
import time

import hatchway_wire as wire
from hatchway_imports import after_import

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

# Of one line between two calls, and of all lines. Later ones show the real time when it runs again.
READINGS_OF_A_LINE = 200
READINGS_OF_A_CALL = 16000
# For lines that need more, in all. A line that stamps rows cannot be told from one that polls.
SPARE_READINGS = 30000
# Of a strand, whose name holds its parent's, and goes with each of its readings.
LONGEST_NAME = 64

_real_urandom = os.urandom
_local = _thread._local()
#: The type cache may still point to the methods that were replaced.
_replaced: list[object] = []


class _Strand:
    """A thread, a process, or a task of a pool or of asyncio. Each execution names it the same."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.calls = 0
        self.counts: dict[tuple[str, int], int] = {}
        self.generator: Any = None

    def visit(self, frame: Any) -> tuple[tuple[str, int], int]:
        line = frame.f_code.co_name, frame.f_lineno
        count = self.counts[line] = self.counts.get(line, 0) + 1
        return line, count

    def place(self, line: tuple[str, int], count: int) -> str:
        return f"{self.name}/{self.calls}:{line[0]}:{line[1]}:{count}"

    def child(self, frame: Any) -> _Strand:
        # By the program's line, since asyncio also makes tasks of its own, as many as it needs.
        while str(frame.f_globals.get("__name__")).startswith("asyncio.") and frame.f_back:
            frame = frame.f_back
        name = self.place(*self.visit(frame))
        return _Strand(name if len(name) <= LONGEST_NAME else _derive("/" + name, 16).hex())


class _State:
    seed = b""
    pending: list[str] = []  # noqa: RUF012
    room = 0
    spare = SPARE_READINGS
    earlier: dict[str, str] = {}  # noqa: RUF012
    is_seeded = False
    has_forked = False
    has_branched = False
    shares_generator = False
    main: _Strand | None = None
    events: Any = None  # asyncio's module of that name, once it has made a task


def _strand() -> _Strand:
    strand = _thread_strand()
    loop = _State.events and _State.events._get_running_loop()
    if not loop:
        return strand
    task = sys.modules["asyncio.tasks"].current_task(loop)
    # After a fork, or in a later step, the task's own would give values that it has given before.
    maker, own = getattr(task, "_hatchway_strands", (None, None))
    return own if own and maker is strand else strand


def _thread_strand() -> _Strand:
    try:
        return _local.strand  # type: ignore[no-any-return]
    except AttributeError:
        threading = sys.modules.get("threading")
        thread = threading.current_thread() if threading else None
        strand = getattr(thread, "_hatchway_strand", None) or _Strand(_real_urandom(8).hex())
        _local.strand = strand
        return strand


def _caller() -> Any:
    frame: Any = sys._getframe(1)
    while frame.f_globals is globals() and frame.f_back:
        frame = frame.f_back
    return frame


class _Wrapper:
    """Not a function, which unlike a builtin would become a method in a class."""

    def __init__(self, real: Any, module: str) -> None:
        self.__wrapped__ = real
        self.__name__ = self.__qualname__ = real.__name__
        self.__module__, self.__doc__ = module, real.__doc__

    def __reduce__(self) -> str:
        return str(self.__name__)

    def __repr__(self) -> str:
        return repr(self.__wrapped__)


# ---- Clocks ----


class _WallClock(_Wrapper):
    def __call__(self) -> Any:
        now = self.__wrapped__()
        return self.read(now, _caller()) if _State.seed else now

    def read(self, now: Any, frame: Any) -> Any:
        strand = _strand()
        line, count = strand.visit(frame)
        if count > READINGS_OF_A_CALL:
            return now
        is_spare = count > READINGS_OF_A_LINE
        place = strand.place(line, count)
        if place in _State.earlier:
            _State.spare -= is_spare
            return wire.decode(_State.earlier[place].encode())
        taken = len(_State.pending)
        if (_State.spare > 0 and taken < _State.room * 3 // 4) if is_spare else taken < _State.room:
            _State.spare -= is_spare
            _State.pending.append(f"{place} {now!r}\n")
        return now


class _SteadyClock(_WallClock):
    """Libraries time their waits by it, so only the program's own readings are repeated."""

    offset = 0

    def __call__(self) -> Any:
        now = self.__wrapped__()
        frame = sys._getframe(1)
        if not _State.seed or frame.f_globals.get("__name__") != "__main__":
            return now
        then = self.read(now + self.offset, frame)
        self.offset = max(self.offset, then - now)  # this machine may have booted later
        return then


class _OfNow(_Wrapper):
    """A function whose last argument is the current time, unless it is given."""

    def __init__(self, real: Any, others: int, now: Callable[[], object]) -> None:
        super().__init__(real, "time")
        self.others, self.now = others, now

    def __call__(self, *args: object) -> Any:
        if len(args) == self.others or args == (None,):
            args = (*args[: self.others], self.now())
        return self.__wrapped__(*args)


def _patch_time() -> None:
    functions = time.__dict__
    for name in "time", "time_ns":
        functions[name] = _WallClock(functions[name], "time")
    for name in "monotonic", "monotonic_ns", "perf_counter", "perf_counter_ns":
        functions[name] = _SteadyClock(functions[name], "time")
    for name in "localtime", "gmtime", "ctime":
        functions[name] = _OfNow(functions[name], 0, time.time)
    for name, others in ("asctime", 0), ("strftime", 1):
        functions[name] = _OfNow(functions[name], others, time.localtime)


def _patch_datetime(module: Any) -> None:
    """In the types themselves, since C extensions and isinstance() would not take a subclass."""
    import gc

    clock = time.time

    def now(cls: Any, tz: object = None) -> Any:
        return cls.fromtimestamp(clock(), tz)

    def utcnow(cls: Any) -> Any:
        return cls.fromtimestamp(clock(), module.timezone.utc).replace(tzinfo=None)

    def today(cls: Any) -> Any:
        return cls.fromtimestamp(clock())

    for kind, method in (module.datetime, now), (module.datetime, utcnow), (module.date, today):
        (members,) = gc.get_referents(kind.__dict__)
        _replaced.append(members[method.__name__])
        members[method.__name__] = classmethod(method)
    (getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache)()


# ---- Random numbers ----


def _derive(place: str, size: int) -> bytes:
    try:
        shake = __import__("_sha3").shake_256
    except ImportError:
        shake = __import__("hashlib").shake_256
    return bytes(shake(_State.seed + place.encode()).digest(size))


def _fresh_bytes(size: int) -> bytes:
    if not _State.seed or not isinstance(size, int) or not 0 < size < 1 << 28:
        return _real_urandom(size)
    strand = _strand()
    return _derive(strand.place(*strand.visit(_caller())), size)


class _Urandom(_Wrapper):
    def __call__(self, size: int, /) -> bytes:
        return _fresh_bytes(size)


def _seed_generators(name: str) -> None:
    seed = int.from_bytes(_derive(name, 16), "big")
    if hasattr(sys.modules.get("random"), "_inst"):
        sys.modules["random"]._inst.seed(seed)
    if not name and "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed(seed % 2**32)


def _seed_child() -> None:
    if _State.seed:
        _seed_generators(_strand().name)


class _Draw(_Wrapper):
    """From a generator of the strand's own, so that the order of threads and tasks changes none."""

    def __call__(self, *args: object) -> Any:
        strand = _strand()
        if strand is _State.main or _State.shares_generator or not _State.seed:
            return self.__wrapped__(*args)
        if strand.generator is None:
            seed = int.from_bytes(_derive("random " + strand.name, 16), "big")
            strand.generator = sys.modules["_random"].Random(seed)
        return getattr(strand.generator, self.__name__)(*args)


class _OfSharedGenerator(_Wrapper):
    """A program that sets or reads the generator's state expects all to draw from that."""

    def __call__(self, *args: object, **kwargs: object) -> Any:
        _State.shares_generator = True
        return self.__wrapped__(*args, **kwargs)


def _split_generator(module: Any) -> None:
    """Only for threads and tasks, since it slows each draw. The other functions use these two."""
    if isinstance(getattr(module, "seed", None), _OfSharedGenerator):
        for name in "random", "getrandbits":
            draw = vars(module._inst)[name] = _Draw(getattr(module._inst, name), "random")
            if type(getattr(module, name)) is type(draw.__wrapped__):  # unless it is mocked
                setattr(module, name, draw)


def _patch_random(module: Any) -> None:
    real = module.Random.seed

    def seed(self: Any, a: object = None, version: int = 2) -> None:
        real(self, int.from_bytes(_fresh_bytes(32), "big") if a is None else a, version)

    module.Random.seed, module._urandom = seed, os.urandom
    for name in "seed", "getstate", "setstate":
        setattr(module, name, _OfSharedGenerator(getattr(module._inst, name), "random"))
    if _State.has_branched:
        _split_generator(module)
    # After the module's own, which draws from the system.
    os.register_at_fork(after_in_child=_seed_child)
    if _State.seed:
        module._inst.seed(int.from_bytes(_derive("random", 16), "big"))


def _patch_uuid(module: Any) -> None:
    """libuuid would read the clock by itself, and the host's address is no business of it."""
    module._generate_time_safe = None
    module._node = None
    module._GETTERS = []


# ---- Threads, tasks and processes ----


def _branch(frame: Any) -> _Strand:
    """For a thread or a task. A process has a generator of its own anyway."""
    if _State.seed and not _State.has_branched:
        _State.has_branched = True
        _split_generator(sys.modules.get("random"))
    return _strand().child(frame)


def _replace(kind: type, method: Any) -> None:
    """Under the name of the one that it replaces, by which pickle finds it."""
    real = getattr(kind, method.__name__)
    for fact in "__module__", "__qualname__", "__doc__":
        setattr(method, fact, getattr(real, fact))
    setattr(kind, method.__name__, method)


def _patch_threading(module: Any) -> None:
    real = module.Thread.start

    def start(self: Any) -> None:
        self._hatchway_strand = _branch(sys._getframe(1))
        real(self)

    _replace(module.Thread, start)


def _run_as(strand: _Strand, function: Any, /, *args: object, **kwargs: object) -> object:
    _local.strand = strand
    return function(*args, **kwargs)


def _patch_pool(module: Any) -> None:
    real = module.ThreadPoolExecutor.submit

    def submit(self: Any, fn: Any, /, *args: object, **kwargs: object) -> object:
        return real(self, _run_as, _branch(sys._getframe(1)), fn, *args, **kwargs)

    _replace(module.ThreadPoolExecutor, submit)


def _patch_asyncio(module: Any) -> None:
    real = module.BaseEventLoop.create_task

    def create_task(self: Any, *args: object, **kwargs: object) -> object:
        strands = _thread_strand(), _branch(sys._getframe(1))
        task = real(self, *args, **kwargs)
        try:  # noqa: SIM105
            task._hatchway_strands = strands
        except AttributeError:  # of a task factory's own kind
            pass
        _State.events = module.events
        return task

    _replace(module.BaseEventLoop, create_task)


def _before_fork() -> None:
    _State.has_forked = True
    _local.forked = _strand().child(_caller())


def _after_fork() -> None:
    _local.strand = _local.forked


# ---- Setting up ----

_PATCHES = {
    "datetime": _patch_datetime,
    "random": _patch_random,
    "uuid": _patch_uuid,
    "threading": _patch_threading,
    "concurrent.futures.thread": _patch_pool,
    "asyncio.base_events": _patch_asyncio,
}


def install() -> None:
    _patch_time()
    os.urandom = _Urandom(_real_urandom, "os")
    os.register_at_fork(before=_before_fork, after_in_child=_after_fork)
    after_import(_PATCHES)


def begin_step(message: Any, max_message: int) -> None:
    """Without a seed, nothing is repeated. A later step leaves the generators as it finds them."""
    _State.seed = message.get("seed", "").encode()
    _State.pending = []
    _State.room = min(READINGS_OF_A_CALL, max_message // 1024)
    readings = (line.rpartition(" ") for line in message.get("clock", "").splitlines())
    _State.earlier = {place: value for place, _, value in readings}
    _local.strand = _State.main = _Strand(str(message["step"]))
    if _State.seed and not _State.is_seeded and "random" in sys.modules:
        _seed_generators("")
    _State.is_seeded = True


def note_process() -> None:
    """For one that was started without a fork."""
    _State.has_forked = True


def is_alone() -> bool:
    return not _State.has_forked and _thread._count() == 0


def take_readings() -> str:
    """Those since the last call. Other threads may be adding to them, or taking them too."""
    taken = []
    try:
        while _State.pending:
            taken.append(_State.pending.pop())
    except IndexError:
        pass
    return "".join(taken)


def note_call() -> bytes:
    """Returns more members for its request."""
    if not _State.seed:
        return b""
    strand = _strand()
    strand.calls += 1
    strand.counts.clear()
    clock = b',"clock":' + wire.encode(take_readings()) if _State.pending else b""
    return clock + b',"alone":true' if is_alone() else clock
