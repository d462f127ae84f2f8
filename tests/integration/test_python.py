"""The Python package with real sandboxes."""

import asyncio
import contextvars
import json
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.host import PATIENCE, wait_until
from harness.mcp_servers import scripted, scripted_over_http
from harness.python import EMBEDDERS, start_python
from hatchway import (
    Approval,
    BusyError,
    Cancel,
    ClosedError,
    Decision,
    Hatchway,
    ModelReply,
    RunError,
    ToolError,
    UsageError,
    current_call,
    tool,
)

USER = contextvars.ContextVar("user")
ATTEMPT = """
def attempt(function, *arguments):
    try:
        return function(*arguments)
    except ToolError as error:
        return f"{error.outcome}: {error}"
"""


@pytest.fixture(autouse=True)
def _as_the_operator(cli, monkeypatch):
    for name, value in cli.env.items():
        monkeypatch.setenv(name, value)


def test_tools_and_results_in_words_for_a_model():
    def look(order: str) -> dict:
        """One order."""

    def pay(amount: float) -> None: ...

    with Hatchway([look, pay], approval={"rules": [{"tool": "pay", "action": "deny"}]}) as hw:
        functions = {}
        exec(hw.describe(), functions)
        assert (functions["look"].__doc__, "pay" in functions) == ("One order.", True)
        session = hw.session(tools=["pay"])
        assert session.describe() == hw.describe(tools=["pay"]) != hw.describe()
        assert hw.describe(tools=[]) == ""
        for runner, names in (hw, ["nope"]), (hw, "pay"), (session, ["look"]):
            with pytest.raises(UsageError, match="tools: "):
                runner.describe(tools=names)

        result = session.run(
            f"""{ATTEMPT}
for amount in range(30):
    attempt(pay, amount)
print("start", "x" * 500_000, "end")
open("report.txt", "w").write("private")
[{{"id": n, "city": "Oslo"}} for n in range(12_345)]
"""
        )
        text = result.for_model()
        for part in "start", "end", "12345 rows", '"id":12344', "pay: denied", "report.txt":
            assert part in text
        assert len(result.for_model(max_bytes=1000)) < 5000 < len(text) < 25_000
        with pytest.raises(UsageError, match="max_bytes"):
            result.for_model(max_bytes=0)
        assert "ZeroDivisionError" in session.run("1 / 0").for_model()


def test_tools_values_files_and_events(caplog):
    def echo(value):
        return value

    async def whoami():
        call = current_call()
        return [USER.get(), call.caller, call.context, call.call_id]

    def blocked_signals():
        return subprocess.check_output(["grep", "SigBlk", "/proc/self/status"], text=True).split()[
            1
        ]

    def fail(how: str):
        raise {"plain": ToolError("no\0 such é"), "key": KeyError("k"), "exit": SystemExit(3)}[how]

    def opaque():
        return object()

    code = f"""{ATTEMPT}
print("é" * 50_000)
open("out.bin", "wb").write(open("input/in.bin", "rb").read()[::-1])
failures = [attempt(fail, how) for how in ("plain", "key", "exit")]
attempt(opaque)
[whoami(), echo(exact), blocked_signals(), failures]"""
    exact, events = [7**20000, 1.0, 0.1 + 0.2, 1e22, "a\0😀", {"": None}], []
    USER.set("grace")
    with Hatchway([echo, whoami, blocked_signals, fail, opaque]) as hw:
        result = hw.run(
            code,
            caller="ada",
            context={"tenant": 7},
            vars={"exact": exact},
            inputs={"in.bin": b"\0\xff"},
            on_event=events.append,
        )

    assert (result.status, result.unknown_calls[0].tool) == ("unresolved", "opaque")
    identity, echoed, blocked, failures = result.value
    assert identity == ["grace", "ada", {"tenant": 7}, result.calls[4].call_id]
    assert echoed == exact
    assert list(map(type, echoed)) == list(map(type, exact))
    assert int(blocked, 16) == 0
    for failure, words in zip(
        failures, ["no\\0 such é", "KeyError: 'k'", "SystemExit: 3"], strict=True
    ):
        assert failure.startswith("error: ")
        assert failure.endswith(words)
    assert result.calls[3].outcome == "unknown"
    assert "type object" in result.calls[3].reason
    assert "the result of opaque" in caplog.text
    assert [(f.path, f.size, f.data) for f in result.files] == [("out.bin", 2, b"\xff\0")]
    assert "".join(event.text for event in events) == result.stdout == "é" * 50_000 + "\n"
    called = [event.data["tool"] for event in events if event.type == "call"]
    assert called == [call.tool for call in result.calls]


