"""Tools may be awaited. Each call runs once, and those that asyncio is given run together."""

import textwrap

from harness import suspended
from harness.driver import Driver
from harness.host import wait_until
from harness.tools import APPROVE, REFUND

from .conftest import Session

# Each has two calls of meet(G, 2), which return only if they are under way together.
TOGETHER = [
    "await asyncio.gather(meet(G, 2), meet(G, 2))",
    "await asyncio.gather(*[meet(G, 2) for _ in 'ab'])",
    "await asyncio.gather(*(meet(group=G, size=2) for _ in 'ab'))",
    "await asyncio.gather(*map(meet, [G, G], [2, 2]))",
    "await asyncio.gather(*[call_tool('meet', {'group': G, 'size': 2}) for _ in 'ab'])",
    "tasks = [meet(G, 2) for _ in 'ab']\nprint(len(tasks))\nawait asyncio.gather(*tasks)",
    "tasks = []\nfor _ in 'ab': tasks.append(meet(G, 2))\nawait asyncio.gather(*tasks)",
    "tasks = []\nfor _ in 'ab':\n t = meet(G, 2)\n tasks += [t]\nawait asyncio.gather(*tasks)",
    "a = meet(G, 2)\nb = meet(G, 2)\nawait asyncio.gather(a, b)",
    "a, b = meet(G, 2), meet(G, 2)\nawait asyncio.gather(a, b)",
    """
    named = {key: meet(G, 2) for key in 'ab'}
    list(dict(zip(named, await asyncio.gather(*named.values()))).values())
    """,
    "a = asyncio.create_task(meet(G, 2))\n[await meet(G, 2), await a]",
    "cs = [meet(G, 2), meet(G, 2)]\n[await t for t in [asyncio.ensure_future(c) for c in cs]]",
    "[await each for each in asyncio.as_completed([meet(G, 2), meet(G, 2)])]",
    "done, _ = await asyncio.wait([meet(G, 2), meet(G, 2)])\n[t.result() for t in done]",
    "await asyncio.gather(*[asyncio.wait_for(meet(G, 2), 30) for _ in 'ab'])",
    "from asyncio import gather as both\nawait both(meet(G, 2), meet(G, 2))",
    "await both(meet(G, 2), meet(G, 2))",
    "async def one(): return await meet(G, 2)\nawait asyncio.gather(one(), one())",
    "async def main(): return await asyncio.gather(meet(G, 2), meet(G, 2))\nasyncio.run(main())",
    "await asyncio.sleep(0)\ndef start(): return asyncio.run(main())\nstart()",
    "await asyncio.sleep(0)\nasyncio.get_event_loop().run_until_complete(main())",
    "asyncio.new_event_loop().run_until_complete(main())",
    "await asyncio.sleep(0)\nasyncio.new_event_loop().run_until_complete(main())",
    "asyncio.run(asyncio.gather(meet(G, 2), meet(G, 2)))",
    """
    import nest_asyncio
    nest_asyncio.apply()
    async def outer(): return asyncio.run(main())
    asyncio.run(outer())
    """,
    """
    limit = asyncio.Semaphore(2)
    async def limited(call):
        async with limit:
            return await call
    await asyncio.gather(*[limited(meet(G, 2)) for _ in 'ab'])
    """,
    """
    if hasattr(asyncio, 'TaskGroup'):
        async with asyncio.TaskGroup() as group:
            made = [group.create_task(meet(G, 2)) for _ in 'ab']
    else:
        made = [asyncio.get_event_loop().create_task(meet(G, 2)) for _ in 'ab']
    [await task for task in made]
    """,
]

