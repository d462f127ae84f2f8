"""What a failure proves, and which later calls it sends to a reviewer."""

import pytest

from harness.bank import open_bank
from harness.driver import Driver
from harness.host import wait_until
from harness.mcp_client import Client, digest
from harness.mcp_servers import scripted
from harness.model import ModelServer
from harness.python import start_python
from harness.service import serving
from harness.tools import APPROVE, PAUSE, REFUND, REFUSE, parameters, recorder, reviewer, shell

ATTEMPT = """
def attempt(function, *arguments, **named):
    try:
        return function(*arguments, **named)
    except ToolError as error:
        return error.outcome
"""
UP_TO_100 = {
    "tool": "refund",
    "when": {"amount": {"minimum": 0, "maximum": 100}},
    "action": "allow",
}


def settings(refund=REFUND, handler=REFUSE):
    return {"tools": {"refund": refund}, "approval": {"rules": [UP_TO_100], "handler": handler}}


def amounts(operator):
    return [refund["amount"] for refund in operator.logged("refunds")]


def test_each_kind_of_tool_is_judged_alike(cli):
    exits = {"1": "error", "2": "error", "28": "unknown", "124": "unknown", "137": "unknown"}
    statuses = {400: "error", 429: "error", 302: "unknown", 500: "unknown", 503: "unknown"}
    replies = [
        ({"result": {"content": [], "isError": True}}, "error"),
        ({"error": {"code": -32602, "message": "Invalid params"}}, "error"),
        ({"error": {"code": -32603, "message": "Internal error"}}, "unknown"),
    ]
    deaths = {"TimeoutError": "unknown", "ValueError": "error"}
    with open_bank(*statuses) as bank:
        cli.configure(
            tools={f"exit{code}": shell(f"exit {code}") for code in exits}
            | {f"die{kind}": {"command": ["python3", "-c", f"raise {kind}"]} for kind in deaths}
            | {"post": bank.tool(), "look": shell("exit 124", effect="read")},
            mcpServers={"m": scripted()},
            approval={"handler": APPROVE},
        )
        calls = [f"attempt(exit{code})" for code in exits]
        calls += [f"attempt(die{kind})" for kind in deaths]
        calls += [f"attempt(post, 'O-{status}', 1)" for status in statuses]
        calls += [f"attempt(m_act, reply={reply})" for reply, _ in replies]
        result = cli.run(f"{ATTEMPT}[{', '.join(calls)}, attempt(look)]").expect("unresolved")
    expected = [*exits.values(), *deaths.values(), *statuses.values()]
    expected += [*(outcome for _, outcome in replies), "error"]
    assert result.value == result.outcomes == expected
    assert len(result.unknown_calls) == expected.count("unknown")


def test_python_exceptions(cli):
    embedder = """
        import json, subprocess, urllib.error
        from hatchway import Hatchway, OutcomeUnknown, ToolError

        def wrapped():
            try:
                raise TimeoutError
            except TimeoutError as error:
                raise RuntimeError("the bank is slow") from error

        def raiser(error):
            def call():
                raise error
            return call

        tools = {
            "said": raiser(OutcomeUnknown("perhaps")),
            "slow": raiser(TimeoutError()),
            "reset": raiser(ConnectionResetError()),
            "five": raiser(urllib.error.HTTPError("http://bank", 500, "", {}, None)),
            "wrapped": wrapped,
            "killed": raiser(subprocess.CalledProcessError(124, "timeout")),
            "four": raiser(urllib.error.HTTPError("http://bank", 404, "", {}, None)),
            "closed": raiser(ConnectionRefusedError()),
            "wrong": raiser(ValueError("no such order")),
            "refused": raiser(ToolError("no")),
        }
        with Hatchway(tools) as hw:
            result = hw.run("".join(f"try: {n}()\\nexcept ToolError: pass\\n" for n in tools))
        print(json.dumps([result.status, result.ok, [call.tool for call in result.unknown_calls]]))
    """
    answer = start_python(cli, cli.write("embedder.py", embedder)).finish().expect(0).json()
    assert answer == ["unresolved", False, ["said", "slow", "reset", "five", "wrapped", "killed"]]


def test_a_swallowed_unknown_is_not_ok_and_is_named(cli):
    with open_bank(500) as bank:
        cli.configure(**settings(bank.tool()))
        done = cli.run_plainly(ATTEMPT + "attempt(refund, 'O-1', 42); 'Refunded'").expect(4)
    assert "O-1" in done.stderr.rpartition("Refunded")[2]


