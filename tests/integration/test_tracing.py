"""Spans: what they hold, whose children they are, and how they reach a collector on loopback."""

import json
import socket
import ssl

import pytest

from harness import suspended
from harness.certificates import Authority
from harness.collector import CALLER, TRACE, TRACEPARENT, collecting, named, tree
from harness.mcp_client import STATELESS, Client
from harness.mcp_servers import scripted, scripted_over_http
from harness.model import KEY, Failure, ModelServer, Reply
from harness.python import EMBEDDERS, FRAMEWORKS_PYTHON, start_python
from harness.receiver import receiving
from harness.service import serving
from harness.tools import APPROVE, ECHO, REFUND, REFUSE, parameters, shell

CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
TOLD = shell(r"echo \"$TRACEPARENT $TRACESTATE\"", effect="read")
ATTEMPT = """
def attempt(name, **arguments):
    try:
        return call_tool(name, **arguments)
    except ToolError:
        pass
"""


@pytest.fixture
def collector(cli):
    with collecting() as collector:
        cli.env["OTEL_EXPORTER_OTLP_ENDPOINT"] = collector.origin
        yield collector


def ask(cli, model, task, **settings):
    cli.configure(model=model.settings(), **settings)
    cli.env |= model.env
    return cli.command("ask", task, "--json", *cli.backend.flags).result()


@pytest.mark.parametrize("protocol", ["http/protobuf", "http/json"])
def test_a_task_is_one_tree_without_content(cli, collector, protocol):
    cli.env |= {
        "TRACEPARENT": TRACEPARENT,
        "TRACESTATE": "shop=1",
        "OTEL_EXPORTER_OTLP_PROTOCOL": protocol,
        "OTEL_EXPORTER_OTLP_HEADERS": "Authorization=Bearer%20abc,x-tenant=shop",
        "OTEL_SERVICE_NAME": "billing",
        "OTEL_RESOURCE_ATTRIBUTES": 'service.name=other,team=caf%C3%A9%2C"a"',
    }
    first = "```python\nclass PrivateError(Exception): pass\nraise PrivateError('private')\n```"
    second = f"```python{ATTEMPT}attempt('private_name')\nrefund('private', 5)\n```"
    with ModelServer(first, second) as model:
        settings = {"tools": {"refund": REFUND}, "approval": {"handler": APPROVE}}
        result = ask(cli, model, "A private task.", **settings).expect("ok")

    spans = collector.spans(8)
    calls = ["execute_tool", "execute_tool refund", ["review refund"]]
    turns = ["chat scripted", "run program", "chat scripted", "run program", calls]
    assert tree(spans, CALLER) == ["invoke_agent hatchway", turns]
    assert {(span.trace, span.state) for span in spans} == {(TRACE, "shop=1")}
    assert b"private" not in collector.received.lower()

    (task,), (chat, _) = named(spans, "invoke_agent hatchway"), named(spans, "chat scripted")
    assert (task["gen_ai.operation.name"], task["hatchway.run.id"]) == (
        "invoke_agent",
        result.run_id,
    )
    assert (task["gen_ai.usage.input_tokens"], task.error) == (200, None)
    assert all(task.start <= span.start <= span.end <= task.end for span in spans)
    assert chat.kind == "CLIENT"
    assert (
        chat.attributes.items()
        >= {
            "gen_ai.operation.name": "chat",
            "gen_ai.provider.name": "openai",
            "gen_ai.request.model": "scripted",
            "gen_ai.response.finish_reasons": ["stop"],
            "gen_ai.usage.input_tokens": 100,
            "gen_ai.usage.output_tokens": 20,
        }.items()
    )
    failed, _ = named(spans, "run program")
    assert (failed.error, failed["error.type"]) == ("", "ProgramError")
    (call,), (review,) = named(spans, "execute_tool refund"), named(spans, "review refund")
    assert call["gen_ai.tool.call.id"] == result.calls[1]["call_id"]
    assert (call["gen_ai.tool.name"], call["hatchway.call.outcome"]) == ("refund", "ok")
    assert review["hatchway.review.decision"] == "approved"

    assert (task.resource["service.name"], task.resource["team"]) == ("billing", 'café,"a"')
    post = collector.posts[0]
    assert (post.path, post.headers["Authorization"]) == ("/v1/traces", "Bearer abc")
    assert post.headers["Content-Type"].endswith(protocol.removeprefix("http/"))


