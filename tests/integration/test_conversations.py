"""Tasks that continue one another, through the command line and the service."""

import base64
import json
import signal
from dataclasses import replace
from itertools import pairwise

import pytest

from harness.host import PATIENCE
from harness.model import HANG, KEY, PNG, Failure, ModelServer, py
from harness.service import serving
from harness.tools import APPROVE, ECHO, PAUSE, REFUND, REFUSE, parameters, recorder

STEPS = "--pattern", "steps"
NOTE = recorder("notes", effect="write", parameters=parameters(text="string"))
READ = recorder("reads", effect="read", parameters=parameters(value={}))


def told(model, turn):
    return json.dumps(model.requests[turn - 1].messages[-1]["content"])


def history(model, turn):
    return json.dumps(model.requests[turn - 1].messages)


def configure(operator, model, *, model_settings=None, **settings):
    operator.env |= model.env
    settings.setdefault("approval", {"handler": APPROVE})
    operator.configure(model=model.settings(**model_settings or {}), **settings)


def start(operator, text, *flags, after=None):
    flags = (*flags, "--continue", after.run_id) if after else flags
    return operator.spawn(operator.binary, "ask", text, "--json", *operator.backend.flags, *flags)


def ask(operator, text, *flags, after=None):
    return start(operator, text, *flags, after=after).finish().result()


def state(operator):
    return operator.home / "state"


def stored(operator):
    return b"".join(path.read_bytes() for path in state(operator).rglob("*") if path.is_file())


@pytest.mark.parametrize("pattern", ["code-action", "steps"])
def test_history_and_variables_reach_a_new_process_and_no_call_is_made_again(cli, pattern):
    cli.write("data.csv", "1,2,3")
    first = "import random\nr = random.random(); seen = read(n)['value']; note('a')\n"
    script = [
        py(first + "open('f', 'w').write('kept'); final_answer(r)"),
        "Which one do you mean?",
        py("final_answer([r, seen, m, open('f').read(), open('input/data.csv').read()])"),
    ]
    with ModelServer(*script) as model:
        configure(cli, model, tools={"note": NOTE, "read": READ})
        given = "--var", "n=7", "--input", "data.csv", "--pattern", pattern
        one = ask(cli, "Look", *given).expect("ok")
        cli.write("data.csv", "changed")
        two = ask(cli, "And the other?", "--var", "m=8", after=one).expect("ok")
        three = ask(cli, "That one", after=two).expect("ok")

    assert (one.reply, two.reply, two.value) == (None, "Which one do you mean?", None)
    assert three.value == [one.value, 7, 8, "kept", "1,2,3"]
    assert (three.pattern, three.calls, three.files) == (pattern, [], [])
    assert len(cli.logged("notes")) == len(cli.logged("reads")) == 1
    before, now = model.requests[1:]
    assert now.system == before.system
    assert now.messages[: len(before.messages)] == before.messages
    assert [m["content"] for m in now.messages[-2:]] == ["Which one do you mean?", "That one"]
    assert "input/data.csv" in now.messages[0]["content"]
    assert "data.csv" not in model.requests[0].system
    cli.command("audit", "verify").expect(0)


def test_a_reply_goes_to_stdout_and_a_plain_task_still_needs_a_program(cli):
    with ModelServer("Hello", "<think>Hm.</think>\nWhat for?") as model:
        configure(cli, model, agent={"max_repairs": 0})
        one = ask(cli, "Hi").expect("error")
        finished = cli.command("ask", "--continue", one.run_id, "Go on").expect(0)
    assert (one.error["type"], one.reply) == ("NoProgram", None)
    assert finished.stdout == "What for?\n"


@pytest.mark.parametrize(
    "offer",
    [
        "I would run:\n```\nnote('a')\n```\nShall I?",
        "Shall I run this? <code>note('a')</code>",
        "note('a')",
        "[The report](report.md) has them all.",
    ],
)
def test_code_that_is_only_shown_is_not_run(cli, offer):
    with ModelServer(py("final_answer(1)"), offer) as model:
        configure(cli, model, tools={"note": NOTE})
        two = ask(cli, "Two", after=ask(cli, "One")).expect("ok")
    assert (two.reply, two.calls) == (offer, [])


