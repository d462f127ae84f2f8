"""Suspended runs over HTTP and MCP, from Python, in tasks and in sessions."""

import asyncio
import signal
from dataclasses import replace
from itertools import groupby

import pytest

from harness.host import wait_until
from harness.mcp_client import Client, digest
from harness.model import ModelServer
from harness.service import receive, serving
from harness.suspended import (
    UNREPEATABLE,
    amounts,
    approve_and_go_on,
    detach,
    go_on,
    settings,
    statuses,
    wait_for_suspension,
)
from harness.tools import ECHO
from hatchway import Hatchway, HatchwayError, tool

PAY = "refund('O-1', 5)"
COUNTING = f"print(count()); {PAY}; count()"
AT_ONCE = {"suspend_after": "0s"}


def approve(operator):
    wait_until(operator.queue, "the request")
    operator.command("approvals", "approve", operator.queue()[0]["request_id"]).expect(0)


# ---- The service ----


def test_open_reviews_hold_no_slot_and_outlive_the_service(cli):
    limits = {"max_runs": 1, "max_runs_per_caller": 1}
    with serving(cli, **settings(server=limits)) as service:
        app = service.client("app")
        key = {"Idempotency-Key": "k"}
        first = app.post("/v1/runs", {"code": COUNTING, "detach": True}, key).result()
        others = [app.run(f"refund('O-2', {n})", detach=True) for n in (6, 7)]
        assert [r.status for r in (first, *others)] == ["suspended"] * 3
        assert (app.run("1").value, cli.leftovers()) == (1, [])
        service.kill()
    approve(cli)

    with serving(cli, **settings(server=limits)) as service:
        app = replace(app, address=service.stranger.address)
        result = app.post("/v1/runs", {"code": COUNTING}, key).result().expect("ok")
        assert (result.run_id, result.stdout, result.value) == (first.run_id, "1\n", 2)
        with app.stream(f"/v1/runs/{first.run_id}/events") as stream:
            events = list(stream)
        assert "".join(e.data["text"] for e in events if e.name == "stdout") == "1\n"
        names = [name for name, _ in groupby(e.name for e in events)]  # a line may come in pieces
        assert [n for n in names if n in {"stdout", "suspended", "continued", "result"}] == [
            *("stdout", "suspended", "continued", "result")
        ]
        app.delete(f"/v1/runs/{others[0].run_id}")
        assert app.finish(others[0].run_id).status == "cancelled"
        service.operator.decide(others[1].approvals[0], approved=True).expect(200)
        app.finish(others[1].run_id).expect("ok")
    assert amounts(cli) == [5, 7]


def test_a_post_and_a_stream_go_on_waiting(cli):
    with serving(cli, **settings(AT_ONCE)) as service:
        app = service.client("app")
        waiting = app.send("POST", "/v1/runs", {"code": COUNTING})
        wait_for_suspension(cli)
        approve(cli)
        assert receive(waiting).result().expect("ok").value == 2

        run_id = app.start("refund('O-2', 6); print('done')")
        with app.stream(f"/v1/runs/{run_id}/events") as events:
            events.next("suspended")
            approve(cli)
            assert events.next("result")["stdout"] == "done\n"


def test_a_shutdown_of_the_service_suspends_what_waits(cli):
    short = settings({"timeout": "5m"}, server={"drain_timeout": "100ms"})
    with serving(cli, **short) as service:
        run_id = service.operator.start(PAY)
        waiting = service.operator.send("POST", "/v1/runs", {"code": "refund('O-2', 6)"})
        wait_until(lambda: len(cli.queue()) == 2, "the requests")
    posted = receive(waiting).result().expect("suspended")
    with serving(cli, **short) as service:
        approve(cli)
        approve(cli)
        for each in (run_id, posted.run_id):
            service.operator.finish(each).expect("ok")
    assert sorted(amounts(cli)) == [5, 6]


@pytest.mark.parametrize("waits", [False, True])
def test_a_run_goes_on_under_the_reloaded_settings(cli, waits):
    with serving(cli, **settings(AT_ONCE)) as service:
        body = {"code": f"{PAY}; note(1)", "wait": waits}
        sent = service.operator.send("POST", "/v1/runs", body)
        wait_for_suspension(cli)
        path = cli.folder / "settings.json"
        path.write_text(path.read_text().replace('"allow"', '"deny"'))
        service.process.send_signal(signal.SIGHUP)
        wait_until(lambda: service.log("reloaded"), "the reload")
        approve(cli)
        result = service.operator.finish(receive(sent).json()["run_id"])
        assert result.outcomes == ["ok", "denied"]


