"""Where suspended runs meet resolutions, reloads, pauses, restores and ordinary Python."""

import json
import random
import signal

import pytest

from harness.host import wait_until
from harness.service import receive, serving
from harness.suspended import (
    RULES,
    TOOLS,
    amounts,
    approve_and_go_on,
    decide,
    detach,
    go_on,
    settings,
    start_continuing,
    wait_for_suspension,
)
from harness.tools import shell

PAY = "refund('O-1', 5)"
SEND = "send(to='ada')"
ATTEMPT = f"try:\n    {SEND}\nexcept ToolError:\n    pass\n"


@pytest.fixture
def op(cli):
    """Its tool `send` needs no approval, and ends as the file `ending` says."""
    tools = TOOLS | {"send": shell("cat >> sent.log; . ./ending", effect="write")}
    cli.configure(**settings({"rules": [*RULES, {"tool": "send", "action": "allow"}]}, tools=tools))
    cli.write("ending", "kill -9 $$")
    return cli


def test_a_waiting_run_goes_on_in_a_sandbox_of_the_reloaded_settings(cli):
    with serving(cli, **settings({"suspend_after": "0s"})) as service:
        waiting = service.operator.send("POST", "/v1/runs", {"code": PAY})
        wait_for_suspension(cli)
        changed = json.loads((cli.folder / "settings.json").read_text())
        changed["sandbox"]["pids"] = 77
        cli.write("settings.json", json.dumps(changed))
        service.process.send_signal(signal.SIGHUP)
        wait_until(lambda: service.log("reloaded"), "the reload")
        service.operator.decide(service.operator.approval(), approved=True).expect(200)
        assert receive(waiting).result().expect("ok").protections["pids"] == 77


@pytest.mark.parametrize("between", ["", PAY])
def test_a_call_that_was_resolved_as_made_is_not_made_again(op, between):
    first = detach(op, f"{ATTEMPT}{between}\n{SEND}")
    op.command("calls", "resolve", first.calls[0]["call_id"], "--happened").expect(0)
    result = approve_and_go_on(op, first).expect("ok")
    assert (result.outcomes[-1], len(op.logged("sent"))) == ("replayed", 1)


def test_a_retry_that_a_killed_continuation_made_is_not_made_again(op):
    op.write("ending", "exit 1")
    first = detach(op, f"{ATTEMPT}{PAY}; {SEND}; send(to='bob')")
    decide(op, first)
    op.write("ending", "! grep -q bob sent.log || { touch paused; sleep 60; }")
    process = start_continuing(op, first.run_id)
    op.wait_for_file("paused", process)
    process.kill()
    process.wait()

    (call,) = op.command("calls", "list", "--outcome=unknown", "--json").expect(0).json()
    op.command("calls", "resolve", call["call_id"], "--happened").expect(0)
    op.write("ending", "")
    assert go_on(op, first).expect("ok").outcomes == ["error", *["replayed"] * 3]
    assert ([sent["to"] for sent in op.logged("sent")], amounts(op)) == (["ada", "ada", "bob"], [5])


def test_an_approved_retry_runs_once_its_first_try_is_known_not_to_have_happened(op):
    first = detach(op, ATTEMPT + SEND)
    op.write("ending", "")
    op.command("calls", "resolve", first.calls[0]["call_id"], "--did-not-happen").expect(0)
    assert approve_and_go_on(op, first).expect("ok").outcomes == ["unknown", "ok"]


def test_a_pause_of_one_of_its_tools_holds_a_plan_back(op):
    op.run(f"note(1); {PAY}", "--plan=plan.json").expect("ok")
    first = op.command("apply", "plan.json", "--detach", "--json").result().expect("suspended")
    op.command("pause", "--tool=refund").expect(0)
    approve_and_go_on(op, first).expect("suspended")
    op.command("unpause").expect(0)
    go_on(op, first).expect("ok")
    assert (amounts(op), len(op.logged("notes"))) == ([5], 1)


def test_after_a_restore_a_run_does_not_take_its_own_call_for_an_earlier_one(cli):
    with serving(cli, **settings()) as service:
        program = f"note(1); {PAY}; note(1)"
        first = service.operator.run(program, conversation="c", detach=True).expect("suspended")
        service.operator.run("note(2)").expect("ok")
    cli.command("backup", "state.bak").expect(0)
    cli.command("restore", "state.bak").expect(0)
    cli.command("unpause").expect(0)
    second = approve_and_go_on(cli, first).expect("suspended")
    assert approve_and_go_on(cli, second).expect("ok").outcomes == ["ok"] * 3


