"""What other settings would have made of past calls."""

import pytest
from test_flow import FRIEND, STRANGER, TOOLS, settings

from harness.shop import ALLOW, LOOKUP, open_shop, paid, put_order, refunds, total
from harness.tools import REFUND, REFUSE, reviewer, shell


def against(cli, source=None, *flags):
    source = source or cli.home / "state"
    return cli.command("check", "--against", source, "--json", *flags).expect(0).json()


def actions(report):
    return [call["action"] for call in report["calls"]]


def test_a_journal_an_export_and_a_run_with_nothing_run_or_charged(cli):
    open_shop(cli)
    refunds(cli, 89, 89)
    second = refunds(cli, 31, 1)
    cli.command("audit", "export", "export").expect(0)
    open_shop(cli, total())
    journal = (cli.home / "state/journal.jsonl").read_bytes()
    for source in [None, "export", cli.home / "state/journal.jsonl"]:
        report = against(cli, source)
        assert actions(report) == ["allow", "deny", "allow", "deny"]
        assert (report["runs"], report["changed"], report["counts"]["deny"]) == (2, 2, 2)
    assert actions(against(cli, second.run_id)) == ["allow", "allow"]
    assert "178 of 120" in cli.command("check", "--against", "export").expect(0).stdout
    assert (cli.home / "state/journal.jsonl").read_bytes() == journal
    assert len(paid(cli)) == 4
    assert refunds(cli, 120).outcomes == ["ok"]


def test_it_agrees_with_the_settings_of_the_time(cli):
    open_shop(
        cli, total(**{"else": "ask"}), total(per="run", max=300), approval={"handler": REFUSE}
    )
    refunds(cli, 100, 30, 500)
    failed = cli.run("refund('O-2', 100); 1 / 0")
    refunds(cli, 100, 20, 201, order="O-2", flags=["--resume", failed.run_id])
    refunds(cli, 20, *[1] * 6)
    refunds(cli, 60, 61, order="O-3", flags=["--plan=p.json"])
    report = against(cli)
    assert actions(report)[:7] == ["allow", "ask", "deny", "allow", "allow", "allow", "deny"]
    assert report["changed"] == 0


def test_a_resolution_and_an_edit_change_nothing_under_the_same_settings(cli):
    editor = reviewer({"approved": True, "modified_arguments": {"order": "O-1", "amount": 1}})
    flaky = REFUND | shell("[ -e failed ] || { touch failed; exit 124; }")
    open_shop(cli, total(**{"else": "ask"}), refund=flaky, approval={"handler": editor})
    call_id = refunds(cli, 100).calls[0]["call_id"]
    cli.command("calls", "resolve", call_id, "--did-not-happen").expect(0)
    refunds(cli, 90, 900)
    report = against(cli)
    assert (actions(report), report["changed"]) == (["allow", "allow", "undecided"], 0)


def test_lookups_come_from_the_journal_or_are_made_on_request(cli):
    def guard(name, condition):
        return {"lookup": LOOKUP, "require": {name: condition}, "else": "deny"}

    open_shop(cli, guard=guard("found.status", {"const": "damaged"}) | {"mode": "log"})
    refunds(cli, 5)
    assert [call["logged"][0]["action"] for call in against(cli)["calls"]] == ["deny"]
    open_shop(cli, guard=guard("found.status", {"const": "lost"}))
    put_order(cli, "O-1", status="refunded")
    assert actions(against(cli)) == ["allow"]
    open_shop(cli, guard=guard("found.customer", {"const": "C-2"}))
    assert actions(against(cli)) == ["undecided"]
    call = "check", "--json", "--call", "refund", '{"order": "O-1", "amount": 1}'
    assert cli.command(*call).json()["action"] == "undecided"
    assert len(cli.logged("lookups")) == 1
    assert actions(against(cli, None, "--lookups")) == ["deny"]
    assert cli.command(*call, "--lookups").json()["action"] == "deny"


def test_flow_is_followed_through_runs_that_had_none(cli):
    cli.configure(tools=TOOLS)
    failed = cli.run("note(a=1); page(); 1 / 0")
    cli.run("note(a=1); note(a=2)", "--resume", failed.run_id)
    cli.run("note(a=3)", "--var=a=1")
    cli.run(f"{STRANGER}; page(); {FRIEND}; fetch(url='https://evil.example')")
    cli.configure(**settings())
    expected = ["allow", "allow", "allow", "ask", "ask", "allow", "allow", "undecided", "ask"]
    assert actions(against(cli)) == expected
    assert actions(against(cli, None, "--lookups"))[7] == "allow"


@pytest.mark.parametrize("source", ["0123456789abcdef", "nowhere", "orders", "settings.json"])
def test_what_is_no_journal_or_run_is_an_error(cli, source):
    open_shop(cli)
    refunds(cli, 1)
    cli.command("check", "--against", source).expect(2, source)


def test_check_points_out_a_limit_for_each_call_that_has_no_total(cli):
    def warnings(*totals, **options):
        open_shop(cli, *totals, **options)
        return cli.command("check", "--json").expect(0).json()["warnings"]

    limited = {"rules": [ALLOW[0] | {"when": {"amount": {"maximum": 100}}}]}
    above = {"tool": "refund", "when": {"amount": {"minimum": 100}}, "action": "ask"}
    (warning,) = warnings(approval=limited)
    assert "total" in warning
    assert warnings(approval={"rules": [*ALLOW, above]})
    assert warnings(total(), approval=limited, guard={"mode": "log"})
    assert not warnings(total(), approval=limited)
    assert not warnings(approval={"rules": [above]})