def test_a_quorum_a_pause_and_a_revoked_token(cli):
    reviewers = [{"tool": "refund", "groups": ["finance"], "quorum": 2}]
    with serving(cli, **settings({"reviewers": reviewers})) as service:
        app, gone = service.client("app"), service.client("gone")
        kept, lost = (c.run(PAY, detach=True).expect("suspended") for c in (app, gone))
        cli.command("token", "revoke", "gone").expect(0)
        cli.command("pause", "--caller=app").expect(0)
        for name in ("fay", "finn"):
            made = cli.command("token", "create", name, "--role=approve", "--group=finance")
            reviewer = replace(app, token=made.expect(0).stdout.strip())
            for run in (kept, lost):
                reviewer.decide(run.approvals[0], approved=True)
        assert service.operator.finish(lost.run_id).status == "cancelled"
        assert (app.status_of(kept.run_id), amounts(cli)) == ("suspended", [])
        cli.command("unpause").expect(0)
        app.finish(kept.run_id).expect("ok")
    assert amounts(cli) == [5]


@pytest.mark.parametrize("leaked", ["fay", "finn"])
def test_an_unspent_approval_goes_with_its_reviewers_token(cli, leaked):
    def reviewer(name):
        made = cli.command("token", "create", name, "--role=approve", "--group=finance")
        return replace(service.stranger, token=made.expect(0).stdout.strip())

    reviewers = [{"tool": "refund", "groups": ["finance"], "quorum": 2}]
    with serving(cli, **settings({"reviewers": reviewers})) as service:
        waiting = detach(cli, PAY)
        for name in ("fay", "finn"):
            reviewer(name).decide(waiting.approvals[0], approved=True)
        assert cli.queue() == []
        cli.command("token", "revoke", leaked).expect(0)
        assert (go_on(cli, waiting).status, amounts(cli)) == ("suspended", [])
        (request,) = cli.queue()
        assert leaked not in [vote["reviewer_id"] for vote in request["votes"]]
        for name in ["flo", "fred"][len(request["votes"]) :]:
            reviewer(name).decide(request, approved=True)
        go_on(cli, waiting).expect("ok")


def test_the_command_line_as_a_client(cli):
    with serving(cli, **settings()) as service:
        program = cli.write("pay.py", PAY).name
        words = "run", program, "--server", service.operator.address, "--detach", "--json"
        result = cli.command(*words).result().expect("suspended")
        approve(cli)
        service.operator.finish(result.run_id).expect("ok")


# ---- Sessions ----


def steps_of(client):
    return f"/v1/sessions/{client.post('/v1/sessions').expect(201).json()['session_id']}/runs"


def test_a_session_is_rebuilt_from_its_steps(cli):
    with serving(cli, **settings(AT_ONCE)) as service:
        app = service.client("app")
        steps = steps_of(app)
        before = "import random; a = [count(), random.random()]; note(a); open('f', 'w').write('x')"
        for code in (before, "b = 2; 1 / 0"):
            app.post(steps, {"code": code}).result()
        run_id = app.start(f"{PAY}; c = open('f').read()", steps)
        wait_for_suspension(cli)
        assert cli.leftovers() == []
        approve(cli)
        assert app.finish(run_id).expect("ok").files == []
        value = app.post(steps, {"code": "[a, b, c]"}).result().expect("ok").value
    assert [{"value": value[0]}] == cli.logged("notes")
    assert (value[1:], amounts(cli)) == ([2, "x"], [5])


def test_a_session_that_cannot_be_rebuilt_keeps_its_sandbox_but_no_slot(cli):
    with serving(cli, **settings(AT_ONCE, server={"max_runs": 1})) as service:
        app = service.client("app")
        steps = steps_of(app)
        lingers = "import threading, time; threading.Thread(target=time.sleep, args=[99]).start()"
        app.post(steps, {"code": lingers.replace("[99]", "[99], daemon=True")}).result()
        run_id = app.start(PAY, steps)
        wait_until(cli.queue, "the request")
        assert (app.run("1").value, app.status_of(run_id)) == (1, "running")
        approve(cli)
        app.finish(run_id).expect("ok")


def test_an_earlier_step_that_diverges_changes_nothing(cli):
    with serving(cli, **settings(AT_ONCE)) as service:
        steps = steps_of(service.operator)
        service.operator.post(steps, {"code": UNREPEATABLE + "note(luck)"}).result().expect("ok")
        run_id = service.operator.start(PAY, steps)
        wait_for_suspension(cli)
        approve(cli)
        assert service.operator.finish(run_id).expect("stopped").error["type"] == "Diverged"
    assert (len(cli.logged("notes")), amounts(cli)) == (1, [])


# ---- MCP ----


