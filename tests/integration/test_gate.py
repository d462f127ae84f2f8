"""The cap, validation and rules: which calls run."""

import pytest

from harness.tools import APPROVE, REFUND, REFUSE, parameters, recorder

SMALL_REFUNDS = {"tool": "refund", "when": {"amount": {"maximum": 100}}, "action": "allow"}

TRY_EACH = """
def attempt(tool, arguments):
    try:
        call_tool(tool, arguments)
    except (ToolError, BudgetExceeded) as error:
        kinds = ToolDenied, ToolError, BudgetExceeded
        return next(kind.__name__ for kind in kinds if isinstance(error, kind))
    return "ran"
"""


def attempt_each(operator, *calls):
    return operator.run(TRY_EACH + f"[attempt(*call) for call in {calls!r}]")


def test_rule_allows_the_small_refund_and_the_reviewer_refuses_the_large(cli):
    cli.configure(tools={"refund": REFUND}, approval={"rules": [SMALL_REFUNDS], "handler": REFUSE})
    small, large = {"order": "O-1", "amount": 50}, {"order": "O-2", "amount": 890}
    result = attempt_each(cli, ("refund", small), ("refund", large)).expect("ok")

    assert result.value == ["ran", "ToolDenied"]
    assert cli.logged("refunds") == [small]
    assert [review["arguments"] for review in cli.logged("reviews")] == [large]
    assert [(call["arguments"], call["outcome"]) for call in result.calls] == [
        (small, "ok"),
        (large, "denied"),
    ]
    assert "over the limit" in result.calls[1]["reason"]
    assert result.refused_calls == 1


def test_denial_shows_though_the_program_hides_it(cli):
    cli.configure(tools={"refund": REFUND}, approval={"handler": REFUSE})
    done = cli.run_plainly("""
        try:
            refund("O-2", 890)
        except ToolError:
            print("refunded")
    """).expect(0)
    assert done.stdout == "refunded\n"
    assert any("refund" in line and "denied" in line for line in done.stderr.splitlines())


def test_arguments_must_fit_the_schema(cli):
    cli.configure(tools={"refund": REFUND}, approval={"rules": [SMALL_REFUNDS], "handler": APPROVE})
    result = attempt_each(
        cli,
        ("refund", {"order": "O-1", "amount": 1, "AMOUNT": 900}),
        ("refund", {"order": "O-1", "amount": "890"}),
        ("refund", {"order": "O-1", "amount": True}),
        ("refund", {"order": "O-1"}),
        ("no_such_tool", {}),
    ).expect("ok")
    assert result.value == ["ToolError"] * 5
    assert result.outcomes == ["invalid"] * 5
    assert "AMOUNT" in result.calls[0]["reason"]
    assert cli.logged("refunds") == cli.logged("reviews") == []


def test_who_decides_each_call(cli):
    def tool(effect):
        return recorder("ran", effect=effect, parameters=parameters(n={}, required=[]))

    def rule(action, **condition):
        return {"tool": "ruled", "when": {"n": condition}, "action": action}

    cli.configure(
        tools={
            "look": tool("read"),
            "change": tool("write"),
            "destroy": tool("irreversible"),
            "delete_note": tool("read"),
            "reset": tool("read"),
            "ruled": tool("read"),
        },
        effects={"res*": "irreversible"},
        approval={
            "tools": ["delete_*"],
            "rules": [
                rule("allow", minimum=0, maximum=100),
                rule("ask", minimum=50, maximum=70),
                rule("deny", minimum=60, maximum=65),
            ],
            "handler": REFUSE,
        },
    )
    cases = [
        ("look", {}, "runs"),
        ("change", {}, "runs"),
        ("destroy", {}, "asked"),
        ("delete_note", {}, "asked"),
        ("reset", {}, "asked"),
        ("ruled", {"n": 100}, "runs"),
        ("ruled", {"n": 100.00000000000001}, "asked"),
        ("ruled", {"n": 55}, "asked"),
        ("ruled", {"n": 62}, "denied"),
        ("ruled", {"n": "1"}, "denied"),
        ("ruled", {}, "denied"),
    ]
    result = attempt_each(cli, *(case[:2] for case in cases)).expect("ok")
    asked = {review["call_id"] for review in cli.logged("reviews")}

    def fate(call):
        if call["call_id"] in asked:
            return "asked"
        return "runs" if call["outcome"] == "ok" else call["outcome"]

    assert [(call["tool"], call["arguments"], fate(call)) for call in result.calls] == cases
    assert len(cli.logged("ran")) == 3


@pytest.mark.parametrize(("default", "reviews"), [("ask", 1), ("deny", 0)])
def test_default_governs_writes_and_not_reads(cli, default, reviews):
    cli.configure(
        tools={"look": recorder("ran", effect="read"), "change": recorder("ran")},
        approval={"default": default, "handler": REFUSE},
    )
    assert attempt_each(cli, ("look", {}), ("change", {})).value == ["ran", "ToolDenied"]
    assert len(cli.logged("reviews")) == reviews


def test_cap_is_exact_under_concurrency(hatchway):
    hatchway.configure(tools={"count": recorder("counted")})
    code = """
from concurrent.futures import ThreadPoolExecutor
print(*ThreadPoolExecutor(20).map(attempt, ["count"] * 100, [{}] * 100))
"""
    result = hatchway.run(TRY_EACH + code, "--max-tool-calls=5").expect("stopped")
    assert len(hatchway.logged("counted")) == 5
    assert sorted(result.stdout.split()) == ["BudgetExceeded"] * 95 + ["ran"] * 5
    assert result.outcomes.count("ok") == 5
    assert result.refused_calls == 95


def test_run_past_the_cap_is_stopped_though_the_program_carries_on(hatchway):
    hatchway.configure(tools={"lookup": recorder("lookups", effect="read")})
    result = hatchway.run("""
        assert not issubclass(BudgetExceeded, ToolError)
        for _ in range(300):
            try:
                lookup()
            except BaseException:
                pass
        "all done"
    """).expect("stopped")
    assert "max_tool_calls" in result.error["message"]
    assert len(hatchway.logged("lookups")) == 50


def test_refused_calls_count_towards_the_cap(cli):
    cli.configure(max_tool_calls=2, tools={"look": recorder("ran")})
    result = attempt_each(cli, ("nothing", {}), ("nothing", {}), ("look", {})).expect("stopped")
    assert result.outcomes == ["invalid", "invalid", "over_budget"]
    assert cli.logged("ran") == []


def test_program_that_keeps_calling_is_killed(hatchway):
    result = hatchway.run(TRY_EACH + "while True: attempt('nothing', {})").expect("stopped")
    assert 1000 <= result.refused_calls < 1100
