"""Sandboxes that wait for a program. The fixtures check that the pool leaves nothing behind."""

import time
from pathlib import Path

import pytest

from harness.driver import Driver
from harness.host import CHECKOUT, output_of, wait_until
from harness.operator import CRUN, DOCKER, on
from harness.tools import ECHO

LEAVE_TRACES = """
    import builtins, os, sys
    seen = [os.listdir("/tmp"), os.path.exists("trace"), hasattr(builtins, "trace"), "x" in dir()]
    open("/tmp/trace", "w").close(); open("trace", "w").close(); builtins.trace = x = 1
    seen, "fractions" in sys.modules, echo(1)
"""


def test_each_waiting_sandbox_serves_one_run(hatchway):
    sandbox = {"pool": 1, "preload": ["fractions"]}
    with Driver(hatchway, sandbox, tools={"echo": ECHO, "other": ECHO}) as driver:
        seen = set()
        for tools in ["echo"], ["echo", "other"]:
            driver.do("warm")
            (container,) = hatchway.containers()
            seen.add(container)
            value = driver.run(LEAVE_TRACES, tools=tools).expect("ok").value
            assert value == [[[], False, False, False], True, {"value": 1}]
        assert len(seen) == 2
        assert (driver.pool["warm_starts"], driver.pool["cold_starts"]) == (2, 0)


def test_empty_pool_means_a_cold_start(cli):
    with Driver(cli, {"pool": 1}) as driver:
        assert [driver.run(f"{n} * 2").value for n in range(3)] == [0, 2, 4]
        assert driver.pool["cold_starts"] > 0


def context_switches(pid):
    return [
        line
        for status in sorted(Path(f"/proc/{pid}/task").glob("*/status"))
        for line in status.read_text().splitlines()
        if "ctxt_switches" in line
    ]


@on(DOCKER, CRUN)
def test_dead_sandbox_is_replaced_and_an_idle_pool_sleeps(hatchway):
    with Driver(hatchway, {"pool": 2}) as driver:
        driver.do("warm")
        victim, survivor = hatchway.containers()
        hatchway.kill_container(victim)
        wait_until(lambda: len(set(hatchway.containers()) - {victim}) == 2, "a replacement")
        driver.do("warm")
        assert survivor in hatchway.containers()

        def sleeps():
            before = context_switches(driver.process.pid)
            time.sleep(1)
            return context_switches(driver.process.pid) == before

        wait_until(sleeps, "a second in which no thread wakes", seconds=10)


def test_waiting_does_not_use_up_a_sandboxs_lifetime(cli):
    with Driver(cli, {"pool": 1, "max_lifetime": 2}) as driver:
        driver.do("warm")
        time.sleep(2.1)
        assert driver.run("1").expect("ok").value == 1
        assert driver.pool["warm_starts"] == 1


def test_module_that_cannot_be_preloaded_is_named(cli):
    with Driver(cli, {"pool": 1, "preload": "no_such_module"}) as driver:
        with pytest.raises(OSError, match=r"sandbox\.preload.*no_such_module"):
            driver.do("warm")
        assert "no_such_module" in driver.run("1").expect("failed").error["message"]


def test_command_that_runs_once_keeps_no_pool(cli):
    cli.configure(sandbox={"pool": 5}, tools={"echo": ECHO})
    process = cli.spawn(cli.binary, *cli.run_arguments("import time; print(); time.sleep(600)"))
    process.stdout.readline()
    assert len(cli.containers()) == 1
    cli.command("check", "--set=sandbox.pool=-1").expect(2, "sandbox.pool")


@pytest.mark.slow
def test_pool_survives_an_engine_restart(newcomer):
    folder = newcomer.engine.socket.parent
    with Driver(newcomer, {"pool": 2}) as driver:
        driver.do("warm")
        output_of(CHECKOUT / "scripts/engine", "restart", folder)
        wait_until(lambda: len(newcomer.engine.docker("ps", "-q").split()) == 2, "a refill")
        driver.do("warm")
        assert driver.run("6 * 7").expect("ok").value == 42
        assert driver.pool["cold_starts"] == 0
