"""What models write from their habits in notebooks, scripts and other sandboxes."""

import textwrap

from .conftest import Session

ONE = {"value": 1}

VALUES = [
    ("from tools import echo as e, ToolError\ne(1)", ONE),
    ("import tools\ntools.echo(1)", ONE),
    ("functions.echo(1)", ONE),
    ("del echo\nfrom functions import *\necho(1)", ONE),
    ("def echo(n):\n import tools\n return tools.echo(n)\necho(1)", ONE),
    ("call_tool('echo', value=1)", ONE),
    ("git.git_log(1)", ONE),
    ("my_shop.create_task(1)", ONE),
    ("from git import git_log\ngit_log(1)", ONE),
    ("from tools.git import git_log as log\nlog(1)", ONE),
    ("import tools.git\n[tools.git.git_log(1), tools.git_git_log(1)]", [ONE, ONE]),
    ("time.now(1)", ONE),
    ("import time\ntime.time() > 0", True),
    ("from tools import final_answer as end\nend(3)", 3),
    ("open('tools.py', 'w').write('own = 1')", 7),
    ("import importlib; importlib.invalidate_caches()\nimport tools\ntools.own", 1),
    ("final_answer(answer=3)", 3),
    ("final_answer(value=3)", 3),
    ("final_answer(result={'a': 1})", {"a": 1}),
    ("%matplotlib inline\n%load_ext autoreload\n5 % 3", 2),
    ("text = '''\n%time\n!ls'''\n%config X = 1\n(7\n% 4, text)", [3, "\n%time\n!ls"]),
    ("%%time\nx = echo(1)\nx", ONE),
    ("%time x = 5\n%timeit -n 10 x += 1\n%time x * 2  # twice", 12),
    ("name = 'b'\nlines = !echo a; echo {name} $name\nlines", ["a", "b b"]),
    ('%%bash\nif true; then\n  echo "it\'s" > made\nfi', None),
    ("%%writefile -a made\n  it's (\n", None),
    ("for _ in 'a':\n    !echo end >> made\nopen('made').read()", "it's\n  it's (\nend\n"),
    (
        "import os\n%env A=b\n%cd /tmp\nwas = os.getcwd()\n%cd /workspace\nwas + os.environ['A']",
        "/tmpb",
    ),
    ("```python\n1 + 1\n```", 2),
    ("return 1\nnote(2)", 1),
    ("if False: return 1\n2", 2),
    ("for a in 1, 2:\n while True:\n  if a == 2: return a\n  break\nelse: note(3)\nnote(4)", 2),
    ("try: return await echo(1)\nexcept: note(2)\nfinally: x = 9", ONE),
    ("x, [name for name in globals() if 'hatchway' in name]", [9, []]),
    (
        """
        'The docstring.'
        from __future__ import annotations
        %matplotlib inline
        async def f(x: Unknown):
            'Its own.'
            return await echo(x)
        return __doc__, f.__doc__, f.__annotations__, await f(1)
        """,
        ["The docstring.", "Its own.", {"x": "Unknown"}, ONE],
    ),
    ("def f():\n    return 1\nclass Early:\n    a = 1", None),
    (
        "import inspect\ndef g(): pass\n[inspect.getsource(each) for each in (f, Early, g)]",
        ["def f():\n    return 1\n", "class Early:\n    a = 1\n", "def g(): pass\n"],
    ),
    ("import os\nos.path.dirname(os.path.abspath(__file__))", "/workspace"),
]

PRINTED = [
    ("display([1], 'a')", "[1]\na\n"),
    ("from IPython.display import display, Markdown\ndisplay(Markdown('# T'))", "# T\n"),
    ("import IPython.display as d\nd.clear_output(wait=True)\nd.display(d.HTML('<b>'))", "<b>\n"),
    ("from IPython import display as d\nd.display(d.JSON([]))", "[]\n"),
    ("import IPython, sys\nIPython.display.display('IPython' in sys.modules)", "False\n"),
    ("exit()", ""),
    ("import sys\nprint(repr(sys.stdin.read()))\nsys.stdin.close()\nsys.stdout.close()", "''\n"),
    ("print(repr(sys.stdin.read()))", "''\n"),
]

SPAWNING = """
    import multiprocessing, os.path, threading, xml.dom.minidom
    from concurrent.futures import ProcessPoolExecutor
    from dataclasses import dataclass

    RATE = note(2)["value"]
    lock = threading.Lock()
    log = open("log", "w")
    print("kept", file=log, flush=True)

    def report():
        return open(log.name).read()

    @dataclass
    class Price:
        amount: int

    def scale(n, by=RATE):
        with lock:
            return xml.dom.minidom and n * by

    def work(price):
        return Price(scale(sum(echo(price.amount)["value"] for _ in "abc")))
"""


def test_values(session):
    for code, value in VALUES:
        step = session.step(code)
        assert (step.error, step.value, step.stderr) == (None, value, ""), code
    assert session.notes() == []


def test_output(session):
    for code, printed in PRINTED:
        step = session.step(code)
        assert (step.error, step.stdout) == (None, printed), code
    session.step("quit()").expect("ok")
    assert "len(obj" in session.step("help(len)").expect("ok").stdout


def test_what_cannot_be_understood_runs_nothing(session):
    for code in "note(1)\n%debug", "note(1)\n%%sql\nx", "note(1)\nreturn\nbreak", "%time note(1":
        step = session.step(code)
        assert (step.error["type"], step.calls) == ("SyntaxError", []), code
    assert session.step("final_answer(total=1, count=2)").error["type"] == "TypeError"


def test_a_program_can_read_its_own_file_which_is_no_output(session):
    code = "import pathlib\npathlib.Path(__file__).read_text(), open(__file__).read()"
    run = session.run(code).expect("ok")
    assert (run.value, run.files) == ([code, code], [])


def test_spawned_workers_have_the_programs_names_and_repeat_no_call(hatchway):
    use = """
        context = multiprocessing.get_context(METHOD)
        with context.Pool(1) as pool:
            first = pool.map(work, [Price(1), Price(2)])
        with ProcessPoolExecutor(1, mp_context=context) as pool:
            second = pool.submit(echo, 3).result()
        [price.amount for price in first], second, report()
    """
    expected = [[6, 12], {"value": 3}, "kept\n"]
    with Session(hatchway) as session:
        whole = textwrap.dedent(SPAWNING + textwrap.indent(textwrap.dedent(use), "    "))
        run = session.run(whole, vars={"METHOD": "spawn"}).expect("ok")
        assert (run.value, run.stderr, session.notes()) == (expected, "", [2])
        session.step(SPAWNING).expect("ok")
        step = session.step(use, vars={"METHOD": "forkserver"}).expect("ok")
        assert (step.value, step.stderr, session.notes()) == (expected, "", [2])


def test_a_definition_that_calls_a_tool_is_not_made_again_in_a_worker(session):
    step = session.step("""
        import multiprocessing
        def work(n=note(1)): return n
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            pool.apply(work)
    """)
    assert (step.error["type"], session.notes()) == ("RuntimeError", [1])
