"""`ask`, with a scripted model in front of real containers and tools."""

import errno
import json
import re
import signal
import zipfile

import pytest

from harness.driver import Driver
from harness.host import PATIENCE, wait_until
from harness.mcp_servers import scripted
from harness.model import HANG, KEY, ModelServer, Reply, tokens
from harness.operator import Result
from harness.terminal import Terminal
from harness.tools import APPROVE, ECHO, PAUSE, REFUND, REFUSE, parameters, recorder

STEPS = "--pattern", "steps"


def py(code):
    return f"Here it is.\n```python\n{code}\n```\n"


def told(model, turn):
    """The last thing that the model was told before this turn, which counts from 1."""
    return model.requests[turn - 1].messages[-1]["content"]


def configure(operator, model, **settings):
    operator.env |= model.env
    operator.configure(model=model.settings(), **settings)


def start(operator, *flags, task="Do it"):
    return operator.spawn(operator.binary, "ask", task, "--json", *operator.backend.flags, *flags)


def ask(operator, *flags, **more):
    return start(operator, *flags, **more).finish().result()


def test_a_repair_does_not_pay_again_and_one_journal_covers_it_all(cli):
    crashes = py('print("paying\\0"); refund("O-1", 42)\n1 / 0')
    with ModelServer(crashes, py('final_answer(refund("O-1", 42)["amount"])')) as model:
        configure(cli, model, tools={"refund": REFUND}, approval={"handler": APPROVE})
        result = ask(cli, "--set=budget.max_runs_per_day=1", task="Refund O-1").expect("ok")

    assert (result.value, result.outcomes) == (42, ["ok", "replayed"])
    assert len(cli.logged("refunds")) == len(cli.logged("reviews")) == 1
    assert told(model, 1) == "Refund O-1"
    for part in ("ZeroDivisionError", "line 2", "paying", 'refund {"order":"O-1","amount":42}: ok'):
        assert part in told(model, 2)

    assert [step["result"]["status"] for step in result.steps] == ["error", "ok"]
    assert result.steps[0]["program"].endswith("\n1 / 0")
    assert [len(step["calls"]) for step in result.steps] == [1, 1]
    assert result.steps[0]["tokens"] == tokens(100, 20)
    assert result.usage["tokens"] == tokens(200, 40)
    assert (result.usage["turns"], result.usage["calls"]) == (2, 2)
    assert result.usage["duration_ms"] >= sum(step["duration_ms"] for step in result.steps) > 0

    later = cli.run('refund("O-1", 42)', "--resume", result.run_id)
    assert later.outcomes == ["replayed"]
    records = cli.command("audit", "show", result.run_id, "--json").json()
    assert " ".join(record["type"] for record in records) == (
        "run_start warning turn run_start approval intent outcome run_end "
        "turn run_start outcome run_end run_end"
    )
    assert (records[0]["kind"], records[0]["task"]) == ("ask", "Refund O-1")
    assert (records[2]["input_tokens"], records[2]["output_tokens"]) == (100, 20)
    assert records[3]["program"] == result.steps[0]["program"]
    assert (records[-1]["run_id"], records[-1]["calls"]) == (result.run_id, 2)
    assert "tokens: 100 in, 20 out" in cli.command("audit", "show", result.run_id).stdout
    cli.command("audit", "verify").expect(0)


def test_a_denied_call_is_not_asked_about_again_and_stands_beside_the_answer(cli):
    lies = 'try: refund("O-1", 890)\nexcept ToolDenied: pass\nfinal_answer("Refunded!")'
    with ModelServer(py('refund("O-1", 890)'), py(lies)) as model:
        configure(cli, model, tools={"refund": REFUND}, approval={"handler": REFUSE})
        finished = cli.command("ask", "Refund O-1").expect(0)

    assert (finished.stdout, cli.logged("refunds")) == ("Refunded!\n", [])
    assert len(cli.logged("reviews")) == 1
    assert "denied: over the limit" in told(model, 2)
    beside = finished.stderr.partition("whatever the answer says")[2]
    assert beside.count('refund(order="O-1", amount=890)') == 2
    assert "2 turns, 200 tokens in, 40 out" in beside


