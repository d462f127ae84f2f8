"""Another process, stopped perhaps, keeps the journal or the database locked."""

import fcntl
import os
import signal
import sqlite3
from contextlib import closing, contextmanager

import pytest

from harness.host import wait_until
from harness.payment import payments
from harness.tools import PAUSE, WAIT_FOR_RESUME, recorder, shell

pytestmark = pytest.mark.slow

TOOLS = {
    "pause": PAUSE,
    "pay": recorder("payments"),
    "pay_slowly": shell(f"cat >> payments.log; {WAIT_FOR_RESUME}"),
}


@contextmanager
def journal_locked(operator):
    folder = os.open(operator.home / "state", os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        yield
    finally:
        os.close(folder)


@contextmanager
def database_locked(operator):
    with closing(sqlite3.connect(operator.home / "state/state.db", timeout=60)) as database:
        database.execute("BEGIN IMMEDIATE")
        yield


def test_an_interrupt_cuts_the_wait_for_the_journal_short(cli):
    """The call's outcome and the run's end would each have waited for 30 s."""
    cli.configure(tools=TOOLS)
    with cli.paused("pay_slowly()") as process, journal_locked(cli):
        process.send_signal(signal.SIGINT)
        wait_until(lambda: process.poll() is not None, "the run's end", seconds=29)
    result = process.finish().result().expect("cancelled")

    cli.command("gc").expect(0)
    cli.command("audit", "verify").expect(0)
    last = cli.command("audit", "show", "--json").expect(0).json()[-1]
    assert last["type"] == "recovery"
    assert result.calls[0]["call_id"] in str(last)
    assert payments(cli) == 1


@pytest.mark.long
@pytest.mark.parametrize("locked", [journal_locked, database_locked])
def test_calls_wait_side_by_side_and_then_stop_the_run(cli, locked):
    cli.configure(tools=TOOLS)
    process = cli.start("""
        from concurrent.futures import ThreadPoolExecutor
        pause()
        list(ThreadPoolExecutor(8).map(lambda _: pay(), range(8)))
    """)
    cli.wait_for_file("paused", process)
    with locked(cli):
        cli.resume()
        result = process.finish().result().expect("stopped")
    assert "locked" in result.error["message"]
    assert payments(cli) == 0
    cli.run("pay()").expect("ok")
    cli.command("audit", "verify").expect(0)
