"""hatchway.openai_agents with the real SDK, in one process, as importing it is slow."""

import asyncio
import contextlib
import datetime
import io
import json
import runpy
import sys
from pathlib import Path
from unittest import mock

import agents
import mcp.types
import pydantic
from agents import Agent, RunConfig, Runner, RunState, function_tool
from agents import ToolGuardrailFunctionOutput as Verdict
from agents.mcp import MCPServer
from agents.testing import ScriptedModel, assistant_message, function_call
from agents.tool_context import ToolContext
from drivers.openai_agents import ECHO, calls

from hatchway import Hatchway, UsageError, tool
from hatchway.openai_agents import HatchwayTool

EXAMPLE = Path(__file__).parents[3] / "examples/openai_agents/openai_clerk.py"
done = []


def act(what):
    done.append(what)
    return f"did {what}"


def acts():
    """Those since the last look."""
    try:
        return done.copy()
    finally:
        done.clear()


async def is_large(context, arguments, _):
    return arguments["amount"] > context.context["limit"]


@function_tool(needs_approval=is_large)
def refund(amount: int, note: str | None = None, currency: str = "EUR") -> str:
    """Refund an amount."""
    return act(f"refund {amount} {currency}")


@function_tool(is_enabled=lambda context, _: context.context.get("is_admin", False))
def purge() -> str:
    """Purge everything."""
    return act("purge")


@agents.tool_input_guardrail
def no_secrets_in(data):
    text = json.loads(data.context.tool_arguments)["text"]
    if text == "trip in":
        return Verdict.raise_exception()
    return Verdict.reject_content("no secrets") if text == "secret in" else Verdict.allow()


@agents.tool_output_guardrail
def no_secrets_out(data):
    if "trip out" in data.output:
        return Verdict.raise_exception()
    return Verdict.reject_content("withheld") if "secret" in data.output else Verdict.allow()


@function_tool(tool_input_guardrails=[no_secrets_in], tool_output_guardrails=[no_secrets_out])
def post(text: str) -> str:
    """Post a text."""
    return act(text)


async def hang() -> str:
    """Never return."""
    await asyncio.Event().wait()


def fail() -> str:
    """Always fail."""
    raise KeyError("private detail")


@function_tool
def where(context: ToolContext) -> dict:
    """Describe the call."""
    return {"tool": context.tool_name, "agent": context.agent.name, "id": context.tool_call_id}


helper = Agent("helper", tools=[refund])
TOOLS = [
    refund,
    purge,
    post,
    tool(where, effect="read"),
    function_tool(hang, timeout=0.01),
    function_tool(
        hang, name_override="hang_fatally", timeout=0.01, timeout_behavior="raise_exception"
    ),
    function_tool(fail),
    function_tool(fail, name_override="explain", failure_error_function=lambda *_: "try later"),
    function_tool(fail, name_override="fail_fatally", failure_error_function=None),
    helper.as_tool("delegate", "Ask the helper."),
]
CODE = HatchwayTool(TOOLS)


def agent_for(*turns, code=CODE, beside=()):
    return Agent("clerk", tools=[code, *beside], model=ScriptedModel([*turns, ECHO]))


def run(agent, given="Go.", **more):
    return Runner.run(agent, given, context={"limit": 100, **more.pop("context", {})}, **more)


async def output(program, **more):
    result = await run(agent_for(calls(program)), **more)
    assert not result.interruptions
    return result.final_output


async def raised(program):
    try:
        await output(f"try: {program}\nexcept Exception: post(text='caught')")
    except agents.AgentsException as error:
        return error
    raise AssertionError("the agent's run went on")


def shown(result):
    return [(item.name, json.loads(item.arguments)) for item in result.interruptions]


async def restored(agent, result):
    return await RunState.from_string(agent, result.to_state().to_string())


async def check_a_function_as_needs_approval():
    assert "did refund 100 EUR" in await output("refund(amount=100)")
    agent = agent_for(calls("refund(amount=101)"))
    state = await restored(agent, await run(agent))
    (item,) = state.get_interruptions()
    assert "needs_approval" in item.raw_item.reason
    state.reject(item, rejection_message="too generous")
    # The rejection stands, although the function would now let the call through.
    result = await run(agent, state, context={"limit": 1000})
    assert "too generous" in result.final_output, result.final_output
    assert acts() == ["refund 100 EUR"]


async def check_that_always_approve_covers_only_what_was_shown():
    code = HatchwayTool([refund])
    code.needs_approval = True
    later = [function_call("execute_code", {"code": "refund(amount=400)"}, call_id="later")]
    agent = agent_for(calls("refund(amount=200)\nrefund(amount=300)"), later, code=code)
    result, seen = await run(agent), []
    while result.interruptions:
        ((name, arguments),) = shown(result)
        seen.append(arguments.get("amount", name))
        assert f"refund {seen[-1]} EUR" not in done
        state = await restored(agent, result)
        state.approve(state.get_interruptions()[0], always_approve=True)
        result = await run(agent, state)
    assert seen == ["execute_code", 200, 300, 400], seen
    assert acts() == [f"refund {amount} EUR" for amount in (200, 300, 400)]
    code.close()