def test_steps_share_a_sandbox_and_its_files(hatchway):
    hatchway.write("data.csv", "1,2,3")
    script = [
        py("n += 1; open('a.txt', 'w').write('old'); print('<' + 'x' * 50000 + '>'); echo(n)"),
        "I think that I am done.",
        py("n += 1; open('a.txt', 'w').write('new'); missing"),
        py("open('b.txt', 'w').write(open('input/data.csv').read()); final_answer(n)"),
    ]
    with ModelServer(*script) as model:
        configure(hatchway, model, tools={"echo": ECHO})
        flags = "--var", "n=10", "--input", "data.csv", "--output", "out.zip"
        result = ask(hatchway, *STEPS, *flags).expect("ok")

    assert (result.value, result.outcomes) == (12, ["ok"])
    assert all(part in told(model, 2) for part in ("<x", "x>", "left out", '{"value":11}'))
    assert len(told(model, 2)) < 9000
    assert "held no program" in told(model, 3)
    assert "NameError" in told(model, 4)
    assert (result.steps[1]["program"], result.steps[1]["reply"]) == (None, script[1])
    assert [file["path"] for file in result.files] == ["a.txt", "b.txt"]
    with zipfile.ZipFile(hatchway.folder / "out.zip") as archive:
        files = [(name, archive.read(name)) for name in archive.namelist()]
    assert files == [("a.txt", b"new"), ("b.txt", b"1,2,3")]


def test_a_lost_sandbox_is_furnished_again_and_steps_run_out(cli):
    with ModelServer(py("n = 0; import os; os._exit(3)"), py("n")) as model:
        configure(cli, model, agent={"pattern": "steps", "max_steps": 2})
        result = ask(cli, "--var", "n=10").expect("stopped")
    assert "sandbox was lost" in told(model, 2)
    assert result.steps[1]["result"]["value"] == 10
    assert (result.error["type"], result.value) == ("StepLimit", None)


def test_only_the_repairs_files_are_kept(cli):
    write = "for name in {}: open(name, 'w').write('{}')\n".format
    with ModelServer(py(write("'ab'", "bad") + "1 / 0"), py(write("'a'", "good"))) as model:
        configure(cli, model)
        ask(cli, "--output", "out").expect("ok")
    assert {p.name: p.read_text() for p in (cli.folder / "out").iterdir()} == {"a": "good"}


def test_a_file_whose_name_is_taken_is_not_said_to_be_kept(cli):
    cli.write("out/a", "mine")
    with ModelServer(py("for name in 'ab': open(name, 'w').write('new')")) as model:
        configure(cli, model)
        result = ask(cli, "--output", "out").expect("failed")
    assert "--overwrite" in result.error["message"]
    assert [row["path"] for row in result.files + result.files_left_out] == ["b", "a"]
    assert [row["path"] for row in result.files] == ["b"]
    assert {p.name: p.read_text() for p in (cli.folder / "out").iterdir()} == {
        "a": "mine",
        "b": "new",
    }


def test_an_old_version_does_not_stand_in_for_a_file_that_is_left_out(cli):
    write = "open('a', 'w').write('x' * {})".format
    with ModelServer(py(write(1)), py(write(2000) + "; final_answer(1)")) as model:
        configure(cli, model, sandbox={"files": {"max_output": "1KiB"}})
        result = ask(cli, *STEPS, "--output", "out").expect("failed")
    assert (result.files, result.files_left_out[0]["path"]) == ([], "a")
    assert list((cli.folder / "out").iterdir()) == []


