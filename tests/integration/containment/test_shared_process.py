"""Runs that share one Hatchway process, and with it the watcher, the journal and the store."""

import pytest

from harness.host import program
from harness.service import serving
from harness.tools import ECHO, shell

FLOODS = [
    ("for number in range(1300): post(f'r{number}', b'[]')\nsend(b'[]')", "stopped"),
    ("[b'x' * (1 << 20) for _ in range(192)] and None", "out_of_memory"),
    ("for _ in range(32): print('x' * (1 << 20))", "stopped"),
]
WORK = """
count = 0
while not is_over():
    assert echo(count) == {"value": count}
    count += 1
count
"""
IS_OVER = shell("touch working; sleep 0.2; [ -e over ] && echo true || echo false", effect="read")


@pytest.mark.long
def test_floods_harm_no_other_run_of_the_same_service(hatchway):
    tools = {"echo": ECHO, "is_over": IS_OVER}
    sandbox = {"memory": "128MiB", "timeout": "5m"}
    with serving(hatchway, tools=tools, sandbox=sandbox, max_tool_calls=5000) as service:
        client = service.operator
        well_behaved = client.start(WORK)
        hatchway.wait_for_file("working", service.process)
        floods = [(client.start(program("by_hand") + code), status) for code, status in FLOODS]
        for run_id, status in floods:
            client.finish(run_id).expect(status)
        hatchway.write("over", "")
        result = client.finish(well_behaved).expect("ok")
    assert result.value > 0
    assert (set(result.outcomes), result.stdout) == ({"ok"}, "")
    hatchway.command("audit", "verify").expect(0)
