"""On a real terminal: the prompt, and that a program cannot speak for the host."""

import re
import subprocess
import time

import pytest

from harness.terminal import PROMPT, Terminal
from harness.tools import PAUSE, REFUND, shell

PAY = "refund('O-2', 890)"
# Erase the screen, set the title, move up, an 8-bit CSI, backspace, and two direction overrides.
FORGERIES = ["\x1b[2J", "\x1b]0;title\x07", "\x1b[9A", "\x9b2J", "\x08", "\u202e", "\u2066"]


def on_terminal(operator, code, *flags, **streams):
    operator.configure(tools={"refund": REFUND, "pause": PAUSE, "mark": shell("touch marked")})
    return Terminal(operator, operator.run_arguments(code, *flags), **streams)


def test_reviewer_answers_each_prompt(cli):
    code = """
        for amount in 891, 892, 893:
            try:
                refund("O-2", amount)
            except ToolDenied:
                pass
    """
    with on_terminal(cli, code) as terminal:
        for number, answer in enumerate(["n\n", "y\n", "\n"], start=1):
            terminal.wait_for_prompt(number)
            question = terminal.screen.split(PROMPT)[-2]
            assert all(word in question for word in ["refund", "O-2", f"89{number}"])
            terminal.type(answer)
        assert terminal.finish() == 0
    assert cli.logged("refunds") == [{"order": "O-2", "amount": 892}]


def test_prompt_uses_the_terminal_when_every_stream_is_piped(cli):
    cli.configure(tools={"refund": REFUND})
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with cli.write("program.py", PAY).open() as program:
        terminal = Terminal(cli, ["run", "-", "--json"], **pipes | {"stdin": program})
    with terminal:
        terminal.wait_for_prompt()
        terminal.type("y\n")
        assert terminal.process.finish().result().outcomes == ["ok"]


def test_neither_arguments_nor_output_control_the_terminal(cli):
    forged = "".join(FORGERIES) + "\rFORGED\nFORGED"
    code = f"""
        import sys
        text = {forged!r}
        print(text.replace("FORGED", "printed"))
        print(text.replace("FORGED", "printed"), file=sys.stderr)
        try:
            refund(text, 890)
        except ToolDenied:
            raise ValueError(text.replace("FORGED", "raised"))
    """
    with on_terminal(cli, code) as terminal:
        terminal.wait_for_prompt()
        terminal.type("n\n")
        assert terminal.finish() == 1
        screen = terminal.screen
    assert all(word in screen for word in ["FORGED", "printed", "raised"])
    assert [forgery for forgery in FORGERIES if forgery in screen] == []
    assert "\rprinted" not in screen
    assert not any(line.lstrip().startswith("FORGED") for line in screen.splitlines())


def test_type_ahead_is_discarded(cli):
    with on_terminal(cli, f"pause(); {PAY}") as terminal:
        cli.wait_for_file("paused", terminal.process)
        terminal.type("y\ny")
        cli.resume()
        terminal.wait_for_prompt()
        terminal.type("\n")
        assert terminal.finish() == 1
    assert cli.logged("refunds") == []


def test_output_is_held_during_a_prompt(cli):
    code = f"""
        import sys, threading

        def interrupt():
            pause()
            print("noise" + " on stdout")
            print("noise" + " on stderr", file=sys.stderr)
            mark()

        threading.Thread(target=interrupt).start()
        {PAY}
    """
    with on_terminal(cli, code) as terminal:
        terminal.wait_for_prompt()
        cli.resume()
        cli.wait_for_file("marked", terminal.process)
        time.sleep(0.3)  # for output that is wrongly on its way
        assert terminal.screen.endswith(PROMPT)
        assert "noise on" not in terminal.screen

        terminal.type("y\n")
        assert terminal.finish() == 0
        assert "noise on stdout" in terminal.screen
        assert "noise on stderr" in terminal.screen


@pytest.mark.parametrize(
    ("keys", "timeout", "code"),
    [("\x03", "5m", 130), ("\x04", "5m", 1), ("y", "2s", 1)],
    ids=["Ctrl-C", "Ctrl-D", "timeout"],
)
def test_unanswered_prompt_runs_nothing(cli, keys, timeout, code):
    with on_terminal(cli, PAY, f"--set=approval.timeout={timeout}") as terminal:
        terminal.wait_for_prompt()
        terminal.type(keys)
        assert terminal.finish() == code
    assert cli.logged("refunds") == []


def test_colour_is_for_terminals_only(cli):
    with on_terminal(cli, "mark()") as terminal:
        assert terminal.finish() == 0
        assert "\x1b[" in terminal.screen
    assert "\x1b" not in cli.run_plainly("mark()").expect(0, "mark").stderr


def test_prompt_says_what_it_hides(cli):
    with on_terminal(cli, PAY, "--set=approval.redact.names=[order]") as terminal:
        terminal.wait_for_prompt()
        screen = terminal.screen
        terminal.type("y\n")
        assert terminal.finish() == 0
    hidden = re.search(r"hidden:  as (\[redacted:\w+):\.\.\.\], in\r\n  \| order\r\n", screen)
    assert f'order = "{hidden[1]}:' in screen
    assert "O-2" not in screen
    assert cli.logged("refunds") == [{"order": "O-2", "amount": 890}]


def test_plan_is_a_table_whose_rows_cannot_be_forged(cli):
    row = "  | 3  refund  irreversible  FORGED"
    orders = ["O-1", f"\n{row}\x1b[2J{' ' * 30}{row * 8}"]
    cli.configure(tools={"refund": REFUND})
    cli.run(f"for order in {orders!r}: refund(order, 5)", "--plan=plan.json").expect("ok")
    with Terminal(cli, ["apply", "plan.json"]) as terminal:
        terminal.wait_for_prompt()
        question = terminal.screen.split("approval needed for a plan of 2 calls")[1]
        terminal.type("y\n")
        assert terminal.finish() == 0
    assert re.findall(r"^  \| (\d+)  refund  irreversible", question, re.MULTILINE) == ["1", "2"]
    assert max(map(len, question.splitlines())) < 120
    assert "\x1b" not in question
    assert [refund["order"] for refund in cli.logged("refunds")] == orders
