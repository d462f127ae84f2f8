"""What a request tells its reviewer beyond the call itself."""

import json
from decimal import Decimal

from harness.host import wait_until
from harness.model import ModelServer
from harness.terminal import Terminal
from harness.tools import APPROVE, ECHO, REFUND, recorder

TOOLS = {
    "refund": REFUND | {"description": "Pays money back."},
    "echo": ECHO,
    "look": recorder("looks", effect="read", env={"SHOP_KEY": "a-key-for-the-test"}),
    "send": recorder("sent", effect="irreversible"),
}
PROGRAM = "echo('first')\nif True:\n    refund('O-1', 5)\n"


def test_earlier_calls_are_bounded_and_masked(cli):
    cli.configure(tools=TOOLS, approval={"handler": APPROVE, "redact": ["iban"]})
    program = """
        for n in range(22):
            echo(n)
        look(iban="DE" + "89", password="hunter" + "2-x", memo="a-key-for" + "-the-test")
        look(text="x" * 50_000, n=1)
        refund("O-1", 5)
    """
    cli.run(program).expect("ok")
    (request,) = cli.logged("reviews")
    calls = request["earlier_calls"]
    assert (len(calls), request["earlier_calls_left_out"]) == (20, 4)
    assert (calls[0]["arguments"], calls[0]["outcome"]) == ({"value": 4}, "ok")
    assert (calls[-1]["arguments"]["n"], calls[-1]["arguments_truncated"]) == (1, True)
    text = json.dumps(request)
    assert len(text) < 10_000
    assert [
        hidden for hidden in ("DE89", "hunter2-x", "a-key-for-the-test") if hidden in text
    ] == []
    assert "$earlier_calls[18].iban" in request["redacted"]
    assert request["program"].split("\n")[request["line"] - 1] == 'refund("O-1", 5)'
    assert request["description"] == "Pays money back."
    assert "task" not in request


def test_a_line_that_the_program_does_not_have_is_left_out(cli):
    cli.configure(tools=TOOLS, approval={"handler": APPROVE})
    here = "import sys; name = sys._getframe().f_code.co_filename"
    cli.run(f"{here}; exec(compile('\\n' * 50 + 'send()', name, 'exec'))").expect("ok")
    assert "line" not in cli.logged("reviews")[0]


def test_the_queue_lists_the_task_and_the_rest(cli):
    with ModelServer(f"```python\n{PROGRAM}```", key=None) as model:
        cli.configure(tools=TOOLS, model=model.settings())
        task = "Refund \x1b[2KO-1, please"
        process = cli.spawn(cli.binary, "ask", task, *cli.backend.flags)
        wait_until(cli.queue, "a request")
        (request,) = cli.queue()
        shown = cli.command("approvals", "list").expect(0).stdout
        cli.command("approvals", "approve", request["request_id"]).expect(0)
        process.finish().expect(0)
    assert request["task"] == task
    for words in "O-1, please", "Pays money back.", "refund('O-1', 5)", 'echo(value="first")':
        assert words in shown
    assert "\x1b" not in shown


def test_a_task_is_masked_like_the_program(cli):
    with ModelServer("```python\nsend(iban='DE89', pin=4711)\n```", key=None) as model:
        approval = {"handler": APPROVE, "redact": ["iban", "pin"]}
        cli.configure(tools=TOOLS, model=model.settings(), approval=approval)
        cli.command("ask", "Pay DE89 with 4711, a-key-for-the-test", *cli.backend.flags).expect(0)
    (request,) = cli.logged("reviews")
    assert request["task"].startswith("Pay [redacted] with [redacted], [redacted:")


def test_the_terminal_marks_the_calling_line(cli):
    cli.configure(tools=TOOLS)
    with Terminal(cli, cli.run_arguments(PROGRAM)) as terminal:
        terminal.wait_for_prompt()
        for words in "Pays money back.", "refund('O-1', 5)", 'echo value="first"':
            assert words in terminal.screen
        terminal.type("p\n")
        terminal.wait_for_prompt(2)
        marked = [line for line in terminal.screen.splitlines() if line.startswith(">")]
        assert marked == ["> |     refund('O-1', 5)"]
        terminal.type("y\n")
        assert terminal.finish() == 0


def test_a_plan_has_exact_totals_that_give_nothing_hidden_away(cli):
    cli.configure(tools=TOOLS, approval={"redact": ["pin"]})
    program = """
        for amount in 0.1, 0.2, 9007199254740993:
            refund("O-1", amount)
        send(pin=1234, fee=1)
        send(pin=1, fee="2")
    """
    cli.run(program, "--plan=plan.json").expect("ok")
    process = cli.spawn(cli.binary, "apply", "plan.json")
    wait_until(cli.queue, "a request")
    listed = cli.command("approvals", "list", "--json").stdout
    (request,) = json.loads(listed, parse_float=Decimal)
    assert request["totals"] == [
        {"tool": "refund", "count": 3, "sums": {"amount": Decimal("9007199254740993.3")}},
        {"tool": "send", "count": 2, "sums": {"fee": None}},
    ]
    assert "amount=9007199254740993.3" in cli.command("approvals", "list").stdout
    cli.command("approvals", "deny", request["request_id"]).expect(0)
    process.finish().expect(3)
