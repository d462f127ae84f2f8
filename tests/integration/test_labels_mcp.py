"""Labels and guards for programs that arrive over MCP, on stdio and over HTTP."""

import json

import pytest

from harness import office
from harness.mcp_client import LEGACY, STATELESS, YES, Client, digest
from harness.mcp_http import execute, initialize, result_of
from harness.office import LOOKED_UP, NAMES_THE_STRANGER, TO_A_FRIEND, TO_A_STRANGER, TOTAL
from harness.service import serving
from harness.tools import REFUSE

FRESH, HAS_READ_A_SECRET = (["untrusted"], "ok"), (["secret", "untrusted"], "denied")
CAUGHT = "try:\n    refund('O-1', 500)\nexcept ToolDenied as e:\n    print(e, repr(e), vars(e))"


def seen_in(reply):
    """The labels of a program that made one call, and that call's outcome."""
    result = reply["structuredContent"]
    (call,) = result["calls"]
    return result["labels"], call["outcome"]


def check_that_nothing_looked_up_is_in(*replies):
    assert [value for value in LOOKED_UP if value in json.dumps(replies)] == []


@pytest.mark.parametrize("revision", [STATELESS, LEGACY])
def test_every_program_starts_untrusted(cli, revision):
    cli.configure(**office.settings(REFUSE))
    assert cli.run(TO_A_STRANGER).outcomes == ["ok"]
    client = Client(cli, revision=revision)
    for session in {}, {"session": "s"}, {"session": "s"}:
        assert seen_in(client.execute(TO_A_STRANGER, **session)) == (["untrusted"], "denied")
    assert seen_in(client.execute(TO_A_FRIEND)) == FRESH
    client.close()
    assert [mail["to"] for mail in cli.logged("sent")] == ["eve@example.org", "grace@example.com"]


def test_a_client_chooses_neither_labels_nor_task(cli):
    cli.configure(**office.settings(REFUSE))
    client = Client(cli)
    for name, value in {"labels": [], "task": NAMES_THE_STRANGER}.items():
        refused = client.execute(TO_A_STRANGER, **{name: value})
        assert refused["isError"]
        assert name in refused["content"][0]["text"]
        beside = {name: value, "_meta": {name: value}}
        reply = client.call("execute_code", {"code": TO_A_STRANGER}, **beside)
        assert seen_in(reply) == (["untrusted"], "denied")
    client.close()
    assert cli.logged("sent") == []


@pytest.mark.parametrize("first", [{}, {"session": "a"}], ids=["alone", "in-a-session"])
def test_labels_outlast_sessions_and_the_process(cli, first):
    cli.configure(**office.settings(REFUSE))
    client = Client(cli)
    assert seen_in(client.execute(TO_A_FRIEND, session="older")) == FRESH
    assert digest(client.execute("get_salary()", **first))["value"] == 5
    for session in {}, {"session": "older"}, {"session": "newer"}:
        assert seen_in(client.execute(TO_A_FRIEND, **session)) == HAS_READ_A_SECRET
    client.close()

    for flags, expected in ([], HAS_READ_A_SECRET), (["--caller=bob"], FRESH):
        client = Client(cli, *flags)
        assert seen_in(client.execute(TO_A_FRIEND)) == expected
        client.close()


def test_labels_follow_the_token(cli):
    def send(client, *where):
        return seen_in(result_of(execute(client, TO_A_FRIEND, *where)))

    with serving(cli, **office.settings(REFUSE)) as service:
        ada, bob = service.client("ada"), service.client("bob")
        older = initialize(ada)
        assert send(ada, older, {"session": "older"}) == FRESH
        result_of(execute(ada, "get_salary()", initialize(ada), {"session": "a"}))
        for connection in None, older, initialize(ada):
            for session in None, {"session": "older"}, {"session": "newer"}:
                assert send(ada, connection, session) == HAS_READ_A_SECRET
        assert send(bob) == send(bob, initialize(bob), {"session": "a"}) == FRESH

    with serving(cli, **office.settings(REFUSE)) as service:
        rotated = cli.command("token", "rotate", "ada").expect(0).stdout.strip()
        client, address = type(ada), service.stranger.address
        assert send(client(address, rotated)) == HAS_READ_A_SECRET
        assert send(client(address, bob.token)) == FRESH