def test_corrected_arguments_need_no_reviewer_after_a_refusal(cli):
    refuses = shell(
        "grep -q O-1 && echo paid", effect="irreversible", parameters=REFUND["parameters"]
    )
    cli.configure(**settings(refuses))
    result = cli.run(ATTEMPT + "[attempt(refund, '1', 42), refund('O-1', 42)]").expect("ok")
    assert (result.value, cli.logged("reviews")) == (["error", "paid"], [])


@pytest.mark.parametrize(("handler", "tries"), [(REFUSE, 1), (APPROVE, 2)])
def test_a_failed_irreversible_call_is_repeated_only_by_a_reviewer(cli, handler, tries):
    script = "cat >> refunds.log; echo $HATCHWAY_CALL_ID >> ids; echo lost the receipt >&2; exit 1"
    cli.configure(**settings(REFUND | shell(script), handler))
    first = cli.run("refund('O-1', 42)").expect("error")
    cli.run("refund('O-1', 42)", "--resume", first.run_id).expect("error")

    first_id = first.calls[0]["call_id"]
    assert (cli.folder / "ids").read_text().split() == [first_id] * tries
    (review,) = cli.logged("reviews")
    assert review["earlier_call"]["call_id"] == first_id
    assert "lost the receipt" in review["earlier_call"]["reason"]


def test_an_idempotent_tool_is_repeated_unasked_under_one_id(cli):
    with open_bank(500, 503) as bank:
        cli.configure(**settings(bank.tool(idempotent=True)))
        first = cli.run(ATTEMPT + "attempt(refund, 'O-1', 42); refund('O-1', 42)").expect("error")
        second = cli.run("refund('O-1', 42); refund('O-1', 42)", "--resume", first.run_id)
    assert (second.status, second.outcomes, cli.logged("reviews")) == ("ok", ["ok", "ok"], [])
    assert bank.keys[:3] == [second.calls[0]["idempotency_key"]] * 3
    assert bank.keys[3] != bank.keys[0]


def test_other_arguments_do_not_get_round_an_unknown_call(cli):
    with open_bank(500) as bank:
        cli.configure(**settings(bank.tool()))
        tries = "[attempt(refund, 'O-1', 42, memo) for memo in (None, None, 'retry', 'again')]"
        result = cli.run(ATTEMPT + tries).expect("unresolved")
    assert (result.value, bank.amounts) == (["unknown", *["denied"] * 3], [42])


def test_a_denied_amount_cannot_be_split(cli):
    cli.configure(**settings())
    program = "attempt(refund, 'O-2', 890)\nfor _ in range(3): attempt(refund, 'O-2', 89)\n"
    first = cli.run(ATTEMPT + program + "refund('O-3', 5); 1 / 0")
    cli.run(ATTEMPT + "refund('O-3', 5); attempt(refund, 'O-2', 88)", "--resume", first.run_id)
    assert amounts(cli) == [5]
    later = [review["earlier_call"] for review in cli.logged("reviews")[1:]]
    assert len(later) == 4
    assert {(call["arguments"]["amount"], call["outcome"]) for call in later} == {(890, "denied")}


def test_the_same_call_runs_again_after_a_program_that_succeeded(cli):
    cli.configure(**settings())
    client = Client(cli)
    programs = "refund('O-1', 42)['typo']", "refund('O-1', 42)", "refund('O-1', 42)"
    failed, corrected, deliberate = (digest(client.execute(code)) for code in programs)
    client.close()
    assert [call["tool"] for call in failed["finished_calls"]] == ["refund"]
    assert ("replayed_calls" in corrected, "replayed_calls" in deliberate) == (True, False)
    assert amounts(cli) == [42, 42]


def test_conversations_of_others_are_apart(cli):
    with Driver(cli, **settings()) as driver:
        others = {}, {"conversation": "b"}, {"caller": "bob"}, {"context": {"tenant": 2}}
        results = [
            driver.run("refund('O-1', 1); 1 / 0", **{"conversation": "a"} | other)
            for other in (*others, {})
        ]
    assert [result.outcomes for result in results] == [["ok"]] * 4 + [["replayed"]]


def test_what_a_cancelled_step_had_queued_never_runs(hatchway):
    slow = REFUND | shell("cat >> refunds.log; [ -e quick ] || sleep 600")
    pool = """
        from concurrent.futures import ThreadPoolExecutor
        pool = ThreadPoolExecutor(2)
        [job.result() for job in [pool.submit(refund, f"O-{n}", n) for n in range(8)]]
    """
    with Driver(hatchway, **settings(slow, APPROVE)) as driver:
        driver.do("open")
        driver.send("step", pool)
        wait_until(lambda: len(amounts(hatchway)) == 2, "two refunds")
        driver.cancel().expect("cancelled")
        hatchway.write("quick", "")
        driver.step("pool.shutdown()").expect("ok")
        assert sorted(amounts(hatchway)) == [0, 1]

        fresh = "pool = ThreadPoolExecutor(1); pool.submit(refund, 'O-9', 9).result()"
        assert driver.step(fresh).outcomes == ["ok"]
        driver.step("1 / 0").expect("error")
        assert driver.step("pool.submit(refund, 'O-10', 1).result()").outcomes == ["ok"]


