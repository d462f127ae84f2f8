"""The model clients, through `hatchway ask` and a scripted server. Each wording of an error has a
row in tests/unit/agent/model; here is one of each kind."""

import json
import signal
import socket
import time

import pytest

from harness.host import PATIENCE
from harness.model import DROP, END, HANG, KEY, Failure, ModelServer, Raw, Reply, tokens
from harness.service import serving
from harness.tools import REFUND, reviewer, shell

ANSWER = "```python\nfinal_answer(6 * 7)\n```"
CRASH = "```python\n1 / 0\n```"
PAYMENT = "```python\nrefund('O-1', 5)\n```"
AT_ONCE = {"Retry-After": "0"}
both_formats = pytest.mark.parametrize("provider", ["openai", "anthropic"])
all_formats = pytest.mark.parametrize("provider", ["openai", "responses", "anthropic"])
TOOLS = {"refund": {**REFUND, "effect": "write"}}


def start(cli, server, model, *flags, **settings):
    cli.env |= server.env
    cli.configure(model=model, **settings)
    return cli.spawn(cli.binary, "ask", "Multiply six by seven, s'il te plaît", "--json", *flags)


def ask(cli, server, model, *flags, **settings):
    return start(cli, server, model, *flags, **settings).finish()


def everything_kept(cli):
    files = [path for path in (cli.home / "state").rglob("*") if path.is_file()]
    return b"".join(path.read_bytes() for path in files)


@all_formats
@pytest.mark.parametrize("streams", [True, False], ids=["streamed", "whole"])
def test_a_conversation_in_each_format(cli, provider, streams):
    parts = {"cached": 20, "cache_write": 4, "reasoning_tokens": 3}
    script = Reply("", usage=(7, 0)), Reply(ANSWER, usage=(30, 5), reasoning=CRASH, **parts)
    prices = {"input": 3, "output": 15, "cached": 0.3, "cache_write": 3.75}
    # No proxy comes between a key and a server on this machine.
    with ModelServer(*script, streams=streams) as server, ModelServer() as proxy:
        cli.env["http_proxy"] = proxy.url
        model = server.settings(provider, temperature=0.2, max_tokens=99, extra_body={"top_p": 1})
        model["prices"] = {model["name"]: prices}
        result = ask(cli, server, model).result().expect("ok")
    first, second = server.requests
    assert (result.value, proxy.requests) == (42, [])
    assert result.usage["tokens"] == tokens(37, 5, cached=20, cache_write=4, reasoning=3)
    assert (result.usage["cost"], result.steps[0]["cost"]) == (0.000135, 0.000021)
    assert first.messages == [{"role": "user", "content": "Multiply six by seven, s'il te plaît"}]
    assert "final_answer" in first.system
    assert [second.body[name] for name in ("temperature", "stream", "top_p")] == [0.2, True, 1]
    assert (second.provider, second.max_tokens) == (provider, 99)
    # What a provider caches is a prefix.
    assert (second.system, second.messages[:1]) == (first.system, first.messages)
    assert json.dumps(second.body).count("cache_control") == (2 if provider == "anthropic" else 0)


PRICED = Reply(ANSWER, cached=60, cache_write=10, reasoning_tokens=5)
PRICES = {"openai:scripted": {"input": 2, "output": 10, "cached": 0.5}}


def test_usage_is_shown_and_journalled(cli):
    with ModelServer(PRICED) as server:
        cli.env |= server.env
        cli.configure(model=server.settings(prices=PRICES))
        said = cli.command("ask", "Multiply.").expect(0).stderr
    assert "1 turn, 100 tokens in (60 cached), 20 out (5 reasoning), cost 0.00031, " in said
    shown = cli.command("audit", "show").stdout
    assert "100 in (60 cached), 20 out (5 reasoning), cost 0.00031, " in shown
    records = cli.command("audit", "show", "--json").json()
    (turn,) = (record for record in records if record["type"] == "turn")
    names = "cached_tokens", "cache_write_tokens", "reasoning_tokens", "cost"
    assert [turn[name] for name in names] == [60, 10, 5, 0.00031]


def test_usage_over_http_is_as_described(cli):
    with ModelServer(PRICED) as server:
        cli.env |= server.env
        with serving(cli, model=server.settings(prices=PRICES)) as service:
            ada = service.client("ada", "run")
            result = ada.post("/v1/ask", {"task": "Multiply."}).expect(200).json()
            schemas = ada.get("/openapi.json").json()["components"]["schemas"]
    usage, (step,) = result["usage"], result["steps"]
    for part in usage, step:
        assert (part["tokens"], part["cost"]) == (tokens(100, 20, 60, 10, 5), 0.00031)
    assert usage.keys() == schemas["Usage"]["properties"].keys()
    assert usage["tokens"].keys() == schemas["Tokens"]["properties"].keys()


