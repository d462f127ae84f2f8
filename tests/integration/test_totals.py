"""A guard's totals: what is charged, when it is released, and that nothing gets past one."""

import json
import sqlite3
from contextlib import closing

import pytest

from harness.bank import open_bank
from harness.host import wait_until
from harness.service import serving
from harness.shop import ATTEMPT, LOOKUP, open_shop, paid, put_order, refunds, settings, total
from harness.suspended import QUEUE, approve_and_go_on, decide, detach, go_on, records
from harness.tools import (
    APPROVE,
    REFUND,
    REFUSE,
    WAIT_FOR_RESUME,
    parameters,
    recorder,
    reviewer,
    shell,
)

ASK = {"else": "ask"}
EVERY_CALL = {"rules": []}


def room_left(cli, amount, order="O-1"):
    """Whether exactly that much of the total is left."""

    def verdict(amount):
        arguments = json.dumps({"order": order, "amount": amount})
        return cli.command("check", "--json", "--call", "refund", arguments).expect(0).json()

    return verdict(amount)["action"] != "deny" and verdict(amount + 0.01)["action"] == "deny"


def test_a_split_refund_is_stopped_in_this_run_and_the_next(hatchway):
    open_shop(hatchway, total())
    assert refunds(hatchway, *[89] * 3).outcomes == ["ok", "denied", "denied"]
    assert refunds(hatchway, 32, 31, 0.01).outcomes == ["denied", "ok", "denied"]
    assert refunds(hatchway, 120, order="O-2").outcomes == ["ok"]
    assert paid(hatchway) == [89, 31, 120]


def test_the_reviewer_gets_the_figures_and_the_program_none_that_was_looked_up(cli):
    guarded = total(per="found.id", max="found.total", **ASK)
    open_shop(cli, guarded, guard={"lookup": LOOKUP}, approval={"handler": REFUSE})
    result = refunds(cli, 4000, 1234, order="O-3")
    assert result.outcomes == ["ok", "denied"]
    (request,) = cli.logged("reviews")
    assert all(part in request["reason"] for part in ["O-3", "5234 of 4242"])
    assert "found.total" in result.value[1]
    assert "4242" not in json.dumps([result.value, result.calls])


def test_sums_are_exact(cli):
    open_shop(cli, total(max=0.3))
    assert refunds(cli, 0.1, 0.2, 1e-30).outcomes == ["ok", "ok", "denied"]
    open_shop(cli, total(max=10**20 + 1))
    assert refunds(cli, 10**20, 1, 1, order="O-2").outcomes == ["ok", "ok", "denied"]


def test_what_cannot_be_counted_never_runs_whoever_would_approve(cli):
    loose = recorder("refunds", effect="irreversible")
    open_shop(cli, total(**ASK), refund=loose, approval={"handler": APPROVE})
    faulty = [{"order": "O-1", "amount": a} for a in [-1, "5", True, None, [5], 1e-31, 1e30]]
    faulty += [
        {"order": "O-1"},
        {"amount": 1},
        *({"order": o, "amount": 1} for o in [None, [], {}]),
    ]
    code = f"for call in {faulty!r}:\n try: refund(**call)\n except Exception: pass"
    assert cli.run(code).outcomes == ["denied"] * len(faulty)
    assert paid(cli) == []


def test_a_key_has_one_total_however_it_is_spelt(cli):
    loose = recorder("refunds", effect="irreversible")
    open_shop(cli, total(), refund=loose)
    code = "for o in 42, 42.0, '42':\n try: refund(order=o, amount=100)\n except Exception: pass"
    assert cli.run(code).outcomes == ["ok", "denied", "denied"]
    open_shop(cli, total(per="found.id"), guard={"lookup": LOOKUP})
    assert refunds(cli, 100).outcomes + refunds(cli, 100, order=" o-1").outcomes == ["ok", "denied"]


def test_threads_and_processes_together_stay_within_it(cli):
    open_shop(cli, total())
    code = (
        f"{ATTEMPT}from concurrent.futures import ThreadPoolExecutor\n"
        "list(ThreadPoolExecutor(8).map(attempt, ['O-1'] * 12, [7] * 12))"
    )
    results = [process.finish().result() for process in [cli.start(code) for _ in range(4)]]
    assert sum(result.outcomes.count("ok") for result in results) == len(paid(cli)) == 120 // 7


