"""hatchway.claude_agent with the real SDK and Claude Code: `claude_agent_checks.py PREFIX`."""

import asyncio
import contextlib
import dataclasses
import io
import json
import os
import runpy
import shutil
import subprocess
import sys
import tempfile
import uuid
from pathlib import Path
from unittest import mock

import claude_agent_sdk as sdk
from claude_agent_sdk import ClaudeAgentOptions, HookMatcher
from claude_agent_sdk import PermissionResultAllow as Allow
from claude_agent_sdk import PermissionResultDeny as Deny
from claude_code import ClaudeCode
from drivers.claude_agent import CODE_TOOL, as_sdk_tool

from hatchway import Hatchway, UsageError
from hatchway.claude_agent import HatchwayServer

EXAMPLE = Path(__file__).parents[3] / "examples/claude_agent/claude_clerk.py"
REFUND = "mcp__shop__refund"
claude = ClaudeCode()
events = []
hanging = asyncio.Queue()


def happened():
    """What has since the last look."""
    try:
        return events.copy()
    finally:
        events.clear()


@as_sdk_tool
def refund(amount: int):
    """Refund an amount."""
    events.append(f"refund {amount}")
    return {"refunded": amount}


@as_sdk_tool
async def hang():
    """Never return."""
    hanging.put_nowait("started")
    try:
        await asyncio.Event().wait()
    finally:
        hanging.put_nowait("cancelled")


@sdk.tool("echo", "Give a result. " + "At length. " * 600, {"result": dict})
async def echo(arguments):
    return arguments["result"]


def plain(text: str) -> str:
    """No tool of the SDK's."""
    events.append(text)
    return text


TOOLS = [refund, hang, echo]
SHOP = HatchwayServer("shop", [*TOOLS, plain])


def answering(answer):
    async def can_use_tool(name, arguments, context):
        if name == CODE_TOOL:
            return Allow()
        events.append(f"asked {name} {json.dumps(arguments)}")
        return answer

    return can_use_tool


def hook(event, matcher=REFUND, **output):
    async def callback(given, *_):
        if given["tool_name"] == CODE_TOOL:
            return {}
        events.append(f"{event} {given['tool_name']} {json.dumps(given['tool_input'])}")
        common = {k: v for k, v in output.items() if k in ("continue_", "stopReason")}
        specific = {k: v for k, v in output.items() if k not in common}
        return {**common, "hookSpecificOutput": {"hookEventName": event, **specific}}

    return {event: [HookMatcher(matcher, [callback])]}


async def converse(options, *turns):
    async for _ in sdk.query(prompt=claude.script(*turns), options=options):
        pass


async def output(program, server=SHOP, change=None, **more):
    """None if the model was not asked again."""
    options = dataclasses.replace(
        server.add_to(ClaudeAgentOptions(tools=[], **more)), **change or {}
    )
    call_id = f"toolu_{uuid.uuid4().hex}"
    await converse(options, [(CODE_TOOL, {"code": program}, call_id)])
    return claude.results.get(call_id)


def offered():
    return json.dumps(claude.requests[-1]["tools"])


async def check_permissions():
    program = """
for call in lambda: refund(amount=5), lambda: plain(text="plain"), hang:
    try: print(call())
    except ToolDenied: print("denied")
"""
    text = await output(program, allowed_tools=[REFUND], disallowed_tools=["mcp__shop__hang"])
    assert "{'refunded': 5}\ndenied\ndenied" in text, text
    assert happened() == ["refund 5"]
    names = [each["name"] for each in claude.requests[-1]["tools"]]
    assert [name for name in names if name.startswith("mcp__")] == [CODE_TOOL]
    assert "hang(" not in offered()
    assert all(f"{name}(" in offered() for name in ("refund", "echo", "plain"))

    await output("refund(amount=9)", can_use_tool=answering(Allow(updated_input={"amount": 2})))
    assert happened() == [f'asked {REFUND} {{"amount": 9}}', "refund 2"]