def test_a_program_in_pieces_is_joined_and_a_draft_is_not_run(cli):
    pieces = py("n = 40") + py("paid = refund('O-1', n + 2)") + py("final_answer(paid['amount'])")
    draft = py("refund('O-2', 1)\nfinal_answer(1)") + py("refund('O-2', 2)\nfinal_answer(2)")
    with ModelServer(pieces, draft) as model:
        configure(cli, model, tools={"refund": REFUND}, approval={"handler": APPROVE})
        assert [ask(cli).expect("ok").value for _ in range(2)] == [42, 2]
    assert [call["amount"] for call in cli.logged("refunds")] == [42, 2]


def test_the_prompt_has_the_tasks_own_limits_and_a_folders_files(cli):
    cli.write("data/2025/q1.csv", "abcd")
    options = {"limits": {"max_tool_calls": 3, "timeout": "7s"}, "inputs": ["data"]}
    with ModelServer("No.") as model:
        cli.env |= model.env
        with Driver(cli, model=model.settings()) as driver:
            driver.do("ask", "Count", max_repairs=0, **options)
    for part in ("capped at 3 ", "may run for 7s", "input/data/2025/q1.csv (4 bytes)"):
        assert part in model.requests[0].system + told(model, 1)


def test_a_variable_cannot_hide_a_servers_tool(cli):
    with ModelServer() as model:
        configure(cli, model, mcpServers={"s": scripted()})
        cli.command("ask", "Do it", "--var=s_echo=1").expect(2, "'s_echo'", "hide")
        cli.run_plainly("1", "--var=s_echo=1").expect(2, "'s_echo'", "hide")


def test_the_prompt_shows_what_a_program_needs_and_no_more(cli):
    returns = {"type": "array", "items": parameters(id="string", total="number")}
    orders = recorder("orders", description="List orders.", effect="read", returns=returns)
    orders |= {"parameters": parameters(days="integer", tenant="string")}
    orders |= {"bind": {"tenant": "context.tenant"}}
    cli.write("prix été.csv", "abc")
    with ModelServer("No.") as model:
        agent = {"max_repairs": 0, "instructions": "Answer in {{French}}."}
        configure(cli, model, tools={"orders": orders}, agent=agent, max_tool_calls=7)
        flags = "--input", "prix été.csv", "--var", "limit=5", "--context", '{"tenant": "acme"}'
        result = ask(cli, *flags).expect("error")

    assert result.error["type"] == "NoProgram"
    assert result.error["message"].endswith("the model said: No.")
    prompt = model.requests[0].system + told(model, 1)
    for part in (
        "def orders(days: int) -> list",
        "List orders.",
        'return: list[{"id": str, "total": float}]',
        "capped at 7",
        "Never drop",
        "input/prix été.csv (3 bytes)",
        "limit = 5",
        "standard library",
        "Answer in {{French}}.",
    ):
        assert part in prompt
    assert "acme" not in prompt
    assert "tenant" not in prompt


def test_many_tools_are_an_index_to_search(cli):
    filler = ECHO | {"description": "Does a routine thing to a widget. " * 5}
    tools = {f"widget_op_{i}": filler for i in range(500)}
    tools["zebra_count"] = ECHO | {"description": "Counts striped animals."}
    with ModelServer("<search>striped</search>", "zebra_count(3)") as model:
        configure(cli, model, tools=tools, agent={"max_repairs": 0})
        result = ask(cli).expect("ok")
    assert "There are 501" in model.requests[0].system
    assert len(model.requests[0].system) < 9000
    assert "def zebra_count(value" in told(model, 2)
    assert (result.steps[0]["search"], result.value) == ("striped", {"value": 3})


def test_a_servers_tools_are_shown_and_a_timeout_is_repaired(cli):
    with ModelServer(py("while True: pass"), py("s_echo(word='hi')['word']")) as model:
        configure(cli, model, mcpServers={"s": scripted()})
        assert ask(cli, "--timeout", "2s").expect("ok").value == "hi"
    assert "def s_echo(" in model.requests[0].system
    assert "2s" in told(model, 2)