@pytest.mark.long
def test_a_stream_may_be_larger_than_a_reply(cli):
    """Some 60,000 events of reasoning come to more than the 8 MiB that a whole reply may have."""
    with ModelServer(Reply(ANSWER, reasoning="Hmm... " * 60000)) as server:
        assert ask(cli, server, server.settings()).result().expect("ok").value == 42


@pytest.mark.parametrize(
    "refusal",
    [Failure(404, "This model is only supported in v1/responses."), Raw(404, b"no such page")],
    ids=["model", "server"],
)
def test_the_responses_api_is_found_once(cli, refusal):
    with ModelServer(refusal, CRASH, ANSWER) as server:
        model = server.settings(max_retries=0, extra_body={"reasoning_effort": "low"})
        assert ask(cli, server, model).result().expect("ok").usage["tokens"] == tokens(200, 40)
    assert [request.provider for request in server.requests] == ["openai", *["responses"] * 2]
    last = server.requests[-1].body
    assert (last["reasoning"], last["store"]) == ({"effort": "low"}, False)


def test_a_response_that_fills_its_cap_is_cut_off_whatever_its_status(cli):
    with ModelServer(Reply(PAYMENT, usage=(100, 99))) as server:
        result = ask(cli, server, server.settings("responses", max_tokens=99), tools=TOOLS).result()
    assert (result.error["type"], cli.logged("refunds")) == ("ReplyCutOff", [])


def test_a_wrong_address_is_reported_as_it_was_given(cli):
    with ModelServer() as server:
        error = ask(cli, server, server.settings(base_url=f"{server.url}/v2")).result().error
    assert error["type"] == "BadReply"
    assert "/v2/chat/completions said 404" in error["message"]


@pytest.mark.parametrize(
    ("provider", "member"),
    [("openai", "stream_options"), ("openai", "stream"), ("anthropic", "cache_control")],
)
def test_a_server_gets_only_what_it_takes(cli, provider, member):
    with ModelServer(Failure(400, f"'{member}' is not supported"), CRASH, ANSWER) as server:
        ask(cli, server, server.settings(provider, max_retries=0)).expect(0)
    sent = [json.dumps(request.body).replace('"stream": false', "") for request in server.requests]
    assert [f'"{member}"' in body for body in sent] == [True, False, False]


def test_streams_and_marks_can_be_turned_off(cli):
    with ModelServer(ANSWER) as server:
        ask(cli, server, server.settings("anthropic", stream=False, cache=False)).expect(0)
    (request,) = server.requests
    assert (request.body["stream"], request.max_tokens) == (False, 16384)
    assert "cache_control" not in json.dumps(request.body)


@pytest.mark.parametrize(("budget", "cap"), [(None, 64000), (100000, 116384)])
def test_long_thinking_has_room(cli, budget, cap):
    thinking = {"type": "enabled", "budget_tokens": budget} if budget else {"type": "adaptive"}
    reply = Reply(ANSWER, reasoning="Hmm... " * 2000, usage=(9, 40000), reasoning_tokens=39990)
    with ModelServer(reply) as server:
        model = server.settings("anthropic", extra_body={"thinking": thinking})
        result = ask(cli, server, model).result().expect("ok")
    assert result.usage["tokens"] == tokens(9, 40000, reasoning=39990)
    assert (server.requests[0].body["stream"], server.requests[0].max_tokens) == (True, cap)


BREAKS = {"dropped": DROP, "ended": END, "error": Failure(529, "Overloaded", "overloaded_error")}


@all_formats
@pytest.mark.parametrize("how", BREAKS)
def test_a_stream_that_breaks_off_runs_nothing_and_is_charged(cli, provider, how):
    """The program looks whole, but the model may have had more to say."""
    with ModelServer(Reply(PAYMENT, broken=BREAKS[how]), ANSWER) as server:
        result = ask(cli, server, server.settings(provider), tools=TOOLS).result().expect("ok")
    assert (result.value, result.usage["turns"], cli.logged("refunds")) == (42, 1, [])
    counted = result.usage["tokens"]
    assert counted["estimated"]
    assert counted["input"] >= 200
    assert counted["output"] >= 20 + len(PAYMENT) / 5


def test_a_stream_that_never_gives_a_finish_is_asked_for_whole(cli):
    chunk = json.dumps({"choices": [{"delta": {"content": PAYMENT}}]})
    with ModelServer(Raw(200, f"data: {chunk}\n\ndata: [DONE]\n\n".encode()), ANSWER) as server:
        assert ask(cli, server, server.settings(), tools=TOOLS).result().value == 42
    assert [request.body["stream"] for request in server.requests] == [True, False]
    assert cli.logged("refunds") == []


