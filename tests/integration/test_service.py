"""What callers and reviewers do with `hatchway serve`."""

import base64
import json
import re

import pytest

from harness.host import CHECKOUT, wait_until
from harness.model import ModelServer
from harness.operating import operating
from harness.operator import FASTEST, Result
from harness.service import receive, serving
from harness.tools import ECHO, REFUND, parameters, recorder

LOOKUP = {"lookup": {"effect": "read", "parameters": parameters(key="string")}}
SLEEP = "import time; print('asleep', flush=True); time.sleep(600)"


@pytest.fixture(scope="module")
def service(engine, cache):
    settings = {
        "tools": {"echo": ECHO, "refund": REFUND, "note": recorder("notes")},
        "approval": {"redact": {"names": ["order"]}},
        "server": {"heartbeat": "100ms", "max_sessions_per_caller": 1},
        "sandbox": {"pool": 1, "files": {"max_inline": "4KiB"}},
    }
    with operating(engine, FASTEST, cache) as owner, serving(owner, **settings) as running:
        yield running


@pytest.fixture(scope="module")
def ada(service):
    return service.client("ada")


@pytest.fixture(scope="module")
def bob(service):
    return service.client("bob")


@pytest.fixture(scope="module")
def reviewer(service):
    return service.client("rita", "approve")


def test_routes_and_description_agree(service):
    table = (CHECKOUT / "lib/server/http/routes.c").read_text()
    rows = re.findall(r'\{ "([A-Z]+)", "(/[^"]*)", ([A-Z_| ]+),', table)
    routed = {
        (method.lower(), path): roles.lower().removeprefix("http_").split(" | ")
        for method, path, roles in rows
    }
    paths = service.stranger.get("/openapi.json").expect(200).json()["paths"]
    described = {
        (method, path): operation["x-roles"]
        for path, item in paths.items()
        for method, operation in item.items()
    }
    assert routed == described
    queries = re.findall(r'"(/[^"]*)",[^{}]*\.query = \{(.*?)\}', table)
    assert {path: re.findall(r"\w+", names) for path, names in queries} == {
        path: names
        for path, item in paths.items()
        for operation in item.values()
        if (names := [p["name"] for p in operation.get("parameters", []) if p.get("in") == "query"])
    }
    for (method, path), roles in described.items():
        answer = service.stranger.request(method.upper(), re.sub(r"\{\w+}", "0" * 16, path))
        assert (answer.status == 401) == (roles != ["public"]), (method, path)


def test_a_run_with_files_events_and_history(service, ada, bob, reviewer):
    code = """
import os, sys
os.mkdir('a b'); open('a b/é%.html', 'wb').write(open('input/x', 'rb').read())
open('empty', 'w').close(); open('large', 'w').write('x' * 5000)
os.write(1, b'caf\\xc3'); echo(1); os.write(1, b'\\xa9\\n\\ndata: x\\xff')
[echo(n), 1.0, '\\0']
"""
    data = bytes(range(256))
    inputs = [{"name": "x", "base64": base64.b64encode(data).decode()}]
    answer = ada.post("/v1/runs", {"code": code, "inputs": inputs, "vars": {"n": 10**30}})
    result = answer.result().expect("ok")
    assert b'[{"value":1' + b"0" * 30 + b'},1.0,"\\u0000"]' in answer.body

    urls = {file["path"]: file["url"] for file in result.files}
    file = ada.get(urls["a b/é%.html"]).expect(200)
    assert file.body == data
    assert file.headers["Content-Type"] == "application/octet-stream"
    assert file.headers["Content-Disposition"] == "attachment"
    assert file.headers["X-Content-Type-Options"] == "nosniff"
    assert ada.get(urls["empty"]).expect(200).body == b""
    assert ada.get(urls["large"]).expect(200).body == b"x" * 5000

    path = f"/v1/runs/{result.run_id}"
    ada.get(f"{path}/files/absent").expect(404)
    with ada.stream(f"{path}/events") as stream:
        events = list(stream)
    assert [event.id for event in events] == [*range(1, len(events)), None]
    assert (events[0].name, events[-1].data) == ("start", answer.json())
    pieces = [event.data for event in events if event.name == "stdout"]
    exact = (base64.b64decode(p["base64"]) if "base64" in p else p["text"].encode() for p in pieces)
    assert b"".join(exact) == b"caf\xc3\xa9\n\ndata: x\xff"
    assert "".join(piece["text"] for piece in pieces) == result.stdout
    with ada.stream(f"{path}/events", {"Last-Event-ID": "2"}) as stream:
        assert list(stream) == events[2:]

    run = ada.get(path).expect(200).json()
    assert run.items() >= {**answer.json(), "program": code, "caller": "ada"}.items()
    assert ada.runs()[0].items() >= {"run_id": result.run_id, "call_count": 2}.items()
    assert service.operator.get(path).json() == run
    for other in (bob, reviewer):
        other.get(path).expect(404)
        assert result.run_id not in [run["run_id"] for run in other.runs()]
    for route in (f"{path}/events", urls["empty"]):
        bob.get(route).expect(404)
    bob.delete(path).expect(404)
    bob.post("/v1/runs", {"code": "1", "resume": result.run_id}).expect(400, "another caller")

    assert service.metric('runs_total{status="ok"}') >= 1
    assert service.metric('calls_total{outcome="ok"}') >= 2
    assert service.log("run")[-1].items() >= {"run_id": result.run_id, "token": "ada"}.items()
    assert ada.token not in service.log_path.read_text()


