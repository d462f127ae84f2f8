"""kill -9 at every write of a suspension, a decision and a continuation."""

import itertools
import shutil
import signal

import pytest

from harness.host import CHECKOUT, PLAIN_BUILD, output_of
from harness.suspended import (
    amounts,
    approve_and_go_on,
    decide,
    detach,
    go_on,
    records,
    settings,
    start_continuing,
    statuses,
)

PROGRAM = "note('before'); refund('O-1', count()); note('after')"
STRIDE = 4


@pytest.fixture
def op(cli):
    cli.binary = PLAIN_BUILD / "bin/hatchway"
    cli.configure(**settings())
    cli.run("1").expect("ok")
    yield cli
    cli.command("gc").expect(0)


def kill_points(operator, first):
    """Yields an environment for each of those points, with the state as it is now."""
    shim = operator.home / "writes.so"
    output_of("cc", "-shared", "-fPIC", CHECKOUT / "tests/integration/writes.c", "-o", shim)
    state, original = operator.home / "state", operator.home / "original"
    shutil.copytree(state, original)
    logs = {path: path.read_bytes() for path in operator.folder.glob("*.log")}
    for point in itertools.count(first, STRIDE):
        shutil.rmtree(state)
        shutil.copytree(original, state)
        for path in operator.folder.glob("*.log"):
            path.write_bytes(logs.get(path, b""))
        yield operator.env | {"LD_PRELOAD": str(shim), "KILL_AT": str(point)}


def notes(operator):
    return [note["value"] for note in operator.logged("notes")]


def check(operator, result):
    """Each effect has happened once, or else has been put to a person as one that may have."""
    assert notes(operator) in ([], ["before"], ["before", "after"])
    assert amounts(operator) in ([], [1])
    if result.status == "ok":
        assert (notes(operator), amounts(operator)) == (["before", "after"], [1])
    else:
        (unknown,) = operator.command("calls", "list", "--json").expect(0).json()
        (request,) = operator.queue()
        assert (result.status, request["tool"]) == ("suspended", unknown["tool"])
        assert "same call" in request["reason"]
    intents = [record["tool"] for record in records(operator, "intent")]
    assert intents.count("refund") >= len(amounts(operator))
    operator.command("audit", "verify").expect(0)


every_point = pytest.mark.parametrize(
    "first", [0, *(pytest.param(n, marks=pytest.mark.long) for n in range(1, STRIDE))]
)


@pytest.mark.slow
@every_point
def test_a_kill_while_suspending(op, first):
    outcomes = set()
    for env in kill_points(op, first):
        arguments = op.run_arguments(PROGRAM, "--detach", "--json")
        code = op.spawn(op.binary, *arguments, env=env).finish().code
        newest = op.command("runs", "list", "--json").expect(0).json()[0]
        outcomes.add(newest["status"])
        if newest["status"] == "suspended":
            waiting = start_continuing(op, newest["run_id"]).finish().result()
            check(op, approve_and_go_on(op, waiting).expect("ok"))
        else:
            assert (op.queue(), amounts(op)) == ([], [])
        if code != -signal.SIGKILL:
            break
    assert outcomes >= {"failed", "suspended"}


@pytest.mark.slow
@every_point
def test_a_kill_while_deciding(op, first):
    waiting = detach(op, PROGRAM)
    for env in kill_points(op, first):
        words = "approvals", "approve", waiting.approvals[0]["request_id"]
        code = op.spawn(op.binary, *words, env=env).finish().code
        if op.queue():
            assert (go_on(op, waiting).status, code) == ("suspended", -signal.SIGKILL)
            decide(op, waiting)
        check(op, go_on(op, waiting).expect("ok"))
        if code != -signal.SIGKILL:
            break


@pytest.mark.slow
@every_point
def test_a_kill_while_continuing(op, first):
    waiting = detach(op, PROGRAM)
    decide(op, waiting)
    outcomes = []
    for env in kill_points(op, first):
        code = start_continuing(op, waiting.run_id, env=env).finish().code
        result = go_on(op, waiting)
        check(op, result)
        outcomes.append(result.status)
        if code != -signal.SIGKILL:
            break
    assert outcomes.count("ok") > max(len(outcomes) // 2, 5)


def test_processes_that_continue_one_run_at_once(op):
    for number in range(1, 6):
        waiting = detach(op, f"refund('O-1', {number})['amount']")
        early = [start_continuing(op, waiting.run_id, "--wait") for _ in range(2)]
        decide(op, waiting)
        late = [start_continuing(op, waiting.run_id) for _ in range(2)]
        assert [p.finish().result().expect("ok").value for p in early + late] == [number] * 4
    assert amounts(op) == [1, 2, 3, 4, 5]
    assert set(statuses(op)) == {"ok"}
