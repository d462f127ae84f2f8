"""The refund example pays once through every door, whether the bank or the program fails.

A door takes a program and its correction. It gives both results, and what a model was told of the
first, where there is a model.
"""

import json
import shutil
from contextlib import ExitStack

import pytest

from harness.bank import open_bank
from harness.driver import Driver
from harness.host import CHECKOUT
from harness.mcp_client import Client, digest
from harness.mcp_http import execute, result_of
from harness.model import ModelServer
from harness.operator import CRUN, DOCKER, GVISOR, Result, on
from harness.python import EMBEDDERS, FRAMEWORKS_PYTHON, start_python
from harness.service import serving
from harness.tools import REFUSE

EXAMPLE = CHECKOUT / "examples/refunds"
PROGRAM = (EXAMPLE / "program.py").read_text()
HAS_A_SLIP = PROGRAM.replace("order['customer']", "order['client']")


def example_settings(operator, bank):
    """The example's, but refunds go to the bank."""
    shutil.copytree(EXAMPLE, operator.folder, dirs_exist_ok=True)
    described = operator.command("tools", "--json", "--config=hatchway.yaml").expect(0).json()
    tools = {
        tool["name"]: {key: tool[key] for key in ("effect", "parameters")}
        | {"command": ["python3", "orders.py", tool["name"].partition("_")[0]]}
        for tool in described
    }
    small = {"amount": {"minimum": 0, "maximum": 100}}
    rules = [{"tool": "issue_refund", "when": small, "action": "allow"}]
    return {
        "tools": tools | {"issue_refund": bank.tool()},
        "approval": {"rules": rules, "handler": REFUSE},
        "sandbox": operator.backend.settings,
    }


def command_line(operator, settings, first, second):
    operator.configure(**settings)
    failed = operator.run(first)
    return failed, operator.run(second, "--resume", failed.run_id), None


def c_resume(operator, settings, first, second):
    with Driver(operator, **settings) as driver:
        failed = driver.run(first)
        return failed, driver.run(second, resume=failed.run_id), None


def c_session(operator, settings, *programs):
    with Driver(operator, **settings) as driver:
        driver.do("open")
        return *map(driver.step, programs), None


def ask(operator, settings, *programs, pattern="code-action"):
    with ModelServer(*(f"```python\n{program}```" for program in programs)) as model:
        operator.env |= model.env
        operator.configure(model=model.settings(), **settings)
        task = operator.command("ask", "Refund.", "--json", "--pattern", pattern).result()
    first, second = (Result(step["result"] | {"calls": step["calls"]}) for step in task.steps)
    second.status, second.unknown_calls = task.status, task.unknown_calls
    return first, second, model.requests[1].messages[-1]["content"]


def ask_in_steps(*arguments):
    return ask(*arguments, pattern="steps")


def over_mcp(replies):
    return *(Result(r["structuredContent"]) for r in replies), json.dumps(digest(replies[0]))


def mcp(operator, settings, *programs):
    """The client restarts its server in between."""
    operator.configure(**settings)
    replies = []
    for program in programs:
        client = Client(operator)
        replies.append(client.execute(program))
        client.close()
    return over_mcp(replies)


def http_mcp(operator, settings, *programs):
    with serving(operator, **settings) as service:
        ada = service.client("ada")
        return over_mcp([result_of(execute(ada, program)) for program in programs])


def http_conversation(operator, settings, *programs):
    with serving(operator, **settings) as service:
        ada = service.client("ada")
        return *(ada.run(program, conversation="ticket 7") for program in programs), None


def http_from_the_command_line(operator, settings, first, second):
    with serving(operator, **settings) as service:
        operator.env["HATCHWAY_TOKEN"] = service.client("ada").token
        run = "run", "-", "--json", "--server", service.stranger.address
        failed = operator.command(*run, stdin=first.encode()).result()
        again = operator.command(*run, "--resume", failed.run_id, stdin=second.encode())
        return failed, again.result(), None


DOORS = command_line, c_resume, c_session, ask, ask_in_steps, mcp
DOORS += http_mcp, http_conversation, http_from_the_command_line
each_door = pytest.mark.parametrize("door", DOORS, ids=lambda door: door.__name__)


def refunds(result):
    return [call["outcome"] for call in result.calls if call["tool"] == "issue_refund"]


def check_after_the_bank_failed(bank, first, second, told):
    assert bank.amounts == [42]
    assert (first.status, refunds(first)) == ("error", ["unknown"])
    assert (second.status, refunds(second)) == ("unresolved", ["denied", "denied"])
    assert [(c["tool"], c["call_id"]) for c in second.unknown_calls] == [
        ("issue_refund", *bank.keys)
    ]
    assert not told or "unknown" in told


def check_after_the_program_failed(bank, first, second, told):
    assert bank.amounts == [42]
    assert (first.status, refunds(first)) == ("error", ["ok"])
    assert (second.status, refunds(second)) == ("ok", ["replayed", "denied"])
    assert not told or all(word in told for word in ("issue_refund", "O-1", "42"))


@each_door
def test_the_bank_fails_after_it_has_paid(cli, door):
    with open_bank(500) as bank:
        settings = example_settings(cli, bank)
        check_after_the_bank_failed(bank, *door(cli, settings, PROGRAM, PROGRAM))
    assert cli.logged("reviews")[0]["earlier_call"]["outcome"] == "unknown"


@each_door
def test_the_program_fails_after_it_has_paid(cli, door):
    with open_bank() as bank:
        settings = example_settings(cli, bank)
        check_after_the_program_failed(bank, *door(cli, settings, HAS_A_SLIP, PROGRAM))


@on(DOCKER, GVISOR, CRUN)
@pytest.mark.slow
@pytest.mark.long
def test_python_and_its_adapters(hatchway):
    """In one process, since the frameworks are slow to import."""
    cases = [
        ((500,), PROGRAM, check_after_the_bank_failed),
        ((), HAS_A_SLIP, check_after_the_program_failed),
    ]
    orders, checks = [], []
    with ExitStack() as stack:
        for door in "resume", "session", "langchain", "smolagents":
            for statuses, first, check in cases:
                bank = stack.enter_context(open_bank(*statuses))
                settings = json.dumps(example_settings(hatchway, bank))
                path = hatchway.write(f"settings{len(orders)}.json", settings)
                orders.append([door, str(path), first, PROGRAM])
                checks.append((check, bank))
        process = start_python(hatchway, EMBEDDERS / "twice.py", python=FRAMEWORKS_PYTHON)
        answers = process.finish(json.dumps(orders).encode()).expect(0).json()
    for (check, bank), (first, second, told) in zip(checks, answers, strict=True):
        check(bank, Result(first), Result(second), told)
