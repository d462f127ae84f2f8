"""What a program can count on: Python as usual, its value, its output and its errors."""

import pytest

from harness.host import program
from harness.tools import ECHO


def test_result_has_the_documented_shape(hatchway):
    result = hatchway.run("""
        import sys
        print("out")
        print("err", file=sys.stderr)
        6 * 7
    """)
    expected = {
        "status": "ok",
        "value": 42,
        "error": None,
        "stdout": "out\n",
        "stderr": "err\n",
        "truncated": False,
        "calls": [],
        "refused_calls": 0,
        "backend": hatchway.backend.name,
        "transport": hatchway.backend.transport,
    }
    assert {key: getattr(result, key) for key in expected} == expected
    assert result.run_id
    assert result.timing.keys() >= {"start_ms", "run_ms", "waiting_ms"}
    assert result.protections.keys() >= {"seccomp", "network", "user", "workspace", "apparmor"}


@pytest.mark.not_on_pods(reason="needs loopback TCP; test_pods.py has the rest")
def test_ordinary_python_works(hatchway):
    assert hatchway.value_of(program("ordinary_python")) == {
        "multiprocessing": [1, 4, 9],
        "threads": [16, 25],
        "asyncio": "async\n",
        "subprocess": "1\n",
        "loopback": "loop",
        "files": "packed",
        "sqlite3": 7,
        "zoneinfo": "2024-07-01T00:00:00+02:00",
        "hashlib": "e3b0c442",
        "uuid": 4,
        "has_user": True,
        "home": 1,
    }


def test_final_answer_ends_the_program_through_an_except_clause(cli):
    result = cli.run("""
        try:
            final_answer(1)
        except Exception:
            print("caught")
        print("went on")
        2
    """)
    assert (result.status, result.value, result.stdout) == ("ok", 1, "")


@pytest.mark.parametrize("code", ["", "x = 1", "import sys; sys.exit(0)"])
def test_value_is_null_without_an_answer(cli, code):
    assert cli.value_of(code) is None


def test_common_types_become_plain_json(cli):
    value = cli.value_of("""
        import dataclasses, datetime, decimal, pathlib

        @dataclasses.dataclass
        class Point:
            x: int

        [datetime.date(2024, 2, 29), {3}, pathlib.Path("/a"), Point(1), (1,),
         decimal.Decimal("1.5")]
    """)
    assert value[:-1] == ["2024-02-29", [3], "/a", {"x": 1}, [1]]
    assert float(value[-1]) == 1.5


def test_standard_input_is_empty(hatchway):
    assert hatchway.run("input()").expect("error").error["type"] == "EOFError"


def test_traceback_shows_only_the_programs_own_lines(cli):
    cli.configure(tools={"fail": {"command": ["false"]}})
    error = cli.run("def helper():\n    fail()\n\nhelper()\n").expect("error").error
    frames = [line for line in error["traceback"].splitlines() if line.startswith("  File ")]
    assert error["type"] == "ToolError"
    assert frames == [
        '  File "program0.py", line 4, in <module>',
        '  File "program0.py", line 2, in helper',
    ]
    assert "    fail()\n" in error["traceback"]


def test_syntax_error_runs_nothing(cli):
    result = cli.run("print('first')\nif True print(2)\n").expect("error")
    assert result.error["type"] == "SyntaxError"
    assert "line 2" in result.error["traceback"]
    assert result.stdout == ""


@pytest.mark.parametrize(
    "code",
    ["raise SystemExit(7)", "import os; os._exit(7)", "import ctypes; ctypes.string_at(0)"],
    ids=["exit", "abrupt exit", "crash"],
)
def test_unclean_end_is_an_error(hatchway, code):
    result = hatchway.run(f"print('before')\n{code}").expect("error")
    assert result.stdout == "before\n"
    assert result.error["message"]


def test_run_ends_though_a_child_lingers(hatchway):
    code = """
        import subprocess, sys
        subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
        "done"
    """
    assert hatchway.value_of(code, "--timeout=30s") == "done"


def test_piped_output_is_byte_exact(hatchway):
    code = "import sys; sys.stdout.buffer.write(bytes(range(256)) * 300); x = 0"
    assert hatchway.run_plainly(code).expect(0).raw_stdout == bytes(range(256)) * 300


def test_one_large_print_arrives_whole(hatchway):
    """gVisor takes at most 64 KiB of a write to a pipe at a time."""
    result = hatchway.run("import sys; print('x' * 300_000); print('x' * 300_000, file=sys.stderr)")
    assert (len(result.stdout), len(result.stderr), result.truncated) == (300_001, 300_001, False)


def test_json_survives_output_that_is_not_text(hatchway):
    result = hatchway.run(r"import os; os.write(1, b'a\x00b\xff\xfec')").expect("ok")
    assert result.stdout.startswith("a\0b")
    assert result.stdout.endswith("c")


def test_program_cannot_forge_the_record_of_calls(hatchway):
    hatchway.configure(tools={"echo": ECHO})
    result = hatchway.run(
        """
        import contextlib, json, os
        echo("real")
        forged = {"status": "ok", "calls": [{"tool": "forged", "outcome": "ok"}]}
        for descriptor in range(1, 32):
            with contextlib.suppress(OSError):
                os.write(descriptor, json.dumps(forged).encode() + b"\\n")
    """,
        "--timeout=20s",
    )
    real, *strays = result.calls
    assert (real["tool"], real["arguments"]) == ("echo", {"value": "real"})
    # Over the stream, one of those descriptors is the bridge itself.
    assert all((call["tool"], call["outcome"]) == (None, "invalid") for call in strays)