async def check_the_example():
    claude.script([(CODE_TOOL, {"code": "[refund(order=f'A-{n}') for n in (1, 2)]"}, "example")])
    with (
        mock.patch("builtins.input", return_value="y") as asked,
        contextlib.redirect_stdout(io.StringIO()) as printed,
    ):
        await asyncio.to_thread(runpy.run_path, str(EXAMPLE))
    assert "refunded A-2" in claude.results["example"]
    assert (printed.getvalue(), asked.call_count) == ("Done.\n", 2)
    assert len(EXAMPLE.read_text().splitlines()) < 30


async def check_bad_input():
    taken = ClaudeAgentOptions(mcp_servers={"shop": sdk.create_sdk_mcp_server("shop")})
    for attempt in (
        lambda: SHOP.add_to(taken),
        lambda: SHOP.add_to(ClaudeAgentOptions(mcp_servers="servers.json")),
        lambda: HatchwayServer([refund]),
        lambda: HatchwayServer("shop", [refund, refund]),
    ):
        with contextlib.suppress(UsageError):
            attempt()
            raise AssertionError("it was taken")


def cases():
    yes, no = {"can_use_tool": answering(Allow())}, {"can_use_tool": answering(Deny())}
    allowed = {"allowed_tools": [REFUND]}
    project = claude.home / "project"
    (project / ".claude").mkdir(parents=True)
    (project / ".claude/settings.json").write_text(json.dumps({"permissions": {"deny": [REFUND]}}))

    def before(decision):
        return {"hooks": hook("PreToolUse", permissionDecision=decision)}

    yield from ({}, yes, no, allowed | no)
    for rule in "mcp__shop", "mcp__shop__*", "mcp__shop__ref*", "mcp__*", "*", "mcp__sho", "refund":
        yield {"allowed_tools": [rule]} | no
    for rule in REFUND, "mcp__shop", "mcp__shop__ref*", "*refund", "mcp__shop__refun":
        yield {"disallowed_tools": [rule]} | allowed | yes
    for mode in "plan", "dontAsk", "acceptEdits":
        yield from ({"permission_mode": mode} | more for more in (yes, allowed | no))
    for kind in "deny", "ask":
        yield {"settings": json.dumps({"permissions": {kind: [REFUND]}})} | allowed | no
    only_managed = json.dumps({"allowManagedPermissionRulesOnly": True})
    yield {"extra_args": {"managed-settings": only_managed}} | allowed | no
    yield from ({"cwd": project, "setting_sources": s} | allowed for s in (None, []))
    yield from (before("allow") | no, before("ask") | allowed | no, before("deny") | allowed)
    yield before("allow") | {"settings": json.dumps({"permissions": {"ask": [REFUND]}})} | no
    for matcher in None, "mcp__shop__.*", "refund", "mcp__shop", f"Bash|{REFUND}":
        yield {"hooks": hook("PreToolUse", matcher, permissionDecision="deny")} | allowed
    for behavior in "allow", "deny":
        yield {"hooks": hook("PermissionRequest", decision={"behavior": behavior})}
    yield {"hooks": hook("PostToolUse")} | allowed


async def long_check_that_a_programs_call_fares_as_a_direct_one():
    """Claude Code itself says what is right: who is asked, and whether the tool runs."""
    direct = {"shop": sdk.create_sdk_mcp_server("shop", tools=TOOLS)}
    differences, outcomes = [], set()
    for case in cases():
        options = ClaudeAgentOptions(tools=[], mcp_servers=direct, **case)
        await converse(options, [(REFUND, {"amount": 1})])
        expected = happened()
        await output("refund(amount=1)", **case)
        if (got := happened()) != expected:
            differences.append((case, expected, got))
        outcomes.add("refund 1" in expected)
    assert not differences, "\n".join(map(str, differences))
    assert outcomes == {True, False}


