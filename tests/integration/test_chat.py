"""`hatchway chat`, at a terminal and from a pipe."""

import json
import signal
import threading
from contextlib import ExitStack

import pytest

from harness.host import PATIENCE, wait_until
from harness.model import HANG, PNG, Failure, ModelServer, Reply, py
from harness.service import serving
from harness.terminal import Terminal
from harness.tools import REFUND

ASKING = ">>> "
UP, LEFT, CTRL_C, CTRL_D = "\x1b[A", "\x1b[D", "\x03", "\x04"


def configure(cli, model, **settings):
    cli.env |= model.env
    cli.configure(model=model.settings(), sandbox=cli.backend.settings, **settings)


def said(model, turn):
    return json.dumps(model.requests[turn - 1].messages[-1]["content"], ensure_ascii=False)


class Chat(Terminal):
    def __init__(self, cli, *flags):
        super().__init__(cli, ["chat", *flags])
        self._mark = 0

    def see(self, text):
        """Waits for `text`, after whatever was seen last."""
        wait_until(lambda: text in self.screen[self._mark :], f"{text!r}")
        self._mark = self.screen.index(text, self._mark) + len(text)

    def say(self, keys):
        self.see(ASKING)
        self.type(keys)

    def leave(self):
        self.say(CTRL_D)
        return self.finish()


def piped(cli, text, *flags):
    return cli.command("chat", *flags, stdin=text.encode())


def test_code_and_calls_are_shown_and_a_call_is_approved_in_place(cli):
    script = py("paid = refund('O-1', 890); final_answer('sent')"), py("final_answer(paid)")
    with ModelServer(*script) as model:
        configure(cli, model, tools={"refund": REFUND})
        with Chat(cli) as chat:
            chat.say("Refund it\r")
            chat.see("paid = refund('O-1', 890)")
            chat.wait_for_prompt()
            assert cli.logged("refunds") == []
            chat.type("y\n")
            chat.say("What came back?\r")
            chat.see("final_answer(paid)")
            chat.see("O-1")
            assert chat.leave() == 0
    assert len(cli.logged("refunds")) == 1
    assert len(model.requests) == 2


def test_a_line_can_be_edited_recalled_continued_and_pasted(cli):
    with ModelServer("One.", "Two.", "Three.", "Four.") as model:
        configure(cli, model)
        with Chat(cli) as chat:
            chat.say(f"Zürch{LEFT}{LEFT}i\r")
            chat.see("One.")
            chat.say(f"{UP} again\r")
            chat.see("Two.")
            chat.say("first\\\r")
            chat.see("... ")
            chat.type("second\r")
            chat.see("Three.")
            chat.say("a\tb\rc\r")
            chat.see("Four.")
            assert chat.leave() == 0
    for turn, text in enumerate(["Zürich", "Zürich again", "first\\nsecond", "a\\tb\\nc"], 1):
        assert text in said(model, turn)


def test_words_are_shown_as_they_come_once_and_as_text(cli):
    seen = threading.Event()
    reply = Reply("Which \x1b[2Jorder?", pause=lambda: seen.wait(PATIENCE))
    with ModelServer(reply) as model:
        configure(cli, model)
        with Chat(cli) as chat:
            chat.say("Refund it\r")
            chat.see("Which ")
            seen.set()
            assert chat.leave() == 0
            assert chat.screen.count("order?") == 1
            assert "\x1b[2J" not in chat.screen


@pytest.mark.parametrize("during", ["model", "program", "review", "typing"])
def test_ctrl_c_ends_the_step_and_not_the_conversation(cli, during):
    step = {
        "model": [HANG],
        "program": [py("import time; print('a' + 'sleep', flush=True); time.sleep(600)")],
        "review": [py("refund('O-1', 890)")],
        "typing": [],
    }[during]
    with ModelServer(
        py("n = 6; final_answer('set')"), *step, py("final_answer(n * 7007)")
    ) as model:
        configure(cli, model, tools={"refund": REFUND})
        with Chat(cli) as chat:
            chat.say("Set it\r")
            chat.say("never mind" if during == "typing" else "Go on\r")
            {
                "model": lambda: wait_until(lambda: len(model.requests) == 2, "the request"),
                "program": lambda: chat.see("asleep"),
                "review": chat.wait_for_prompt,
                "typing": lambda: chat.see("never mind"),
            }[during]()
            chat.type(CTRL_C)
            chat.say("Multiply\r")
            chat.see("42042")
            assert chat.leave() == 0
    assert cli.logged("refunds") == []
    assert "never mind" not in json.dumps(model.requests[-1].messages)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_other_signals_end_the_conversation(cli, number):
    with ModelServer() as model:
        configure(cli, model)
        with Chat(cli) as chat:
            chat.see(ASKING)
            chat.process.send_signal(number)
            assert chat.finish() == 130


def test_files_go_with_the_next_message_and_a_bad_command_goes_nowhere(cli):
    (cli.folder / "my chart.png").write_bytes(PNG)
    cli.write("data.csv", "1,2,3")
    with ModelServer(py("final_answer(open('input/data.csv').read())"), "Yes.") as model:
        configure(cli, model)
        with Chat(cli) as chat:
            for line in ["/imge x", "/image gone.png", "/image 'my chart.png' ", "/input data.csv"]:
                chat.say(line + "\r")
            chat.say("Look\r")
            chat.see("1,2,3")
            chat.say("/etc/hosts is a file?\r")
            chat.say("/exit\r")
            assert chat.finish() == 0
    assert '"image"' in said(model, 1)
    assert '"image"' not in said(model, 2)
    assert "/etc/hosts" in said(model, 2)


@pytest.mark.parametrize("remote", [False, True])
def test_each_line_of_a_pipe_is_a_message_and_a_later_chat_goes_on(cli, remote):
    script = py("n += 1; final_answer(n)"), "Anything else?", py("final_answer(n * 2)")
    with ModelServer(*script) as model, ExitStack() as stack:
        configure(cli, model)
        flags = []
        if remote:
            service = stack.enter_context(serving(cli, model=model.settings()))
            flags = ["--server", service.operator.address]
        first = piped(cli, "Add one\r\n\r\nThanks", "--json", "--var", "n=1", *flags)
        results = [json.loads(line) for line in first.stdout.splitlines()]
        later = piped(cli, "Double it\n", "--continue", results[-1]["run_id"], *flags)
    assert [(r["value"], r["reply"]) for r in results] == [(2, None), (None, "Anything else?")]
    assert results[-1]["run_id"] in first.stderr
    assert (first.code, later.code, later.stdout) == (0, 0, "4\n")


def test_a_pipe_stops_at_the_first_message_that_fails(cli):
    with ModelServer(Failure(400, "no"), "unreached") as model:
        configure(cli, model)
        assert piped(cli, "Check the order\nRefund it\n").code == 125
    assert len(model.requests) == 1


def test_output_gets_the_files_of_every_message(cli):
    script = [py(f"open('{name}', 'w').write('x'); final_answer(1)") for name in "ab"]
    with ModelServer(*script) as model:
        configure(cli, model)
        assert piped(cli, "One\nTwo\n", "--output", "out").code == 0
    assert sorted(path.name for path in (cli.folder / "out").iterdir()) == ["a", "b"]
