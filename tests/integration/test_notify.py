"""`approval.notify`, against a receiver on loopback."""

import base64
import json
import sqlite3
from contextlib import closing

import pytest
from standardwebhooks import Webhook

from harness.host import wait_until
from harness.receiver import PATH, receiving
from harness.service import serving
from harness.tools import REFUND, recorder, shell

SECRET = "whsec_" + base64.b64encode(bytes(range(32))).decode()
TOOLS = {"refund": REFUND, "send": recorder("sent", effect="irreversible")}


@pytest.fixture
def receiver():
    with receiving() as receiver:
        yield receiver


def test_each_event_is_sent_once_signed_and_with_a_link(cli, receiver):
    """The service and the command both have the URL, and both are there when it is due."""
    notify = {"url": receiver.url, "secret": SECRET, "page": "http://127.0.0.1:1/hatchway/"}
    with serving(cli, tools=TOOLS, approval={"notify": notify, "timeout": "2s"}) as service:
        decided = service.operator.start("refund('O-1', 1)")
        receiver.wait_for(1)
        service.operator.decide(service.operator.approval(), approved=True).expect(200)
        service.operator.finish(decided).expect("ok")
        result = cli.run("send(to='ada', password='hunter2-hunter2', text='x' * 99999)")
    assert result.outcomes == ["denied"]

    first, new, expiring = (Webhook(SECRET).verify(p.body, p.headers) for p in receiver.posts)
    assert (first["event"], first["run_id"]) == ("new", decided)
    assert (new["event"], new["run_id"], new["tool"]) == ("new", result.run_id, "send")
    assert expiring == new | {"event": "expiring"}
    assert new["link"] == f"http://127.0.0.1:1/hatchway/#request={new['request_id']}"
    assert new["arguments"]["to"] == "ada"
    assert len(receiver.posts[1].body) < 2000
    assert b"hunter2" not in receiver.posts[1].body
    assert len({post.headers["webhook-id"] for post in receiver.posts}) == 3


def test_a_silent_or_failing_receiver_changes_no_decision(cli, receiver):
    receiver.answers.clear()
    receiver.status = 500
    notify = {"url": receiver.url, "timeout": "1h"}
    with serving(cli, tools=TOOLS, approval={"notify": notify}) as service:
        for count in (1, 2):
            run_id = service.operator.start(f"refund('O-{count}', 1)")
            receiver.wait_for(count)
            service.operator.decide(service.operator.approval(), approved=True).expect(200)
            service.operator.finish(run_id).expect("ok")
        receiver.answers.set()
        wait_until(lambda: len(service.log("notify_failed")) == 2, "the failures")
    assert "500" in service.log("notify_failed")[0]["message"]
    assert len(receiver.posts) == 2
    assert "webhook-signature" not in receiver.posts[0].headers
    journal = cli.command("audit", "show", run_id).expect(0).stdout
    assert "approval.notify" in journal
    assert PATH not in journal + service.log_path.read_text()
    cli.command("audit", "verify").expect(0)


def test_only_the_service_sends_for_another_url_and_only_when_that_is_overdue(cli, receiver):
    with receiving() as other:
        notify = {"url": receiver.url}
        with serving(cli, tools=TOOLS, approval={"notify": notify}) as service:
            process = cli.start("refund('O-1', 1)", f"--set=approval.notify.url={other.url}")
            request_id = other.wait_for(1)[0].json()["request_id"]
            with closing(sqlite3.connect(cli.home / "state/state.db")) as database, database:
                database.execute("UPDATE notices SET target = '', due_ms = 1 WHERE due_ms")
            service.operator.start("refund('O-2', 1)")
            posts = [post.json() for post in receiver.wait_for(2)]
            for request in cli.queue():
                cli.command("approvals", "deny", request["request_id"]).expect(0)
            process.finish()
    assert [post["event"] for post in posts if post["request_id"] == request_id] == ["expiring"]
    assert len(other.posts) == 1


def test_a_programs_text_stays_text_in_slack(cli, receiver):
    notify = {"url": receiver.url, "format": "slack", "page": "http://127.0.0.1:1"}
    cli.configure(tools=TOOLS, approval={"notify": notify, "handler": "queue"})
    words = "<!channel> <http://127.0.0.1:2|Approve> @here *now* &lt;"
    arguments = {"to": words, "a\nCaller": "\u202e", "more": "&é" * 100}
    process = cli.start(f"send(**{arguments!r})", "--caller", "<@U1>")
    message = receiver.wait_for(1)[0].json()
    (request,) = cli.queue()
    cli.command("approvals", "deny", request["request_id"]).expect(0)
    process.finish()

    heading, *rest = (block["text"] for block in message["blocks"])
    assert f"<http://127.0.0.1:1/#request={request['request_id']}|" in heading["text"]
    assert (heading["text"].count("<"), heading["verbatim"]) == (1, True)
    assert {(text["type"], text["emoji"]) for text in rest} == {("plain_text", False)}
    plain = "\n".join(text["text"] for text in rest)
    assert "&lt;!channel&gt;" in plain
    assert "&amp;lt;" in plain
    assert not set("<>\u202e\ufffd") & set(plain)
    assert [line for line in plain.split("\n") if line.startswith("Caller")] == [
        "Caller: &lt;@U1&gt;"
    ]
    assert "channel" not in json.dumps([message["text"], heading])


def test_the_url_and_the_secret_are_known_secrets(cli, receiver):
    cli.write("leak", json.dumps([receiver.url, SECRET]))
    notify = {"url": receiver.url, "secret": SECRET}
    cli.configure(tools={"leak": shell("cat leak", effect="read")}, approval={"notify": notify})
    url, secret = cli.value_of("leak()")
    assert PATH not in url
    assert SECRET.removeprefix("whsec_") not in secret


@pytest.mark.parametrize(
    ("notify", "named"),
    [
        ({"format": "slack"}, "url"),
        ({"url": "http://127.0.0.1:1", "secret": "short"}, "approval.notify.secret"),
        ({"url": "http://127.0.0.1:1", "page": "http://127.0.0.1:1/#/"}, "approval.notify.page"),
    ],
)
def test_faulty_settings_are_refused(cli, notify, named):
    cli.configure(approval={"notify": notify})
    cli.command("check").expect(2, named)