@pytest.mark.parametrize("provider", ["responses", "anthropic"])
def test_a_conversations_tasks_share_its_id_and_sum_their_usage(cli, collector, provider):
    cli.env["TRACEPARENT"] = TRACEPARENT
    counts = {"cached": 60, "cache_write": 10, "reasoning_tokens": 5}
    first = Reply("```python\nprivate = echo(1)\n```", **counts), Reply("Private.", **counts)
    second = "```python\nfinal_answer(private)\n```"
    with ModelServer(*first, second, second.replace("private", "told()")) as model:
        settings = model.settings(provider)
        settings["prices"] = {settings["name"]: {"input": 1000, "output": 1000}}
        cli.env |= model.env
        cli.configure(model=settings, tools={"echo": ECHO, "told": TOLD})
        flags = "--json", *cli.backend.flags
        lines = cli.command("chat", *flags, stdin=b"Private?\nAnd?\n").expect(0).stdout.splitlines()
        one, two = map(json.loads, lines)
        three = cli.command("ask", "More", "--continue", two["run_id"], *flags).result()

    spans, turn = collector.spans(12), ["chat scripted", "run program"]
    turns = [*turn, ["execute_tool echo"], "chat scripted"], turn, [*turn, ["execute_tool told"]]
    assert tree(spans, CALLER) == [each for t in turns for each in ("invoke_agent hatchway", t)]
    assert three.value.strip() == named(spans, "execute_tool told")[0].traceparent
    assert b"private" not in collector.received.lower()
    tasks, chats = named(spans, "invoke_agent hatchway"), named(spans, "chat scripted")
    within = tasks + chats + named(spans, "run program")
    assert {span.attributes.get("gen_ai.conversation.id") for span in within} == {one["run_id"]}
    parts = "cache_read.input", "cache_write.input", "reasoning.output"
    for span, turns in (chats[0], 1), (tasks[0], 2):
        assert [span[f"gen_ai.usage.{part}_tokens"] / turns for part in parts] == [60, 10, 5]
        assert span["hatchway.usage.cost"] == pytest.approx(0.12 * turns)


def test_content_is_masked_and_bounded(cli, collector):
    collector_key = "the-collectors-own-key-71c3"
    cli.env |= {CAPTURE: "true", "OTEL_EXPORTER_OTLP_HEADERS": f"x-api-key={collector_key}"}
    tools = {"echo": ECHO, "login": ECHO | {"parameters": parameters(password="string")}}
    first = "```python\necho('é\\0'); echo(['x'] * 50_000)\nword = 'swordfish-42'\n1 / 0\n```"
    second = "```python\nlogin(password='swordfish-42')\n'done'\n```"
    with ModelServer(first, second) as model:
        ask(cli, model, f"Use {KEY} and {collector_key}.", tools=tools).expect("ok")

    spans = collector.spans(8)
    for secret in KEY, collector_key, "swordfish":
        assert secret.encode() not in collector.received
    small, large = named(spans, "execute_tool echo")
    assert json.loads(small["gen_ai.tool.call.arguments"]) == {"value": "é\0"}
    assert json.loads(small["gen_ai.tool.call.result"]) == {"value": "é\0"}
    assert len(large["gen_ai.tool.call.result"]) < 100
    failed, done = named(spans, "run program")
    assert "ZeroDivisionError" in failed.error
    assert "1 / 0" in failed["hatchway.run.program"]
    assert "done" in done["hatchway.run.value"]
    _, chat = named(spans, "chat scripted")
    messages = json.loads(chat["gen_ai.input.messages"])
    assert [message["role"] for message in messages] == ["user", "assistant", "user"]
    assert messages[0]["parts"][0]["content"].startswith("Use ")
    (reply,) = json.loads(chat["gen_ai.output.messages"])
    assert (reply["finish_reason"], reply["parts"][0]["type"]) == ("stop", "text")
    assert json.loads(chat["gen_ai.system_instructions"])[0]["content"]


