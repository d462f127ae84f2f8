"""hw.conversation(), with a function for a model."""

import asyncio
import base64
import threading

import pytest

from harness.host import PATIENCE, wait_until
from harness.python import EMBEDDERS, FRAMEWORKS_PYTHON, start_python
from hatchway import BusyError, Cancel, Hatchway, UsageError, tool

PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)


@pytest.fixture(autouse=True)
def _as_the_operator(cli, monkeypatch):
    for name, value in cli.env.items():
        monkeypatch.setenv(name, value)


class Script:
    def __init__(self, *replies):
        self.replies, self.requests = list(replies), []

    def __call__(self, request):
        self.requests.append(request)
        return self.replies.pop(0)

    def told(self, turn):
        return self.requests[turn - 1].messages[-1]["content"]


@pytest.fixture
def embed(cli):
    return lambda model, *tools, **settings: Hatchway(
        tools, model=model, sandbox=cli.backend.settings, **settings
    )


def py(code):
    return f"```python\n{code}\n```"


def test_the_sandbox_stays_between_turns_even_with_what_could_not_be_rebuilt(embed):
    starts = "import os, threading\nt = threading.Timer(600, print); t.daemon = True; t.start()\n"
    model = Script(
        "Shall I?",
        py(starts + "x = os.urandom(8).hex(); final_answer(x)"),
        py("final_answer([x, a, b, open('input/f').read(), t.is_alive()])"),
        py("final_answer([a, b, 'x' in globals()])"),
    )
    with embed(model) as hw:
        with hw.conversation(vars={"a": 1}, inputs={"f": b"text"}) as talk:
            one = talk.ask("Start", vars={"b": 2})
            two = asyncio.run(talk.aask("Yes"))
            three = talk.ask("Again")
        with hw.conversation(continue_from=three.run_id) as talk:
            assert talk.ask("Later").value == [1, 2, False]
    assert (one.ok, one.reply, one.value) == (True, "Shall I?", None)
    assert three.value == [two.value, 1, 2, "text", True]
    assert (model.told(2), model.told(3)) == ("Yes", "Again")
    assert "gone" in model.told(4)
    assert len({request.system for request in model.requests}) == 1


def test_a_cancel_ends_the_turn_and_the_next_goes_on(embed):
    notes, cancel = [], Cancel()

    @tool(effect="write")
    def note(text: str) -> None:
        notes.append(text)

    def watch(event):
        if event.type == "stdout":
            with pytest.raises(BusyError):
                talk.ask("Meanwhile")
            cancel.trigger()

    model = Script(
        py("x = 1; final_answer(x)"),
        py("import time\nnote('a'); print('now', flush=True); time.sleep(600)"),
        py("note('a'); final_answer(x)"),
    )
    with embed(model, note, approval={"handler": lambda _: True}) as hw, hw.conversation() as talk:
        talk.ask("One")
        assert talk.ask("Two", cancel=cancel, on_event=watch).status == "cancelled"
        three = talk.ask("Three")
    assert (three.value, [call.outcome for call in three.calls], notes) == (1, ["replayed"], ["a"])
    assert 'note {"text":"a"}: ok' in model.requests[2].messages[-3]["content"]


def test_a_sandbox_that_has_idled_or_died_is_rebuilt(embed):
    model = Script(
        py("x = 1; final_answer(x)"),
        py("import os; x = 2; os._exit(1)"),
        py("final_answer([x, y])"),
    )
    with embed(model, sessions={"idle_timeout": "1s"}) as hw, hw.conversation() as talk:
        talk.ask("One")
        wait_until(lambda: hw.status()["sessions"] == 0, "the session's end")
        assert talk.ask("Two", vars={"y": 3}).value == [1, 3]
    assert "gone" not in model.told(2)
    assert "gone" in model.told(3)


def test_a_turn_that_waits_for_a_reviewer_is_suspended_and_keeps_its_variables(embed, cli):
    paid = []

    @tool(effect="irreversible")
    def pay(amount: int) -> None:
        paid.append(amount)

    def approve(event):
        if event.type == "suspended":
            request = cli.command("approvals", "list", "--json").json()[0]["request_id"]
            threading.Thread(target=cli.command, args=("approvals", "approve", request)).start()

    model = Script(
        py("final_answer(x := 5)"), py("x += 1; pay(x); final_answer(x)"), "final_answer(x)"
    )
    approval = {"handler": "queue", "suspend_after": "1ms", "timeout": PATIENCE}
    with embed(model, pay, approval=approval) as hw, hw.conversation() as talk:
        talk.ask("One")
        assert talk.ask("Two", on_event=approve).value == 6
        assert talk.ask("Three").value == 6
    assert paid == [6]


def test_the_model_sees_the_images_that_it_is_given_and_those_that_it_draws(embed):
    draws = f"open('chart.png', 'wb').write({PNG!r}); open('fake.png', 'w').write('x' * 99)"
    model = Script(py(draws), "It is a dot.", py(draws), "final_answer(1)")
    with embed(model) as hw:
        with hw.conversation() as talk:
            with pytest.raises(UsageError, match="image 1"):
                talk.ask("Look", images=[b"no image"])
            assert talk.ask("Look", images=[PNG]).reply == "It is a dot."
        hw.ask("Draw", pattern="steps")
    image = {"type": "image", "media_type": "image/png", "data": base64.b64encode(PNG).decode()}
    assert model.told(1) == [{"type": "text", "text": "Look"}, image]
    assert model.told(2)[1:] == [image | {"optional": True}]
    assert isinstance(model.told(4), str)  # a function that was written for plain tasks


def test_a_pydantic_model_checks_the_answer_and_is_given_back(cli):
    process = start_python(cli, EMBEDDERS / "answer_model.py", python=FRAMEWORKS_PYTHON)
    assert process.finish().expect(0).stdout == "all checked\n"


def test_the_models_words_are_events_only_if_asked_for(embed):
    events = []
    with embed(Script("Hello", "Again")) as hw, hw.conversation(on_event=events.append) as talk:
        talk.ask("Hi", stream=True)
        talk.ask("Hi")
    assert [event.data for event in events if event.type == "text"] == [{"text": "Hello"}]


def test_options_that_do_not_fit_are_refused(embed):
    with embed(Script()) as hw:
        for options in ({"plan": True}, {"max_steps": 0}, {"colour": 1}):
            with pytest.raises(UsageError, match=next(iter(options))):
                hw.conversation(**options)
        with pytest.raises(TypeError, match="pydantic"):
            hw.ask("Bill", answer_schema=int)
        with hw.conversation() as talk, pytest.raises(UsageError, match="caller"):
            talk.ask("Hi", caller="bob")