async def check_a_state_from_before_the_program_resumed_twice():
    with HatchwayTool([post]) as code:
        code.needs_approval = True
        saved = (await run(agent_for(calls("post(text='once')"), code=code))).to_state().to_string()
        for _ in range(2):
            agent = agent_for(code=code)
            state = await RunState.from_string(agent, saved)
            state.approve(state.get_interruptions()[0])
            assert "did once" in (await run(agent, state)).final_output
    assert acts() == ["once"]


async def check_partial_answers_to_two_programs():
    agent = agent_for(calls("refund(amount=201)", "refund(amount=202)"))
    result = await run(agent)
    assert sorted(arguments["amount"] for _, arguments in shown(result)) == [201, 202]
    result = await run(agent, await restored(agent, result))  # with no answer at all
    assert (len(result.interruptions), acts()) == (2, [])
    for left in 1, 0:
        state = result.to_state()
        state.approve(result.interruptions[0])
        wanted = shown(result)[0][1]["amount"]
        result = await run(agent, state)
        assert (len(result.interruptions), acts()) == (left, [f"refund {wanted} EUR"])


async def check_a_streamed_run():
    agent = agent_for(calls("post(text='before')\nrefund(amount=500)"))
    given = "Go."
    for expected in ["before"], ["refund 500 EUR"]:
        result = Runner.run_streamed(agent, given, context={"limit": 100})
        async for _ in result.stream_events():
            pass
        assert acts() == expected
        for item in result.interruptions:
            given = result.to_state()
            given.approve(item)
    assert "did refund 500" in result.final_output


async def check_cancelling_a_streamed_run():
    started = asyncio.Queue()

    @function_tool
    async def wait() -> str:
        """Never return."""
        started.put_nowait(None)
        return await hang()

    runs = []
    watching = {"on_event": lambda event: runs.append(event.data.get("run_id"))}
    async with HatchwayTool([wait, post], options=watching) as code:
        agent = agent_for(calls("try: wait()\nfinally: post(text='late')"), code=code)
        result = Runner.run_streamed(agent, "Go.")
        await started.get()
        result.cancel()
        async for _ in result.stream_events():
            pass
        with Hatchway() as observer:
            ending = await observer.get(next(filter(None, runs))).await_result(120)
    assert (ending.status, acts()) == ("cancelled", [])


async def check_a_pause_with_the_sdks_own_session():
    history = agents.SQLiteSession("chat")
    agent = agent_for(calls("refund(amount=550)"))
    state = await restored(agent, await run(agent, session=history))
    state.approve(state.get_interruptions()[0])
    assert "did refund 550" in (await run(agent, state, session=history)).final_output
    assert acts() == ["refund 550 EUR"]
    items = await history.get_items()
    assert [item["name"] for item in items if "name" in item] == ["execute_code"], items
    history.close()


async def check_models_as_arguments_and_results():
    class Line(pydantic.BaseModel):
        count: int
        day: datetime.date

    @function_tool
    def postpone(line: Line) -> Line:
        """Give the same, a day later."""
        return Line(count=line.count, day=line.day + datetime.timedelta(1))

    program = "import datetime\nline = dict(count=2, day=datetime.date(2030, 1, 1))\n"
    with HatchwayTool([postpone]) as code:
        turn = calls(program + "str(postpone(line=line)['day'])")
        text = (await run(agent_for(turn, code=code))).final_output
    assert "2030-01-02" in text, text


async def check_a_pause_within_an_agent_used_as_a_tool():
    inner = agent_for(calls("post(text='before')\nrefund(amount=600)"))
    turn = [function_call("clerk", {"input": "Go."}, call_id="outer")]
    outer = Agent("boss", tools=[inner.as_tool("clerk", "")], model=ScriptedModel([turn, ECHO]))
    state = await restored(outer, await run(outer))
    state.approve(state.get_interruptions()[0])
    assert "did refund 600" in (await run(outer, state)).final_output
    assert acts() == ["before", "refund 600 EUR"]


async def check_that_each_run_is_a_conversation_across_any_pause():
    direct = [function_call("refund", {"amount": 700}, call_id="direct")]
    later = [function_call("execute_code", {"code": "kept + 1"}, call_id="later")]
    agent = agent_for(calls("kept = 4320"), direct, later, beside=[refund])
    state = await restored(agent, await run(agent))
    assert "NameError" in await output("kept", run_config=RunConfig(group_id="all users"))
    state.approve(state.get_interruptions()[0])
    assert "4321" in (await run(agent, state)).final_output
    assert acts() == ["refund 700 EUR"]