def test_an_mcp_client_comes_back_after_a_restart(cli):
    cli.configure(**settings())
    first = Client(cli)
    pending = digest(first.execute(COUNTING))
    assert pending["status"] == "pending_approval"
    first.close()
    assert statuses(cli) == ["suspended"]

    second = Client(cli)
    asking = {"run_id": pending["run_id"], "wait_seconds": 0}
    assert digest(second.call("get_result", asking))["approvals"] == pending["approvals"]
    approve(cli)
    result = digest(second.call("get_result", {"run_id": pending["run_id"]}))
    assert (result["status"], result["value"], result["stdout"]) == ("ok", 2, "1\n")
    second.close()


def test_an_mcp_session_goes_on_after_a_suspension(cli):
    cli.configure(**settings(AT_ONCE))
    client = Client(cli)
    client.execute("a = count()", session="s")
    pending = digest(client.execute(PAY, session="s"))
    wait_for_suspension(cli)
    approve(cli)
    assert digest(client.call("get_result", {"run_id": pending["run_id"]}))["status"] == "ok"
    assert digest(client.execute("[a, count()]", session="s"))["value"] == [1, 2]
    client.close()


# ---- Tasks ----


@pytest.mark.parametrize("pattern", ["program", "steps"])
def test_a_task_goes_on_without_asking_the_model_again(cli, pattern):
    kept = "" if pattern == "steps" else "seen = 1; note(seen); "
    programs = "seen = count(); note(seen); 1 / 0", f"{kept}refund('O-1', seen); 1 / 0"
    script = [f"```python\n{code}\n```" for code in (*programs, "final_answer('paid')")]
    with ModelServer(*script) as model:
        cli.env |= model.env
        cli.configure(**settings(model=model.settings()))
        flags = "--detach", "--json", *(["--pattern=steps"] if pattern == "steps" else [])
        first = cli.command("ask", "Pay", *flags, *cli.backend.flags).result().expect("suspended")
        assert (len(model.requests), cli.leftovers()) == (2, [])
        result = approve_and_go_on(cli, first).expect("ok")
    assert (result.value, len(result.steps), amounts(cli)) == ("paid", 3, [1])
    assert (len(cli.logged("notes")), result.usage["tokens"]["input"]) == (1, 300)
    assert len(model.requests[2].messages) == 5


# ---- Python ----


@pytest.fixture
def embed(cli, monkeypatch):
    for name, value in cli.env.items():
        monkeypatch.setenv(name, value)
    paid = []

    @tool(effect="irreversible")
    def refund(order: str, amount: int):
        paid.append(amount)
        return order

    def embed(**approval):
        return Hatchway([refund], approval={"handler": "queue", "timeout": "2d", **approval})

    embed.paid = paid
    return embed


def test_python_detaches_and_continues(cli, embed):
    with embed() as hw:
        first = hw.run("refund(order, 5)", vars={"order": "O-1"}, detach=True)
        assert (first.status, first.approvals[0].tool) == ("suspended", "refund")
    with embed() as hw:
        assert hw.get(first.run_id).id == first.run_id
        assert hw.continue_run(first.run_id).status == "suspended"
        approve(cli)
        assert asyncio.run(hw.acontinue_run(first.run_id)).value == "O-1"
        with pytest.raises(HatchwayError, match="no such run"):
            hw.continue_run("no run")
    assert embed.paid == [5]


def test_a_handle_waits_through_a_suspension_and_a_close_suspends(cli, embed):
    with embed(suspend_after="0s") as hw:
        handle = hw.start(PAY)
        wait_for_suspension(cli)
        approve(cli)
        assert handle.wait().value == "O-1"
    with embed() as hw:
        run_id = hw.start(PAY).id
        wait_until(cli.queue, "the request")
    approve(cli)
    with embed() as hw:
        assert hw.continue_run(run_id).value == "O-1"
    assert embed.paid == [5, 5]


def test_a_tool_that_the_continuing_process_lacks_costs_no_approval(cli, embed):
    with embed() as hw:
        first = hw.run(PAY, detach=True)
    approve(cli)
    cli.configure(tools={"echo": ECHO})
    cli.command("runs", "continue", first.run_id).expect(2, "refund", "stays suspended")
    with embed() as hw:
        assert hw.continue_run(first.run_id).value == "O-1"


def test_the_service_leaves_alone_what_was_not_sent_to_it(cli):
    with serving(cli, **settings()) as service:
        local = detach(cli, PAY)
        served = service.operator.run("refund('O-2', 6)", detach=True)
        approve(cli)
        approve(cli)
        service.operator.finish(served.run_id).expect("ok")
        assert (service.operator.status_of(local.run_id), amounts(cli)) == ("suspended", [6])
