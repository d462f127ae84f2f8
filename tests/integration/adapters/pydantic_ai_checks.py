"""What is particular to Pydantic AI, in one process, as importing it is slow."""

import asyncio
import contextlib
import dataclasses
import datetime
import sys
from dataclasses import replace

from drivers.pydantic_ai import reply_to
from pydantic import BaseModel, field_validator
from pydantic_ai import (
    Agent,
    ApprovalRequired,
    CallDeferred,
    DeferredToolRequests,
    DeferredToolResults,
    ExternalToolset,
    FunctionToolset,
    ModelResponse,
    ModelRetry,
    RunContext,
    TextPart,
    Tool,
    ToolApproved,
    ToolCallPart,
    ToolDefinition,
    ToolDenied,
    ToolReturn,
    UsageLimitExceeded,
    UsageLimits,
    UserError,
)
from pydantic_ai.capabilities import AbstractCapability, HandleDeferredToolCalls, Hooks
from pydantic_ai.conversation import ConversationTypeAdapter
from pydantic_ai.models.function import DeltaToolCall, FunctionModel
from pydantic_ai.tools import ToolAnnotations

from hatchway import UsageError
from hatchway.pydantic_ai import CodeMode

MODE = CodeMode(sessions={"max": 4})
effects = []
offered = []  # the tools of each model request


def model(messages, info):
    offered.append({tool.name: tool for tool in info.function_tools})
    return reply_to(messages, info)


async def stream(messages, info):
    (part,) = model(messages, info).parts
    if isinstance(part, TextPart):
        yield part.content
    else:
        yield {0: DeltaToolCall(part.tool_name, part.args_as_json_str(), tool_call_id="call_0")}


def new_agent(*tools, capabilities=(), mode=MODE, function=model, **options):
    return Agent(
        FunctionModel(function, stream_function=stream),
        tools=tools,
        capabilities=[*capabilities, mode],
        output_type=[str, DeferredToolRequests],
        **options,
    )


def pay(ctx: RunContext, amount: int) -> str:
    if amount > 100 and not ctx.tool_call_approved:
        raise ApprovalRequired({"limit": 100})
    effects.append(amount)
    return f"paid {amount} {ctx.tool_call_metadata}"


def note(text: str) -> None:
    effects.append(text)


def calls_of(result):
    """Those of the last program, by its result's document."""
    return result.all_messages()[-2].parts[-1].metadata["calls"]


def waiting(result):
    return [(call.tool_name, call.args) for call in result.output.approvals]


async def answer(agent, paused, verdict, **more):
    (name,) = (call.tool_call_id for call in paused.output.approvals)
    results = paused.output.build_results(
        approvals={name: verdict}, **{key: {name: value} for key, value in more.items()}
    )
    stored = ConversationTypeAdapter.dump_json(paused.conversation)
    conversation = ConversationTypeAdapter.validate_json(stored)
    assert conversation.deferred_tool_requests == paused.output
    return await agent.run(conversation=conversation, deferred_tool_results=results)


@contextlib.contextmanager
def raises(kind):
    try:
        yield
    except kind:
        return
    raise AssertionError(f"no {kind.__name__}")


class Visit(BaseModel):
    guest: str
    day: datetime.date

    @field_validator("guest")
    @classmethod
    def _is_known(cls, guest):
        if guest == "nobody":
            raise ValueError("is not on the list")
        return guest


async def check_types_validators_and_hooks():
    def postpone(visit: Visit, days: int = 1) -> ToolReturn[Visit]:
        """Move a visit."""
        if days > 9:
            raise ModelRetry("too far off")
        return ToolReturn(Visit(guest=visit.guest, day=visit.day + datetime.timedelta(days)))

    hooks, seen = Hooks(), []

    @hooks.on.before_tool_execute
    async def record(ctx, *, call, tool_def, args):
        seen.append(call.tool_name)
        return args

    program = """
for guest, days in ("Ada", 1), ("nobody", 1), ("Ada", 10), ("Ada", 11):
    try: print(postpone(visit={"guest": guest, "day": "2026-02-28"}, days=days)["day"])
    except ToolError as error: print(error)
"""
    toolset = FunctionToolset([postpone])
    result = await new_agent(toolsets=[toolset], capabilities=[hooks]).run(program)
    for words in "2026-03-01", "is not on the list", "too far off":
        assert words in result.output, result.output
    assert seen == ["execute_code"] + ["postpone"] * 3
    assert list(offered[-1]) == ["execute_code"]
    assert "Move a visit." in offered[-1]["execute_code"].description