def test_all_of_a_calls_totals_are_charged_or_none(cli):
    open_shop(cli, total(), total(per="caller", max=150))
    assert refunds(cli, 100).outcomes == ["ok"]
    assert refunds(cli, 100, 50, order="O-2").outcomes == ["denied", "ok"]
    assert refunds(cli, 71, 70, order="O-2", flags=["--caller=bo"]).outcomes == ["denied", "ok"]


def move_back(cli, hours):
    with closing(sqlite3.connect(cli.home / "state/state.db")) as database, database:
        for table in "charges", "new_charges":
            database.execute(f"UPDATE {table} SET at_us = at_us - ?", [hours * 3600 * 10**6])


def test_a_window_slides_and_totals_share_their_calls(cli):
    count = {"per": "caller", "else": "deny"}
    open_shop(cli, count | {"window": "1h", "max": 2}, count | {"window": "1d", "max": 3})
    assert refunds(cli, 1, 2, 3).outcomes == ["ok", "ok", "denied"]
    move_back(cli, 2)
    assert refunds(cli, 4, 5).outcomes == ["ok", "denied"]
    move_back(cli, 23)
    assert refunds(cli, 6, 7, 8).outcomes == ["ok", "ok", "denied"]


def test_a_new_limit_counts_the_earlier_calls(cli):
    open_shop(cli, total())
    refunds(cli, 100)
    open_shop(cli, {"max": 9}, total(max=150, window="30d"))
    assert room_left(cli, 50)


def test_per_run_covers_a_resume_which_is_not_charged_twice(cli):
    open_shop(cli, total(per="run"), approval={"handler": APPROVE})
    failed = cli.run("refund('O-1', 100); 1 / 0").expect("error")
    resumed = refunds(cli, 100, 21, 20, flags=["--resume", failed.run_id])
    assert resumed.outcomes == ["replayed", "denied", "ok"]
    assert refunds(cli, 120).outcomes == ["ok"]


def test_a_no_releases_it(cli):
    open_shop(cli, total(), approval=EVERY_CALL | {"handler": REFUSE})
    assert refunds(cli, 100).outcomes == ["denied"]
    assert room_left(cli, 120)


@pytest.mark.parametrize(
    ("edit", "outcome", "left"),
    [
        ({"order": "O-1", "amount": 30}, "ok", (90, 120)),
        ({"order": "O-2", "amount": 100}, "ok", (120, 20)),
        ({"order": "O-1", "amount": 121}, "denied", (120, 120)),
        ({"order": "O-1", "amount": -5}, "denied", (120, 120)),
    ],
)
def test_an_edit_is_charged_in_place_of_the_request(cli, edit, outcome, left):
    editor = reviewer({"approved": True, "modified_arguments": edit})
    open_shop(cli, total(), approval=EVERY_CALL | {"handler": editor})
    assert refunds(cli, 100).outcomes == [outcome]
    assert room_left(cli, left[0])
    assert room_left(cli, left[1], "O-2")


def test_an_approved_excess_counts(cli):
    open_shop(cli, total(**ASK), approval={"handler": APPROVE})
    assert refunds(cli, 89, 89, 1).outcomes == ["ok"] * 3
    figures = [request["objections"] for request in cli.logged("reviews")]
    assert figures == [{"guards[0].totals[0]": {"excess": excess}} for excess in [58, 59]]


@pytest.mark.parametrize(
    ("ending", "effect", "left"),
    [("exit 124", "irreversible", 20), ("exit 1", "irreversible", 20), ("exit 1", "write", 120)],
)
def test_it_is_kept_until_the_call_surely_did_not_happen(cli, ending, effect, left):
    open_shop(cli, total(), refund=REFUND | shell(f"cat; {ending}", effect=effect))
    call_id = refunds(cli, 100).calls[0]["call_id"]
    assert room_left(cli, left)
    resolved = cli.command("calls", "resolve", call_id, "--did-not-happen")
    assert (resolved.code == 0) == (left == 20)
    assert room_left(cli, 120)


def test_a_call_that_did_happen_stays_charged(cli):
    open_shop(cli, total(), refund=REFUND | shell("cat; exit 124"))
    call_id = refunds(cli, 100).calls[0]["call_id"]
    cli.command("calls", "resolve", call_id, "--happened").expect(0)
    assert cli.command("calls", "resolve", call_id, "--did-not-happen").code != 0
    assert room_left(cli, 20)