async def check_is_enabled():
    both = asyncio.Barrier(2)

    class Reader(ScriptedModel):
        async def get_response(self, system_instructions, input, model_settings, tools, *a, **k):
            await both.wait()  # the other run has had its tools listed too
            self.description = tools[0].description
            return await super().get_response(
                system_instructions, input, model_settings, tools, *a, **k
            )

    async def attempt(is_admin):
        model = Reader([calls("purge()"), ECHO])
        agent = Agent("clerk", tools=[CODE], model=model)
        result = await run(agent, context={"is_admin": is_admin})
        return "purge" in model.description, "did purge" in result.final_output

    assert await asyncio.gather(attempt(True), attempt(False)) == [(True, True), (False, False)]
    assert acts() == ["purge"]
    assert "purge" not in CODE.description
    assert "refund(" in CODE.description


async def check_guardrails():
    assert "no secrets" in await output("post(text='secret in')")
    assert isinstance(
        await raised("post(text='trip in')"), agents.ToolInputGuardrailTripwireTriggered
    )
    assert acts() == []
    assert "WITHHELD" in await output("post(text='secret out').upper()")
    error = await raised("post(text='trip out')")
    assert isinstance(error, agents.ToolOutputGuardrailTripwireTriggered)
    assert acts() == ["secret out", "trip out"]


async def check_guards_that_are_set_after_wrapping():
    with mock.patch.object(post, "needs_approval", True):
        assert shown(await run(agent_for(calls("post(text='a')")))) == [("post", {"text": "a"})]
        early = RunConfig(tool_execution={"pre_approval_tool_input_guardrails": True})
        assert "no secrets" in await output("post(text='secret in')", run_config=early)
    assert acts() == []


async def check_timeouts():
    result = await run(agent_for(calls("hang()")))
    assert "timed out" in result.final_output, result.final_output
    with Hatchway() as observer:
        ending = await observer.get(result.new_items[1].custom_data["run_id"]).await_result(60)
    assert [call.outcome for call in ending.calls] == ["unknown"]
    assert isinstance(await raised("hang_fatally()"), agents.ToolTimeoutError)
    assert acts() == []


async def check_failures():
    text = await output("fail()")
    assert "ToolError" in text, text
    assert "private detail" not in text
    assert "try later" in await output("explain()")
    assert isinstance((await raised("fail_fatally()")).__cause__, KeyError)
    assert acts() == []


async def check_the_context_of_a_call():
    text = await output("a, b = where(), where()\nprint(a['tool'], a['agent'], a['id'] != b['id'])")
    assert "where clerk True" in text, text


async def check_an_agent_as_a_wrapped_tool():
    helper.model = ScriptedModel([[assistant_message("helped")]])
    assert "HELPED" in await output("delegate(input='Help.').upper()")
    helper.model = ScriptedModel([[function_call("refund", {"amount": 800}, call_id="c")]])
    assert "approval" in await output("delegate(input='Refund.')")
    assert acts() == []


async def check_a_named_reviewer_and_options():
    asked = []
    approval = {"handler": lambda request: asked.append(request.caller) or True}
    with HatchwayTool(
        [refund], approval=approval, options=lambda c: {"caller": c.agent.name}
    ) as code:
        assert not (await run(agent_for(calls("refund(amount=900)"), code=code))).interruptions
    assert (asked, acts()) == (["clerk"], ["refund 900 EUR"])


class Shop(MCPServer):
    name = "shop"
    connect = cleanup = call_tool = list_prompts = get_prompt = None

    async def list_tools(self, *_, **__):
        return [mcp.types.Tool(name="ship", input_schema={"type": "object", "properties": {}})]


async def check_bad_input():
    for arguments in "{", "[]", '{"code": 1}':
        agent = agent_for([function_call("execute_code", arguments, call_id="c")])
        assert '"code"' in (await run(agent)).final_output
    direct = function_tool(fail, allowed_callers=["direct"])
    served = await Agent("", mcp_servers=[Shop()]).get_mcp_tools(agents.RunContextWrapper(None))
    refused = [post, post], [direct], [agents.WebSearchTool()], served
    for tools, more in *((each, {}) for each in refused), ([], {"conversation": "chat"}):
        with contextlib.suppress(UsageError):
            HatchwayTool(tools, **more)
            raise AssertionError(f"{tools} and {more} were taken")


async def check_that_an_object_names_no_conversation():
    with (
        HatchwayTool([post], conversation=lambda _: object()) as code,
        contextlib.suppress(agents.UserError, UsageError),
    ):
        raise AssertionError(await run(agent_for(calls("post(text='x')"), code=code)))
    assert acts() == []


def run_the_example():
    model = ScriptedModel(
        [calls("[refund(order=o) for o, d in days_late().items() if d > 7]"), ECHO]
    )
    with (
        mock.patch.object(agents.MultiProvider, "get_model", return_value=model),
        mock.patch("builtins.input", return_value="y") as asked,
        contextlib.redirect_stdout(io.StringIO()) as printed,
    ):
        runpy.run_path(str(EXAMPLE))
    assert "refunded A-2" in printed.getvalue()
    assert asked.call_count == 1
    assert len(EXAMPLE.read_text().splitlines()) < 30


async def main():
    for name, check in list(globals().items()):
        if name.startswith("check_"):
            print(name, file=sys.stderr)
            await check()


if __name__ == "__main__":
    with CODE:
        asyncio.run(main())
    run_the_example()
    print("all checked")
