"""What a program sends to the host."""

import pytest

from harness.excess import cap
from harness.tools import ECHO, parameters, recorder

ATTEMPT = """
def attempt(function, *args):
    try:
        function(*args)
    except ToolError as error:
        return str(error)
def nested(depth):
    return [nested(depth - 1)] if depth else 0
"""


@pytest.mark.long
def test_requests(hatchway):
    cap(hatchway).configure(tools={"echo": ECHO}, sandbox={"max_message": "2MiB"})
    code = "[attempt(echo, x) for x in ('x' * (2 << 20), [0] * 10**6, nested(101), nested(100))]"
    large, dense, deep, fine = hatchway.value_of(ATTEMPT + code)
    assert "sandbox.max_message" in large
    assert dense is None
    assert "too deep" in deep
    assert fine is None


@pytest.mark.long
def test_value(capped):
    assert len(capped.value_of("final_answer([0] * 8_000_000)")) == 8_000_000
    result = capped.run("final_answer([0] * 8_400_000)").expect("error")
    assert "raise sandbox.max_message" in result.error["message"]


@pytest.mark.long
def test_arguments_whose_tree_the_host_has_no_memory_for(capped):
    capped.configure(tools={"echo": ECHO})
    said = capped.value_of(ATTEMPT + "attempt(echo, [0] * 8_000_000), attempt(echo, '0,' * 10**6)")
    assert "max_memory" in said[0]
    assert said[1] is None


@pytest.mark.long
def test_arguments_that_are_costly_to_check(capped):
    doubling = {f"d{n}": {"allOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(40)}
    names = {"required": [f"r{n}" for n in range(50_000)]}
    schemas = {
        "doubling": {**parameters(x={"$ref": "#/$defs/d0"}), "$defs": doubling | {"d40": {}}},
        "backtracking": parameters(x={"pattern": "^(a+)+$"}),
        "searching": {"anyOf": [{"additionalProperties": True}, names]},
    }
    capped.configure(tools={name: recorder("ran", parameters=s) for name, s in schemas.items()})
    code = """
many = {str(n): 0 for n in range(100_000)}
attempt(doubling, 1), attempt(backtracking, 'a' * 99 + 'b'), attempt(call_tool, 'searching', many)
"""
    result = capped.run(ATTEMPT + code).expect("ok")
    assert result.outcomes == ["invalid"] * 3
    assert all("too" in said for said in result.value), result.value
    assert capped.logged("ran") == []


def test_many_keys_cost_little(capped):
    capped.configure(tools={"echo": ECHO})
    code = "many = {str(n): n for n in range(200_000)}; echo(many) == {'value': many}"
    assert capped.value_of(code) is True


@pytest.mark.long
def test_what_the_result_keeps_of_arguments(cli):
    # Six million values are accepted here. The usual time is that for refusing one input.
    capped = cap(cli, cpu_seconds=30)
    capped.configure(tools={"note": {**ECHO, "command": ["true"]}}, max_tool_calls=200)
    result = capped.run("for n in range(200): note([n % 10] * 30_000)").expect("ok")
    cut = [call.get("arguments_truncated", False) for call in result.calls]
    assert cut == [False] * 34 + [True] * 166


@pytest.mark.long
def test_plan_that_the_host_has_no_memory_for(capped):
    capped.configure(tools={"note": {**ECHO, "effect": "write"}})
    result = capped.run("for n in range(20): note([0] * 400_000)", "--plan=plan.json")
    assert "max_memory" in result.expect("stopped").error["message"]
    assert not (capped.folder / "plan.json").exists()


@pytest.mark.long
def test_outputs(hatchway):
    """Over `stream` they are a tar archive that the sandbox writes."""
    cap(hatchway).configure(sandbox={"files": {"max_count": 200}})
    code = """
        import os
        with open("a-sparse", "wb") as file:
            file.truncate(1 << 30)
        os.makedirs("b/" * 40)
        for n in range(350):
            open(f"c{n}", "w").close()
    """
    result = hatchway.run(code, "--output=out.tar").expect("failed")
    reasons = {row["path"]: row["reason"] for row in result.files_left_out}
    assert "sandbox.files.max_output" in reasons["a-sparse"]
    assert "too deeply" in reasons["b/" * 32 + "b"]
    assert "sandbox.files.max_count" in result.files_left_out[-2]["reason"]
    assert "more" in reasons["."]
    assert len(reasons) == 101
    assert len(result.files) < 200