async def check_tools_that_vary():
    def for_admins(ctx, definition):
        return definition if ctx.deps == "admin" else None

    agent = new_agent(Tool(note, prepare=for_admins), pay)
    first = await agent.run("kept = note\nkept(text='one')", deps="admin")
    assert "note(" in offered[-1]["execute_code"].description
    second = await agent.run("kept(text='two')", deps="guest", conversation=first.conversation)
    assert "note(" not in offered[-1]["execute_code"].description
    assert [call["outcome"] for call in calls_of(second)] != ["ok"], second.output
    assert "NameError" not in second.output
    assert effects == ["one"]


async def check_that_each_user_has_their_own_definition():
    both = asyncio.Barrier(2)

    async def together(messages, info):
        await both.wait()
        return model(messages, info)

    def for_user(ctx, definition):
        schema = {"type": "object", "properties": {"text": {"enum": [ctx.deps]}}}
        return dataclasses.replace(
            definition, description=f"Of {ctx.deps}.", parameters_json_schema=schema
        )

    async def talk(user, other):
        conversation = None
        for _ in range(2):
            program = f"print(note.__doc__)\nnote(text={user!r})"
            result = await agent.run(program, deps=user, conversation=conversation)
            assert f"Of {user}." in result.output, result.output
            assert other not in result.output, result.output
            conversation = result.conversation

    agent = new_agent(Tool(note, prepare=for_user), function=together)
    await asyncio.gather(talk("Ada", "Bob"), talk("Bob", "Ada"))
    assert sorted(effects) == ["Ada", "Ada", "Bob", "Bob"]


async def check_that_the_model_is_told_of_variables_that_a_pause_has_undone():
    agent = new_agent(pay)
    first = await agent.run("kept = 1")
    paused = await agent.run("pay(amount=101)", conversation=first.conversation)
    alone = await answer(agent, paused, True)
    assert "is gone" not in alone.output
    paused = await agent.run("pay(amount=102)\nkept", conversation=alone.conversation)
    await agent.run("kept = 2", conversation=alone.conversation)
    overtaken = await answer(agent, paused, True)
    assert all(words in overtaken.output for words in ("Value: 1", "is gone")), overtaken.output


async def check_a_tool_that_raises_approval_required():
    agent = new_agent(pay)
    paused = await agent.run("pay(amount=5)\npay(amount=500)")
    assert waiting(paused) == [("pay", {"amount": 500})]
    (metadata,) = paused.output.metadata.values()
    assert (metadata["limit"], metadata["hatchway"]["line"]) == (100, 2)
    edit = ToolApproved(override_args={"amount": 200})
    result = await answer(agent, paused, edit, metadata={"ticket": 7}, answered_by="grace")
    assert "paid 200 {'ticket': 7}" in result.output, result.output
    assert "error" not in result.output, result.output  # or the model would try again
    assert effects == [5, 200]


async def check_that_each_request_has_the_metadata_of_its_own_call():
    def book(day: datetime.date) -> None:
        raise ApprovalRequired({"weekday": day.weekday()})

    program = """
import datetime
from concurrent.futures import ThreadPoolExecutor
list(ThreadPoolExecutor(2).map(lambda n: book(day=datetime.date(2026, 3, n)), (2, 3)))
"""
    agent, seen = new_agent(book), {}
    result = await agent.run(program)
    while isinstance(requests := result.output, DeferredToolRequests):
        for call in requests.approvals:
            seen[call.args["day"]] = requests.metadata[call.tool_call_id]["weekday"]
        denials = {call.tool_call_id: False for call in requests.approvals}
        results = requests.build_results(approvals=denials)
        result = await agent.run(conversation=result.conversation, deferred_tool_results=results)
    assert seen == {"2026-03-02": 0, "2026-03-03": 1}, (seen, result.output)


