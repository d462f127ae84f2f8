"""The refund example, and the scripts that show and measure Hatchway."""

import json
import os
import re
import shutil
import signal
import sys
from pathlib import Path

import pytest

from harness.host import CHECKOUT, mounts_under
from harness.operator import DOCKER, GVISOR, for_each_user, on
from harness.python import FRAMEWORKS_PYTHON, start_python

EXAMPLE = CHECKOUT / "examples/refunds"


@for_each_user
def test_refund_example(hatchway, become):
    shutil.copytree(EXAMPLE, hatchway.folder, dirs_exist_ok=True)
    getattr(hatchway, become)()
    result = hatchway.command("run", "program.py", "--json", *hatchway.backend.flags).result()

    assert result.expect("ok").value == {"refunded": ["O-1"], "held": ["O-2"]}
    refunds = [call for call in result.calls if call["tool"] == "issue_refund"]
    assert [(call["arguments"]["amount"], call["outcome"]) for call in refunds] == [
        (42, "ok"),
        (890, "denied"),
    ]
    orders = json.loads((hatchway.folder / "orders.json").read_text())
    assert [order["refunded"] for order in orders.values()] == [42, 0, 0]


def start_demo(operator, *arguments):
    # The session is kept, since sudo remembers the user by it.
    env = os.environ | operator.env
    script = CHECKOUT / "scripts/demo"
    return operator.spawn(script, *arguments, env=env, start_new_session=False, process_group=0)


def check_demo(process):
    done = process.finish().expect(0)
    assert "O-1: total 42, refunded 42\nO-2: total 890, refunded 0\n" in done.stdout
    assert re.search(r"^(?=.*issue_refund)(?=.*890).*denied", done.stderr, re.MULTILINE)
    return done.stderr


def check_engine_is_gone(messages):
    folder = re.search(r"private engine in (\S+)", messages)[1]
    assert not Path(folder).exists()
    assert mounts_under(folder) == []


@on(DOCKER, GVISOR)
@pytest.mark.long
def test_demo_uses_an_engine_that_serves(hatchway):
    before = {path: path.read_bytes() for path in EXAMPLE.iterdir() if path.is_file()}
    assert "private engine" not in check_demo(
        start_demo(hatchway, "--backend", hatchway.backend.name)
    )
    assert {path: path.read_bytes() for path in EXAMPLE.iterdir() if path.is_file()} == before


@pytest.fixture
def without_engine(cli):
    cli.engine.require_private("a second engine")
    cli.env["DOCKER_HOST"] = f"unix://{cli.home}/missing.sock"
    return cli


@pytest.mark.long
def test_demo_needs_no_daemon_where_there_is_none(without_engine):
    messages = check_demo(start_demo(without_engine))
    assert "--backend oci" in messages
    assert "private engine" not in messages


@pytest.mark.long
def test_demo_starts_and_stops_its_own_engine(without_engine):
    check_engine_is_gone(check_demo(start_demo(without_engine, "--backend", "gvisor")))


@pytest.mark.long
def test_demo_stops_its_engine_on_ctrl_c(without_engine):
    process = start_demo(without_engine, "--backend=docker")
    messages = ""
    while "hatchway run" not in messages:
        line = process.stderr.readline().decode()
        assert line, messages
        messages += line
    os.killpg(process.pid, signal.SIGINT)
    process.finish().expect(130)
    check_engine_is_gone(messages)


@pytest.mark.long
def test_benchmark_reports_its_ratios(cli):
    """Whether they meet their targets is for scripts/bench to say, on a quiet machine."""
    chosen = "whole_run", "warm_run", "session_step", "bridged_call", "parallel_calls"
    flags = "--rounds=1", "--json=report.json", "--backend=docker", "--only", *chosen
    done = cli.spawn(sys.executable, CHECKOUT / "tests/bench/bench.py", *flags).finish()
    assert "Written to" in done.stderr
    rows = json.loads((cli.folder / "report.json").read_text())
    assert len(rows) == 8
    assert all(row["ratio"] > 0 and row["subject"] in done.stdout for row in rows)


@pytest.mark.long
def test_the_benchmarks_of_the_adapters_still_run(cli):
    """Their scripts check each result. Tokens are left out, as the tokenizer is a download."""

    def report(script, *arguments):
        path = CHECKOUT / "tests/bench" / script
        settings = json.dumps({"max_tool_calls": 100})
        process = start_python(cli, path, settings, *arguments, python=FRAMEWORKS_PYTHON)
        return json.loads(process.finish().expect(0).stdout)

    assert [len(turns) for turns in report("orders_host.py").values()] == [62, 4, 2, 3]
    times = report("adapter_host.py", "2")
    assert [len(side) for sides in times.values() for side in sides] == [2] * 10