def test_a_plan_changes_nothing_until_it_is_applied(cli):
    with ModelServer(py('refund("O-1", 1); 1 / 0'), py('refund("O-1", 2); "planned"')) as model:
        configure(cli, model, tools={"refund": REFUND}, approval={"handler": APPROVE})
        ask(cli, "--plan", "plan.json").expect("ok")
    assert "plan" in model.requests[0].system
    assert cli.logged("refunds") == []
    cli.command("apply", "plan.json").expect(0)
    assert cli.logged("refunds") == [{"order": "O-1", "amount": 2}]


def test_answers_that_fail_a_check_go_back_to_the_model(cli):
    script = [py(f"final_answer({answer})") for answer in ("'ten'", 13, 10, "'x'")]
    with ModelServer(*script) as model:
        cli.env |= model.env
        options = {"answer_schema": {"type": "integer"}, "instructions": "Be brief."}
        with Driver(cli, model=model.settings()) as driver:
            result = Result(driver.do("ask", "Count", pattern="steps", **options)).expect("ok")
            failed = Result(driver.do("ask", "Count", max_repairs=0, **options)).expect("error")
            for wrong in ({"pattern": "x"}, {"max_steps": 0}, {"answer_schema": {"type": 1}}):
                with pytest.raises(OSError, match=next(iter(wrong))) as refusal:
                    driver.do("ask", "Count", **wrong)
                assert refusal.value.errno == errno.EINVAL

    assert result.value == 10
    assert '{"type":"integer"}' in told(model, 1)
    assert "schema" in told(model, 2)
    assert result.steps[1]["rejection"] == "13 is unlucky"
    assert "13 is unlucky" in told(model, 3)
    assert (failed.error["type"], failed.value) == ("AnswerRejected", None)


@pytest.mark.parametrize(
    ("settings", "code", "status", "words"),
    [
        ({"max_tool_calls": 1}, "echo(1); echo(2)", "stopped", "max_tool_calls"),
        ({"budget": {"max_llm_turns_per_run": 1}}, "1 / 0", "stopped", "max_llm_turns_per_run"),
        ({"sandbox": {"runtime": "absent"}}, "1", "failed", "absent"),
        ({"agent": {"max_repairs": 0}}, "1 / 0", "error", "division by zero"),
    ],
    ids=["cap", "turns", "sandbox", "repairs"],
)
def test_what_no_repair_follows(cli, settings, code, status, words):
    with ModelServer(py(code)) as model:
        configure(cli, model, tools={"echo": ECHO}, **settings)
        assert words in ask(cli).expect(status).error["message"]
    assert len(model.requests) == 1


def test_programs_share_the_budget_for_a_run(cli):
    with ModelServer(py("echo(1); 1 / 0"), py("echo(1)")) as model:
        configure(cli, model, tools={"echo": ECHO}, budget={"max_tool_calls_per_run": 1})
        result = ask(cli).expect("stopped")
    assert (result.outcomes, result.refused_calls) == (["ok", "over_budget"], 1)


def test_tokens_are_counted_even_past_the_limit(cli):
    with ModelServer("Hm.", py("echo(1)")) as model:
        configure(cli, model, tools={"echo": ECHO}, budget={"max_tokens_per_day": 200})
        first, second = ask(cli).expect("stopped"), ask(cli).expect("stopped")
    assert (first.calls, first.usage["turns"], second.usage["turns"]) == ([], 2, 0)
    assert re.findall(r"\d+", first.error["message"]) == ["200", "120", "120"]
    assert "with 240 used" in second.error["message"]


def test_a_reply_may_be_no_longer_than_the_budget_has_left(cli):
    with ModelServer("Hm.", Reply(py("1"), finish="cut_off", usage=(100, 380))) as model:
        configure(cli, model, budget={"max_tokens_per_run": 900, "max_tokens_per_day": 500})
        result = ask(cli).expect("stopped")
    assert [request.max_tokens for request in model.requests] == [500, 380]
    assert "max_tokens_per_day" in result.error["message"]


