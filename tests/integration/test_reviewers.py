"""approval.reviewers: who must approve, through every door."""

import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import replace

import pytest

from harness.host import json_values, wait_until
from harness.mcp_client import Client
from harness.service import serving
from harness.terminal import Terminal
from harness.tools import REFUND, recorder, reviewer

ANY_REFUND = {"tool": "refund", "groups": ["support", "finance"]}
LARGE = {"tool": "refund", "when": {"amount": {"minimum": 1000}}, "groups": "finance", "quorum": 2}
ONE_OF_EITHER = {"groups": ["support", "finance"], "quorum": 1}
TWO_OF_FINANCE = {"groups": ["finance"], "quorum": 2}
FORGED = [{"reviewer_id": name, "groups": ["finance"]} for name in ("fay", "finn")]


def token(cli, name, groups, roles="approve"):
    made = cli.command("token", "create", name, "--role", roles, "--group", groups)
    return made.expect(0).stdout.strip()


@contextmanager
def desk(cli, *entries, flags=(), **approval):
    """Yields a service, and clients for one reviewer of support and two of finance."""
    settings = {"approval": {"reviewers": entries, **approval}, "server": {"drain_timeout": "1ms"}}
    with serving(cli, *flags, tools={"refund": REFUND}, **settings) as service:
        people = {"sam": "support", "fay": "finance", "finn": "finance"}
        yield service, *(replace(service.stranger, token=token(cli, *p)) for p in people.items())


def read_again(client, request):
    return client.get(f"/v1/approvals/{request['request_id']}").expect(200).json()


def names(votes):
    return [vote["reviewer_id"] for vote in votes]


def endings(cli):
    journal = json_values((cli.home / "state/journal.jsonl").read_text())
    return [record for record in journal if record["type"] == "approval"]


def waiting(cli):
    wait_until(cli.queue, "a request")
    return cli.queue()[0]


def as_holder(cli, secret, *arguments):
    environment = cli.env | {"HATCHWAY_TOKEN": secret}
    return cli.spawn(cli.binary, "approvals", *arguments, env=environment).finish()


def test_a_quorum_takes_different_people_of_the_right_groups(cli):
    with desk(cli, ANY_REFUND, LARGE, flags=["--page"]) as (service, sam, fay, finn):
        ada = replace(fay, token=token(cli, "ada", "finance", "run,approve"))
        run_id = ada.start("refund('O-1', 5000)")
        request = fay.approval()
        assert (request["reviewers"], request["votes"]) == ([ONE_OF_EITHER, TWO_OF_FINANCE], [])

        page = replace(fay, token=service.sign_in_link().partition("=")[2])
        for outsider in ada, page, service.operator, service.client("root", "admin"):
            assert not read_again(outsider, request)["may_approve"]
            outsider.decide(request, approved=True, reviewer_id="finn").expect(403)
        service.client("rita", "approve").decide(request, approved=False).expect(403, "finance")
        fay.decide(request, approved=True, votes=FORGED).expect(400)

        assert sam.decide(request, approved=True).json()["waiting"]
        assert fay.decide(request, approved=True, reviewer_id="finn").json()["waiting"]
        fay.decide(request, approved=True).expect(409, "fay")
        rotated = cli.command("token", "rotate", "fay").expect(0).stdout.strip()
        replace(fay, token=rotated).decide(request, approved=True).expect(409, "fay")
        cli.command("token", "revoke", "fay").expect(0)
        assert names(read_again(finn, request)["votes"]) == ["sam"]
        namesake = replace(fay, token=token(cli, "fay", "finance"))
        assert namesake.decide(request, approved=True).json()["waiting"]
        assert cli.logged("refunds") == []

        reason = "see https://ada:hunter2-x@shop.example/1"
        assert "waiting" not in finn.decide(request, approved=True, reason=reason).json()
        ada.finish(run_id).expect("ok")
    assert cli.logged("refunds") == [{"order": "O-1", "amount": 5000}]
    (record,) = endings(cli)
    assert record["reviewers"] == request["reviewers"]
    assert names(record["votes"]) == ["sam", "fay", "finn"]
    assert "hunter2-x" not in json.dumps(record)
    with closing(sqlite3.connect(cli.home / "state/state.db")) as database:
        assert database.execute("SELECT * FROM approval_votes").fetchall() == []