async def check_answers_that_do_not_count():
    agent = new_agent(pay)
    paused = await agent.run("pay(amount=500)")
    for_the_program = DeferredToolResults(approvals={"call_0": True})
    again = await agent.run(conversation=paused.conversation, deferred_tool_results=for_the_program)
    assert again.output.approvals == paused.output.approvals
    again = await answer(agent, again, ToolApproved(override_args={"amount": "all"}))
    assert again.output.approvals == paused.output.approvals
    (metadata,) = again.output.metadata.values()
    assert "amount" in metadata["hatchway"]["refusal"]
    with raises(UserError):
        await answer(agent, again, "no")
    assert "over budget" in (await answer(agent, again, ToolDenied("over budget"))).output
    assert effects == []


async def check_that_another_capability_sees_the_calls_of_a_program():
    class Careful(AbstractCapability):
        def get_wrapper_toolset(self, toolset):
            return toolset.approval_required(lambda ctx, tool, args: tool.name == "note")

    agent = new_agent(note, capabilities=[Careful()])
    paused = await agent.run("note(text='asked')")
    assert (waiting(paused), effects) == ([("note", {"text": "asked"})], [])
    await answer(agent, paused, True)
    assert effects == ["asked"]


async def check_handlers_of_deferred_tools():
    def handle(ctx, requests):
        amounts = {call.tool_call_id: call.args.get("amount") for call in requests.approvals}
        if 666 in amounts.values():
            raise LookupError
        decided = {name: amount == 200 for name, amount in amounts.items() if amount in (200, 300)}
        return requests.build_results(approvals=decided)

    agent = new_agent(pay, capabilities=[HandleDeferredToolCalls(handle)])
    program = "for amount in 200, 300, 400:\n try: pay(amount=amount)\n except ToolDenied: pass"
    paused = await agent.run(program)
    assert (waiting(paused), effects) == ([("pay", {"amount": 400})], [200])
    await answer(agent, paused, True)
    with raises(LookupError):
        await agent.run("try: pay(amount=666)\nfinally: pay(amount=1)")
    assert effects == [200, 400]


async def check_programs_that_pause_beside_a_call_of_the_model():
    calls = [ToolCallPart("execute_code", {"code": f"pay(amount={n})"}) for n in (500, 600, 6)]
    replies = [[*calls, ToolCallPart("note", {"text": "direct"})], [TextPart("Done.")]]

    def script(*_):
        return ModelResponse(replies.pop(0))

    with CodeMode(["pay"]) as mode:
        agent = new_agent(pay, Tool(note, requires_approval=True), function=script, mode=mode)
        paused = await agent.run("Go.")
        assert ([tool for tool, _ in waiting(paused)], effects) == (["pay", "pay", "note"], [6])
        approvals = {c.tool_call_id: c.args != {"amount": 500} for c in paused.output.approvals}
        results = paused.output.build_results(approvals=approvals)
        await agent.run(conversation=paused.conversation, deferred_tool_results=results)
    assert sorted(map(str, effects)) == ["6", "600", "direct"]


async def check_streaming():
    agent = new_agent(Tool(note, requires_approval=True))
    async with agent.run_stream("note(text='streamed')\n6 * 7") as paused:
        requests = await paused.get_output()
    assert [call.tool_name for call in requests.approvals] == ["note"]
    results = requests.build_results(approve_all=True)
    history = paused.all_messages()
    async with agent.run_stream(message_history=history, deferred_tool_results=results) as result:
        assert "42" in await result.get_output()
    assert effects == ["streamed"]


async def check_that_inner_calls_count_against_the_limit():
    program = "for n in range(9):\n try: note(text=str(n))\n except Exception: pass"
    with raises(UsageLimitExceeded):
        await new_agent(note).run(program, usage_limits=UsageLimits(tool_calls_limit=3))
    assert effects == ["0", "1"]


