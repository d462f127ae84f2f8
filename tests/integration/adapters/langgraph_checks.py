"""hatchway.langchain in a graph, beyond the contract. For the frameworks' Python."""

import asyncio
import contextlib
import functools
import os
import signal
import subprocess
import threading
import time
from types import SimpleNamespace
from typing import Annotated

from drivers.langgraph import Script
from langchain.agents import create_agent
from langchain.tools import InjectedState, InjectedStore, tool
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command, interrupt

from hatchway import NotFoundError, UsageError, current_call
from hatchway.langchain import HatchwayTool

done = []


def effects():
    """Those since the last look."""
    return [done.pop(0) for _ in range(len(done))]


@tool
def refund(amount: int) -> str:
    """Refund an amount."""
    done.append(amount)
    return f"refunded {amount}"


@tool
def ship(item: str) -> str:
    """Ship an item. It may not be edited."""
    done.append(item)
    return f"shipped {item}"


@tool
def book(city: str) -> str:
    """Book a flight, after asking by itself."""
    answer = interrupt(f"Book {city}?")
    done.append(city)
    return f"booked {city}, {answer}"


@tool
def look(
    messages: Annotated[list, InjectedState("messages")],
    store: Annotated[object, InjectedStore()],
    config: RunnableConfig,
) -> list:
    """Say what the graph has."""
    return [messages[0].type, store.get(("a",), "b").value, config["configurable"]["thread_id"]]


def new_tool(**settings):
    rules = {"refund": True, "ship": {"allowed_decisions": ["approve", "reject"]}, "look": False}
    return HatchwayTool([refund, ship, book, look], interrupt_on=rules, **settings)


class Thread:
    def __init__(self, graph, **options):
        self.graph = graph
        self.config = {"configurable": {"thread_id": os.urandom(8).hex(), "hatchway": options}}

    def give(self, given):
        state = self.graph.invoke(given, self.config)
        self.interrupts = state.get("__interrupt__", [])
        self.text = None if self.interrupts else state["messages"][-2].content
        return self

    def send(self, program):
        return self.give({"messages": [("user", program)]})

    def resume(self, answer):
        return self.give(Command(resume=answer))

    @property
    def asked(self):
        return [each["args"] for i in self.interrupts for each in i.value["action_requests"]]

    @property
    def own(self):
        return self.interrupts[0].value["hatchway"]


def agent_with(code, **keywords):
    return create_agent(Script(), [code], checkpointer=SAVER, **keywords)


def edit(name, **arguments):
    return {"decisions": [{"type": "edit", "edited_action": {"name": name, "args": arguments}}]}


def approve_in_the_queue(request_id):
    command = os.environ["HATCHWAY_PROGRAM"], "approvals", "approve", request_id
    subprocess.run(command, check=True, capture_output=True)


def check_what_tools_are_given(code):
    store = InMemoryStore()
    store.put(("a",), "b", {"c": 1})
    thread = Thread(agent_with(code, store=store))
    name = thread.config["configurable"]["thread_id"]
    assert "True" in thread.send(f"print(look() == ['human', {{'c': 1}}, {name!r}])").text
    assert "def look()" in code.description


def check_the_answers(code):
    thread = Thread(agent_with(code)).send("refund(900)")
    for wrong in "yes", {"decisions": []}, edit("ship", item="x"), edit("refund", amount="all"):
        assert thread.resume(wrong).asked == [{"amount": 900}], wrong
        assert thread.own["error"], wrong
    assert "refunded 90" in thread.resume(edit("refund", amount=90)).text
    assert thread.send("ship('tea')").resume(edit("ship", item="gin")).asked == [{"item": "tea"}]
    refusal = {"decisions": [{"type": "reject", "message": "out of stock"}]}
    assert "out of stock" in thread.resume(refusal).text
    assert effects() == [90]


def check_that_one_yes_approves_one_call(code):
    def awaiting(*arguments):
        return asyncio.run(in_memory.ainvoke(*arguments))

    graph = agent_with(code)
    in_memory = create_agent(Script(), [code], checkpointer=InMemorySaver())
    for invoke in graph.invoke, functools.partial(graph.invoke, durability="exit"), awaiting:
        thread = Thread(SimpleNamespace(invoke=invoke)).send("for _ in range(3): refund(5)")
        for _ in range(2):
            assert thread.resume(True).asked == [{"amount": 5}]
            assert thread.give(None).asked == [{"amount": 5}]
            assert effects() == [5]
        assert "ToolDenied" in thread.resume(False).text
        assert effects() == []


def check_two_programs_in_one_message(code):
    thread = Thread(agent_with(code)).send("refund(1)\n---\nrefund(2)")
    assert sorted(each["amount"] for each in thread.asked) == [1, 2]
    thread.resume(
        {
            i.id: asked["amount"] == 2
            for i, asked in zip(thread.interrupts, thread.asked, strict=True)
        }
    )
    assert (thread.asked, effects()) == ([], [2])


