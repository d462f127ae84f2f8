"""An error shows the program's own lines, and says what to do."""

import re

from .conftest import Session

# The program, and words that its error's message must have.
ADVICE = [
    ("ecko(1)", "echo()"),
    ("git_log(1)", "git_git_log()"),
    ("git.git_lgo(1)", "git_git_log()"),
    ("from tools import ecko", "echo()"),
    ("from tools import absent", "meet"),
    ("import time; time.now(1)", "time_now()"),
    ("echo(true)", "True"),
    ("__import__('json').loads(echo(1))", "leave out"),
    ("open('/mnt/data/new', 'w')", "working folder"),
    ("os.getcwd()", "import os"),
    ("input('Which? ')", "input()"),
    ("open('input/new', 'w')", "working folder"),
    ("open('/usr/new', 'w')", "working folder"),
    ("open('big', 'wb').write(bytes(20 << 20))", "remove files"),
    ("import requests", "offline"),
    ("!pip install absent", "offline"),
    ("%pip install -q absent==1", "offline"),
    ("pip install absent", "offline"),
    ("import subprocess; subprocess.run(['pip', 'install', '--no-index', 'x'])", "offline"),
    ("subprocess.check_call('python3 -m pip install --no-index x'.split())", "offline"),
]

FAILING = [
    "await fail()",
    "import asyncio\nawait asyncio.gather(\n    fail())",
    "async def main():\n    await fail()\nasyncio.run(main())",
    "import concurrent.futures as c\nc.ThreadPoolExecutor().submit(lambda: fail()).result()",
    "import multiprocessing as m\ndef f(): fail()\nwith m.Pool(1) as p: p.apply(f)",
    "def f(): fail()\nwith m.get_context('spawn').Pool(1) as p: p.apply(f)",
    "try: fail()\nexcept ToolError as error: raise ValueError from error",
    "%time fail()",
    "fail() +",
    "def f():\n    await fail()",
    "class Last:\n    def __del__(self): fail()\nLast(); None",
    "import threading\nt = threading.Thread(target=lambda: fail()); t.start(); t.join()",
    "import traceback\ntry: fail()\nexcept ToolError: traceback.print_exc()",
    "import logging\ntry: await fail()\nexcept ToolError: logging.exception('no')",
    "p = m.Process(target=lambda: fail()); p.start(); p.join()",
    "import warnings\nwarnings.warn('fail()')",
]


def test_the_message_says_what_to_do(cli):
    with Session(cli, workspace="8m") as session:
        for code, words in ADVICE:
            error = session.step(code).error
            assert words in error["message"], code
            assert f"    {code}\n" in error["traceback"]
            session.step("__import__('pathlib').Path('big').unlink(missing_ok=True)").expect("ok")


def test_a_failed_connection_says_so_even_if_it_is_caught(session):
    """The resolver and connect() are mocks that fail as the kernel does, so nothing is sent."""
    step = session.step("""
        import _socket, errno

        def getaddrinfo(host, port, *_):
            if host == "unresolved":
                raise _socket.gaierror(_socket.EAI_AGAIN, "Temporary failure in name resolution")
            return [(_socket.AF_INET, _socket.SOCK_STREAM, 0, "", (host, port))]

        class Mock(_socket.socket):
            __slots__ = ()

            def connect(self, address):
                code = errno.ECONNREFUSED if address[0] == "localhost" else errno.ENETUNREACH
                raise OSError(code, "no")

        _socket.getaddrinfo, _socket.socket = getaddrinfo, Mock
        import asyncio, socket, urllib.request
        told = []
        for attempt in (
            lambda: urllib.request.urlopen("http://unresolved/"),
            lambda: urllib.request.urlopen("http://unrouted/"),
            lambda: asyncio.run(asyncio.open_connection("unrouted", 80)),
            lambda: socket.create_connection(("localhost", 80)),
        ):
            try:
                attempt()
            except OSError as error:
                told.append("offline" in str(error))
        told
    """)
    assert step.expect("ok").value == [True, True, True, False]


def test_a_sandbox_with_a_network_is_not_called_offline(docker):
    with Session(docker, network="full") as session:
        for code in "import requests", "!pip install --no-index absent":
            assert "offline" not in session.step(code).error["message"]


def test_every_traceback_has_the_programs_line_and_no_frame_of_ours(session):
    for code in FAILING:
        step = session.step(code)
        text = step.error["traceback"] if step.error else step.stderr
        assert re.search(r"\n +\S.*fail\(\)|\n +fail\(\)", text), (code, text)
        assert not re.search(r'hatchway|"<string>"', text), (code, text)
        if step.error and "RemoteTraceback" not in text:
            assert all(name.startswith("<step") for name in re.findall('File "(.*)"', text)), text
