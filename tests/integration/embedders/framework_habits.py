"""What users of smolagents and LangChain count on. An argument is a managed agent's seconds."""

import asyncio
import concurrent.futures
import sys
import threading
import time

import smolagents
from smolagents.local_python_executor import InterpreterError, LocalPythonExecutor

from hatchway import BusyError, ClosedError, Hatchway, UsageError, tool
from hatchway.langchain import HatchwayTool
from hatchway.smolagents import HatchwayExecutor

STEPS = [
    "r = lookup('a')",
    "é = 'é'; a = b = lookup(é)  # a comment",
    "x, y = lookup('b'), 2",
    "n: int = 3",
    "n += 4",
    "n",
    "d = {'k': 1}\nd['k'] += 1",
    "d[lookup('c')['key']] = (\n    5\n)",
    "if n > 100:\n    r = 'big'\nelif n > 1:\n    r = lookup('d')\n    print(r)\nelse: r = 0",
    "for key in 'ef':\n    if key: lookup(key)",
    "while n:\n    n -= 1",
    "try:\n    r = lookup('g')\nexcept Exception:\n    pass",
    "r = None",
    "import math",
    "r = sqrt(16) + floor(2.5)",
    "r = {1, 2}",
    "r = {1: 'a'}",
    "r = float('nan')",
    "[1, {2: 3}]",
    "import datetime\nfinal_answer([datetime.date(2030, 1, 2), b'\\0'])",
    "r = 1\r\nr = 2\r\n",
    "def done():\n    final_answer(answer=[n])\nr = 1",
    "done()",
    "r = final_answer('x')",
]


def raised(kind, action, *arguments, **keywords):
    try:
        action(*arguments, **keywords)
    except kind as error:
        return str(error)
    raise AssertionError(f"{kind.__name__} was not raised")


def check_steps_against_the_local_executor():
    looked_up = []

    @smolagents.tool
    def lookup(key: str) -> dict:
        """Look up.

        Args:
            key: What.
        """
        looked_up.append(key)
        return {"key": key}

    def take(executor, code):
        looked_up.clear()
        output = executor(code)
        return str(output.output), output.logs, output.is_final_answer, list(looked_up)

    local = LocalPythonExecutor([])
    with HatchwayExecutor() as ours:
        for executor in local, ours:
            executor.send_tools({"lookup": lookup, "final_answer": smolagents.FinalAnswerTool()})
        for code in STEPS:
            assert take(ours, code) == take(local, code), code

        future = '"""Text."""\nfrom __future__ import (\n  annotations)\ndef f(x: Missing): ...\n'
        assert ours(future + "r = f.__annotations__").output == {"x": "Missing"}
        assert "map" in ours("r = map(lookup, 'ab')").output
        assert len(ours("r = list(range(3_000_000))").output) <= 20_000
        for code in future + "r = 1 / 0", "\n\n\n\nn += 1 / 0", "\n\n\n\nr = = 1":
            traceback = raised(InterpreterError, ours, code)
            assert "line 5" in traceback, traceback
            assert code.splitlines()[-1] + "\n" in traceback, traceback
            assert "_out" not in traceback, traceback
        assert ours("%matplotlib inline\nr = await lookup('a')").output == {"key": "a"}
        assert ours("from tools import final_answer\nfinal_answer([1, 2])").output == [1, 2]
        assert "NUL" in raised(InterpreterError, ours, "'\0'")


def check_that_a_saved_agent_is_never_loaded_as_local():
    def agent(name, **options):
        model = smolagents.InferenceClientModel("some/model", token="none")
        options |= {"name": name, "description": "Helps.", "verbosity_level": -1}
        return smolagents.CodeAgent([], model, **options)

    load = smolagents.CodeAgent.from_dict
    ours = agent("ours", executor=HatchwayExecutor())
    for saved in ours.to_dict(), agent("top", managed_agents=[ours]).to_dict():
        assert "HatchwayExecutor" in raised(ValueError, load, saved)
    executor = HatchwayExecutor()
    assert load(ours.to_dict(), executor=executor).python_executor is executor
    assert isinstance(load(agent("plain").to_dict()).python_executor, LocalPythonExecutor)
    shared = load(saved, executor=executor)
    assert "of its own" in raised(UsageError, shared.run, "Delegate.")