@pytest.mark.parametrize(
    "guard",
    [
        {"totals": [office.UP_TO_THE_TOTAL]},
        {"totals": [office.UP_TO_THE_TOTAL | {"else": "deny"}]},
        {"require": {"order.status": {"enum": ["lost"]}}},
        {"require": {"order.total": {"maximum": 100}}, "else": "deny"},
    ],
    ids=["total-asks", "total-denies", "require-asks", "require-denies"],
)
def test_a_refusal_has_no_looked_up_value(cli, guard):
    cli.configure(**office.settings(REFUSE, **guard))
    client = Client(cli)
    replies = [client.execute(code) for code in ("refund('O-1', 500)", CAUGHT)]
    client.close()
    for reply in replies:
        assert [call["outcome"] for call in digest(reply)["failed_calls"]] == ["denied"]
    check_that_nothing_looked_up_is_in(replies, client.unread)
    assert any(value in cli.command("audit", "show").expect(0).stdout for value in LOOKED_UP)


def test_a_failed_lookups_error_does_not_reach_the_model(cli):
    settings = office.settings(REFUSE, require={"order.status": {"enum": ["lost"]}})
    broken = {"command": ["sh", "-c", f"echo {office.CUSTOMER} is blocked >&2; exit 1"]}
    settings["tools"] = office.TOOLS | {"get_order": office.TOOLS["get_order"] | broken}
    cli.configure(**settings)
    client = Client(cli)
    reply = client.execute(CAUGHT)
    client.close()
    assert digest(reply)["refused_calls"] == 1
    assert office.CUSTOMER in cli.logged("reviews")[0]["reason"]
    check_that_nothing_looked_up_is_in(reply)


@pytest.mark.parametrize("suspend_after", ["1h", "1ms"])
def test_only_the_reviewer_of_a_paused_run_sees_the_figures(cli, suspend_after):
    settings = office.settings("queue")
    settings["approval"]["suspend_after"] = suspend_after
    cli.configure(**settings)
    client = Client(cli)
    paused = client.call("execute_code", {"code": CAUGHT}, _meta={"progressToken": 1})
    run = {"run_id": digest(paused)["run_id"]}
    waiting = client.call("get_result", run | {"wait_seconds": 0})
    assert digest(waiting)["status"] == "pending_approval"
    (request,) = cli.queue()
    assert TOTAL in request["reason"]
    cli.command("approvals", "deny", request["request_id"]).expect(0)
    ended = client.call("get_result", run)
    assert digest(ended)["refused_calls"] == 1
    client.close()
    check_that_nothing_looked_up_is_in(paused, waiting, ended, client.unread)


def unwrapped(question):
    return question["params"]["message"].replace("\n  |     ... ", "")


@pytest.mark.parametrize("revision", [STATELESS, LEGACY])
def test_a_question_has_the_guards_reason_and_only_the_queue_its_figures(cli, revision):
    cli.configure(**office.settings("auto"))
    client = Client(cli, revision=revision, elicits=True)
    call = client.start("execute_code", {"code": CAUGHT})
    if revision == STATELESS:
        (question,) = client.answer(call)["result"]["inputRequests"].values()
    else:
        question = client.next_of("elicitation/create")
    (request,) = cli.queue()
    assert TOTAL in request["reason"]
    assert request["advice"] in unwrapped(question)
    client.close()
    check_that_nothing_looked_up_is_in(unwrapped(question), client.unread)


def test_a_question_about_a_guard_still_warns_of_a_repeat(cli):
    settings = office.settings("auto")
    in_doubt = {"command": ["sh", "-c", "exit 124"]}
    settings["tools"] = office.TOOLS | {"refund": office.TOOLS["refund"] | in_doubt}
    cli.configure(**settings)
    client = Client(cli, revision=LEGACY, elicits=True)
    call = client.start("execute_code", {"code": "refund('O-1', 500)"})
    client.send(id=client.next_of("elicitation/create")["id"], result=YES)
    (first,) = client.answer(call)["result"]["structuredContent"]["calls"]
    client.start("execute_code", {"code": "refund('O-1', 500)"})
    question = unwrapped(client.next_of("elicitation/create"))
    assert cli.queue()[0]["objections"]
    assert (first["outcome"], first["call_id"] in question) == ("unknown", True)
    client.close()
    check_that_nothing_looked_up_is_in(question, client.unread)