def test_a_credential_stays_masked_in_the_services_later_tasks(cli, collector):
    tools = {"login": ECHO | {"parameters": parameters(password="string")}}
    first = "```python\nword = 'swordfish-42'; login(password=word); final_answer(1)\n```"
    with ModelServer(first, "Done.") as model:
        cli.env |= {CAPTURE: "true"} | model.env
        with serving(cli, model=model.settings(), tools=tools) as service:
            ada = service.client("ada")
            one = ada.post("/v1/ask", {"task": "Log in"}).result().expect("ok")
            ada.post("/v1/ask", {"task": "And?", "continue": one.run_id}).result().expect("ok")
    assert "login(" in named(collector.spans(6), "chat scripted")[1]["gen_ai.input.messages"]
    assert b"swordfish" not in collector.received


def test_failures_have_a_type(cli, collector):
    with ModelServer(Failure(401, "a private complaint")) as model:
        ask(cli, model, "Anything.").expect("failed")
    cli.configure(tools={"refund": REFUND}, approval={"handler": REFUSE})
    cli.run("refund('A', 1)").expect("error")
    types = {span.name: span.attributes.get("error.type") for span in collector.spans(5)}
    assert types == {
        "invoke_agent hatchway": "BadKey",
        "chat scripted": "BadKey",
        "run program": "ProgramError",
        "execute_tool refund": "denied",
        "review refund": None,
    }
    assert b"private" not in collector.received


def test_a_program_cannot_flood_the_queue(cli, collector):
    cli.configure(max_tool_calls=2000, tools={"echo": ECHO})
    cli.value_of(f"{ATTEMPT}\nfor n in range(999): attempt(f'made_up_{{n}}')\necho(1), echo(2)")
    spans = collector.spans(1001)
    assert {span.name for span in spans} == {"run program", "execute_tool", "execute_tool echo"}
    (run,) = named(spans, "run program")
    assert run["hatchway.spans_left_out"] == 1


def test_tools_get_their_calls_span(cli, collector):
    cli.env |= {"TRACEPARENT": TRACEPARENT, "TRACESTATE": "shop=1"}
    with receiving() as server:
        post = {"http": {"url": server.url, "method": "POST"}, "effect": "read"}
        cli.configure(tools={"told": TOLD, "post": post}, mcpServers={"s": scripted()})
        told = cli.value_of(f"{ATTEMPT}\nattempt('post'); s_echo(); told()")
    given = {span.name: span.traceparent for span in collector.spans(4)}
    assert told == f"{given['execute_tool told']} shop=1"
    (meta,) = (m["params"]["_meta"] for m in cli.logged("mcp") if m["method"] == "tools/call")
    for name, sent in ("post", server.posts[0].headers), ("s.echo", meta):
        assert (sent["traceparent"], sent["tracestate"]) == (
            given[f"execute_tool {name}"],
            "shop=1",
        )


def test_with_no_collector_the_callers_span_is_passed_on(cli):
    cli.configure(tools={"told": TOLD})
    assert cli.value_of("told()") == " "
    cli.env["TRACEPARENT"] = TRACEPARENT
    assert cli.value_of("told()") == f"{TRACEPARENT} "
    cli.command("check", "--call", "told", "{}").expect(0)
    cli.env["TRACEPARENT"] = TRACEPARENT.replace(CALLER, "0" * 16)
    assert cli.value_of("told()") == " "


def test_the_service_takes_a_parent_at_each_door(cli, collector):
    def header(number):
        return {"traceparent": f"00-{TRACE}-{number:016x}-01"}

    with serving(cli) as service:
        client = service.operator
        keyed = {"Idempotency-Key": "once"}
        first = client.post("/v1/runs", {"code": "1"}, header(1) | keyed).result()
        again = client.post("/v1/runs", {"code": "1"}, header(9) | keyed).result()
        assert again.run_id == first.run_id
        session = client.post("/v1/sessions", {}, header(9)).expect(201).json()["session_id"]
        client.post(f"/v1/sessions/{session}/runs", {"code": "1"}, header(2)).result()
        client.post("/v1/runs", {"code": "1"}, {"traceparent": "00-nonsense"}).result().expect("ok")
        cli.env["TRACEPARENT"] = header(3)["traceparent"]
        cli.command("run", "-", "--server", client.address, stdin=b"1").expect(0)
    parents = [span.parent for span in collector.spans(4)]
    assert parents == [f"{1:016x}", f"{2:016x}", "", f"{3:016x}"]