def test_only_its_own_author_continues_it_and_only_from_its_end(cli):
    own = "--caller", "ada", "--context", '{"tenant": "a"}'
    with ModelServer(py("final_answer(1)"), py("final_answer(2)")) as model:
        configure(cli, model)
        one = ask(cli, "One", *own).expect("ok")
        again = "ask", "Two", "--continue", one.run_id
        cli.command(*again, *own[2:]).expect(2, "another caller")
        cli.command(*again, *own[:2]).expect(2, "another context")
        cli.command(*again, *own, "--plan", "p.json").expect(2, "cannot plan")
        cli.command("ask", "Two", "--continue", cli.run("1").run_id).expect(2, "no such task")
        two = ask(cli, "Two", *own, after=one).expect("ok")
        cli.command(*again, *own).expect(2, two.run_id)


def test_a_change_is_replayed_after_a_task_that_failed_and_new_after_one_that_was_ok(cli):
    pays = "refund('O-1', 5)\n"
    script = py(pays + "1 / 0"), py(pays + "final_answer(1)"), py(pays + "final_answer(2)")
    with ModelServer(*script) as model:
        configure(cli, model, tools={"refund": REFUND}, agent={"max_repairs": 0})
        one = ask(cli, "Pay").expect("error")
        two = ask(cli, "Try again", after=one).expect("ok")
        three = ask(cli, "Pay once more", after=two).expect("ok")
    assert [task.outcomes for task in (one, two, three)] == [["ok"], ["replayed"], ["ok"]]
    assert len(cli.logged("refunds")) == 2


def test_a_task_is_not_resumed_once_its_conversation_has_gone_on(cli):
    both = "note('a'); note('b')"
    with ModelServer(py("note('a'); 1 / 0"), py(both + "; final_answer(1)")) as model:
        configure(cli, model, tools={"note": NOTE}, agent={"max_repairs": 0})
        one = ask(cli, "One").expect("error")
        two = ask(cli, "Two", after=one).expect("ok")
        cli.command("ask", "One", "--resume", one.run_id).expect(2, two.run_id)
        cli.run_plainly(both, "--resume", one.run_id).expect(2, two.run_id)
    assert cli.logged("notes") == [{"text": "a"}, {"text": "b"}]


@pytest.mark.parametrize("blow", [signal.SIGINT, signal.SIGKILL])
def test_after_a_cancel_or_a_kill_the_model_is_told_what_finished(cli, blow):
    script = [
        py("x = 1; final_answer(x)"),
        py("x = 2; note('paid'); pause()"),
        py("note('paid'); final_answer(x)"),
    ]
    with ModelServer(*script) as model:
        configure(cli, model, tools={"note": NOTE, "pause": PAUSE})
        one = ask(cli, "One", *STEPS).expect("ok")
        process = start(cli, "Two", after=one)
        cli.wait_for_file("paused", process)
        cli.command("ask", "Meanwhile", "--continue", one.run_id).expect(125, "still running")
        process.send_signal(blow)
        if blow == signal.SIGKILL:
            cli.resume()
        process.finish()
        latest = cli.command("runs", "list", "--json").json()[0]["run_id"]
        three = ask(cli, "Three", "--continue", latest).expect("ok")
    assert (three.value, three.outcomes, len(cli.logged("notes"))) == (1, ["replayed"], 1)
    assert r"note {\"text\":\"paid\"}: ok" in history(model, 3)
    assert "gone" in told(model, 3)
    cli.command("gc").expect(0)


