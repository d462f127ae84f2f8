"""The C interface, through embedder.c."""

import json
import textwrap

import pytest

from harness.host import SANITIZED_BUILD, json_values
from harness.operator import BACKENDS, CRUN, Result, on


class Embedding:
    """One process, with a run for each of `options`."""

    def __init__(self, operator, code, options=({},), decision="", sandbox=None, **settings):
        settings["sandbox"] = operator.backend.settings | (sandbox or {})
        self.process = operator.spawn(
            SANITIZED_BUILD / "tests/integration/embedder",
            json.dumps(settings),
            decision,
            textwrap.dedent(code),
            *map(json.dumps, options),
        )

    def finish(self):
        self.reports = json_values(self.process.finish().expect(0).stdout)
        return self

    def seen(self, kind, run=0):
        return [r["data"] for r in self.reports if (r["kind"], r["run"]) == (kind, run)]

    def result(self, run=0):
        (document,) = self.seen("result", run)
        return Result(document)


def test_concurrent_runs_keep_their_own_caller_context_and_output(hatchway):
    options = [{"caller": f"user{n}", "context": {"tenant": f"tenant{n}"}} for n in range(3)]
    code = "me = whoami(); print(me['caller']); me"
    embedding = Embedding(hatchway, code, options).finish()
    for run, given in enumerate(options):
        result = embedding.result(run).expect("ok")
        assert result.value == {
            **given,
            "arguments": given["context"],
            "call_id": result.calls[0]["call_id"],
        }
        assert bytes(embedding.seen("stdout", run)).decode() == f"user{run}\n"


def test_each_way_that_a_callback_can_end(cli):
    code = """
        def attempt(name):
            try:
                return call_tool(name, {})
            except ToolError as error:
                return str(error)

        exact = {"big": 2**70, "float": 1.0, "nul": "a\\0b"}
        assert repr(call_tool("echo", exact)) == repr(exact)
        [attempt(name) for name in ["say_nothing", "fail", "garble", "linger"]]
    """
    result = Embedding(cli, code).finish().result().expect("unresolved")
    assert result.value[0] is None
    assert "out of stock" in result.value[1]
    assert result.outcomes == ["ok", "ok", "error", "unknown", "unknown"]


@pytest.mark.parametrize(
    ("decision", "paid"),
    [('{"approved": true}', True), ('{"approved": "true"}', False), ("{", False), ("", False)],
    ids=["yes", "not a boolean", "malformed", "no answer"],
)
def test_callback_reviewer(cli, decision, paid):
    options = {"caller": "ada", "context": {"tenant": "acme"}}
    embedding = Embedding(cli, "call_tool('pay', {'amount': 890})", [options], decision).finish()
    (request,) = embedding.seen("review")
    assert request.items() >= {**options, "tool": "pay", "arguments": {"amount": 890}}.items()
    assert embedding.result().outcomes == ["ok" if paid else "denied"]
    assert embedding.seen("echo") == ([{"amount": 890}] if paid else [])


def test_run_with_a_subset_of_the_tools(cli):
    code = "print('echo' in globals(), 'fail' in globals()); call_tool('echo', {})"
    embedding = Embedding(cli, code, [{"tools": ["fail"]}]).finish()
    assert embedding.result().expect("error").stdout == "False True\n"
    assert embedding.seen("echo") == []


def test_a_thousand_calls_are_all_answered(hatchway):
    code = "[call_tool('echo', {'n': n})['n'] for n in range(1000)]"
    result = Embedding(hatchway, code, max_tool_calls=1000).finish().result().expect("ok")
    assert result.value == list(range(1000))


@pytest.mark.slow
@pytest.mark.long
@on(*(b for b in BACKENDS if b.name != "oci"), CRUN)
def test_there_is_no_hidden_timeout_in_the_library_or_the_command(hatchway):
    code = "import time; time.sleep(35); 'awake'"
    embedding = Embedding(hatchway, code, sandbox={"timeout": "60s"})
    assert hatchway.value_of(code, "--timeout=60s") == "awake"
    assert embedding.finish().result().value == "awake"
