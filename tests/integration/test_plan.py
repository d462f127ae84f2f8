"""Planning changes nothing, and applying makes exactly the planned calls, each at most once."""

import json
import signal
import time
from datetime import datetime
from pathlib import Path

import pytest

from harness.host import json_values
from harness.tools import APPROVE, ECHO, REFUSE, WAIT_FOR_RESUME, parameters, reviewer, shell

# A file named fail-N or pause-N makes the payment to N fail, or pause once it has had its effect.
PAY = shell(
    f"""read -r call; to=${{call#*'"to":"'}}; to=${{to%%'"'*}}
    [ ! -e "fail-$to" ] || {{ echo the bank is closed >&2; exit 1; }}
    printf '%s\\n' "$call" >> payments.log
    [ ! -e "pause-$to" ] || {{ {WAIT_FOR_RESUME}; }}""".replace("${", "$${"),
    effect="irreversible",
    parameters=parameters(to="string", amount={}),
)
BALANCE = shell("cat balance", effect="read")
TOOLS = {"pay": PAY, "balance": BALANCE, "echo": ECHO}
PROGRAM = "balance()\nfor to in 'abc': pay(to, 1.0)"
YES = {"approved": True, "reviewer_id": "grace"}


class Treasurer:
    def __init__(self, operator):
        self.operator = operator
        self.file = operator.folder / "plan.json"
        operator.write("balance", "100")
        self.configure()

    def configure(self, handler=APPROVE, rules=(), tools=TOOLS, **settings):
        approval = {"handler": handler, "rules": rules}
        self.operator.configure(tools=tools, approval=approval, **settings)

    def plan(self, code=PROGRAM, *flags):
        return self.operator.run(code, "--plan=plan.json", *flags)

    def start_apply(self, *flags):
        return self.operator.spawn(self.operator.binary, "apply", "plan.json", "--json", *flags)

    def apply(self, *flags):
        return self.start_apply(*flags).finish().result()

    def start_apply_and_pause_at(self, to):
        pause = self.operator.write(f"pause-{to}", "")
        process = self.start_apply()
        self.operator.wait_for_file("paused", process)
        pause.unlink()
        return process

    def expect_refusal(self, words, *flags):
        self.operator.command("apply", "plan.json", *flags).expect(2, words)
        assert (self.paid, self.reviews) == ("", [])

    @property
    def paid(self):
        return "".join(payment["to"] for payment in self.operator.logged("payments"))

    @property
    def reviews(self):
        return self.operator.logged("reviews")

    @property
    def last_asked(self):
        return [(call["arguments"]["to"], call["state"]) for call in self.reviews[-1]["calls"]]


@pytest.fixture
def treasurer(cli):
    return Treasurer(cli)


@pytest.fixture
def planned(treasurer):
    treasurer.plan().expect("ok")
    return treasurer


def test_one_review_runs_exactly_the_planned_calls(cli, treasurer):
    bound = PAY | {"bind": {"tenant": "context.tenant"}, "env": {"KEY": "hunter2-hunter2"}}
    treasurer.configure(reviewer(YES), tools=TOOLS | {"pay": bound})
    amounts = [1.0, 10**30, "é\0"]
    code = f"balance()\nfor to, amount in zip('abc', {amounts!r}): pay(to, amount)"
    result = treasurer.plan(code, "--caller=ada", '--context={"tenant": "acme"}').expect("ok")
    assert result.outcomes == ["ok", "planned", "planned", "planned"]
    assert (treasurer.paid, treasurer.reviews) == ("", [])
    assert "hunter2" not in treasurer.file.read_text()

    applied = treasurer.apply("--caller=ada", "--set=max_tool_calls=1").expect("ok")
    expected = [
        {"to": to, "amount": n, "tenant": "acme"} for to, n in zip("abc", amounts, strict=True)
    ]
    (request,) = treasurer.reviews
    assert (request["kind"], request["caller"], request["program"]) == ("plan", "ada", code)
    assert repr([call["arguments"] for call in request["calls"]]) == repr(expected)
    assert repr(cli.logged("payments")) == repr(expected)
    plan_id = request["plan_id"]
    assert applied.value == {"plan_id": plan_id, "applied": 3, "already_applied": 0, "remaining": 0}

    journal = json_values(Path(cli.env["HATCHWAY_STATE_DIR"], "journal.jsonl").read_text())
    records = [record for record in journal if record.get("run_id") == applied.run_id]
    assert (records[0]["kind"], records[0]["plan_id"]) == ("apply", plan_id)
    intents = [r for r in records if r["type"] == "intent" and r["tool"] == "pay"]
    assert [intent["reviewer_id"] for intent in intents] == ["grace"] * 3

    again = treasurer.apply("--caller=ada").expect("ok")
    assert (again.calls, again.value["already_applied"], len(treasurer.reviews)) == ([], 3, 1)


