"""Callers that share the stream, and the choice of transport."""

import pytest

from harness.host import program
from harness.tools import ECHO


def test_caller_that_dies_in_mid_call_harms_no_other(hatchway):
    hatchway.configure(tools={"echo": ECHO}, max_tool_calls=10_000)
    assert hatchway.value_of("""
        import os, time
        for delay in (0.01, 0.03, 0.1):
            if (child := os.fork()) == 0:
                while True:
                    echo("x" * 2_000_000)
            time.sleep(delay)
            os.kill(child, 9)
            os.waitpid(child, 0)
        echo(1)
    """) == {"value": 1}


def test_large_concurrent_calls_wait_their_turn(hatchway):
    hatchway.configure(tools={"echo": ECHO}, sandbox={"max_message": "2MiB"})
    result = hatchway.run("""
        from concurrent.futures import ThreadPoolExecutor
        texts = [chr(65 + n) * 2_000_000 for n in range(24)]
        list(ThreadPoolExecutor(24).map(echo, texts)) == [{"value": text} for text in texts]
    """).expect("ok")
    assert result.value is True
    assert result.outcomes == ["ok"] * 24


def test_any_process_can_use_the_documented_protocol(hatchway):
    hatchway.configure(tools={"echo": ECHO})
    child = program("by_hand") + """print(send(b'{"tool": "echo", "arguments": {"value": 7}}'))"""
    assert hatchway.value_of(f"""
        import json, subprocess, sys
        json.loads(subprocess.check_output([sys.executable, "-c", {child!r}]))
    """) == {"outcome": "ok", "value": {"value": 7}}


@pytest.mark.parametrize("name", ["docker", "gvisor"])
def test_auto_keeps_files_where_the_folder_is_shared(docker, name):
    flags = f"--set=sandbox.backend={name}", "--set=sandbox.transport=auto"
    assert docker.run("1", *flags).expect("ok").transport == "files"
