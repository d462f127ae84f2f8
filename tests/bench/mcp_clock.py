"""An MCP server whose tool returns the time at which it was called, by the monotonic clock."""

import json
import sys
import time

RESULTS: dict[str, dict[str, object]] = {
    "server/discover": {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}},
    "tools/list": {
        "tools": [{"name": "now", "inputSchema": {"type": "object"}}],
        "ttlMs": 3_600_000,
    },
}

for line in sys.stdin:
    now = {"content": [], "structuredContent": {"seconds": time.monotonic()}}
    request = json.loads(line)
    result = {"resultType": "complete", **RESULTS.get(request["method"], now)}
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