def check_a_slow_managed_agent(seconds):
    class Slow(smolagents.Model):
        def generate(self, messages, **_):
            time.sleep(seconds)
            return smolagents.ChatMessage("assistant", "<code>\nfinal_answer('seven')\n</code>")

    options = {"name": "helper", "description": "Helps.", "verbosity_level": -1}
    with (
        smolagents.CodeAgent([], Slow(), executor=HatchwayExecutor(), **options) as helper,
        HatchwayExecutor() as executor,
    ):
        executor.send_tools({"helper": helper})
        executor("def ask(): return helper(task='Count.')")
        assert "seven" in executor("ask()").output


def wait_for_expiry(hw):
    while hw.status()["sessions"]:
        time.sleep(0.05)


def check_that_smolagents_goes_on_after_idling():
    with HatchwayExecutor(sessions={"idle_timeout": "1s"}) as executor:
        executor.send_variables({"given": 1})
        executor("made = 2")
        wait_for_expiry(executor._hatchway)
        output = executor("given, 'made' in globals()")
        assert (output.output, "gone" in output.logs) == ([1, False], True)


def request(code, thread):
    call = {"type": "tool_call", "id": "1", "name": "execute_code", "args": {"code": code}}
    return call, {"configurable": {"thread_id": thread}}


def check_that_langchain_queues_and_keeps_threads_apart():
    entered, release = threading.Event(), threading.Event()

    def hold() -> None:
        entered.set()
        release.wait()

    def again() -> str:
        return raised(BusyError, value, "1", "a")

    def value(code, thread):
        reply = runner.invoke(*request(code, thread))
        assert reply.artifact["status"] == "ok", reply.content
        return reply.artifact["value"]

    async def in_order():
        codes = ["seen = []", *(f"seen.append({n})" for n in range(5))]
        held = asyncio.create_task(runner.ainvoke(*request("hold()", "a")))
        await asyncio.to_thread(entered.wait)
        tasks = []
        for code in codes:
            tasks.append(asyncio.create_task(runner._arun(code, request(code, "a")[1])))
            await asyncio.sleep(0)
        tasks.pop(3).cancel()
        assert await asyncio.to_thread(value, "'other threads go on'", "b")
        release.set()
        await asyncio.gather(held, *tasks)

    with Hatchway([hold, again, tool(str.upper, name="hidden", parameters={})]) as hw:
        session = hw.session(caller="ada", tools=["hold", "again"])
        session.run("count = 0")
        with HatchwayTool(session) as runner, concurrent.futures.ThreadPoolExecutor(6) as pool:
            assert "hidden" not in runner.description
            counts = pool.map(value, ["count += 1; count"] * 6, "a" * 6)
            assert sorted(counts) == [1, 2, 3, 4, 5, 6]
            names = "[name in globals() for name in ('count', 'hold', 'hidden')]"
            assert value(names, "b") == value(names, None) == [False, True, False]
            asyncio.run(in_order())
            assert value("seen", "a") == [0, 1, 3, 4]
            assert value("again()", "a")
        assert hw.status()["sessions"] == 0
        raised(ClosedError, value, "1", "c")


def check_that_langchain_reopens_sessions():
    paid = []

    def pay(order: str) -> None:
        paid.append(order)

    def say(code, thread):
        return runner.invoke(*request(code, thread)).content

    with Hatchway([pay], sessions={"idle_timeout": "1s"}) as hw:
        runner = HatchwayTool(hw.session())
        assert "finished" in say("x = 1; pay('O-1'); 1 / 0", "a")
        say("x = 1", "b")
        wait_for_expiry(hw)
        for thread, code in ("a", "pay('O-1')"), ("b", ""):
            told = say(f"{code}\n'x' in globals()", thread)
            assert "variables" in told, told
            assert "false" in told, told
            assert "variables" not in say("1", thread)
        assert paid == ["O-1"]

    with Hatchway(sessions={"max": 2}) as hw:
        runner = HatchwayTool(hw.session())
        say("x = 'kept'", "first")
        with concurrent.futures.ThreadPoolExecutor(3) as pool:
            assert list(pool.map(say, ["x = 1; x"] * 3, "abc")) == ["Value: 1"] * 3
        say("1", "d")
        assert "variables" in say("1", "a")
        assert say("x", "first") == 'Value: "kept"'


if sys.argv[1:]:
    check_a_slow_managed_agent(float(sys.argv[1]))
else:
    check_steps_against_the_local_executor()
    check_that_a_saved_agent_is_never_loaded_as_local()
    check_a_slow_managed_agent(0)
    check_that_smolagents_goes_on_after_idling()
    check_that_langchain_queues_and_keeps_threads_apart()
    check_that_langchain_reopens_sessions()
print("all checked")