def test_a_request_names_nothing_of_the_host_and_loosens_nothing(ada):
    before = ada.runs()
    refused = [
        ({"output": "out"}, 400, "output"),
        ({"submitter": "bob"}, 400, "takes only"),
        ({"run_id": "0" * 16}, 400, "takes only"),
        ({"sandbox": {"image": "x"}}, 400, "takes only"),
        ({"inputs": ["settings.json"]}, 400, "base64"),
        ({"inputs": [{"name": "a", "path": "settings.json"}]}, 400, "base64"),
        ({"inputs": [{"name": "a", "base64": "", "path": "settings.json"}]}, 400, "base64"),
        ({"inputs": [{"name": "../a", "base64": ""}]}, 400, "within the folder"),
        ({"limits": {"timeout": "1d"}}, 400, "timeout"),
        ({"limits": {"max_tool_calls": 51}}, 400, "max_tool_calls"),
        ({"tools": ["nothing"]}, 400, "nothing"),
        ({"code": 1}, 400, "string"),
        ({"code": "1\0"}, 400, "NUL at byte 1"),
        ({"caller": "bob"}, 403, "delegate"),
        ({"context": {}}, 403, "delegate"),
    ]
    for fields, status, words in refused:
        ada.post("/v1/runs", {"code": "1", **fields}).expect(status, words)
    for own, words in (({"echo": {}}, "echo"), ({"x": {"command": ["true"]}}, "command")):
        ada.post("/v1/runs", {"code": "1", "wait": False, "own_tools": own}).expect(400, words)
    ada.post("/v1/runs", {"code": "1", "own_tools": LOOKUP}).expect(400, "wait")
    ada.post("/v1/ask", {"task": "x", "model": "openai:x"}).expect(400, "takes only")
    for body in (b"", b"[]", b"{", b'{"code": "1", "code": "2"}', b'{"code": "\xff"}'):
        ada.post("/v1/runs", body).expect(400)
    ada.get("/v1/runs?limit=0").expect(400, "limit")
    ada.get("/v1/runs?limit=1&status=running").expect(400, "no query parameter 'status'")
    ada.post("/v1/runs?wait=false", {"code": "1"}).expect(400, "no query parameter 'wait'")
    ada.get("/v1/tools?%FF%00").expect(400, "no query parameter")
    ada.get("/healthz?probe=1").expect(200)
    ada.get("/v2").expect(404)
    assert ada.request("PUT", "/v1/runs").expect(405).headers["Allow"] == "POST, GET, HEAD"
    assert ada.runs() == before

    tight = ada.run("echo(1); echo(2)", limits={"max_tool_calls": 1}, caller="ada")
    assert tight.expect("stopped").outcomes == ["ok", "over_budget"]


