"""The model clients, through `hatchway ask` and a scripted server. Each wording of an error has a
row in tests/unit/model; here is one of each kind."""

import json
import signal
import socket
import time

import pytest

from harness.host import PATIENCE
from harness.model import DROP, HANG, KEY, Failure, ModelServer, Raw, Reply
from harness.tools import REFUND, reviewer, shell

ANSWER = "```python\nfinal_answer(6 * 7)\n```"
CRASH = "```python\n1 / 0\n```"
PAYMENT = "```python\nrefund('O-1', 5)\n```"
AT_ONCE = {"Retry-After": "0"}
both_formats = pytest.mark.parametrize("provider", ["openai", "anthropic"])


def start(cli, server, model, *flags, **settings):
    cli.env |= server.env
    cli.configure(model=model, **settings)
    return cli.spawn(cli.binary, "ask", "Multiply six by seven, s'il te plaît", "--json", *flags)


def ask(cli, server, model, *flags, **settings):
    return start(cli, server, model, *flags, **settings).finish()


def everything_kept(cli):
    files = [path for path in (cli.home / "state").rglob("*") if path.is_file()]
    return b"".join(path.read_bytes() for path in files)


@both_formats
def test_a_conversation_in_each_format(cli, provider):
    script = Reply("", usage=(7, 0)), Reply(ANSWER, usage=(30, 5), reasoning=CRASH)
    # No proxy comes between a key and a server on this machine.
    with ModelServer(*script) as server, ModelServer() as proxy:
        cli.env["http_proxy"] = proxy.url
        model = server.settings(provider, temperature=0.2, max_tokens=99, extra_body={"top_p": 1})
        result = ask(cli, server, model).result().expect("ok")
    first, second = server.requests
    assert (result.value, proxy.requests) == (42, [])
    assert result.usage["tokens"] == {"input": 37, "output": 5, "estimated": False}
    assert first.messages == [{"role": "user", "content": "Multiply six by seven, s'il te plaît"}]
    assert "final_answer" in first.system
    assert [second.body[name] for name in ("temperature", "max_tokens", "top_p")] == [0.2, 99, 1]


def test_a_local_server_needs_no_key_and_no_counts(cli):
    with ModelServer(Reply(ANSWER, usage=None), key=None) as server:
        result = ask(cli, server, server.settings(), "--model=openai:tiny:3b").result()
    (request,) = server.requests
    assert (request.key, request.body["model"], request.max_tokens) == (None, "tiny:3b", None)
    assert result.expect("ok").usage["tokens"]["estimated"]
    assert result.usage["tokens"]["input"] > len(request.system) / 5


def test_what_a_reasoning_model_refuses_is_learnt_once(cli):
    with ModelServer(CRASH, ANSWER, reasoning=True) as server:
        model = server.settings(temperature=0, max_tokens=500, max_retries=0)
        finished = ask(cli, server, model).expect(0, "model.temperature is left out")
    assert finished.result().value == 42
    assert ["max_tokens" in r.body for r in server.requests] == [True, False, False, False]
    assert server.requests[-1].body["max_completion_tokens"] == 500


@pytest.mark.parametrize(
    ("provider", "caps"), [("openai", [20000, None]), ("anthropic", [20000, 10000])]
)
def test_a_cap_above_the_servers_own_gives_way(cli, provider, caps):
    too_high = Failure(400, "max_tokens: 20000 > 16000, which is the maximum allowed")
    with ModelServer(too_high, ANSWER) as server:
        ask(cli, server, server.settings(provider, max_tokens=20000)).expect(0)
    assert [request.max_tokens for request in server.requests] == caps


def test_passing_faults_are_waited_out(cli):
    times = []

    def noting(item):
        return lambda _: times.append(time.monotonic()) or item

    script = [
        DROP,
        Failure(529, "Overloaded", "overloaded_error", headers={"retry-after-ms": "5"}),
        noting(Failure(429, "Slow down", "rate_limit_error", headers={"Retry-After": "1"})),
        noting(ANSWER),
    ]
    with ModelServer(*script) as server:
        finished = ask(cli, server, server.settings("anthropic"))
    finished.expect(0, "again in 5ms (2 of 3)", "rate limit was reached; trying again in 1s")
    assert times[1] - times[0] >= 1
    assert finished.result().usage["turns"] == 1