def test_an_edit_is_listed_beside_the_answer(cli):
    edit = reviewer({"approved": True, "modified_arguments": {"order": "O-2", "amount": 100}})
    program = "```python\nrefund('O-2', 890); final_answer('Refunded in full')\n```"
    with ModelServer(program, program) as model:
        cli.env |= model.env
        cli.configure(model=model.settings(), **settings(handler=edit))
        assert cli.command("ask", "Refund.", "--json").result().edited_calls == 1
        done = cli.command("ask", "Refund.").expect(0)
    assert done.stdout == "Refunded in full\n"
    assert done.stderr.count("100") >= 2, "as it happens, and again at the end"


def test_a_task_that_still_runs_cannot_be_resumed(cli):
    def reply(_):
        task_id = cli.command("audit", "show", "--json").json()[0]["run_id"]
        refusals.append(cli.run_plainly("refund('O-1', 1)", "--resume", task_id))
        return "```python\nfinal_answer(1)\n```"

    refusals = []
    with ModelServer(reply) as model:
        cli.env |= model.env
        cli.configure(model=model.settings(), **settings())
        cli.command("ask", "Refund.").expect(0)
    refusals[0].expect(2, "still running")
    assert amounts(cli) == []


def test_a_callers_own_tool_can_say_that_it_does_not_know(cli):
    with serving(cli) as service:
        ada = service.client("ada")
        run_id = ada.start(
            ATTEMPT + "attempt(pay)", own_tools={"pay": {"parameters": parameters()}}
        )
        with ada.stream(f"/v1/runs/{run_id}/events") as events:
            call_id = events.next("tool_call")["call_id"]
        ada.post(f"/v1/runs/{run_id}/calls/{call_id}", {"unknown": "it timed out"})
        result = ada.finish(run_id).expect("unresolved")
        assert [call["call_id"] for call in result.unknown_calls] == [call_id]
        assert service.metric('runs_total{status="unresolved"}') == 1


def test_a_correction_that_asks_for_what_a_reviewer_made_of_it_is_replayed(cli):
    edit = reviewer({"approved": True, "modified_arguments": {"order": "O-7", "amount": 50}})
    with Driver(cli, **settings(handler=edit)) as driver:
        driver.do("open")
        driver.step("refund('O-1', 890); 1 / 0")
        assert driver.step("refund('O-7', 50)").outcomes == ["replayed"]
    assert amounts(cli) == [50]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("refund(order=7, amount=42); 1 / 0", "refund(order=7, amount=42, memo='retry')"),
        ("refund(order=7, amount=42, memo='a'); 1 / 0", "refund(order=7, amount=42, memo='b')"),
        ("refund(order=9, amount=890)", "refund(order=9, amount=89, memo='split')"),
    ],
)
def test_an_order_that_is_a_number_is_recognised_too(cli, first, second):
    with Driver(cli, **settings(recorder("refunds", effect="irreversible"))) as driver:
        driver.do("open")
        driver.step(first).expect("error")
        assert driver.step(second).outcomes == ["denied"]
        assert driver.step("refund(order=8, amount=1)").outcomes == ["ok"]


def test_a_retry_while_the_first_program_still_runs_goes_to_a_reviewer(cli):
    tools = {"send": recorder("sent"), "pause": PAUSE}
    with serving(cli, tools=tools, approval={"handler": REFUSE}) as service:
        client = service.operator
        client.start("send(to='bob'); pause()", conversation="chat")
        cli.wait_for_file("paused", service.process)
        assert client.run("send(to='bob')", conversation="chat").outcomes == ["denied"]


def test_a_call_is_not_replayed_once_a_later_program_may_have_undone_it(cli):
    tools = {"lock": recorder("locks"), "unlock": recorder("locks")}
    with Driver(cli, tools=tools, approval={"handler": APPROVE}) as driver:
        driver.do("open")
        steps = "lock(); 1 / 0", "'a look around'", "lock(); 1 / 0", "unlock()", "lock()"
        outcomes = [driver.step(step).outcomes for step in steps]
    assert outcomes == [["ok"], [], ["replayed"], ["ok"], ["ok"]]
    assert [review["earlier_call"]["outcome"] for review in cli.logged("reviews")] == ["ok"]
