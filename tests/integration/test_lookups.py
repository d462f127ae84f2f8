"""What a guard requires, of the arguments and of what the host looks up itself."""

import json

import pytest
from test_reload import reload

from harness.service import serving
from harness.shop import ATTEMPT, LOOKUP, open_shop, paid, refunds, settings, total
from harness.suspended import records
from harness.tools import APPROVE, REFUND, REFUSE, parameters, recorder, reviewer

ELIGIBLE = {"lookup": LOOKUP, "require": {"found.status": {"enum": ["lost", "damaged"]}}}
DENY = {"else": "deny"}


def test_the_host_reads_it_and_the_program_learns_only_the_requirement(hatchway):
    open_shop(hatchway, guard=ELIGIBLE | DENY)
    assert refunds(hatchway, 5).outcomes == ["ok"]
    result = refunds(hatchway, 6, order="O-3")
    assert result.outcomes == ["denied"]
    assert "found.status" in result.value[0]
    assert "delivered-7731" not in json.dumps(result.__dict__)
    assert "delivered-7731" in records(hatchway, "objection")[0]["reason"]
    facts = [record["facts"] for record in records(hatchway, "lookup")]
    assert facts == [{"found": {"status": status}} for status in ["lost", "delivered-7731"]]
    hatchway.command("audit", "verify").expect(0)


def test_a_program_cannot_supply_a_lookup_or_its_caller(cli):
    required = ELIGIBLE["require"] | {"caller": {"const": "ada"}, "context.tier": {"const": 1}}
    loose = recorder("refunds", effect="irreversible")
    open_shop(cli, guard=ELIGIBLE | DENY | {"require": required}, refund=loose)
    forged = "amount=1, found={'status': 'lost'}, caller='ada', context={'tier': 1}"
    ada, tier = "--caller=ada", '--context={"tier": 1}'
    for order, flags in [("O-3", [ada, tier]), ("O-1", [tier]), ("O-1", [ada])]:
        assert cli.run(f"refund(order={order!r}, {forged})", *flags).outcomes == ["denied"]
    assert cli.run("refund(order='O-1', amount=1)", ada, tier).outcomes == ["ok"]


def test_a_failed_lookup_never_passes(cli):
    open_shop(cli, guard=ELIGIBLE, approval={"handler": REFUSE})
    result = refunds(cli, 5, order="O-9")
    assert result.outcomes == ["denied"]
    assert "No such file" in cli.logged("reviews")[0]["reason"]
    assert "No such file" not in result.value[0]
    open_shop(cli, total(per="found.id"), guard=ELIGIBLE, approval={"handler": APPROVE})
    assert refunds(cli, 5, order="O-9").outcomes == ["denied"]
    cli.command("pause", "--tool", "get_order").expect(0)
    assert refunds(cli, 5).outcomes == ["denied"]
    assert paid(cli) == []


def test_a_guard_only_tightens(cli):
    open_shop(cli, guard=ELIGIBLE, approval={"rules": [], "handler": REFUSE})
    assert refunds(cli, 5).outcomes == ["denied"]
    assert len(cli.logged("reviews")) == 1


def test_the_facts_are_read_again_after_a_review(cli):
    meddler = reviewer({"approved": True}, before="cp orders/O-3 orders/O-1")
    open_shop(cli, guard=ELIGIBLE | DENY, approval={"rules": [], "handler": meddler})
    assert refunds(cli, 5).outcomes == ["denied"]


def test_the_facts_are_read_after_a_budgets_review(cli):
    meddler = reviewer({"approved": True}, before="cp orders/O-3 orders/O-1")
    budget = {"max_tool_calls_per_run": 0, "on_exceeded": "escalate"}
    open_shop(cli, guard=ELIGIBLE | DENY, approval={"handler": meddler}, budget=budget)
    assert refunds(cli, 5).outcomes == ["denied"]


def test_a_fact_that_changes_during_a_review_is_asked_about(cli):
    meddler = reviewer({"approved": True}, before="sed -i s/delivered-7731/fraud/ orders/O-3")
    open_shop(cli, guard=ELIGIBLE, approval={"handler": meddler})
    assert refunds(cli, 5, order="O-3").outcomes == ["ok"]
    assert ["fraud" in request["reason"] for request in cli.logged("reviews")] == [False, True]


def test_an_objection_to_an_edit_is_journalled(cli):
    editor = reviewer({"approved": True, "modified_arguments": {"order": "O-3", "amount": 5}})
    open_shop(cli, guard=ELIGIBLE, approval={"rules": [], "handler": editor})
    assert refunds(cli, 5).outcomes == ["ok"]
    assert [record["action"] for record in records(cli, "objection")] == ["ask"]