def test_placeholder_can_be_shown_and_nothing_else(treasurer):
    code = """
        import copy, pickle
        r = pay('a', 1)
        print(r, f'{r:>8.2f}', '%s' % r, [copy.deepcopy(r)], pickle.loads(pickle.dumps(r)))
        uses = ['r + 1', '1 + r', 'not r', 'r == 1', 'r < 1', 'r["id"]', 'r.get("id")', 'len(r)',
                'list(r)', 'float(r)', '"id" in r', '{r}', 'pay("b", r)', 'echo({"deep": [r]})']
        allowed = []
        for use in uses:
            try:
                eval(use)
                allowed.append(use)
            except BaseException as error:
                assert type(error).__name__ == 'PlannedResultError', use
        final_answer({'allowed': allowed, 'results': [r]})
    """
    result = treasurer.plan(code).expect("ok")
    text = f"<pay: planned as call {result.calls[0]['call_id']}>"
    assert result.value == {"allowed": [], "results": [text]}
    assert result.stdout.count(text) == 5
    assert result.outcomes == ["planned"]


@pytest.mark.parametrize(
    ("use", "status"),
    [("r['id']", "error"), ("pay('b', [f'see {r}'])", "stopped"), ("echo({str(r): 1})", "stopped")],
)
def test_using_a_placeholder_gives_no_plan_even_if_caught(treasurer, use, status):
    result = treasurer.plan(f"r = pay('a', 1)\ntry: {use}\nexcept Exception: pass").expect(status)
    assert result.error["type"] == "PlannedResultError"
    assert "without --plan" in result.error["message"]
    assert not treasurer.file.exists()


def test_read_after_a_planned_call_is_flagged(treasurer):
    result = treasurer.plan("balance(); pay('a', 1); echo(1); echo(1)").expect("ok")
    assert ["does not reflect" in call.get("note", "") for call in result.calls] == [0, 0, 1, 1]
    assert [read["stale"] for read in json.loads(treasurer.file.read_text())["reads"]] == [0, 1, 1]
    treasurer.apply().expect("ok")
    assert "2 of its reads" in treasurer.reviews[0]["reason"]


def test_read_repeated_after_a_planned_call_gives_no_plan_even_if_caught(treasurer):
    code = """
        for to in 'abc':
            try:
                if balance() >= 80: pay(to, 80)
            except Exception:
                pass
    """
    result = treasurer.plan(code).expect("stopped")
    assert result.outcomes == ["ok", "planned", "invalid", "invalid"]
    assert result.error["type"] == "PlannedResultError"
    assert "balance" in result.error["message"]
    assert not treasurer.file.exists()


def test_planning_with_a_way_around_the_gate_is_refused(cli):
    cli.run_plainly("1", "--plan=plan.json", "--set=sandbox.network=full").expect(2, "network")


