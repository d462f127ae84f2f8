"""Who sees a secret: the tool does, the journal does not, and a reviewer knows what is hidden."""

import json

from harness.host import json_values, wait_until
from harness.tools import APPROVE, recorder

KEY = "an-unguessable-value"
TOKEN = "ghp_" + "a1B2" * 9


def configure(operator, handler, **definition):
    operator.configure(
        tools={"send": recorder("sent", effect="irreversible", **definition)},
        sandbox={"env": {"SHOP_KEY": KEY}},
        approval={
            "handler": handler,
            "redact": {"names": ["card", "*_pin"], "patterns": [r"\d{3}-\d\d-\d{4}"]},
        },
    )


def run_sending(operator, arguments, *flags):
    """By way of a variable, because reviewers see the text of the program."""
    operator.env["GIVEN"] = json.dumps(arguments)
    code = "import json, os\n_ = send(**json.loads(os.environ['GIVEN']))"
    return operator.start(code, "--set=sandbox.env.GIVEN=${GIVEN}", *flags)


def test_journal_hides_more_than_the_reviewer_misses(cli):
    configure(cli, APPROVE)
    arguments = {
        "card": 4111111111111111,
        "password": "correct horse",
        "note": f"use {TOKEN} for 078-05-1120, or {KEY}",
    }
    run_sending(cli, arguments, '--context={"door_pin": "271-828"}').finish().result().expect("ok")
    assert cli.logged("sent") == [arguments]

    (request,) = cli.logged("reviews")
    assert request["redacted"] == ["card", "note", "$context.door_pin"]
    assert request["arguments"] == {
        "card": f"[redacted:{request['request_id']}:2]",
        "password": "correct horse",
        "note": f"use {TOKEN} for 078-05-1120, or [redacted:{request['request_id']}:1:SHOP_KEY]",
    }

    journal = (cli.home / "state/journal.jsonl").read_text()
    secrets = ["4111111111111111", "correct horse", TOKEN, "078-05-1120", KEY, "271-828"]
    assert [secret for secret in secrets if secret in journal] == []
    (intent,) = [record for record in json_values(journal) if record["type"] == "intent"]
    assert intent["arguments"]["note"] == "use [redacted] for [redacted], or [redacted]"


def test_edit_may_send_masks_back(cli):
    configure(cli, "queue")
    card = {"number": 4111111111111111}
    process = run_sending(cli, {"card": card, "auth": f"key={KEY}", "own": "[redacted:0:1]"})
    wait_until(cli.queue, "the request")
    (request,) = cli.queue()
    assert request["redacted"] == ["card", "auth"]
    stored = b"".join(path.read_bytes() for path in (cli.home / "state").glob("state.db*"))
    assert request["request_id"].encode() in stored
    assert KEY.encode() not in stored
    assert b"4111111111111111" not in stored

    edit = request["arguments"] | {"auth": request["arguments"]["auth"] + "&dry_run"}
    flag = f"--arguments={json.dumps(edit)}"
    cli.command("approvals", "approve", request["request_id"], flag).expect(0)
    process.finish().result().expect("ok")
    sent = {"card": card, "auth": f"key={KEY}&dry_run", "own": "[redacted:0:1]"}
    assert cli.logged("sent") == [sent]
    assert KEY not in (cli.home / "state/journal.jsonl").read_text()


def test_malformed_pattern_is_a_configuration_error(cli):
    cli.configure(approval={"redact": {"patterns": ["("]}})
    cli.command("check").expect(2, "approval.redact.patterns", "expression")
