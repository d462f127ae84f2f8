"""What guards and flow add to a call, after a thousand recorded calls and after a million."""

from __future__ import annotations

import random
import statistics
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import guard_history
from figures import Figure, Reading
from host import Host
from rows import Bench, everywhere

MOST_ADDED_US = 50
MOST_GROWTH = 1.05  # as between two builds
HISTORIES = 1000, 1_000_000
CALLS_PER_KEY = 4
CALLS_PER_TURN = 20
TURNS_PER_ROUND = 5
LIMIT = 10**9
PROGRAM = Path(__file__).with_name("guard_program.py").read_text()

# No tool is trusted, so every write after a session's first call is held against the sink.
FLOW = {
    "sets": {"contacts": [{"values": [f"person{n}@example.com" for n in range(10)]}]},
    "sinks": {"pay": {"in": {"to": "contacts"}, "free": ["order", "customer", "amount", "note"]}},
}
REQUIRE = {"amount": {"minimum": 0, "maximum": 100}}
TOTALS: list[dict[str, object]] = [
    {"sum": "amount", "per": "order", "max": LIMIT, "else": "deny"},
    {"sum": "amount", "per": "customer", "window": "1d", "max": LIMIT},
    {"per": "caller", "window": "1h", "max": LIMIT},
]

# By name: the tool that is called, and the settings. A tool's first is the baseline of the rest.
CASES: dict[str, tuple[str, dict[str, object]]] = {
    "a read": ("echo", {}),
    "a read with flow": ("echo", {"flow": FLOW}),
    "a write": ("pay", {}),
    "require and a sink": ("pay", {"flow": FLOW, "guards": [{"tool": "pay", "require": REQUIRE}]}),
    "one total": ("pay", {"guards": [{"tool": "pay", "totals": TOTALS[:1]}]}),
    "three totals": ("pay", {"guards": [{"tool": "pay", "totals": TOTALS}]}),
}
BASELINES = {"echo": "a read", "pay": "a write"}


def payment(key: int, amount: float) -> dict[str, object]:
    return {
        "order": f"O-{key}",
        "customer": f"C-{key}",
        "amount": amount,
        "to": "person7@example.com",
        "note": "Your parcel was lost on its way. We are sorry, and have paid you back.",
    }


def open_host(b: Bench, folder: Path, settings: dict[str, object], *variables: str) -> Host:
    program = str(b.build / "tests/bench/bench_host")
    command = "env", f"HATCHWAY_STATE_DIR={folder}", *variables, program
    allowed = {"rules": [{"tool": "pay", "action": "allow"}]}
    return Host(b.build, {**b.settings(), "approval": allowed, **settings}, command)


@dataclass
class Side:
    """One case in one state folder: a process of its own, and a session."""

    host: Host
    tool: str
    keys: int
    turns: list[list[float]] = field(default_factory=list)
    processor_seconds: float = 0

    def take_turn(self, chance: random.Random) -> None:
        each = [
            payment(chance.randrange(self.keys), chance.randrange(1, 10_000) / 100)
            if self.tool == "pay"
            else {"number": number}
            for number in range(CALLS_PER_TURN)
        ]
        before = self.host.processor_seconds
        self.turns += [self.host.do("step", f"timed({self.tool}, {each!r})")["value"]]
        self.processor_seconds += self.host.processor_seconds - before

    @property
    def seconds(self) -> list[float]:
        return [seconds for turn in self.turns for seconds in turn]


def added_us(side: Side, baseline: Side) -> float:
    """Turn by turn, since the machine's speed drifts by more than the difference."""
    pairs = zip(side.turns, baseline.turns, strict=True)
    return 1e6 * statistics.median(statistics.median(a) - statistics.median(b) for a, b in pairs)


def added_processor_us(side: Side, baseline: Side) -> float:
    """The mean, which unlike a median has the work that only some calls do."""
    return 1e6 * (side.processor_seconds - baseline.processor_seconds) / len(side.seconds)


def take_turns(b: Bench, sides: list[Side]) -> None:
    chance = random.Random(0)
    for side in sides:
        side.host.do("step", f"{PROGRAM}\necho(0)")
    for _ in range(TURNS_PER_ROUND * b.rounds):
        for side in chance.sample(sides, len(sides)):
            side.take_turn(chance)


def check_history(b: Bench, folder: Path, count: int, keys: int) -> None:
    """Each total must refuse a call just past what was recorded, and allow one that reaches it."""
    for total in TOTALS:
        recorded = guard_history.AMOUNT * count // keys if "sum" in total else count
        guard = {"tool": "pay", "totals": [{**total, "max": recorded + 1, "else": "deny"}]}
        with open_host(b, folder, {"guards": [guard]}) as host:
            calls = [payment(0, 1), payment(0, 0.5)]
            first, second = host.value_of(f"{PROGRAM}\n[refusal(each) for each in {calls!r}]")
        if first is not None or second is None:
            sys.exit(f"the gate does not count the recorded calls per {total['per']}: {first}")


def prepare(b: Bench, stack: ExitStack, count: int, keys: int) -> dict[str, Side]:
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    with open_host(b, folder, {}) as host:
        host.seconds_for("1")
    guard_history.record(folder, count, keys)
    check_history(b, folder, count, keys)
    return {
        name: Side(stack.enter_context(open_host(b, folder, settings)), tool, keys)
        for name, (tool, settings) in CASES.items()
    }


def report(b: Bench, history: str, sides: dict[str, Side]) -> Iterator[Figure]:
    for name, side in sides.items():
        baseline = sides[BASELINES[side.tool]]
        if side is not baseline:
            yield b.compare((name, "neither"), side.seconds, baseline.seconds)
            subject = f"µs added by {name}, {history}"
            yield Reading(b.backend, subject, added_us(side, baseline), MOST_ADDED_US)
            yield Reading(
                b.backend, f"mean processor {subject}", added_processor_us(side, baseline)
            )


def guards(b: Bench) -> Iterator[Figure]:
    if b.backend != "crun":
        return
    for spread in "one key", "many keys":
        with ExitStack() as stack:
            few, many = (
                prepare(b, stack, count, 1 if spread == "one key" else count // CALLS_PER_KEY)
                for count in HISTORIES
            )
            take_turns(b, [*few.values(), *many.values()])
        for count, sides in zip(HISTORIES, (few, many), strict=True):
            yield from report(b, f"after {count:,} calls on {spread}", sides)
        for name in CASES:
            names = name, f"after 1,000, {spread}"
            yield b.compare(names, many[name].seconds, few[name].seconds, everywhere(MOST_GROWTH))
