"""Sixteen threads on one runtime, under ThreadSanitizer; see crowd.c."""

import json
from collections import Counter

import pytest

from harness.host import PLAIN_BUILD, json_values, output_of, program
from harness.mcp_servers import scripted
from harness.operator import CRUN, DOCKER, DOCKER_STREAM, on
from harness.tools import shell

THREADS = 16
RATION = 10


@pytest.mark.slow
@on(DOCKER, DOCKER_STREAM, CRUN)
@pytest.mark.long
def test_sixteen_threads_share_a_runtime_without_a_race(hatchway):
    settings = {
        "sandbox": hatchway.backend.settings | {"pool": 4},
        "sessions": {"max": THREADS},
        "tools": {
            "cat": {"command": ["cat"], "effect": "read"},
            "rationed": {"command": ["cat"], "effect": "read", "cost": 1000},
        },
        "mcpServers": {"s": scripted()},
        "approval": {"default": "allow", "policy": shell("""echo '{"action": "allow"}'""")},
        "guards": [
            {"tool": "pay", "lookup": {"seen": {"tool": "cat"}}, "totals": [{"max": 1000}]},
            {"tool": "cat", "totals": [{"per": "run", "max": 1000}]},
        ],
        "flow": {
            "sets": {"numbers": {"tool": "cat", "values": "n"}},
            "sinks": {"*echo": {"in": {"n": "numbers"}}},
            "mode": "log",
        },
        "budget": {"max_cost_per_day": RATION * 1000 + 999},
    }
    hatchway.env["TSAN_OPTIONS"] = "second_deadlock_stack=1"
    # ThreadSanitizer has no room for its shadow where the kernel randomises addresses widely.
    crowd = "setarch", "--addr-no-randomize", PLAIN_BUILD / "threads/tests/integration/crowd"
    assert "__tsan_write" in output_of("nm", "-D", PLAIN_BUILD / "threads/lib/libhatchway.so")
    process = hatchway.spawn(*crowd, json.dumps(settings), program("crowd"))
    reports = json_values(process.finish().expect(0).stdout)

    def results(*acts):
        return [report["data"] for report in reports if report["act"] in acts]

    assert [result["status"] for result in results("cancel")] == ["cancelled"] * THREADS
    assert len(results("work", "step")) == THREADS * 3 // 2
    for result in results("work", "step"):
        assert result["value"], result["error"]
        assert result["value"][:4] == [{"n": 1}, {"n": 2}, "ToolDenied", {"verdict": "yes"}]
        assert result["value"][4]["n"] == 3
    calls = [call for result in results("work", "step") for call in result["calls"]]
    rationed = Counter(call["outcome"] for call in calls if call["tool"] == "rationed")
    assert rationed == {"ok": RATION, "over_budget": THREADS - RATION}
    assert max(status["pool"]["warm_starts"] for status in results("status")) > 0
    assert all(report["events"] > 0 for report in reports if report["act"] == "work")
    hatchway.command("audit", "verify").expect(0)