def test_a_repeat_is_one_call_and_refusing_it_releases_nothing(cli):
    with open_bank(400, 500) as bank:
        code = "refund('O-1', 100)"
        options = {"refund": bank.tool(parameters=REFUND["parameters"])}
        open_shop(cli, total(), approval={"handler": REFUSE}, **options)
        run_id = cli.run(code).expect("error").run_id
        assert room_left(cli, 120)
        assert cli.run(code, "--resume", run_id).outcomes == ["unknown"]
        assert cli.run(code, "--resume", run_id).outcomes == ["denied"]
        assert room_left(cli, 20)
        open_shop(cli, total(), approval={"handler": APPROVE}, **options)
        assert cli.run(code, "--resume", run_id).outcomes == ["ok"]
        assert room_left(cli, 20)


@pytest.mark.parametrize(("waiting", "left"), [("reviewer", 120), ("tool", 20)])
def test_a_kill_releases_only_what_was_never_sent(cli, waiting, left):
    if waiting == "tool":
        open_shop(cli, total(), refund=REFUND | shell(WAIT_FOR_RESUME))
    else:
        open_shop(cli, total(), approval=EVERY_CALL | {"handler": QUEUE["handler"]})
    process = cli.start("refund('O-1', 100)")
    wait_until(lambda: cli.queue() or (cli.folder / "paused").exists(), "the call")
    assert room_left(cli, 20)
    process.kill()
    process.wait()
    cli.resume()
    assert room_left(cli, left)
    wait_until(
        lambda: cli.command("gc", *cli.backend.flags).code == 0 and not cli.leftovers(), "gc"
    )
    assert room_left(cli, left)


def test_a_suspended_run_keeps_its_reservation_until_it_ends(hatchway):
    open_shop(hatchway, total(), approval=EVERY_CALL | QUEUE)
    first = detach(hatchway, "refund('O-1', 70)")
    second = detach(hatchway, "refund('O-1', 30)")
    assert room_left(hatchway, 20)
    hatchway.command("runs", "cancel", second.run_id).expect(0)
    assert room_left(hatchway, 50)
    assert approve_and_go_on(hatchway, first).outcomes == ["ok"]
    assert room_left(hatchway, 50)


def test_waiting_calls_are_each_asked_about_once(cli):
    open_shop(cli, total(max=0, **ASK), approval=QUEUE)
    waiting = [detach(cli, "refund('O-1', 50)") for _ in range(3)]
    for result, figure in zip(waiting, ["50 of", "100 of", "150 of"], strict=True):
        assert figure in result.approvals[0]["reason"]
    for result in reversed(waiting):
        approve_and_go_on(cli, result).expect("ok")
    assert paid(cli) == [50] * 3


@pytest.mark.parametrize("otherwise", ["ask", "deny"])
def test_an_approval_does_not_cover_a_limit_that_has_fallen_since(cli, otherwise):
    guarded = total(max="found.total", **{"else": otherwise})
    open_shop(cli, guarded, guard={"lookup": LOOKUP}, approval=EVERY_CALL | QUEUE)
    result = detach(cli, "refund('O-1', 100)")
    decide(cli, result)
    put_order(cli, "O-1", total=60)
    result = go_on(cli, result)
    assert paid(cli) == []
    if otherwise == "deny":
        assert result.outcomes == ["denied"]
        return
    assert "100 of 60" in result.expect("suspended").approvals[0]["reason"]
    approve_and_go_on(cli, result).expect("ok")
    assert paid(cli) == [100]


def test_reads_can_be_counted(cli):
    open_shop(cli, guard={"tool": "get_order", "totals": [{"max": 2, "else": "deny"}]})
    code = f"{ATTEMPT}[attempt(o, tool=get_order) for o in ['O-1', 'none', 'O-2']]"
    assert cli.run(code).outcomes == ["ok", "error", "denied"]


def test_mode_log_changes_nothing_and_keeps_count(cli):
    open_shop(cli, total(), guard={"mode": "log"})
    assert refunds(cli, 89, 89, -1).outcomes == ["ok"] * 3
    noted = records(cli, "objection")
    assert [(r["mode"], r["action"]) for r in noted] == [("log", "deny")] * 2
    assert "178 of 120" in noted[0]["reason"]
    open_shop(cli, total(max=200))
    assert room_left(cli, 22)