def test_head_is_a_get_without_its_body(service, ada):
    for client, path in ((service.stranger, "/healthz"), (ada, "/v1/tools")):
        head = client.request("HEAD", path).expect(200)
        assert int(head.headers["Content-Length"]) == len(client.get(path).body)
    assert service.stranger.request("HEAD", "/v1/tools").status == 401
    for path, allowed in (("/v1/ask", "POST"), ("/v1/runs/1/events", "GET")):
        refused = ada.request("HEAD", path)
        assert (refused.status, refused.headers["Allow"]) == (405, allowed)


def test_an_escaped_nul_cuts_nothing_short(ada):
    run = f"/v1/runs/{ada.run('1').run_id}"
    ada.get(run.replace("runs", "run%73")).expect(200)
    for path in ("/healthz%00x", f"{run}%00", f"{run}%00/events"):
        ada.get(path).expect(404)
    ada.get("/v1/runs?limit=1%00x").expect(400, "limit")


def test_nobody_approves_a_call_of_their_own_token(service, ada, reviewer):
    backend = service.client("backend", "delegate,approve")
    tenant = service.client("tenant", "approve")
    code = "print('private'); refund('O-secret', 890)"
    run_id = backend.start(code, caller="tenant", context={"region": "eu"})
    approval = reviewer.approval()
    wanted = {"run_id": run_id, "caller": "tenant", "submitter": "backend"}
    wanted["program"] = code.replace("O-secret", "[redacted]")
    assert approval.items() >= {**wanted, "context": {"region": "eu"}, "own": False}.items()
    for own in (backend, tenant):
        assert own.get("/v1/approvals").json()[0]["own"]
        own.decide(approval, approved=True).expect(403, "own")
    ada.get("/v1/approvals").expect(403, "approve")
    ada.decide(approval, approved=True).expect(403)
    reviewer.post("/v1/runs", {"code": "1"}).expect(403, "run")
    reviewer.decide(approval, approved="true").expect(400)
    reviewer.decide(approval, approved=True, arguments={}).expect(400, "modified_arguments")
    reviewer.decide({"request_id": "0" * 16}, approved=True).expect(404)

    edit = {**approval["arguments"], "amount": 90}
    with reviewer.stream("/v1/approvals/events") as events:
        assert events.next("approvals") == [approval]
        decision = {"approved": True, "modified_arguments": edit, "reviewer_id": "somebody"}
        reviewer.decide(approval, **decision).expect(200)
        assert events.next("approvals") == []
    reviewer.decide(approval, approved=False).expect(409)
    assert backend.finish(run_id).expect("ok").calls[0]["reviewer_id"] == "rita"
    assert service.owner.logged("refunds")[-1] == {"order": "O-secret", "amount": 90}

    seen = reviewer.get(f"/v1/runs/{run_id}").expect(200)
    assert (seen.json()["view"], seen.json()["calls"][0]["outcome"]) == ("review", "ok")
    assert not re.search(rb"secret|private", seen.body + reviewer.get("/v1/runs").body)
    other = service.client("both", "run,approve")
    other.get(f"/v1/runs/{run_id}/events").expect(404)
    other.delete(f"/v1/runs/{run_id}").expect(404)

    journal = (service.owner.home / "state/journal.jsonl").read_text().splitlines()
    start = next(record for record in map(json.loads, journal) if record.get("run_id") == run_id)
    assert (start["caller"], start["submitter"]) == ("tenant", "backend")
    wait_until(lambda: reviewer.get("/v1/audit").json()["state"] != "pending", "a verification")
    audit = reviewer.get("/v1/audit").json()
    assert (audit["state"], audit["verifying"]) == ("ok", False)
    assert audit["records"] > 0
    assert reviewer.get("/v1/audit").json() == audit


