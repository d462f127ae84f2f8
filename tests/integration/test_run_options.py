"""What a less trusted caller may ask of one run: tighter limits, and tools of its own."""

import pytest

from harness.driver import Driver
from harness.tools import ECHO, REFUSE, parameters

LOOKUP = {"effect": "read", "parameters": parameters(key="string")}


def test_limits_tighten_for_one_run(cli):
    with Driver(cli, tools={"echo": ECHO}) as driver:
        code = "print('x' * 100); echo(1); echo(2)"
        tight = driver.run(code, limits={"max_tool_calls": 1, "max_output": 20}).expect("stopped")
        assert (tight.outcomes, tight.truncated) == (["ok", "over_budget"], True)
        late = driver.run("while True: pass", limits={"timeout": "200ms"}).expect("timeout")
        assert "200ms" in late.error["message"]
        assert driver.run(code).expect("ok").truncated is False


def test_own_tools_pass_the_gate_and_match_no_allow_rule(cli):
    own = {"lookup": LOOKUP, "lost": {}, "pay_out": {"effect": "irreversible"}, "drop_all": LOOKUP}
    rules = [{"tool": "pay_*", "action": "allow"}, {"tool": "drop_*", "action": "deny"}]
    code = """
        def attempt(call):
            try:
                return call()
            except ToolError as error:
                return error.outcome
        calls = lambda: lookup("a"), lambda: lookup(1), lost, pay_out, lambda: drop_all("a")
        [attempt(call) for call in calls]
    """
    approval = {"rules": rules, "future_tools": ["pay_*", "drop_*"], "handler": REFUSE}
    with Driver(cli, tools={"echo": ECHO}, approval=approval) as driver:
        result = driver.run(code, own_tools=own, tools=[]).expect("unresolved")
        assert result.value == [{"key": "a"}, "invalid", "unknown", "denied", "denied"]
        assert [request["tool"] for request in cli.logged("reviews")] == ["pay_out"]

        driver.do("open", own_tools={"lookup": LOOKUP})
        with pytest.raises(OSError, match=r"'lookup'.*hide"):
            driver.step("1", vars={"lookup": 1})
        assert driver.step("lookup('b'), echo(1)").value == [{"key": "b"}, {"value": 1}]
        assert driver.run("'lookup' in globals()").value is False


REFUSED = [
    ({"limits": {"timeout": "121s"}}, "timeout: must be from 1ms to 2m"),
    ({"limits": {"max_tool_calls": 51}}, "max_tool_calls: must be from 0 to 50"),
    ({"limits": {"max_output": "17MiB"}}, "max_output: must be from"),
    ({"limits": {"memory": "2g"}}, "memory: unknown setting"),
    ({"own_tools": {"list-items": {}}}, "'list-items'"),
    ({"own_tools": {"list_items": {}}}, "'list-items'"),
    ({"own_tools": {"mine": {"command": ["id"]}}}, "mine.command: unknown setting"),
    ({"own_tools": {"mine": {"bind": {"a": "context"}}}}, "mine.bind: unknown setting"),
    ({"own_tools": {"mine": {"parameters": {"type": "thing"}}}}, "mine.parameters.type"),
    ({"own_tools": {f"t{n}": {} for n in range(129)}}, "at most 128 tools"),
    ({"own_tools": {"mine": {}}, "plan": True}, "cannot plan"),
]


def test_options_that_would_loosen_or_hide_are_refused(cli):
    with Driver(cli, tools={"list-items": ECHO}) as driver:
        for options, message in REFUSED:
            with pytest.raises(OSError, match=message):
                driver.run("1", **options)