def test_plan_replaces_only_a_plan_or_an_empty_file(cli, treasurer):
    journal = cli.home / "state/journal.jsonl"
    journal.parent.mkdir(mode=0o700)
    cli.run_plainly(PROGRAM, "--plan", journal).expect(125, "not a plan")
    cli.command("audit", "verify").expect(0)

    cli.write("data.json", '{"calls": []}')
    for file in journal, cli.folder / "data.json", cli.folder / "balance":
        before = file.read_bytes()
        cli.run_plainly(PROGRAM, "--plan", file).expect(2, "not a plan")
        assert file.read_bytes() == before

    treasurer.file.touch()
    assert treasurer.plan().expect("ok").run_id in treasurer.file.read_text()
    assert treasurer.plan().expect("ok").run_id in treasurer.file.read_text()


def test_plan_is_bounded(treasurer):
    code = "for to in 'abc':\n try: pay(to, 'x' * 500_000)\n except BudgetExceeded: pass"
    result = treasurer.plan(code, "--set=sandbox.max_message=1MiB").expect("stopped")
    assert result.outcomes == ["planned", "planned", "over_budget"]
    assert "sandbox.max_message" in result.error["message"]
    assert not treasurer.file.exists()


def test_changed_plan_is_refused_and_reformatted_one_is_not(planned):
    original = planned.file.read_text()
    for edit in [
        lambda plan: plan["calls"][0]["arguments"].update(amount=1),
        lambda plan: plan["calls"].reverse(),
        lambda plan: plan["calls"].pop(),
        lambda plan: plan["reads"].clear(),
        lambda plan: plan.update(id="0" * 16),
        lambda plan: plan.update(context={"tenant": "other"}),
        lambda plan: plan.update(mac=""),
    ]:
        plan = json.loads(original)
        edit(plan)
        planned.file.write_text(json.dumps(plan))
        planned.expect_refusal("not authentic")
    for text in ["[]", "{}", original[:-20]]:
        planned.file.write_text(text)
        planned.expect_refusal("not a plan")

    text = json.dumps(json.loads(original), indent=3, sort_keys=True)
    planned.file.write_text(text, encoding="utf-8-sig", newline="\r\n")
    planned.apply().expect("ok")
    assert planned.paid == "abc"


def test_plan_is_bound_to_caller_tools_and_state(cli, planned):
    planned.expect_refusal("caller 'default'", "--caller=eve")
    planned.configure(tools=TOOLS | {"pay": PAY | {"env": {"BANK": "live"}}})
    planned.expect_refusal("'pay' has changed")
    planned.configure(effects={"balance": "write"})
    planned.expect_refusal("'balance' has changed")
    planned.configure(tools={"pay": PAY})
    planned.expect_refusal("'balance'")

    planned.configure()
    for path in Path(cli.env["HATCHWAY_STATE_DIR"]).glob("state.db*"):
        path.unlink()
    planned.expect_refusal("no record")
    cli.env["HATCHWAY_STATE_DIR"] = str(cli.home / "elsewhere")
    planned.expect_refusal("not authentic")


def test_plan_expires(treasurer):
    treasurer.plan(PROGRAM, "--set=state.plan_lifetime=1s").expect("ok")
    expiry = datetime.fromisoformat(json.loads(treasurer.file.read_text())["expires_at"])
    time.sleep(max(0, expiry.timestamp() - time.time()) + 0.01)
    treasurer.expect_refusal("expired")


def test_nothing_runs_without_a_plain_yes_or_against_a_new_rule(planned):
    planned.configure(rules=[{"tool": "pay", "when": {"to": {"const": "c"}}, "action": "deny"}])
    assert "call 3" in planned.apply().expect("stopped").error["message"]
    assert planned.reviews == []
    for handler in [REFUSE, reviewer(YES | {"modified_arguments": {"to": "z", "amount": 1}})]:
        planned.configure(handler)
        assert planned.apply().expect("stopped").error["type"] == "PlanDenied"
    assert planned.paid == ""