@pytest.mark.parametrize(("budget", "sent"), [({}, 2), ({"max_tokens_per_run": 50}, 1)])
def test_lost_requests_count_against_the_budget(cli, budget, sent):
    with ModelServer(DROP, DROP) as server:
        model = server.settings(
            max_retries=1, prices={"openai:scripted": {"input": 1, "output": 0}}
        )
        result = ask(cli, server, model, budget=budget).result().expect("failed")
    assert (result.error["type"], len(server.requests)) == ("ModelUnreachable", sent)
    counted = result.usage["tokens"]
    assert counted["estimated"]
    assert counted["input"] > sent * len(server.requests[0].system) / 5
    assert result.usage["cost"] == counted["input"] / 1e6


def test_a_stream_that_stalls_times_out(cli):
    with ModelServer(Reply(PAYMENT, broken=HANG)) as server:
        model = server.settings(idle_timeout="300ms", max_retries=0)
        error = ask(cli, server, model, tools=TOOLS).result().error
    assert (error["type"], cli.logged("refunds")) == ("ModelTimeout", [])
    assert "raise model.idle_timeout" in error["message"]


@all_formats
def test_a_refusal_is_explained(cli, provider):
    with ModelServer(
        Reply(PAYMENT, finish="refused", explanation="It looks like fraud.")
    ) as server:
        error = ask(cli, server, server.settings(provider), tools=TOOLS).result().error
    assert (error["type"], cli.logged("refunds")) == ("ModelRefused", [])
    assert error["message"].endswith("refused: It looks like fraud.")


def test_a_wait_in_the_body_is_waited_for(cli):
    body = [{"error": {"code": 429, "message": "Quota", "details": [{"retryDelay": "0.042s"}]}}]
    with ModelServer(Raw(429, body), ANSWER) as server:
        finished = ask(cli, server, server.settings()).expect(0, "trying again in 42ms")
    assert finished.result().usage["tokens"] == tokens(100, 20)


def test_a_token_alone_is_enough(cli):
    with ModelServer(ANSWER) as server:
        cli.env |= {"ANTHROPIC_AUTH_TOKEN": KEY, "ANTHROPIC_BASE_URL": server.url}
        assert cli.command("ask", "Multiply.").expect(0).stdout == "42\n"
    headers = server.requests[0].headers
    assert (headers["authorization"], headers.get("x-api-key")) == (f"Bearer {KEY}", None)


def test_headers_are_sent_and_their_secrets_masked(cli):
    other = "gate-0b7e55a1c9d24f63"
    cli.env |= {"AZURE": KEY, "GATE": other, "OPENAI_API_KEY": "not-for-azure-4471"}
    headers = {"api-key": "${AZURE}", "X-Gate": "${GATE}", "X-Title": "Shop"}
    look = f"```python\nprint(look(), '{KEY}', '{other}')\n1 / 0\n```"
    with ModelServer(look, Failure(401, f"Not {KEY[:-3]}..., nor {other}")) as server:
        settings = {
            "tools": {"look": shell(f"echo Shop {KEY} {other}", effect="irreversible")},
            "approval": {"handler": reviewer({"approved": True}, before="env > reviewer.env")},
        }
        model = server.settings(api_key_env=None, headers=headers)
        finished = ask(cli, server, model, **settings)
    first, second = server.requests
    assert [first.headers.get(name) for name in ("x-gate", "authorization")] == [other, None]
    assert "from model.headers" in finished.result().error["message"]
    assert "Shop" in second.messages[-1]["content"]
    seen = finished.stdout + finished.stderr + json.dumps(second.body)
    for secret in (KEY[:-3], other):
        assert secret not in seen + (cli.folder / "reviewer.env").read_text()
        assert secret.encode() not in everything_kept(cli)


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
    with ModelServer(*script) as server:
        result = ask(cli, server, server.settings(provider), tools=TOOLS).result().expect("failed")
    assert result.error["type"] == fault
    assert words in result.error["message"]
    assert (len(server.requests), cli.logged("refunds")) == (len(script), [])


@pytest.mark.parametrize(
    "failure",
    [
        Failure(429, "No more", "rate_limit_error", "enforced_spend_limit_reached", None, AT_ONCE),
        Failure(400, "You have reached your specified API usage limits."),
    ],
    ids=["429", "400"],
)
def test_a_spend_cap_is_not_retried(cli, failure):
    with ModelServer(failure) as server:
        result = ask(cli, server, server.settings("anthropic")).result()
    assert (result.error["type"], result.usage["tokens"]) == ("QuotaExceeded", tokens(0, 0))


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
    "item",
    [HANG, Reply(ANSWER, broken=HANG), Failure(429, "Later", headers={"Retry-After": "119"})],
    ids=["request", "stream", "wait"],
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
