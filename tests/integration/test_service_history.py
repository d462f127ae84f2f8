"""What `hatchway serve` keeps of runs, and what bounds it."""

import re
from contextlib import ExitStack
from pathlib import Path

from harness.host import wait_until
from harness.service import serving
from harness.tools import ECHO

MIB = 1 << 20

FLOOD = """
size = 2 << 20
while size >= 32:
    try:
        sink(text='x' * size)
    except ToolError as error:
        if 'no room' in str(error):
            size //= 4
echo('last')
"""


def resident_bytes(service):
    status = Path(f"/proc/{service.process.pid}/status").read_text()
    return int(re.search(r"VmRSS:\s*(\d+)", status)[1]) * 1024


def test_a_flood_of_events_hides_no_call_and_is_not_copied_for_each_watcher(cli):
    tools = {"echo": {**ECHO, "effect": "irreversible"}}
    with serving(cli, tools=tools, max_tool_calls=200) as service, ExitStack() as stack:
        ada, reviewer = service.client("ada"), service.client("rita", "approve")
        run_id = ada.start(FLOOD, own_tools={"sink": {"effect": "read", "timeout": "10ms"}})
        path = f"/v1/runs/{run_id}"

        def check_stalled_watchers():
            before = resident_bytes(service)
            for _ in range(4):
                stack.enter_context(ada.stream(f"{path}/events")).next("tool_call")
            assert resident_bytes(service) - before < 160 * MIB

        approval = reviewer.approval()
        check_stalled_watchers()
        reviewer.decide(approval, approved=True).expect(200)
        with ada.stream(f"{path}/events") as stream:
            live = list(stream)
        assert reviewer.get(path).json()["calls"][-1]["tool"] == "echo"
        check_stalled_watchers()
        with ada.stream(f"{path}/events", {"Last-Event-ID": "41"}) as stream:
            assert list(stream) == live[41:]


def test_the_token_that_holds_most_loses_its_oldest_runs_and_no_key(cli):
    large = {"code": "open('f', 'w').write('x' * 400_000)"}
    key = {"Idempotency-Key": "k"}
    with serving(cli, server={"max_history": "1MiB", "retention": "1h"}) as service:
        ada, bob = service.client("ada"), service.client("bob")
        modest = bob.run("42")
        keyed, plain, *kept = (
            ada.post("/v1/runs", large, headers).result().expect("ok")
            for headers in (key, None, None, None)
        )
        wait_until(lambda: ada.get(f"/v1/runs/{plain.run_id}").status == 404, "the trimming")
        assert bob.finish(modest.run_id).value == 42
        for result in kept:
            ada.get(result.files[0]["url"]).expect(200)

        ada.get(keyed.files[0]["url"]).expect(404)
        again = ada.post("/v1/runs", large, key).result().expect("failed")
        assert (again.run_id, again.error["type"]) == (keyed.run_id, "ResultNotKept")
        assert "ended as 'ok'" in again.error["message"]
        assert service.log("history_full")
