"""The layer under every adapter, and what it needs of the library, with no framework."""

import asyncio
import concurrent.futures
import dataclasses
from datetime import UTC, datetime, timedelta

import pytest

from hatchway import (
    Cancel,
    Hatchway,
    NeedsApproval,
    NotFoundError,
    UsageError,
    current_call,
    tool,
)
from hatchway._code_tool import CodeTool, Invocation, Pause, halt
from hatchway._tools import implement

QUEUE = {"handler": "queue", "timeout": "2d"}


@pytest.fixture(autouse=True)
def _as_the_operator(cli, monkeypatch):
    for name, value in cli.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(cli.folder)


class Bank:
    def __init__(self):
        self.done = []
        self.tools = [self.note, tool(self.pay, effect="irreversible")]

    def note(self, text: str) -> None:
        self.done.append(text)

    def pay(self, amount: int) -> int:
        self.done.append(amount)
        return amount


@pytest.fixture
def bank():
    return Bank()


def answering(invocation, pause, answer=True):
    answers = {request.request_id: answer for request in pause.requests}
    return dataclasses.replace(invocation, answers=answers, run_id=pause.run_id)


def test_a_key_runs_one_program_once(bank):
    with Hatchway(bank.tools) as hw, Hatchway(bank.tools) as other:
        with concurrent.futures.ThreadPoolExecutor(4) as pool:
            results = pool.map(lambda h: h.run("note('a')", idempotency_key="k"), [hw, other] * 2)
        assert len({(result.run_id, result.status) for result in results}) == 1
        for change in {"code": "1"}, {"caller": "bob"}, {"context": {"a": 1}}, {"vars": {"a": 1}}:
            with pytest.raises(UsageError, match="idempotency_key"):
                hw.run(**{"code": "note('a')", "idempotency_key": "k"} | change)
    assert bank.done == ["a"]


def test_a_step_detaches_and_only_its_caller_takes_its_variables(cli, bank):
    with Hatchway(bank.tools, approval=QUEUE) as hw:
        session = hw.session(caller="ada")
        session.run("x = 1; note('earlier')")
        waiting = session.run("x = 2; x += pay(10)", detach=True)
        assert waiting.status == "suspended"
        assert session.run("x").value == 1
        cli.command("approvals", "approve", waiting.approvals[0].request_id).expect(0)
        for options in {"caller": "bob"}, {"caller": "ada", "context": {"tenant": 2}}:
            with hw.session(**options) as other, pytest.raises(UsageError, match="another"):
                other.continue_run(waiting.run_id)
        assert bank.done == ["earlier"]
        with hw.session(caller="ada") as second:
            assert second.continue_run(waiting.run_id).ok
            assert second.run("x").value == 12
    assert bank.done == ["earlier", 10]


def test_a_tool_asks_for_approval():
    paid, reasons = [], []

    def pay(amount: int) -> None:
        if amount == 3 or not current_call().approved:
            raise NeedsApproval("a new payee")
        paid.append(amount)

    def review(request):
        reasons.append(request.reason)
        return request.arguments["amount"] != 2

    with Hatchway([pay], approval={"handler": review}) as hw:
        errors = [hw.run(f"pay({amount})").error for amount in (1, 2, 3)]
    assert [error and error.type for error in errors] == [None, "ToolDenied", "ToolError"]
    assert (paid, reasons) == ([1], ["a new payee"] * 3)


def test_no_rule_loosens_a_tools_own_policy(bank):
    answers = {"fine": "allow", "ask": "ask", "deny": "deny", "nonsense": True}
    note = implement(bank.note)
    note.policy = lambda arguments: answers[arguments["text"]]
    asked = []
    approval = {
        "rules": [{"tool": "*", "action": "allow"}],
        "handler": lambda request: bool(asked.append(request.arguments["text"])),
    }
    code = f"for text in {[*answers, 'raises']}:\n  try: note(text)\n  except ToolDenied: pass"
    with CodeTool([note], approval=approval) as code_tool:
        assert code_tool.invoke(Invocation(code)).result.ok
    assert (bank.done, asked) == (["fine"], ["ask"])