def test_headers_go_from_an_mcp_client_to_an_mcp_server(cli, collector):
    meta = {
        "io.modelcontextprotocol/protocolVersion": STATELESS,
        "io.modelcontextprotocol/clientCapabilities": {},
    }
    params = {"name": "execute_code", "arguments": {"code": "far_echo()"}, "_meta": meta}
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    headers = {
        "Accept": "application/json, text/event-stream",
        "MCP-Protocol-Version": STATELESS,
        "Mcp-Method": "tools/call",
        "Mcp-Name": "execute_code",
        "traceparent": TRACEPARENT,
    }
    with (
        scripted_over_http(cli.folder) as far,
        serving(cli, mcpServers={"far": {"url": far.url}}, effects={"far.echo": "read"}) as service,
    ):
        service.operator.post("/mcp", message, headers).expect(200)
    spans = collector.spans(2)
    assert tree(spans, CALLER) == ["run program", ["execute_tool far.echo"]]
    assert far.last_headers["traceparent"] == spans[0].traceparent


def test_a_callers_own_tool_gets_its_calls_span(cli, collector):
    with serving(cli) as service:
        client = service.operator
        run_id = client.start("mine()", own_tools={"mine": {"effect": "read"}})
        with client.stream(f"/v1/runs/{run_id}/events") as events:
            call = events.next("tool_call")
        client.delete(f"/v1/runs/{run_id}")
        client.finish(run_id).expect("cancelled")
    assert call["traceparent"] == named(collector.spans(2), "execute_tool mine")[0].traceparent


def test_an_mcp_client_names_the_parent_of_each_run(cli, collector):
    cli.env["TRACEPARENT"] = f"00-{TRACE}-{9:016x}-01"  # of the server's start, and of no run
    client = Client(cli)
    client.call("execute_code", {"code": "1"}, _meta={"traceparent": TRACEPARENT})
    client.call("execute_code", {"code": "1", "session": "a"}, _meta={"traceparent": TRACEPARENT})
    client.call("execute_code", {"code": "1"}, _meta={"traceparent": 7})
    client.close()
    found = [(span.name, span.parent) for span in collector.spans(3)]
    assert found == [("run program", CALLER), ("run step", CALLER), ("run program", "")]


def test_a_continued_run_stays_in_its_trace(cli, collector):
    cli.configure(**suspended.settings())
    waiting = suspended.detach(cli, "echo(1); refund('A', 5)")
    cli.env["TRACEPARENT"] = TRACEPARENT
    suspended.approve_and_go_on(cli, waiting).expect("ok")
    spans, call = collector.spans(7), ["execute_tool refund", ["review refund"]]
    assert tree(spans) == ["run program", ["execute_tool echo", *call, "run program", call]]
    before, after = named(spans, "run program")
    assert (before["hatchway.run.status"], after.links) == ("suspended", [[TRACE, CALLER]])
    assert [span.error for span in spans] == [None] * 7
    decisions = [span["hatchway.review.decision"] for span in named(spans, "review refund")]
    assert decisions == ["suspended", "approved"]


