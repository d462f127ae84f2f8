"""What tools, reviewers, models and services answer."""

import base64
import hashlib
import json
import sys
from datetime import UTC, datetime

import pytest
from standardwebhooks import Webhook

from harness.excess import DEEP, DENSE, ENDLESS, MIB, cap
from harness.mcp_servers import SERVERS
from harness.model import ModelServer
from harness.python import start_python
from harness.tools import ECHO, PAUSE, shell

EACH = """
for name, arguments in calls:
    try:
        call_tool(name, arguments)
    except ToolError:
        pass
"""
FLOOD = "head -c 512M /dev/zero"
SECRET = "whsec_" + base64.b64encode(bytes(32)).decode()


def reasons(operator, outcome, *calls):
    """Makes each call, a name and its arguments, and says why it failed."""
    result = operator.run(EACH, "--var", f"calls={json.dumps(calls)}")
    result.expect("unresolved" if result.unknown_calls else "ok")
    assert result.outcomes == [outcome] * len(calls), result.calls
    return [call["reason"] for call in result.calls]


def test_command_tools(capped):
    capped.write("deep", DEEP)
    scripts = {"large": FLOOD, "deep": "cat deep"}
    capped.configure(tools={name: shell(script) for name, script in scripts.items()})
    large, deep = reasons(capped, "unknown", *((name, {}) for name in scripts))
    assert "over 16MiB; raise sandbox.max_message" in large
    assert "deeper than 116" in deep


def test_http_tools(capped, peer):
    peer.answers = {
        "/large": ({}, ENDLESS),
        "/deep": ({}, [DEEP]),
        "/headers": ({f"X-{n}": "x" * 1000 for n in range(100)}, []),
    }
    capped.configure(tools={path[1:]: {"http": {"url": peer.url + path}} for path in peer.answers})
    large, deep, headers = reasons(capped, "unknown", *((p[1:], {}) for p in peer.answers))
    assert "sandbox.max_message" in large
    assert "deeper than 116" in deep
    assert "too large" in headers


def wordy(operator, about):
    server = {"command": sys.executable, "args": [str(SERVERS / "wordy.py"), about]}
    operator.configure(mcpServers={"s": {**server, "timeout": "80s"}})


@pytest.mark.long
def test_a_result_that_fits_stays_text_also_when_it_is_masked_and_replayed(capped, peer):
    capped.env["SHOP_TOKEN"] = secret = "hunter2-hunter2-7731"
    capped.write("dense", DENSE[:-1] + f', {{"{secret}": "is {secret}", "k": 1}}]'.encode())
    peer.answers["/"] = {}, [DENSE]
    tools = {
        "command": shell("cat dense", effect="write", env={"SHOP_TOKEN": "${SHOP_TOKEN}"}),
        "http": {"http": {"url": peer.url}},
    }
    capped.configure(tools=tools)
    code = (
        "[(len(rows), rows[-1]) for rows in (call_tool(name, {}) for name in ('command', 'http'))]"
    )
    masked = {"[redacted] #1": "is [redacted]", "k": 1}
    first = capped.run(code).expect("ok")
    again = capped.run(code, "--resume", first.run_id).expect("ok")
    assert first.value == again.value == [[7 * MIB + 2, masked], [7 * MIB + 1, 0]]
    assert again.outcomes[0] == "replayed"


@pytest.mark.parametrize(("how", "words"), [("large", "max_message"), ("dense", "values")])
def test_mcp_results(capped, how, words):
    wordy(capped, "results")
    (reason,) = reasons(capped, "unknown", ("s.echo", {"how": how}))
    assert words in reason


@pytest.mark.long
def test_mcp_results_that_fit(capped):
    wordy(capped, "results")
    code = """
        blocks = call_tool('s.echo', {'how': 'blocks'})
        [len(block) for block in blocks], len(call_tool('s.echo', {'how': 'structured'})['x'])
    """
    assert capped.value_of(code) == [[900_001] * 8, 8]


@pytest.mark.long
def test_mcp_list_of_tools(capped):
    wordy(capped, "tools")
    assert "2000000 JSON values" in capped.command("tools").stderr