FAULTS = {
    "UnknownModel": ([Failure(404, "model: scripted")], "check model.name"),
    "ContextTooLong": ([Failure(400, "prompt is too long: 9 > 8")], "shorten the task"),
    "QuotaExceeded": ([Failure(429, "No more", "insufficient_quota")], "billing"),
    "RateLimited": ([Failure(429, "Later", headers={"Retry-After": "3600"})], "a wait of 1h"),
    "ModelUnavailable": ([Raw(502, b"<html>Oops", AT_ONCE)] * 4, "tried 4 times"),
    "RequestRejected": ([Failure(400, "\x1b[2Jodd")], "said 400: \\u001b[2Jodd"),
    "BadReply": ([Raw(200, b" " * (9 << 20))], "larger than"),
    "ReplyCutOff": ([Reply(PAYMENT, finish="cut_off")], "model.max_tokens"),
    "ModelRefused": ([Reply(PAYMENT, finish="refused")], "refused"),
}


@pytest.mark.parametrize(
    ("fault", "provider"), [(f, ["openai", "anthropic"][i % 2]) for i, f in enumerate(FAULTS)]
)
def test_a_fault_is_named_and_nothing_runs(cli, fault, provider):
    script, words = FAULTS[fault]
    settings = {"tools": {"refund": {**REFUND, "effect": "write"}}}
    with ModelServer(*script) as server:
        result = ask(cli, server, server.settings(provider), **settings).result().expect("failed")
    assert result.error["type"] == fault
    assert words in result.error["message"]
    assert (len(server.requests), cli.logged("refunds")) == (len(script), [])


def test_a_redirect_is_not_followed(cli):
    with ModelServer(ANSWER) as elsewhere:
        moved = Raw(307, headers={"Location": f"{elsewhere.url}/v1/messages"})
        with ModelServer(moved) as server:
            result = ask(cli, server, server.settings("anthropic")).result()
    assert (result.error["type"], elsewhere.requests) == ("BadReply", [])


def test_a_server_that_is_not_running(cli):
    with socket.socket() as deaf, ModelServer() as server:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}/v1"
        model = server.settings(base_url=f"http://me:hush@{address}?key=hush", max_retries=0)
        error = ask(cli, server, model).result().error
    assert error["type"] == "ModelUnreachable"
    assert f"http://{address}/chat/completions: Connection refused" in error["message"]
    assert "hush" not in error["message"]


def test_a_silent_server_times_out(cli):
    with ModelServer(HANG) as server:
        error = ask(cli, server, server.settings(timeout="200ms")).result().error
    assert error["type"] == "ModelTimeout"
    assert "raise model.timeout" in error["message"]


@pytest.mark.parametrize(
    "item", [HANG, Failure(429, "Later", headers={"Retry-After": "119"})], ids=["request", "wait"]
)
def test_an_interrupt_ends_a(cli, item):
    with ModelServer(item) as server:
        process = start(cli, server, server.settings())
        assert server.asked.wait(PATIENCE)
        process.send_signal(signal.SIGINT)
        process.finish().result().expect("cancelled")
    assert len(server.requests) == 1


@both_formats
def test_a_bad_key_is_named_but_not_repeated(cli, provider):
    variable, wrong = f"{provider.upper()}_API_KEY", "wrong-4c1d9e07b2a6"
    with ModelServer() as server:
        cli.env[variable] = f"{wrong}\r\n"
        finished = ask(cli, server, server.settings(provider, api_key_env=None))
    error = finished.result().error
    assert (error["type"], [request.key for request in server.requests]) == ("BadKey", [wrong])
    assert f"from {variable}" in error["message"]
    assert wrong.encode() not in finished.raw_stdout + finished.stderr.encode()
    assert wrong.encode() not in everything_kept(cli)


def test_keys_stay_on_the_host(cli):
    other = "other-key-77d0c3a9"
    cli.env |= {"ANTHROPIC_API_KEY": other, "REVIEWERS_OWN": "kept"}
    program = f"import os\nfinal_answer([dict(os.environ), look(), '{KEY}'])"
    settings = {
        "tools": {"look": shell("env", effect="irreversible")},
        "approval": {"handler": reviewer({"approved": True}, before="env > reviewer.env")},
    }
    with ModelServer(f"```python\n{program}\n```") as server:
        finished = ask(cli, server, server.settings(), **settings).expect(0)
    reviewers = (cli.folder / "reviewer.env").read_text()
    assert "REVIEWERS_OWN=kept" in reviewers
    assert "HATCHWAY_TOOL=look" in finished.result().value[1]
    seen = finished.stdout + finished.stderr + reviewers + json.dumps(server.requests[0].body)
    for key in (KEY, other):
        assert key not in seen
        assert key.encode() not in everything_kept(cli)

    cli.value_of(f"'pasted: {KEY}'")
    assert KEY.encode() not in everything_kept(cli)
    assert "pasted: [redacted]" in cli.command("audit", "show", "--json").stdout