def test_tools_change_between_steps_and_variables_stay(bank):
    with CodeTool() as code_tool:

        def run(code, tools):
            offer = code_tool.offer(tools)
            return code_tool.invoke(Invocation(code, "c", offer=offer)).result, offer.description

        assert run("x = 'kept'", [])[0].ok
        result, description = run("note(x); old = note", [bank.note])
        assert result.ok
        assert "def note(" in description
        result, description = run("old(x)", [bank.pay])
        assert result.error.type in ("ToolDenied", "ToolError")
        assert "def note(" not in description
    assert bank.done == ["kept"]


def test_a_pause_lasts_a_week_unless_the_settings_say_otherwise(bank):
    for approval, days in ({}, 7), ({"timeout": "2d"}, 2):
        with CodeTool(bank.tools, approval=approval) as code_tool:
            (request,) = code_tool.invoke(Invocation("pay(1)", can_pause=True)).requests
        left = datetime.fromisoformat(request.raw["expires_at"]) - datetime.now(UTC)
        assert round(left / timedelta(days=1)) == days


def test_resuming_at_once_in_two_places_pays_once(bank):
    invocation = Invocation("note('a'); pay(5)", "c", "call", can_pause=True)
    with CodeTool(bank.tools) as first, CodeTool(bank.tools) as second:
        again = answering(invocation, first.invoke(invocation))

        async def both():
            return await asyncio.gather(first.ainvoke(again), second.ainvoke(again))

        assert [reply.result.value for reply in asyncio.run(both())] == [5, 5]
    assert bank.done == ["a", 5]


def test_a_paused_program_that_is_gone_does_not_start_again(cli, bank, monkeypatch):
    invocation = Invocation("note('a'); pay(5)", "c", "call", can_pause=True)
    with CodeTool(bank.tools) as code_tool:
        again = answering(invocation, code_tool.invoke(invocation))
    monkeypatch.setenv("HATCHWAY_STATE_DIR", str(cli.home / "elsewhere"))
    with CodeTool(bank.tools) as code_tool, pytest.raises(NotFoundError):
        code_tool.invoke(again)
    assert bank.done == ["a"]


def test_a_context_may_come_back_in_another_order(bank):
    def invocation(**context):
        return Invocation("pay(5)", "c", "call", options={"context": context}, can_pause=True)

    with CodeTool(bank.tools) as code_tool:
        pause = code_tool.invoke(invocation(a=1, b=2))
        with pytest.raises(NotFoundError):
            code_tool.invoke(answering(invocation(a=2, b=1), pause))
        assert code_tool.invoke(answering(invocation(b=2, a=1), pause)).result.value == 5


def test_the_first_decision_stands(cli, bank):
    invocation = Invocation("pay(5)", "c", "call", can_pause=True)
    with CodeTool(bank.tools) as code_tool:
        pause = code_tool.invoke(invocation)
        assert isinstance(code_tool.invoke(invocation), Pause)
        cli.command("approvals", "deny", pause.requests[0].request_id).expect(0)
        assert code_tool.invoke(answering(invocation, pause)).result.error.type == "ToolDenied"
    assert bank.done == []


def test_a_frameworks_yes_is_no_quorum(bank):
    invocation = Invocation("pay(5)", "c", "call", can_pause=True)
    approval = {"reviewers": [{"tool": "pay", "groups": ["finance"], "quorum": 2}]}
    with CodeTool(bank.tools, approval=approval) as code_tool:
        again = code_tool.invoke(answering(invocation, code_tool.invoke(invocation)))
    assert list(again.refusals) == [again.requests[0].request_id]
    assert bank.done == []


def test_a_cancel_on_resuming_ends_the_run(bank):
    invocation = Invocation("pay(5)", "c", "call", can_pause=True)
    cancel = Cancel()
    cancel.trigger()
    with CodeTool(bank.tools) as code_tool:
        again = answering(invocation, code_tool.invoke(invocation))
        reply = code_tool.invoke(dataclasses.replace(again, options={"cancel": cancel}))
    assert (reply.result.status, bank.done) == ("cancelled", [])


def test_a_tool_halts_the_agent(bank):
    def stop() -> None:
        halt(KeyError("out of budget"))

    code = "try: stop()\nexcept BaseException: note('late')"
    with CodeTool([stop, bank.note]) as code_tool, pytest.raises(KeyError):
        code_tool.invoke(Invocation(code))
    assert bank.done == []