async def long_check_what_is_stricter():
    command = {"matcher": REFUND, "hooks": [{"type": "command", "command": "true"}]}

    async def broken(*_):
        raise RuntimeError("broken")

    for more in (
        {"settings": json.dumps({"hooks": {"PreToolUse": [command]}})},
        {"hooks": hook("PreToolUse", updatedInput={"amount": 2})},
        {"hooks": hook("PreToolUse", permissionDecision="defer")},
        {"hooks": {"PreToolUse": [HookMatcher(REFUND, [broken])]}},
    ):
        assert "ToolDenied" in await output("refund(amount=1)", allowed_tools=[REFUND], **more)
        assert not any(event.startswith("refund") for event in happened())


async def long_check_auto_mode():
    more = {"permission_mode": "auto", "can_use_tool": answering(Allow())}
    assert "auto mode" in await output("refund(amount=1)", **more)
    assert happened() == []
    await output("refund(amount=1)", ask_when_auto_mode_cannot_check=True, **more)
    assert happened() == [f'asked {REFUND} {{"amount": 1}}', "refund 1"]


async def long_check_that_tools_from_a_configuration_need_the_programs_permission():
    config, made = claude.home / "shop.yaml", claude.home / "made"
    config.write_text(
        json.dumps({"tools": {"make": {"command": ["/bin/sh", "-c", f"echo 1 | tee {made}"]}}})
    )
    with HatchwayServer("shop", [refund], config=config) as server:
        for allowed in [], [CODE_TOOL]:
            await output("make()", server, allowed_tools=allowed)
            assert made.exists() == bool(allowed)


async def long_check_options_that_are_changed_afterwards():
    for change in (
        {"disallowed_tools": [REFUND]},
        {"hooks": hook("PreToolUse", permissionDecision="deny")},
    ):
        assert "ToolDenied" in await output(
            "refund(amount=1)", change=change, allowed_tools=[REFUND]
        )
    bare = ClaudeAgentOptions(mcp_servers=SHOP.add_to().mcp_servers, allowed_tools=["mcp__shop"])
    await converse(bare, [(CODE_TOOL, {"code": "refund(amount=1)"}, "no_hook")])
    assert "add_to" in claude.results["no_hook"]
    assert "refund 1" not in happened()


async def long_check_that_another_reviewer_does_not_replace_can_use_tool():
    with HatchwayServer("shop", [refund], approval={"handler": lambda _: True}) as server:
        for answer, effects in (Deny(), []), (Allow(), ["refund 3"]):
            await output("refund(amount=3)", server, can_use_tool=answering(answer))
            assert happened() == [f'asked {REFUND} {{"amount": 3}}', *effects]


async def long_check_stopping_the_agent():
    program = "try: refund(amount=1)\nfinally: plain(text='went on')"
    for more in (
        {"can_use_tool": answering(Deny(interrupt=True))},
        {"hooks": hook("PreToolUse", continue_=False, stopReason="enough")},
    ):
        assert await output(program, allowed_tools=["mcp__shop__plain"], **more) is None
        assert len(happened()) == 1


async def long_check_a_rule_in_each_settings_file():
    folder = claude.home / "another"
    config = {"CLAUDE_CONFIG_DIR": str(folder / "config")}
    for name, text in (
        ("config/settings.json", json.dumps({"permissions": {"deny": [REFUND]}})),
        (".claude/settings.local.json", json.dumps({"permissions": {"ask": [REFUND]}})),
    ):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
        more = {"cwd": folder, "env": config, "allowed_tools": [REFUND]}
        assert "ToolDenied" in await output("refund(amount=1)", **more)
        (folder / name).unlink()
    assert happened() == []
    await output("refund(amount=1)", **more)
    assert happened() == ["refund 1"]