async def check_effects_and_outcomes():
    async def hang() -> None:
        await asyncio.Event().wait()

    def later() -> None:
        raise CallDeferred

    reads = ToolAnnotations(read_only=True)
    agent = new_agent(
        Tool(hang, name="slow_read", timeout=0.01, annotations=reads),
        Tool(hang, name="slow_write", timeout=0.01),
        Tool(
            hang, name="of_a_server", timeout=0.01, annotations=reads, metadata={"annotations": {}}
        ),
        later,
        Tool(note, name="erase", annotations=ToolAnnotations(destructive=True)),
    )
    program = "for f in slow_read, slow_write, of_a_server, later:\n try: f()\n except Exception: 0"
    outcomes = [call["outcome"] for call in calls_of(await agent.run(program))]
    assert outcomes == ["error", "unknown", "unknown", "unknown"], outcomes
    assert waiting(await agent.run("erase(text='x')")) == [("erase", {"text": "x"})]


async def check_that_a_sequential_tool_runs_alone():
    async def step(n: int) -> None:
        effects.append(n)
        await asyncio.sleep(0.02)
        effects.append(n)

    program = """
from concurrent.futures import ThreadPoolExecutor
list(ThreadPoolExecutor(4).map(lambda n: step(n=n), range(4)))
"""
    await new_agent(Tool(step, sequential=True)).run(program)
    assert (sorted(effects[::2]), effects[::2]) == ([0, 1, 2, 3], effects[1::2])


async def check_tools_that_stay_with_the_model():
    def lowered(ctx, definition):
        return replace(definition, description_authority="none")

    def look_only(_, info):
        offered.append({tool.name: tool for tool in info.function_tools})
        return ModelResponse([TextPart("Seen.")])

    tools = [
        note,
        pay,
        Tool(note, name="look", annotations=ToolAnnotations(model_facing=True)),
        Tool(note, name="foreign", prepare=lowered),
    ]
    async with CodeMode(["note", "look", "foreign", "browser"]) as mode:
        external = ExternalToolset([ToolDefinition(name="browser")])
        await new_agent(*tools, mode=mode, toolsets=[external], function=look_only).run("Go.")
    assert {"pay", "look", "browser"} <= offered[-1].keys()
    assert "note" not in offered[-1]
    description = offered[-1]["execute_code"].description
    assert "note(" in description
    assert not any(f"{name}(" in description for name in ("pay", "look", "foreign", "browser"))


async def check_a_tool_that_loads_on_demand():
    calls = [
        ("execute_code", {"code": "hidden(text='early')"}),
        ("search_tools", {"queries": ["hidden"]}),
        ("hidden", {"text": "past the gate"}),
        ("execute_code", {"code": "hidden(text='found')"}),
    ]

    def script(*_):
        return ModelResponse([ToolCallPart(*calls.pop(0)) if calls else TextPart("done")])

    await new_agent(Tool(note, name="hidden", defer_loading=True), function=script).run("Go.")
    assert effects == ["found"], effects


async def check_a_conversation_that_began_without_code_mode():
    plain = Agent(FunctionModel(lambda *_: ModelResponse([TextPart("Hello.")])), tools=[note])
    begun = await plain.run("Hello.")
    await new_agent(note).run("note(text='later')", conversation=begun.conversation)
    assert effects == ["later"]


async def check_the_caller_and_other_options():
    rule = {"tool": "note", "when": {"caller": {"const": "eve"}}, "action": "deny"}
    with CodeMode(
        options=lambda ctx: {"vars": {"n": ctx.deps}}, approval={"rules": [rule]}
    ) as mode:
        agent = new_agent(note, mode=mode)
        first = await agent.run("kept = note(text=n)", user_id="ada", deps="from ada")
        await agent.run("note(text=n)", user_id="eve", deps="from eve")
        other = await agent.run("kept", user_id="eve", deps="", conversation=first.conversation)
    assert effects == ["from ada"]
    assert "NameError" in other.output


async def check_mistakes():
    with raises(UsageError):
        CodeMode([note])
    with raises(UserError):
        await new_agent(Tool(note, name="execute_code")).run("1")
    with raises(UsageError), CodeMode(approval={"tools": ["notte"]}) as mode:
        await new_agent(note, mode=mode).run("note(text='unguarded')")
    assert effects == []


def main():
    checks = {name: check for name, check in globals().items() if name.startswith("check_")}
    with MODE:
        for name in sys.argv[1:] or checks:
            print(name, file=sys.stderr)
            effects.clear()
            asyncio.run(checks[name]())
    print("all checked")


if __name__ == "__main__":
    main()