def test_a_task_that_is_killed_still_passes_on_its_tools(cli):
    with ModelServer(HANG, py("final_answer('note' in globals())")) as model:
        cli.env |= model.env
        with serving(cli, model=model.settings(), tools={"echo": ECHO, "note": NOTE}) as service:
            body = {"task": "One", "tools": ["echo"], "wait": False}
            ada = service.client("ada")
            first = ada.post("/v1/ask", body).json()["run_id"]
            assert model.asked.wait(PATIENCE)
            service.kill()
        with serving(cli, model=model.settings(), tools={"echo": ECHO, "note": NOTE}) as service:
            two = replace(service.stranger, token=ada.token).post(
                "/v1/ask", {"task": "Two", "continue": first}
            )
            assert two.result().expect("ok").value is False


def test_earlier_programs_are_not_run_again_with_the_network_open(cli):
    with ModelServer(py("x = 1; final_answer(x)"), py("final_answer([n, 'x' in globals()])")) as m:
        configure(cli, m)
        one = ask(cli, "One", "--var", "n=3").expect("ok")
        two = ask(cli, "Two", "--set=sandbox.network=full", after=one).expect("ok")
    assert two.value == [3, False]
    assert "gone" in told(m, 2)


def test_a_suspended_program_is_not_run_again_with_the_network_open(cli):
    with ModelServer(py("refund('a', 5); final_answer(1)")) as model:
        configure(cli, model, tools={"refund": REFUND}, approval={"handler": "queue"})
        one = ask(cli, "One", "--detach").expect("suspended")
        cli.command("approvals", "approve", one.approvals[0]["request_id"]).expect(0)
        again = "runs", "continue", one.run_id
        cli.command(*again, "--set=sandbox.network=full").expect(2, "sandbox.network")
        assert cli.logged("refunds") == []
        cli.command(*again).expect(0)
    assert len(cli.logged("refunds")) == 1


def test_a_secret_is_masked_before_its_text_is_cut(cli):
    shows = "import sys; print(key * 999); print(key * 999, file=sys.stderr)\n"
    script = py(shows + "[key * 999]"), py("echo(key * 9); raise Exception(key * 60)"), py("1")
    with ModelServer(*script) as model:
        configure(
            cli, model, tools={"echo": ECHO}, agent={"max_steps": 3, "max_observation": "1KiB"}
        )
        ask(cli, "One", *STEPS, "--var", f'key="{KEY}"', "--var", f'long="{"x" * 180}{KEY}"')
    assert "[redacted" in told(model, 2)
    assert [part for part in (KEY[:10], KEY[-6:]) if part in history(model, 3)] == []


def test_a_cancel_while_the_model_writes_loses_neither_the_words_nor_the_variables(cli):
    with ModelServer(HANG, py("final_answer(n)")) as model:
        configure(cli, model)
        process = start(cli, "First words", "--var", "n=3")
        assert model.asked.wait(PATIENCE)
        process.send_signal(signal.SIGINT)
        one = process.finish().result().expect("cancelled")
        assert ask(cli, "Go on", after=one).expect("ok").value == 3
    assert "First words" in history(model, 2)


def test_a_step_that_does_not_run_the_same_way_again_makes_no_call_and_the_model_is_told(cli):
    unsteady = "x = read(open('/dev/urandom', 'rb').read(8).hex()); final_answer(1)"
    with ModelServer(py(unsteady), py("final_answer([n, 'x' in globals()])")) as model:
        configure(cli, model, tools={"read": READ})
        one = ask(cli, "One", "--var", "n=3").expect("ok")
        assert ask(cli, "Two", after=one).expect("ok").value == [3, False]
    assert len(cli.logged("reads")) == 1
    assert "gone" in told(model, 2)


@pytest.mark.parametrize("given", ["--var", "--input"])
def test_a_secret_is_not_stored_for_the_next_task(cli, given):
    cli.write("key.txt", KEY)
    argument = f'key="{KEY}"' if given == "--var" else "key.txt"
    gone = "import os\nfinal_answer(['key' in globals(), os.path.exists('input/key.txt')])"
    with ModelServer(py("final_answer(1)"), py(gone)) as model:
        configure(cli, model)
        one = ask(cli, "One", given, argument).expect("ok")
        assert KEY.encode() not in stored(cli)
        assert ask(cli, "Two", after=one).expect("ok").value == [False, False]
    assert "could not be restored" in told(model, 2)