def check_a_tool_that_interrupts(code):
    thread = Thread(agent_with(code)).send("book('Oslo')")
    assert (thread.asked, effects()) == ([{"city": "Oslo"}], [])
    assert "booked Oslo, True" in thread.resume(True).text
    assert "ToolDenied" in thread.send("book('Rome')").resume(False).text
    assert effects() == ["Oslo"]


def check_a_subgraph(code):
    outer = StateGraph(MessagesState).add_node("clerk", create_agent(Script(), [code]))
    thread = Thread(outer.add_edge(START, "clerk").compile(SAVER)).send("refund(1); refund(2)")
    assert thread.resume(True).asked == [{"amount": 2}]
    assert thread.give(None).asked == [{"amount": 2}]
    assert "refunded 2" in thread.resume(True).text
    assert effects() == [1, 2]


def check_that_time_travel_pays_once(code):
    thread = Thread(agent_with(code)).send("refund(7)").resume(True)
    history = thread.graph.get_state_history(thread.config)
    before = next(state.config for state in history if state.next == ("tools",))
    for start in before, thread.graph.update_state(before, {"messages": []}):
        assert "refunded 7" in thread.graph.invoke(None, start)["messages"][-2].content
    assert effects() == [7]


def check_a_decision_from_the_queue(code):
    thread = Thread(agent_with(code)).send("refund(3)")
    approve_in_the_queue(thread.own["requests"][0]["request_id"])
    assert "refunded 3" in thread.give(None).text

    def on_event(event):
        if event.type == "approval":
            threading.Thread(target=approve_in_the_queue, args=[event.data["request_id"]]).start()

    waiting = Thread(agent_with(code), detach=False, on_event=on_event)
    assert "refunded 4" in waiting.send("refund(4)").text
    assert effects() == [3, 4]


def check_that_another_caller_cannot_resume(code):
    thread = Thread(agent_with(code), caller="ada").send("refund(6)")
    thread.config["configurable"]["hatchway"] = {"caller": "bob"}
    with contextlib.suppress(NotFoundError):
        raise AssertionError(thread.resume(True).text)
    assert effects() == []


def check_a_program_that_cannot_pause(code):
    thread = Thread(agent_with(code))
    thread.send("import threading; threading.Thread(target=threading.Event().wait).start()")
    assert "cannot wait" in thread.send("refund(8)").text
    assert "refunded 9" in thread.send("refund(9)").resume(True).text
    assert effects() == [9]


def check_that_a_handler_is_asked_instead(_):
    with new_tool(approval={"handler": lambda request: request.arguments["amount"] < 100}) as code:
        assert "ToolDenied" in Thread(agent_with(code)).send("refund(10); refund(100)").text
    assert effects() == [10]


def check_that_users_without_a_thread_share_no_results(_):
    with HatchwayTool([refund]) as code:
        agent = create_agent(Script(), [code])
        failed = agent.invoke({"messages": [("user", "refund(1); 1 / 0")]})
        agent.invoke({"messages": [("user", "refund(1)")]})
        assert effects() == [1, 1]
        agent.invoke({"messages": [*failed["messages"], ("user", "refund(1)")]})
        assert effects() == []
        for user, program in ("ada", "refund(2); 1 / 0"), ("bob", "refund(2)"):
            code.invoke({"code": program}, {"configurable": {"user": user}})
        assert effects() == [2, 2]
        code.invoke({"code": "refund(2)"}, {"configurable": {"user": "ada"}})
        assert effects() == []


def check_that_ctrl_c_cancels_the_run(_):
    pressed = threading.Event()

    def press_ctrl_c() -> None:
        if not pressed.is_set():
            pressed.set()
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        deadline = time.monotonic() + 60
        while not current_call().cancelled and time.monotonic() < deadline:
            time.sleep(0.01)

    program = "try: press_ctrl_c()\nfinally: refund(1)"
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts without it
    with HatchwayTool([refund, press_ctrl_c]) as code:
        for message in program, f"{program}\n---\n{program}":
            thread = Thread(agent_with(code))
            pressed.clear()
            with contextlib.suppress(KeyboardInterrupt):
                raise AssertionError(thread.send(message).text)
            assert effects() == []
            assert "refunded 2" in thread.send("refund(2)").text
            assert effects() == [2]


def check_that_another_ctrl_c_leaves_workers_alone(_):
    with HatchwayTool([refund]) as code:
        worker = threading.Thread(target=Thread(agent_with(code)).send, args=["refund(3)"])
        try:
            raise KeyboardInterrupt
        except KeyboardInterrupt:
            worker.start()
            worker.join()
    assert effects() == [3]


def check_that_a_misspelt_rule_is_an_error(_):
    for rules in {"refnud": True}, {"refund": {"allowed_decisions": []}}, {"refund": None}:
        with contextlib.suppress(UsageError):
            raise AssertionError(HatchwayTool([refund], interrupt_on=rules))


with SqliteSaver.from_conn_string("checkpoints.db") as SAVER, new_tool() as shared:
    for check in [each for name, each in globals().items() if name.startswith("check_")]:
        check(shared)
print("all checked")
