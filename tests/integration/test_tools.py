"""Command tools, and how tools look from inside a program."""

import json

from harness.host import is_alive, program, wait_until
from harness.tools import ECHO, parameters, recorder, shell

EXACT = [
    "9007199254740993",
    "-123456789012345678901234567890",
    "1.0",
    "-0.0",
    "0.30000000000000004",
    "1e+300",
    r'"/safe\u0000/../etc"',
    r'"\u00e9 \ud83d\ude00 \u2028"',
    '{"b": [], "a": {}, "A": null}',
]


def test_values_cross_both_ways_unchanged(hatchway):
    hatchway.configure(tools={"echo": recorder("echoes", parameters=parameters(value={}))})
    values = json.loads(f"[{', '.join(EXACT)}]")
    result = hatchway.run(f"""
        returned = echo({values!r})["value"]
        print(ascii(returned))
        returned
    """).expect("ok")

    # Unlike ==, repr tells 1.0 from 1, and -0.0 from 0.0.
    assert result.stdout == ascii(values) + "\n"
    assert repr(hatchway.logged("echoes")) == repr([{"value": values}])
    assert repr(result.calls[0]["arguments"]) == repr({"value": values})
    assert repr(result.value) == repr(values)


def test_numbers_keep_their_spelling(hatchway):
    hatchway.configure(tools={"echo": ECHO})
    request = b'{"tool": "echo", "arguments": {"value": [1.10, 1E400, 0.1000000000000000000001]}}'
    response = hatchway.value_of(program("by_hand") + f"send({request})")
    assert json.loads(response, parse_float=str) == {
        "outcome": "ok",
        "value": {"value": ["1.10", "1E400", "0.1000000000000000000001"]},
    }


def test_tools_are_functions_with_signatures(cli):
    schema = parameters(query="string", limit="integer", required=["query"])
    cli.configure(
        tools={"search": {"command": ["cat"], "description": "Find things.", "parameters": schema}}
    )
    assert cli.value_of("""
        import inspect
        try:
            search("a", 2, 3)
        except TypeError:
            surplus = "TypeError"
        try:
            search(1)
        except ToolArgumentError as error:
            misfit = error.outcome
        [
            list(inspect.signature(search).parameters),
            search.__doc__.splitlines()[0],
            search("a"),
            search("a", 2),
            search(limit=2, query="a"),
            surplus,
            misfit,
        ]
    """) == [
        ["query", "limit"],
        "Find things.",
        {"query": "a"},
        {"query": "a", "limit": 2},
        {"query": "a", "limit": 2},
        "TypeError",
        "invalid",
    ]


def test_awkward_names_are_callable(cli):
    cli.configure(
        tools={
            "list-items": {"command": ["cat"], "parameters": parameters(**{"from": "string"})},
            "print": shell("echo tool"),
        }
    )
    result = cli.run("""
        print("builtin")
        [list_items("a"), list_items(from_="b"), call_tool("list-items", {"from": "c"}),
         call_tool("print", {})]
    """).expect("ok")
    assert result.value[:3] == [{"from": "a"}, {"from": "b"}, {"from": "c"}]
    assert result.value[3].strip() == "tool"
    assert result.stdout == "builtin\n"


def test_failures_raise_tool_error(cli):
    cli.configure(
        tools={
            "fails": shell("echo out of stock >&2; exit 3"),
            "crashes": shell("kill -KILL $$", effect="read"),
            "floods": shell("yes | head -c 2000000", effect="read"),
            "text": shell("printf 'plain words'"),
        },
        sandbox={"max_message": "1MiB"},
    )
    result = cli.run("""
        def message(tool):
            try:
                tool()
            except ToolError as error:
                assert not isinstance(error, ToolDenied)
                return str(error)

        message(fails), message(crashes), message(floods), text()
    """).expect("ok")
    failed, crashed, flooded, text = result.value
    assert "out of stock" in failed
    assert crashed
    assert "max_message" in flooded
    assert text == "plain words"
    assert result.outcomes[0] == "error"
    assert {*result.outcomes[1:3]} <= {"error", "unknown"}


def test_tool_that_times_out_is_unknown_and_ended(cli):
    script = "echo $$ >> pids; sleep 60 & echo $! >> pids; wait"
    cli.configure(tools={"hang": shell(script, timeout=1)})
    result = cli.run("hang()").expect("error")
    assert result.error["type"] == "ToolError"
    assert result.outcomes == ["unknown"]

    tool, child = (cli.folder / "pids").read_text().split()
    wait_until(lambda: not is_alive(tool) and not is_alive(child), "the tool's end", seconds=10)


def test_tool_gets_its_own_environment(cli):
    cli.env.update(SHOP="for the tool", UNRELATED="not for the tool")
    cli.configure(tools={"env": {"command": ["env"], "env": {"NAME": "${SHOP}"}}})
    result = cli.run("env()", "--caller=ada", '--context={"tenant": 7}').expect("ok")
    variables = dict(line.split("=", 1) for line in result.value.splitlines())

    assert "UNRELATED" not in variables
    assert variables["NAME"] == "for the tool"
    assert variables["HATCHWAY_CALLER"] == "ada"
    assert json.loads(variables["HATCHWAY_CONTEXT"]) == {"tenant": 7}
    assert variables["HATCHWAY_TOOL"] == "env"
    assert variables["HATCHWAY_RUN_ID"] == result.run_id
    assert variables["HATCHWAY_CALL_ID"] == result.calls[0]["call_id"]


def test_bound_argument_is_the_hosts_alone(cli):
    schema = parameters(tenant="string", order="string")
    bind = {"tenant": "context.tenant"}
    cli.configure(tools={"lookup": recorder("lookups", parameters=schema, bind=bind)})
    code = """
        import contextlib, inspect
        lookup("O-1")
        with contextlib.suppress(ToolError):
            call_tool("lookup", {"tenant": "other", "order": "O-2"})
        with contextlib.suppress(ToolError):
            call_tool("lookup", {"tenants": "other", "order": "O-2"})
        list(inspect.signature(lookup).parameters)
    """
    result = cli.run(code, '--context={"tenant": "acme"}').expect("ok")
    assert result.value == ["order"]
    assert result.outcomes == ["ok", "invalid", "invalid"]
    assert "'tenant'" not in result.calls[2]["reason"]
    assert cli.logged("lookups") == [{"tenant": "acme", "order": "O-1"}]


def test_tool_does_not_run_without_its_bound_value(cli):
    tool = recorder("lookups", parameters=parameters(tenant={}), bind={"tenant": "context.tenant"})
    cli.configure(tools={"lookup": tool})
    done = cli.run_plainly("lookup()")
    done.expect(1, "denied", "context.tenant")
    assert cli.logged("lookups") == []