def test_labels_and_totals_carry_on(cli):
    guards = [
        {"tool": "refund", "totals": [{"sum": "amount", "per": "run", "max": 8}], "else": "deny"}
    ]
    script = py("echo(1); refund('a', 5); final_answer(1)"), py("refund('b', 5)")
    with ModelServer(*script) as model:
        tools = {"echo": ECHO, "refund": REFUND}
        flow = {"labels": {"private": ["echo"]}}
        configure(cli, model, tools=tools, guards=guards, flow=flow, agent={"max_repairs": 0})
        one = ask(cli, "One").expect("ok")
        two = ask(cli, "Two", after=one)
    assert (two.outcomes, len(cli.logged("refunds"))) == (["denied"], 1)
    assert "private" in two.labels


def test_what_the_user_named_in_an_earlier_task_still_counts(cli):
    sends = py("note('dee@b.example'); note('eve@b.example')")
    script = py("final_answer(echo(1))"), "To dee@b.example and eve@b.example?", sends
    with ModelServer(*script) as model:
        settings = {"tools": {"echo": ECHO, "note": NOTE}, "agent": {"max_repairs": 0}}
        flow = {"sinks": {"note": {"in": {"text": "task"}}}}
        configure(cli, model, approval={"handler": REFUSE}, flow=flow, **settings)
        two = ask(cli, "Write to dee@b.example", after=ask(cli, "Look")).expect("ok")
        assert ask(cli, "Yes", after=two).outcomes == ["ok", "denied"]


def test_stored_history_is_masked(cli):
    login = recorder("logins", effect="read", parameters=parameters(password="string"))
    script = py("login(password='correct-horse-battery9'); final_answer(1)"), "Done."
    with ModelServer(*script) as model:
        configure(cli, model, tools={"login": login}, flow={"trusted": ["*"]})
        one = ask(cli, f"Log in with correct-horse-battery9, and not {KEY}").expect("ok")
        assert KEY.encode() not in stored(cli)
        assert b"correct-horse-battery" not in stored(cli)
        ask(cli, "Two", after=one).expect("ok")
    assert "Log in with" in history(model, 2)


def test_an_unknown_call_is_not_repeated_unasked_by_the_next_task(cli):
    slow = {"command": ["sleep", "600"], "effect": "write", "timeout": "50ms"}
    script = [py("try: slow()\nexcept Exception: pass\nfinal_answer(1)"), py("slow()")]
    with ModelServer(*script) as model:
        settings = {"tools": {"slow": slow}, "agent": {"max_repairs": 0}}
        configure(cli, model, approval={"handler": REFUSE}, **settings)
        one = ask(cli, "One").expect("unresolved")
        assert ask(cli, "Two", after=one).outcomes == ["denied"]
    assert len(cli.logged("reviews")) == 1


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_images_and_charts_reach_the_server_and_stay_in_the_history(cli, provider):
    cli.write("dot.png", PNG)
    script = py(f"open('chart.png', 'wb').write({PNG!r})"), py("final_answer(1)"), "Two dots."
    with ModelServer(*script) as model:
        cli.env |= model.env
        cli.configure(model=model.settings(provider), flow={"trusted": ["*"]})
        cli.command("ask", "Look", "--image", "settings.json").expect(2, "not a PNG")
        one = ask(cli, "Look", "--image", "dot.png", *STEPS).expect("ok")
        two = ask(cli, "And?", after=one).expect("ok")
    image = {"type": "image", "media_type": "image/png", "data": base64.b64encode(PNG).decode()}
    assert [model.requests[2].messages[n]["content"][1:] for n in (0, 2)] == [[image]] * 2
    assert two.labels == ["untrusted"]


def test_a_chart_that_the_server_refuses_does_not_end_the_task(cli):
    draws = py(f"open('chart.png', 'wb').write({PNG[:30]!r})")
    with ModelServer(draws, Failure(400, "Could not process it"), py("final_answer(1)")) as model:
        configure(cli, model)
        assert ask(cli, "Draw", *STEPS).expect("ok").value == 1
    assert ["image/png" in history(model, turn) for turn in (2, 3)] == [True, False]