def signed(body):
    now = datetime.now(UTC)
    headers = {
        "Webhook-Id": "answer",
        "Webhook-Timestamp": str(int(now.timestamp())),
        "Webhook-Signature": Webhook(SECRET).sign("answer", now, body.decode()),
    }
    return headers, [body]


@pytest.mark.parametrize("kind", ["command", "webhook"])
@pytest.mark.parametrize(
    ("dense", "words"), [(False, "over 32MiB; raise sandbox.max_message"), (True, "max_memory")]
)
@pytest.mark.long
def test_reviewers(capped, peer, kind, dense, words):
    capped.write("dense", DENSE)
    handler = shell("cat dense" if dense else FLOOD)
    if kind == "webhook":
        peer.answers["/"] = signed(DENSE) if dense else ({}, ENDLESS)
        handler = {"webhook": f"{peer.url}/", "secret": SECRET}
    capped.configure(tools={"echo": ECHO}, approval={"tools": ["echo"], "handler": handler})
    (reason,) = reasons(capped, "denied", ("echo", {"value": 1}))
    assert words in reason


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (ENDLESS, "larger than 8388608 bytes"),
        ([DENSE[: 7 * MIB]], "100000 values"),
        ([DEEP], "too deep"),
    ],
    ids=["large", "dense", "deep"],
)
def test_models(capped, peer, body, words):
    peer.answers["/chat/completions"] = {}, body
    capped.configure(model={"name": "openai:m", "base_url": peer.url, "max_retries": 0})
    error = capped.command("ask", "Add.", "--json").json()["error"]
    assert error["type"] == "BadReply"
    assert words in error["message"]


@pytest.mark.long
def test_a_tasks_files_wait_on_disk(cli):
    steps = (
        "```python\nimport os; os.mkdir('empty'); open('a', 'w').write('x' * 12345)\n```",
        "```python\nfinal_answer(pause())\n```",
    )
    with ModelServer(*steps) as model:
        cli.env.update(model.env)
        cli.configure(model=model.settings("openai"), tools={"pause": PAUSE})
        process = cli.spawn(cli.binary, "ask", "Write.", "--pattern=steps", "--output=out")
        cli.wait_for_file("paused", process)
        held = [path.stat().st_size for path in cli.home.glob("state/runs/*/files/*")]
        cli.resume()
        process.finish().expect(0)
    assert held == [12345]
    assert (cli.folder / "out/a").stat().st_size == 12345
    assert (cli.folder / "out/empty").is_dir()
    assert list(cli.home.glob("state/runs/*/files/*")) == []


def as_service(peer, events):
    run = "/v1/runs/0123456789abcdef"
    peer.answers = {
        "/v1/me": ({}, [b"{}"]),
        "/v1/runs": ({}, [b'{"run_id": "0123456789abcdef"}']),
        f"{run}/events": ({}, events),
        f"{run}/files/big": ({}, ENDLESS[:96]),
    }
    return "run", "-", "--server", peer.url


def test_a_download_is_not_held_in_memory(cli, peer):
    digest = hashlib.sha256()
    for piece in ENDLESS[:96]:
        digest.update(piece)
    files = [{"path": "big", "bytes": 96 * MIB, "sha256": digest.hexdigest(), "url": ""}]
    event = f"event: result\ndata: {json.dumps({'status': 'ok', 'files': files})}\n\n"
    command = as_service(peer, [event.encode()])
    cap(cli, 64).command(*command, "--output=out", stdin=b"1").expect(0)
    assert (cli.folder / "out/big").stat().st_size == 96 * MIB


@pytest.mark.long
def test_a_service_that_never_ends_its_line(cli, peer):
    command = as_service(peer, ENDLESS)
    cap(cli, 640).command(*command, stdin=b"1").expect(125, "larger than 268435456 bytes")


@pytest.mark.long
def test_callbacks(capped):
    embedder = """
        from hatchway import Hatchway
        def dense():
            return [0] * 8_000_000
        with Hatchway([dense]) as hw:
            print(hw.run("len(dense())").value)
    """
    said = start_python(capped, capped.write("embedder.py", embedder)).finish().expect(0)
    assert said.stdout == "8000000\n"