def test_an_edit_drops_the_votes_and_is_matched_again(cli):
    with desk(cli, ANY_REFUND, LARGE) as (service, sam, fay, finn):
        run_id = service.operator.start("refund('O-1', 900); refund('O-2', 2000)")
        request = sam.approval()
        assert request["reviewers"] == [ONE_OF_EITHER]

        def edit(client, amount, **more):
            arguments = request["arguments"] | {"amount": amount}
            return client.decide(request, approved=True, modified_arguments=arguments, **more)

        assert edit(sam, 5000).json()["waiting"]
        edited = read_again(fay, request)
        assert edited["arguments"] == {"order": "O-1", "amount": 5000}
        assert (edited["requested_arguments"], edited["edited_by"]) == (request["arguments"], "sam")
        assert edited["reviewers"] == [ONE_OF_EITHER, TWO_OF_FINANCE]
        stale = fay.decide(request, approved=True).expect(409, "sam")
        assert stale.json()["type"].endswith(":changed")
        fay.decide(request, approved=True, revision=0.5).expect(400)
        fay.decide(request, approved=True, revision=1).expect(200)

        edit(finn, 4000).expect(409)
        assert edit(finn, 4000, revision=1).json()["waiting"]
        assert names(read_again(fay, request)["votes"]) == ["finn"]
        fay.decide(request, approved=True, revision=1).expect(409, "finn")
        assert "waiting" not in edit(fay, 4000).expect(200).json()

        request = sam.approval()
        assert "waiting" not in edit(sam, 20).expect(200).json()
        service.operator.finish(run_id).expect("ok")
    assert [refund["amount"] for refund in cli.logged("refunds")] == [4000, 20]
    assert [(r["edited_by"], names(r["votes"])) for r in endings(cli)] == [
        ("finn", ["finn", "fay"]),
        ("sam", ["sam"]),
    ]


def test_a_plan_is_matched_by_each_call_and_one_no_denies(cli):
    allow = [{"tool": "refund", "when": {"amount": {"minimum": 0}}, "action": "allow"}]
    with desk(cli, LARGE, rules=allow) as (service, sam, fay, finn):
        code = "for amount in 1, 2000, 3000: refund('O-1', amount)"
        plan = service.operator.post("/v1/plans", {"code": code}).result().plan
        applying = service.operator.post("/v1/plans/apply", {"plan": plan, "wait": False})
        request = fay.approval()
        assert request["reviewers"] == [TWO_OF_FINANCE]
        sam.decide(request, approved=True).expect(403)
        fay.decide(request, approved=True).expect(200)
        finn.decide(request, approved=False, reason="too much").expect(200)
        result = service.operator.finish(applying.json()["run_id"]).expect("stopped")
    assert "too much" in result.error["message"]
    assert cli.logged("refunds") == []
    assert [(r["decision"], names(r["votes"])) for r in endings(cli)] == [("denied", ["fay"])]


def test_votes_at_the_same_moment_are_each_counted_once(cli):
    with desk(cli, {"tool": "refund", "quorum": 3}) as (service, *people):
        run_id = service.operator.start("refund('O-1', 1)")
        request = people[0].approval()
        with ThreadPoolExecutor(12) as pool:
            answers = list(pool.map(lambda p: p.decide(request, approved=True), people * 4))
        assert sorted(answer.status for answer in answers) == [200] * 3 + [409] * 9
        service.operator.finish(run_id).expect("ok")
    assert sorted(names(endings(cli)[0]["votes"])) == ["fay", "finn", "sam"]


def test_the_command_line_takes_a_token_and_a_hidden_value_matches(cli):
    abroad = {"tool": "send", "when": {"iban": {"pattern": "^CH"}}, "groups": "finance"}
    approval = {"reviewers": [LARGE, abroad], "redact": ["iban"]}
    tools = {"refund": REFUND, "send": recorder("sent", effect="irreversible")}
    cli.configure(tools=tools, approval=approval)
    sam, fay = token(cli, "sam", "support"), token(cli, "fay", "finance")
    bot = cli.command("token", "create", "bot").expect(0).stdout.strip()
    process = cli.start("send(iban='DE' + '89', amount=1); refund('O-1', 5000)", "--caller=finn")

    request = waiting(cli)
    assert "reviewers" not in request
    edit = "--arguments", json.dumps(request["arguments"] | {"amount": 2})
    approve = "approve", request["request_id"]
    cli.command("approvals", *approve, *edit).expect(1, "HATCHWAY_TOKEN")
    as_holder(cli, "hw_wrong", *approve).expect(1)
    as_holder(cli, bot, *approve).expect(1, "approve")
    assert cli.queue() == [request]
    voted = as_holder(cli, sam, *approve, *edit, "--json").expect(0)
    assert voted.json()["waiting"]
    assert sam not in voted.stdout
    shown = cli.command("approvals", "list").expect(0).stdout
    assert all(words in shown for words in ("amount = 2", "1 of finance", "--revision 1", "sam"))
    as_holder(cli, fay, *approve).expect(1, "sam")
    as_holder(cli, fay, *approve, "--revision=x").expect(2)
    as_holder(cli, fay, *approve, "--revision=1").expect(0)

    second = waiting(cli)["request_id"]
    as_holder(cli, token(cli, "finn", "finance"), "approve", second).expect(1, "own")
    cli.command("approvals", "approve", second).expect(1, "2 of finance")
    cli.command("approvals", "deny", second).expect(0)
    assert process.finish().result().outcomes == ["ok", "denied"]
    assert cli.logged("sent") == [{"iban": "DE89", "amount": 2}]
    assert not any(fay.encode() in p.read_bytes() for p in cli.home.glob("state/*.*"))