def test_an_outage_does_not_cost_the_history_its_images(cli):
    cli.write("dot.png", PNG)
    outage = [Failure(503, "Overloaded")] * 2
    with ModelServer(py("final_answer(1)"), *outage, "A dot.") as model:
        configure(cli, model, model_settings={"max_retries": 0})
        one = ask(cli, "Look", "--image", "dot.png").expect("ok")
        two = ask(cli, "What is it?", after=one).expect("failed")
        ask(cli, "Well?", after=two).expect("ok")
    assert "image/png" in history(model, 4)


def test_a_call_that_was_denied_is_asked_about_again_when_the_user_insists(cli):
    with ModelServer(py("refund('a', 5)"), py("refund('a', 5); final_answer(1)")) as model:
        settings = {"tools": {"refund": REFUND}, "agent": {"max_repairs": 0}}
        configure(cli, model, approval={"handler": REFUSE}, **settings)
        one = ask(cli, "Pay").expect("error")
        configure(cli, model, **settings)
        assert ask(cli, "Please do", after=one).expect("ok").outcomes == ["ok"]
    assert len(cli.logged("reviews")) == 2


def test_a_suspended_task_goes_on_with_the_variables_of_earlier_ones(cli):
    cli.write("data.txt", "5")
    script = [
        py("amount = int(open('input/data.txt').read()); final_answer(0)"),
        py("amount += 1; refund('a', amount); final_answer(amount)"),
        py("final_answer(amount)"),
    ]
    with ModelServer(*script) as model:
        configure(cli, model, tools={"refund": REFUND}, approval={"handler": "queue"})
        one = ask(cli, "One", "--input", "data.txt").expect("ok")
        two = ask(cli, "Two", "--detach", after=one).expect("suspended")
        cli.command("ask", "Three", "--continue", two.run_id).expect(125, "waits for a reviewer")
        cli.command("approvals", "approve", two.approvals[0]["request_id"]).expect(0)
        cli.command("runs", "continue", two.run_id).expect(0)
        assert ask(cli, "Three", after=two).expect("ok").value == 6
    assert cli.logged("refunds") == [{"order": "a", "amount": 6}]
    assert "gone" not in history(model, 3)


def test_history_is_backed_up_and_erased_with_its_task(cli):
    script = py("x = 'Zanzibar'; final_answer(1)"), "Noted.", py("final_answer(len(x))")
    with ModelServer(*script) as model:
        configure(cli, model)
        one = ask(cli, "One").expect("ok")
        two = ask(cli, "Two", after=one).expect("ok")
        cli.command("backup", "state.tar").expect(0)
        cli.command("audit", "erase", one.run_id).expect(0)
        assert not list(state(cli).glob("runs/*/conversation"))
        cli.command("ask", "Three", "--continue", two.run_id).expect(2, "erased")
        cli.env["HATCHWAY_STATE_DIR"] = str(cli.home / "restored")
        cli.command("restore", "state.tar").expect(0)
        assert ask(cli, "Three", after=two).expect("ok").value == 8


def test_a_change_that_a_restore_has_forgotten_is_not_repeated_unasked(cli):
    writes = py("note('a'); final_answer(1)")
    with ModelServer(py("final_answer(1)"), writes, writes) as model:
        settings = {"tools": {"note": NOTE}, "agent": {"max_repairs": 0}}
        configure(cli, model, approval={"handler": REFUSE}, **settings)
        one = ask(cli, "One").expect("ok")
        cli.command("backup", "state.tar").expect(0)
        assert ask(cli, "Two", after=one).outcomes == ["ok"]
        cli.command("restore", "state.tar").expect(0)
        cli.command("unpause").expect(0)
        assert ask(cli, "Two", after=one).outcomes == ["denied"]
    assert len(cli.logged("notes")) == len(cli.logged("reviews")) == 1