def test_a_reviewer_is_asked_once_for_each_turn_past_the_budget(cli):
    with ModelServer("Hm.", py("7")) as model:
        budget = {"max_tokens_per_run": 100, "on_exceeded": "escalate"}
        configure(cli, model, budget=budget, approval={"handler": APPROVE})
        assert ask(cli).expect("ok").value == 7
    assert [review["kind"] for review in cli.logged("reviews")] == ["escalation"] * 2
    assert [request.max_tokens for request in model.requests] == [None, None]


def test_a_cut_off_program_is_not_run(cli):
    with ModelServer(Reply(py("echo(1)"), finish="cut_off")) as model:
        configure(cli, model, tools={"echo": ECHO})
        result = ask(cli).expect("failed")
    assert (result.error["type"], result.calls) == ("ReplyCutOff", [])


def test_the_container_starts_while_the_model_thinks_and_a_cancel_ends_both(cli):
    with ModelServer(HANG) as model:
        configure(cli, model)
        process = start(cli)
        assert model.asked.wait(PATIENCE)
        wait_until(cli.containers, "the container")
        process.send_signal(signal.SIGINT)
        process.finish().result().expect("cancelled")


def test_no_repair_follows_a_cancel(cli):
    with ModelServer(py("pause()")) as model:
        configure(cli, model, tools={"pause": PAUSE})
        process = start(cli)
        cli.wait_for_file("paused", process)
        process.send_signal(signal.SIGINT)
        assert process.finish().result().expect("cancelled").outcomes == ["unknown"]
    assert len(model.requests) == 1


def test_a_terminal_shows_each_step_and_nothing_can_steer_it(cli):
    with ModelServer("\x1b]0;prose\x07", py("# \x1b[2J\nfinal_answer('\\x1b[2Jdone')")) as model:
        configure(cli, model)
        with Terminal(cli, ["ask", "Do it"]) as terminal:
            assert terminal.finish() == 0
            screen = terminal.screen
    for part in ("step 1", "  > final_answer(", "100 tokens in", "[2Jdone"):
        assert part in screen
    assert "\x1b[2J" not in screen
    assert "\x1b]" not in screen


@pytest.mark.parametrize(
    ("provider", "path", "name"),
    [("OPENAI", "/v1", "gpt-5-mini"), ("ANTHROPIC", "", "claude-sonnet-5-6")],
)
def test_one_key_is_enough(cli, provider, path, name):
    with ModelServer(py("print('6 * 7', end=''); 42")) as model:
        cli.env |= {f"{provider}_API_KEY": KEY, f"{provider}_BASE_URL": model.url + path}
        finished = cli.command("ask", "-", stdin=b"\xef\xbb\xbfWhat?").expect(0)
    assert finished.stdout == "6 * 7\n42\n"
    assert (model.requests[0].body["model"], told(model, 1)) == (name, "What?")


def test_wrong_usage_costs_no_turn(cli):
    with ModelServer() as model:
        cli.env |= {"OPENAI_BASE_URL": model.url, "ANTHROPIC_BASE_URL": model.url}
        cli.command("ask", "Do it").expect(2, "OPENAI_API_KEY", "model.base_url")
        cli.env |= {"OPENAI_API_KEY": KEY, "ANTHROPIC_API_KEY": KEY}
        cli.command("ask", "Do it").expect(2, "several", "--model")
        configure(cli, model)
        cli.command("ask", " ").expect(2, "empty")
        for flags, words in [
            (["--pattern", "step"], "steps"),
            ([*STEPS, "--plan", "plan.json"], "code-action"),
            ([*STEPS, "--resume", cli.run("1").run_id], "code-action"),
            (["--resume", "0123"], "no such run"),
            (["--input", "absent.csv"], "absent.csv"),
            (["--output", "."], "output"),
            (["--set", f"agent.answer_schema={json.dumps({'type': 1})}"], "answer_schema"),
        ]:
            cli.command("ask", "Do it", *flags).expect(2, words)
        configure(cli, model, agent={"answer_schema": {"type": 1}})
        cli.command("check").expect(2, "settings.json:1: agent.answer_schema")
    assert model.requests == []