def test_a_plan_takes_one_decision_from_somebody_else(service, bob, reviewer):
    planner = service.client("planner", "delegate,approve")
    body = {"code": "note(n=1); note(n=2)", "caller": "shop"}
    plan = planner.post("/v1/plans", body).result().expect("ok").plan
    bob.post("/v1/plans/apply", {"plan": plan}).expect(400, "caller")
    applying = planner.send("POST", "/v1/plans/apply", {"plan": plan, "caller": "shop"})
    approval = reviewer.approval()
    assert (approval["kind"], len(approval["calls"])) == ("plan", 2)
    planner.decide(approval, approved=True).expect(403)
    reviewer.decide(approval, approved=True).expect(200)
    result = receive(applying).result().expect("ok")
    assert (result.run_id, result.value["applied"]) == (approval["run_id"], 2)


def test_a_tenant_and_a_token_of_one_name_keep_their_runs_and_plans_apart(service, ada):
    shop = service.client("shop", "delegate")
    body = {"code": "note(n='apart')", "caller": "ada"}
    for owner, other in ((ada, shop), (shop, ada), (service.operator, ada)):
        again = {**body, "resume": owner.run(**body).expect("ok").run_id}
        other.post("/v1/runs", again).expect(400, "another submitter")
        assert service.operator.run(**again).outcomes == ["replayed"]
        assert owner.run(**again).outcomes == ["replayed"]

        plan = owner.post("/v1/plans", {**body, "code": "1"}).result().expect("ok").plan
        order = {"plan": plan, "caller": "ada"}
        other.post("/v1/plans/apply", order).expect(400, "another submitter")
        for allowed in (owner, service.operator):
            allowed.post("/v1/plans/apply", order).result().expect("ok")

    refusals = [
        ada.post("/v1/plans/apply", {"plan": {**plan, "submitter": "ada"}}).expect(
            400, "authentic"
        ),
        ada.post("/v1/runs", {"code": "1", "resume": "0" * 16}).expect(400, "no such run"),
    ]
    assert not any(str(service.owner.home) in each.json()["detail"] for each in refusals)


def test_a_key_gives_the_first_run_even_after_its_client_left(service, ada, bob, reviewer):
    key, body = {"Idempotency-Key": "pay-1"}, {"code": "refund('once', 1)"}
    ada.post("/v1/runs", {**body, "tools": ["nothing"]}, key).expect(400)
    first = ada.send("POST", "/v1/runs", body, key)
    approval = reviewer.approval()
    first.close()

    # Without a key the run goes with its client. That also shows the other was noticed by now.
    unkeyed = ada.send("POST", "/v1/runs", {"code": "refund('never', 1)"})
    wait_until(lambda: service.metric("approvals_pending") == 2, "its request")
    unkeyed.close()
    wait_until(lambda: ada.runs()[0]["status"] == "cancelled", "its end")

    retries = [ada.send("POST", "/v1/runs", body, key) for _ in range(4)]
    polled = ada.post("/v1/runs", {**body, "wait": False}, key).expect(202)
    assert polled.json() == {"run_id": approval["run_id"], "status": "running"}
    reviewer.decide(approval, approved=True).expect(200)
    answers = [*map(receive, retries), ada.post("/v1/runs", body, key)]
    assert {answer.result().expect("ok").run_id for answer in answers} == {approval["run_id"]}
    assert {answer.headers["Idempotent-Replayed"] for answer in answers} == {"true"}
    orders = [refund["order"] for refund in service.owner.logged("refunds")]
    assert (orders.count("once"), orders.count("never")) == (1, 0)

    ada.post("/v1/runs", {"code": "2"}, key).expect(422)
    ada.post("/v1/plans", body, key).expect(422)
    ada.post("/v1/runs", body, {"Idempotency-Key": "k" * 256}).expect(400)
    racing = [bob.send("POST", "/v1/runs", {"code": "2"}, key) for _ in range(4)]
    assert len({receive(each).result().expect("ok").run_id for each in racing}) == 1


