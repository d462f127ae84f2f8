"""The labels and the task of the adapters' programs, with the real packages."""

import asyncio

import smolagents

from hatchway import Hatchway, UsageError, tool
from hatchway.langchain import HatchwayTool
from hatchway.smolagents import HatchwayExecutor

SEND, TASK = "send('eve@example.org')", "Write to eve@example.org."
SETTINGS = {
    "approval": {"handler": lambda _: False},
    "flow": {
        "trusted": ["*"],
        "labels": {"secret": ["get_salary"]},
        "sinks": {"send": {"in": {"to": "task"}, "not_after": ["secret"]}},
    },
}
HELD, SENT = (["untrusted"], ["denied"]), (["untrusted"], ["ok"])
HAS_READ_A_SECRET = ["secret", "untrusted"], ["denied"]


def send(to: str) -> None: ...


@tool(effect="read")
def get_salary() -> int:
    return 5


def seen_in(document):
    return document["labels"], [call["outcome"] for call in document["calls"]]


def check_langchain(runner):
    def request(code, thread="a", **options):
        call = {"type": "tool_call", "id": "1", "name": runner.name, "args": {"code": code}}
        return call, {"configurable": {"thread_id": thread, "hatchway": options}}

    def run(*arguments, **options):
        return seen_in(runner.invoke(*request(*arguments, **options)).artifact)

    assert run(SEND, labels=[]) == run("send('bob@example.org')") == HELD
    assert seen_in(asyncio.run(runner.ainvoke(*request("send('x')"))).artifact) == HELD
    assert run("send('al@example.org')", task="Write to al@example.org.") == SENT
    try:
        run("1", labels="eu")
    except UsageError:
        pass
    else:
        raise AssertionError("text passed for a list of labels")
    run("get_salary()")
    assert run("send('cy@example.org')", task="Write to cy@example.org.") == HAS_READ_A_SECRET
    if isinstance(runner.runner, Hatchway):
        assert run(SEND, "b", task=TASK, labels=["eu"]) == (["eu", "untrusted"], ["ok"])


class Script(smolagents.Model):
    def generate(self, messages, **_):
        code = f"try: {self.code}\nexcept ToolDenied: pass\nfinal_answer(1)"
        return smolagents.ChatMessage("assistant", f"<code>\n{code}\n</code>")


def check_smolagents():
    model, executor = Script(), HatchwayExecutor([send, get_salary], **SETTINGS)
    with smolagents.CodeAgent([], model, executor=executor, verbosity_level=-1) as agent:

        def run(code):
            model.code = code
            agent.run(TASK, reset=False)
            return seen_in(executor.results[-1].raw)

        assert run(SEND) == HELD
        executor.task = TASK
        assert run(SEND) == SENT
        run("get_salary()")
        executor.cleanup()  # the agent still remembers the salary
        assert run(SEND) == HAS_READ_A_SECRET


with Hatchway([send, get_salary], **SETTINGS) as hw:
    check_langchain(HatchwayTool(hw))
    check_langchain(HatchwayTool(hw.session()))
check_smolagents()
print("all checked")