def test_a_masked_argument_stays_masked_under_a_lookups_name_for_it(cli):
    guard = {"lookup": {"found": {"tool": "get_order", "with": {"order": "card"}}}}
    open_shop(cli, guard=guard, refund=recorder("refunds"), approval={"redact": "card"})
    assert cli.run("refund(card='O-' + '1')").outcomes == ["ok"]
    assert "O-1" not in (cli.home / "state/journal.jsonl").read_text()


def test_a_lookup_can_use_an_earlier_one_and_a_tool_that_the_run_lacks(cli):
    lookups = LOOKUP | {"again": {"tool": "get_order", "with": {"order": "found.id"}}}
    guard = {"lookup": lookups, "require": {"again.status": {"const": "lost"}}} | DENY
    open_shop(cli, guard=guard)
    with serving(cli, **settings(guard=guard)) as service:
        body = {"code": "refund('o-1', 5)", "tools": ["refund"]}
        assert service.operator.post("/v1/runs", body).result().outcomes == ["ok"]
    assert cli.logged("lookups") == [{"order": "o-1"}, {"order": "O-1"}]


def test_a_reloaded_guard_denies_a_call_that_is_waiting(cli):
    with serving(cli, **settings(approval={"rules": []})) as service:
        run_id = service.operator.start("refund('O-1', 500)")
        approval = service.operator.approval()
        reload(service, guards=settings(total())["guards"])
        service.operator.decide(approval, approved=True).expect(200)
        assert service.operator.finish(run_id).outcomes == ["denied"]


def test_a_rule_can_name_the_caller_and_the_context(cli):
    when = {"caller": {"const": "ada"}, "context.team": {"const": "a"}}
    rules = [{"tool": "refund", "when": when, "action": "allow"}]
    loose = recorder("refunds", effect="irreversible")
    open_shop(cli, refund=loose, approval={"rules": rules, "handler": REFUSE})
    code = "refund(caller='ada', context={'team': 'a'})"
    team = '--context={"team": "a"}'
    assert cli.run(code, "--caller=ada", team).outcomes == ["ok"]
    assert cli.run(code, "--caller=bo", team).outcomes == ["denied"]
    assert cli.run(code, "--caller=ada").outcomes == ["denied"]


def test_a_rule_on_an_argument_called_caller_still_denies(cli):
    tool = recorder("refunds", parameters=parameters(caller="string"))
    code = f"{ATTEMPT}[attempt('spam'), attempt('friend')]"
    for name, warnings in [("caller", 1), ("arguments.caller", 0)]:
        rules = [{"tool": "refund", "when": {name: {"const": "spam"}}, "action": "deny"}]
        open_shop(cli, refund=tool, approval={"rules": rules})
        assert cli.run(code).outcomes == ["denied", "ok"]
        assert len(cli.command("check", "--json").json()["warnings"]) == warnings


LOOSE = recorder("refunds")


@pytest.mark.parametrize(
    ("guard", "tool", "named"),
    [
        ({"tool": "refnud", "totals": [total()]}, REFUND, "refund"),
        ({"totals": [total(sum="amuont")]}, REFUND, "amount"),
        ({"totals": [total(per="ordr")]}, REFUND, "order"),
        ({"totals": [total(windw="1d")]}, REFUND, "window"),
        ({"totals": [total(window=None)]}, REFUND, "window"),
        ({"totals": [total(max=-1)]}, REFUND, "max"),
        ({"totals": [total(max="amount")]}, REFUND, "max"),
        ({"totals": [total(max="1,000")]}, LOOSE, "1,000"),
        ({"totals": [{"sum": "amount"}]}, REFUND, "max"),
        ({"totals": [total(**{"else": "allow"})]}, REFUND, "deny"),
        ({"require": {"amount": {"maximun": 5}}}, REFUND, "maximum"),
        ({"lookup": LOOKUP, "require": {"fund.status": {"const": 1}}}, LOOSE, "found"),
        ({"require": {"contxt.tier": {"const": 1}}}, LOOSE, "context"),
        ({"lookup": {"o": {"tool": "refund"}}}, LOOSE, "read"),
        ({"lookup": {"o": {"tool": "get_ordr"}}}, LOOSE, "get_order"),
        ({"lookup": {"o": {"tool": "get_order"}}}, LOOSE, "'order'"),
        ({"lookup": {"caller": LOOKUP["found"]}}, LOOSE, "caller"),
        ({"else": "deny"}, REFUND, "require"),
    ],
)
def test_a_misspelt_guard_is_an_error(cli, guard, tool, named):
    open_shop(cli, guard=guard, refund=tool)
    cli.command("check").expect(2, "guards[0]", named)