def test_history_is_erased_with_its_caller(cli):
    with ModelServer(py("x = 'Zanzibar'; final_answer(1)")) as model:
        configure(cli, model)
        one = ask(cli, "About Zanzibar", "--caller", "ada").expect("ok")
        assert b"Zanzibar" in stored(cli)
        cli.command("audit", "erase", "--caller", "ada").expect(0)
        assert b"Zanzibar" not in stored(cli)
        cli.command("ask", "Two", "--caller", "ada", "--continue", one.run_id).expect(2, "erased")


def test_history_expires_with_its_task(cli):
    with ModelServer(py("final_answer(1)")) as model:
        configure(cli, model, state={"retention": "1ms"})
        one = ask(cli, "One").expect("ok")
        cli.command("gc").expect(0)
        cli.command("ask", "Two", "--continue", one.run_id).expect(2, "expired")
    assert not list(state(cli).glob("runs/*/conversation"))


def test_history_is_trimmed_seldom_and_keeps_the_task(cli):
    script = [py(f"print('{n:02}' * 1000)") for n in range(19)]
    with ModelServer(*script, py("final_answer(1)")) as model:
        configure(cli, model, model_settings={"context_window": 8192})
        ask(cli, "The task", *STEPS).expect("ok")
    sent = [request.messages for request in model.requests]
    trims = sum(now[: len(before)] != before for before, now in pairwise(sent))
    assert 1 <= trims <= 3
    assert max(len(json.dumps(messages)) for messages in sent) < 8192 * 4
    assert all(messages[0]["content"].endswith("The task") for messages in sent)
    assert all(f"{n:02}" * 1000 in told(model, n + 2) for n in range(19))


def test_a_server_with_a_smaller_window_gets_less_and_a_refused_message_does_not_stay(cli):
    full = Failure(400, "This model's maximum context length is 9", code="context_length_exceeded")
    with ModelServer(py("final_answer('old')"), full, full, "Fine.") as model:
        configure(cli, model)
        one = ask(cli, "One").expect("ok")
        two = ask(cli, "x" * 50000, after=one).expect("failed")
        ask(cli, "Three", after=two).expect("ok")
    assert two.error["type"] == "ContextTooLong"
    assert [len(request.messages) for request in model.requests] == [1, 5, 1, 3]
    assert len(history(model, 4)) < 5000


def test_the_cap_ends_a_step_and_not_the_task(cli):
    reads = "for n in range(len(got), 60): got.append(echo(n))\nfinal_answer(len(got))"
    with ModelServer(py("got = []\n" + reads), py(reads), py("final_answer(len(got))")) as model:
        configure(cli, model, tools={"echo": ECHO})
        one = ask(cli, "Read 60", *STEPS).expect("ok")
        assert ask(cli, "How many?", after=one).expect("ok").value == 60
    assert (one.value, one.outcomes.count("ok")) == (60, 60)
    assert "more than 50 tool calls" in told(model, 2)


def test_the_service_continues_a_task_only_for_the_token_that_sent_it(cli):
    script = "Of what?", py("x = 6; final_answer(x)"), py("final_answer(x * 7)")
    with ModelServer(*script) as model:
        cli.env |= model.env
        with serving(cli, model=model.settings(), tools={"echo": ECHO, "note": NOTE}) as service:
            ada, bob = service.client("ada"), service.client("bob")
            body = {"task": "Count", "chat": True, "tools": ["echo"]}
            one = ada.post("/v1/ask", body).result().expect("ok")
            body = {"task": "Of six", "continue": one.run_id}
            bob.post("/v1/ask", body).expect(400, "no such task")
            ada.post("/v1/ask", body | {"images": ["/etc/hostname"]}).expect(400, "base64")
            two = ada.post("/v1/ask", body).result().expect("ok")
            cli.env["HATCHWAY_TOKEN"] = ada.token
            remote = "--server", ada.address, "--continue", two.run_id
            assert cli.command("ask", "Times 7", *remote).expect(0).stdout == "42\n"
    assert (one.reply, one.pattern, two.value) == ("Of what?", "steps", 6)
    assert "def note" not in model.requests[2].system