# The program, its value, and the notes that it makes.
ONCE = [
    ("(await note(1))['value']", 1, [1]),
    ("r = note(1)\nr['value'] + (await r)['value']", 2, [1]),
    ("call = note(1)\n[await call, await call]", [{"value": 1}] * 2, [1]),
    ("async def f(): return note(1)['value']\nawait f()", 1, [1]),
    ("def f(n): return note(n)['value']\nawait asyncio.gather(f(1), f(2))", [1, 2], [1, 2]),
    ("rs = [note(1)]\n[rs[0]['value'], await asyncio.gather(*rs)]", [1, [{"value": 1}]], [1]),
    ("await asyncio.gather(*rs)", [{"value": 1}], []),
    ("asyncio.create_task(note(1))\nNone", None, [1]),
    ("asyncio.create_task(note(1))\nfinal_answer(2)", 2, [1]),
    ("asyncio.create_task(note(1))\nexit()", None, [1]),
    ("asyncio.create_task(note(1)).cancel()\nfinal_answer(2)", 2, []),
    ("asyncio.create_task(note(1)).cancel()\nawait asyncio.sleep(0)", None, []),
    (
        "async def f():\n for n in range(50): asyncio.create_task(note(n))\nasyncio.run(f())",
        None,
        list(range(50)),
    ),
    (
        """
        page, calls = [0], []
        for page[0] in 1, 2:
            calls.append(note(page))
        len(await asyncio.gather(*calls))
        """,
        2,
        [[1], [2]],
    ),
    (
        "[type(r).__name__ for r in await asyncio.gather(fail(), note(1), return_exceptions=True)]",
        ["ToolError", "dict"],
        [1],
    ),
    (
        "try: await asyncio.gather(fail(), note(1))\nexcept ToolError as e: tool = e.tool\ntool",
        "fail",
        [1],
    ),
    ("try: await asyncio.wait_for(hang(), 0.01)\nexcept asyncio.TimeoutError: note(1)", None, [1]),
    (
        """
        async def pages():
            for n in 1, 2:
                yield await note(n)
        seen = []
        async for page in pages():
            seen.append(page['value'])
        seen
        """,
        [1, 2],
        [1, 2],
    ),
    # Not asyncio's, though they have its names.
    ("my_shop.create_task(note(1))", {"value": {"value": 1}}, [1]),
    ("await my_shop.create_task(note(1))", {"value": {"value": 1}}, [1]),
    ("def gather(*values): return values\ngather(note(1))", [{"value": 1}], [1]),
    ("async def f(): await note(1); final_answer(2)\nawait asyncio.gather(f())\nnote(3)", 2, [1]),
]

NEVER_AWAITED = [
    "calls = [note(1)]\nif not calls: await asyncio.gather(*calls)",
    "calls = [note(1)]\nif calls: final_answer('sent')\nawait asyncio.gather(*calls)",
    "asyncio.wait_for(note(1), 1)\nNone",
    "await asyncio.gather([note(1)])",
    "async def f(): await note(1)\nawait f",
    "async def f(): note(1)\nf()\nprint('done')",
    "async def f(): await note(1)\nasyncio.run(f)",
    "async def f(): await note(1)\nmade = [f()]\nawait asyncio.gather(made)",
]


def test_calls_that_asyncio_is_given_run_together(session):
    for group, code in enumerate(TOGETHER):
        step = session.step(f"import asyncio; G = {group}\n{textwrap.dedent(code)}")
        assert (step.error, step.value, step.stderr) == (None, [2, 2], ""), code
        assert step.outcomes == ["ok", "ok"], code


def test_more_calls_than_threads_are_gathered_on_every_transport(hatchway):
    with Session(hatchway) as session:
        code = "import asyncio\n[r['value'] for r in await asyncio.gather(*map(echo, range(70)))]"
        assert session.run(code).expect("ok").value == list(range(70))


def test_each_call_runs_once(session):
    session.step("import asyncio")
    for code, value, notes in ONCE:
        step = session.step(code)
        assert (step.error, step.value, session.notes()) == (None, value, notes), code


def test_a_call_that_is_never_awaited_is_an_error(session):
    session.step("import asyncio")
    for code in NEVER_AWAITED:
        step = session.step(code)
        assert (step.status, step.calls) == ("error", []), code
    assert "    calls = [note(1)]\n" in session.step(NEVER_AWAITED[0]).error["traceback"]


