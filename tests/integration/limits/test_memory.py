"""One allowance bounds what all callers together can make a service hold."""

import json
import random
import re
import sqlite3
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from harness.excess import MIB, cap
from harness.file_tools import UPLOAD, exporter, seen
from harness.host import PLAIN_BUILD, wait_until
from harness.service import serving
from harness.tools import shell

# What a service gives itself in a cgroup of 256 MiB.
SMALL = {"max_memory": "64MiB"}
NOTE_PEAK = """
import resource, subprocess, sys
code = subprocess.call(sys.argv[1:])
open("peak_kib", "w").write(str(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss))
sys.exit(code)
"""


@pytest.fixture
def plain(cli):
    """Without the sanitizers, whose own memory would hide the service's."""
    cli.binary = PLAIN_BUILD / "bin/hatchway"
    return cli


def peak_mib(service):
    status = Path(f"/proc/{service.process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s+(\d+)", status)[1]) / 1024


@pytest.mark.slow
@pytest.mark.parametrize(("runs", "threads"), [(1, 16), (4, 4)])
def test_sixteen_threads_read_a_large_result(plain, runs, threads):
    rows = [{"id": n, "name": f"customer {n}", "total": 12.5} for n in range(145_000)]
    assert 7.7 * MIB < plain.write("rows.json", json.dumps(rows)).stat().st_size < 7.9 * MIB
    program = f"""
from concurrent.futures import ThreadPoolExecutor
list(ThreadPoolExecutor({threads}).map(lambda _: len(rows()), range({threads})))
"""
    settings = {
        "tools": {"rows": shell("cat rows.json", effect="read")},
        "sandbox": {"memory": "2g"},
    }
    with serving(plain, **settings, **SMALL) as service, ThreadPoolExecutor(runs) as clients:
        for result in clients.map(service.operator.run, [program] * runs):
            assert result.expect("ok").value == [len(rows)] * threads
        assert peak_mib(service) < 256


def test_large_approvals_are_bounded_and_dropped_on_closing(plain):
    program = "send(rows=[0] * 1_000_000, mark='the-' + 'request')"
    with serving(plain, tools={"send": shell("true", effect="irreversible")}) as service:
        client = service.operator
        runs = [client.start(program) for _ in range(4)]
        wait_until(lambda: service.metric("approvals_pending") == 4, "four requests")
        assert peak_mib(service) < 512
        for run_id in runs:
            client.delete(f"/v1/runs/{run_id}")
            client.finish(run_id).expect("cancelled")
    with closing(sqlite3.connect(plain.home / "state/state.db")) as database:
        rows = database.execute("SELECT * FROM approval_requests").fetchall()
    assert (len(rows), "the-request" in str(rows)) == (4, False)


def test_one_callers_reviews_do_not_hold_up_another(plain):
    tools = {"send": shell("true", effect="irreversible"), "look": shell("true", effect="read")}
    with serving(plain, tools=tools, **SMALL) as service:
        ada, bob = service.client("ada"), service.client("bob")
        waiting = []
        for count in 1, 2:
            waiting += [ada.start("send(rows=[0] * 300_000)")]
            wait_until(lambda n=count: service.metric("approvals_pending") == n, "a request")
        assert "max_memory" in ada.run("send(rows=[0] * 300_000)").calls[0]["reason"]
        assert bob.run("look(rows=[0] * 300_000)").outcomes == ["ok"]
        for run_id in waiting:
            ada.delete(f"/v1/runs/{run_id}")


def test_an_input_past_the_services_limit_is_refused_unread(plain):
    with serving(plain) as service:
        with plain.write("huge", b"").open("ab") as file:
            file.truncate(400 * MIB)
        cap(plain, memory_mib=128)
        run = "run", "-", "--input=huge", "--server", service.operator.address
        plain.command(*run, stdin=b"1").expect(2, "server.max_body")


@pytest.mark.slow
def test_a_file_crosses_both_ways_in_constant_memory(hatchway):
    hatchway.binary = PLAIN_BUILD / "bin/hatchway"
    hatchway.launcher = [sys.executable, "-c", NOTE_PEAK]
    contents = random.Random(1).randbytes(MIB) * 64
    hatchway.write("export.bin", contents)
    tools = {"export": exporter("export.bin"), "upload": UPLOAD}
    hatchway.configure(tools=tools, approval={"rules": [{"tool": "*", "action": "allow"}]})
    code = "import resource; upload(export()), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss"
    sent, guest_kib = hatchway.value_of(code)
    assert sent == {"report": seen("export.bin", contents)}
    assert max(guest_kib, int((hatchway.folder / "peak_kib").read_text())) / 1024 < 56


@pytest.mark.parametrize("flags", [[], ["--json"]], ids=["plain", "json"])
def test_output_is_not_copied_again_and_again(plain, flags):
    """Twice, and for a slow reader once more."""
    plain.launcher = [sys.executable, "-c", NOTE_PEAK]
    flood = "for _ in range(60): print('x' * (1 << 20))"
    finished = plain.run_plainly(flood, "--set=sandbox.max_output=64MiB", *flags).expect(0)
    assert finished.raw_stdout.count(b"x") >= 60 * MIB
    assert int((plain.folder / "peak_kib").read_text()) / 1024 < 3 * 60 + 35
