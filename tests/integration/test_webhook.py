"""The webhook, against a receiver on loopback that uses the scheme's own library."""

import base64
import json
import threading
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from standardwebhooks import Webhook

from harness.host import PATIENCE, wait_until
from harness.tools import REFUND

SECRET = "whsec_" + base64.b64encode(bytes(range(32))).decode()
OTHER_SECRET = "whsec_" + base64.b64encode(bytes(32)).decode()
PATH = "/hooks/T0PSECRET?key=T0PSECRET"
PAY = "refund('Ö-2', 890)"


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        request = Webhook(SECRET).verify(body, dict(self.headers))
        self.server.requests.append(request)
        self.server.echo = 200, {k: v for k, v in self.headers.items() if "webhook" in k}, body
        status, headers, body = self.server.answer(request)
        with suppress(ConnectionError):
            self.send_response(status)
            for name, value in {**headers, "Content-Length": len(body)}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def receiver(cli):
    """Set its `answer`, from a request to (status, headers, body)."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests = []
        server.url = f"http://ada:T0PSECRET@127.0.0.1:{server.server_port}{PATH}"
        handler = {"webhook": server.url, "secret": SECRET}
        cli.configure(tools={"refund": REFUND}, approval={"handler": handler})
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        yield server
        server.shutdown()


def signed(decision, secret=SECRET, age=0, status=200):
    body = json.dumps(decision)
    when = datetime.now(UTC) - timedelta(seconds=age)
    headers = {
        "Webhook-Id": "answer",
        "Webhook-Timestamp": str(int(when.timestamp())),
        "Webhook-Signature": "v2,unknown " + Webhook(secret).sign("answer", when, body),
    }
    return status, headers, body.encode()


def yes(request, **more):
    return {"request_id": request["request_id"], "approved": True, **more}


def test_an_answer_is_no_way_round_a_quorum(cli, receiver):
    large = {"tool": "refund", "when": {"amount": {"minimum": 100}}, "groups": "finance"}
    handler = {"webhook": receiver.url, "secret": SECRET}
    cli.configure(tools={"refund": REFUND}, approval={"handler": handler, "reviewers": [large]})
    votes = [{"reviewer_id": "fay", "groups": ["finance"]}]
    for more in {}, {"modified_arguments": {"order": "Ö-2", "amount": 89}}:
        receiver.answer = lambda request, more=more: signed(yes(request, votes=votes, **more))
        assert cli.run(PAY).outcomes == ["denied"]
    assert receiver.requests[0]["reviewers"] == [{"groups": ["finance"], "quorum": 1}]
    assert (receiver.requests[0]["line"], receiver.requests[0]["earlier_calls"]) == (1, [])


def test_signed_decision_runs_the_call(cli, receiver):
    edit = {"order": "Ö-2", "amount": 89}
    receiver.answer = lambda request: signed(yes(request, modified_arguments=edit), age=240)
    cli.run(PAY).expect("ok")
    (request,) = receiver.requests
    assert request["arguments"] == {"order": "Ö-2", "amount": 890}
    assert cli.logged("refunds") == [edit]
    cli.command("approvals", "deny", request["request_id"]).expect(1)


def test_anything_else_denies(cli, receiver):
    def altered(request):
        status, headers, body = signed(yes(request, approved=False))
        return status, headers, body.replace(b"false", b"true")

    answers = [
        ("not signed", lambda r: (200, {}, json.dumps(yes(r)).encode())),
        ("does not match", lambda r: signed(yes(r), secret=OTHER_SECRET)),
        ("does not match", altered),
        ("5 minutes", lambda r: signed(yes(r), age=360)),
        ("5 minutes", lambda r: signed(yes(r), age=-360)),
        ("another request", lambda r: signed(yes(receiver.requests[0]))),
        ("no `request_id`", lambda r: signed({"approved": True})),
        ("no `request_id`", lambda r: signed(yes(r, request_id=None))),
        ("`approved`", lambda r: receiver.echo),
        ("must be a boolean", lambda r: signed(yes(r, approved="true"))),
        ("raise sandbox.max_message", lambda r: signed(yes(r, reason="x" * 200_000))),
        ("redirects", lambda r: (307, {"Location": receiver.url}, b"")),
        ("answered 201", lambda r: signed(yes(r), status=201)),
        ("answered 500", lambda r: signed(yes(r), status=500)),
        ("not today", lambda r: signed(yes(r, approved=False, reason="not today"))),
    ]
    receiver.answer = lambda request: answers[request["arguments"]["amount"]][1](request)
    code = f"""
        for number in range({len(answers)}):
            try:
                refund("O-2", number)
            except ToolDenied:
                pass
    """
    result = cli.run(code, "--set=sandbox.max_message=64k").expect("ok")
    assert result.outcomes == ["denied"] * len(answers)
    for (words, _), call in zip(answers, result.calls, strict=True):
        assert words in call["reason"]
    assert len(receiver.requests) == len(answers)
    assert cli.logged("refunds") == []


def test_202_leaves_the_request_in_the_queue(cli, receiver):
    receiver.answer = lambda request: signed(yes(request), status=202)
    process = cli.start(PAY)
    wait_until(lambda: receiver.requests, "the request")
    assert cli.command("approvals", "list", "--json").json() == receiver.requests
    cli.command("approvals", "deny", receiver.requests[0]["request_id"], "--reason=later").expect(0)
    assert process.finish().result().calls[0]["reason"] == "later"


@pytest.mark.parametrize("slow", [False, True], ids=["receiver says no", "receiver hangs"])
def test_earlier_decision_in_the_queue_wins(cli, receiver, slow):
    ended = threading.Event()

    def answer(request):
        cli.command("approvals", "approve", request["request_id"])
        ended.wait(2 * PATIENCE if slow else 0)
        return signed(yes(request, approved=False))

    receiver.answer = answer
    try:
        assert cli.run(PAY).outcomes == ["ok"]
    finally:
        ended.set()


def test_failed_delivery_denies_without_giving_the_url_away(cli, receiver):
    receiver.answer = lambda request: (200, {"Transfer-Encoding": "chunked"}, b"torn")
    finished = cli.start(PAY).finish()
    assert "approval.handler.webhook" in finished.result().expect("error").calls[0]["reason"]
    journal = (cli.home / "state/journal.jsonl").read_text()
    assert "T0PSECRET" not in finished.stdout + finished.stderr + journal


def test_malformed_secret_is_a_configuration_error(cli, receiver):
    finished = cli.command("check", "--set=approval.handler.secret=whsec_not-base64!")
    finished.expect(2, "approval.handler.secret", "base64")
    assert "not-base64" not in finished.stderr
