"""approval.policy: a command that sees the run so far, and can only object."""

import json

import pytest

from harness.shop import ATTEMPT, LOOKUP, open_shop, paid, refunds, total
from harness.suspended import QUEUE, approve_and_go_on, detach
from harness.tools import APPROVE, REFUSE, reviewer, shell

# Denies the call that takes the lineage's refunds past 100.
SUMMING = """
import json, sys
request = json.load(sys.stdin)
counted = [c for c in request["calls"] if c["outcome"] in ("ok", "pending", "planned")]
amounts = [c["arguments"]["amount"] for c in [*counted, request] if c["tool"] == "refund"]
print(json.dumps({"action": "allow" if sum(amounts) <= 100 else "deny"}))
"""
SUM = ["python3", "-ISc", SUMMING]


def answering(action, **more):
    return shell(f"cat >> asked.log; echo '{json.dumps({'action': action, **more})}'")


def test_it_gets_the_calls_the_labels_and_the_lookups(cli):
    approval = {"policy": answering("allow")}
    open_shop(cli, guard={"lookup": LOOKUP}, approval=approval, flow={})
    cli.run("get_order('O-2'); refund('O-1', 5)", "--caller=ada", "--plan=p.json").expect("ok")
    read, write = cli.logged("asked")
    assert (read["calls"], read["labels"], read["lookups"]) == ([], [], {})
    assert (write["caller"], write["labels"], write["action"]) == ("ada", ["untrusted"], "ask")
    assert write["lookups"]["found"]["customer"] == "C-1"
    assert [(c["tool"], c["outcome"]) for c in write["calls"]] == [("get_order", "ok")]


def test_its_allow_loosens_nothing(cli):
    open_shop(cli, total(), approval={"policy": answering("allow"), "rules": [], "handler": REFUSE})
    assert refunds(cli, 5, 500).outcomes == ["denied", "denied"]
    assert len(cli.logged("asked")) == len(cli.logged("reviews")) == 1


def test_it_asks_and_denies_with_its_reason(cli):
    open_shop(cli, approval={"policy": answering("ask", reason="a Sunday"), "handler": APPROVE})
    assert refunds(cli, 5).outcomes == ["ok"]
    assert ["a Sunday" in request["reason"] for request in cli.logged("reviews")] == [True]
    open_shop(cli, approval={"policy": answering("deny", reason="a Monday"), "handler": APPROVE})
    assert "a Monday" in refunds(cli, 6).value[0]
    assert paid(cli) == [5]


@pytest.mark.parametrize(
    "policy",
    [
        shell("""echo '{"action": "allow"}'; exit 1"""),
        shell("echo allow"),
        shell("echo true"),
        shell("""echo '{"action": "Allow"}'"""),
        shell("""echo '{"approved": true}'"""),
        shell(":"),
        shell("""sleep 60; echo '{"action": "allow"}'""", timeout="100ms"),
        ["./missing"],
    ],
)
def test_any_failure_denies_and_releases_the_totals(cli, policy):
    open_shop(cli, total(), approval={"policy": policy, "handler": APPROVE})
    assert refunds(cli, 100).outcomes == ["denied"]
    open_shop(cli, total())
    assert refunds(cli, 120).outcomes == ["ok"]


def test_threads_cannot_hide_from_each_other(cli):
    open_shop(cli, approval={"policy": SUM})
    code = (
        f"{ATTEMPT}from concurrent.futures import ThreadPoolExecutor\n"
        "list(ThreadPoolExecutor(6).map(attempt, 'abcdef', [40] * 6))"
    )
    cli.run(code)
    assert paid(cli) == [40, 40]


def test_it_knows_the_calls_before_a_resume_and_a_suspension(cli):
    open_shop(cli, approval={"policy": SUM, "handler": APPROVE})
    run_id = cli.run("refund('O-1', 60); 1 / 0").run_id
    resumed = refunds(cli, 41, 60, 40, flags=["--resume", run_id])
    assert resumed.outcomes == ["denied", "replayed", "ok"]
    open_shop(cli, approval={"policy": SUM, "rules": []} | QUEUE)
    first = detach(cli, "refund('O-1', 60); refund('O-2', 30); refund('O-3', 11)")
    assert approve_and_go_on(cli, approve_and_go_on(cli, first)).outcomes == ["ok", "ok", "denied"]


def test_it_judges_an_edit_and_a_plan(cli):
    editor = reviewer({"approved": True, "modified_arguments": {"order": "O-1", "amount": 101}})
    open_shop(cli, approval={"policy": SUM, "rules": [], "handler": editor})
    assert refunds(cli, 5).outcomes == ["denied"]
    open_shop(cli)
    refunds(cli, 60, 60, flags=["--plan=over.json"])
    refunds(cli, 60, 40, flags=["--plan=within.json"])
    open_shop(cli, approval={"policy": SUM, "handler": APPROVE})
    cli.command("apply", "over.json", "--json").result().expect("stopped")
    cli.command("apply", "within.json", "--json").result().expect("ok")
    assert paid(cli) == [60, 40]