def test_read_that_changes_during_the_review_refuses_the_plan(planned):
    planned.configure(reviewer(YES, before="echo 99 > balance"))
    assert planned.apply().expect("stopped").error["type"] == "PlanOutdated"
    assert planned.paid == ""
    assert planned.apply("--no-recheck").expect("ok").outcomes == ["ok"] * 3
    assert "checked" in planned.reviews[-1]["reason"]


def test_rechecked_read_is_credited_only_to_a_reviewer_who_saw_it(cli, treasurer):
    rules = [{"tool": "balance", "action": "ask"}]
    treasurer.configure(rules=rules)
    treasurer.plan("balance(); echo(1); pay('a', 1)").expect("ok")

    only_plans = shell("""grep -q '"kind":"plan"' && echo '{"approved": true}'""")
    treasurer.configure(only_plans, rules)
    assert treasurer.apply().expect("stopped").outcomes == ["denied"]

    treasurer.configure(reviewer(YES), rules)
    applied = treasurer.apply().expect("ok")
    assert [request.get("tool") for request in treasurer.reviews[1:]] == [None, "balance"]
    journal = json_values(Path(cli.env["HATCHWAY_STATE_DIR"], "journal.jsonl").read_text())
    credited = {
        r["tool"]
        for r in journal
        if r.get("run_id") == applied.run_id and r.get("reviewer_id") and r.get("tool")
    }
    assert credited == {"balance", "pay"}


def test_failed_read_is_rechecked_too(cli, treasurer):
    (cli.folder / "balance").unlink()
    treasurer.plan("try: balance()\nexcept ToolError: pay('a', 1)").expect("ok")
    balance = cli.write("balance", "100")
    assert treasurer.apply().expect("stopped").error["type"] == "PlanOutdated"
    balance.unlink()
    assert treasurer.apply().expect("ok").outcomes == ["error", "ok"]


def test_apply_stops_at_a_failure_and_later_does_the_rest(cli, planned):
    failure = cli.write("fail-b", "")
    assert "the bank is closed" in planned.apply().expect("error").error["message"]
    assert planned.paid == "a"
    failure.unlink()
    cli.write("balance", "99")
    planned.apply().expect("ok")
    assert [call["number"] for call in planned.reviews[-1]["calls"]] == [2, 3]
    assert planned.last_asked == [("b", "failed"), ("c", "pending")]
    assert planned.paid == "abc"


def test_budget_stops_an_apply(planned):
    result = planned.apply("--set=budget.max_irreversible_per_run=2").expect("stopped")
    assert (result.outcomes[-1], result.value["remaining"]) == ("over_budget", 1)
    planned.apply().expect("ok")
    assert planned.paid == "abc"


def test_concurrent_apply_waits_and_asks_only_for_the_rest(cli, planned):
    failure = cli.write("fail-b", "")
    first = planned.start_apply_and_pause_at("a")
    planned.configure(reviewer(YES, before=f"rm {failure.name}"))
    second, third = (cli.spawn(cli.binary, "apply", "plan.json") for _ in range(2))
    for waiting in (second, third):
        assert b"waiting for another apply" in waiting.stderr.readline()
    third.send_signal(signal.SIGINT)
    third.finish().expect(130)

    cli.resume()
    first.finish().result().expect("error")
    second.finish().expect(0)
    assert planned.last_asked == [("b", "failed"), ("c", "pending")]
    assert planned.paid == "abc"


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT], ids=lambda how: how.name)
def test_interrupted_call_is_unknown_until_it_succeeds(cli, planned, how):
    process = planned.start_apply_and_pause_at("b")
    process.send_signal(how)
    process.finish().expect(130 if how == signal.SIGINT else -how)

    failure = cli.write("fail-b", "")
    planned.apply().expect("error")
    assert planned.paid == "ab"
    failure.unlink()
    planned.apply().expect("ok")
    assert planned.last_asked == [("b", "unknown"), ("c", "pending")]
    assert "outcome is unknown" in planned.reviews[-1]["reason"]
    assert planned.paid == "abbc"
    cli.command("audit", "verify").expect(0)