def test_inputs_are_listed_in_the_same_order_the_second_time(cli):
    names = "k", "d/z", "a", "d.txt", "zz", "d/a", "b", "d/m"
    inputs = [{"name": name, "base64": "eA=="} for name in names]
    with serving(cli, **settings()) as service:
        program = "import os; refund(repr(list(os.walk('input'))), 5)"
        first = service.operator.run(program, inputs=inputs, detach=True).expect("suspended")
        decide(cli, first)
        service.operator.finish(first.run_id).expect("ok")


def test_a_long_line_of_threads_can_still_call(op):
    program = """
        import threading, time
        done = threading.Event()

        def step(left):
            [time.time() for _ in range(5)]
            threading.Thread(target=step, args=[left - 1]).start() if left else done.set()

        step(1000)
        done.wait()
        note(1)
    """
    op.run(program).expect("ok")


def test_rows_that_each_have_a_time_are_the_same_the_second_time(op):
    program = """
        import datetime, time
        rows = [datetime.datetime.now() for _ in range(10000)]
        for _ in range(100000):
            time.time()
        refund(f"{hash(tuple(rows))} {time.time()}", 5)
    """
    approve_and_go_on(op, detach(op, program)).expect("ok")


IN_ANY_ORDER = f"""
import asyncio, concurrent.futures, os, random, time, uuid

def delay():
    return os.getrandom(1)[0] / 8000

def values():
    return [str(uuid.uuid4()), time.time(), random.random(), random.randrange(2**60)]

async def in_task(n):
    await asyncio.sleep(delay())
    await asyncio.to_thread(note, [n, *values()])

async def main():
    await asyncio.gather(*map(in_task, range(6)))

def in_thread(n):
    time.sleep(delay())
    note([n, *values()])

asyncio.run(main())
list(concurrent.futures.ThreadPoolExecutor(6).map(in_thread, range(6)))
{PAY}
"""


def test_tasks_and_threads_draw_the_same_values_in_any_order(op):
    approve_and_go_on(op, detach(op, IN_ANY_ORDER)).expect("ok")
    drawn = [value for note in op.logged("notes") for value in note["value"][1:]]
    assert len(drawn) == len(set(drawn)) == 12 * 4


def test_a_generator_that_the_program_has_set_is_shared_and_forks_differ(op):
    program = """
        import asyncio, multiprocessing, pickle, random, threading, uuid
        from concurrent.futures import ThreadPoolExecutor

        async def fork():
            queue = multiprocessing.SimpleQueue()
            for _ in range(2):
                draw = lambda: queue.put([random.random(), uuid.uuid4()])
                multiprocessing.Process(target=draw).start()
            return len({*queue.get(), *queue.get()})

        def again():
            state = random.getstate()
            first = random.random()
            random.setstate(state)
            return first == random.random()

        distinct, pool = asyncio.run(fork()), ThreadPoolExecutor()
        repeats = pool.submit(again).result()
        random.seed(42)
        pickle.dumps([random.random, random.seed, random.choice, threading.Thread.start])
        [distinct, repeats, pool.submit(random.random).result()]
    """
    assert op.value_of(program) == [4, True, random.Random(42).random()]


def test_a_call_made_after_a_killed_continuation_can_be_resolved(op):
    program = f"{PAY}; {SEND}; send(to='bob')"
    first = detach(op, program)
    decide(op, first)
    op.write("ending", "touch paused; sleep 60")
    killed = start_continuing(op, first.run_id)
    op.wait_for_file("paused", killed)
    killed.kill()
    killed.finish()
    op.write("ending", "kill -9 $$")
    op.command("calls", "resolve", f"{first.run_id}-2", "--happened").expect(0)
    (unknown,) = go_on(op, first).expect("error").unknown_calls
    assert unknown["call_id"].endswith(".1")
    op.command("calls", "resolve", unknown["call_id"], "--happened").expect(0)
    assert op.run(program, "--resume", first.run_id).outcomes == ["replayed"] * 3
    assert (amounts(op), op.logged("sent")) == ([5], [{"to": "ada"}, {"to": "bob"}])
    op.command("gc").expect(0)