def test_a_caller_answers_its_own_tools(service, ada, bob):
    code = """
found = [lookup('a')]
for call in (lambda: lookup('b'), slow):
    try: call()
    except ToolError as error: found.append(str(error))
found
"""
    run_id = ada.start(code, own_tools={**LOOKUP, "slow": {"timeout": "100ms"}})
    with ada.stream(f"/v1/runs/{run_id}/events") as events:
        call = events.next("tool_call")
        assert (call["tool"], call["arguments"]) == ("lookup", {"key": "a"})
        path = f"/v1/runs/{run_id}/calls/{call['call_id']}"
        bob.post(path, {"result": 0}).expect(404)
        service.operator.post(path, {"result": 0}).expect(403)
        ada.post(path, {"result": 0, "error": "x"}).expect(400)
        ada.post(path, {"result": 10**30}).expect(204)
        ada.post(path, {"result": 0}).expect(409)
        path = f"/v1/runs/{run_id}/calls/{events.next('tool_call')['call_id']}"
        ada.post(path, {"error": "no such key"}).expect(204)
        result = Result(events.next("result")).expect("unresolved")
    assert result.outcomes == ["ok", "error", "unknown"]
    assert result.value[0] == 10**30
    assert "no such key" in result.value[1]


def test_sessions(service, ada, bob):
    key = {"Idempotency-Key": "s"}
    session = ada.post("/v1/sessions", None, key).expect(201).json()
    assert ada.post("/v1/sessions", {}, key).expect(201).json() == session
    ada.post("/v1/sessions").expect(429, "max_sessions_per_caller")
    path = f"/v1/sessions/{session['session_id']}"
    ada.post(f"{path}/runs", {"code": "x = 41"}).result().expect("ok")
    step = ada.post(f"{path}/runs", {"code": "x + 1"}).result()
    assert (step.value, step.session["step"]) == (42, 2)
    assert (ada.get("/v1/sessions").json(), bob.get("/v1/sessions").json()) == ([session], [])
    bob.post(f"{path}/runs", {"code": "x"}).expect(404)
    bob.delete(path).expect(404)
    service.operator.post(f"{path}/runs", {"code": "x"}).expect(403)

    run_id = ada.start("refund('held', 1)", f"{path}/runs")
    assert service.operator.approval()["submitter"] == "ada"
    ada.post(f"{path}/runs", {"code": "1"}).expect(409, run_id)
    ada.delete(path).expect(204)
    ada.finish(run_id).expect("cancelled")
    ada.get(path).expect(404)

    page = ada.get("/v1/runs?limit=2").json()
    rest = ada.get(f"/v1/runs?before={page['next']}").json()
    assert (page["runs"] + rest["runs"], rest["next"]) == (ada.runs(), None)


def test_a_watcher_gets_heartbeats_and_can_take_its_run_with_it(service, ada):
    passing = service.client("passing", "admin")
    run_id = ada.start(SLEEP)
    with ada.stream(f"/v1/runs/{run_id}/events?cancel_on_disconnect=true") as events:
        events.next("stdout")
        wait_until(lambda: events.block() == {"": "heartbeat"}, "a heartbeat")
        with passing.stream(f"/v1/runs/{run_id}/events") as others:
            others.next("stdout")
            service.owner.command("token", "revoke", "passing").expect(0)
            assert "result" not in [event.name for event in others]
        passing.get("/v1/me").expect(401, "revoked")
        assert ada.status_of(run_id) == "running"
    ada.finish(run_id).expect("cancelled")


def test_a_task_has_one_id_and_its_programs_keep_its_submitter(cli):
    with ModelServer("```python\nfinal_answer(refund('O-1', 42)['amount'])\n```") as model:
        cli.env |= model.env
        with serving(cli, model=model.settings(), tools={"refund": REFUND}) as service:
            backend = service.client("backend", "delegate,approve")
            body = {"task": "Refund O-1", "caller": "shop", "wait": False}
            run_id = backend.post("/v1/ask", body).expect(202).json()["run_id"]
            approval = backend.approval()
            assert approval["task_id"] == run_id != approval["run_id"]
            backend.decide(approval, approved=True).expect(403)
            service.operator.decide(approval, approved=True).expect(200)
            result = backend.finish(run_id).expect("ok")
    assert (result.run_id, result.value, result.usage["turns"]) == (run_id, 42, 1)


@pytest.mark.slow
@pytest.mark.long
def test_there_is_no_hidden_timeout_over_http(ada):
    result = ada.run("import time; time.sleep(35); 'awake'", limits={"timeout": "60s"})
    assert result.expect("ok").value == "awake"