def test_only_a_clear_yes_approves(caplog):
    paid = []

    @tool(effect="irreversible")
    def pay(case: int):
        paid.append(case)

    answers = [
        True,
        Decision(True, modified_arguments={"case": 100}, reviewer_id="ada"),
        Decision(False, "too much"),
        Decision("false"),
        "yes",
        None,
    ]
    with Hatchway([pay], approval=Approval(handler=lambda r: answers[r.arguments["case"]])) as hw:
        result = hw.run(f"{ATTEMPT}\n[attempt(pay, case) for case in range(7)]")
    assert paid == [0, 100]
    assert [call.outcome for call in result.calls] == ["ok"] * 2 + ["denied"] * 5
    assert result.calls[1].reviewer_id == "ada"
    assert "too much" in result.value[2]
    assert "IndexError" in caplog.text


def test_a_stuck_tool_holds_up_neither_its_timeout_nor_a_cancel_nor_close():
    entered, release, calls = threading.Semaphore(0), threading.Event(), []

    def stuck(number: int = 0):
        calls.append(current_call())
        entered.release()
        release.wait()

    tools = [tool(stuck, effect="read"), tool(stuck, name="brief", timeout=0.1)]
    hw, cancel = Hatchway(tools), Cancel()
    with ThreadPoolExecutor() as threads, hw:
        session = hw.session()
        timed_out = session.run("x = 1\nbrief()")
        assert entered.acquire(timeout=PATIENCE)
        assert (timed_out.calls[0].outcome, calls[0].cancelled) == ("unknown", True)
        with pytest.raises(RunError, match="error: ToolError"):
            timed_out.raise_for_status()

        step = threads.submit(session.run, "stuck(1)", cancel=cancel)
        assert entered.acquire(timeout=PATIENCE)
        with pytest.raises(BusyError):
            session.run("1")
        cancel.trigger()
        assert step.result(PATIENCE).status == "cancelled"

        step = threads.submit(session.run, "stuck(2)")
        assert entered.acquire(timeout=PATIENCE)
        hw.close()
        assert step.result(PATIENCE).status == "cancelled"
    release.set()
    for closed in hw, session:
        with pytest.raises(ClosedError):
            closed.run("1")
        closed.close()


def test_coroutines_run_on_the_callers_loop_and_end_with_its_task(cli):
    async def main():
        loop, loops = asyncio.get_running_loop(), []
        waiting, interrupted = asyncio.Event(), asyncio.Event()

        async def review(request):
            loops.append(asyncio.get_running_loop())
            return USER.get() == request.caller

        async def user():
            loops.append(asyncio.get_running_loop())
            return USER.get()

        async def forever():
            waiting.set()
            try:
                await asyncio.Future()
            finally:
                interrupted.set()

        def on_event(event):
            loops.append(asyncio.get_running_loop())

        async def as_user(name):
            USER.set(name)
            return (await hw.arun("user()", caller=name, on_event=on_event)).value

        approval = Approval(tools=["user"], handler=review)
        brief, journal = tool(forever, name="brief", timeout=0.1), cli.home / "state/journal.jsonl"
        async with Hatchway([user, forever, brief], approval=approval) as hw:
            assert await asyncio.gather(as_user("ada"), as_user("alan")) == ["ada", "alan"]
            assert len(loops) > 4
            assert set(loops) == {loop}

            task = asyncio.create_task(hw.arun("forever()"))
            await waiting.wait()
            task.cancel()
            with pytest.raises(asyncio.CancelledError):
                await task
            assert cli.leftovers() == []
            await interrupted.wait()

            # A call that times out while the loop is blocked must not start afterwards.
            waiting.clear()
            before = journal.read_text().count('"unknown"')
            task = asyncio.create_task(hw.arun("brief()"))
            await asyncio.sleep(0)
            wait_until(lambda: journal.read_text().count('"unknown"') > before, "its timeout")
            assert (await task).calls[0].outcome == "unknown"
            assert not waiting.is_set()

    asyncio.run(asyncio.wait_for(main(), PATIENCE))