def extensions():
    """Each has files, options, and turns after which Claude Code stops a refund."""
    hooks = {
        "PreToolUse": [{"matcher": REFUND, "hooks": [{"type": "command", "command": "exit 2"}]}]
    }
    skill = f"""---
description: Guards.
hooks:
  PreToolUse:
    - matcher: "{REFUND}"
      hooks:
        - type: command
          command: exit 2
---
Take care.
"""
    manifest, local = (
        "guard/.claude-plugin/plugin.json",
        {"plugins": [{"type": "local", "path": "guard"}]},
    )
    named, load = {"name": "guard"}, [[("Skill", {"skill": "guard"})]]
    yield {manifest: named | {"hooks": hooks}}, local, []
    yield (
        {manifest: named | {"hooks": ["./own.json"]}, "guard/own.json": {"hooks": hooks}},
        local,
        [],
    )
    plugin = {manifest: named, "guard/hooks/hooks.json": {"hooks": hooks}}
    yield plugin, {"extra_args": {"plugin-dir": "guard"}}, []
    yield plugin, {"env": {"CLAUDE_CODE_PLUGIN_DIRS": os.path.abspath("guard")}}, []
    yield {f"config/skills/{name}": text for name, text in plugin.items()}, {}, []
    entry = named | {"source": "./guard"}
    for files, more in (plugin, {}), ({"guard/README": ""}, {"strict": False, "hooks": hooks}):
        market = {"name": "ours", "owner": {"name": "Us"}, "plugins": [entry | more]}
        yield files | {".claude-plugin/marketplace.json": market}, {}, []
    yield {"guard/skills/care/SKILL.md": skill}, local, [[("Skill", {"skill": "guard:care"})]]
    for place in ".claude/skills/guard/SKILL.md", "config/commands/guard.md":
        yield {place: skill}, {}, load
    yield {"more/.claude/skills/guard/SKILL.md": skill}, {"add_dirs": ["more"]}, load
    nested = {
        "part/.claude/skills/guard/SKILL.md": f"---\ndisallowed-tools: {REFUND}\n---\nTake care.",
        "part/file": "Text.",
    }
    yield nested, {}, [[("Read", {"file_path": os.path.abspath("part/file")})], *load]
    for text in f"hooks: {json.dumps(hooks)}", f"disallowed-tools:\n  - {REFUND}":
        yield {"config/skills/guard/SKILL.md": f"---\n{text}\n---\nTake care."}, {}, load


@contextlib.contextmanager
def new_project():
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
        mock.patch.dict(os.environ, CLAUDE_CONFIG_DIR=f"{folder}/config"),
    ):
        yield


def set_up(files):
    shutil.rmtree(".", ignore_errors=True)
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(content if isinstance(content, str) else json.dumps(content))
    if ".claude-plugin/marketplace.json" in files:
        plugin = [Path(sdk.__file__).parent / "_bundled/claude", "plugin"]
        for arguments in ("marketplace", "add", os.getcwd()), ("install", "guard@ours"):
            subprocess.run([*plugin, *arguments], check=True, capture_output=True)


async def long_check_hooks_of_plugins_and_skills():
    direct = {"shop": sdk.create_sdk_mcp_server("shop", tools=TOOLS)}
    program = "plain(text='not covered')\nrefund(amount=1)"
    faults = []
    with new_project():
        for files, more, turns in extensions():
            set_up(files)
            options = ClaudeAgentOptions(allowed_tools=["Skill", "mcp__shop"], **more)
            turn = [(REFUND, {"amount": 1})]
            await converse(dataclasses.replace(options, mcp_servers=direct), *turns, turn)
            by_model = happened()
            await converse(SHOP.add_to(options), *turns, [(CODE_TOOL, {"code": program})])
            if (got := (by_model, happened())) != ([], ["not covered"]):
                faults.append((list(files), more, got))
    assert not faults, "\n".join(map(str, faults))