def test_a_masked_key_or_amount_is_not_shown_in_the_question(cli):
    approval = {"handler": REFUSE, "redact": ["order", "amount"]}
    open_shop(cli, total(**ASK), approval=approval)
    cli.run(f"{ATTEMPT}attempt('O-' + '55123', 7000 + 771)")
    (request,) = cli.logged("reviews")
    seen = json.dumps(request) + (cli.home / "state/journal.jsonl").read_text()
    assert "O-55123" not in seen
    assert "to 7771" not in seen


def test_a_restore_keeps_what_was_charged_since_the_backup(cli):
    open_shop(cli, total())
    refunds(cli, 30)
    cli.command("backup", "saved.tar.gz").expect(0)
    refunds(cli, 50)
    cli.command("restore", "saved.tar.gz").expect(0)
    assert room_left(cli, 40)


# Plans


def plan(cli, *amounts):
    return refunds(cli, *amounts, flags=["--plan", "plan.json"])


def apply(cli):
    return cli.command("apply", "plan.json", "--json").result()


def test_a_plan_is_judged_as_a_whole_and_charged_when_applied(cli):
    open_shop(cli, total(), approval={"handler": APPROVE})
    assert plan(cli, 89, 89, 31).outcomes == ["planned", "denied", "planned"]
    assert room_left(cli, 120)
    apply(cli).expect("ok")
    assert room_left(cli, 0)
    assert len(cli.logged("reviews")) == 1


def test_nothing_of_a_plan_runs_if_it_no_longer_fits(cli):
    open_shop(cli, total(), approval={"handler": APPROVE})
    plan(cli, 50, 50)
    refunds(cli, 30)
    assert apply(cli).expect("stopped").error["type"] == "PlanDenied"
    assert (paid(cli), cli.logged("reviews")) == ([30], [])


def test_a_plans_reviewer_is_told_of_an_excess_and_asked_once(cli):
    open_shop(cli, total(**ASK), approval={"handler": APPROVE})
    plan(cli, 89, 89)
    apply(cli).expect("ok")
    (request,) = cli.logged("reviews")
    assert "178 of 120" in request["reason"]


def test_an_excess_that_arises_during_a_plans_review_is_asked_about(cli):
    slow = reviewer({"approved": True}, before=WAIT_FOR_RESUME)
    open_shop(cli, total(**ASK), approval={"handler": slow})
    plan(cli, 100)
    process = cli.spawn(cli.binary, "apply", "plan.json", "--json")
    cli.wait_for_file("paused", process)
    refunds(cli, 50)
    cli.resume()
    process.finish().result().expect("ok")
    assert [request["kind"] for request in cli.logged("reviews")] == ["plan", "call"]


def test_a_plan_that_fills_its_total_can_go_on_after_an_unknown_call(cli):
    with open_bank(200, 500) as bank:
        tool = bank.tool(parameters=REFUND["parameters"])
        open_shop(cli, total(), refund=tool, approval={"handler": APPROVE})
        plan(cli, 50, 40, 30)
        apply(cli).expect("error")
        assert room_left(cli, 30)
        apply(cli).expect("ok")
        assert room_left(cli, 0)


# Where the parts meet


def test_runs_that_each_repeat_a_refused_call_each_pay(cli):
    once = shell(
        "[ -e refused ] && tee -a refunds.log || { touch refused; exit 1; }", effect="write"
    )
    options = settings(total(), refund=REFUND | once)
    options["tools"]["wait"] = shell(f"echo 1 >> waiting.log; {WAIT_FOR_RESUME}")
    with serving(cli, **options) as service:
        client = service.operator
        client.run("refund('O-1', 100)", conversation="c").expect("error")
        runs = [
            client.start(f"wait(n={n}); refund('O-1', 100)", conversation="c") for n in range(3)
        ]
        wait_until(lambda: len(cli.logged("waiting")) == 3, "each run to know the refusal")
        cli.resume()
        assert sorted(client.finish(run).outcomes[1] for run in runs) == ["denied", "denied", "ok"]
    assert paid(cli) == [100]
    assert room_left(cli, 20)