def test_tasks_outlive_their_step_unless_it_fails(session):
    start = """
        import asyncio
        go = asyncio.Event()
        async def later():
            await go.wait()
            return await note(1)
        task = asyncio.create_task(later())
    """
    session.step(start).expect("ok")
    assert session.step("go.set(); await task").expect("ok").value == {"value": 1}
    assert session.notes() == [1]

    session.step(textwrap.dedent(start) + "1 / 0").expect("error")
    assert session.step("go.set(); await asyncio.sleep(0.05); task.cancelled()").value is True
    assert session.notes() == []
    for end in "await asyncio.gather(end(final_answer))", "asyncio.create_task(end(exit))":
        code = f"async def end(how): how()\n{end}\nawait go.wait()\nnote(2)"
        session.step(textwrap.dedent(start) + code).expect("ok")
        assert session.step("go.set(); await asyncio.sleep(0.05)").expect("ok").calls == []
    assert "later" in session.run(start).expect("ok").stderr


def test_what_a_cancelled_step_had_queued_never_runs(session):
    code = """
        import asyncio
        await asyncio.gather(*[meet(0, 99) for _ in range(32)], *map(note, range(5)))
    """
    session.send("step", code)
    wait_until(lambda: len(list(session.operator.folder.glob("met.*"))) == 32, "the calls")
    cancelled = session.cancel().expect("cancelled")
    assert cancelled.session["state"] == "kept"
    session.notes()
    step = session.step("await asyncio.sleep(0.1); await echo(1)")
    # One that a worker had just taken up may arrive only now, and is refused.
    calls = [(call["tool"], call["outcome"]) for call in step.calls]
    assert [call for call in calls if call != ("note", "invalid")] == [("echo", "ok")]
    assert session.notes() == []


def test_a_timeout_shows_where_the_step_waited(cli):
    with Session(cli, timeout=1) as session:
        step = session.step("import asyncio\nx = 1\nawait asyncio.sleep(600)").expect("timeout")
        assert step.error["traceback"].count("File ") == 1
        assert "line 3" in step.error["traceback"]
        assert session.step("await echo(x)").value == {"value": 1}


def test_reviewers_see_the_line_of_each_call(cli):
    cli.configure(tools={"refund": REFUND}, approval={"handler": APPROVE})
    cli.run("""\
        import asyncio
        await refund("2", 1)
        calls = [refund("3", 1),
                 refund("4", 1)]
        async def main():
            await asyncio.gather(*calls, refund("6", 1))
        asyncio.run(main())
    """).expect("ok")
    lines = {each["arguments"]["order"]: each["line"] for each in cli.logged("reviews")}
    assert lines == {"2": 2, "3": 3, "4": 4, "6": 6}


def test_awaited_calls_can_be_planned(cli):
    cli.configure(tools={"refund": REFUND})
    code = "import asyncio\nprint(await asyncio.gather(refund('A', 1), refund('B', 2)))"
    assert cli.run(code, "--plan", "plan.json").expect("ok").outcomes == ["planned"] * 2
    assert cli.logged("refunds") == []


def test_a_program_that_awaits_is_suspended_and_continued(cli):
    cli.configure(**suspended.settings())
    code = """
        import asyncio, random, time, uuid
        async def stamp():
            return await note([random.random(), time.time(), str(uuid.uuid4())])
        first = await count()
        await asyncio.gather(stamp(), stamp(), note(random.random()))
        await refund(str(uuid.uuid4()), random.random())
        first
    """
    result = suspended.approve_and_go_on(cli, suspended.detach(cli, code)).expect("ok")
    assert (result.value, len(cli.logged("notes")), len(cli.logged("refunds"))) == (1, 3, 1)


def test_a_session_that_has_awaited_can_be_rebuilt(cli):
    with Driver(cli, **suspended.settings({"suspend_after": "1ms"})) as driver:
        driver.do("open")
        driver.step("import asyncio\ncounts = await asyncio.gather(count(), note(1))").expect("ok")
        driver.send("step", "await refund('A', counts[0])")
        suspended.wait_for_suspension(cli)
        cli.command("approvals", "approve", cli.queue()[0]["request_id"]).expect(0)
        assert driver.receive()["status"] == "ok"
    assert (suspended.amounts(cli), len(cli.logged("notes"))) == ([1], 1)