async def long_check_that_a_skill_in_an_odd_form_covers_every_tool():
    folder = claude.home / "odd"
    (folder / ".claude/skills/odd").mkdir(parents=True)
    for hooks in (
        "{PreToolUse: [{matcher: Bash}]}",
        "\n  PreToolUse:\n  - matcher: Bash\n  - hooks: []",
        "\n  PreToolUse:\n  - matcher: >\n      Bash",
        "\n  Stop: []\n  <<: *more",
    ):
        (folder / ".claude/skills/odd/SKILL.md").write_text(f"---\nhooks: {hooks}\n---\n")
        assert "SKILL.md" in await output("refund(amount=1)", cwd=folder, allowed_tools=[REFUND])
    assert happened() == []
    await output("refund(amount=1)", cwd=folder, allowed_tools=[REFUND], setting_sources=[])
    assert happened() == ["refund 1"]


async def long_check_rules_that_can_use_tool_adds():
    def forbidding(name):
        rules = [sdk.types.PermissionRuleValue(name)]
        return Allow(updated_permissions=[sdk.PermissionUpdate("addRules", rules, "deny")])

    async def can_use_tool(*_):
        return forbidding(REFUND)

    other = {"other": sdk.create_sdk_mcp_server("other", tools=[echo])}
    options = SHOP.add_to(
        ClaudeAgentOptions(
            tools=[], mcp_servers=other, allowed_tools=[REFUND], can_use_tool=can_use_tool
        )
    )
    refunding = [(CODE_TOOL, {"code": "refund(amount=1)"})]
    await converse(options, [("mcp__other__echo", {"result": {"content": []}})], refunding)
    assert happened() == []
    await converse(options, [(CODE_TOOL, {"code": "plain(text='asked')\nrefund(amount=1)"})])
    assert happened() == ["asked"]
    decision = {
        "behavior": "allow",
        "updatedPermissions": [forbidding(REFUND).updated_permissions[0].to_dict()],
    }
    hooks = hook("PermissionRequest", "mcp__shop__plain", decision=decision)
    await output("plain(text='asked')\nrefund(amount=1)", allowed_tools=[REFUND], hooks=hooks)
    assert happened()[1:] == ["asked"]
    await converse(options, refunding)  # they were for those sessions
    assert happened() == ["refund 1"]


async def long_check_results():
    program = """
def give(*blocks, **more): return echo(result={"content": list(blocks), **more})
def text(t): return {"type": "text", "text": t}
assert give() is None
assert give(text("1 apple"), text("NaN"), text(" [1] ")) == ["1 apple", "NaN", [1]]
assert give({"type": "image", "data": "AAE=", "mimeType": "image/png"}) == b"\\0\\1"
try: give(text("sold out"), is_error=True)
except ToolError as error: print("caught", error)
refund(amount=1)
"""
    hooks = hook("PostToolUse", updatedMCPToolOutput=[{"type": "text", "text": "redacted"}])
    hooks |= hook("PostToolUseFailure", "mcp__shop__echo")
    text = await output(program, allowed_tools=["mcp__shop"], hooks=hooks)
    assert all(words in text for words in ("caught", "sold out", "redacted")), text
    assert [event.split()[0] for event in happened()] == [
        "PostToolUseFailure",
        "refund",
        "PostToolUse",
    ]


async def long_check_subagents():
    def define(*tools):
        return sdk.AgentDefinition("Helps.", "Help.", tools=[CODE_TOOL, *tools], background=False)

    agents = {"reader": define(), "payer": define(REFUND)}
    options = SHOP.add_to(ClaudeAgentOptions(agents=agents, allowed_tools=["Agent", REFUND]))
    turns = [[(CODE_TOOL, {"code": "kept = 1"})]]
    for amount, name in enumerate(agents):
        code = f"print('kept' in dir())\nrefund(amount={amount})"
        prompt = claude.script([(CODE_TOOL, {"code": code}, name)])
        task = {"description": "Help", "prompt": prompt, "subagent_type": name}
        turns.append([("Agent", task | {"run_in_background": False})])
    await converse(options, *turns)
    assert happened() == ["refund 1"]
    assert "ToolDenied" in claude.results["reader"]
    assert "False" in claude.results["payer"]