def test_only_one_of_the_runs_that_repeat_a_refused_call_gets_its_id(cli):
    note_id = """printf '"%s"\\n' "$HATCHWAY_CALL_ID" >> ids.log"""
    once = shell(f"{note_id}; [ -e refused ] || {{ touch refused; exit 1; }}", effect="write")
    options = settings(total(), refund=REFUND | once)
    options["tools"]["wait"] = shell(f"echo 1 >> waiting.log; {WAIT_FOR_RESUME}")
    with serving(cli, **options) as service:
        client = service.operator
        client.run("refund('O-1', 30)", conversation="c").expect("error")
        runs = [client.start(f"wait(n={n}); refund('O-1', 30)", conversation="c") for n in range(3)]
        wait_until(lambda: len(cli.logged("waiting")) == 3, "each run to know the refusal")
        cli.resume()
        assert [client.finish(run).outcomes[1] for run in runs] == ["ok"] * 3
    refused, *repeats = cli.logged("ids")
    assert len(set(repeats)) == 3
    assert refused in repeats
    assert room_left(cli, 30)


def test_per_run_goes_on_when_a_step_is_resumed_outside_its_session(cli):
    with serving(cli, **settings(total(per="run"))) as service:
        client = service.operator
        steps = f"/v1/sessions/{client.post('/v1/sessions').json()['session_id']}/runs"
        client.post(steps, {"code": "refund('O-1', 70)"}).result().expect("ok")
        step = client.post(steps, {"code": "refund('O-2', 30); 1 / 0"}).result().expect("error")
        code = ATTEMPT + "refund('O-2', 30)\nattempt('O-3', 21), attempt('O-3', 20)"
        assert client.run(code, resume=step.run_id).outcomes == ["replayed", "denied", "ok"]
    assert paid(cli) == [70, 30, 20]


def test_an_unknown_repeat_of_a_refused_call_is_released_under_the_first_id(cli):
    with open_bank(400, 500) as bank:
        open_shop(cli, total(), refund=bank.tool(parameters=REFUND["parameters"]))
        first = cli.run("refund('O-1', 100)")
        assert cli.run("refund('O-1', 100)", "--resume", first.run_id).outcomes == ["unknown"]
    assert room_left(cli, 20)
    cli.command("calls", "resolve", first.calls[0]["call_id"], "--did-not-happen").expect(0)
    assert room_left(cli, 120)


def test_a_window_counts_from_the_approval(cli):
    open_shop(cli, total(window="3h"), approval=EVERY_CALL | QUEUE)
    result = detach(cli, "refund('O-1', 100)")
    move_back(cli, 2)
    approve_and_go_on(cli, result).expect("ok")
    move_back(cli, 2)
    assert room_left(cli, 20)
    move_back(cli, 2)
    assert room_left(cli, 120)


@pytest.mark.parametrize(("meanwhile", "left"), [(10, 40), (30, 120)])
def test_a_call_that_waits_past_its_window_is_judged_anew_and_counts_once(cli, meanwhile, left):
    rules = [{"tool": "refund", "when": {"amount": {"maximum": 30}}, "action": "allow"}]
    open_shop(
        cli, total(window="1h"), total(window="1d", max=150), approval={"rules": rules} | QUEUE
    )
    result = detach(cli, "refund('O-1', 100)")
    move_back(cli, 2)
    assert refunds(cli, meanwhile).outcomes == ["ok"]
    assert approve_and_go_on(cli, result).outcomes == ["ok" if meanwhile == 10 else "denied"]
    move_back(cli, 2)
    assert room_left(cli, left)


def test_a_read_that_waits_is_released_unless_it_is_made(cli):
    guard = {"tool": "get_order", "totals": [{"max": 1}], "else": "deny"}
    open_shop(cli, guard=guard, approval={"tools": "get_order"} | QUEUE)
    cli.command("runs", "cancel", detach(cli, "get_order('O-1')").run_id).expect(0)
    approve_and_go_on(cli, detach(cli, "get_order('O-1')")).expect("ok")
    assert cli.run("get_order('O-1')", "--detach").outcomes == ["denied"]


def test_an_amount_that_the_tool_declares_as_text(cli):
    textual = recorder("refunds", parameters=parameters(order="string", amount="string"))
    open_shop(cli, total(), refund=textual)
    outcomes = refunds(cli, "119.99", "-1", "1,00", "", "0.02", "0.01").outcomes
    assert outcomes == ["ok", *["denied"] * 4, "ok"]