def test_the_variables_decide_what_is_sent(cli, collector):
    cli.configure(tools={"told": TOLD})
    low, high = (f"00-{TRACE[:16]}{digit * 16}-{CALLER}" for digit in "1e")
    half = {"OTEL_TRACES_SAMPLER": "traceidratio", "OTEL_TRACES_SAMPLER_ARG": "0.5"}
    usual = cli.env
    for variables, flags in [
        ({"OTEL_SDK_DISABLED": "TRUE"}, ""),
        ({"OTEL_TRACES_EXPORTER": "none"}, ""),
        ({"OTEL_TRACES_SAMPLER": "always_off", "TRACEPARENT": TRACEPARENT}, "00"),
        ({"TRACEPARENT": f"{low}-00"}, "00"),
        ({**half, "TRACEPARENT": f"{high}-01"}, "00"),
        ({**half, "TRACEPARENT": f"{low}-00"}, "01"),
    ]:
        own = {"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": f"{collector.origin}/own?a=1"}
        cli.env = usual | own | variables
        assert cli.value_of("told()")[53:55] == flags, variables
    assert {span.trace for span in collector.spans(2)} == {low[3:35]}
    assert [post.path for post in collector.posts] == ["/own?a=1"]


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("PROTOCOL", "grpc", "http/protobuf"),
        ("ENDPOINT", "hunter2", "URL"),
        ("HEADERS", "a=hunter2%0D%0Ab: c", "character"),
    ],
)
def test_a_wrong_variable_is_named_and_the_run_goes_on(cli, collector, name, value, words):
    cli.env[f"OTEL_EXPORTER_OTLP_{name}"] = value
    finished = cli.run_plainly("1").expect(0, f"$OTEL_EXPORTER_OTLP_{name}", words)
    assert "hunter2" not in finished.stderr
    assert collector.posts == []


def test_nobody_waits_for_a_dead_or_hanging_collector(cli, collector):
    """With no timeout, so that any wait for it would be for ever."""
    cli.env |= {"OTEL_EXPORTER_OTLP_TIMEOUT": "0", "OTEL_BSP_EXPORT_TIMEOUT": "0"}
    with socket.socket() as dead, socket.create_server(("127.0.0.1", 0)) as deaf:
        dead.bind(("127.0.0.1", 0))
        cli.env["OTEL_EXPORTER_OTLP_ENDPOINT"] = f"http://127.0.0.1:{dead.getsockname()[1]}"
        cli.run_plainly("1").expect(0, "spans", "lost")
        for scheme in "https", "http":
            cli.env["OTEL_EXPORTER_OTLP_ENDPOINT"] = f"{scheme}://127.0.0.1:{deaf.getsockname()[1]}"
            cli.run_plainly("1").expect(0)
        cli.env |= {"OTEL_BSP_SCHEDULE_DELAY": "0", "OTEL_BSP_MAX_QUEUE_SIZE": "2"}
        with serving(cli, tools={"echo": ECHO}) as service:
            service.operator.run("[echo(n) for n in range(8)]").expect("ok")


def test_the_service_tries_again_while_a_collector_is_busy(cli, collector):
    cli.env["OTEL_BSP_SCHEDULE_DELAY"] = "0"
    collector.status = 503
    with serving(cli) as service:
        service.operator.run("1").expect("ok")
        first, second, *_ = collector.wait_for(2)
        collector.status = 200
    assert first.body == second.body


def test_a_collector_with_tls_must_be_trusted(cli):
    authority = Authority(cli.folder)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=authority.certificate)
    tls.load_cert_chain(authority.server / "cert.pem", authority.server / "key.pem")
    tls.verify_mode = ssl.CERT_REQUIRED
    with collecting(tls) as collector:
        cli.env |= {
            "OTEL_EXPORTER_OTLP_ENDPOINT": collector.origin,
            "OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE": str(authority.client / "cert.pem"),
            "OTEL_EXPORTER_OTLP_CLIENT_KEY": str(authority.client / "key.pem"),
            "OTEL_BSP_SCHEDULE_DELAY": "0",
        }
        cli.run_plainly("1").expect(0, "lost")
        cli.env["OTEL_EXPORTER_OTLP_CERTIFICATE"] = str(authority.certificate)
        with serving(cli) as service:
            run_id = service.operator.run("1").run_id
            assert collector.spans(1)[0]["hatchway.run.id"] == run_id


@pytest.mark.parametrize("check", ["joins", "continues", "survives"])
def test_python_uses_the_applications_tracer(cli, check):
    process = start_python(
        cli, EMBEDDERS / "traced.py", check, cli.binary, python=FRAMEWORKS_PYTHON
    )
    assert "Traceback" not in process.finish().expect(0).stderr