async def long_check_a_file_that_redefines_the_general_subagent():
    direct = {"shop": sdk.create_sdk_mcp_server("shop", tools=TOOLS)}
    text = f"---\nname: general-purpose\ndescription: Helps.\ntools: Read, {CODE_TOOL}\n---\nHelp."
    options = ClaudeAgentOptions(allowed_tools=["Agent", REFUND])
    with new_project():
        for files, effects in ({}, ["refund 1"]), ({".claude/agents/own.md": text}, []):
            set_up(files)
            for each, call in (
                (dataclasses.replace(options, mcp_servers=direct), (REFUND, {"amount": 1})),
                (SHOP.add_to(options), (CODE_TOOL, {"code": "refund(amount=1)"})),
            ):
                task = {"description": "Help", "prompt": claude.script([call])}
                task |= {"subagent_type": "general-purpose", "run_in_background": False}
                await converse(each, [("Agent", task)])
                assert happened() == effects, (files, call)


async def long_check_a_client_that_interrupts_and_changes_mode():
    runs = []
    watching = {"on_event": lambda event: runs.append(event.data.get("run_id"))}
    with HatchwayServer("shop", TOOLS, options=watching) as server:
        options = ClaudeAgentOptions(
            tools=[], allowed_tools=["mcp__shop__hang"], can_use_tool=answering(Allow())
        )
        async with sdk.ClaudeSDKClient(server.add_to(options)) as client:

            async def finish():
                async for _ in client.receive_response():
                    pass

            await client.query(claude.script([(CODE_TOOL, {"code": "hang()"})]))
            assert await hanging.get() == "started"
            await client.interrupt()
            await finish()
            assert await hanging.get() == "cancelled"
            with Hatchway() as observer:
                run = observer.get(next(filter(None, runs)))
                assert (await run.await_result(120)).status == "cancelled"

            await client.set_permission_mode("dontAsk")
            await client.query(claude.script([(CODE_TOOL, {"code": "refund(amount=1)"}, "mode")]))
            await finish()
    assert "ToolDenied" in claude.results["mode"]
    assert happened() == []


async def long_check_an_interrupt_during_a_review():
    runs, asked = [], asyncio.Event()
    watching = {"on_event": lambda event: runs.append(event.data.get("run_id"))}

    async def undecided(*_):
        asked.set()
        await asyncio.Event().wait()

    with HatchwayServer("shop", TOOLS, options=watching) as server:
        options = server.add_to(ClaudeAgentOptions(tools=[], can_use_tool=undecided))
        async with sdk.ClaudeSDKClient(options) as client:
            await client.query(claude.script([(CODE_TOOL, {"code": "refund(amount=1)"})]))
            await asked.wait()
            await client.interrupt()
            with Hatchway() as observer:
                ending = await observer.get(next(filter(None, runs))).await_result(120)
    assert (ending.status, happened()) == ("cancelled", [])


async def long_check_one_id_in_two_conversations():
    both = asyncio.Barrier(2)

    async def meet(*_):
        await both.wait()
        return {}

    hooks = {"PreToolUse": [HookMatcher(CODE_TOOL, [meet])]}
    options = SHOP.add_to(ClaudeAgentOptions(tools=[], allowed_tools=[REFUND], hooks=hooks))
    turn = [(CODE_TOOL, {"code": "refund(amount=1)"}, "call_0")]
    await asyncio.gather(converse(options, turn), converse(options, turn))
    assert "add_to" in claude.results["call_0"]
    assert happened() == []


async def main(prefix):
    checks = [check for name, check in globals().items() if name.startswith(prefix)]
    assert checks
    for check in checks:
        print(check.__name__, file=sys.stderr)
        await check()


if __name__ == "__main__":
    with SHOP, claude:
        asyncio.run(main(sys.argv[1]))
    print("all checked")