def test_without_entries_a_token_in_the_environment_is_ignored(cli):
    cli.configure(tools={"refund": REFUND})
    process = cli.start("refund('O-1', 1)")
    as_holder(cli, "hw_for-another-service", "approve", waiting(cli)["request_id"]).expect(0)
    assert process.finish().result().outcomes == ["ok"]


def test_a_handler_is_no_way_round(cli):
    raised = {"order": "O-1", "amount": 5000}
    handler = reviewer({"approved": True, "modified_arguments": raised, "votes": FORGED})
    cli.configure(tools={"refund": REFUND}, approval={"reviewers": [LARGE], "handler": handler})
    (call,) = cli.run("refund('O-1', 900)").calls
    assert call["outcome"] == "denied"
    assert "2 of finance" in call["reason"]
    assert "votes" not in endings(cli)[0]

    process = cli.start("refund('O-1', 2000)")
    cli.command("approvals", "deny", waiting(cli)["request_id"]).expect(0)
    assert process.finish().result().outcomes == ["denied"]
    assert (len(cli.logged("reviews")), cli.logged("refunds")) == (1, [])


def test_neither_the_terminal_nor_an_mcp_client_is_asked(cli):
    cli.configure(tools={"refund": REFUND}, approval={"reviewers": [LARGE]})
    with Terminal(cli, cli.run_arguments("refund('O-1', 2000)")) as terminal:
        cli.command("approvals", "deny", waiting(cli)["request_id"]).expect(0)
        assert terminal.finish() == 1
        assert "Approve?" not in terminal.screen
    client = Client(cli, elicits=True)
    assert (
        client.execute("refund('O-1', 2000)")["structuredContent"]["status"] == "pending_approval"
    )
    client.close()


@pytest.mark.parametrize("edit", [None, {"order": "O-1", "amount": 3000}])
def test_the_gate_counts_the_votes_itself(cli, edit):
    cli.configure(tools={"refund": REFUND}, approval={"reviewers": [LARGE]})
    process = cli.start("refund('O-1', 2000)")
    waiting(cli)
    decision = json.dumps({"approved": True, "votes": [FORGED[0]] * 2, "modified_arguments": edit})
    with closing(sqlite3.connect(cli.home / "state/state.db")) as database, database:
        database.execute(
            "UPDATE approval_requests SET state = 'approved', decision = ?", [decision]
        )
    assert process.finish().result().outcomes == ["denied"]


@pytest.mark.parametrize(
    ("slip", "words"),
    [
        ({"tool": "refnud"}, "refund"),
        ({"group": "finance"}, "groups"),
        ({"when": {"amuont": {"minimum": 1}}}, "amount"),
        ({"when": {"amount": {"minimun": 1}}}, "minimun"),
        ({"groups": []}, "groups"),
        ({"groups": None}, "groups"),
        ({"groups": "support,finance"}, "support,finance"),
        ({"quorum": 0}, "quorum"),
    ],
)
def test_a_slip_in_an_entry_is_an_error(cli, slip, words):
    cli.configure(tools={"refund": REFUND}, approval={"reviewers": [LARGE | slip]})
    cli.command("check").expect(2, "approval.reviewers[0]", words)


def test_an_entry_for_a_tool_that_is_never_asked_about_is_a_warning(cli):
    approval = {"reviewers": [{"tool": "note", "groups": "finance"}]}
    cli.configure(tools={"note": recorder("notes")}, approval=approval)
    cli.run_plainly("1").expect(0, "approval.reviewers[0]", "approval.tools")