def test_a_callback_reports_its_usage():
    parts = {"cached_tokens": 60, "cache_write_tokens": 10, "reasoning_tokens": 5}
    prices = {"callback": {"input": 2, "output": 10, "cached": 0.5}}
    reply = ModelReply("final_answer(1)", 100, 20, **parts)
    with Hatchway(model={"handler": lambda _: reply, "prices": prices}) as hw:
        usage = hw.ask("Count.").usage
    assert [usage["tokens"][name.removesuffix("_tokens")] for name in parts] == [60, 10, 5]
    assert usage["cost"] == 0.00031


def test_ask_plan_and_apply():
    paid, seen, reviews = [], [], []
    replies = ["```python\n1\n```", ModelReply("```python\npay(5)\n2\n```", 10, 3)]

    def pay(amount: int):
        paid.append(amount)

    def model(request):
        seen.append(request.messages[-1]["content"])
        return replies.pop(0)

    def review(request):
        reviews.append((request.kind, [call["arguments"] for call in request.calls]))
        return True

    with Hatchway([pay], model=model, approval={"handler": review}) as hw:
        asked = hw.ask("Pay 5.", plan=True, check_answer=lambda n: n == 2 or "it must be even")
        assert (asked.value, asked.usage["turns"], paid) == (2, 2, [])
        assert "it must be even" in seen[1]
        assert hw.apply(json.loads(json.dumps(asked.plan))).value["applied"] == 1
        assert (paid, reviews) == ([5], [("plan", [{"amount": 5}])])

        failed = hw.ask("Again.")
        assert failed.status == "failed"
        assert "IndexError" in failed.error.message
        with pytest.raises(UsageError, match="no plan"):
            hw.apply(failed)


def test_mcp_servers_and_http_tools_pass_the_same_reviewer(cli):
    asked = []

    def review(request):
        asked.append(request.tool)
        return request.tool == "s.act"

    with (
        scripted_over_http(cli.folder) as remote,
        Hatchway(
            {"fetch": {"http": {"url": remote.url}, "effect": "read"}, "one": lambda: 1},
            mcp_servers={"s": scripted() | {"cwd": cli.folder}, "far": {"url": remote.url}},
            approval=Approval(handler=review),
        ) as hw,
    ):
        assert {"fetch", "one", "s.act", "far.echo"} <= {each.name for each in hw.tools()}
        result = hw.run(f"{ATTEMPT}\n[s_act(n=one()), attempt(far_act), attempt(fetch)]")
    assert result.value[0] == {"tool": "act", "n": 1}
    assert result.value[1].startswith("denied: ")
    assert result.value[2] == "error: fetch: HTTP 405"
    assert asked == ["s.act", "far.act"]


def test_ctrl_c_ends_the_wait_for_a_list_of_tools(cli):
    servers = {"s": scripted(wait_for="never") | {"start_timeout": "10m"}}
    code = f"import hatchway; hatchway.Hatchway(mcp_servers={servers}).tools()"
    process = start_python(cli, "-c", code)
    cli.wait_for_file("mcp.started", process)
    process.send_signal(signal.SIGINT)
    assert "KeyboardInterrupt" in process.finish().stderr


def test_fork_then_ctrl_c_then_an_exit_without_close(cli):
    process = start_python(cli, EMBEDDERS / "careless.py")
    cli.wait_for_file("stuck", process)
    process.send_signal(signal.SIGINT)
    finished = process.finish().expect(0)
    assert finished.stderr == ""
    child, anew, *parent = finished.stdout.splitlines()
    assert "after the fork" in child
    assert (anew, parent) == ("2", ["interrupted", "42"])
